"""Runs an unmodified program with the ports in place of `ct.launch`."""

import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workbench.base.files import write_atomically, write_if_changed
from workbench.base.jobs import Job
from workbench.export.crate import make_crate
from workbench.export.ports import ExportedPort
from workbench.runner import wheels
from workbench.source.hooks import run_hooked
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain

_NAME = "tileport_ports"


@dataclass(frozen=True)
class Library:
    """The ports as `export` would write them, built with `jit`: a program may launch anything."""

    ports: Sequence[ExportedPort]
    binary: bytes
    module: bytes
    warnings: Sequence[str]


@dataclass
class Tally:
    """The counts of a run's launches: by kernel, and those that fell back to Python by reason too."""

    status: int
    in_rust: Counter[str] = field(default_factory=Counter)
    in_python: Counter[tuple[str, str]] = field(default_factory=Counter)


def build_library(ports: Sequence[ExportedPort], toolchain: Toolchain, job: Job) -> Library:
    crate, sources = make_crate(_NAME, ports, toolchain, job), Sources.read()
    crate.render(
        "Cargo.toml", "Cargo.toml", cutile=wheels.CUTILE_VERSION, workspace=sources.workspace_manifest([])
    )
    # Without the reports, which change with every check.
    files = {path: data for path, data in crate.files.items() if path.endswith((".rs", "Cargo.toml"))}
    built = toolchain.stage.build_apart(sources, files, _NAME, "Building the ports", job)
    in_c = [port for port in ports if port.name in crate.in_c]
    return Library(in_c, built.read_bytes(), crate.files[f"python/{_NAME}/__init__.py"], crate.warnings)


def run_with_ports(command: Sequence[str], library: Library, toolchain: Toolchain, *, strict: bool) -> Tally:
    # At one place, since cutile's disk cache tells assemblers apart by it.
    assembler = toolchain.stage.folder / "tileiras"
    write_if_changed(assembler, wheels.assembler_script(), mode=0o755)
    ports = [
        {"function": port.name, "kernel": port.facts.kernel, "fingerprint": port.facts.fingerprint}
        for port in library.ports
    ]
    settings = {"ports": ports, "strict": strict, "disk_cache": str(toolchain.stage.folder / "cubins")}
    # In the cache, since the system's temporary folder may forbid loading a library.
    with tempfile.TemporaryDirectory(prefix="run-", dir=toolchain.stage.folder) as name:
        folder = Path(name)
        write_atomically(folder / "settings.json", json.dumps(settings).encode())
        write_atomically(folder / f"{_NAME}.py", library.module)
        write_atomically(folder / "library.so", library.binary, mode=0o755)
        variables = {
            "TILEPORT_RUN_FOLDER": name,
            f"{_NAME.upper()}_LIBRARY": str(folder / "library.so"),
            "CUTILE_TILEIRAS_PATH": str(assembler),
        }
        tally = Tally(run_hooked(command, "replacer", variables))
        for counter in folder.glob("*.count"):
            if count := counter.stat().st_size:
                kernel, reason = json.loads(counter.with_suffix(".outcome").read_text())
                if reason:
                    tally.in_python[kernel, reason] = count
                else:
                    tally.in_rust[kernel] = count
    return tally
