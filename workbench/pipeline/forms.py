"""Choosing between the safe and the literal form of a port, and measuring what each costs."""

import contextlib

from workbench.base.errors import BadInput, TileportError, Unsupported
from workbench.base.jobs import Job
from workbench.pipeline.checks import Depth, judge_rust, launches_of
from workbench.pipeline.drafting import SLOW, faster_form, follows_speeds, run_rules
from workbench.translate.plan_edits import with_plan_value
from workbench.workspace.history import person
from workbench.workspace.options import Form
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import Outdated
from workbench.workspace.workspace import Workspace

_KEY = ("form",)
_FORMS: tuple[Form, ...] = ("safe", "literal")


def choose_form(workspace: Workspace, kernel: str, job: Job, form: Form) -> str:
    """Sets the plan's key, from which the Rust is drafted again. A form that the rules refuse is not set."""
    status = _analysed(workspace, kernel, job)
    assert status.facts is not None
    launches, before = launches_of(status), status.snapshot.plan or ""
    plan = with_plan_value(before, _KEY, form)
    draft = run_rules(status.facts, launches, plan)
    # The plan's comments describe the old form. They are renewed unless somebody wrote some of them.
    with contextlib.suppress(TileportError):
        by_rules = status.snapshot.author_of("plan") == "rules"
        if by_rules or run_rules(status.facts, launches, before).plan == before:
            plan = draft.plan
    job.raise_if_cancelled()
    store = workspace.store(kernel)
    with store.changing() as now:
        if (now.plan or "") != before:
            raise Outdated("plan")
        store.save(now, {"plan": plan}, f"Choose the {form} form", person())
    return ""


def time_forms(workspace: Workspace, kernel: str, job: Job) -> str:
    """Times the rules' draft in each form, and keeps the speeds. No file of the port changes."""
    status, notes = _analysed(workspace, kernel, job), []
    for form in _FORMS:
        job.say("gpu", f"Timing the {form} form.")
        try:
            notes.append(_time_form(workspace, status, form, job))
        except (Unsupported, BadInput) as refusal:
            notes.append(f"There is no {form} form: {refusal}")
    return "\n".join([*filter(None, notes), "t shows the timings."])


def time_other_form(workspace: Workspace, status: KernelStatus, job: Job) -> list[str]:
    """Where `auto` may have chosen badly: for a slow safe port, or a literal one. Gives advice."""
    speed = status.speed
    if not (speed and status.facts and follows_speeds(status)) or (speed.safe and speed.speedup >= SLOW):
        return []
    launches = launches_of(status)
    with contextlib.suppress(Unsupported):
        _time_form(workspace, status, "literal" if speed.safe else "safe", job)
    form = faster_form(workspace.status(status.kernel), launches)
    return [f"{status.kernel}: the {form} form is the better one. `tileport port` takes it."] if form else []


def _time_form(workspace: Workspace, status: KernelStatus, form: Form, job: Job) -> str:
    """Says why, if it was not timed."""
    assert status.facts is not None
    launches = launches_of(status)
    rust = run_rules(status.facts, launches, with_plan_value(status.snapshot.plan or "", _KEY, form)).rust
    report = judge_rust(workspace, status, launches, Depth(timing=True), job, rust)
    if speed := status.speed_from(report, rust):
        workspace.store(status.kernel).keep_speed(speed)
    return (
        "" if speed else f"The {form} form was not timed; its verdict is {report.verdict}. {report.message}"
    )


def _analysed(workspace: Workspace, kernel: str, job: Job) -> KernelStatus:
    workspace.analyse(kernel, job)
    status = workspace.status(kernel)
    if not launches_of(status):
        raise BadInput("This kernel has no launch to draft from.", "L adds one.")
    return status
