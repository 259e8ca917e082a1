import cuda.tile as ct
import cupy as cp
from mixing_rows import _mix


@ct.kernel
def row_scales(x, scales, eps: float):
    squares = ct.zeros((4, 32), ct.float32)
    for column in range(ct.cdiv(x.shape[1], 32)):
        tile = ct.load(x, index=(ct.bid(0), column), shape=(4, 32), padding_mode=ct.PaddingMode.ZERO)
        squares += tile * tile
    ct.store(scales, index=(ct.bid(0),), tile=ct.rsqrt(ct.sum(squares, axis=1) / x.shape[1] + eps))


@ct.kernel
def apply_scales(x, scales, weight, out):
    index = (ct.bid(0), ct.bid(1))
    scale = ct.load(scales, index=(ct.bid(0),), shape=(2,))
    gain = ct.load(weight, index=(ct.bid(1),), shape=(64,)) + 1
    ct.store(out, index=index, tile=ct.load(x, index=index, shape=(2, 64)) * scale[:, None] * gain[None, :])


def residual_norm(x, weight, residual=None, eps=1e-6):
    """Returns the normalised rows, their scales, and the sum that they were made from."""
    rows, width = x.shape
    if weight.shape != (width,) or (residual is not None and residual.shape != x.shape):
        raise ValueError("the shapes do not fit")
    stream = cp.cuda.get_current_stream()
    summed = x
    if residual is not None:
        summed = cp.empty((rows, width), x.dtype)
        _mix(x, residual, summed, 1.0, 1.0)
    scales, out = cp.empty((rows,), cp.float32), cp.empty((rows, width), x.dtype)
    ct.launch(stream, (ct.cdiv(rows, 4),), row_scales, (summed, scales, eps))
    ct.launch(stream, (ct.cdiv(rows, 2), ct.cdiv(width, 64)), apply_scales, (summed, scales, weight, out))
    return out, scales, summed
