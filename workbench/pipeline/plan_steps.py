"""What a person or a model does to one numbered step of a plan. Only a person approves or skips one."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.agents.secrets import redact
from workbench.base.errors import BadInput
from workbench.base.text import without_bom
from workbench.model.plans import PlanStep, Wording
from workbench.translate.plan_edits import with_plan_value
from workbench.workspace import records
from workbench.workspace.history import Author, person
from workbench.workspace.plan.findings import CHECK
from workbench.workspace.plan.kernel_steps import GRID
from workbench.workspace.plan.steps import step_digest, steps_by_rules, steps_of
from workbench.workspace.status import KernelStatus
from workbench.workspace.step_notes import ADDED, StepNote, StepNotes
from workbench.workspace.store import KernelStore, Outdated, Snapshot
from workbench.workspace.workspace import Workspace

MOST_ADDED = 12
LONGEST_TITLE = 100
LONGEST_WORDING = 4000

_LABELLED = re.compile(r"(choice|risk):\s*(.*)", re.IGNORECASE)


@dataclass
class _Plan:
    """A plan as it is now, while its files are held."""

    store: KernelStore
    files: Snapshot
    status: KernelStatus
    steps: Sequence[PlanStep]

    def numbered(self, number: int) -> PlanStep:
        if not 1 <= number <= len(self.steps):
            raise BadInput(f"There is no step {number}.", f"The steps are 1 to {len(self.steps)}.")
        return self.steps[number - 1]

    def as_shown(self, shown: PlanStep) -> PlanStep:
        now = next((step for step in self.steps if step.key == shown.key), None)
        if now is None or (now.title, now.what, now.remarks) != (shown.title, shown.what, shown.remarks):
            raise Outdated("step")
        return now

    def note(self, step: PlanStep) -> StepNote:
        return self.files.step_notes.of(step.key)

    def save(self, step: PlanStep, note: StepNote, verb: str, author: Author) -> None:
        notes = self.files.step_notes.with_note(step.key, note)
        subject = f"{verb} step {step.number}: {note.wording.title or step.title}"
        self.store.save(self.files, {"steps": stored(notes)}, subject, author)

    def set_launch_auto(self, wanted: bool, subject: str) -> None:
        settings = with_plan_value(self.files.plan or "", ("launch_auto",), wanted)
        self.store.save(self.files, {"plan": settings}, subject, person())


def stored(notes: StepNotes) -> str | None:
    return records.dump(notes) if notes.notes else None


def approve(workspace: Workspace, shown: KernelStatus, step: PlanStep) -> None:
    with _changing(workspace, shown.kernel) as plan:
        now = plan.as_shown(step)
        if (decided_on := step_digest(now, plan.status)) != step_digest(step, shown):
            raise Outdated("source")
        note = replace(plan.note(now), decision="approved", decided_on=decided_on, awaits=False)
        plan.save(now, note, "Approve", person())


def skip(workspace: Workspace, name: str, step: PlanStep) -> str:
    """Takes a skipped step up again. Returns what that means for the Rust."""
    with _changing(workspace, name) as plan:
        now = plan.as_shown(step)
        if now.key == CHECK:
            raise BadInput("The check cannot be skipped.", "To approve a port that fails it, give a reason.")
        if now.key == GRID and not records.wants_launch_auto(plan.files.plan):
            plan.set_launch_auto(True, f"Take up step {now.number}: Work out the grid")
            return "The Rust is drafted again, with `launch_auto`."
        if now.review == "skipped":
            plan.save(now, replace(plan.note(now), decision="", decided_on=""), "Take up", person())
            return f"Step {now.number} is no longer skipped."
        draft = plan.files.draft
        if now.key == GRID and now.rust and draft and "launch_auto" in draft.rust:
            plan.set_launch_auto(False, f"Skip step {now.number}: {now.title}")
            return "Skipped: the Rust is drafted again, without `launch_auto`."
        plan.save(now, replace(plan.note(now), decision="skipped", decided_on=""), "Skip", person())
        rest = " Its Rust stays, and is still checked." * bool(now.rust)
        return f"Step {now.number} is skipped: it needs no review, and a model is told to leave it.{rest}"


def revise(workspace: Workspace, name: str, author: Author, number: int, wording: Wording) -> None:
    """The rules' risks stay, and their choices unless a model gives some. Other words make it work to do."""
    with _changing(workspace, name) as plan:
        _reword(plan, plan.numbered(number), wording, author)


def add(
    workspace: Workspace,
    name: str,
    author: Author,
    wording: Wording,
    after: int | None = None,
    lines: Sequence[int] = (),
) -> int:
    """Returns its number. It comes before the check; `lines` are in the file of the kernel or operator."""
    with _changing(workspace, name) as plan:
        facts, notes = plan.status.facts, plan.files.step_notes.notes
        assert facts is not None
        if not (wording := _checked(wording, plan.status)).title:
            raise BadInput("A new step needs a title.")
        numbers = [int(key.removeprefix(ADDED)) for key in notes if re.fullmatch(rf"{ADDED}\d+", key)]
        if len(numbers) >= MOST_ADDED:
            raise BadInput(f"A plan has at most {MOST_ADDED} added steps.", "Revise or remove one.")
        count = facts.files[facts.place.file].count("\n") + 1
        if not all(1 <= line <= count for line in lines):
            raise BadInput(f"The Python file has the lines 1 to {count}.")
        last = plan.steps[-2]
        before = last if after is None else min(plan.numbered(after), last, key=lambda step: step.number)
        module = facts.functions[facts.entry].module
        places = tuple((module, line) for line in sorted(set(lines)))
        note = StepNote(wording, author.kind, is_to_do=True, awaits=True, after=before.key, lines=places)
        step = PlanStep(f"{ADDED}{max(numbers, default=0) + 1}", "", "", number=before.number + 1)
        plan.save(step, note, "Add", author)
        return step.number


def finish(workspace: Workspace, name: str, author: Author, number: int, is_done: bool = True) -> None:
    """Ticks off a step that somebody has written. The checks alone give the state of the rules' steps."""
    with _changing(workspace, name) as plan:
        step = plan.numbered(number)
        if step.author == "rules":
            raise BadInput(f"The checks give the state of step {number}, which the rules wrote.")
        note = replace(plan.note(step), is_to_do=not is_done)
        plan.save(step, note, "Finish" if is_done else "Reopen", author)


def withdraw(workspace: Workspace, name: str, author: Author, number: int) -> None:
    """Removes an added step, or brings back the rules' words."""
    with _changing(workspace, name) as plan:
        _withdraw(plan, plan.numbered(number), author)


def editable_text(step: PlanStep, files: Snapshot) -> str:
    words = files.step_notes.of(step.key).wording
    labelled = [*(f"Choice: {each}" for each in words.choices), *(f"Risk: {each}" for each in words.risks)]
    return "\n\n".join(filter(None, [step.title, step.what, "\n".join(labelled)])) + "\n"


def save_edit(workspace: Workspace, name: str, key: str, base: str, text: str) -> None:
    """Its first line is the title. With no text at all, what was written of the step is withdrawn."""
    with _changing(workspace, name) as plan:
        step = next((each for each in plan.steps if each.key == key), None)
        if step is None:
            raise BadInput(
                "This step is no longer in the plan.", "Copy what you need, and add a step with +."
            )
        if (now := _wording_in(editable_text(step, plan.files))) == (wording := _wording_in(text)):
            return
        if _wording_in(base) not in (now, Wording()):
            raise Outdated("step")
        if wording == Wording():
            _withdraw(plan, step, person())
        else:
            _reword(plan, step, wording, person())


@contextlib.contextmanager
def _changing(workspace: Workspace, name: str) -> Iterator[_Plan]:
    store = workspace.store(name)
    if workspace.status(name).facts is None:
        workspace.analyse(name)
    with store.changing() as files:
        status = workspace.status(name)
        yield _Plan(store, files, status, steps_of(status))


def _reword(plan: _Plan, step: PlanStep, wording: Wording, author: Author) -> None:
    note, new = plan.note(step), _checked(wording, plan.status)
    new = replace(new, title=new.title or note.wording.title, what=new.what or note.wording.what)
    has_other_words = (new.title or step.title, new.what or step.what) != (step.title, step.what)
    kind = author.kind
    if author.kind == "model":
        _refuse_skipped(step)
        if note.author == "person":
            if has_other_words:
                raise BadInput(f"The engineer worded step {step.number}.", "Add choices or risks, or a step.")
            kept, kind = note.wording, note.author
            choices, risks = (*kept.choices, *new.choices), (*kept.risks, *new.risks)
            joined = replace(kept, choices=tuple(dict.fromkeys(choices)), risks=tuple(dict.fromkeys(risks)))
            new = _checked(joined, plan.status)
    by_rules = next((each for each in steps_by_rules(plan.status) if each.key == step.key), None)
    worded = replace(
        note,
        wording=new,
        author=kind,
        worded_on=step_digest(by_rules, plan.status) if by_rules else "",
        is_to_do=note.is_to_do or has_other_words,
        was_approved=note.was_approved or (step.author != "rules" and step.review == "approved"),
        awaits=True,
        decision="",
        decided_on="",
    )
    plan.save(step, worded, "Revise", author)


def _withdraw(plan: _Plan, step: PlanStep, author: Author) -> None:
    if step.author == "rules":
        raise BadInput(f"Step {step.number} is as the rules wrote it.", "It can be skipped, but not removed.")
    if author.kind == "model":
        _refuse_skipped(step)
        if step.author == "person" or step.review == "approved" or plan.note(step).was_approved:
            raise BadInput(f"The engineer has worded or approved step {step.number}, so it stays.")
    plan.save(step, StepNote(), "Withdraw", author)


def _refuse_skipped(step: PlanStep) -> None:
    if step.review == "skipped":
        raise BadInput(f"The engineer has skipped step {step.number}.", "Leave it as it is.")


def _checked(wording: Wording, status: KernelStatus) -> Wording:
    """Fit for a file that goes into the user's repository."""
    size = sum(map(len, (wording.title, wording.what, *wording.choices, *wording.risks)))
    if len(wording.title) > LONGEST_TITLE or size > LONGEST_WORDING:
        limits = f"{LONGEST_TITLE} characters in its title, and {LONGEST_WORDING:,} in all"
        raise BadInput(f"A step has at most {limits}.", "Shorten it, or make two.")

    def line(text: str) -> str:
        return status.without_paths(redact(" ".join(text.encode(errors="replace").decode().split())))

    def lines(texts: Sequence[str]) -> tuple[str, ...]:
        return tuple(filter(None, map(line, texts)))

    what = "\n".join(lines(wording.what.split("\n")))
    return Wording(line(wording.title), what, lines(wording.choices), lines(wording.risks))


def _wording_in(text: str) -> Wording:
    lines = [" ".join(line.split()) for line in without_bom(text).split("\n") if line.strip()]
    found: dict[str, list[str]] = {"": [], "choice": [], "risk": []}
    for line in lines[1:]:
        label = _LABELLED.fullmatch(line)
        found[label[1].lower() if label else ""].append(label[2] if label else line)
    return Wording("".join(lines[:1]), "\n".join(found[""]), tuple(found["choice"]), tuple(found["risk"]))
