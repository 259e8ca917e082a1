"""An export from an open workbench. It runs as a guest, like the command, so it loads the Python afresh."""

from dataclasses import dataclass
from pathlib import Path

from workbench.base.jobs import Job
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace


@dataclass(frozen=True)
class Exported:
    """`left` has the reason for each port that has an approval and is not in the crate."""

    folder: Path
    exported: list[str]
    left: dict[str, str]
    unapproved: list[str]
    warnings: list[str]


def export_beside(host: Workspace, folder: Path, job: Job) -> Exported:
    from workbench.export.writing import KEPT, REMOVED  # the checks and NumPy come with these
    from workbench.pipeline.exporting import APPROVE_IT, CHECK_IT, export_crate, was_approved

    with Workspace.open(host.root, RunOptions(host.options.python, device="cpu"), guest=True) as workspace:
        selection, written, warnings = export_crate(
            workspace, (), folder, job, archs=(), unapproved=False, with_data=False
        )
        left = {
            name: why.replace(APPROVE_IT, "").replace(CHECK_IT, " c checks it.")
            for name, why in selection.left.items()
            if was_approved(workspace, name)
        }
    if left:
        warnings = [
            "The crate is written only with all ports that have had an approval. 0 shows what is left."
        ]
    files = [f"{name}: {KEPT}" for name in written.kept] + [
        f"{name}: {REMOVED}" for name in written.removed_ports
    ]
    unapproved = [name for name in selection.left if name not in left]
    exported = [port.facts.kernel for port in selection.ports]
    exported += [operator.facts.kernel for operator in selection.operators]
    return Exported(folder, exported, left, unapproved, warnings + files)
