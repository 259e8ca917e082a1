//! Port of the cuTile Python kernel `flipping:flip_rows`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// Each block writes its own row, and so reads the opposite one.
    #[cutile::entry()]
    pub fn flip_rows<T: ElementType, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        scale: &Tensor<T, { [-1] }>,
        out: &mut Tensor<T, { [1, -1] }>,
        rows: i32,
    ) {
        let row = rows - 1 - program_id(0);
        let factor = reshape(load_checked(scale, [row], shape![1], PLAIN), shape![1, 1]);
        for column in 0..ceil_div(x.shape()[1], TILE) {
            let tile = load_checked(x, [row, column], shape![1, TILE], PLAIN);
            store_own(out, [0i32, column], tile * broadcast(factor, shape![1, TILE]), PLAIN);
        }
    }
}

pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    scale: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 2, COMMON_FLOATS)?;
    require_array("scale", scale, 1, COMMON_FLOATS)?;
    require_array("out", out, 2, COMMON_FLOATS)?;
    require(is_power_of_2(tile), "TILE is a tile's size, so it must be a power of two")?;
    let rows = out.shape()[0];
    require(grid.0 as i64 == rows as i64, "there must be one block for each row")?;
    let launch = Launch::new(kernel::__module_ast_self, "flip_rows", grid)
        .dtype(x)
        .constant(tile)
        .array(x)
        .array(scale)
        .pieces(out, [1, WHOLE])
        .scalar(rows);
    launch.finish()
}
