"""Rotary position embedding, in place: each head's two halves turn by its token's angles."""

import cuda.tile as ct


@ct.kernel
def rope_kernel(x, cos, sin, HEADS: ct.Constant[int], HALF: ct.Constant[int]):
    """x is (tokens, heads, 2 * HALF); cos and sin are (tokens, HALF)."""
    token = ct.bid(0)
    group = ct.bid(1)
    # All heads of a token share its angles.
    cosines = ct.load(cos, index=(token, 0), shape=(1, HALF)).reshape((1, 1, HALF))
    sines = ct.load(sin, index=(token, 0), shape=(1, HALF)).reshape((1, 1, HALF))
    first = ct.load(x, index=(token, group, 0), shape=(1, HEADS, HALF)).astype(ct.float32)
    second = ct.load(x, index=(token, group, 1), shape=(1, HEADS, HALF)).astype(ct.float32)
    ct.store(x, index=(token, group, 0), tile=(first * cosines - second * sines).astype(x.dtype))
    ct.store(x, index=(token, group, 1), tile=(second * cosines + first * sines).astype(x.dtype))


def rope(stream, x, cos, sin, heads_per_block=4):
    tokens, heads, head_size = x.shape
    grid = (tokens, ct.cdiv(heads, heads_per_block))
    ct.launch(stream, grid, rope_kernel, (x, cos, sin, heads_per_block, head_size // 2))
