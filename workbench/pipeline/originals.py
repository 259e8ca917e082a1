"""Asks cuda.tile first, so that neither the rules nor a port is blamed for a kernel that it rejects."""

from collections.abc import Sequence

from workbench.base.jobs import Job
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.model.reports import LaunchReport, Report
from workbench.source.problems import OriginalFails
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.workspace.workspace import Workspace


def rejection(
    workspace: Workspace, facts: KernelFacts, launches: Sequence[Launch], job: Job
) -> Report | None:
    """The report on a kernel for which no launch compiles."""
    if not launches:
        return _rejection_of_any_launch(workspace, facts, job)
    reports: list[LaunchReport] = []
    for launch in launches:
        try:
            workspace.loader.compile(facts, launch, next(iter(workspace.options.archs), DEFAULT_ARCH), job)
        except OriginalFails as error:
            # Which architecture counts is known only to the checks.
            if not error.needed_arch:
                reports.append(LaunchReport(len(reports), "original-fails", str(error)))
                continue
        return None
    return Report(facts.kernel, "original-fails", f"launch 0: {reports[0].message}", launches=tuple(reports))


def _rejection_of_any_launch(workspace: Workspace, facts: KernelFacts, job: Job) -> Report | None:
    from workbench.intake.rejection import certain_rejection  # NumPy is slow to import

    if (error := certain_rejection(workspace.loader, facts, job)) is None:
        return None
    cause = error.cause.replace("this launch", "this kernel, with any arguments that were tried")
    advice = "Correct the Python kernel. If it does run for you, record that launch with `tileport capture`."
    return Report(facts.kernel, "original-fails", f"{error.place}: {cause}\n{advice}")
