import cuda.tile as ct
import cupy as cp


@ct.kernel
def add_bias(x, bias, out):
    tile = ct.load(x, index=(ct.bid(0), ct.bid(1)), shape=(4, 32))
    row = ct.load(bias, index=(ct.bid(1),), shape=(32,))
    ct.store(out, index=(ct.bid(0), ct.bid(1)), tile=tile + row[None, :])


@ct.kernel
def gate(gates, values, out, limit: float):
    index = (ct.bid(0), ct.bid(1))
    opening = ct.minimum(ct.load(gates, index=index, shape=(1, 64)), limit)
    tile = ct.load(values, index=index, shape=(1, 64))
    ct.store(out, index=index, tile=tile * opening / (1 + ct.exp(-opening)))


def biased_glu(x, bias, limit=7.0, interleaved=False):
    """One half of the columns opens the other."""
    rows, width = x.shape
    if width % 2 or bias.shape != (width,):
        raise ValueError("expected an even width, and a bias for each column")
    stream = cp.cuda.get_current_stream()
    half = width // 2
    biased = cp.empty((rows, width), x.dtype)
    ct.launch(stream, (ct.cdiv(rows, 4), ct.cdiv(width, 32)), add_bias, (x, bias, biased))
    if interleaved:
        gates, values = biased[:, ::2], biased[:, 1::2]
    else:
        gates, values = biased[:, :half], biased[:, half:]
    out = cp.empty((rows, half), x.dtype)
    ct.launch(stream, (rows, ct.cdiv(half, 64)), gate, (gates, values, out, limit))
    return out
