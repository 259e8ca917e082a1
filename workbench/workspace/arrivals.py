"""Adds to a workspace what a command names, and takes out the found operators that have lost their place."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from workbench.base.errors import BadInput, TileportError
from workbench.base.jobs import Job
from workbench.intake.collect import Collection, collect
from workbench.intake.operators import named_by
from workbench.model.facts import KernelRef
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.options import Intake
from workbench.workspace.workspace import Workspace


def add(workspace: Workspace, intake: Intake, job: Job | None = None) -> Collection:
    register, asked = workspace.register, workspace.options.operators
    collection = collect(
        workspace.loader,
        sources=intake.sources,
        launch_files=intake.launch_files,
        samples=intake.samples,
        patterns=intake.patterns,
        operators=None if intake.empty or (intake.patterns and not asked) else asked,
        known=[register.reference(name) for name in register.manifest.units],
        has_launches=lambda kernel: bool(workspace.store(kernel).read().launches.strip()),
        job=job,
    )
    dropped = _drop_vanished(workspace, collection)
    collection = _without_clashes(workspace, collection)
    python = shutil.which(workspace.loader.python) or workspace.loader.python
    moved = register.enter(
        [found.ref for found in collection.kernels],
        [found.ref for found in collection.operators],
        None if python == sys.executable else python,
        workspace.options.archs,
    )
    again = bool(intake.launch_files)
    for found in collection.kernels:
        workspace.add_examples(found.ref.kernel, found.launches, again=again)
    for operator in collection.operators:
        name = operator.ref.kernel
        workspace.add_examples(name, operator.calls, again=again)
        if not register.manifest.operators[name].kernels:
            register.rely(name, named_by(operator.kernels, workspace.kernels()))
    return replace(collection, warnings=(*collection.warnings, *dropped, *moved))


def found_beside(workspace: Workspace, kernels: Sequence[str]) -> list[str]:
    """The operators that go when these kernels are removed."""
    statuses = _only_found(workspace, workspace.operators())
    return [each.kernel for each in statuses if not each.kernels.keys().isdisjoint(kernels)]


def _only_found(workspace: Workspace, operators: Iterable[str]) -> list[OperatorStatus]:
    """Those that hold nothing of a person's but perhaps an approval."""
    statuses = (workspace.readable_status(name) for name in operators)
    found = (each for each in statuses if isinstance(each, OperatorStatus) and each.is_only_found)
    return [each for each in found if each.drafted_by == "rules"]


def _drop_vanished(workspace: Workspace, collection: Collection) -> list[str]:
    """Returns a warning for each that was approved."""
    kernels, warnings = {found.ref.kernel for found in collection.kernels}, []
    unseen = (name for name in workspace.operators() if name in kernels or name not in collection.names)
    for status in _only_found(workspace, unseen):
        name = status.kernel
        if name in kernels or (KernelRef(name).module in collection.searched and _is_gone(workspace, name)):
            workspace.remove(name)
            warnings += [f"{name} is no longer an operator, so its port was removed."] * (
                not status.is_untouched
            )
    return warnings


def _is_gone(workspace: Workspace, operator: str) -> bool:
    reference = workspace.reference(operator)
    try:
        return operator not in workspace.loader.operators_in(reference.root, reference.module)
    except TileportError:
        return False


def _without_clashes(workspace: Workspace, collection: Collection) -> Collection:
    """A name may pass from a kernel to its new wrapper, or back. The old port keeps it until removed."""
    manifest = workspace.register.manifest
    clashes = [found.ref.kernel for found in collection.kernels if found.ref.kernel in manifest.operators]
    clashes += [
        each.ref.kernel for each in collection.operators if each.ref.kernel in manifest.kernels and each.calls
    ]
    problems = (
        BadInput(
            f"This workspace has {name} as another kind of port.",
            f"Drop that one first: {workspace.removal(name)}",
        )
        for name in clashes
    )
    return replace(
        collection,
        kernels=tuple(each for each in collection.kernels if each.ref.kernel not in manifest.operators),
        operators=tuple(each for each in collection.operators if each.ref.kernel not in manifest.kernels),
        problems=(*collection.problems, *problems),
    )
