"""Exported operators, called from Rust and from Python on the driver that takes notes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.export.conftest import KERNELS, VECTOR
from tests.export.engines import build, notes_of, run
from workbench.export.modules import ModuleTree, module_paths
from workbench.export.operators import PlacedOperator, operator_names

HERE = Path(__file__).parent
WRAPPERS = """
def scale_into(x, out, factor):
    ct.launch(cp.cuda.get_current_stream(), (ct.cdiv(x.shape[0], 32),), scale, (x, out, factor, 32))


def scaled(x, options):
    if x.ndim != 1:
        raise ValueError("expected a vector")
    if options["factor"] == 0:
        return cp.zeros(x.shape, x.dtype)
    out = cp.empty(x.shape, x.dtype)
    scale_into(cp.ascontiguousarray(x), out, options["factor"])
    return out
"""
X = VECTOR | {"shape": [96]}
# The kernel's own launch has another tile, so the operators' cubins come from their calls.
RECORDS = [
    {"kernel": "ops:scale", "grid": [2], "args": {"x": X, "out": X, "factor": 2.5, "TILE": 64}},
    {"operator": "ops:scale_into", "library": "cupy", "args": {"x": X, "out": X, "factor": 2.5}},
    {"operator": "ops:scaled", "library": "cupy", "args": {"x": X, "options": {"dict": {"factor": 2.5}}}},
]


@pytest.fixture(scope="module")
def ported(toolchain, tileport, tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    kernel = KERNELS.partition("@ct.kernel\ndef never")[0].replace(" as ct\n", " as ct\nimport cupy as cp\n")
    (folder / "ops.py").write_text(kernel + WRAPPERS)
    (folder / "ops.launches.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    done = tileport("port", folder / "ops.py", "--out", folder / "ports", "--device", "cpu")
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "ports"


@pytest.fixture(scope="module")
def crate(tileport, ported):
    done = tileport("export", ported, "-o", ported.with_name("my_kernels"), "--unapproved", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["exported_operators"]) == (0, ["ops:scale_into", "ops:scaled"]), answer
    return ported.with_name("my_kernels")


@pytest.fixture(scope="module")
def engine(toolchain, crate):
    (library := crate.with_name("library.rs")).write_text("extern crate my_kernels as _;\n")
    more = f'[lib]\nname = "my_kernels"\npath = "{library}"\ncrate-type = ["cdylib"]\n'
    built = build(toolchain, crate, {"operators": HERE / "programs/operators.rs"}, ["c", "cudarc"], more)
    assert isinstance(built, Path), built
    return built


@pytest.fixture(scope="module")
def notes(engine, noting):
    return notes_of(engine / "operators", noting)


def test_the_crate_has_the_checked_rust_its_report_and_a_header_that_compiles(crate, ported):
    exported = (crate / "src/ops/scaled.rs").read_text().partition("MIT\n\n")[2]
    checked = (ported / "operators/ops_scaled.rs").read_text()
    assert exported.replace("use crate::operator_runtime as tileport_support;\n", "") in checked
    report = (crate / "operators/ops_scaled/REPORT.md").read_text()
    assert "**passed**, not approved" in report and "kernels/tileport_glue_copy_kernel/REPORT.md" in report
    assert (
        "pub fn scaled(gpu: &dyn Device, x: &DynTensor, options: Options)"
        in (crate / "README.md").read_text()
    )
    subprocess.run(["cc", "-Wall", "-Werror", "-fsyntax-only", crate / "c/my_kernels.h"], check=True)
    assert not any(bytes(ported.parent) in path.read_bytes() for path in crate.rglob("*.md"))


def test_an_operator_launches_as_its_python_does(notes):
    [into], [launch, result] = notes["into"], notes["new"]
    assert into.endswith("grid 3 1 1: 4096 96 1 8192 96 1 32 1 1075838976")
    assert launch == into.replace("8192", "16384") and result == "float32[96] at 16384"
    assert notes["raw"][0].split(": ")[1].startswith("1048576 96 1 ")
    assert notes["raises"] == ["expected a vector"]
    assert "has no cubin for <f16, 32>" in notes["no cubin"][0]


def test_glue_is_there_for_a_branch_that_no_given_call_takes(notes):
    copy, launch = notes["strided"]
    assert ": 12288 1 1 1 1 96 " in copy and launch[:8] == notes["into"][0][:8] != copy[:8]
    assert notes["zeros"] == ["clear 384 bytes at 16384"]


def test_safe_code_cannot_race(notes):
    assert "belongs to another stream" in notes["other stream"][0]
    assert notes["overlap"] == ["ops:scale: x shares memory with the output out"]
    assert "grid 3 1 1" in notes["shared input"][0]
    for heading in ("shared output", "shared zeros"):
        assert "is written, but it is shared" in notes[heading][0]
    assert "do not broadcast" in notes["too wide"][0]
    assert "too many elements" in notes["too many"][0]
    assert notes["graph"] == ["false"]


def test_a_repeated_call_has_its_own_addresses_numbers_and_cubin(notes):
    first, moved, other_factor, misaligned = notes["repeated"]
    assert first.endswith(": 1600 96 1 2400 96 1 32 1 1075838976")
    assert moved == first.replace(" 1600 ", " 3200 ").replace(" 2400 ", " 4000 ")
    assert other_factor == moved.replace("1075838976", "1073741824")
    assert ": 3204 96 1 4004 " in misaligned and misaligned[:8] != first[:8]


def test_a_repeated_copy_minds_how_its_arrays_overlap(notes):
    apart, first, aside, second, other_aside = (
        int(line.split(": ")[1].split()[0]) for line in notes["shifted"]
    )
    assert (apart, first, second) == (3200, 1600, 3200)
    assert aside != other_aside and aside % 4096 == other_aside % 4096 == 0


def test_warm_launches_and_copies_allocate_nothing(notes):
    assert notes["warm"] == ["0 allocations"]


def test_arrays_come_back_to_the_host_and_to_kernels(notes):
    assert notes["read"] == ["[0, 3, 1, 4, 2, 5] Int(0)"] and notes["typed"] == ["u8[2, 3]"]
    assert notes["other type"] == ["uint8[2, 3] does not hold i8"]
    assert "something else has its memory" in notes["two handles"][0]


# As much of CuPy as the module uses.
FROM_PYTHON = """
import contextlib, sys, types
from my_kernels import Unsupported, ops

class Pointer(int):
    ptr, device_id = property(int), 0
    def __add__(self, more): return Pointer(int(self) + more)

class Array:
    def __init__(self, shape, dtype="float32", data=4096, strides=(4,)):
        self.shape, self.dtype, self.data = shape, dtype, Pointer(data)
        self.strides, self.itemsize = strides, 4

def empty(size, dtype):
    if size > 1000:
        raise MemoryError("too large")
    return Array((size,), dtype, 8192)

stream = lambda gpu: types.SimpleNamespace(ptr=7000)
cuda = types.SimpleNamespace(get_current_stream=stream, Device=contextlib.nullcontext)
sys.modules["cupy"] = types.SimpleNamespace(cuda=cuda, empty=empty, ndarray=Array, dtype=lambda _: Array(()))
print(vars(ops.scaled(Array((96,)), options={"factor": 2.5})), flush=True)
for x, factor in [(Array((8, 12), strides=(48, 4)), 2.5), (Array((960,)), 2.5), (Array((96,)), "two")]:
    try:
        ops.scaled(x, {"factor": factor})
    except (ValueError, MemoryError, Unsupported) as error:
        print(repr(error), flush=True)
"""


def test_the_python_module_returns_the_caller_s_kind_of_array_and_error(crate, engine, notes, noting):
    settings = {"PYTHONPATH": str(crate / "python"), "MY_KERNELS_LIBRARY": str(engine / "libmy_kernels.so")}
    done = run(sys.executable, "-B", "-c", FROM_PYTHON, **noting, **settings)
    assert done.returncode == 0, done.stderr
    launch, result, *errors, misfit = done.stdout.splitlines()
    assert launch == f"{notes['into'][0]} on stream 7000"
    assert result == "{'shape': [96], 'dtype': 'float32', 'data': 8192, 'strides': (4,), 'itemsize': 4}"
    assert errors == ["ValueError('expected a vector')", "MemoryError('too large')"]
    assert misfit.startswith("Unsupported('options does not fit the port")


def test_kernels_alone_bring_no_glue_and_an_unapproved_operator_is_left(tileport, ported, tmp_path):
    copy = (
        shutil.copytree(ported.parent, tmp_path / "copy", symlinks=True, ignore=lambda *_: ["engine"])
        / "ports"
    )
    assert tileport("approve", copy, "--kernel", "*").returncode == 0
    done = tileport("export", copy, "-o", tmp_path / "alone", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["exported"], answer["left"]) == (1, ["ops:scale"], [])
    assert [each["operator"] for each in answer["left_operators"]] == ["ops:scale_into", "ops:scaled"]
    assert not list((tmp_path / "alone").glob("src/operator_runtime*"))


def test_names_are_short_where_they_can_be():
    operators = ["a.norm:rms_norm", "b.fast:rms_norm", "a.norm:RMSNormFunction.backward", "m:Gelu.forward"]
    folders = {
        name: f"folder_{at}" for at, name in enumerate([*operators, "old:gelu", "x.m:loop", "y.m:loop"])
    }
    assert list(map(operator_names(folders, ["old:gelu"]).get, folders)) == [
        *("norm_rms_norm", "fast_rms_norm", "rms_norm_backward", "gelu", "old_gelu", "folder_5", "folder_6")
    ]


def test_the_readme_s_signature_has_the_exported_name():
    rust = "pub fn softmax(gpu: &dyn Device, x: &DynTensor) -> Result<()> { Ok(()) }"
    operator = SimpleNamespace(rust=rust, rust_name="fast_softmax", facts=SimpleNamespace(is_backward=False))
    [signature] = PlacedOperator(operator, "fast_softmax").signatures
    assert signature == "pub fn fast_softmax(gpu: &dyn Device, x: &DynTensor) -> Result<()>"


def test_operators_and_glue_move_no_kernel():
    paths = module_paths(["pkg.ops:scale_kernel", "pkg.other:other", "tileport_glue:copy_kernel"])
    assert list(paths.values()) == [("ops", "scale"), ("other",), ("tileport_glue", "copy")]
    assert ModuleTree.of(paths).add_operator("scale") == "scale_operator"
