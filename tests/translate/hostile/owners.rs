//! Calls each safe access with every pair of the given indices, and marks what it reaches with the block's number.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry()]
    pub fn mark_all<const PIECE: i32, const ROWS: i32, const COLUMNS: i32, const TMA: bool>(
        tiles: &mut Tensor<i32, { [PIECE, -1] }>,
        turned: &mut Tensor<i32, { [PIECE, -1] }>,
        lanes: &mut Tensor<i32, { [2, -1] }>,
        line: &mut Tensor<i32, { [2] }>,
        cube: &mut Tensor<i32, { [2, -1, -1] }>,
        mut matrix: MappedPartitionMut<i32, { [2, 4] }, { [3, 1] }>,
        sums: &mut Tensor<i32, { [1] }>,
        x: &Tensor<i32, { [-1, -1] }>,
        indices: &Tensor<i32, { [-1] }>,
    ) {
        let mark = program_id(0) + 1;
        let how = PAD_ZERO.allow_tma(TMA).check_bounds(false);
        let tile = splat(mark, shape![ROWS, COLUMNS]);
        let marks = splat(mark, shape![4, 8]);
        let rows = broadcast(reshape(arange::<4>(), shape![4, 1]), shape![4, 8]);
        let columns = broadcast(reshape(arange::<8>(), shape![1, 8]), shape![4, 8]);
        let mut total = 0i32;
        let mut done = new_token_unordered();
        for first in 0..indices.shape()[0] {
            let i = to_scalar(reshape(load_checked(indices, [first], shape![1], PLAIN), shape![]));
            done = store_mapped_after(&mut matrix, i, splat(mark, shape![2, 4]), how, done);
            done = scatter_own_after(own_element_in_turn(lanes, i), to_tile(mark), how, done);
            for second in 0..indices.shape()[0] {
                let j = to_scalar(reshape(load_checked(indices, [second], shape![1], PLAIN), shape![]));
                let shift = splat(j, shape![4, 8]);

                done = store_own_after(tiles, [i, j], tile, how, done);
                done = store_own_permuted_after(turned, [j, i], tile.transpose(), const_array![1, 0], how, done);
                let some = only_own(own2_in_turn(lanes, [i, j], rows + shift, columns + shift), ge_tile(rows, shift));
                done = scatter_own_after(some, marks, how, done);
                let along = arange::<4>() + splat(j, shape![4]);
                done = scatter_own_after(own1_in_turn(line, [i], along), splat(mark, shape![4]), how, done);
                done = scatter_own_after(own3_in_turn(cube, [i, j, j], rows + shift, shift, columns), marks, how, done);

                // No mark is negative, so these add nothing; but a read of another block's piece is a race.
                let read = load_own_after(tiles, [i, j], shape![ROWS, COLUMNS], how, done);
                total = total + min(sum_of(tile_of(read)), 0i32);
                let gathered = gather_own_after(own2(lanes, rows + splat(i, shape![4, 8]), shift), 0i32, how, read.1);
                total = total + min(sum_of(tile_of(gathered)), 0i32);
                done = gathered.1;

                let order = const_array![1, 0];
                total = total + sum_of(load_checked(x, [i, j], shape![ROWS, COLUMNS], how));
                total = total + sum_of(load_checked_permuted(x, [j, i], shape![COLUMNS, ROWS], order, how));
                let element = at2(x, splat(i, shape![1, 1]), splat(j, shape![1, 1]));
                total = total + sum_of(gather_checked(only(element, splat(true, shape![1, 1])), 0i32, how));
            }
        }
        store_own(sums, [0i32], splat(total, shape![1]), PLAIN);
    }

    fn sum_of<const M: i32, const K: i32>(tile: Tile<i32, { [M, K] }>) -> i32 {
        to_scalar(sum_along(sum_along(tile, 1, shape![M]), 0, shape![]))
    }
}

#[allow(clippy::too_many_arguments)]
pub fn launch<'a>(
    grid: Grid,
    tiles: &'a mut impl ArrayMut<i32>,
    turned: &'a mut impl ArrayMut<i32>,
    lanes: &'a mut impl ArrayMut<i32>,
    line: &'a mut impl ArrayMut<i32>,
    cube: &'a mut impl ArrayMut<i32>,
    matrix: &'a mut impl ArrayMut<i32>,
    sums: &'a mut impl ArrayMut<i32>,
    x: &'a impl Array<i32>,
    indices: &'a impl Array<i32>,
    piece: i32,
    rows: i32,
    columns: i32,
    tma: bool,
) -> Result<Launch<'a>, LaunchError> {
    Launch::new(kernel::__module_ast_self, "mark_all", grid)
        .constant(piece)
        .constant(rows)
        .constant(columns)
        .constant(tma)
        .pieces(tiles, [piece, WHOLE])
        .pieces(turned, [piece, WHOLE])
        .pieces(lanes, [2, WHOLE])
        .pieces(line, [2])
        .pieces(cube, [2, WHOLE, WHOLE])
        .output(matrix, [2, 4])
        .mapped([3, 1])
        .pieces(sums, [1])
        .array(x)
        .array(indices)
        .finish()
}
