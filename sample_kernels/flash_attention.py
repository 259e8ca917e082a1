"""softmax(q @ k.T * scale) @ v without ever holding a whole row of scores."""

import math

import cuda.tile as ct

LOG2_E = math.log2(math.e)
ZERO = ct.PaddingMode.ZERO


@ct.kernel(occupancy=2)
def flash_attention_kernel(
    q,
    k,
    v,
    out,
    scale: float,
    HEAD_SIZE: ct.Constant[int],
    TILE_Q: ct.Constant[int],
    TILE_K: ct.Constant[int],
    CAUSAL: ct.Constant[bool],
):
    """All arrays are (batch * heads, sequence, HEAD_SIZE)."""
    band = ct.bid(0)
    head = ct.bid(1)
    queries = ct.load(q, index=(head, band, 0), shape=(1, TILE_Q, HEAD_SIZE), padding_mode=ZERO)
    queries = queries.reshape((TILE_Q, HEAD_SIZE))
    query_positions = band * TILE_Q + ct.arange(TILE_Q, dtype=ct.int32)[:, None]

    # For each query: the highest score so far, and the sums of weights and values relative to it.
    peak = ct.full((TILE_Q, 1), -math.inf, dtype=ct.float32)
    total = ct.zeros((TILE_Q, 1), dtype=ct.float32)
    mixed = ct.zeros((TILE_Q, HEAD_SIZE), dtype=ct.float32)

    key_count = k.shape[1]
    if CAUSAL:
        # No query of this band sees a later key.
        key_count = min(key_count, (band + 1) * TILE_Q)

    for step in range(ct.cdiv(key_count, TILE_K)):
        keys = ct.load(k, index=(head, step, 0), shape=(1, TILE_K, HEAD_SIZE), padding_mode=ZERO)
        keys = ct.transpose(keys.reshape((TILE_K, HEAD_SIZE)))
        scores = ct.mma(queries, keys, ct.zeros((TILE_Q, TILE_K), dtype=ct.float32))

        # Scores are kept in base 2, where the exponential is cheapest.
        key_positions = step * TILE_K + ct.arange(TILE_K, dtype=ct.int32)[None, :]
        scores = ct.where(key_positions < key_count, scores * (scale * LOG2_E), -math.inf)
        if CAUSAL:
            scores = ct.where(key_positions <= query_positions, scores, -math.inf)

        new_peak = ct.maximum(peak, ct.max(scores, axis=1, keepdims=True))
        weights = ct.exp2(scores - new_peak)
        decay = ct.exp2(peak - new_peak)
        total = total * decay + ct.sum(weights, axis=1, keepdims=True)
        peak = new_peak

        values = ct.load(v, index=(head, step, 0), shape=(1, TILE_K, HEAD_SIZE), padding_mode=ZERO)
        mixed = ct.mma(weights.astype(v.dtype), values.reshape((TILE_K, HEAD_SIZE)), mixed * decay)

    result = (mixed / total).reshape((1, TILE_Q, HEAD_SIZE))
    ct.store(out, index=(head, band, 0), tile=result.astype(out.dtype))


def flash_attention(stream, q, k, v, out, causal=False, tile_q=64, tile_k=64):
    heads, length, head_size = q.shape
    scale = 1.0 / math.sqrt(head_size)
    grid = (ct.cdiv(length, tile_q), heads)
    ct.launch(stream, grid, flash_attention_kernel, (q, k, v, out, scale, head_size, tile_q, tile_k, causal))
