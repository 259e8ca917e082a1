//! Port of the cuTile Python kernel `transpose:transpose_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// An output's axes follow the grid's, so the kernel sees `out` as `[rows, columns]`.
    #[cutile::entry()]
    pub fn transpose_kernel<T: ElementType, const TILE_M: i32, const TILE_N: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        out: &mut Tensor<T, { [TILE_M, TILE_N] }>,
    ) {
        let row = program_id(0);
        let column = program_id(1);
        let tile = load_at(x, [row, column], shape![TILE_M, TILE_N]);
        store_own_permuted(out, [0i32, 0], tile.transpose(), const_array![1, 0], PLAIN);
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(ceil(rows / tile_m), ceil(columns / tile_n), 1)`.
/// - `x`: `[rows, columns]`, read.
/// - `out`: `[columns, rows]`, written.
///
/// The caller must match shapes and grid. A new `tile_m` or `tile_n` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile_m: i32,
    tile_n: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 2, &["f16", "bf16", "f32", "i32"])?;
    require_array("out", out, 2, &["f16", "bf16", "f32", "i32"])?;
    require(is_power_of_2(tile_m), "tile_m must be a power of two")?;
    require(is_power_of_2(tile_n), "tile_n must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "transpose_kernel", grid)
        .dtype(x)
        .constant(tile_m)
        .constant(tile_n)
        .array(x)
        // The kernel sees `out` as `[rows, columns]`.
        .pieces(out, [tile_m, tile_n])
        .axes(&[&[1], &[0]])
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses `tile_m`
/// and `tile_n`. The needs of [`launch`] still apply.
pub fn launch_auto<'a, T: DType>(
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile_m: i32,
    tile_n: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 2)?;
    let columns = x.shape()[1];
    let rows = x.shape()[0];
    require(out.shape() == [columns, rows], "out must have the shape [columns, rows]")?;
    let grid = grid_of(ceil_div(rows, tile_m), ceil_div(columns, tile_n), 1)?;
    launch(grid, x, out, tile_m, tile_n)
}
