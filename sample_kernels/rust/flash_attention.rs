//! Port of the cuTile Python kernel `flash_attention:flash_attention_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// All arrays are (batch * heads, sequence, HEAD_SIZE).
    ///
    /// An output's axes follow the grid's, so the kernel sees `out` as `[length, heads, head_size]`.
    #[cutile::entry(optimization_hints = (default = (occupancy = 2,),))]
    pub fn flash_attention_kernel<
        T: ElementType,
        const HEAD_SIZE: i32,
        const TILE_Q: i32,
        const TILE_K: i32,
        const CAUSAL: bool,
    >(
        q: &Tensor<T, { [-1, -1, -1] }>,
        k: &Tensor<T, { [-1, -1, -1] }>,
        v: &Tensor<T, { [-1, -1, -1] }>,
        out: &mut Tensor<T, { [TILE_Q, 1, -1] }>,
        scale: f32,
    ) {
        let band = program_id(0);
        let head = program_id(1);
        let queries = load_checked(q, [head, band, 0], shape![1, TILE_Q, HEAD_SIZE], PAD_ZERO);
        let queries = queries.reshape(shape![TILE_Q, HEAD_SIZE]);
        let query_positions = arange::<TILE_Q>().as_column().plus(band * TILE_Q);

        // For each query: the highest score so far, and the sums of weights and values relative to it.
        let mut peak = splat(neg_infinity::<f32>(), shape![TILE_Q, 1]);
        let mut total = splat(0.0f32, shape![TILE_Q, 1]);
        let mut mixed = splat(0.0f32, shape![TILE_Q, HEAD_SIZE]);

        let mut key_count = k.shape()[1];
        if CAUSAL {
            // No query of this band sees a later key.
            key_count = min(key_count, (band + 1) * TILE_Q);
        }

        for step in 0..ceil_div(key_count, TILE_K) {
            let keys = load_checked(k, [head, step, 0], shape![1, TILE_K, HEAD_SIZE], PAD_ZERO);
            let keys = keys.reshape(shape![TILE_K, HEAD_SIZE]).transpose();
            let scores = mma(queries, keys, splat(0.0f32, shape![TILE_Q, TILE_K]));

            // Scores are kept in base 2, where the exponential is cheapest.
            let key_positions = arange::<TILE_K>().as_row().plus(step * TILE_K);
            let mut scores = key_positions.lt(key_count).choose(scores.times(scale * LOG2_E), neg_infinity::<f32>());
            if CAUSAL {
                scores = key_positions
                    .broadcast(shape![TILE_Q, TILE_K])
                    .le(query_positions)
                    .choose(scores, neg_infinity::<f32>());
            }

            let new_peak = peak.max(max_along(scores, 1, shape![TILE_Q, 1]));
            let weights = exp2f(scores.minus(new_peak));
            let decay = exp2f(peak - new_peak);
            total = total.mul_add(decay, sum_along(weights, 1, shape![TILE_Q, 1]));
            peak = new_peak;

            let values = load_checked(v, [head, step, 0], shape![1, TILE_K, HEAD_SIZE], PAD_ZERO);
            mixed = mma(weights.cast::<T>(), values.reshape(shape![TILE_K, HEAD_SIZE]), mixed.times(decay));
        }

        let result = mixed.over(total).reshape(shape![TILE_Q, 1, HEAD_SIZE]);
        store_piece(out, result.cast::<T>());
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(ceil(length / tile_q), heads, 1)`.
/// - `q`: `[heads, length, head_size]`, read.
/// - `k`: `[heads, _, head_size]`, read.
/// - `v`: shaped like `k`, read.
/// - `out`: `[heads, length, head_size]`, written.
///
/// The caller must match shapes and grid. A new `head_size`, `tile_q`, `tile_k` or `causal` compiles the kernel
/// again.
#[allow(clippy::too_many_arguments)]
pub fn launch<'a, T: DType>(
    grid: Grid,
    q: &'a impl Array<T>,
    k: &'a impl Array<T>,
    v: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    scale: f32,
    head_size: i32,
    tile_q: i32,
    tile_k: i32,
    causal: bool,
) -> Result<Launch<'a>, LaunchError> {
    require_array("q", q, 3, COMMON_FLOATS)?;
    require_array("k", k, 3, COMMON_FLOATS)?;
    require_array("v", v, 3, COMMON_FLOATS)?;
    require_array("out", out, 3, COMMON_FLOATS)?;
    require(is_power_of_2(tile_q), "tile_q must be a power of two")?;
    require(is_power_of_2(head_size), "head_size must be a power of two")?;
    require(is_power_of_2(tile_k), "tile_k must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "flash_attention_kernel", grid)
        .dtype(q)
        .constant(head_size)
        .constant(tile_q)
        .constant(tile_k)
        .constant(causal)
        .array(q)
        .array(k)
        .array(v)
        // The kernel sees `out` as `[length, heads, head_size]`.
        .pieces(out, [tile_q, 1, WHOLE])
        .axes(&[&[1], &[0], &[2]])
        .scalar(scale)
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid and `head_size` worked out, following the Python host code. The caller still
/// chooses `tile_q`, `tile_k` and `causal`. The needs of [`launch`] still apply.
#[allow(clippy::too_many_arguments)]
pub fn launch_auto<'a, T: DType>(
    q: &'a impl Array<T>,
    k: &'a impl Array<T>,
    v: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    scale: f32,
    tile_q: i32,
    tile_k: i32,
    causal: bool,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("q", q, 3)?;
    require_rank("k", k, 3)?;
    let heads = q.shape()[0];
    require(k.shape()[0] == heads, "k.shape[0] must be q.shape[0]")?;
    let head_size = q.shape()[2];
    require(k.shape()[2] == head_size, "k.shape[2] must be q.shape[2]")?;
    require(v.shape() == k.shape(), "v must have the shape of k")?;
    require(out.shape() == q.shape(), "out must have the shape of q")?;
    let grid = grid_of(ceil_div(q.shape()[1], tile_q), heads, 1)?;
    launch(grid, q, k, v, out, scale, head_size, tile_q, tile_k, causal)
}
