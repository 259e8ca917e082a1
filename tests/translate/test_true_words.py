"""What a draft says holds for its kernel, and what the author said is kept."""

import re

import pytest

from tests.support.arrays import floats, ints

KERNELS = """
import cuda.tile as ct
import torch

Size = ct.Constant[int]

@ct.kernel
def locked(x, out, lock, B: Size):
    tile = ct.load(x, (ct.bid(0),), (B,))
    while ct.atomic_cas(lock, 0, 0, 1, memory_order=ct.MemoryOrder.ACQUIRE) == 1:
        pass
    ct.store(out, (0,), ct.load(out, (0,), (B,)) + tile)
    ct.atomic_xchg(lock, 0, 0, memory_order=ct.MemoryOrder.RELEASE)

@ct.kernel
def counted(x, out, count, n, last, B: Size):
    for j in range(n - ct.bid(0)):
        ct.atomic_add(count, 0, ct.sum(ct.load(x, (j,), (B,))))
    ct.store(out, (min(ct.bid(0), last),), ct.load(x, (0,), (B,)))

@ct.kernel
def small(x, out, B: Size):
    ct.store(out, (ct.bid(0), 0), ct.load(x, (ct.bid(0), 0), (1, B)))

@ct.kernel
def big(x, out, B: Size):
    ct.store(out, (ct.bid(0), 0), ct.load(x, (ct.bid(0), 0), (1, B)))

def pick(x, out):
    m, n = x.shape
    kernel = small if n <= 64 or n % 32 else big
    ct.launch(None, (m,), kernel, (x, out, 64))

@ct.kernel
def window(x, out, K: Size, B: Size):
    i = ct.bid(0) * B + ct.arange(B, dtype=ct.int32)
    ct.scatter(out, i, ct.gather(x, i + K - 1))

def slide(x):
    n = x.shape[0] - 3
    out = torch.empty(max(n, 0), device=x.device, dtype=x.dtype)
    ct.launch(None, (ct.cdiv(n, 16),), window, (x, out, 4, 16))

@ct.kernel
def tail(x, out, n, B: Size):
    i = ct.bid(0) * B + ct.arange(B, dtype=ct.int32)
    ct.scatter(out, i, ct.gather(x, i), mask=i < n)

def ragged(x, out):
    n = x.shape[0]
    assert n % 16 != 0
    ct.launch(None, (ct.cdiv(n, 16),), tail, (x, out, n, 16))

@ct.kernel
def noted(x, res, out, n, B: Size, RES: ct.Constant[bool]):
    row = ct.bid(0)
    if row >= n:
        # Such rows are padding.
        return
    total = ct.zeros((1, B), ct.float32)
    for j in range(4):
        tile = ct.load(x, (row, j), (1, B))
        if ct.max(tile) < 0:
            # These would underflow.
            continue
        total += tile
        # The total stays wide.
    if RES:
        total += ct.load(res, (row, 0), (1, B))
    ct.store(out, (row, 0), total)
    # Callers rely on the other columns.

@ct.kernel
def halted(x, bound, N: Size):
    for j in range(N):
        if bound < j:
            continue
        ct.store(x, (ct.bid(0), j), ct.zeros((1, 4), ct.float32))

@ct.kernel
def paired(key, value, bias, out, H: Size, S: Size, STEPS: Size, B: Size):
    "O: [heads, B]"
    head = ct.bid(0)
    total = ct.zeros((1, B), ct.float32)
    for j in range(STEPS):
        total += ct.load(key, (head, j), (1, B)) * ct.load(value, (head, j), (1, B))
        total += ct.gather(bias, j * (H * S) + head * S + ct.arange(B, dtype=ct.int32))
    ct.store(out, (head, 0), total)

def pair(key, value, bias, out, h, s):
    ct.launch(None, (out.shape[0],), paired, (key, value, bias, out, h, s, h * 2, 16))
"""


@pytest.fixture
def draft(porting, tmp_path):
    (tmp_path / "worded.py").write_text(KERNELS)

    def as_one_line(kernel, *launch):
        rust = porting(f"worded:{kernel}", launch, root=tmp_path).draft().rust
        return " ".join(rust.replace("///", "").split())

    return as_one_line


def test_blocks_that_take_turns_may_share_an_element(draft):
    text = draft("locked", 2, ints(32), ints(16), ints(1), 16)
    assert "one element of `out`, nor read what another writes, unless atomics order them." in text
    assert not re.search("must be 1|one-dimensional|overlap in", text)
    assert "`lock`: rank 1, read and written." in text


def test_a_contract_covers_loop_bounds_and_an_unread_atomic_orders_nothing(draft):
    text = draft("counted", 2, ints(32), ints(32), ints(1), 2, 1, 16)
    assert "an index into x would overflow i32" in text
    assert "`last` must be at least 0" in text or '"last must be at least 0"' in text
    assert "one-dimensional" in text
    assert "atomics order" not in text


def test_a_refusal_names_the_other_kernel_and_what_the_caller_passes(draft):
    assert "the Python sends other calls to big" in draft("small", 2, floats(2, 64), floats(2, 64), 64)
    assert '"x.shape[0] must not be a multiple of' in draft("tail", 2, floats(20), floats(20), 20, 16)


def test_a_shape_has_no_word_that_is_defined_nowhere(draft):
    assert "`out`: rank 1, written" in draft("window", 1, floats(19), floats(16), 4, 16)


def test_comments_on_jumps_and_at_the_ends_of_blocks_stay_with_their_code(draft):
    text = draft("noted", 2, floats(2, 64), floats(2, 16), floats(2, 16), 2, 16, True)
    assert "// Such rows are padding. if row < n" in text
    assert "// These would underflow. if " in text
    assert "// The total stays wide. total = total + tile" in text
    assert "// Callers rely on the other columns. store" in text
    assert "read if `res_2`" in text


def test_a_split_that_leaves_one_loop_says_so(draft):
    text = draft("halted", 2, floats(2, 16), 1, 4)
    assert "the loop runs only the other" in text
    assert "A loop for each part" not in text


def test_shared_axes_are_compared_and_flat_arrays_and_host_values_explained(draft):
    text = draft("paired", 2, floats(2, 64), floats(2, 64), floats(128), floats(2, 16), 2, 16, 4, 16)
    assert "`out`: `[heads, b]`, written" in text
    assert "`value`: shaped like `key`" in text
    assert "value.shape() == key.shape()" in text
    assert "`bias`: `[_, h, s]` flattened to rank 1" in text
    assert re.search(r"`steps`: `(h \* 2|2 \* h)` in the Python host code", text)
