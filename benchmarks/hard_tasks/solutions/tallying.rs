//! Port of the cuTile Python kernel `tallying:tally_rows`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// Only one block ever adds to a row's total, so it needs no atomics.
    #[cutile::entry()]
    pub fn tally_rows(
        x: &Tensor<f32, { [-1, -1] }>,
        totals: &mut Tensor<f32, { [1] }>,
        counts: &mut Tensor<i32, { [1] }>,
        limit: f32,
    ) {
        for turn in 0..ceil_div(x.shape()[0] - program_id(0), num_programs(0)) {
            let row = program_id(0) + turn * num_programs(0);
            let mut total = load_own(totals, [turn], shape![1], PLAIN);
            let mut count = load_own(counts, [turn], shape![1], PLAIN);
            for column in 0..ceil_div(x.shape()[1], 32i32) {
                let tile = load_checked(x, [row, column], shape![1, 32], PAD_NEG_INF);
                let above = gt_tile(tile, splat(limit, shape![1, 32]));
                total = total + sum_along(select(above, tile, splat(0.0f32, shape![1, 32])), 1, shape![1]);
                count = count + sum_along(above.extend::<i32>(), 1, shape![1]);
            }
            store_own(totals, [turn], total, PLAIN);
            store_own(counts, [turn], count, PLAIN);
        }
    }
}

pub fn launch<'a>(
    grid: Grid,
    x: &'a impl Array<f32>,
    totals: &'a mut impl ArrayMut<f32>,
    counts: &'a mut impl ArrayMut<i32>,
    limit: f32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 2)?;
    require_rank("totals", totals, 1)?;
    require_rank("counts", counts, 1)?;
    let launch = Launch::new(kernel::__module_ast_self, "tally_rows", grid)
        .array(x)
        .pieces(totals, [1])
        .pieces(counts, [1])
        .scalar(limit);
    launch.finish()
}
