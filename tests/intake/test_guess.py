import math
from pathlib import Path

import pytest

from workbench.intake.collect import collect
from workbench.model.launches import ArraySpec
from workbench.source.samples import sample_files


def guessed(loader, path):
    [found] = collect(loader, sources=[str(path)]).kernels
    assert all(launch.guessed for launch in found.launches)
    return found.launches


@pytest.fixture(scope="module")
def kinds(loader):
    found = collect(loader, sources=[str(Path(__file__).with_name("kinds_of_kernels.py"))])
    assert not found.warnings
    return {each.ref.name: each.launches for each in found.kernels}


def types_of(launch):
    return " ".join(value.dtype for value in launch.args.values() if isinstance(value, ArraySpec))


@pytest.mark.parametrize(
    ("kernel", "types"),
    [
        ("unpack_nibbles", "uint8 float32 bfloat16"),
        ("compress", "bfloat16 float8_e4m3fn float32"),
        ("add_under_lock", "float32 float32 int32"),
        ("integer_product", "int8 int8 int32"),
        ("scaled_product", "float8_e4m3fn float8_e8m0fnu float8_e4m3fn float8_e8m0fnu float32"),
        ("product", "bfloat16 bfloat16 float32"),
        ("choose", "bool float32 float32 float32"),
        ("described", "float8_e5m2 int8 float32"),
        ("paged", "bfloat16 int32 int32 bfloat16"),
        ("fp4_expand", "uint8 float16"),
        ("compact", "float32 float32 int32"),
        ("rescale", "bfloat16 int8"),
        ("truncate", "float32 int32"),
        ("increment", "float32"),
        ("reinterpret", "uint16 int8"),
    ],
)
def test_each_array_gets_the_type_that_its_use_shows(kinds, kernel, types):
    assert {types_of(launch) for launch in kinds[kernel]} == {types}


def test_sizes_agree_with_extents_and_loops_turn(kinds):
    even, ragged = kinds["product"]
    for launch in (even, ragged):
        a, b, c, m, n, k, tm, tn, tk, *_ = launch.args.values()
        assert (a.shape, b.shape, c.shape) == ((m, k), (k, n), (m, n))
        assert launch.grid == (math.ceil(m / tm) * math.ceil(n / tn), 1, 1)
        assert m > tm and n > tn and k > tk
        assert [size % tile == 0 for size, tile in ((m, tm), (n, tn), (k, tk))] == [launch is even] * 3
    args = kinds["reinterpret"][0].args
    assert args["ROUNDS"] > 1 and args["words"].shape[1] == 16 * args["ROUNDS"]
    even, ragged = (launch.args for launch in kinds["copy_whole_tiles"])
    assert ragged["x"].shape[0] % 4 and ragged["x"].shape[1] == ragged["N"] == even["N"] > 16
    args = kinds["transform"][0].args
    assert args["A"] * args["B"] * args["C"] == args["N"] == args["x"].shape[1]


@pytest.mark.parametrize("kernel", ["product", "strided_rows", "convolve"])
def test_no_two_numbers_are_equal_without_need(kinds, kernel):
    numbers = [value for value in kinds[kernel][-1].args.values() if not isinstance(value, ArraySpec)]
    assert len(set(numbers)) == len(numbers)


def test_contents_suit_their_use(kinds):
    args = kinds["move_rows"][0].args
    assert sorted(args["where"].fill.data) == [*range(args["out"].shape[0])] != [*args["where"].fill.data]
    args = kinds["sum_segments"][-1].args
    ends = args["ends"].fill.data
    assert (ends[0], ends[-1]) == (0, *args["x"].shape) and ends[1] > args["TILE"] and ends[1] % args["TILE"]
    args = kinds["paged"][0].args
    assert max(args["pages"].fill.data) < args["cache"].shape[0]
    assert math.ceil(max(args["used"].fill.data) / args["PAGE"]) == args["pages"].shape[1] > 1
    assert kinds["add_under_lock"][0].args["guards"].fill.constant == 0
    assert kinds["strided_rows"][0].args["x"].fill.range[0] > 0
    assert len(kinds["double_each"][0].args["xs"]) > 1


def test_takes_types_and_tile_sizes_from_the_host_code(loader, write):
    source = """
        import cuda.tile as ct

        @ct.kernel
        def blend(a, b, w, out, twin, TILE: ct.Constant[int]):
            left, right = ct.load(a, ct.bid(0), TILE), ct.load(b, ct.bid(0), TILE)
            weight = ct.load(w, ct.bid(0), TILE)
            total = left.astype(ct.float32) + right.astype(ct.float32) * weight.astype(ct.float32)
            ct.store(out, ct.bid(0), total.astype(out.dtype))
            ct.store(twin, ct.bid(0), total.astype(twin.dtype))

        def run(a, b, w, tile=256):
            import torch
            assert a.dtype in (torch.float8_e5m2, torch.float8_e4m3fn) and a.numel() % tile == 0
            out = torch.empty(a.shape, dtype=torch.double)
            ct.launch(None, (a.numel() // tile,), blend, (a, b.short(), w, out, torch.empty_like(w), tile))

        def example(a, b):
            import torch
            run(a, b, torch.randn(1 << 30).to(torch.bfloat16).cuda())
        """
    [launch] = guessed(loader, write("blending.py", source))
    assert types_of(launch) == "float8_e5m2 int16 bfloat16 float64 bfloat16"
    assert (launch.args["TILE"], launch.args["a"].shape) == (256, (256 * launch.grid[0],))


@pytest.mark.parametrize("sample", sample_files(), ids=lambda path: path.stem)
def test_each_sample_gets_launches_from_its_kernel_alone(loader, write, sample):
    without_host = sample.read_text().partition(f"def {sample.stem}(")[0]
    assert len(guessed(loader, write(sample.name, without_host))) >= 2


def test_follows_the_launch_call_in_sight(loader, write):
    source = """
        import cuda.tile as ct
        BLOCK = 8

        @ct.kernel
        def pick(x, ids, out, count: int, factor, TILE: ct.Constant[int], NEGATE: ct.Constant[bool]):
            at = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
            values = ct.gather(x, ct.gather(ids, at)) * factor
            ct.scatter(out, at, -values if NEGATE else values, mask=at < count)

        def run(x, ids, out, factor=3.5):
            n = out.numel()
            ct.launch(None, (ct.cdiv(n, BLOCK * 2),), pick, (x, ids, out, n, factor, BLOCK * 2, True))
        """
    even, ragged, flipped = guessed(loader, write("picking.py", source))
    assert (even.args["out"].shape, even.args["ids"].dtype) == ((16 * even.grid[0],), "int32")
    [count] = ragged.args["out"].shape
    assert count % 16 and ragged.grid == (math.ceil(count / 16), 1, 1) != (1, 1, 1)
    assert [ragged.args[name] for name in ("count", "factor", "TILE", "NEGATE")] == [count, 3.5, 16, True]
    assert flipped.args["NEGATE"] is False


def test_what_is_shifted_holds_integers(loader, write):
    source = "import cuda.tile as ct\n@ct.kernel\ndef bits(x):\n    ct.store(x, 0, ct.load(x, 0, 4) << 1)"
    assert {launch.args["x"].dtype for launch in guessed(loader, write("bits.py", source))} == {"int32"}


def test_keeps_no_launch_that_the_original_does_not_run_cleanly(loader, write):
    source = """
        import cuda.tile as ct

        @ct.kernel
        def wild(x):
            ct.scatter(x, ct.arange(4, dtype=ct.int32) - 100, 1, check_bounds=False)
        """
    assert guessed(loader, write("wild.py", source)) == ()


def test_says_why_no_guess_ran(loader, write):
    path = write(
        "typo.py", "import cuda.tile as ct\n@ct.kernel\ndef typo(x):\n    ct.store(x, 0, ct.lod(x, 0, 4))"
    )
    [warning] = collect(loader, sources=[str(path)]).warnings
    assert f"could be guessed: {path}:4: cuda.tile does not compile" in warning and "lod" in warning


@pytest.mark.parametrize(
    ("last_line", "obstacle"),
    [
        ("ct.scatter(out, -1 - ct.bid(0), ct.sum(values), check_bounds=False)", "outside"),
        ("ct.store(out, ct.bid(0), values.reshape((4, 4)))", "reshape"),
        ("if ct.bid(0) < 0: ct.store(out, 0, values)", "writes anything"),
    ],
)
def test_names_the_obstacle_that_the_right_types_meet(loader, write, last_line, obstacle):
    source = f"""
        import cuda.tile as ct

        @ct.kernel
        def stuck(words, out):
            values = ct.bitcast(ct.load(words, ct.bid(0), 8), ct.float16)
            {last_line}
        """
    path = write("stuck.py", source)
    [warning] = collect(loader, sources=[str(path)]).warnings
    assert f"{path}:6: " in warning and obstacle in warning.rpartition(":6: ")[2].lower()


def test_does_not_cover_for_a_broken_record(loader, write):
    write("plain.launches.jsonl", '{"kernel": "plain:copy"')
    assert guessed(loader, write("plain.py")) == ()


def test_spends_no_time_on_a_kernel_that_has_launches(loader, write):
    sources = [str(write("served.py"))]
    [first] = collect(loader, sources=sources).kernels
    [again] = collect(loader, sources=sources, known=[first.ref], has_launches=lambda _: True).kernels
    assert first.launches and not again.launches
