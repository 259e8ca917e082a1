import pytest

from workbench.intake.collect import collect
from workbench.source.samples import sample_files


def guessed(loader, path):
    [found] = collect(loader, sources=[str(path)]).kernels
    assert all(launch.guessed for launch in found.launches)
    return found.launches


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
    assert (even.grid, even.args["out"].shape, even.args["ids"].dtype) == ((3, 1, 1), (48,), "int32")
    assert [ragged.args[name] for name in ("count", "factor", "TILE", "NEGATE")] == [43, 3.5, 16, True]
    assert flipped.args["NEGATE"] is False


def test_tries_other_dtypes(loader, write):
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


def test_does_not_cover_for_a_broken_record(loader, write):
    write("plain.launches.jsonl", '{"kernel": "plain:copy"')
    assert guessed(loader, write("plain.py")) == ()
