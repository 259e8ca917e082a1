import sys

import pytest

# Without a GPU no launch can succeed, so it goes on after each and says what came of it.
WITHOUT_A_GPU = """
import subprocess, sys
import cuda.tile as ct
import ops

for kernel, args in [(ops.scale, ([], [], 1.0, 64))] * 2 + [(ops.never_launched, ([], 1))]:
    try:
        ct.launch(0, (2,), kernel, args)
    except Exception as error:
        print("strict" if "--strict" in str(error) else "python")
if len(sys.argv) == 2:
    subprocess.run([sys.executable, *sys.argv, "child"])
sys.exit(int(sys.argv[1]))
"""
CHANGING_A_CONSTANT = """
import contextlib
import cuda.tile as ct
import ops

for ops.PADDING in (ops.PADDING, ct.PaddingMode.NAN, ops.PADDING):
    with contextlib.suppress(Exception):
        ct.launch(0, (2,), ops.scale, ([], [], 1.0, 64))
"""
ON_A_GPU = """
import cupy
import cuda.tile as ct
import ops

stream = cupy.cuda.get_current_stream()
hinted = ops.scale.replace_hints(occupancy=2)
for dtype, kernel in [("float32", ops.scale), ("float16", hinted), ("float64", ops.scale)]:
    x, out = cupy.arange(100, dtype=dtype), cupy.zeros(100, dtype)
    ct.launch(stream, (2,), kernel, (x, out, 2.0, 64))
    print(out[-1])
"""


@pytest.fixture
def run(tileport, workspace):
    def run(program, *arguments, flags=()):
        (workspace.parent / "program.py").write_text(program)
        command = [sys.executable, "program.py", *arguments]
        return tileport("run", workspace, *flags, "--", *command, cwd=workspace.parent)

    return run


def test_fallbacks_are_counted_across_processes_with_their_reasons(run):
    done = run(WITHOUT_A_GPU, "7")
    assert (done.returncode, done.stdout.split()) == (7, ["python"] * 6)
    assert done.stderr.splitlines()[-3:] == [
        "tileport: 0 launches ran in Rust, 6 fell back to Python.",
        "  Python      2  ops:never_launched: it has no port that has passed",
        "  Python      4  ops:scale: x must be a torch or CuPy array on a GPU",
    ]


def test_strict_makes_a_fallback_an_error_even_if_the_program_swallows_it(run):
    done = run(WITHOUT_A_GPU, "0", "child", flags=["--strict"])
    assert (done.returncode, done.stdout.split()) == (1, ["strict"] * 3)


def test_another_version_of_the_source_does_not_get_the_port(tileport, workspace, tmp_path):
    (tmp_path / "ops.py").write_text(
        (workspace.parent / "ops.py").read_text().replace("* factor", "+ factor")
    )
    (tmp_path / "program.py").write_text(WITHOUT_A_GPU)
    done = tileport("run", workspace, "--", sys.executable, "program.py", "0", "child", cwd=tmp_path)
    assert "ops:scale: its code, or a value that it reads, differs from what was ported" in done.stderr


def test_strict_fails_if_nothing_ran_in_rust(run):
    done = run("import ops", flags=["--strict"])
    assert done.returncode == 1 and "No launch was seen" in done.stderr


def test_a_port_stands_in_only_while_the_kernel_reads_the_values_that_were_ported(run):
    done = run(CHANGING_A_CONSTANT)
    assert done.stderr.splitlines()[-2:] == [
        "  Python      2  ops:scale: its code, or a value that it reads, differs from what was ported",
        "  Python      1  ops:scale: x must be a torch or CuPy array on a GPU",
    ]


@pytest.mark.gpu
def test_ports_take_the_launches_in_their_domain(run):
    done = run(ON_A_GPU)
    assert (done.returncode, done.stdout.split()) == (0, ["198.0"] * 3), done.stderr
    assert "2 launches ran in Rust, 1 fell back to Python" in done.stderr
