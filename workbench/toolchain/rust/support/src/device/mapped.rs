// Safe stores to a `MappedPartitionMut`, with Python's hints.
//
// Its tiles are numbered as `iter_indices` walks them: matrix by matrix, in bands of `M[N - 2]` rows, and down
// each column of a band. In turn t, a block gets tile number `program_id(0) + t * num_programs(0)`.
//
// # Why no turn reaches another block's tile
// The launcher has checked that the grid has one axis and that the tiles can be counted in an `i32`. Different
// numbers below that count name different tiles. Any other turn gives a tile past the end, which is dropped.

#[cutile::module]
pub mod mapped {
    use crate::access::*;
    use crate::checked::*;
    use crate::conversions::*;
    use crate::owned::*;
    use crate::tiles::*;
    use cutile::core::*;

    /// The index of the tile that this block gets in `turn`.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn mapped_tile<E: ElementType, const S: [i32; N], const M: [i32; N]>(
        output: &MappedPartitionMut<E, S, M>,
        turn: i32,
    ) -> [i32; N] {
        let shape: Shape<S> = Shape::<S> { dims: &[] };
        let rank: i32 = shape.rank();
        if rank == 1 || M[rank - 2] < 1 || M[rank - 1] != 1 || (rank == 3 && M[0] != 1) {
            a_map_must_be_a_band_of_rows()
        }
        if is_one_element(shape, rank - 1) {
            a_mapped_tile_must_have_several_elements()
        }
        let first_count: i32 = num_tiles(output, 0i32);
        let down: i32 = if rank == 3 { num_tiles(output, 1i32) } else { first_count };
        let across: i32 = if rank == 3 { num_tiles(output, 2i32) } else { num_tiles(output, 1i32) };
        let matrix: i32 = down * across;
        let total: i32 = if rank == 3 { first_count * matrix } else { matrix };
        let number: i32 = dealt_in_turn(0i32, turn, total);
        let in_matrix: i32 = number % matrix;
        let height: i32 = min(M[rank - 2], down);
        let band: i32 = height * across;
        let first: i32 = in_matrix / band * height;
        let rows: i32 = min(down - first, height);
        let row: i32 = first + in_matrix % band % rows;
        let column: i32 = in_matrix % band / rows;
        if rank == 3 {
            [number / matrix, row, column]
        } else {
            [row + number / matrix * down, column]
        }
    }

    /// `ct.store` to the tile that this block gets in `turn`, where it has no earlier access to wait for.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn store_mapped<E: ElementType, const S: [i32; N], const M: [i32; N], const L: i32>(
        output: &mut MappedPartitionMut<E, S, M>,
        turn: i32,
        tile: Tile<E, S>,
        how: Access<L>,
    ) -> Token {
        let token: Token = new_token_unordered();
        store_mapped_after(output, turn, tile, how, token)
    }

    /// [`store_mapped`], once `after` is done.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn store_mapped_after<E: ElementType, const S: [i32; N], const M: [i32; N], const L: i32>(
        output: &mut MappedPartitionMut<E, S, M>,
        turn: i32,
        tile: Tile<E, S>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let index: [i32; N] = mapped_tile(output, turn);
        let masking: Access<L> = Access::<L> { padding: how.padding, tma: how.tma, checked: true };
        write_view(output, index, tile, masking, after)
    }
}
