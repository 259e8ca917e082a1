"""Kernels whose element types and sizes follow from constants. The wrapper is never called."""

import cuda.tile as ct


@ct.kernel
def modes(x, scales, stats, out, MODE: ct.Constant[int], GIVEN: ct.Constant[bool]):
    row = ct.load(x, (ct.bid(0), 0), (1, 8))
    scale = ct.load(scales, (0, 0), (1, 8))
    mean = ct.load(stats, (ct.bid(0),), (1,)) if GIVEN else ct.sum(row.astype(ct.float32), axis=1)
    total = ct.zeros((1, 8), x.dtype) if MODE == 2 else ct.zeros((1, 8), ct.float32)
    for _ in range(2):
        total = total + row.astype(total.dtype)
    if MODE == 0:
        result = total.astype(out.dtype)
    elif MODE == 1:
        result = (total - mean.astype(ct.float32)).astype(out.dtype)
    else:
        result = (total * scale - row / scale).astype(out.dtype)
    ct.store(out, (ct.bid(0), 0), result)


@ct.kernel
def chunks(a, b, out, CHUNK: ct.Constant[int]):
    left, right = ct.load(a, (0, 0), (CHUNK, 8)), ct.load(b, (0, 0), (8, 8))
    left = left.astype(ct.tfloat32) if left.dtype == ct.float32 else left
    right = right.astype(ct.tfloat32) if right.dtype == ct.float32 else right
    product = ct.mma(left, right, ct.zeros((CHUNK, 8), ct.float32))
    ct.store(out, (ct.bid(0), ct.bid(1), 0, 0), product.reshape((1, 1, CHUNK, 8)).astype(out.dtype))


def run_chunks(stream, a, b, batches, heads, chunk):
    out = a.new_empty((batches, heads, chunk, 8))
    ct.launch(stream, (batches, heads), chunks, (a, b, out, chunk))
