"""The order of work in a workspace, and what blocks what."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from workbench.workspace.status import KernelStatus

Phase = Literal["To mend", "To review", "Waiting", "Approved", "Only found"]
PHASES: tuple[Phase, ...] = get_args(Phase)


@dataclass(frozen=True)
class Task:
    """What one port needs next. An operator `waits_for` kernels, and a kernel `blocks` operators."""

    name: str
    phase: Phase
    need: str
    waits_for: tuple[str, ...]
    blocks: tuple[str, ...]


def overview(statuses: Iterable[KernelStatus]) -> list[Task]:
    """By phase, and in each the ports that block the most come first."""
    ports = {status.kernel: status for status in statuses}
    waits = {name: _unfinished_kernels(status, ports) for name, status in ports.items()}
    tasks = []
    for name, status in ports.items():
        blocks = (other for other in ports if name in waits[other] and not _is_set_aside(ports[other]))
        phase, need = _next_for(status, [ports.get(each, status.kernels[each]) for each in waits[name]])
        tasks.append(Task(name, phase, status.without_paths(need), waits[name], tuple(blocks)))
    return sorted(tasks, key=lambda task: (PHASES.index(task.phase), -len(task.blocks)))


def overview_text(statuses: Iterable[KernelStatus]) -> str:
    """As a model reads it."""
    lines = []
    for number, task in enumerate(overview(statuses), 1):
        lines.append(f"{number}. {task.name} [{task.phase}] {task.need}".rstrip())
        lines += [f"   Waits for: {', '.join(task.waits_for)}"] * bool(task.waits_for)
        lines += [f"   Blocks: {', '.join(task.blocks)}"] * bool(task.blocks)
    return "\n".join(lines)


def _unfinished_kernels(status: KernelStatus, ports: Mapping[str, KernelStatus]) -> tuple[str, ...]:
    return tuple(
        name for name in status.awaited_kernels if not ports.get(name, status.kernels[name]).approved
    )


def _is_set_aside(status: KernelStatus) -> bool:
    return status.is_incidental and status.finding is not None and status.verdict != "passed"


def _next_for(status: KernelStatus, kernels: list[KernelStatus]) -> tuple[Phase, str]:
    cause, last = status.message.partition("\n")[0], status.steps["verify"]
    if status.snapshot.proposal:
        return "To review", f"A proposal waits: {status.snapshot.proposal.title}"
    if status.approved:
        return "Approved", ""
    if _is_set_aside(status):
        return "Only found", cause
    if any(kernel.verdict != "passed" for kernel in kernels):
        return "Waiting", "A kernel of it has not passed."
    if status.finding is None and not status.known_failure:
        return "Waiting", "It is not checked yet."
    if status.verdict != "passed":
        return "To mend", f"{status.verdict}: {cause}"
    if kernels:
        return "Waiting", "It has passed. Review its kernels first."
    return "To review", status.lack_of_approval if last.stale else ""
