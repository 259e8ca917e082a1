"""out = a + b: one tile for each block."""

import cuda.tile as ct


@ct.kernel
def vector_add_kernel(a, b, out, TILE: ct.Constant[int]):
    block = ct.bid(0)
    left = ct.load(a, index=(block,), shape=(TILE,))
    right = ct.load(b, index=(block,), shape=(TILE,))
    # The store drops whatever part of the last tile lies past the end.
    ct.store(out, index=(block,), tile=left + right)


def vector_add(stream, a, b, out, tile=1024):
    grid = (ct.cdiv(out.shape[0], tile),)
    ct.launch(stream, grid, vector_add_kernel, (a, b, out, tile))
