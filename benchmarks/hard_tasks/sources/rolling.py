import cupy as cp
from mixing_rows import _mix

WEIGHTS = {"mean": (0.5, 0.5), "difference": (1.0, -1.0), "echo": (1.0, 0.25)}


def _runs(count, shift, most):
    """Each run of rows that lie together before and after the roll: its source, its start and its length."""
    start = 0
    while start < count:
        source = (start - shift) % count
        length = min(count - source, count - start, most)
        yield source, start, length
        start += length


def mix_with_rolled(x, shift, mode="mean", out=None):
    try:
        own, other = WEIGHTS[mode.lower()]
    except KeyError:
        raise ValueError(f"mode must be one of {', '.join(sorted(WEIGHTS))}") from None
    try:
        count, _ = x.shape
    except ValueError:
        raise TypeError("expected a matrix") from None
    if out is None:
        out = cp.empty(x.shape, x.dtype)
    assert out.shape == x.shape, "out has another shape"
    for source, start, length in _runs(count, shift, -(-count // 3)):
        here = slice(start, start + length)
        _mix(x[here], x[source : source + length], out[here], own, other)
    return out
