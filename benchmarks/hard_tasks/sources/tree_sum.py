import cupy as cp
from mixing_rows import _mix


def _fold(rows, weight):
    """Adds the rows in pairs, so that the error grows with the logarithm of their count."""
    half, is_odd = divmod(rows.shape[0], 2)
    if half == 0:
        return rows
    pairs = cp.empty((half, rows.shape[1]), rows.dtype)
    _mix(rows[0 : 2 * half : 2], rows[1::2], pairs, weight, weight)
    total = _fold(pairs, 1.0)
    if not is_odd:
        return total
    out = cp.empty_like(total)
    _mix(total, rows[-1:], out, 1.0, weight)
    return out


def tree_sum(x, axis=0, mean=False):
    if x.ndim != 2:
        raise ValueError(f"expected a matrix, not {x.ndim} axes")
    if not -2 <= axis < 2:
        raise IndexError(f"a matrix has no axis {axis}")
    rows = x.T if axis % 2 else x
    return _fold(rows, 1 / rows.shape[0] if mean else 1.0)[0]
