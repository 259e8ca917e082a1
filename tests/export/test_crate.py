"""The exported crate, as other programs build it. Without a GPU they run on a driver that takes notes."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from tests.export.engines import build, notes_of, run
from workbench.export.writing import RECORD, read_record
from workbench.model.programs import Pointer
from workbench.runner import wheels
from workbench.source.launch_files import parse_launches

HERE = Path(__file__).parent
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
RENEW = "cargo run -p my_kernels --features jit --example renew"


@pytest.fixture(scope="module")
def crate(tileport, workspace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports") / "my_kernels"
    flags = ["--unapproved", "--kernel", "ops:scale", "--arch", "sm_90", "--arch", "sm_120"]
    done = tileport("export", workspace, "-o", folder, *flags)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def engine(toolchain, crate):
    """The folder of the programs, and of the C library."""
    programs = {"example": crate / "examples/launch.rs", "launches": crate / "tests/launches/main.rs"}
    programs |= {name: HERE / f"programs/{name}.rs" for name in ("noted", "lending", "on_a_gpu")}
    (library := crate.with_name("library.rs")).write_text("extern crate my_kernels as _;\n")
    more = 'serde = { version = "1", features = ["derive"] }\nserde_json = "1"\n'
    more += f'[lib]\nname = "my_kernels"\npath = "{library}"\ncrate-type = ["cdylib"]\n'
    built = build(toolchain, crate, programs, ["c", "cudarc"], more)
    assert isinstance(built, Path), built
    return built


@pytest.fixture(scope="module")
def notes(engine, noting):
    return notes_of(engine / "noted", noting)


@pytest.fixture(scope="module")
def c_program(crate, engine):
    flags = [
        "-Wall",
        "-Werror",
        f"-I{crate}/c",
        f"-L{engine}",
        f"-Wl,-rpath,{engine}",
        "-lmy_kernels",
        "-ldl",
    ]
    subprocess.run(["cc", HERE / "programs/program.c", *flags, "-o", engine / "program"], check=True)
    return engine / "program"


@pytest.fixture
def module(crate, engine, monkeypatch):
    monkeypatch.setenv("MY_KERNELS_LIBRARY", str(engine / "libmy_kernels.so"))
    spec = importlib.util.spec_from_file_location("my_kernels", crate / "python/my_kernels/__init__.py")
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def mark(cubin):
    """As the driver that takes notes names it."""
    return f"{zlib.adler32(cubin):08x}"


def test_the_crate_has_the_licence_the_report_the_tests_and_no_path_of_ours(crate, workspace, toolchain):
    header = "// Copyright (c) Some Company\n// SPDX-License-Identifier: MIT\n\n"
    added = 'crate::runtime::embedded!(kernel, OPS_SCALE);\n#[cfg(feature = "jit")]\n'
    checked = (workspace / "kernels/ops_scale/src/lib.rs").read_text()
    exported = (crate / "src/ops/scale.rs").read_text().replace(added, "")
    assert exported in (header + checked, checked) and exported.count("SPDX-License-Identifier: MIT") == 1
    report = (crate / "kernels/ops_scale/REPORT.md").read_text()
    for words in (
        "**passed**, not approved",
        "| gpu | skipped |",
        "x=float32[100]",
        'require_array("x"',
        "Not timed",
        "It is **proved**",
    ):
        assert words in report
    assert "| safe | passed, proved |" in (crate / "README.md").read_text()
    assert list(crate.rglob("Cargo.toml")) == [crate / "Cargo.toml"]
    assert "[workspace]" not in (crate / "Cargo.toml").read_text()
    for path in crate.rglob("*"):
        if path.is_file() and path.suffix != ".pyc":
            assert not any(bytes(ours) in path.read_bytes() for ours in (workspace, toolchain.cache)), path


def test_a_repository_that_ignores_cubins_still_commits_the_whole_crate(crate, tmp_path):
    shutil.copytree(crate, tmp_path / crate.name)
    (tmp_path / ".gitignore").write_text("*.cubin\n*.json\n")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    added = subprocess.check_output(listing, cwd=tmp_path / crate.name, text=True).splitlines()
    assert {RECORD, *read_record(crate)} <= set(added)


def test_its_set_up_script_finds_the_wheels(crate):
    files = "$CUDA_TOOLKIT_PATH/include/cuda.h $LIBCLANG_PATH/libclang.so $CUTILE_TILEIRAS_PATH"
    script = f". ./env.sh && ls {files}"
    done = subprocess.run(["sh", "-c", script], cwd=crate, env=os.environ | {"PYTHON": sys.executable})
    assert done.returncode == 0


def test_it_asks_for_the_pinned_assembler_and_its_script_takes_no_other(crate, tmp_path):
    for name in wheels.ASSEMBLER_WHEELS:
        assert f" {name}=={wheels.ASSEMBLER_VERSION}" in (crate / "README.md").read_text()
    (tmp_path / "nvidia_nvvm-13.5.79.dist-info").mkdir()
    (tmp_path / "nvidia_nvvm-13.5.79.dist-info/METADATA").write_text("Name: nvidia-nvvm\nVersion: 13.5.79\n")
    done = run("sh", "-c", '. "$0"', crate / "env.sh", PYTHON=sys.executable, PYTHONPATH=str(tmp_path))
    assert done.returncode == 1 and "nvidia-nvvm is 13.5.79" in done.stderr


def test_the_driver_gets_the_cubin_and_the_arguments_that_were_checked(notes, workspace, toolchain):
    launches = parse_launches((workspace / "launches/ops_scale.jsonl").read_text(), "launches")
    [checked] = toolchain.lower(
        toolchain.build((workspace / "kernels/ops_scale/src/lib.rs").read_text(), launches)
    )
    addresses = {"x": 4096, "out": 8192}
    numbers = [
        addresses[each.array]
        if isinstance(each, Pointer)
        else 0x40200000
        if each.value == 2.5
        else each.value
        for each in checked.arguments
    ]
    cubin = mark(toolchain.assemble(checked.bytecode, "sm_90"))
    assert notes["recorded"] == [f"{cubin} on 0, grid 2 1 1: {' '.join(map(str, numbers))}"]


def test_each_call_gets_the_cubin_that_promises_most_of_what_it_keeps(notes, crate):
    def promises(heading):
        table = (crate / "kernels/ops_scale/cubins.rs").read_text()
        for name, promised in re.findall(r'include_bytes!\("(.*?)"\).*promises: &\[&\[(.*?)\]', table):
            if notes[heading][0].startswith(mark((crate / "kernels/ops_scale" / name).read_bytes())):
                return name.partition("-")[0], promised
        raise AssertionError(notes[heading])

    assert promises("recorded") == promises("more aligned") == ("sm_90", "16, 4, 0")
    assert {promises(each) for each in ("odd", "one", "strided", "shifted")} == {("sm_90", "1, 1, 1")}
    assert promises("sm_120") == ("sm_120", "16, 4, 0") and " on 1, " in notes["sm_120"][0]
    assert notes["shifted"][0].split(": ")[1].startswith("4100 96 1 ")


def test_what_has_no_cubin_gets_an_error_that_says_what_to_add(notes):
    [constant], [hint], [gpu] = notes["other constant"], notes["other hint"], notes["sm_121"]
    assert (
        "no cubin for <f32, 128> with these arrays on sm_90; it has <f32, 64>" in constant
        and RENEW in constant
    )
    assert "no cubin for <f32, 64>.occupancy(3)" in hint
    assert "has cubins for [sm_120, sm_90], and this GPU is sm_121. Export with `--arch sm_121`" in gpu


def test_a_warm_launch_allocates_nothing_from_rust_or_from_c(notes):
    assert notes["warm"] == ["0 allocations"]


def test_an_array_is_used_and_released_only_on_its_own_stream(notes):
    assert "belongs to another stream" in notes["other stream"][0]
    assert "on another GPU" in notes["other GPU"][0]
    waits, launch, freed = notes["moved"]
    assert (waits, freed) == ("wait for stream 1", "free 8192 on stream 4") and " on 0, " in launch


def test_a_stream_keeps_dropped_blocks_within_a_bound_until_the_gpu_is_full(notes):
    def plain(heading):
        return [re.sub(r"free \d+", "free", line) for line in notes[heading]]

    assert notes["again"] == ["[false, false, true]"]
    assert plain("many") == ["free on stream 1"] * 5
    first, second = ["free on stream 1"] * 2, ["free on stream 4"]
    assert plain("full") == [
        *first,
        "wait for stream 1",
        *second,
        "wait for stream 4",
        "the GPU is out of memory",
    ]


def test_no_thread_uses_a_caller_s_stream_once_its_gpu_is_dropped(notes):
    _, freed, *rest = notes["let go during a trim"]
    assert freed.endswith(" on stream 500") and rest == ["the caller destroys it", "wait for stream 1"]


def test_a_slice_s_last_read_comes_after_those_of_other_streams(engine, noting):
    notes = notes_of(engine / "lending", noting)
    *_, read, marked, awaited, read_again = (line.split() for line in notes["read elsewhere"])
    reader, home = read[1], awaited[1]
    assert reader != home
    assert marked == ["stream", reader, "records", awaited[3]]
    assert read_again == ["stream", home, "records", read[3]]


def test_slices_are_freed_behind_a_launch_even_if_their_loans_are_leaked(engine, noting):
    notes = notes_of(engine / "lending", noting)
    launch, *later = notes["leaked"]
    awaited = {line.split()[3] for line in notes["freed"] if " awaits " in line}
    recorded = {line.split()[3] for line in later if " records " in line}
    assert " grid " in launch and len(awaited & recorded) == 2


def test_kernels_are_loaded_anew_after_a_reset_of_the_gpu(notes):
    assert notes["reset"][0] == "load" and " on 0, grid " in notes["reset"][1]


def test_a_caller_s_capture_gets_no_kept_block_and_frees_none(notes):
    [freed] = notes["the caller's capture"]
    assert freed.startswith("free ") and freed not in notes["full"]


def test_without_a_gpu_the_example_gets_an_error_and_the_tests_skip(engine, crate):
    assert (crate / "examples/launch.rs").read_text() in (crate / "README.md").read_text()
    done = run(engine / "example", **NO_GPU)
    assert (done.returncode, done.stderr.startswith("Error: "), "panicked" in done.stderr) == (1, True, False)
    done = run(engine / "launches", **NO_GPU)
    assert done.returncode == 0 and "launch_0 ... skipped: there is no GPU" in done.stdout


def test_an_edited_kernel_stops_the_build_until_its_cubins_are_renewed(
    toolchain, crate, notes, noting, tmp_path
):
    crate = shutil.copytree(crate, tmp_path / "my_kernels")
    source, calls = crate / "src/ops/scale.rs", crate / "examples/renew.rs"
    program, assembler = {"noted": HERE / "programs/noted.rs"}, wheels.assembler_environment()
    # As an editor or a checkout may leave it, which is no edit.
    text = "\ufeff// A note.\n" + source.read_text()
    source.write_text(text, newline="\r\n")
    assert isinstance(build(toolchain, crate, program, ["c"]), Path)

    # An export that moves an edited port leaves its old file, for which the table may have been renewed.
    table = crate / "kernels/ops_scale/cubins.rs"
    (crate / "src/old.rs").write_text(text)
    table.write_text(table.read_text().replace("src/ops/scale.rs", "src/old.rs"))
    source.write_text(text.replace(".times(factor)", ".times(factor).times(factor)"))
    refusal = build(toolchain, crate, program, ["c"])
    assert "older than an edit of src/ops/scale.rs" in refusal and RENEW in refusal

    calls.write_text(calls.read_text().replace('"sm_120"', '"sm_121"'))
    built = build(toolchain, crate, program | {"renew": calls}, ["c", "jit"])
    assert isinstance(built, Path), built
    # With `jit`, a stale cubin is not used, and what is missing is compiled.
    compiled = notes_of(built / "noted", assembler | noting | {"ONLY_THE_FIRST": "1"})
    assert (
        compiled["recorded"][0][:8] != notes["recorded"][0][:8] and " on 0, " in compiled["other constant"][0]
    )
    (other := tmp_path / "tileiras").write_text("#!/bin/sh\necho V13.5.79\n")
    other.chmod(0o755)
    assert (
        f"needs the assembler {wheels.ASSEMBLER_VERSION}"
        in run(built / "renew", CUTILE_TILEIRAS_PATH=str(other)).stderr
    )

    done = run(built / "renew", **assembler)
    assert done.returncode == 0, done.stderr
    renewed = notes_of(build(toolchain, crate, program, ["c"]) / "noted", noting)
    assert renewed["recorded"] == compiled["recorded"] and " on 2, " in renewed["sm_121"][0]
    assert {path.name[:6] for path in crate.glob("kernels/*/*.cubin")} == {"sm_90-", "sm_121"}


def test_a_c_program_gets_errors_as_codes(c_program):
    lines = run(c_program, **NO_GPU).stdout.splitlines()
    assert [line[0] for line in lines if line[:1].isdigit()] == list("2211123")
    assert lines[1:4] == [
        "2 x is null",
        "1 tile must be a power of two",
        "1 it was not exported for the element types i8, f32. Add such a call with `tileport port`, "
        "and export again",
    ]


def test_the_python_module_refuses_what_is_no_gpu_array(module):
    with pytest.raises(module.Unsupported, match="x must be a torch or CuPy array"):
        module.ops_scale(0, (2,), ([1.0], [1.0], 2.5, 64))
    with pytest.raises(module.Unsupported, match="takes 4 arguments, not 1"):
        module.ops_scale(0, (2,), (1,))
    assert module.ops_scale.original == "ops:scale"


# Arrays with as much of torch's and CuPy's as the module reads, for the driver that takes notes.
CALLS_FROM_PYTHON = """
import sys, types
import my_kernels

class Tensor:
    is_cuda, dtype, shape = True, "torch.float32", (100,)
    def __init__(self, address, gpu=0):
        self.data_ptr, self.get_device, self.stride = lambda: address, lambda: gpu, lambda: (1,)

class CupyArray:
    __module__, dtype, shape, strides, itemsize = "cupy", "float32", (100,), (4,), 4
    def __init__(self, address):
        self.data = types.SimpleNamespace(ptr=address, device_id=0)

inside = types.SimpleNamespace(_cuda_getCurrentRawStream=lambda gpu: 7000 + gpu)
sys.modules["torch"] = types.SimpleNamespace(_C=inside)
for stream, grid, *args in [
    (0, (2,), Tensor(4096), Tensor(8192), 2.5, 64),
    (0, [2, 1], CupyArray(4096), Tensor(8192), 2.5, 64),
    (None, (2,), Tensor(4096, 1), Tensor(8192, 1), 2.5, 64),
    (None, (2,), CupyArray(4096), Tensor(8192), 2.5, 64),
    (0, (2,), Tensor(4096), Tensor(8192, 1), 2.5, 64),
    (0, (2,), Tensor(4096), None, 2.5, 64),
    (0, (2,), Tensor(4096), Tensor(8192), 2.5, 2**40),
    (0, (2, 1, 1, 1), Tensor(4096), Tensor(8192), 2.5, 64),
    (0, (2,), Tensor(4096), Tensor(4096), 2.5, 64),
]:
    try:
        my_kernels.ops_scale(stream, grid, args)
    except my_kernels.Unsupported as error:
        print(error, flush=True)
"""


def test_the_python_module_launches_as_rust_does_and_names_what_does_not_fit(crate, engine, notes, noting):
    settings = {"PYTHONPATH": str(crate / "python"), "MY_KERNELS_LIBRARY": str(engine / "libmy_kernels.so")}
    done = run(sys.executable, "-c", CALLS_FROM_PYTHON, **noting, **settings)
    torch, cupy, current, *refusals = done.stdout.splitlines() or [done.stderr]
    assert [torch] == [cupy] == notes["recorded"]
    assert " on 1, " in current and current.endswith(" on stream 7001")
    assert refusals == [
        "with both torch and CuPy arrays, name the stream",
        "the arrays must be on one GPU",
        "out must be a torch or CuPy array on a GPU",
        "tile is 1099511627776, which does not fit a i32",
        "(2, 1, 1, 1) is not a grid",
        "x shares memory with the output out",
    ]


@pytest.mark.gpu
def test_the_example_runs_on_a_stream_and_in_a_graph(engine):
    done = run(engine / "example")
    assert "out_array begins with 2.5\n" in done.stdout, done.stderr


@pytest.mark.gpu
def test_threads_graphs_views_and_cudarc_s_slices_give_right_results(engine):
    done = run(engine / "on_a_gpu")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.gpu
def test_a_full_gpu_is_an_error_that_leaves_it_usable(engine):
    done = run(engine / "on_a_gpu", "full")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.gpu
def test_the_crate_s_own_tests_pass(engine):
    assert "launch_0 ... passed" in run(engine / "launches", **wheels.assembler_environment()).stdout


@pytest.mark.gpu
def test_the_c_program_runs(c_program):
    assert run(c_program, "libcuda.so.1").stdout.splitlines()[-3:] == ["0 ", "0 ", "2.5 247.5"]


@pytest.mark.gpu
def test_the_python_module_takes_cupy_views_on_the_current_stream(module):
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.arange(201, dtype="float32")[1::2], cupy.zeros(100, "float32")
        module.ops_scale(None, (2,), (x, out, 2, 64))
        assert out.tolist() == (2 * x).tolist()
        with pytest.raises(module.Unsupported, match="does not fit a i32"):
            module.ops_scale(stream, (2,), (x, out, 2, 2**40))


@pytest.mark.gpu
def test_the_python_module_takes_torch_tensors_inside_a_graph(module):
    torch = pytest.importorskip("torch")
    x, out = torch.ones(100, device="cuda"), torch.zeros(100, device="cuda")
    module.ops_scale(torch.cuda.current_stream(), (2,), (x, out, 3, 64), warm_up=True)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        module.ops_scale(None, (2,), (x, out, 3, 64))
    assert out.sum().item() == 0
    graph.replay()
    assert out.tolist() == [3] * 100
