"""Choosing between the safe and the literal form of a port, and measuring what each costs."""

import contextlib

from workbench.base.errors import BadInput, TileportError
from workbench.base.jobs import Job
from workbench.pipeline.checks import Depth, judge_rust, launches_of
from workbench.pipeline.drafting import run_rules
from workbench.translate.plan_edits import with_plan_value
from workbench.workspace.history import person
from workbench.workspace.options import Form
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import Outdated
from workbench.workspace.workspace import Workspace

_KEY = ("form",)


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
    status = _analysed(workspace, kernel, job)
    assert status.facts is not None
    launches, notes = launches_of(status), []
    for form in ("safe", "literal"):
        job.say("gpu", f"Timing the {form} form.")
        try:
            plan = with_plan_value(status.snapshot.plan or "", _KEY, form)
            rust = run_rules(status.facts, launches, plan).rust
        except TileportError as refusal:
            notes.append(f"There is no {form} form: {refusal}")
            continue
        report = judge_rust(workspace, status, launches, Depth(timing=True), job, rust)
        if speed := status.speed_from(report, rust):
            workspace.store(kernel).keep_speed(speed)
        else:
            notes.append(f"The {form} form was not timed; its verdict is {report.verdict}. {report.message}")
    return "\n".join([*notes, "t shows the timings."])


def _analysed(workspace: Workspace, kernel: str, job: Job) -> KernelStatus:
    workspace.analyse(kernel, job)
    status = workspace.status(kernel)
    if not launches_of(status):
        raise BadInput("This kernel has no launch to draft from.", "L adds one.")
    return status
