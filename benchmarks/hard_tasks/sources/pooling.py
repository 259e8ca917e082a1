import cuda.tile as ct


@ct.kernel
def window_mean(x, out, size: int, stride: int, padding: int):
    """The mean of each window of a row. Elements outside the row do not count."""
    row = ct.bid(1)
    starts = (ct.bid(0) * 16 + ct.arange(16, dtype=ct.int32)) * stride - padding
    total = ct.zeros((16,), ct.float32)
    count = ct.zeros((16,), ct.int32)
    for step in range(size):
        columns = starts + step
        total += ct.gather(x, (row, columns))
        count += ((columns >= 0) & (columns < x.shape[1])).astype(ct.int32)
    mean = total / ct.maximum(count, 1).astype(ct.float32)
    ct.store(out, index=(row, ct.bid(0)), tile=mean.reshape((1, 16)))
