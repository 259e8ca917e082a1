"""NVIDIA's assembler and disassembler."""

import re
import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path

from workbench.base import processes
from workbench.base.content_store import Store, digest
from workbench.base.errors import BadInput, ToolchainError
from workbench.base.files import write_atomically
from workbench.base.jobs import Job
from workbench.base.time_limits import run_limited
from workbench.runner import wheels
from workbench.runner.tileiras import ASSEMBLER_SECONDS, assembler_arguments, run_assembler
from workbench.toolchain.results import RUST_FILE, AssemblerError, Problem

_REFUSAL = re.compile(r"error: (?:loc\(.*?\): )?(.+)")
_RUST_PLACE = re.compile(rf'"{re.escape(RUST_FILE)}":(\d+)')


class Assembler:
    def __init__(self, store: Store, reproducers: Path, known_good: Callable[[str, Job], bytes]) -> None:
        """`known_good` gives bytecode for an architecture that any working assembler takes."""
        self._store = store
        self._reproducers = reproducers
        self._known_good = known_good

    def assemble(self, bytecode: bytes, arch: str, job: Job, opt_level: int) -> bytes:
        key = digest("cubin", wheels.version("nvidia-cuda-tileiras"), arch, str(opt_level), bytecode)
        if cubin := self._store.get(key):
            return cubin
        finished, cubin = run_assembler(bytecode, arch, job, opt_level=opt_level)
        if not cubin:
            raise AssemblerError(self._explain(finished, bytecode, arch, opt_level, key, job))
        self._store.put(key, cubin)
        return cubin

    def _explain(
        self, failed: processes.Finished, bytecode: bytes, arch: str, opt_level: int, key: str, job: Job
    ) -> Problem:
        said = failed.stderr_text.strip()
        if "--gpu-name" in said:
            raise BadInput(f"The assembler does not know {arch}.", "Give an architecture such as sm_90.")
        refusal = _REFUSAL.search(said)
        if refusal and failed.status > 0 and "loc(" in said:
            place = _RUST_PLACE.search(said)
            message = f"the assembler refuses it for {arch}: {refusal[1]}"
            return Problem("failed", message, int(place[1]) if place else None, said)

        control, cubin = run_assembler(self._known_good(arch, job), arch, job)
        if not cubin:
            cause = f"The assembler fails on a known-good kernel, with {control.ending}."
            raise ToolchainError(
                f"{cause}\n{control.stderr_text}".strip(),
                f"Run `{wheels.INSTALL_ASSEMBLER} --force-reinstall --no-deps`.",
            )
        folder = self._reproducers / key[:16]
        write_atomically(folder / "kernel.tileirbc", bytecode)
        command = shlex.join(["tileiras", *assembler_arguments(arch, opt_level)])
        notes = f"tileiras {wheels.version('nvidia-cuda-tileiras')} ended with {failed.ending}.\n"
        write_atomically(folder / "README.txt", f"{notes}\n$ {command}\n{said}\n".encode())
        message = f"NVIDIA's assembler ended with {failed.ending} for {arch}; a reproducer is in {folder}"
        return Problem("compiler-fault", message, detail=said, reproducer=str(folder))


def disassemble(bytecode: bytes, job: Job, locations: bool) -> str:
    with tempfile.NamedTemporaryFile(prefix="tileport-", suffix=".tileirbc") as file:
        file.write(bytecode)
        file.flush()
        command: list[str | Path] = [wheels.disassembler(), *(["-g"] if locations else []), file.name]
        environment = wheels.assembler_environment()
        finished = run_limited(command, ASSEMBLER_SECONDS, job, Path(file.name).parent, environment)
    if finished.ok:
        return finished.stdout_text
    said = finished.stderr_text.strip()
    refusal, place = _REFUSAL.search(said), _RUST_PLACE.search(said)
    message = f"the Tile IR is not valid: {refusal[1] if refusal else finished.ending}"
    raise AssemblerError(Problem("failed", message, int(place[1]) if place else None, said))
