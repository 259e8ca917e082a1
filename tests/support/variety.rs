//! One entry for each way of passing arguments. `mode` picks what the launcher does.

use tileport_support::launcher::*;

#[cutile::module]
mod helpers {
    use cutile::core::*;

    pub fn doubled<T: ElementType, const N: i32>(x: Tile<T, { [N] }>) -> Tile<T, { [N] }> {
        x + x
    }
}

#[cutile::module]
mod kernel {
    use crate::helpers::*;
    use cutile::core::*;

    #[cutile::entry()]
    pub fn flat<T: ElementType, const N: i32>(x: &Tensor<T, { [-1] }>, out: &mut Tensor<T, { [N] }>) {
        let tile: Tile<T, { [N] }> = x.load_tile(shape![N], [program_id(0)]);
        out.store(doubled(tile)); // LINE store
    }

    #[cutile::entry()]
    pub fn checked<T: ElementType, const N: i32>(x: &Tensor<T, { [-1, -1] }>, out: &mut Tensor<T, { [1, N] }>) {
        let tile: Tile<T, { [1, N] }> = x.partition(shape![1, N]).load([program_id(0), 0]);
        out.store(tile);
    }

    #[cutile::entry(preconditions = (dim(x, 0) == dim(out, 0), dim(x, 1) % 4 == 0))]
    pub fn mapped<T: ElementType, const N: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        mut out: MappedPartitionMut<T, { [1, N] }, { [1, 1] }>,
    ) {
        for index in out.iter_indices() {
            let (row, column) = index.components();
            let tile: Tile<T, { [1, N] }> = x.load_tile(shape![1, N], [row, column]);
            out.store(tile, index);
        }
    }

    #[cutile::entry(unchecked_accesses = true)]
    pub unsafe fn scalars<T: ElementType, const N: i32>(
        unused: &Tensor<i32, { [-1, -1, -1] }>,
        table: &Tensor<i64, { [-1, -1] }>,
        out: &mut Tensor<T, { [1, N] }>,
        factor: f32,
        wide: i64,
        negate: bool,
    ) {
        let cell: Tile<i64, { [1, 1] }> = table.load_tile(shape![1, 1], [1i32, 1i32]);
        let extent: Tile<i64, { [1, N] }> = cell.broadcast(shape![1, N]);
        let more: Tile<i64, { [1, N] }> = broadcast_scalar(wide, shape![1, N]);
        let sum: Tile<i64, { [1, N] }> = extent + more;
        let number: Tile<f32, { [1, N] }> = convert_tile(sum);
        let scale: Tile<f32, { [1, N] }> = broadcast_scalar(factor, shape![1, N]);
        let mut product: Tile<f32, { [1, N] }> = number * scale;
        if negate {
            product = negf(product);
        }
        let result: Tile<T, { [1, N] }> = convert_tile(product);
        out.store(result);
    }

    #[cutile::entry()]
    pub fn refused<T: ElementType, const N: i32>(x: &Tensor<T, { [-1] }>, out: &mut Tensor<T, { [N] }>) {
        let tile: Tile<T, { [N] }> = x.load_tile(shape![N], [program_id(0)]);
        let again: Tile<T, { [N] }> = (|| tile)(); // LINE closure
        out.store(again);
    }

    #[cutile::entry()]
    pub fn crashing<T: ElementType, const E: i32>(x: &Tensor<T, { [-1] }>, out: &mut Tensor<T, { [E] }>) {
        let tile: Tile<T, { [E] }> = x.load_tile(shape![E], [program_id(0)]);
        out.store(tile + tile);
    }
}

pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    items: &'a [&'a impl Array<f32>],
    out: &'a mut impl ArrayMut<T>,
    factor: f32,
    tile: i32,
    mode: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 2)?;
    let count = out.shape().iter().product();
    let begin = |entry, grid| Launch::new(kernel::__module_ast_self, entry, grid).dtype(x).constant(tile);
    let flat = |entry, grid, out| begin(entry, grid).array(x).reshaped([count]).output(out, [tile]).reshaped([count]);
    match mode {
        0 => flat("flat", grid, out).finish(),
        1 => flat("flat", grid, out).prefix().finish(),
        2 => flat("flat", (grid.0 + 1, 1, 1), out).finish(),
        3 => flat("refused", grid, out).finish(),
        4 => flat("crashing", grid, out).finish(),
        5 => flat("flat", grid, out).scalar(1).finish(),
        6 => begin("checked", grid).array(x).output(out, [1, tile]).finish(),
        7 => begin("checked", grid).array(x).output(out, [1, 2 * tile]).finish(),
        8 => begin("mapped", grid).array(x).output(out, [1, tile]).mapped([1, 1]).finish(),
        9 => begin("mapped", grid).array(x).output(out, [1, tile]).mapped([1, OWNED]).finish(),
        10 | 11 => {
            let launch = begin("scalars", grid).array_if(false, x, 3, "i32").list(items).output(out, [1, tile]);
            let launch = launch.scalar(factor).scalar(-3i64).scalar(true);
            // SAFETY: the entry reads one cell of the table, and writes its own tile.
            if mode == 10 {
                Ok(unsafe { launch.assume_safe() })
            } else {
                launch.finish()
            }
        }
        12 => panic!("no such mode"), // LINE panic
        _ => loop {
            std::thread::park();
        },
    }
}

pub fn launch_auto<'a, T: DType>(
    out: &'a mut impl ArrayMut<T>,
    sm_count: i32,
    x: &'a impl Array<T>,
) -> Result<Launch<'a>, LaunchError> {
    let grid = (sm_count.min(x.shape()[0]) as u32, 1, 1);
    let launch = Launch::new(kernel::__module_ast_self, "mapped", grid).dtype(x).constant(32);
    launch.array(x).output(out, [1, 32]).mapped([1, 1]).finish()
}
