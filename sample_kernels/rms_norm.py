"""RMS normalisation of each row, which fits in one tile."""

import cuda.tile as ct


@ct.kernel
def rms_norm_kernel(x, weight, out, eps: float, TILE: ct.Constant[int]):
    row = ct.bid(0)
    values = ct.load(x, index=(row, 0), shape=(1, TILE), padding_mode=ct.PaddingMode.ZERO)
    values = values.astype(ct.float32)
    # The mean is over the row's true length, not the tile's.
    mean_square = ct.sum(values * values, axis=1, keepdims=True) / x.shape[1]
    scale = ct.load(weight, index=(0,), shape=(TILE,)).astype(ct.float32)
    normalised = values * ct.rsqrt(mean_square + eps) * scale.reshape((1, TILE))
    ct.store(out, index=(row, 0), tile=normalised.astype(out.dtype))


def rms_norm(stream, x, weight, out, eps=1e-6):
    rows, columns = x.shape
    tile = 1 << (columns - 1).bit_length()
    ct.launch(stream, (rows,), rms_norm_kernel, (x, weight, out, eps, tile))
