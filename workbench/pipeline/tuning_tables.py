"""Tunes an operator: its Python's own searches run on a GPU, and their winners fill the port's table."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from workbench.base.errors import Unsupported
from workbench.base.jobs import Job
from workbench.gpu.interface import Gpu
from workbench.gpu.results import StoredResults
from workbench.model.calls import Call, Search
from workbench.pipeline import review
from workbench.pipeline.checks import Depth, calls_of, check_options, judge_rust
from workbench.pipeline.drafting import (
    chosen_plan,
    draft_by_rules,
    is_rules_plan,
    lacking_change,
    stored_draft,
)
from workbench.pipeline.operators_on_gpu import cases_of, library_for
from workbench.pipeline.tuning import is_the_tuners
from workbench.pipeline.tuning_changes import TUNER
from workbench.runner.device.operator_runs import OperatorCase
from workbench.source.launch_files import format_calls
from workbench.tune.report import TunedTable
from workbench.workspace.diffs import merge
from workbench.workspace.launch_lists import with_calls_replaced
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.records import Proposal
from workbench.workspace.workspace import Workspace


def search_cases(
    workspace: Workspace, status: OperatorStatus, calls: Sequence[Call]
) -> dict[int, OperatorCase]:
    """By the calls' positions. A guessed call has no size that is worth tuning for."""
    if status.verdict != "passed" or status.is_incidental or ".tuned(" not in (status.snapshot.rust or ""):
        return {}
    cases = cases_of(status, calls, check_options(workspace, status, Depth()))
    return {at: replace(case, searches=True) for at, case in cases.items() if not case.call.guessed}


def tune_table(
    workspace: Workspace, status: OperatorStatus, calls: Sequence[Call], gpu: Gpu, job: Job
) -> TunedTable | None:
    """None for an operator without a search, and for results whose bundle did not ask for this one's."""
    cases = search_cases(workspace, status, calls)
    if not cases or (isinstance(gpu, StoredResults) and all(c.key not in gpu.called for c in cases.values())):
        return None
    library = partial(library_for, workspace, status, status.report, True, job)
    outcomes = gpu.operator([*cases.values()], library, workspace.loader.python, workspace.toolchain, job)
    won, changed, troubles = list[Search](), list[tuple[Call, Call]](), list[str]()
    for at, outcome in zip(cases, outcomes, strict=True):
        if outcome.searches is None:
            troubles.append(f"call {at} was not searched: {outcome.message}")
            continue
        won += outcome.searches
        searches = (*(each for each in calls[at].searches if each.arch != gpu.device.arch), *outcome.searches)
        if set(searches) != set(calls[at].searches):
            changed.append((calls[at], replace(calls[at], searches=searches)))
    table = TunedTable(gpu.device, tuple(won), "; ".join(troubles[:1]))
    if not (won and changed):
        return table
    offer = _proposal(workspace, status, changed, gpu.device.arch, Job(stop=job.stop))
    if isinstance(offer, str):
        return replace(table, message="; ".join([*troubles[:1], offer]))
    before, after = (text.splitlines(keepends=True) for text in (offer.base, offer.rust))
    diff = "".join(difflib.unified_diff(before, after, f"a/{status.rust}", f"b/{status.rust}"))
    table = replace(table, diff=diff)
    review.offer(workspace, status.kernel, replace(offer, message="\n".join(table.describe())))
    return table


def _proposal(
    workspace: Workspace, status: OperatorStatus, changed: Sequence[tuple[Call, Call]], arch: str, job: Job
) -> Proposal | str:
    """One that has passed the check on the CPU, or else the reason for none."""
    # As it is stored, whichever calls were benched.
    status = workspace.operator_status(status.kernel)
    files = status.snapshot
    if files.proposal and not is_the_tuners(files.proposal):
        return "another proposal waits for review"
    if not (files.rust and files.draft):
        return "the rules did not draft this Rust, so the table cannot be written into it"
    if lack := lacking_change(status, calls_of(status)):
        return lack
    records = tuple((_record(old), _record(new)) for old, new in changed)
    after = replace(status, snapshot=files.changed({"launches": with_calls_replaced(files, records)}))
    calls, plan = calls_of(after), chosen_plan(files, is_rules_plan(files))
    try:
        draft = draft_by_rules(after, calls, plan)
    except Unsupported as refusal:
        return f"the rules refuse these calls: {refusal.cause}"
    merged = merge(files.draft.rust, files.rust, draft.rust)
    if merged.conflicts:
        return "the new table conflicts with the edits of the Rust"
    if merged.text == files.rust:
        return "the winners change nothing in the Rust"
    report = judge_rust(workspace, after, calls, Depth(), job, merged.text)
    if report.verdict != "passed":
        return f"the Rust with the new table did not pass: {report.message}"
    stored = stored_draft(draft, after, plan, files.plan or "")
    proposal = Proposal("person", TUNER, f"Tune for {arch}", files.rust, merged.text, draft=stored)
    return replace(proposal, verdict=report.verdict, basis=status.basis, calls=records)


def _record(call: Call) -> str:
    return format_calls([replace(call, source=None)])
