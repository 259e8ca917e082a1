"""Packs GPU work into one file: a zip archive that Python runs, with the part of tileport that it needs."""

import ast
import dataclasses
import io
import json
import lzma
import pickle
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.errors import BadInput, Place
from workbench.gpu import launcher_tests
from workbench.gpu.cases import GpuCase, GpuWork
from workbench.jobs import Job, Progress
from workbench.toolchain.store import write_atomically
from workbench.toolchain.toolchain import Toolchain

VERSION = 1

_ROOT = Path(__file__).parents[2]
_MAIN = """import sys

if sys.version_info < (3, 11):
    sys.stderr.write("This bundle needs Python 3.11 or later.\\n")
    sys.exit(3)

from workbench.gpu.host import main

main()
"""


def write_bundle(
    path: Path, work: Sequence[GpuWork], toolchain: Toolchain, job: Job | None = None
) -> list[str]:
    """Returns warnings. Inputs travel as seeds, and the launcher tests as one program for all kernels."""
    job = job or Job()
    work = [kernel for kernel in work if kernel.cases]
    tests = [launcher_tests.generate(kernel, toolchain, job) for kernel in work]
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("__main__.py", _MAIN)
        for module in sorted(_modules_needed_by("workbench.gpu.host")):
            bundle.writestr(module.relative_to(_ROOT).as_posix(), module.read_bytes())
        kernels = []
        for number, (kernel, its_tests) in enumerate(zip(work, tests, strict=True)):
            job.raise_if_cancelled()
            job.emit(Progress("Packing the bundle", number, len(work)))
            bundle.writestr(f"cases/{number}.xz", _packed(kernel.cases), zipfile.ZIP_STORED)
            tested = [
                case for case, why_not in zip(kernel.cases, its_tests.left_out, strict=True) if not why_not
            ]
            kernels.append(
                {
                    "name": kernel.kernel,
                    "gpu": [case.key for case in kernel.cases],
                    "launcher": [launcher_tests.key(kernel.rust, case) for case in tested],
                }
            )
        if runnable := [each for each in tests if each.count]:
            program = launcher_tests.build_program(runnable, toolchain, job).read_bytes()
            bundle.writestr("launcher-tests.xz", lzma.compress(program, preset=2), zipfile.ZIP_STORED)
        manifest = {"version": VERSION, "tools": toolchain.stamp(), "kernels": kernels}
        bundle.writestr("manifest.json", json.dumps(manifest, indent=1))
    job.emit(Progress("Packing the bundle", len(work), len(work)))
    try:
        write_atomically(path, archive.getvalue())
    except OSError as error:
        cause = f"Cannot write the bundle: {error.strerror}."
        raise BadInput(cause, "Name another file with -o.", Place(str(path))) from error
    return [
        f"{kernel.kernel}: no launch can go through the `launcher` check"
        for kernel, its_tests in zip(work, tests, strict=True)
        if not its_tests.count
    ]


def _packed(cases: Sequence[GpuCase]) -> bytes:
    """Without bytecode, which the host does not run, and with each cubin once."""
    cubins: dict[bytes, bytes] = {}
    lean = [
        dataclasses.replace(
            case,
            original=dataclasses.replace(case.original, bytecode=b""),
            port=dataclasses.replace(case.port, bytecode=b""),
            original_cubin=cubins.setdefault(case.original_cubin, case.original_cubin),
            port_cubin=cubins.setdefault(case.port_cubin, case.port_cubin),
        )
        for case in cases
    ]
    return lzma.compress(pickle.dumps(lean, protocol=5), preset=3)


def _modules_needed_by(entry: str) -> set[Path]:
    found: set[Path] = set()
    waiting = [entry]
    while waiting:
        name = waiting.pop()
        base = _ROOT.joinpath(*name.split("."))
        for path in {base / "__init__.py", base.with_suffix(".py")} - found:
            if path.is_file():
                found.add(path)
                waiting += [name.rpartition(".")[0] or name, *_own_imports(ast.parse(path.read_bytes()))]
    return found


def _own_imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.ImportFrom) and node.module and node.module.split(".")[0] == "workbench":
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _own_imports(child)
