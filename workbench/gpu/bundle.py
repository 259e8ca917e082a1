"""Packs GPU work into one file: a zip archive that Python runs, with the part of tileport that it needs."""

import ast
import dataclasses
import functools
import io
import json
import lzma
import pickle
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.base.errors import BadInput, Place
from workbench.base.files import write_atomically
from workbench.base.jobs import Job, Progress
from workbench.base.python_syntax import parse_module
from workbench.gpu import launcher_tests
from workbench.runner.device.cases import GpuCase, GpuWork
from workbench.runner.device.operator_runs import OperatorCase
from workbench.runner.hooks import WORKER
from workbench.runner.library import Library
from workbench.runner.tuning.candidates import Space
from workbench.toolchain.toolchain import Toolchain

VERSION = 2

_ROOT = Path(__file__).parents[2]
_MAIN = """import sys

if sys.version_info < (3, 11):
    sys.stderr.write("This bundle needs Python 3.11 or later.\\n")
    sys.exit(3)

from workbench.runner.bundle_main import main

main()
"""


@dataclass(frozen=True)
class Tuning:
    """The tuning that a bundle is to do. `seconds` is the budget for each space."""

    spaces: Sequence[Space] = ()
    seconds: float = 0.0


NO_TUNING = Tuning()


@dataclass(frozen=True)
class Operators:
    """The calls of each operator, and the library that has their Rust."""

    cases: Sequence[Sequence[OperatorCase]]
    library: Library


def refuse_unfit_output(path: Path) -> None:
    """Only an empty file or an earlier bundle is replaced."""
    place = Place(str(path))
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise BadInput("No file can be written here.", "Give -o a file in a folder that exists.", place)
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _is_bundle(path))):
        raise BadInput("This file exists and is not a bundle.", "Give -o another name.", place)


def _is_bundle(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"manifest.json", "workbench/__init__.py"} <= set(archive.namelist())
    except (zipfile.BadZipFile, OSError):
        return False


def write_bundle(
    path: Path,
    work: Sequence[GpuWork],
    toolchain: Toolchain,
    job: Job | None = None,
    tuning: Tuning = NO_TUNING,
    operators: Operators | None = None,
) -> list[str]:
    """Returns warnings. Inputs travel as seeds, and the launcher tests as one program for all kernels."""
    job = job or Job()
    work = [kernel for kernel in work if kernel.cases]
    tests = [launcher_tests.generate(kernel, toolchain, job) for kernel in work]
    try:
        write_atomically(path, pack(work, tests, toolchain, job, tuning, operators))
    except OSError as error:
        cause = f"Cannot write the bundle: {error.strerror}."
        raise BadInput(cause, "Name another file with -o.", Place(str(path))) from error
    return [
        f"{kernel.kernel}: no launch can go through the `launcher` check"
        for kernel, its_tests in zip(work, tests, strict=True)
        if not its_tests.count
    ]


def pack(
    work: Sequence[GpuWork],
    tests: Sequence[launcher_tests.Tests] | None,
    toolchain: Toolchain,
    job: Job,
    tuning: Tuning = NO_TUNING,
    operators: Operators | None = None,
    *,
    compare: bool = True,
) -> bytes:
    """`tests` has those of each kernel in `work`, or is None to leave the `launcher` check out."""
    archive, kernels = io.BytesIO(), []
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("__main__.py", _MAIN)
        for module in sorted(_modules_needed_by("workbench.runner.bundle_main")):
            bundle.writestr(module.relative_to(_ROOT).as_posix(), module.read_bytes())
        for number, kernel in enumerate(work):
            job.raise_if_cancelled()
            job.emit(Progress("Packing the bundle", number, len(work)))
            compared = kernel.cases if compare else ()
            bundle.writestr(f"cases/{number}.xz", _packed(_lean(compared)), zipfile.ZIP_STORED)
            reasons = zip(kernel.cases, tests[number].left_out, strict=True) if tests else ()
            tested = [launcher_tests.key(kernel.rust, case) for case, why_not in reasons if not why_not]
            kernels.append(
                {"name": kernel.kernel, "gpu": [case.key for case in compared], "launcher": tested}
            )
        for number, space in enumerate(tuning.spaces):
            bundle.writestr(f"spaces/{number}.xz", _packed(space), zipfile.ZIP_STORED)
        if runnable := [each for each in tests or () if each.count]:
            program = launcher_tests.build_program(runnable, toolchain, job).read_bytes()
            bundle.writestr("launcher-tests.xz", lzma.compress(program, preset=2), zipfile.ZIP_STORED)
        if operators:
            worker = {path.relative_to(WORKER).as_posix(): path.read_bytes() for path in WORKER.rglob("*.py")}
            content = (operators.cases, operators.library, worker)
            bundle.writestr("operators.xz", _packed(content), zipfile.ZIP_STORED)
        manifest = {"version": VERSION, "tools": toolchain.stamp(), "kernels": kernels}
        manifest |= {"spaces": len(tuning.spaces), "tune_seconds": tuning.seconds}
        bundle.writestr("manifest.json", json.dumps(manifest, indent=1))
    job.emit(Progress("Packing the bundle", len(work), len(work)))
    return archive.getvalue()


def _lean(cases: Sequence[GpuCase]) -> list[GpuCase]:
    """Without bytecode, which the host does not run, and with each cubin once."""
    cubins: dict[bytes, bytes] = {}
    return [
        dataclasses.replace(
            case.without_bytecode(),
            original_cubin=cubins.setdefault(case.original_cubin, case.original_cubin),
            port_cubin=cubins.setdefault(case.port_cubin, case.port_cubin),
        )
        for case in cases
    ]


def _packed(content: object) -> bytes:
    return lzma.compress(pickle.dumps(content, protocol=5), preset=3)


@functools.cache
def _modules_needed_by(entry: str) -> set[Path]:
    found: set[Path] = set()
    waiting = [entry]
    while waiting:
        name = waiting.pop()
        base = _ROOT.joinpath(*name.split("."))
        for path in {base / "__init__.py", base.with_suffix(".py")} - found:
            if path.is_file():
                found.add(path)
                waiting += [name.rpartition(".")[0] or name, *_own_imports(parse_module(path.read_bytes()))]
    return found


def _own_imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.ImportFrom) and node.module and node.module.split(".")[0] == "workbench":
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _own_imports(child)
