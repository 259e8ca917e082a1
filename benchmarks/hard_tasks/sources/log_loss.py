import cuda.tile as ct


@ct.kernel
def smoothed_loss(logits, labels, loss, smoothing: float, TILE: ct.Constant[int]):
    row, width = ct.bid(0), logits.shape[1]
    label = ct.load(labels, index=(row,), shape=(1,))
    peak = ct.full((1,), -1e30, ct.float32)
    total = ct.zeros((1,), ct.float32)
    plain = ct.zeros((1,), ct.float32)
    picked = ct.zeros((1,), ct.float32)
    for part in range(ct.cdiv(width, TILE)):
        columns = part * TILE + ct.arange(TILE, dtype=ct.int32)
        tile = ct.gather(logits, (row, columns), padding_value=-1e30)
        higher = ct.maximum(peak, ct.max(tile, axis=0, keepdims=True))
        total = total * ct.exp(peak - higher) + ct.sum(ct.exp(tile - higher), axis=0, keepdims=True)
        peak = higher
        inside = ct.where(columns < width, tile, 0.0)
        plain += ct.sum(inside, axis=0, keepdims=True)
        picked += ct.sum(ct.where(columns == label, inside, 0.0), axis=0, keepdims=True)
    target = picked * (1 - smoothing) + plain * smoothing / width
    ct.store(loss, index=(row,), tile=peak + ct.log(total) - target)
