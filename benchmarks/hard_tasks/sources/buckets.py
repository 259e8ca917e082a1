import cuda.tile as ct


@ct.kernel
def add_distance_bias(scores, table, out, offset: int, width: int):
    """Adds a bias by each key's distance from its query, in buckets that wrap around the table."""
    rows = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)[:, None]
    columns = ct.bid(1) * 16 + ct.arange(16, dtype=ct.int32)[None, :]
    distance = rows + offset - columns
    bucket = (distance // width) % table.shape[0]
    tile = ct.load(scores, index=(ct.bid(0), ct.bid(1)), shape=(8, 16))
    biased = tile + ct.gather(table, bucket)
    ct.store(out, index=(ct.bid(0), ct.bid(1)), tile=ct.where(distance >= -width, biased, -1e4))
