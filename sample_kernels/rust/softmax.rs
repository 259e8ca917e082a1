//! Port of the cuTile Python kernel `softmax:softmax_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry(optimization_hints = (default = (occupancy = 4,),))]
    pub fn softmax_kernel<T: ElementType, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        out: &mut Tensor<T, { [1, -1] }>,
    ) {
        let columns = arange::<TILE>();
        // A token keeps the stores to `out` in order, which cuda.tile does by itself.
        let mut out_written = new_token_unordered();
        for turn in 0..ceil_div(x.shape()[0] - program_id(0), num_programs(0)) {
            let row = program_id(0) + turn * num_programs(0);
            // Columns past the end read as minus infinity, which weighs nothing.
            let logits = at_row(x, row, columns).gather_or(neg_infinity::<T>()).cast::<f32>();
            // Subtracting the maximum keeps exp from overflowing.
            let weights = exp(logits.minus(max_all(logits)));
            let total = sum_along(weights, 0, shape![1]);
            out_written =
                own_row_in_turn(out, turn, columns).scatter_after(weights.over(total).cast::<T>(), out_written);
        }
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: any `(blocks, 1, 1)`; the blocks stride over the rows.
/// - `x`: `[rows, columns]`, read.
/// - `out`: `[rows, columns]`, written.
///
/// The caller must match shapes and grid. A new `tile` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 2, COMMON_FLOATS)?;
    require_array("out", out, 2, COMMON_FLOATS)?;
    require(is_power_of_2(tile), "tile must be a power of two")?;
    require(tile >= x.shape()[1], "tile must be at least x.shape[1]")?;

    Launch::new(kernel::__module_ast_self, "softmax_kernel", grid)
        .dtype(x)
        .constant(tile)
        .array(x)
        .pieces(out, [1, WHOLE])
        .finish()
}
