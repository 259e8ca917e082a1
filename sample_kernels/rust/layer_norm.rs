//! Port of the cuTile Python kernel `layer_norm:layer_norm_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    fn load_chunk<T: ElementType, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        row: i32,
        step: i32,
    ) -> Tile<f32, { [1, TILE] }> {
        let chunk = load_checked(x, [row, step], shape![1, TILE], PAD_ZERO);
        chunk.cast::<f32>()
    }

    #[cutile::entry()]
    pub fn layer_norm_kernel<T: ElementType, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        weight: &Tensor<T, { [-1] }>,
        bias: &Tensor<T, { [-1] }>,
        out: &mut Tensor<T, { [1, -1] }>,
        means: &mut Tensor<f32, { [1] }>,
        rstds: &mut Tensor<f32, { [1] }>,
        eps: f32,
    ) {
        let row = program_id(0);
        let width = x.shape()[1];
        let steps = ceil_div(width, TILE);

        let mut sums = splat(0.0f32, shape![1, TILE]);
        for step in 0..steps {
            sums = sums + load_chunk::<T, TILE>(x, row, step);
        }
        let mean = sum_along(sums, 1, shape![1]).over(width.cast::<f32>());

        let mut squares = splat(0.0f32, shape![1, TILE]);
        for step in 0..steps {
            // Padding is no longer zero once the mean is taken off, so it needs a mask.
            let inside = arange::<TILE>().plus(step * TILE).lt(width);
            let centred = inside.choose(load_chunk::<T, TILE>(x, row, step).minus(mean), 0.0f32);
            squares = centred.mul_add(centred, squares);
        }
        let rstd = rsqrtf(sum_along(squares, 1, shape![1]).over(width.cast::<f32>()).plus(eps));

        // The backward pass needs both statistics.
        store_piece(means, mean);
        store_piece(rstds, rstd);

        for step in 0..steps {
            let scale = load_at(weight, [step], shape![TILE]).cast::<f32>();
            let shift = load_at(bias, [step], shape![TILE]).cast::<f32>();
            let normalised = load_chunk::<T, TILE>(x, row, step).minus(mean).times(rstd);
            store_in_piece(out, [0, step], normalised.mul_add(scale, shift).cast::<T>());
        }
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(x.shape[0], 1, 1)`.
/// - `x`: rank 2, read.
/// - `weight`: rank 1, read.
/// - `bias`: shaped like `weight`, read.
/// - `out`: `[_, weight.shape[0]]`, written.
/// - `means`, `rstds`: `[out.shape[0]]`, written.
///
/// The caller must match shapes and grid. A new `tile` compiles the kernel again.
#[allow(clippy::too_many_arguments)]
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    weight: &'a impl Array<T>,
    bias: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    means: &'a mut impl ArrayMut<f32>,
    rstds: &'a mut impl ArrayMut<f32>,
    eps: f32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 2, COMMON_FLOATS)?;
    require_array("weight", weight, 1, COMMON_FLOATS)?;
    require_array("bias", bias, 1, COMMON_FLOATS)?;
    require_array("out", out, 2, COMMON_FLOATS)?;
    require_array("means", means, 1, &["f32"])?;
    require_array("rstds", rstds, 1, &["f32"])?;
    require(is_power_of_2(tile), "tile must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "layer_norm_kernel", grid)
        .dtype(x)
        .constant(tile)
        .array(x)
        .array(weight)
        .array(bias)
        .pieces(out, [1, WHOLE])
        .pieces(means, [1])
        .pieces(rstds, [1])
        .scalar(eps)
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses `tile`.
/// The needs of [`launch`] still apply.
#[allow(clippy::too_many_arguments)]
pub fn launch_auto<'a, T: DType>(
    x: &'a impl Array<T>,
    weight: &'a impl Array<T>,
    bias: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    means: &'a mut impl ArrayMut<f32>,
    rstds: &'a mut impl ArrayMut<f32>,
    eps: f32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 2)?;
    require_rank("weight", weight, 1)?;
    require_rank("out", out, 2)?;
    require(out.shape()[1] == weight.shape()[0], "out.shape[1] must be weight.shape[0]")?;
    require(bias.shape() == weight.shape(), "bias must have the shape of weight")?;
    require(means.shape() == [out.shape()[0]], "means must have the shape [out.shape[0]]")?;
    require(rstds.shape() == means.shape(), "rstds must have the shape of means")?;
    let grid = grid_of(x.shape()[0], 1, 1)?;
    launch(grid, x, weight, bias, out, means, rstds, eps, tile)
}
