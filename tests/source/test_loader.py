import math
import os
import tempfile
import threading
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from workbench.base.errors import BadInput, Place
from workbench.base.jobs import Cancelled, Job
from workbench.model.facts import KernelRef, Parameter, Symbol
from workbench.model.launches import ArraySpec, Launch
from workbench.source.loader import KernelLoader
from workbench.source.problems import OriginalFails
from workbench.tileir.reader import read_entry


def ref(path, name="copy"):
    return KernelRef(f"{path.stem}:{name}", str(path.parent))


def copy_launch(tile=16, **hints):
    arrays = {name: ArraySpec("float32", (32,), (1,), number) for number, name in enumerate(("x", "out"))}
    return Launch("any:copy", (2, 1, 1), {**arrays, "TILE": tile}, hints)


def searched(loader, path):
    finder = loader.finder()
    finder.search(str(path))
    return finder


def names_of(facts):
    return facts.functions[facts.entry].names


def test_resolves_every_outside_name(loader, write):
    write(
        "pkg/helpers.py",
        """
        from cuda.tile import function, exp as power
        GAIN = 2.5

        @function
        def lift(x, by=(1, None), *, sign=-1):
            return power(x) * GAIN
        """,
    )
    write("pkg/__init__.py", "")
    path = write(
        "pkg/ops.py",
        """
        import enum, math, operator, types
        import cuda.tile
        import numpy as np
        from cuda import tile as t
        from . import helpers

        class Mode(enum.IntEnum):
            FAST = 1

        config = types.SimpleNamespace(size=8)
        x = "hidden by the parameter"

        def make(offset):
            @t.kernel(occupancy=t.ByTarget(sm_90=2, default=4))
            def inner(x, N: t.Constant[int]):
                # A comment.
                a = cuda.tile.load(x, (0,), (config.size,), padding_mode=t.PaddingMode.ZERO)
                b = helpers.lift(a).astype(np.float16) + offset
                return range, math.inf, math.sqrt, operator.add, Mode.FAST, t.bool_, t.lod, config
            return inner

        made = make(0.5)
        """,
    )
    finder = searched(loader, path)
    [found], problems = finder.kernels, [*finder.problems, *finder.unmade]
    assert (found, problems) == (KernelRef("pkg.ops:made", str(path.parents[1])), [])
    facts = loader.facts(found)
    assert names_of(facts) == {
        "cuda.tile.load": Symbol("api", "load"),
        "config.size": 8,
        "t.PaddingMode.ZERO": Symbol("enum", "PaddingMode.ZERO"),
        "helpers.lift": Symbol("function", "pkg.helpers:lift"),
        "np.float16": Symbol("dtype", "float16"),
        "offset": 0.5,
        "range": Symbol("builtin", "range"),
        "math.inf": math.inf,
        "math.sqrt": Symbol("builtin", "math.sqrt"),
        "operator.add": Symbol("builtin", "operator.add"),
        "Mode.FAST": 1,
        "t.bool_": Symbol("dtype", "bool_"),
        "t.lod": Symbol("opaque", "`t.lod`, which is not defined"),
        "config": Symbol("opaque", "an object of type SimpleNamespace"),
    }
    assert facts.parameters == (Parameter("x"), Parameter("N", constant=True))
    assert facts.hints == {"default": {"occupancy": 4}, "sm_90": {"occupancy": 2}}
    assert facts.place == Place(str(path), 14)
    assert facts.functions[facts.entry].source == "".join(path.read_text().splitlines(True)[13:19])
    lift = facts.functions["pkg.helpers:lift"]
    assert lift.names == {"power": Symbol("api", "exp"), "GAIN": 2.5}
    assert (lift.first_line, lift.defaults) == (4, {"by": (1, None), "sign": -1})
    assert set(facts.files) == {str(path), lift.file}


def test_a_factory_kernel_is_named_by_its_closure(loader, write):
    path = write(
        "factory.py",
        """
        import functools
        import cuda.tile as ct

        def double(x):
            return x + x

        @functools.cache
        def make(size, act, dtype):
            @ct.kernel(occupancy=2)
            def kernel(x, out, TILE: ct.Constant[int]):
                ct.store(out, (0,), act(ct.load(x, (0,), (size,))).astype(dtype))
            return kernel
        """,
    )
    [problem] = searched(loader, path).unmade.values()
    assert "factory:make.kernel(act=..., dtype=..., size=...)" in problem.next_step
    facts = loader.facts(ref(path, "make.kernel(size=8, act=double, dtype=cuda.tile.float32)"))
    assert (names_of(facts)["size"], names_of(facts)["act"]) == (8, Symbol("function", "factory:double"))
    assert facts.parameters[2].constant and facts.hints == {"default": {"occupancy": 2}}
    assert loader.compile(facts, copy_launch()).bytecode
    with pytest.raises(BadInput, match="has no kernel"):
        loader.facts(ref(path, "make(8, double, cuda.tile.float32)"))


def test_compiles_with_lines_and_the_records_hints(loader, write):
    path = write("plain.py")
    facts = loader.facts(ref(path))
    program = loader.compile(facts, copy_launch(occupancy=3))
    entry = read_entry(program.bytecode, program.symbol)
    assert len(entry.body.arguments) == len(program.arguments) == 6
    assert [hints["occupancy"] for hints in entry.hints.values()] == [3]
    assert str(path).encode() in program.bytecode
    with pytest.raises(OriginalFails, match="power of two") as caught:
        loader.compile(facts, copy_launch(tile=12))
    assert caught.value.place == Place(str(path), 5)


def test_each_loader_imports_once_and_again_after_a_save_or_a_reload(write, tmp_path, monkeypatch):
    log, size, data = tmp_path / "imports", write("size.py", "SIZE = 1"), write("extra.txt", "10")
    path = write(
        "counted.py",
        f"""
        import os
        import cuda.tile as ct
        from size import SIZE
        SIZE += int(open({str(data)!r}).read()) + int(os.environ.get("MORE_SIZE", 0))
        SIZE += os.write(os.open({str(log)!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT), b"x") - 1

        @ct.kernel
        def copy(x, out, TILE: ct.Constant[int]):
            ct.store(out, (0,), ct.full((TILE,), SIZE, out.dtype))
        """,
    )
    for count in (1, 2):
        with KernelLoader() as loader:
            facts = loader.facts(ref(path))
            runs = log.read_text()
            loader.compile(facts, copy_launch())
        assert log.read_text() == runs == "xx" * count
    with KernelLoader() as loader:
        assert names_of(loader.recall(ref(path)))["SIZE"] == 11 and log.read_text() == runs
        before = loader.compile(loader.facts(ref(path)), copy_launch(8))
        stat = size.stat()
        size.write_text("SIZE = 2\n")
        os.utime(size, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert loader.recall(ref(path)) is None
        assert names_of(loader.facts(ref(path)))["SIZE"] == 12
        assert loader.compile(loader.facts(ref(path)), copy_launch(8)) != before
        data.write_text("20")
        monkeypatch.setenv("MORE_SIZE", "100")
        loader.reload()
        assert names_of(loader.facts(ref(path)))["SIZE"] == 122
    assert not (tmp_path / "__pycache__").exists()


FINGERPRINTED = """
import array, dataclasses
import cuda.tile as ct
GAIN, TABLE, UNUSED = 2.0, array.array("i", [1]), 0

@dataclasses.dataclass(frozen=True)
class Config:
    size: int = 8
    folder: str = __file__

class Plain:
    STEP = 3

CONFIG, MODES = Config(), {"a", "b", "c", "d"}

def helper(tile, bias=1):
    return tile + bias, CONFIG.size, getattr(Plain, "STEP"), MODES

@ct.kernel
def copy(x):
    "Copies."
    return helper(x * GAIN), TABLE
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ('"Copies."', "'''Two\n    lines.'''  # and a remark", True),
        ("tile + bias", "(tile+\n  bias)", True),
        ("[1]), 0", "[1]), 7\ndef host(): ...", True),
        ('{"a", "b",', '{"b", "a",', True),
        ("2.0", "2", False),
        ("= 8", "= 4", False),
        ("= 3", "= 4", False),
        ("bias=1", "bias=0", False),
        ("tile + bias", "bias + tile", False),
        ("[1]", "[2]", False),
        ("copy(x)", "copy(x: ct.Constant[int])", False),
    ],
)
def test_the_fingerprint_follows_code_and_values_alone(loader, write, old, new, is_same):
    paths = write("first.py", FINGERPRINTED), write("second.py", FINGERPRINTED.replace(old, new))
    first, second = (loader.facts(ref(path)).fingerprint for path in paths)
    assert (first == second) == is_same


def test_folders_and_threads_do_not_mix(loader, write):
    source = "import cuda.tile as ct\nfrom util import N\n@ct.kernel\ndef copy(x):\n    return N"
    for number in range(4):
        write(f"{number}/util.py", f"N = {number}")
    refs = [ref(write(f"{number}/same.py", source)) for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert [names_of(facts)["N"] for facts in pool.map(loader.facts, refs)] == [0, 1, 2, 3]


def test_the_users_own_names_and_noise_do_no_harm(loader, write):
    write("prompts/text.py", "A = 1")
    write("screens/app.py", "B = 2")
    write("workbench/__init__.py", "C = 3")
    path = write(
        "copy.py",
        """
        import os, sys
        from prompts.text import A
        from screens.app import B
        from workbench import C
        from copy import deepcopy
        import cuda.tile as ct
        A = print('{"answer": 1}') or A
        B = os.write(1, b"\\xff no newline") and B
        C += len(sys.stdin.read())

        @ct.kernel
        def copy(x):
            return A, B, C
        """,
    )
    assert names_of(loader.facts(ref(path))) == {"A": 1, "B": 2, "C": 3}


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("def broken(:", "Python cannot read this file"),
        ("from not_installed_here import N", "has no module `not_installed_here`.\nInstall it"),
        ("N = int('[red]no GPU')", r"raises ValueError: .*\[red\]no GPU"),
        ("import sys; N = sys.exit(3)", r"calls exit\(3\)"),
        ("import ctypes; N = ctypes.string_at(0)", "ended with signal SIGSEGV"),
        ("while True: N = 1", "did not finish within 3 s"),
    ],
)
def test_a_bad_module_gives_its_line_and_the_loader_goes_on(loader, write, monkeypatch, statement, expected):
    good, bad = write("good.py"), write("bäd.py", f"{{copy}}; N\n{statement}")
    assert loader.facts(ref(good)).entry == "good:copy"
    with monkeypatch.context() as patch, pytest.raises(BadInput, match=expected) as caught:
        patch.setenv("TILEPORT_IMPORT_SECONDS", "3" if "while" in statement else "60")
        loader.facts(ref(bad))
    assert caught.value.place == Place(str(bad), 6)
    assert loader.facts(ref(write("bäd.py"))).entry == "bäd:copy"


def test_cancel_ends_a_hanging_import(loader, write):
    job = Job()
    threading.Timer(0.3, job.cancel).start()
    with pytest.raises(Cancelled):
        loader.facts(ref(write("slow.py", "import time; copy = time.sleep(600)")), job)


def test_a_worker_leaves_no_temporary_folder(write, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    with KernelLoader() as own:
        own.facts(ref(write("tidy.py")))
        assert list(temporary.iterdir())
    assert not list(temporary.iterdir())


def test_an_unfit_interpreter(write, tmp_path):
    with pytest.raises(BadInput, match="no Python interpreter at"):
        KernelLoader("/no/such/python")
    venv.create(tmp_path / "bare", symlinks=True)
    with (
        KernelLoader(str(tmp_path / "bare/bin/python")) as bare,
        pytest.raises(BadInput, match="cannot import cuda"),
    ):
        bare.finder().search(str(write("plain.py")))


SAVED_FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "coding line": lambda text: text.replace("# first", "# coding: latin-1").encode("latin-1"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_each_saved_form_of_a_source_gives_the_same_kernel(loader, write, form):
    path = write("my kernels/größe v1.2.py", "# first\n\n{copy}  # naïve")
    text = path.read_text().replace("def copy", "def größe")
    path.write_bytes(SAVED_FORMS[form](text))
    [found] = searched(loader, path.parent).kernels
    facts = loader.facts(found)
    assert (found.kernel, facts.place.line) == ("größe v1.2:größe", 5)
    assert facts.functions[facts.entry].source.expandtabs(4).strip() == text[text.index("@ct") :].strip()
    assert loader.compile(facts, copy_launch()).symbol.isascii()
