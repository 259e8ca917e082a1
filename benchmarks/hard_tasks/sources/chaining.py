import cuda.tile as ct
import cupy as cp
from blend import blend


def _mix_all(parts):
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    left, right = _mix_all(parts[:half]), _mix_all(parts[half:])
    out = cp.empty_like(left)
    ct.launch(cp.cuda.get_current_stream(), (ct.cdiv(out.shape[0], 16),), blend, (left, right, out))
    return out


def chain(a, b, mirrored):
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError("expected two vectors of one length")
    return _mix_all([a, b, a] if mirrored else [a, b])
