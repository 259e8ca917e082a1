import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from workbench.base.rust_syntax import unsafe_lines
from workbench.export.crate import crate_name, domain_checks
from workbench.export.ports import licence_header
from workbench.runner import wheels
from workbench.toolchain.shipped import Sources

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def crate(tileport, workspace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports") / "my_kernels"
    done = tileport("export", workspace, "-o", folder, "--unapproved", "--kernel", "ops:scale")
    assert done.returncode == 0, done.stderr
    return folder


def cargo(toolchain, folder, *arguments):
    """With the cache's dependencies and no optimising, which saves minutes."""
    shutil.copy(toolchain.stage.workspace / "Cargo.lock", folder)
    settings = [
        f"--config=profile.dev.package.tileport_{name}.opt-level=0" for name in ("support", "harness")
    ]
    command = ["cargo", *arguments, "--offline", *settings]
    done = subprocess.run(
        command, cwd=folder, env=toolchain.stage.environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "warning: unused" not in done.stderr
    return toolchain.stage.target / "debug"


def run(*command, **settings):
    environment = wheels.assembler_environment() | settings
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def rust_program(toolchain, crate):
    """A separate project, made of the README's own text."""
    blocks = dict(re.findall(r"```(toml|rust)\n(.*?)```", (crate / "README.md").read_text(), re.DOTALL))
    project = crate.with_name("engine")
    (project / "src").mkdir(parents=True)
    (project / "src/main.rs").write_text(blocks["rust"])
    package = '[package]\nname = "engine"\nversion = "0.1.0"\nedition = "2021"\n'
    (project / "Cargo.toml").write_text(package + blocks["toml"] + Sources.read().workspace_manifest([]))
    return shutil.move(cargo(toolchain, project, "build") / "engine", project)


@pytest.fixture(scope="module")
def library(toolchain, crate):
    built = cargo(toolchain, crate, "build", "-p", "my_kernels_c") / "libmy_kernels_c.so"
    return Path(shutil.move(built, crate.parent))


@pytest.fixture(scope="module")
def c_program(crate, library):
    program = library.with_name("program")
    flags = ["-Wall", "-Werror", f"-I{crate}/c", f"-L{library.parent}", f"-Wl,-rpath,{library.parent}"]
    source = Path(__file__).with_name("program.c")
    subprocess.run(["cc", source, *flags, "-lmy_kernels_c", "-ldl", "-o", program], check=True)
    return program


@pytest.fixture
def module(crate, library, monkeypatch):
    for name, value in (wheels.assembler_environment() | {"MY_KERNELS_LIBRARY": str(library)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.delenv("CUDA_PATH", raising=False)
    spec = importlib.util.spec_from_file_location("my_kernels", crate / "python/my_kernels.py")
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def test_the_crate_has_the_licence_the_report_the_tests_and_no_path_of_ours(crate, workspace, toolchain):
    kernel = crate / "kernels/ops_scale"
    header = "// Copyright (c) Some Company\n// SPDX-License-Identifier: MIT\n\n"
    checked = (workspace / "kernels/ops_scale/src/lib.rs").read_text()
    assert (kernel / "src/lib.rs").read_text() in (header + checked, checked)
    assert (kernel / "src/lib.rs").read_text().count("SPDX-License-Identifier: MIT") == 1
    report = (kernel / "REPORT.md").read_text()
    for words in (
        "**passed**, not approved",
        "| gpu | skipped |",
        "x=float32[100]",
        'require_array("x"',
        "Not timed",
    ):
        assert words in report
    assert json.loads((kernel / "tests/cases.json").read_text())["tests"]
    for path in crate.rglob("*"):
        if path.is_file() and path.suffix != ".pyc":
            assert not any(str(ours) in path.read_text() for ours in (workspace, toolchain.cache)), path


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


def test_a_rust_program_builds_by_the_readme_and_without_a_gpu_gets_an_error(rust_program):
    done = run(rust_program, **NO_GPU)
    assert (done.returncode, "panicked" in done.stderr) == (1, False)
    assert done.stderr.startswith("Error: ")


def test_a_c_program_gets_errors_as_codes(c_program):
    lines = run(c_program, **NO_GPU).stdout.splitlines()
    assert [line[0] for line in lines if line[:1].isdigit()] == list("2211123")
    assert lines[1:4] == [
        "2 x is null",
        "1 TILE is a tile's size, so it must be a power of two",
        "1 it was not exported for the element types i8, f32",
    ]


def test_the_python_module_refuses_what_is_no_gpu_array(module):
    with pytest.raises(module.Unsupported, match="x must be a torch or CuPy array"):
        module.ops_scale(0, (2,), ([1.0], [1.0], 2.5, 64))
    with pytest.raises(module.Unsupported, match="takes 4 arguments, not 1"):
        module.ops_scale(0, (2,), (1,))
    assert module.ops_scale.original == "ops:scale"


@pytest.mark.gpu
def test_the_rust_program_runs_on_a_stream_and_in_a_graph(rust_program):
    done = run(rust_program)
    assert "out_array begins with 2.5\n" in done.stdout, done.stderr


@pytest.mark.gpu
def test_the_c_program_runs(c_program):
    assert run(c_program, "libcuda.so.1").stdout.splitlines()[-3:] == ["0 ", "0 ", "2.5 247.5"]


@pytest.mark.gpu
def test_a_safe_launcher_refuses_another_assembler(c_program, tmp_path):
    other = tmp_path / "tileiras"
    other.write_text(f'#!/bin/sh\n{wheels.assembler()} "$@" | sed s/V{wheels.ASSEMBLER_VERSION}/V13.5.79/\n')
    other.chmod(0o755)
    last = run(c_program, CUTILE_TILEIRAS_PATH=str(other)).stdout.splitlines()[-1]
    assert last.startswith("3 ") and f"needs the assembler {wheels.ASSEMBLER_VERSION}" in last


@pytest.mark.gpu
def test_the_python_module_takes_cupy_views_on_the_caller_s_stream(module):
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.arange(201, dtype="float16")[1::2], cupy.zeros(100, "float16")
        module.ops_scale(stream, (2,), (x, out, 2, 64), occupancy=2)
        assert out.tolist() == (2 * x).tolist()
        with pytest.raises(module.Unsupported, match="does not fit a i32"):
            module.ops_scale(stream, (2,), (x, out, 2, 2**40))


@pytest.mark.gpu
def test_the_python_module_takes_torch_tensors_inside_a_graph(module):
    torch = pytest.importorskip("torch")
    x, out = torch.ones(100, device="cuda").bfloat16(), torch.zeros(100, device="cuda").bfloat16()
    module.ops_scale(torch.cuda.current_stream(), (2,), (x, out, 3, 64), warm_up=True)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        module.ops_scale(torch.cuda.current_stream(), (2,), (x, out, 3, 64))
    assert out.sum().item() == 0
    graph.replay()
    assert out.tolist() == [3] * 100


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("My Kernels.v2", "my_kernels_v2"),
        ("crate", "ported_crate"),
        ("3d", "ported_3d"),
        ("cutile", "ported_cutile"),
        ("é", "ported"),
    ],
)
def test_any_folder_gives_a_name_that_cargo_takes(tmp_path, folder, name):
    assert crate_name(tmp_path / folder) == name


def test_only_a_legal_notice_is_carried_over():
    assert (
        licence_header("\ufeff# -*- coding: utf-8 -*-\r\n# Licensed so.\r\n#\r\n#! x\r\nimport a # b")
        == "// Licensed so.\n"
    )
    assert licence_header("# Fast kernels.\nimport a\n# Copyright\n") == ""


def test_the_report_reads_code_and_not_comments_or_strings():
    rust = """fn launch() {
        /* unsafe: require(old, "gone")?; */
        require(
            n < 4, // small
            "n // 2 is unsafe (see f()?;)",
        )?;
        let note = "//"; unsafe { go() }
    }"""
    assert domain_checks(rust) == ['require(n < 4, "n // 2 is unsafe (see f()?;)")?;']
    assert unsafe_lines(rust) == [7]
