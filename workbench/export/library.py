"""Builds ports into the library that `tileport run` and the check of operators on a GPU load."""

from collections.abc import Sequence

from workbench.base.jobs import Job
from workbench.export.crate import make_crate
from workbench.export.operators import PlacedOperator
from workbench.export.ports import ExportedOperator, ExportedPort
from workbench.export.stand_ins import stand_in
from workbench.runner import wheels
from workbench.runner.library import Library
from workbench.runner.user_python.ported.library import NAME
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.operators.study import Study


def build_library(
    ports: Sequence[ExportedPort],
    studied: Sequence[tuple[ExportedOperator, Study]],
    toolchain: Toolchain,
    job: Job,
    timed: bool = False,
) -> Library:
    """Only a `timed` one is optimised as a release is, since that takes several times as long."""
    operators = [operator for operator, _ in studied]
    crate, sources = make_crate(NAME, ports, toolchain, job, (), operators, timed), Sources.read()
    manifest = sources.workspace_manifest([])
    crate.render("Cargo.toml", "Cargo.toml", cutile=wheels.CUTILE_VERSION, workspace=manifest, timed=timed)
    # Without the reports, which change with every check.
    files = {path: data for path, data in crate.files.items() if path.endswith((".rs", "Cargo.toml"))}
    built = toolchain.stage.build_apart(sources, files, NAME, "Building the ports", job)
    folder, fingerprints = (
        f"python/{NAME}/",
        {port.facts.kernel: port.facts.fingerprint for port in ports if port.is_for_callers},
    )
    module = {
        path.removeprefix(folder): data for path, data in crate.files.items() if path.startswith(folder)
    }
    settings = {
        "ports": [
            {"function": port.name, "kernel": port.facts.kernel, "fingerprint": port.facts.fingerprint}
            for port in ports
            if port.name in crate.in_c
        ],
        "operators": [
            stand_in(PlacedOperator(each, each.rust_name), study, fingerprints) for each, study in studied
        ],
    }
    return Library(module | {"_library.so": built.read_bytes()}, settings, crate.warnings)
