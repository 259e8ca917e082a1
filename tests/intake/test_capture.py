import math
import sys

import pytest

from workbench.base.errors import BadInput
from workbench.intake.capture.command import capture
from workbench.intake.collect import collect
from workbench.model.launches import ArraySpec, Fill
from workbench.source.launch_files import append_launches, read_launches, scan_launches

HELPERS = """
import cuda.tile as ct

def array(values, dtype="float32"):
    import cupy
    return cupy.asarray(values, dtype)

def launch(grid, kernel, *args):
    ct.launch(0, grid, kernel, args)
"""

PROGRAM = """
import dataclasses, multiprocessing, sys
from helpers import array, launch
{copy}

@ct.kernel(num_ctas=2)
def mixed(ids, views, limit, FLAG: ct.Constant[bool]):
    pass

def scaler(factor, dtype):
    @ct.kernel
    def scale(x):
        ct.store(x, (0,), (ct.load(x, (0,), (4,)) * factor).astype(dtype))
    return scale

def in_child():
    launch((7,), copy, array([0] * 4), array([0] * 4), 4)
    launch((2,), copy, array([1, 3] * 4), array([0] * 8), 4)

if __name__ == "__main__":
    @ct.kernel
    def guarded(x):
        pass

    plain = ct.launch
    ct.launch = lambda *args: plain(*args)
    for _ in range(3):
        launch((2,), copy, array([1, 3] * 4), array([0] * 8), 4)
    base = array([[float("nan")] * 8] * 4, "float16")
    views = [base[:, 2:].T, base]
    launch((1, 2), mixed.replace_hints(occupancy=4), array([[3, -1]], "int64"), views, -float("inf"), True)
    launch((1,), scaler(0.5, ct.float32), array([1] * 4))
    launch((1,), guarded, array([1] * 4))

    def local_options():
        @dataclasses.dataclass(frozen=True)
        class Options:
            size: int
        return Options(4)

    launch((1,), guarded, local_options())
    child = multiprocessing.get_context("spawn").Process(target=in_child)
    child.start()
    child.join()
    print("the program's own output")
    sys.exit(7)
"""


STRUCTURED = """
import dataclasses
import cuda.tile as ct
from helpers import array, launch

@dataclasses.dataclass(frozen=True)
class Options:
    mode: str
    factor: float

@ct.kernel
def scale(pair, bias: ct.Constant, options: ct.Constant, shape: ct.Constant[tuple[int]], dtype: ct.Constant):
    ct.store(pair[1], 0, ct.load(pair[0], 0, shape).astype(dtype) * options.factor)

if __name__ == "__main__":
    launch((1,), scale, (array([1] * 4), array([0] * 4)), None, Options("a:b", 0.5), (4,), ct.float16)
"""


def test_structured_arguments_become_part_of_the_name(write, loader, tmp_path):
    write("helpers.py", HELPERS)
    program, output = str(write("structured.py", STRUCTURED)), tmp_path / "launches.jsonl"
    assert capture([sys.executable, program], output).warnings == []
    [found] = collect(loader, sources=[program], launch_files=[output]).kernels
    assert found.ref.name == (
        r"scale(pair=(..., ...), bias=None, options=Options(mode='a\x3ab', factor=...), shape=(...,),"
        " dtype=cuda.tile.float16)"
    )
    facts, [launch] = loader.facts(found.ref), found.launches
    assert list(launch.args) == ["pair_0", "pair_1", "options_factor", "shape_0"]
    assert [parameter.constant for parameter in facts.parameters] == [False, False, True, True]
    assert loader.compile(facts, launch).bytecode


def test_records_a_program_and_its_children(loader, write, tmp_path, capfd):
    write("code/helpers.py", HELPERS)
    (tmp_path / "records").mkdir()
    output = tmp_path / "records/launches.jsonl"
    captured = capture([sys.executable, str(write("code/program.py", PROGRAM))], output)
    assert (captured.status, capfd.readouterr().out) == (7, "the program's own output\n")
    assert captured.warnings == [
        "guarded was not recorded: it depends on the class local_options.<locals>.Options, "
        "which a record cannot name."
    ]
    first, from_child, guarded, mixed, made = read_launches(output)
    assert (first.kernel, first.source, from_child.grid) == ("program:copy", "../code/program.py", (7, 1, 1))
    assert first.args == {
        "x": ArraySpec("float32", (8,), (1,), 0, 0, Fill(range=(1, 3), mean=2, std=1)),
        "out": ArraySpec("float32", (8,), (1,), 1, 0, Fill(constant=0)),
        "TILE": 4,
    }
    assert (mixed.grid, mixed.hints) == ((1, 2, 1), {"num_ctas": 2, "occupancy": 4})
    assert mixed.args == {
        "ids": ArraySpec("int64", (1, 2), (2, 1), 0, 0, Fill(data=(3, -1))),
        "views": (
            ArraySpec("float16", (6, 4), (1, 8), 1, 2, Fill(constant=math.nan)),
            ArraySpec("float16", (4, 8), (8, 1), 1, 0, Fill(constant=math.nan)),
        ),
        "limit": -math.inf,
        "FLAG": True,
    }
    assert (guarded.kernel, made.kernel) == (
        "program:guarded",
        "program:scaler.scale(dtype=cuda.tile.float32, factor=0.5)",
    )
    collection = collect(loader, launch_files=[output])
    assert (len(collection.kernels), collection.problems) == (4, ())
    for found in collection.kernels:
        assert loader.compile(loader.facts(found.ref), found.launches[0]).bytecode


def test_keeps_the_environments_own_sitecustomize_and_an_earlier_file(write, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(write("site/sitecustomize.py", "MARK = 5").parent))
    earlier = write("earlier.jsonl", '{"kernel": "a:b", "grid": [1], "args": {}}')
    captured = capture([sys.executable, "-c", "import sitecustomize; exit(sitecustomize.MARK)"], earlier)
    assert captured.status == 5 and "No launch was recorded" in captured.warnings[0]
    assert read_launches(earlier)[0].kernel == "a:b"


INTERRUPTED = """
import os, random, signal
from helpers import array, launch
{copy}

launch((2,), copy, array([random.random() for _ in range(8)]), array([0] * 8), 4)
os.kill(os.getpid(), signal.SIGKILL)
"""
EARLIER = """[{"kernel": "other:kernel", "grid": [1],
  "args": {}}]
not a record
{"kernel": "program:copy", "grid": [9], "args": {}}"""


def test_adds_to_what_the_file_held_even_if_the_command_is_killed_and_adds_no_repeat(write, tmp_path):
    write("helpers.py", HELPERS)
    command = [sys.executable, str(write("program.py", INTERRUPTED))]
    file, link = tmp_path / "mine.jsonl", tmp_path / "link.jsonl"
    file.write_text(EARLIER)
    file.chmod(0o600)
    link.symlink_to(file)
    runs = [capture(command, link) for _ in range(2)]
    assert [(run.status, run.added) for run in runs] == [(137, 1), (137, 0)]
    assert "link.jsonl:3" in runs[0].warnings[0]
    assert file.read_text().startswith(EARLIER) and file.stat().st_mode & 0o777 == 0o600
    assert [launch.grid[0] for launch in scan_launches(file)[0]] == [1, 9, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_added_lines_take_the_files_encoding(tmp_path, encoding):
    file, before = tmp_path / "mine.jsonl", ("\ufeff" + EARLIER).replace("\n", "\r\n")
    file.write_bytes(before.encode(encoding))
    launches, _ = scan_launches(file)
    append_launches(file, launches)
    assert scan_launches(file)[0] == launches * 2
    after = file.read_bytes().decode(encoding)
    assert after.startswith(before) and after.count("\n") == after.count("\r\n")


def test_a_signal_becomes_the_shells_status(tmp_path):
    assert capture(["sh", "-c", "kill -TERM $$"], tmp_path / "out.jsonl").status == 143


def test_refuses_before_the_command_runs(write, tmp_path):
    touch = ["touch", str(tmp_path / "ran")]
    for command, output, cause in [
        (touch, write("script.py"), "exists and holds no launches"),
        (touch, tmp_path / "none/out.jsonl", "No file can be written"),
        (["no-such-program"], tmp_path / "out.jsonl", "Cannot start no-such-program"),
    ]:
        with pytest.raises(BadInput, match=cause):
            capture(command, output)
    assert not (tmp_path / "ran").exists()


ON_A_GPU = """
import cupy
{copy}

stream = cupy.cuda.Stream(non_blocking=True)
with stream:
    x, out = cupy.full(4096, 3, "float32"), cupy.zeros(4096, "float32")
    best = ct.tune.exhaustive_search(
        [64, 256], stream, lambda tile: (4096 // tile,), copy, lambda tile: (x, out, tile), quiet=True
    ).best.config
    ids = cupy.arange(9, dtype="int32")
    ct.launch(stream, (1,), copy, (ids[1:5], ids[5:], 4))
    try:
        ct.launch(stream, (9,), copy, (x, out, 7))
    except ct.TileError:
        pass
    assert ids.tolist() == [0, 1, 2, 3, 4, 1, 2, 3, 4]
    print(best)
"""


@pytest.mark.gpu
def test_keeps_only_the_winner_of_a_search_and_no_launch_that_raised(write, tmp_path, capfd):
    captured = capture([sys.executable, str(write("tuned.py", ON_A_GPU))], tmp_path / "out.jsonl")
    assert (captured.status, captured.warnings) == (0, [])
    winner, views = captured.launches
    assert (winner.args["TILE"], winner.args["x"].fill) == (int(capfd.readouterr().out), Fill(constant=3))
    assert views.args["out"] == ArraySpec("int32", (4,), (1,), 1, 5, Fill(data=(5, 6, 7, 8)))
