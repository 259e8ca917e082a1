//! Port of the cuTile Python kernel `log_loss:smoothed_loss`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// Port of `log_loss:smoothed_loss`.
    #[cutile::entry()]
    pub fn smoothed_loss<T: ElementType, const TILE: i32>(
        logits: &Tensor<T, { [-1, -1] }>,
        labels: &Tensor<i32, { [-1] }>,
        loss: &mut Tensor<f32, { [1] }>,
        smoothing: f32,
    ) {
        let row = program_id(0);
        let width = logits.shape()[1];
        let label = load_checked(labels, [row], shape![1], PLAIN);
        let mut peak = splat(-1e30f32, shape![1]);
        let mut total = splat(0.0f32, shape![1]);
        let mut plain = splat(0.0f32, shape![1]);
        let mut picked = splat(0.0f32, shape![1]);
        for part in 0..ceil_div(width, TILE) {
            let columns = splat(part * TILE, shape![TILE]) + arange::<TILE>();
            let tile = gather_checked(at2(logits, splat(row, shape![TILE]), columns), literal::<T>(-1e30), PLAIN);
            let higher = max_tile(peak, splat(to_scalar(max_along(tile, 0, shape![])), shape![1]).cast::<f32>());
            total = mul_add(
                total,
                exp(peak - higher),
                splat(
                    to_scalar(sum_along(exp(tile.cast::<f32>() - broadcast(higher, shape![TILE])), 0, shape![])),
                    shape![1],
                ),
            );
            peak = higher;
            let inside =
                select(lt_tile(columns, splat(width, shape![TILE])), tile, splat(literal::<T>(0.0), shape![TILE]));
            plain = plain + splat(to_scalar(sum_along(inside, 0, shape![])), shape![1]).cast::<f32>();
            picked = picked
                + splat(
                    to_scalar(sum_along(
                        select(
                            eq_tile(columns, broadcast(label, shape![TILE])),
                            inside,
                            splat(literal::<T>(0.0), shape![TILE]),
                        ),
                        0,
                        shape![],
                    )),
                    shape![1],
                )
                .cast::<f32>();
        }
        let target = mul_add(
            picked,
            splat(1.0 - smoothing, shape![1]),
            plain * splat(smoothing, shape![1]) / splat(width.cast::<f32>(), shape![1]),
        );
        store_own(loss, [0i32], peak + log(total) - target, PLAIN);
    }
}

/// Plans a launch of the kernel; the parameters are those of `ct.launch`.
/// Nothing runs until the result does. Outside the port's domain, this is an `Err`.
#[allow(clippy::too_many_arguments)]
pub fn launch<'a, T: DType>(
    grid: Grid,
    logits: &'a impl Array<T>,
    labels: &'a impl Array<i32>,
    loss: &'a mut impl ArrayMut<f32>,
    smoothing: f32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("logits", logits, 2, COMMON_FLOATS)?;
    require_array("labels", labels, 1, &["i32"])?;
    require_array("loss", loss, 1, &["f32"])?;
    require(is_power_of_2(tile), "TILE is a tile's size, so it must be a power of two")?;
    let launch = Launch::new(kernel::__module_ast_self, "smoothed_loss", grid)
        .dtype(logits)
        .constant(tile)
        .array(logits)
        .array(labels)
        .pieces(loss, [1])
        .scalar(smoothing)
        .align_unit_axes();
    launch.finish()
}
