import cuda.tile as ct

Size = ct.Constant[int]


@ct.kernel
def dealt_rows(x, y, sums, partial, ROWS: Size, COLUMNS: Size):
    total = ct.zeros((1, COLUMNS), ct.float32)
    for band in range(ct.bid(0), ct.num_tiles(y, 0, (ROWS, COLUMNS)), ct.num_blocks(0)):
        tile = ct.load(x, (band, 0), (ROWS, COLUMNS), padding_mode=ct.PaddingMode.ZERO)
        ct.store(y, (band, 0), tile * 2)
        ct.scatter(sums, band * ROWS + ct.arange(ROWS, dtype=ct.int32), ct.sum(tile, 1))
        total += ct.sum(tile, 0, keepdims=True)
    ct.store(partial, (ct.bid(0), 0), total)


def finish(out, flat, batch, head, tile, heads, length, ROWS):
    ct.store(out, (batch, head, ct.bid(0), 0), tile)
    rows = (batch * heads + head) * length + ct.bid(0) * ROWS + ct.arange(ROWS, dtype=ct.int32)
    ct.scatter(flat, rows, ct.sum(tile, 3).reshape((ROWS,)) + out.shape[2])


@ct.kernel
def folded_heads(x, out, flat, heads, length, ROWS: Size):
    batch, head = ct.bid(1) // heads, ct.bid(1) % heads
    tile = ct.load(x, (batch, head, ct.bid(0), 0), (1, 1, ROWS, 8), padding_mode=ct.PaddingMode.ZERO)
    finish(out, flat, batch, head, tile, heads, length, ROWS)


@ct.kernel
def swapped_halves(x, length, HEADS: Size):
    batch, step = ct.bid(0) // length, ct.bid(0) % length
    first = ct.load(x, (batch, 0, step, 0), (1, HEADS, 1, 4))
    second = ct.load(x, (batch, 0, step, 1), (1, HEADS, 1, 4))
    ct.store(x, (batch, 0, step, 0), second + ct.bid(0))
    ct.store(x, (batch, 0, step, 1), first - ct.num_blocks(0))


@ct.kernel
def columns_first(x, y, edge):
    tile = ct.load(x, (ct.bid(1), ct.bid(0)), (4, 8), padding_mode=ct.PaddingMode.ZERO)
    ct.store(y, (ct.bid(1), ct.bid(0)), tile + 1)
    if ct.bid(0) == 0:
        ct.store(edge, (ct.bid(1),), ct.max(tile, 1))


def offsets_of(row, pitch, start, TILE):
    columns = start + ct.arange(TILE, dtype=ct.int32)
    return row * pitch + columns, columns


@ct.kernel
def flat_rows(x, y, pitch, width, TILE: Size):
    for start in range(0, width, TILE):
        offsets, columns = offsets_of(ct.bid(0), pitch, start, TILE)
        values = ct.gather(x, offsets, mask=columns < width, check_bounds=False)
        ct.scatter(y, offsets, -values, mask=columns < width, check_bounds=False)


@ct.kernel
def runs_of_rows(x, y, count, RUN: Size):
    first = ct.bid(0) * RUN
    for row in range(first, min(first + RUN, count)):
        ct.store(y, (row, 0), ct.load(x, (row, 0), (1, 8)) * row)


@ct.kernel
def banded_tiles(x, y, BAND: Size):
    down, across = ct.cdiv(y.shape[1], 4), ct.cdiv(y.shape[2], 8)
    for number in range(ct.bid(0), y.shape[0] * down * across, ct.num_blocks(0)):
        matrix, within = number // (down * across), number % (down * across)
        first = within // (BAND * across) * BAND
        rows = min(down - first, BAND)
        index = (matrix, first + within % rows, within % (BAND * across) // rows)
        ct.store(y, index, ct.load(x, index, (1, 4, 8)) + index[1])


@ct.kernel
def scaled(x, y, weights, kept, WEIGHTED: ct.Constant[bool], KEEPS: ct.Constant[bool]):
    offsets = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)
    values = ct.gather(x, offsets)
    if KEEPS:
        ct.scatter(kept, offsets, values)
    if WEIGHTED:
        values = values * ct.gather(weights, offsets)
    ct.scatter(y, offsets, values + 1)


def tile_of_row(x, column):
    return ct.load(x, (ct.bid(0), column), (1, 8), padding_mode=ct.PaddingMode.ZERO)


@ct.kernel
def over_first_tile(x, y):
    for column in range(1, ct.cdiv(x.shape[1], 8)):
        first = ct.load(x, (ct.bid(0), 0), (1, 8), padding_mode=ct.PaddingMode.ZERO)
        ct.store(y, (ct.bid(0), column), (tile_of_row(x, column) - first).astype(y.dtype))


@ct.kernel
def through_indices(x, y, indices):
    ct.scatter(y, ct.load(indices, (ct.bid(0),), (8,)), ct.load(x, (ct.bid(0),), (8,)))  # unproved


@ct.kernel
def adds_up(x, y):
    ct.atomic_add(y, 0, ct.sum(ct.load(x, (ct.bid(0),), (8,))))  # unproved


@ct.kernel
def reads_a_neighbour(x, y):
    ct.store(y, (2 * ct.bid(0),), ct.load(x, (ct.bid(0),), (8,)))
    ct.store(y, (2 * ct.bid(0) + 1,), ct.load(y, (2 * ct.bid(0) + 5,), (8,)))  # unproved


@ct.kernel
def runs_backwards(x, y):
    ct.store(y, (ct.num_blocks(0) - 1 - ct.bid(0),), ct.load(x, (ct.bid(0),), (8,)))  # unproved


@ct.kernel
def cancels_lanes(x, y):
    lanes = ct.arange(8, dtype=ct.int32)
    offsets = ct.bid(0) * 8 + lanes[:, None] - lanes[None, :]
    ct.scatter(y, offsets, 1.0)  # unproved


@ct.kernel
def forgets_an_axis(x, y):
    ct.store(y, (ct.bid(0),), ct.load(x, (ct.bid(0) + ct.bid(1),), (8,)))  # unproved


@ct.kernel
def carries_across_tiles(x, y):
    total = ct.zeros((4, 4), ct.float32)
    for number in range(ct.bid(0), 4, ct.num_blocks(0)):  # unproved
        total += ct.load(x, (0,), (4,))
        ct.store(y, (number // 2, number % 2), total)


@ct.kernel(occupancy=1)
def lone_tuned_gather(x, y):
    offsets = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)
    ct.scatter(y, offsets, ct.gather(x, offsets, check_bounds=False, latency=1))


@ct.kernel(occupancy=4)
def tuned_gather(x, y):
    offsets = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)
    ct.scatter(y, offsets, ct.gather(x, offsets, check_bounds=False, latency=1))


@ct.kernel
def steps_between_digits(x, y, STEPS: Size):
    batch, head = ct.bid(0) // y.shape[2], ct.bid(0) % y.shape[2]
    for step in range(STEPS):
        index = (batch, step, head, ct.bid(1))
        ct.store(y, index, ct.load(x, index, (1, 1, 1, 4)))


@ct.kernel
def advanced_by_hand(x, scale, y, rows, pitch, TILE: Size):
    lanes = ct.arange(TILE, dtype=ct.int32)
    start, step = ct.bid(0) * TILE, ct.num_blocks(0) * TILE
    while start < x.shape[0]:
        ct.scatter(y, start + lanes, ct.gather(x, start + lanes) * ct.gather(scale, ()) + start)
        start += step
    offsets = ct.bid(0) * pitch + lanes
    for done in range(0, pitch, TILE):
        ct.scatter(rows, offsets, ct.gather(x, offsets) + offsets, mask=lanes < pitch - done)
        offsets += TILE


@ct.kernel
def strides_by(x, y, step):
    tile = ct.bid(0)
    while tile < ct.num_tiles(y, 0, 8):
        ct.store(y, tile, ct.load(x, tile, 8))
        tile += step


@ct.kernel
def advances_sometimes(x, y):
    row = ct.bid(0)
    for turn in range(2):
        ct.store(y, row, ct.load(x, 0, 8))  # unproved
        if turn:
            row += ct.num_blocks(0)


@ct.kernel
def advances_twice(x, y):
    row = ct.bid(0)
    for _ in range(2):
        ct.store(y, row, ct.load(x, 0, 8))  # unproved
        row += ct.num_blocks(0)
        row += 1


@ct.kernel
def counts_past_the_loop(x, y):
    row = ct.bid(0)
    while row < 4:
        ct.store(y, row, ct.load(x, 0, 8))  # unproved
        row += ct.num_blocks(0)
    ct.store(y, row, ct.load(x, 0, 8))


@ct.kernel
def starts_at_one(x, y):
    offsets = 1 + ct.bid(0) * 64 + ct.arange(64, dtype=ct.int32)
    ct.scatter(y, offsets, ct.gather(x, offsets), mask=offsets < y.shape[0] - 1)  # unproved


@ct.kernel
def shifted_rows(x, y, pitch, pad):
    ct.scatter(y, ct.bid(0) * pitch + pad // 2 + ct.arange(4, dtype=ct.int32), ct.load(x, 0, 4))


@ct.kernel
def subtracts_the_row(x, y):
    across = ct.cdiv(y.shape[1], 4)
    for number in range(ct.bid(0), ct.cdiv(y.shape[0], 4) * across, ct.num_blocks(0)):
        row = number // across
        ct.store(y, (row, number - row * across), ct.load(x, 0, 4) + ct.zeros((4, 4), y.dtype))


@ct.kernel
def chunks_of_rows(x, y, TILE: Size):
    index = divmod(ct.bid(0), ct.num_tiles(x, 1, (1, TILE)))
    ct.store(y, index, ct.load(x, index, (1, TILE)))


@ct.kernel
def upper_triangle(x, y, flat, pitch):
    row = ct.bid(0)
    for column in range(row, y.shape[1]):
        ct.store(y, (row, column), ct.load(x, (row, column), (1, 1)) + ct.load(y, (row, row), (1, 1)))
    last = row * pitch + pitch - 1
    for _ in range(pitch):
        ct.scatter(flat, last, last * 0.5)
        last -= 1
    done = 0
    while done < pitch:
        ct.scatter(flat, row * pitch + done, ct.gather(flat, row * pitch + done) + done)
        done += 2


@ct.kernel
def reads_after_advancing(x, y):
    row = ct.bid(0)
    while row < 4:
        row += ct.num_blocks(0)
        ct.store(y, row, ct.load(x, 0, 8))  # unproved


@ct.kernel
def changes_its_step(x, y):
    step = x.shape[0] // 4
    for column in range(ct.bid(0) * 64, ct.bid(0) * 64 + 64, step):
        step += 1
        ct.scatter(y, column, step * 0.5)  # unproved


@ct.kernel
def has_two_widths(x, y):
    row = ct.bid(0) // x.shape[0]
    ct.scatter(y, (row, ct.bid(0) - row * y.shape[1]), 1.0)  # unproved


@ct.kernel
def divides_if_it_can(x, y):
    parts, lanes = x.shape[0] - 8, ct.arange(8, dtype=ct.int32)
    if parts > 0:
        width = y.shape[0] // parts
        ct.scatter(y, ct.bid(0) * width + lanes, 1.0, mask=lanes < width)  # unproved


@ct.kernel
def has_huge_pieces(x, y):
    ct.scatter(y, ct.astype(ct.bid(0), ct.int64) * 65536 * 65536, 1.0)  # unproved


@ct.kernel
def counts_by_ones(y):
    offset = ct.bid(0) * 512
    for _ in ct.static_iter(range(500)):
        offset += 1
    ct.scatter(y, offset, 1.0)


@ct.kernel
def told_its_matrices(y, per_matrix, total):
    down, across = ct.cdiv(y.shape[1], 4), ct.cdiv(y.shape[2], 4)
    for number in range(ct.bid(0), total, ct.num_blocks(0)):
        matrix, within = number // per_matrix, number % per_matrix
        first = within // (2 * across) * 2
        rows = min(down - first, 2)
        index = (matrix, first + within % rows, within % (2 * across) // rows)
        ct.store(y, index, ct.ones((1, 4, 4), y.dtype))


@ct.kernel
def unrolled_hashes(y, seed, modulus):
    lanes, square, rest = ct.bid(0) * 4 + ct.arange(4, dtype=ct.int32), seed, seed
    for _ in ct.static_iter(range(30)):
        lanes += lanes >> 3
        square = square * square + seed
        rest, modulus = modulus, rest % modulus + 1
    ct.store(y, ct.bid(0), lanes ^ square ^ rest)


@ct.kernel
def measures_a_transpose(x, y, x_stride_0, x_ptr, y_dims):
    index = (ct.bid(1), ct.bid(0))
    ct.scatter(y, index, ct.gather(x, index) * y.strides[0] + y.strides[1] + x_stride_0 * x_ptr - y_dims)


@ct.kernel
def lightly_tuned_gather(x, y):
    offsets = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)
    ct.scatter(y, offsets, ct.gather(x, offsets, check_bounds=False, latency=1), latency=1)


@ct.kernel
def heavily_tuned_gather(x, y):
    offsets = ct.bid(0) * 8 + ct.arange(8, dtype=ct.int32)
    ct.scatter(y, offsets, ct.gather(x, offsets, check_bounds=False, latency=6))


@ct.kernel
def doubled_along_three_axes(y):
    place = (ct.bid(0), ct.bid(1), ct.bid(2) * 8 + ct.arange(8, dtype=ct.int32))
    ct.scatter(y, place, ct.gather(y, place) * 2)


@ct.kernel
def scatters_loaded_tiles(x, y):
    for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
        for j in range(ct.cdiv(x.shape[1], 8)):
            tile = ct.load(x, (row, j), (1, 8), padding_mode=ct.PaddingMode.ZERO)
            ct.scatter(y, (row, j * 8 + ct.arange(8, dtype=ct.int32)), tile.reshape((8,)))


@ct.kernel
def sum_in_first_column(x, out, sums):
    for row in range(ct.bid(0), x.shape[0], ct.num_blocks(0)):
        total = ct.sum(ct.gather(x, (row, ct.arange(8, dtype=ct.int32))))
        ct.scatter(out, (row, 0), total)
        ct.scatter(sums, row, total)
