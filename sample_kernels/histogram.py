"""Counts values into equal bins: many blocks add to the same elements, atomically."""

import cuda.tile as ct


@ct.kernel
def histogram_kernel(values, counts, low: float, bins_per_unit: float, TILE: ct.Constant[int]):
    """Adds to `counts`. Values outside the range go to the first or the last bin."""
    size = values.shape[0]
    last_bin = counts.shape[0] - 1
    for chunk in range(ct.bid(0), ct.cdiv(size, TILE), ct.num_blocks(0)):
        offsets = chunk * TILE + ct.arange(TILE, dtype=ct.int32)
        samples = ct.gather(values, offsets).astype(ct.float32)
        bins = ct.floor((samples - low) * bins_per_unit).astype(ct.int32)
        bins = ct.minimum(ct.maximum(bins, 0), last_bin)
        # Lanes past the end of the data count for nothing.
        ct.atomic_add(counts, bins, (offsets < size).astype(counts.dtype))


def histogram(stream, values, counts, low, high, tile=256, max_blocks=264):
    grid = (min(ct.cdiv(values.shape[0], tile), max_blocks),)
    bins_per_unit = counts.shape[0] / (high - low)
    ct.launch(stream, grid, histogram_kernel, (values, counts, low, bins_per_unit, tile))
