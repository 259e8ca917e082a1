use tileport_support::kernels::MIXING_ROWS_MIX_KERNEL as MIX;
use tileport_support::ops::*;

mod scale_rows {
    use tileport_support::launcher::*;

    #[cutile::module]
    mod kernel {
        use cutile::core::*;
        use tileport_support::device::*;

        #[cutile::entry()]
        pub fn scale_rows<T: ElementType>(
            x: &Tensor<T, { [-1, -1] }>,
            weight: &Tensor<T, { [-1] }>,
            scales: &mut Tensor<f32, { [4] }>,
            out: &mut Tensor<T, { [4, -1] }>,
            eps: f32,
        ) {
            let width = x.shape()[1];
            let mut squares = splat(0.0f32, shape![4, 32]);
            for part in 0..ceil_div(width, 32i32) {
                let tile = load_checked(x, [program_id(0), part], shape![4, 32], PAD_ZERO);
                squares = squares + (tile * tile).cast::<f32>();
            }
            let mean = sum_along(squares, 1, shape![4]) / splat(width.cast::<f32>(), shape![4]);
            let scale = rsqrt(mean + splat(eps, shape![4]), ftz::Disabled);
            store_own(scales, [0i32], scale, PLAIN);
            for column in 0..ceil_div(width, 32i32) {
                let gain = load_checked(weight, [column], shape![32], PLAIN) + splat(literal::<T>(1.0), shape![32]);
                let scaled = load_checked(x, [program_id(0), column], shape![4, 32], PLAIN).cast::<f32>()
                    * broadcast(reshape(scale, shape![4, 1]), shape![4, 32])
                    * broadcast(reshape(gain.cast::<f32>(), shape![1, 32]), shape![4, 32]);
                store_own(out, [0i32, column], scaled.cast::<T>(), PLAIN);
            }
        }
    }

    pub fn launch<'a, T: DType>(
        grid: Grid,
        x: &'a impl Array<T>,
        weight: &'a impl Array<T>,
        scales: &'a mut impl ArrayMut<f32>,
        out: &'a mut impl ArrayMut<T>,
        eps: f32,
    ) -> Result<Launch<'a>, LaunchError> {
        require_array("x", x, 2, COMMON_FLOATS)?;
        let launch = Launch::new(kernel::__module_ast_self, "scale_rows", grid)
            .dtype(x)
            .array(x)
            .array(weight)
            .pieces(scales, [4])
            .pieces(out, [4, WHOLE])
            .scalar(eps);
        launch.finish()
    }
}

/// Returns the normalised rows, their scales, and the sum that they were made from.
pub fn residual_norm(
    gpu: &dyn Device,
    x: &DynTensor,
    weight: &DynTensor,
    residual: Option<&DynTensor>,
    eps: f64,
) -> Result<(DynTensor, DynTensor, DynTensor)> {
    let [rows, width] = x.dims()?;
    if weight.shape() != [width] || residual.is_some_and(|residual| residual.shape() != x.shape()) {
        return Err(raise("ValueError", "the shapes do not fit"));
    }
    let mut summed = x.clone();
    if let Some(residual) = residual {
        summed = gpu.empty([rows, width], x.dtype())?;
        mix(gpu, x, residual, &summed, 1.0, 1.0)?;
    }
    let (scales, out) = (gpu.empty([rows], Dtype::F32)?, gpu.empty([rows, width], x.dtype())?);
    gpu.launch([ceil_div(rows, 4)?], SCALE_ROWS, &[&summed, weight, &scales, &out, &eps])?;
    Ok((out, scales, summed))
}

fn mix(gpu: &dyn Device, a: &DynTensor, b: &DynTensor, out: &DynTensor, alpha: f64, beta: f64) -> Result<()> {
    gpu.launch([ceil_div(out.size(0)?, 4)?, ceil_div(out.size(1)?, 32)?], MIX, &[a, b, out, &alpha, &beta])
}
