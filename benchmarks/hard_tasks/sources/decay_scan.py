import itertools

import cupy as cp
from mixing_rows import _mix


class _Buffers:
    """Two arrays that take turns. Each is made when it is first needed."""

    def __init__(self, model):
        self.model, self.made, self.turns = model, {}, itertools.cycle("ab")

    def __next__(self):
        name = next(self.turns)
        if name not in self.made:
            self.made[name] = cp.empty(self.model.shape, self.model.dtype)
        return self.made[name]


def decay_scan(x, decay, window=None, reverse=False):
    """Each row plus the earlier ones, which fade by `decay`. `window` is rounded up to a power of two."""
    if x.ndim != 2:
        raise ValueError("expected a matrix")
    if window is not None and window < 1:
        raise ValueError(f"window must be positive, not {window}")
    reach = min(x.shape[0], window or x.shape[0])
    buffers, current = _Buffers(x), x
    for step in itertools.takewhile(lambda step: step < reach, (1 << n for n in itertools.count())):
        out = next(buffers)
        edge, rest, other = slice(step), slice(step, None), slice(-step)
        if reverse:
            edge, rest, other = slice(-step, None), other, rest
        _mix(current[edge], current[edge], out[edge], 1.0, 0.0)
        _mix(current[rest], current[other], out[rest], 1.0, decay)
        current, decay = out, decay * decay
    return current
