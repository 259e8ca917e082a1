"""Scores what an agent has proposed. Its own word and the stored verdict count for nothing."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.hard_tasks.tasks import ON_CPU, Task
from workbench.agents.usage import Usage
from workbench.base.jobs import Job
from workbench.model.calls import Call
from workbench.pipeline.checks import Depth, examples_of, judge_rust
from workbench.source.launch_files import parse_calls, parse_launches
from workbench.toolchain.operators import building
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.operators.binding import Binding
from workbench.verify.operators.study import Study
from workbench.verify.operators.trials import Trials
from workbench.workspace.journal import Journal
from workbench.workspace.launch_lists import only
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.workspace import Workspace


@dataclass(frozen=True)
class Score:
    """`lack` says why the task's aim is not met. Through MCP, `tokens` are only those of the results."""

    verdict: str
    evidence: str | None
    lack: str
    steps: int
    tokens: int
    note: str = ""

    @property
    def is_solved(self) -> bool:
        return self.verdict == "passed" and not self.lack

    def __str__(self) -> str:
        found = ", ".join(filter(None, [self.verdict, self.evidence, self.note]))
        aim = f"aim not met: {self.lack}" if self.lack else "aim met"
        spent = f"{self.steps} steps, {self.tokens:,} tokens"
        return f"{'solved' if self.is_solved else 'not solved'} | {found} | {aim} | {spent}"


def score(task: Task, folder: Path) -> Score:
    with Workspace.open(folder / "ports", ON_CPU) as workspace:
        spent = _spent(workspace)
        nothing = Score("unchecked", None, "nothing is proposed", spent.steps, spent.tokens)
        if any(each.read_bytes() != (folder / "sources" / each.name).read_bytes() for each in task.sources):
            return replace(nothing, lack="the Python was changed")
        workspace.analyse(task.unit)
        status = workspace.status(task.unit)
        if not (proposal := status.snapshot.proposal):
            return nothing
        parse = parse_calls if isinstance(status, OperatorStatus) else parse_launches
        given, held_out = (
            examples_of(status, parse(task.records(each), "the task")) for each in (task.given, task.held_out)
        )
        report = judge_rust(workspace, status, examples_of(status), Depth(), Job(), proposal.rust)
        found = replace(nothing, verdict=report.verdict, evidence=report.evidence, lack=report.message)
        if report.verdict != "passed":
            return found
        served = judge_rust(workspace, status, [*given, *held_out], Depth(derive=False), Job(), proposal.rust)
        if any(each.verdict != "passed" for each in served.launches):
            return replace(found, lack=f"a held-out case is not served: {served.message}")
        if task.kind == "refused" and report.not_ported:
            return replace(found, lack="a branch is not ported")
        if not report.safe:
            return replace(found, lack="it has unsafe code")
        if task.kind == "fuse":
            assert isinstance(status, OperatorStatus)
            counts = _launch_counts(workspace, status, proposal.rust, only(Call, [*given, *held_out]))
            lack = "" if all(rust < python for python, rust in counts) else "it makes no fewer launches"
            return replace(found, lack=lack, note="launches {} to {}".format(*counts[0]))
        return replace(found, lack="")


def _spent(workspace: Workspace) -> Usage:
    """On all units, since an outside agent may look at the others."""
    layouts = (workspace.store(name).layout for name in workspace.register.manifest.units)
    tasks = (Journal(layout, outside=outside).read() for layout in layouts for outside in (False, True))
    return sum((task.state.usage for task in tasks if task), Usage())


def _launch_counts(
    workspace: Workspace, status: OperatorStatus, rust: str, calls: list[Call]
) -> list[tuple[int, int]]:
    """Of the Python and of the Rust, for each call. A copy or a computation is a launch too."""
    facts, job = status.facts, Job()
    assert facts is not None
    study = Study(facts, calls, workspace.tracer, workspace.loader, DEFAULT_ARCH, 0, job)
    build = building.build(rust, status.uses, facts.is_backward, workspace.toolchain.cache, job)
    outcomes = Trials(study, Binding(facts, calls, study.constants.texts, build), {}).outcomes(study.given)
    return [(len(each.tried.trace.events), len(each.rust.events)) for each in outcomes if each.rust]
