//! Port of the cuTile Python kernel `histogram:histogram_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// Adds to `counts`. Values outside the range go to the first or the last bin.
    ///
    /// Writes `counts`: an unsafe entry takes an output as a shared reference.
    ///
    /// # Safety
    /// As for [`launch`](super::launch).
    #[cutile::entry(unchecked_accesses = true)]
    pub unsafe fn histogram_kernel<T: ElementType, const TILE: i32>(
        values: &Tensor<T, { [-1] }>,
        counts: &Tensor<i32, { [-1] }>,
        low: f32,
        bins_per_unit: f32,
    ) {
        let size = values.shape()[0];
        let last_bin = counts.shape()[0] - 1;
        // A token keeps the accesses to `values` and `counts` in order, which cuda.tile does by itself.
        let mut values_ready = new_token_unordered();
        for chunk in (program_id(0)..ceil_div(size, TILE)).step_by(num_programs(0) as usize) {
            let offsets = arange::<TILE>().plus(chunk * TILE);
            let (samples, samples_read) = gather_after(at1(values, offsets), literal::<T>(0.0), PLAIN, values_ready);
            let samples = samples.cast::<f32>();
            let bins = floor(samples.minus(low).times(bins_per_unit)).cast::<i32>();
            let bins = bins.max(0i32).min(last_bin);
            // Lanes past the end of the data count for nothing.
            let (_, counts_updated) =
                atomic_add(at1(counts, bins), offsets.lt(size).extend::<i32>(), PLAIN, samples_read);
            values_ready = counts_updated;
        }
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: any `(blocks, 1, 1)`; the blocks stride over the work.
/// - `values`: rank 1, read.
/// - `counts`: rank 1, read and written.
///
/// A new `tile` compiles the kernel again.
///
/// This port is unsafe because an atomic operation needs memory that the blocks share.
///
/// # Safety
/// Each element of `counts` must have memory of its own, which no other array shares.
pub unsafe fn launch<'a, T: DType>(
    grid: Grid,
    values: &'a impl Array<T>,
    counts: &'a mut impl ArrayMut<i32>,
    low: f32,
    bins_per_unit: f32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("values", values, 1, COMMON_FLOATS)?;
    require_array("counts", counts, 1, &["i32"])?;
    require(is_power_of_2(tile), "tile must be a power of two")?;

    let launch = Launch::new(kernel::__module_ast_self, "histogram_kernel", grid)
        .dtype(values)
        .constant(tile)
        .array(values)
        .array(counts)
        .scalar(low)
        .scalar(bins_per_unit);
    // SAFETY: the checks and the `# Safety` section above rule out races and accesses outside the arrays.
    Ok(unsafe { launch.assume_safe() })
}
