"""Takes a known-good kernel through every stage, and names the fix for whatever is missing."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from workbench.base import processes
from workbench.base.errors import TileportError, ToolchainError
from workbench.base.jobs import Job
from workbench.base.rustfmt import INSTALL_RUSTFMT
from workbench.gpu.local import NO_CUPY, find_gpu
from workbench.model.reports import CHECKS
from workbench.runner import wheels
from workbench.source.loader import KernelLoader
from workbench.toolchain import cargo, known_good
from workbench.toolchain.toolchain import DEFAULT_ARCH, Toolchain
from workbench.translate.translator import translate
from workbench.verify.judge import judge
from workbench.verify.options import Device, Options

_OLDEST_RUST = (1, 89)
_NO_GPU_FIX = "Ports are still checked on the CPU; `tileport bundle` takes the GPU work to another host."


@dataclass(frozen=True)
class Diagnosis:
    """What the doctor found at one stage.

    `skipped` is for what tileport works without, and for stages after a failure.
    """

    name: str
    state: Literal["passed", "failed", "skipped"]
    detail: str
    fix: str = ""


def examine(
    python: str | None = None, device: Device = "auto", gpu: int | None = None, job: Job | None = None
) -> Iterator[Diagnosis]:
    """Yields each finding as it is made. The toolchain is usable if none has failed."""
    job = job or Job()
    # No earlier result may stand in for a tool that has broken since.
    with tempfile.TemporaryDirectory(prefix="tileport-") as results:
        toolchain = Toolchain(results=Path(results))
        steps: dict[str, Callable[[], str]] = {
            "rust": _rust,
            "cc": lambda: _version("cc", "Install gcc or clang; Rust links with it."),
            "git": lambda: _version("git", "Install git; it keeps a workspace's history."),
            "wheels": _wheels,
            "python": lambda: _original(python, job),
            "rustfmt": lambda: _version("rustfmt", INSTALL_RUSTFMT),
        }
        findings = [_attempt(name, step) for name, step in steps.items()]
        yield from findings
        if usable := all(finding.state == "passed" for finding in findings):
            built = _attempt("toolchain", lambda: _first_build(toolchain, job))
            usable = built.state == "passed"
            yield built
        if usable:
            with KernelLoader(python) as loader:
                yield from _stages(toolchain, loader, Options(device=device, gpu=gpu), job)
        else:
            yield from (
                Diagnosis(check, "skipped", "needs what has failed above") for check in ("translate", *CHECKS)
            )


def _attempt(name: str, step: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(name, "passed", step())
    except TileportError as error:
        return Diagnosis(name, "failed", error.cause, error.next_step)


def _version(program: str, fix: str) -> str:
    if shutil.which(program) is None:
        raise ToolchainError(f"{program} was not found.", fix)
    finished = processes.run([program, "--version"], timeout=60)
    if not finished.ok:
        raise ToolchainError(f"{program} does not run: {finished.stderr_text.strip()[:500]}", fix)
    return finished.stdout_text.partition("\n")[0]


def _rust() -> str:
    _version("cargo", cargo.INSTALL_RUST)
    version = _version("rustc", cargo.INSTALL_RUST)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_RUST:
        raise ToolchainError(f"{version} is too old for cutile.", "Run `rustup update stable`.")
    return version


def _wheels() -> str:
    for find in (wheels.assembler, wheels.disassembler, wheels.header_folders, wheels.libclang_folder):
        find()
    return ", ".join(
        f"{name} {wheels.version(name)}" for name in ("cuda-tile", "nvidia-cuda-tileiras", "libclang")
    )


def _original(python: str | None, job: Job) -> str:
    with KernelLoader(python) as loader:
        loader.compile(loader.facts(known_good.KERNEL, job), known_good.LAUNCH, DEFAULT_ARCH, job)
    return f"{loader.python} compiles cuTile kernels"


def _first_build(toolchain: Toolchain, job: Job) -> str:
    toolchain.ready(job)
    return f"cutile {wheels.CUTILE_VERSION}, built in {toolchain.stage.folder}"


def _stages(toolchain: Toolchain, loader: KernelLoader, options: Options, job: Job) -> Iterator[Diagnosis]:
    afresh = f"To build the toolchain afresh, delete {toolchain.stage.folder}."
    facts = loader.facts(known_good.KERNEL, job)
    rust = translate(facts, [known_good.LAUNCH]).rust
    yield Diagnosis("translate", "passed", "the rules draft the known-good kernel")
    try:
        report = judge(
            facts, [known_good.LAUNCH], rust, loader=loader, toolchain=toolchain, options=options, job=job
        )
    except ToolchainError as error:
        yield Diagnosis("checks", "failed", error.cause, error.next_step)
        return
    found = "--device cpu" if options.device == "cpu" else find_gpu(options.gpu)
    for check in CHECKS:
        state, on_gpu = report.checks[check], check in ("gpu", "launcher")
        if on_gpu and isinstance(found, str):
            yield Diagnosis(check, "skipped", found, "" if found == NO_CUPY else _NO_GPU_FIX)
        elif state == "passed":
            where = f" on {found.device.name}" if on_gpu and not isinstance(found, str) else ""
            yield Diagnosis(check, state, f"the known-good kernel passes{where}")
        else:
            reason = report.message or "; ".join(report.warnings) or f"the check was {state}"
            fix = "See whether `nvidia-smi` shows the GPU as free." if on_gpu else afresh
            yield Diagnosis(check, "skipped" if on_gpu and state == "skipped" else "failed", reason, fix)
