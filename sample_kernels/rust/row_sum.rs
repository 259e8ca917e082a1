//! Port of the cuTile Python kernel `row_sum:row_sum_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry()]
    pub fn row_sum_kernel<T: ElementType, const ROWS: i32, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        out: &mut Tensor<T, { [ROWS] }>,
    ) {
        let band = program_id(0);
        let mut partial = splat(0.0f32, shape![ROWS, TILE]);
        for step in 0..ceil_div(x.shape()[1], TILE) {
            // Zero padding adds nothing to the sum.
            let tile = load_checked(x, [band, step], shape![ROWS, TILE], PAD_ZERO);
            partial = partial + tile.cast::<f32>();
        }
        store_piece(out, sum_along(partial, 1, shape![ROWS]).cast::<T>());
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(ceil(x.shape[0] / rows), 1, 1)`.
/// - `x`: rank 2, read.
/// - `out`: `[x.shape[0]]`, written.
///
/// The caller must match shapes and grid. A new `rows` or `tile` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    rows: i32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 2, COMMON_FLOATS)?;
    require_array("out", out, 1, COMMON_FLOATS)?;
    require(is_power_of_2(rows), "rows must be a power of two")?;
    require(is_power_of_2(tile), "tile must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "row_sum_kernel", grid)
        .dtype(x)
        .constant(rows)
        .constant(tile)
        .array(x)
        .pieces(out, [rows])
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses `rows`
/// and `tile`. The needs of [`launch`] still apply.
pub fn launch_auto<'a, T: DType>(
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    rows: i32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 2)?;
    require(out.shape() == [x.shape()[0]], "out must have the shape [x.shape[0]]")?;
    let grid = grid_of(ceil_div(x.shape()[0], rows), 1, 1)?;
    launch(grid, x, out, rows, tile)
}
