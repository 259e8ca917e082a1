"""A launcher says each thing once and briefly, and accepts what it would have without that."""

import itertools
import re

import pytest

from tests.support.arrays import floats
from workbench.source.samples import FOLDER
from workbench.toolchain.results import Plan
from workbench.translate.simplifying import Demands, briefest
from workbench.translate.spans import CHECKED, LEAST, MOST
from workbench.translate.symbols import (
    FUNCTIONS,
    ONE,
    ZERO,
    Sym,
    all_of,
    any_of,
    apply,
    negate,
    product,
)

N, TILE, K = (Sym("param", "int", name=name) for name in ("n", "tile", "k"))
FLAG = Sym("param", "bool", name="flag")
IS_TILE = apply("is_power_of_2", TILE)
PADDED = apply("sub", apply("add", N, TILE), ONE)
ROUNDED_UP = apply("floordiv", PADDED, TILE)
SUM_FITS = apply("fits", apply("add", N, K))
WHOLE = product([N, TILE])
CASES = {
    "a tile is no zero": ([apply("can_divide", N, TILE), IS_TILE], ["is_power_of_2(tile)"]),
    "a sum may still overflow": (
        [apply("can_divide", PADDED, TILE), IS_TILE],
        ["fits(n + tile)", "is_power_of_2(tile)"],
    ),
    "rounding up": (
        [IS_TILE, apply("eq", ROUNDED_UP, K)],
        ["is_power_of_2(tile)", "fits(n + tile)", "cdiv(n, tile) == k"],
    ),
    "rounding by any number": ([apply("eq", ROUNDED_UP, K)], ["(((n + tile) - 1) // tile) == k"]),
    "rounding under a flag": (
        [IS_TILE, any_of([FLAG, apply("eq", ROUNDED_UP, K)])],
        ["is_power_of_2(tile)", "flag or ((((n + tile) - 1) // tile) == k)"],
    ),
    "a product divided again": (
        [IS_TILE, apply("eq", apply("floordiv", WHOLE, TILE), N)],
        ["is_power_of_2(tile)", "fits(n * tile)"],
    ),
    "a step that is computed anyway": ([apply("gt", WHOLE, K), apply("fits", WHOLE)], ["(n * tile) > k"]),
    "both sides of a flag": ([any_of([FLAG, SUM_FITS]), any_of([negate(FLAG), SUM_FITS])], ["fits(n + k)"]),
    "a guard that bounds": ([any_of([apply("le", N, ZERO), apply("fits", apply("neg", N))])], []),
    "a contradiction": (
        [apply("gt", K, ZERO), apply("lt", K, ZERO), apply("eq", apply("cdiv", N, K), ONE)],
        ["False", "k < 0", "cdiv(n, k) == 1"],
    ),
    "a step before both sides of a flag": (
        [any_of([any_of([apply("gt", WHOLE, K), FLAG]), negate(FLAG)])],
        ["fits(n * tile)"],
    ),
    "a product of tiles": (
        [IS_TILE, apply("is_power_of_2", product([TILE, TILE]))],
        ["is_power_of_2(tile)", "fits(tile * tile)"],
    ),
    "whole tiles": (
        [IS_TILE, apply("fits", product([apply("floordiv", N, TILE), TILE]))],
        ["is_power_of_2(tile)"],
    ),
    "each implies the other": ([apply("gt", N, ZERO), apply("ge", N, ONE)], ["n >= 1"]),
}


def value(sym, values):
    """As the launcher works it out. Raises OverflowError where that returns an `Err`."""
    if sym.name:
        return sym.value if sym.known else values[sym.name]
    if sym.op in ("and", "or"):
        return (all if sym.op == "and" else any)(value(arg, values) for arg in sym.args)
    if sym.op == "fits":
        return LEAST <= FUNCTIONS[sym.args[0].op](*(value(arg, values) for arg in sym.args[0].args)) <= MOST
    args = [value(arg, values) for arg in sym.args]
    if sym.op in ("floordiv", "cdiv") and not FUNCTIONS["can_divide"](*args):
        return 0
    result = FUNCTIONS[sym.op](*args)
    if sym.op in CHECKED and not LEAST <= result <= MOST:
        raise OverflowError
    return result


def accepts(conditions, values):
    try:
        return all(value(each, values) for each in conditions)
    except OverflowError:
        return False


@pytest.mark.parametrize(("conditions", "expected"), CASES.values(), ids=CASES)
def test_simpler_conditions_accept_the_same_numbers(conditions, expected):
    demands = Demands(dict.fromkeys(conditions, ""), {})
    demands.simplify()
    assert list(map(str, demands.conditions)) == expected
    numbers = (LEAST, -1, 0, 1, 2, 3, 2**30, MOST - 1, MOST)
    for n, tile, k, flag in itertools.product(numbers, numbers, numbers, (False, True)):
        values = {"n": n, "tile": tile, "k": k, "flag": flag}
        assert accepts(demands.conditions, values) == accepts(conditions, values), values


def test_a_condition_keeps_only_what_decides_it():
    is_long = apply("gt", N, ONE)
    assert briefest(any_of([all_of([FLAG, is_long]), all_of([negate(FLAG), is_long])])) == is_long


HOST = """
import cuda.tile as ct

@ct.kernel
def flip(x, out, NEGATE: ct.Constant[bool], TILE: ct.Constant[int]):
    row = ct.load(x, (ct.bid(1), ct.bid(0)), (1, TILE))
    ct.store(out, (ct.bid(1), ct.bid(0)), -row if NEGATE else row)

def run(x, negate):
    rows, width = x.shape
    out = empty((rows, width))
    ct.launch(None, ((width + 63) // 64, rows), flip, (x, out, negate, 64))
"""


def test_the_launchers_have_no_needless_steps(porting, tmp_path):
    (tmp_path / "flipping.py").write_text(HOST)
    port = porting("flipping:flip", ((2, 3), floats(3, 100), floats(3, 100), True, 64), root=tmp_path)
    launchers = port.draft().rust.partition("/// Plans the kernel")[2]
    assert not re.search(r"let launch|allow|\.get\(|int_add", launchers)
    assert "the kernel sees `out` as `[width, rows]`." in port.draft().rust
    assert launchers.count('"tile must be a power of two"') == 1
    assert "/// - `out`: `[rows, width]`, written." in launchers
    assert "A new `negate` or `tile` compiles" in " ".join(launchers.replace("///", "").split())
    assert 'require(out.shape() == x.shape(), "out must have the shape of x")?;' in launchers
    assert "grid_of(ceil_div(x.shape()[1], tile), x.shape()[0], 1)?" in launchers


CHUNKS = """
import cuda.tile as ct

PER_ROW, Int = 2, ct.Constant[int]

@ct.kernel
def ragged(x, out, bias, N: Int, GROUP: Int, MODE: Int, unused, TILE: Int):
    for i in range((N + TILE - 1) // TILE):
        row = ct.load(x, (ct.bid(0) // GROUP, i), (1, TILE))
        if MODE == PER_ROW:
            row += ct.load(bias, (ct.bid(0), 0), (1, 1))
        if MODE == 3:
            row = ct.missing(row)
        ct.store(out, (ct.bid(0), i), row)
    ct.store(out, (ct.bid(0), 0), ct.load(x, (ct.bid(0) // GROUP, 0), (1, TILE)))

def run(x, out, bias, group, mode):
    ct.launch(None, (out.shape[0],), ragged, (x, out, bias, x.shape[1], group, mode, seed(), 16))
"""


def test_a_launcher_speaks_in_its_callers_terms(porting, tmp_path):
    (tmp_path / "chunks.py").write_text(CHUNKS)
    launch = (4, floats(2, 40), floats(4, 40), floats(4, 1), 40, 2, 2, 7, 16)
    rust = porting("chunks:ragged", launch, root=tmp_path).draft().rust
    assert "0..chunks_in(N, TILE)" in rust and "int_add" not in rust
    assert 'require(group > 0, "group must be positive")?;' in rust
    assert '"mode == 3 is not supported"' in rust and "the other case is not ported: " in rust
    assert "\npub const PER_ROW: i32 = 2;" in rust and "if mode == PER_ROW {" in rust
    assert "unused: i32" not in rust.partition("fn launch_auto")[2]


SPLITS = """
import cuda.tile as ct

Int = ct.Constant[int]

@ct.kernel
def shares(x, y, out, n, LENGTH: Int, ROWS: Int, TILE: Int, EVEN: ct.Constant[bool]):
    \"""x: (m, n)

    y: (m, n)
    \"""
    total = ct.zeros((ROWS, TILE), ct.float32)
    for i in range(ct.cdiv(LENGTH, TILE)):
        at = ct.bid(0) * LENGTH // TILE + i
        total += ct.load(x, (0, at), (ROWS, TILE)) * ct.load(y, (0, at), (ROWS, TILE))
        if not EVEN:
            total = ct.where(at * TILE + ct.arange(TILE, dtype=ct.int32) < n, total, 0.0)
    ct.store(out, (ct.bid(0),), ct.sum(total).reshape((1,)))

def run(x, y, out, length, config):
    m, n = x.shape
    sizes = (length, config.rows, config.tile, n % config.widest == 0)
    ct.launch(None, (out.shape[0],), shares, (x, y, out, n, *sizes))
"""


def test_launch_auto_checks_what_the_kernel_takes_for_granted(porting, tmp_path):
    (tmp_path / "splits.py").write_text(SPLITS)

    def drafted(*rows):
        launches = [(2, floats(3, 60), floats(each, 60), floats(2), 60, 32, 4, 16, False) for each in rows]
        return (
            porting("splits:shares", *launches, root=tmp_path).draft().rust.partition("Calls [`launch`]")[2]
        )

    auto = drafted(3)
    assert "require(y.shape() == x.shape()," in auto
    assert "length must be a multiple of tile" in auto and "length * out.shape[0] must be at least" in auto
    assert "let even = floor_mod(n, tile) == 0;" in auto and "even: bool" not in auto
    # A launch shows that the two need not have one shape.
    assert "y.shape() ==" not in drafted(3, 4)


def test_launch_auto_takes_a_table_with_more_rows_than_it_reads():
    rust = (FOLDER / "rust" / "rope.rs").read_text()
    assert "require(cos.shape()[0] >= tokens," in rust and "require(cos.shape()[1] == half," in rust


ROWS = """
import cuda.tile as ct

Int = ct.Constant[int]

@ct.kernel
def rows(
    x,  # (n_rows, n_cols)
    out,
    n_cols: Int,
    TILE: Int,
    WHOLE: ct.Constant[bool],
):
    columns = ct.arange(TILE, dtype=ct.int32)
    if TEST:
        row = ct.gather(x, (ct.bid(0), columns), check_bounds=False)
    else:
        row = ct.gather(x, (ct.bid(0), columns))
    ct.scatter(out, ct.bid(0), ct.sum(row) / n_cols)
"""


@pytest.mark.parametrize(("test", "served"), [("WHOLE", [True, False]), ("TILE % n_cols == 0", [True, True])])
def test_launch_refuses_tiles_that_miss_the_row_only_where_it_can_tell(porting, tmp_path, test, served):
    (tmp_path / f"rows_{len(test)}.py").write_text(ROWS.replace("TEST", test))
    port = porting(f"rows_{len(test)}:rows", (2, floats(2, 8), floats(2), 8, 8, True), root=tmp_path)
    ragged = [port.launch(2, floats(2, 6), floats(2), 6, 8, whole) for whole in (False, True)]
    short = port.launch(2, floats(2, 16), floats(2), 16, 8, False)
    *plans, cut = port.toolchain.build(port.draft().rust, [*ragged, short]).plans
    assert [isinstance(plan, Plan) for plan in plans] == served
    assert "tile must be at least x.shape[1]" in cut.message
    assert "require(tile >=" not in port.draft('form = "literal"').rust


def test_launch_takes_a_short_tile_if_the_host_code_may_pass_one(porting, tmp_path):
    host = "def run(x, out, part):\n    ct.launch(None, (2,), rows, (x, out, 1, part // 2, False))\n"
    (tmp_path / "parts.py").write_text(ROWS.replace("TEST", "WHOLE").replace("(n_rows, n_cols)", "") + host)
    rust = porting("parts:rows", (2, floats(2, 8), floats(2), 1, 8, False), root=tmp_path).draft().rust
    assert (
        "require(tile >=" not in rust.partition("Calls [`launch`]")[0] and "`tile` must be at least" in rust
    )
