//! Port of the cuTile Python kernel `pooling:window_mean`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    // The mean of each window of a row. Elements outside the row do not count.
    /// Port of `pooling:window_mean`.
    #[cutile::entry()]
    pub fn window_mean<T: ElementType>(
        x: &Tensor<T, { [-1, -1] }>,
        out: &mut Tensor<f32, { [16, 1] }>,
        size: i32,
        stride: i32,
        padding: i32,
    ) {
        let row = program_id(1);
        let starts = (splat(program_id(0) * 16, shape![16]) + arange::<16>()) * splat(stride, shape![16])
            - splat(padding, shape![16]);
        let mut total = splat(0.0f32, shape![16]);
        let mut count = splat(0i32, shape![16]);
        for step in 0..size {
            let columns = starts + splat(step, shape![16]);
            total =
                total + gather_checked(at2(x, splat(row, shape![16]), columns), literal::<T>(0.0), PLAIN).cast::<f32>();
            count = count
                + (ge_tile(columns, splat(0i32, shape![16])) & lt_tile(columns, splat(x.shape()[1], shape![16])))
                    .extend::<i32>();
        }
        let mean = total / max_tile(count, splat(1i32, shape![16])).cast::<f32>();
        store_own_permuted(out, [0i32, 0], reshape(mean, shape![1, 16]), const_array![1, 0], PLAIN);
    }
}

/// Plans a launch of the kernel; the parameters are those of `ct.launch`.
/// Nothing runs until the result does. Outside the port's domain, this is an `Err`.
#[allow(clippy::too_many_arguments)]
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<f32>,
    size: i32,
    stride: i32,
    padding: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 2, COMMON_FLOATS)?;
    require_array("out", out, 2, &["f32"])?;
    let launch = Launch::new(kernel::__module_ast_self, "window_mean", grid)
        .dtype(x)
        .array(x)
        .pieces(out, [16, 1])
        .axes(&[&[1], &[0]])
        .scalar(size)
        .scalar(stride)
        .scalar(padding)
        .align_unit_axes();
    launch.finish()
}
