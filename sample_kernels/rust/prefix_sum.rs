//! Port of the cuTile Python kernel `prefix_sum:prefix_sum_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry()]
    pub fn prefix_sum_kernel<T: ElementType, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        out: &mut Tensor<T, { [1, -1] }>,
    ) {
        let row = program_id(0);
        let mut carry = splat(int_literal::<T>(0), shape![1, 1]);
        for step in 0..ceil_div(x.shape()[1], TILE) {
            let tile = load_checked(x, [row, step], shape![1, TILE], PAD_ZERO);
            // cutile 0.5.0 scans along axis 0 whatever it is told, so the axes are swapped there and back.
            let running_sums: Tile<T, { [TILE, 1] }> =
                scan_sum(tile.transpose(), 0i32, reverse::Forward, literal::<T>(0.0));
            store_in_piece(out, [0, step], running_sums.transpose().plus(carry));
            carry = carry.plus(sum_along(tile, 1, shape![1]));
        }
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(x.shape[0], 1, 1)`.
/// - `x`: rank 2, read.
/// - `out`: shaped like `x`, written.
///
/// The caller must match shapes and grid. A new `tile` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 2, &["f16", "bf16", "f32", "i32"])?;
    require_array("out", out, 2, &["f16", "bf16", "f32", "i32"])?;
    require(is_power_of_2(tile), "tile must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "prefix_sum_kernel", grid)
        .dtype(x)
        .constant(tile)
        .array(x)
        .pieces(out, [1, WHOLE])
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses `tile`.
/// The needs of [`launch`] still apply.
pub fn launch_auto<'a, T: DType>(
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 2)?;
    require(out.shape() == x.shape(), "out must have the shape of x")?;
    let grid = grid_of(x.shape()[0], 1, 1)?;
    launch(grid, x, out, tile)
}
