import cuda.tile as ct


@ct.kernel
def below_peak(x, out):
    block = ct.bid(0)
    tile = ct.load(x, index=(block,), shape=(16,), padding_mode=ct.PaddingMode.NEG_INF)
    peak = ct.max(tile, axis=0, keepdims=True)
    ct.store(out, index=(block,), tile=tile - peak)
