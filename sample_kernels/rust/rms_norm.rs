//! Port of the cuTile Python kernel `rms_norm:rms_norm_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry()]
    pub fn rms_norm_kernel<T: ElementType, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        weight: &Tensor<T, { [-1] }>,
        out: &mut Tensor<T, { [1, -1] }>,
        eps: f32,
    ) {
        let row = program_id(0);
        let values = load_checked(x, [row, 0], shape![1, TILE], PAD_ZERO);
        let values = values.cast::<f32>();
        // The mean is over the row's true length, not the tile's.
        let mean_square = sum_along(values * values, 1, shape![1, 1]).over(x.shape()[1].cast::<f32>());
        let scale = load_at(weight, [0i32], shape![TILE]).cast::<f32>();
        let normalised = values.times(rsqrtf(mean_square.plus(eps))).times(scale);
        store_piece(out, normalised.cast::<T>());
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(rows, 1, 1)`.
/// - `x`: `[rows, columns]`, read.
/// - `weight`: `[columns]`, read.
/// - `out`: `[rows, columns]`, written.
///
/// The caller must match shapes and grid. A new `tile` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    weight: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    eps: f32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 2, COMMON_FLOATS)?;
    require_array("weight", weight, 1, COMMON_FLOATS)?;
    require_array("out", out, 2, COMMON_FLOATS)?;
    require(is_power_of_2(tile), "tile must be a power of two")?;
    require(tile >= x.shape()[1], "tile must be at least x.shape[1]")?;

    Launch::new(kernel::__module_ast_self, "rms_norm_kernel", grid)
        .dtype(x)
        .constant(tile)
        .array(x)
        .array(weight)
        .pieces(out, [1, WHOLE])
        .scalar(eps)
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid and `tile` worked out, following the Python host code. The needs of
/// [`launch`] still apply.
pub fn launch_auto<'a, T: DType>(
    x: &'a impl Array<T>,
    weight: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    eps: f32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 2)?;
    let columns = x.shape()[1];
    let tile: i32 = 1 << bit_length(columns - 1);
    require(weight.shape() == [columns], "weight must have the shape [columns]")?;
    require(out.shape() == x.shape(), "out must have the shape of x")?;
    let grid = grid_of(x.shape()[0], 1, 1)?;
    launch(grid, x, weight, out, eps, tile)
}
