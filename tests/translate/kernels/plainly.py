"""Kernels whose Rust would show the translator's insides, if nothing tidied it."""

import cuda.tile as ct


@ct.kernel
def copy_steps(x, out, TILE: ct.Constant[int]):
    for step in range(ct.cdiv(x.shape[1], TILE)):
        ct.store(out, (ct.bid(0), step), ct.load(x, (ct.bid(0), step), (1, TILE)))


def swap(x, row, TILE):
    low = ct.load(x, (row, 0), (1, TILE))
    high = ct.load(x, (row, 1), (1, TILE))
    ct.store(x, (row, 0), high + 1)
    ct.store(x, (row, 1), low)


@ct.kernel
def swap_often(x, rounds, TILE: ct.Constant[int]):
    for turn in range(rounds):
        if turn != 1:
            swap(x, ct.bid(0), TILE)


@ct.kernel
def commented(x, out, TILE: ct.Constant[int], MODE: ct.Constant[int]):
    """Doubles a tile.

    For example:

        commented(x, out, 8, 0)
    """
    # The type
    dtype = x.dtype

    tile = ct.load(x, (ct.bid(0),), (TILE,))  # [TILE]
    kind = dtype  # leaves no Rust
    if MODE == 0:  # plain
        tile = tile + tile  # first
        # second
        tile = tile + tile
    elif MODE == 1:  # squared
        tile = tile * tile
    ct.store(out, (ct.bid(0),), tile.astype(kind))
