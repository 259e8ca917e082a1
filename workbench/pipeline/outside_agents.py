"""Carries out the calls of an agent that is not tileport's own, with the loop's tools and limits.

Its working copy is in the journal, so each call stands alone, whichever process serves it.
"""

import contextlib
import json
import re
from dataclasses import dataclass, replace

from pydantic import Field

from workbench.agents.agents import proposal_turn
from workbench.agents.conversation import Turn
from workbench.agents.desk import BEYOND_THE_AGENT, Desk
from workbench.agents.provider import count_tokens
from workbench.agents.replies import Setback
from workbench.agents.secrets import redact
from workbench.agents.tools import toolbox
from workbench.agents.tools.tool import Tool
from workbench.agents.tools.toolbox import CORRECTION, ToolResult, call_tool, describe_call
from workbench.agents.tools.trying import Ask, findings
from workbench.agents.usage import Usage
from workbench.base.errors import BadInput, TileportError
from workbench.base.jobs import Job, Speaker, TurnTaken
from workbench.base.text import saved_like
from workbench.pipeline import agent_tasks
from workbench.pipeline.agent_subjects import checks_of, refused, subject_of
from workbench.pipeline.checks import examples_of
from workbench.workspace.history import Author
from workbench.workspace.journal import AgentTask, Journal
from workbench.workspace.plan.overview import overview
from workbench.workspace.records import Proposal
from workbench.workspace.workspace import Workspace

_CONFLICT = "The engineer has changed the lines that you had changed, so your working copy is now their file."
_NOBODY_TO_ASK = "No workbench is open. Ask the engineer in your own conversation."


class ListUnits(Tool):
    """Names the workspace's kernels and operators in the order of work, each with its verdict."""

    name = "list_units"


class Propose(Tool):
    """Checks your working copy once more and, if it passes, offers it to the engineer. That ends the task."""

    name = "propose"
    summary: str = Field(min_length=1, max_length=4000)
    """What you changed and why. Its first line is the title."""

    def run(self, desk: Desk) -> str:
        if not desk.is_changed:
            raise Setback("Your working copy has no change to propose.")
        if (report := desk.check()).verdict not in ("passed", *BEYOND_THE_AGENT):
            raise Setback(f"Not proposed, since it does not pass.\n{findings(desk, report)}")
        return f"Proposed, with the verdict {report.verdict}. The engineer reviews it in the workbench."


UNIT_TOOLS: toolbox.Tools = (*toolbox.ALL, Propose)
OFFERED: toolbox.Tools = (ListUnits, *UNIT_TOOLS)


@dataclass(frozen=True)
class OutsideCall:
    """`session` is the same for all calls of one connection."""

    agent: str
    session: str
    tool: str
    unit: str
    arguments: dict[str, object]

    @property
    def author(self) -> Author:
        return Author("model", re.sub(r"[^\w. -]", "", self.agent).strip()[:40] or "an outside agent")


def serve(workspace: Workspace, call: OutsideCall, job: Job) -> ToolResult:
    """Raises TileportError for a fault of the workspace or the set-up."""
    if call.tool == ListUnits.name:
        return ToolResult(redact(_units(workspace, job)))
    if call.unit not in workspace.register.manifest.units:
        raise BadInput(f"`unit` must be a name that `list_units` gives, which {call.unit!r} is not.")
    return _Visit(workspace, call, job).carry_out()


def _units(workspace: Workspace, job: Job) -> str:
    """With no message of the checks, since one may show the contents of an array."""
    statuses, lines = {}, []
    for name in workspace.register.manifest.units:
        with contextlib.suppress(TileportError):  # `show` says why
            workspace.recall(name, job)
        with contextlib.suppress(TileportError):
            statuses[name] = workspace.status(name)
    for task in overview(statuses.values()):
        status = statuses[task.name]
        notes = [f"{status.snapshot.layout.noun}, {status.verdict}"]
        notes += ["has unsafe code"] * (status.verdict == "passed" and not status.report.safe)
        notes += [f"waits for {', '.join(task.waits_for)}"] * bool(task.waits_for)
        lines.append(f"{task.name} [{task.phase}] {'; '.join(notes)}")
    return "\n".join(lines)


class _Visit:
    def __init__(self, workspace: Workspace, call: OutsideCall, job: Job) -> None:
        self._settings, self._call, self._job = workspace.settings, call, job
        self._store = workspace.store(call.unit)
        self._store.notice_edits()
        workspace.analyse(call.unit, job)
        self._status = status = workspace.status(call.unit)
        self._journal = Journal(self._store.layout, outside=True)
        self._task, self._news = self._take_up()
        examples = examples_of(status)
        subject = subject_of(workspace, status, examples)
        if subject.rust is None:
            subject = refused(replace(subject, report=None), status.message, job)
        self._desk = Desk(subject, checks_of(workspace, status, examples, call.author, job), job)
        self._desk.restore(self._task.state.rust, self._task.state.plan)

    def carry_out(self) -> ToolResult:
        call, state, desk, steering = self._call, self._task.state, self._desk, self._job.steering
        arguments = json.dumps(call.arguments)
        described = describe_call(call.tool, arguments)
        limit = self._limit_reached()
        if limit and call.tool != Propose.name and not steering.has_words:
            return ToolResult(limit, is_error=True)
        steering.wait_before(described, self._job.raise_if_cancelled)
        if words := steering.take_words():
            self._say("engineer", words)
            state.usage = Usage()
            result = ToolResult(redact(f"{CORRECTION} {words}\n\nYour call was not run."), is_error=True)
        else:
            self._say("call", described)
            result = self._run(arguments)
            self._say("result", result.brief)
            state.usage += Usage(count_tokens(result.text), steps=1)
        result = replace(result, text=f"{self._news}\n\n{result.text}".strip())
        if call.tool == Propose.name and not result.is_error:
            self._propose()
        elif limit and not words:
            return result
        state.rust = None if desk.rust == desk.start else desk.rust
        state.plan = None if desk.plan == desk.subject.plan else desk.plan
        self._journal.write(self._task)
        self._journal.log_sent(f"to {call.author.name}, for {described}", result.text)
        return result

    def _run(self, arguments: str) -> ToolResult:
        call, waiting = self._call, self._status.snapshot.proposal
        if call.tool == Ask.name and not self._job.steering.is_attended:
            return ToolResult(_NOBODY_TO_ASK, is_error=True)
        if call.tool == Propose.name and waiting and Author(waiting.author, waiting.name) != call.author:
            cause = f"A proposal by {waiting.name} waits. The engineer must accept or reject that first."
            return ToolResult(cause, is_error=True)
        if call.tool == Propose.name and waiting and self._has_proposed(waiting):
            return ToolResult("You have proposed this already. It waits for the engineer.", is_error=True)
        return call_tool(UNIT_TOOLS, self._desk, call.tool, arguments)

    def _has_proposed(self, waiting: Proposal) -> bool:
        desk = self._desk
        offered = desk.subject.rust or "", desk.rust, desk.plan, self._status.basis
        return (waiting.base, waiting.rust, waiting.plan or desk.subject.plan, waiting.basis) == offered

    def _propose(self) -> None:
        summary, change = redact(str(self._call.arguments["summary"])).strip(), self._desk.change()
        turns = [
            *self._task.state.turns[:-2],
            Turn("model", summary),
            proposal_turn(self._desk.subject, change),
        ]
        title = summary.partition("\n")[0]
        agent_tasks.keep(self._store, self._status, self._call.author, title, turns, change)
        self._task.is_done = True

    def _take_up(self) -> tuple[AgentTask, str]:
        """The task, and what the agent must be told of it."""
        call, files, old = self._call, self._status.snapshot, self._journal.read()
        new = AgentTask(
            "", "", "generate", call.author.name, files.rust or "", files.plan or "", session=call.session
        )
        if old and old.is_done:
            # It goes on from its own proposal, and within the same limits, for as long as that waits.
            if files.proposal and files.proposal.rust == saved_like(old.rust, old.state.rust or ""):
                old.state, old.is_done = replace(old.state, turns=[]), False
            else:
                old = None
        if old is None or (old.session != call.session and old.state.rust is None):
            return self._journal.begin(new), ""
        was_edited = old.rust != new.rust
        if not agent_tasks.follow_edits(old, self._status):
            agent_tasks.set_aside(
                self._store, self._status, self._journal, "The same lines were edited meanwhile."
            )
            return self._journal.begin(new), _CONFLICT
        if old.session != call.session:
            old.by, old.session, old.state.usage = new.by, call.session, Usage()
        return old, agent_tasks.MERGED * was_edited

    def _limit_reached(self) -> str:
        usage, settings = self._task.state.usage, self._settings
        if usage.steps < settings.max_steps and usage.tokens < settings.max_tokens:
            return ""
        name = "max_steps" if usage.steps >= settings.max_steps else "max_tokens"
        return (
            f"Not run: this task has reached {name} = {getattr(settings, name):,}. You can still `propose`. "
            "Else stop, and tell the engineer, who can let you go on by a message in the workbench."
        )

    def _say(self, speaker: Speaker, text: str) -> None:
        self._task.state.turns.append(Turn(speaker, redact(text)))
        self._job.emit(TurnTaken(speaker, redact(text)))
