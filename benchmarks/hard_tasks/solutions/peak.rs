//! Port of the cuTile Python kernel `peak:below_peak`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// Port of `peak:below_peak`.
    #[cutile::entry()]
    pub fn below_peak<T: ElementType>(x: &Tensor<T, { [-1] }>, out: &mut Tensor<T, { [16] }>) {
        let block = program_id(0);
        let tile = load_checked(x, [block], shape![16], PAD_NEG_INF);
        let peak = splat(to_scalar(max_along(tile, 0, shape![])), shape![1]);
        store_own(out, [0i32], tile - broadcast(peak, shape![16]), PLAIN);
    }
}

/// Plans a launch of the kernel; the parameters are those of `ct.launch`.
/// Nothing runs until the result does. Outside the port's domain, this is an `Err`.
#[allow(clippy::too_many_arguments)]
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 1, COMMON_FLOATS)?;
    require_array("out", out, 1, COMMON_FLOATS)?;
    let launch = Launch::new(kernel::__module_ast_self, "below_peak", grid)
        .dtype(x)
        .array(x)
        .pieces(out, [16])
        .align_unit_axes();
    launch.finish()
}
