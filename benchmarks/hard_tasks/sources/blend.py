import cuda.tile as ct
from shading import darken


@ct.kernel
def blend(a, b, out):
    block = ct.bid(0)
    left = ct.load(a, index=(block,), shape=(16,))
    right = ct.load(b, index=(block,), shape=(16,))
    mixed = left + right
    # Squaring makes the mix positive.
    squared = mixed * mixed
    ct.store(out, index=(block,), tile=darken(squared))
