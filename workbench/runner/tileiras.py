"""Runs NVIDIA's assembler."""

import tempfile
from pathlib import Path

from workbench.base import processes
from workbench.base.jobs import Job
from workbench.base.time_limits import run_limited
from workbench.model.programs import DEFAULT_OPT_LEVEL
from workbench.runner import wheels

ASSEMBLER_SECONDS = 120.0


def assembler_arguments(arch: str, opt_level: int) -> list[str]:
    return ["kernel.tileirbc", "-o", "kernel.cubin", f"--gpu-name={arch}", f"--opt-level={opt_level}"]


def run_assembler(
    bytecode: bytes,
    arch: str,
    job: Job,
    tileiras: Path | None = None,
    seconds: float | None = None,
    opt_level: int = DEFAULT_OPT_LEVEL,
) -> tuple[processes.Finished, bytes | None]:
    """By default the wheel's."""
    tileiras = tileiras or wheels.assembler()
    with tempfile.TemporaryDirectory(prefix="tileport-") as name:
        folder = Path(name)
        (folder / "kernel.tileirbc").write_bytes(bytecode)
        # Its own temporary files go there too, so that none outlives a crash.
        environment = wheels.assembler_environment(tileiras) | {"TMPDIR": name}
        command: list[str | Path] = [tileiras, *assembler_arguments(arch, opt_level)]
        finished = run_limited(command, seconds or ASSEMBLER_SECONDS, job, folder, environment)
        cubin = folder / "kernel.cubin"
        return finished, cubin.read_bytes() if finished.ok and cubin.exists() else None


def is_the_pinned_one(tileiras: Path) -> bool:
    environment = wheels.assembler_environment(tileiras)
    finished = run_limited([tileiras, "--version"], ASSEMBLER_SECONDS, Job(), tileiras.parent, environment)
    return f"V{wheels.ASSEMBLER_VERSION}" in finished.stdout_text.split()
