"""One kernel under several names, each launched by host code of another style."""

import math

import cuda.tile as ct

Size = ct.Constant[int]


def copy(x, y, shape):
    place = ct.bid(0), ct.bid(1)
    ct.store(y, place, ct.load(x, place, shape))


@ct.kernel
def zipped(x, y, ROWS: Size, COLS: Size):
    copy(x, y, (ROWS, COLS))


@ct.kernel
def mapped(x, y, ROWS: Size, COLS: Size):
    copy(x, y, (ROWS, COLS))


@ct.kernel
def configured(x, y, ROWS: Size, COLS: Size):
    copy(x, y, (ROWS, COLS))


@ct.kernel
def flattened(x, y, ROWS: Size, COLS: Size):
    copy(x, y, (ROWS, COLS))


@ct.kernel
def launched_elsewhere(x, y, ROWS: Size, COLS: Size):
    copy(x, y, (ROWS, COLS))


def launch_zipped(stream, x, y):
    tile = 4, 8
    grid = tuple(ct.cdiv(extent, size) for extent, size in zip(x.shape, tile, strict=True))
    ct.launch(stream, grid, zipped, (x, y, *tile))


def launch_mapped(stream, x, y, tile):
    ct.launch(stream, tuple(map(ct.cdiv, y.shape, tile)), mapped, (x, y, *tile))


def launch_configured(stream, x, y, cols):
    def grid(config):
        return ct.cdiv(len(x), config["rows"]), ct.cdiv(x.size(dim=-1), config["cols"])

    config = {"rows": 4, "cols": cols}
    args = [x, y]
    args.append(config["rows"])
    args += [cols]
    ct.launch(stream, grid(config), configured.replace_hints(occupancy=2), args)


def launch_flattened(stream, x):
    *leading, width = x.shape
    y = x.new_empty(size=(math.prod(leading), width))
    ct.launch(
        stream, (ct.cdiv(math.prod(leading), 4), ct.cdiv(width, 8)), flattened, (x.view(y.shape), y, 4, 8)
    )


@ct.kernel
def row_total(x, out, TILE: Size):
    row = ct.load(x, (ct.bid(0), 0), (1, TILE), padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, ct.bid(0), ct.sum(row, axis=1))


def launch_row_total(stream, x, out):
    assert x.shape[1] <= 128
    if x.shape[1] <= 32:
        ct.launch(stream, (x.shape[0],), row_total, (x, out, 32))
    else:
        ct.launch(stream, (x.shape[0],), row_total, (x, out, 128))
