"""Asks tileport's own model about a kernel or an operator. A task that was stopped or killed can go on."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from workbench.agents.faults import required_model
from workbench.agents.task import TaskResult
from workbench.base.errors import BadInput, Unsupported
from workbench.base.jobs import Cancelled, Job, TurnTaken
from workbench.base.settings import Role
from workbench.pipeline import agent_tasks
from workbench.pipeline.agent_subjects import checks_of, refused, subject_of
from workbench.pipeline.checks import examples_of
from workbench.workspace.files import digest
from workbench.workspace.history import Author
from workbench.workspace.journal import AgentTask, Journal
from workbench.workspace.launch_lists import Example
from workbench.workspace.records import Step
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from workbench.agents.agents import Agents

Unprompted = Literal["draft", "repair"]
Request = Literal["reprompt", "ask", "explain", "draft", "repair", "tune", "launches", "grid"]

_REQUESTS: dict[Request, tuple[Role, str]] = {
    "reprompt": ("translator", "Change the port"),
    "ask": ("analyst", "Answer a question"),
    "explain": ("analyst", "Explain the Python"),
    "draft": ("translator", "Draft the Rust"),
    "repair": ("repairer", "Repair the Rust"),
    "tune": ("tuner", "Make the port faster"),
    "launches": ("analyst", "Suggest launches"),
    "grid": ("analyst", "Work out the grid in the launcher"),
}
_at_work: set[Path] = set()


def consult(
    workspace: Workspace, kernel: str, request: Request, text: str, step: Step, job: Job, resume: bool = False
) -> TaskResult:
    """Does what a person asked. A change is kept as the kernel's proposal, and the Rust stays as it is.

    With `resume` it goes on with the same request, if that was stopped.
    """
    required_model(workspace.settings, _REQUESTS[request][0])
    workspace.store(kernel).notice_edits()
    workspace.analyse(kernel, job)
    status = workspace.status(kernel)
    examples, task = examples_of(status), _Task(workspace, status, request, text, step, job)
    subject, checks = (
        subject_of(workspace, status, examples),
        checks_of(workspace, status, examples, task.author, job),
    )
    with task.running(resume) as agents:
        if request == "reprompt":
            result = agents.reprompt(subject, text, checks, job, step)
        elif request == "ask":
            result = agents.ask(subject, text, job, checks)
        elif request == "explain":
            result = agents.explain(subject, job, checks)
        elif request == "tune":
            result = agents.tune(subject, checks, job)
        elif request == "launches":
            result = agents.suggest_launches(subject, checks, job)
        elif request == "grid":
            result = agents.propose_grid(subject, checks, job)
        elif subject.rust is None:
            result = agents.draft(refused(subject, status.message, job), checks, job)
        else:
            result = (agents.draft if request == "draft" else agents.repair)(subject, checks, job)
        task.finish(result)
    if result.launches:
        workspace.add_examples(kernel, result.launches, again=True, author=task.author)
    return result


def stopped_request(workspace: Workspace, kernel: str) -> tuple[Request, AgentTask] | None:
    task = Journal(workspace.store(kernel).layout).unfinished()
    return (task.request, task) if task and task.request in _REQUESTS else None


def unprompted(
    workspace: Workspace,
    status: KernelStatus,
    request: Unprompted,
    examples: Sequence[Example],
    refusal: Unsupported | None,
    job: Job,
    *,
    attended: bool,
) -> list[str]:
    """Has a model draft or repair Rust that nobody has edited, if one is set; returns notes to show."""
    demanded = request == "draft" and refusal is None
    model = workspace.settings.model_for(_REQUESTS[request][0])
    attempt = digest(repr((model, request, status.basis.for_step("generate"))))
    task = _Task(workspace, status, request, "", "generate", job)
    if (attended or not demanded) and (model is None or status.snapshot.record.model_tried == attempt):
        return []
    if task.journal.path in _at_work:  # the engineer has asked the model already
        return []
    subject = subject_of(workspace, status, examples)
    # Its change may be applied unseen, so it leaves the plan alone.
    checks = replace(checks_of(workspace, status, examples, task.author, job), redraft=None, edit_step=None)
    with task.running(resume=True) as agents:
        if request == "draft":
            blank = replace(subject, rust=None, report=None, steps="")
            result = agents.draft(refused(blank, str(refusal), job) if refusal else blank, checks, job)
        else:
            result = agents.repair(subject, checks, job)
        passed = result.proposal is not None and result.proposal.passed
        apply = status.snapshot.rust is None or (passed and (demanded or not attended))
        task.finish(result, apply, tried=attempt if result.usage.reply_tokens else "")
    if result.proposal and not apply:
        return [f"A model's {request} ({result.proposal.report.verdict}) waits for review in the workbench."]
    return [f"The model's {request} did not succeed: {result.problem}"] if result.problem else []


class _Task:
    """One request, with the journal that has each of its steps."""

    def __init__(
        self, workspace: Workspace, status: KernelStatus, request: Request, text: str, step: Step, job: Job
    ) -> None:
        role, title = _REQUESTS[request]
        self._settings, self._status, self._job = workspace.settings, status, job
        self._store, self._title = workspace.store(status.kernel), text.strip() or title
        self.author = Author("model", self._settings.model_for(role) or "model")
        self.journal = Journal(self._store.layout)
        files = status.snapshot
        self._task = AgentTask(request, text, step, self.author.name, files.rust or "", files.plan or "")

    @contextlib.contextmanager
    def running(self, resume: bool) -> Iterator["Agents"]:
        from workbench.agents.agents import Agents  # slow to import, and most runs ask no model

        if self.journal.path in _at_work:
            raise BadInput("The model is still at work on this port.", "Escape stops it.")
        _at_work.add(self.journal.path)
        try:
            self._take_up(resume)
            yield Agents(self._settings, self.journal.notebook(self._task))
        except Cancelled:
            self._bill()
            raise
        except BadInput:  # nothing to go on with
            self._bill()
            self.journal.write(replace(self._task, is_done=not self._task.state.messages))
            raise
        finally:
            _at_work.discard(self.journal.path)

    def finish(self, result: TaskResult, apply: bool = False, tried: str = "") -> None:
        said = self._store, self._status, self.author, self._title, result.turns, result.proposal
        agent_tasks.keep(*said, spent=self._task.state.usage - self._task.billed, apply=apply, tried=tried)
        self.journal.write(replace(self._task, is_done=True))

    def _take_up(self, resume: bool) -> None:
        new, old = self._task, self.journal.unfinished()
        is_same = bool(resume and old and (old.request, old.text) == (new.request, new.text))
        if not (old and is_same and agent_tasks.follow_edits(old, self._status)):
            why = (
                "The same lines were edited meanwhile, so it starts anew."
                if is_same
                else "That task was stopped."
            )
            agent_tasks.set_aside(self._store, self._status, self.journal, why)
            self.journal.begin(new)
            return
        if old.by != new.by:  # another model cannot take up signed thinking
            old.by, old.state.openings, old.state.messages = new.by, [], []
        self._task = old
        for turn in old.state.turns:
            self._job.emit(TurnTaken(turn.speaker, turn.text))

    def _bill(self) -> None:
        task = self._task
        if task.state.usage != task.billed:
            spent, task.billed = task.state.usage - task.billed, task.state.usage
            agent_tasks.keep(self._store, self._status, self.author, self._title, (), spent=spent)
            self.journal.write(task)
