//! Port of the cuTile Python kernel `axpy:axpy_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry()]
    pub fn axpy_kernel<T: ElementType, const TILE: i32>(
        x: &Tensor<T, { [-1] }>,
        y: &mut Tensor<T, { [TILE] }>,
        alpha: f32,
    ) {
        let own_offsets = arange::<TILE>();
        let offsets = arange::<TILE>().plus(program_id(0) * TILE);
        // Gather and scatter mask the offsets that are out of bounds.
        let xs = at1(x, offsets).gather().cast::<f32>();
        // `y` is just this block's TILE elements, so indices into it start at 0.
        // The write further down must not overtake this load, so it waits for the load's token.
        let (ys, ys_read) = own1(y, own_offsets).gather_after(new_token_unordered());
        let ys = ys.cast::<f32>();
        own1(y, own_offsets).scatter_after(xs.mul_add(alpha, ys).cast::<T>(), ys_read);
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(ceil(y.shape[0] / tile), 1, 1)`.
/// - `x`: rank 1, read.
/// - `y`: shaped like `x`, read and written.
///
/// The caller must match shapes and grid. A new `tile` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    y: &'a mut impl ArrayMut<T>,
    alpha: f32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 1, COMMON_FLOATS)?;
    require_array("y", y, 1, COMMON_FLOATS)?;
    require(is_power_of_2(tile), "tile must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "axpy_kernel", grid)
        .dtype(x)
        .constant(tile)
        .array(x)
        .pieces(y, [tile])
        .scalar(alpha)
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses `tile`.
/// The needs of [`launch`] still apply.
pub fn launch_auto<'a, T: DType>(
    x: &'a impl Array<T>,
    y: &'a mut impl ArrayMut<T>,
    alpha: f32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("y", y, 1)?;
    require(x.shape() == y.shape(), "x must have the shape of y")?;
    let grid = grid_of(ceil_div(y.shape()[0], tile), 1, 1)?;
    launch(grid, x, y, alpha, tile)
}
