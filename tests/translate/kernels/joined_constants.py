"""Where a constant loses its loose type. Times a float16 tile, a typed one gives float32."""

from dataclasses import dataclass

import cuda.tile as ct

Flag = ct.Constant[bool]


@dataclass(frozen=True)
class Scaled:
    tile: ct.Tile
    scale: float


def picked(tile, FLAG):
    if FLAG:
        return tile, (0.3, 8)
    return tile, (0.7, 8)


def picked_record(tile, FLAG):
    if FLAG:
        return Scaled(tile, 0.3)
    return Scaled(tile, 0.7)


def rescaled(tile, scale, FLAG):
    if not FLAG:
        return tile.astype(ct.float32)
    product = tile * scale
    scale = 0.7
    return product


def paired(tile):
    return tile, 0.3


def scaler(scale, FLAG):
    def scaled(tile):
        return tile * scale

    if FLAG:
        return scaled
    return scaled


def put(out, index, tile):
    ct.store(out, index, tile.astype(ct.float32))


@ct.kernel
def typed_by_early_returns(x, out, n, FLAG: Flag):
    a = ct.load(x, 0, 8)
    tile, (scale, size) = picked(a, FLAG)
    put(out, 0, tile * scale + ct.zeros((size,), a.dtype))
    record = picked_record(a, FLAG)
    put(out, 1, record.tile * record.scale)
    put(out, 2, rescaled(a, 0.3, FLAG))


@ct.kernel
def typed_by_branches_and_loops(x, out, n, FLAG: Flag):
    a = ct.load(x, 0, 8)
    tile, scale = (a, 0.3) if n > 1 else (-a, 0.3)
    put(out, 0, tile * scale)
    pair = (a, 0.3)
    for _ in range(n):
        pair = (pair[0] + a, 0.3)
    put(out, 1, pair[0] * pair[1])
    if n > 1:
        pair = (a, 0.7)
    else:
        return
    put(out, 2, pair[0] * pair[1])


@ct.kernel
def still_loose(x, out, n, FLAG: Flag):
    a = ct.load(x, 0, 8)
    pair = paired(a) if FLAG else (-a, 0.3)
    if n > 1:
        a = -a
    put(out, 0, a * pair[1])
    put(out, 1, scaler(0.3, FLAG)(a))
    if FLAG:
        if n > 5:
            return
        pair = (-a, 0.3)
    put(out, 2, pair[0] * pair[1])
