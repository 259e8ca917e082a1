"""Every way to read and write an array."""

from typing import Annotated

import cuda.tile as ct
from rows import store_rows


@ct.kernel
def loads(x, out):
    pad = ct.PaddingMode
    windows = x.tiled_view((4, 4), padding_mode=pad.ZERO, traversal_steps=(2, 2))
    plain = x.tiled_view((4, 4), padding_mode=pad.NEG_INF)
    part = x.slice(0, 1, 5).slice(axis=1, start=ct.bid(0) + 2, stop=x.shape[1])
    rows = ct.arange(4, dtype=ct.int32) * 2
    counts = windows.num_tiles(0) + 10 * plain.num_tiles(1) + 100 * ct.num_tiles(x, 0, (2, 8), order="F")
    store_rows(
        out,
        (
            ct.load(x, (1, 1), (4, 4), padding_mode=pad.NAN, latency=3, allow_tma=False),
            ct.load(x, (1, 0), (4, 4), order=(1, 0), padding_mode=pad.POS_INF),
            ct.load(x, (0, 0), (4, 4), check_bounds=False) + ct.load(x, (2, 3), ()),
            ct.load(
                x, (0, 0), (4, 4), memory_order=ct.MemoryOrder.ACQUIRE, memory_scope=ct.MemoryScope.DEVICE
            ),
            windows.load((1, 2)),
            plain.load((1, 1)),
            ct.load(part, (0, 1), (4, 4), padding_mode=pad.ZERO) + ct.gather(part, (rows, 1)),
            ct.load_advanced_indexing(x, (rows, ct.Slice(4, 4)), padding_mode=pad.ZERO),
            ct.full((4, 4), counts + 1000 * x.strides[0] + part.shape[1] * x.ndim, ct.int32),
        ),
    )


@ct.kernel
def hopping_windows(x, out, HOP: ct.Constant[int]):
    ct.store(out, ct.bid(0), x.tiled_view(4, traversal_steps=HOP).load(ct.bid(0)))


@ct.kernel
def stores(x, turned, viewed, picked, part):
    tile = ct.load(x, (0, 0), (4, 4))
    ct.store(turned, (1, 0), tile, order="F")
    ct.store(turned, (5, 0), 2.5, memory_order=ct.MemoryOrder.RELEASE, memory_scope=ct.MemoryScope.SYS)
    viewed.tiled_view((4, 4)).store((1, 1), ct.sum(tile, 0))
    viewed.tiled_view((2, 2), traversal_steps=(3, 3)).store((0, 1), 1.0)
    ct.store_advanced_indexing(picked, (ct.arange(4, dtype=ct.int32) * 2, ct.Slice(4, 4)), tile)
    ct.store(part.slice(0, 3, 5), (0, 1), tile)


@ct.kernel
def gathers(x, indices, out, scattered):
    at = ct.load(indices, 0, 16)
    lanes = ct.arange(16, dtype=ct.int32)
    memory = x.get_raw_memory()
    store_rows(
        out,
        (
            ct.gather(x, (at, 1)),
            ct.gather(x, (2, at.astype(ct.int64)), padding_value=-1.0),
            ct.gather(x, (at.astype(ct.uint32), at.astype(ct.int8)), padding_value=lanes.astype(x.dtype)),
            ct.gather(x, (lanes % 4, 0), mask=at > 0, check_bounds=False),
            ct.gather(x, (lanes, ct.gather(indices, 3)), mask=at < 3, latency=2),
            memory.load_offset(lanes * 2, mask=at > 0, padding_value=7),
        ),
    )
    ct.scatter(scattered, lanes * 2 - 5, at, mask=at != 2)
    scattered.get_raw_memory().store_offset(lanes * 2, 9, mask=lanes < 4)


@ct.kernel
def atomics(x, cells, totals, out):
    value, lanes = ct.load(x, 0, 8), ct.arange(8, dtype=ct.int32)
    memory = cells.get_raw_memory()
    store_rows(
        out,
        (
            ct.atomic_add(cells, (0, lanes), value),
            ct.atomic_max(cells, (1, lanes), value, memory_order=ct.MemoryOrder.RELAXED),
            ct.atomic_min(cells, (2, lanes), value, memory_scope=ct.MemoryScope.BLOCK),
            ct.atomic_and(cells, (3, lanes), value, check_bounds=False),
            ct.atomic_or(cells, (4, lanes), 5),
            ct.atomic_xor(cells, (5, lanes), value),
            ct.atomic_xchg(cells, (6, lanes), value),
            ct.atomic_cas(cells, (7, lanes), ct.gather(cells, (7, lanes)) & ~1, value),
            memory.atomic_add_offset(lanes + 64, value),
            memory.atomic_cas_offset(lanes + 72, 0, value),
        ),
    )
    cells.tiled_view((1, 8)).atomic_store_max((10, 0), value)
    ct.atomic_add(totals, lanes - 2, value.astype(totals.dtype))
    totals.tiled_view(8).atomic_store_add(1, 0.5)


@ct.kernel
def reads_what_it_wrote(x, n: int):
    ct.grid_dependency_control_wait()
    for index in range(n):
        before = ct.load(x, index, 4)
        ct.store(x, index + 1, before * 2)
        if index % 2 == 0:
            ct.scatter(x, ct.arange(4, dtype=ct.int32), before + ct.load(x, index + 1, 4))
    ct.store(x, n + 1, ct.load(x, 0, 4))
    ct.grid_dependency_control_launch_dependents()


@ct.kernel
def list_items(items, out):
    total = ct.zeros(8, ct.float32)
    for index in range(len(items)):
        total += ct.load(items[index], 0, 8, padding_mode=ct.PaddingMode.ZERO) * items[index].shape[0]
    ct.store(out, 0, total)
    ct.store(items[0], 0, total + ct.gather(items[1], ct.arange(8, dtype=ct.int32)))


@ct.kernel(occupancy=ct.ByTarget(sm_90=2, default=1), num_ctas=ct.ByTarget(sm_100=2, default=1))
def annotated(
    x: ct.IndexedWithInt64,
    out: Annotated[ct.Array, ct.ArrayAnnotation(static_shape_dims=(0,))],
    big: ct.ScalarInt64,
):
    lanes = ct.arange(out.shape[0], dtype=ct.int64)
    total = ct.gather(x, lanes * x.strides[0]).astype(ct.int64)
    for index in range(big, big + x.shape[0]):
        total += index
    ct.store(out, 0, total + ct.assume_divisible_by(ct.bid(0) * 4, 4))


@ct.kernel
def checks_and_prints(x, out, N: ct.Constant[int]):
    ct.static_assert(N >= 4, "N is too small")
    tile = ct.load(x, 0, N)
    ct.assert_(abs(tile) < 1000, 'the "input" is too large: {} 100%')
    if ct.bid(0) > 0:
        ct.printf("%d of %d, 100%%\n", ct.bid(0), N)
        print(f"tile {tile}", N, sep="{}")
    ct.store(out, ct.bid(0), tile)


@ct.kernel
def picked_arrays(front, back, parts, out, rounds: int):
    lanes = ct.arange(8, dtype=ct.int32)
    source, target, rest = front, back, parts[0]
    for step in range(rounds):
        ct.scatter(target, lanes, ct.gather(source, lanes - 1) + ct.gather(rest, lanes))
        source, target = target, source
        rest = parts[1] if step == 1 else rest.slice(0, 2, rest.shape[0])
    chosen = front.slice(0, 1, 5) if rounds > 2 else back
    ct.store(out, 0, chosen.tiled_view(8, padding_mode=ct.PaddingMode.ZERO).load(0) + rest.shape[0])
    out.slice(0, 2, 6).tiled_view(4).atomic_store_add(0, ct.gather(chosen, rounds))


@ct.kernel
def rank_zero(scale, small, total):
    values = ct.load(small, 0, 8)
    if ct.load(scale, (), ()):
        ct.store(total, (), ct.max(values).astype(ct.int32) * ct.gather(scale, ()).astype(ct.int32))


def copy_run(x, ids, out, stop, LATENCY, USE_TMA):
    run = x.slice(0, 1, stop)
    tile = ct.load(run, (0,), (8,), padding_mode=ct.PaddingMode.ZERO, latency=2)
    tile += ct.load(run, (1,), (8,), latency=LATENCY, allow_tma=USE_TMA)
    tile += ct.gather(run, ct.load(ids, (0,), (8,), latency=LATENCY), latency=LATENCY)
    ct.store(out.slice(0, 2, 16), (1,), tile, latency=2, allow_tma=False)


@ct.kernel
def hinted_slices(x, ids, out, n: int, LATENCY: ct.Constant[int], USE_TMA: ct.Constant[bool]):
    if n < 17:
        return
    copy_run(x, ids, out, n, LATENCY, USE_TMA)
