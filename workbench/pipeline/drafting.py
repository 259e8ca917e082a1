"""The plan and generate steps: the rules draft, and what a person or a model wrote is never written over."""

import contextlib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

import workbench.translate
from workbench.base import rust_syntax
from workbench.base.errors import Unsupported
from workbench.base.jobs import Job
from workbench.base.text import without_bom
from workbench.model.calls import Call
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.model.operators import KernelUse, OperatorFacts
from workbench.toolchain import glue
from workbench.translate.draft import Draft
from workbench.translate.plan_edits import TUNED_TABLE, plan_value, with_plan_value
from workbench.workspace import records
from workbench.workspace.diffs import merge
from workbench.workspace.files import digest
from workbench.workspace.history import RULES, person
from workbench.workspace.launch_lists import Example, only
from workbench.workspace.layout import Part
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.options import Form
from workbench.workspace.python_lines import host_code_digest
from workbench.workspace.records import Proposal, RulesDraft, draft_inputs, host_formulas, wording_digest
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import KernelStore, Outdated, Snapshot

# Of the other form's speed, or of Python's.
SLOW = 0.97


def run_rules(facts: KernelFacts, launches: Sequence[Launch], plan: str | None) -> Draft:
    from workbench.translate.translator import translate  # an unchanged workspace never needs it

    # Operators convert with the glue, in whatever types their callers give.
    return translate(facts, launches, plan, ties_types=not glue.is_glue(facts.kernel))


def draft_by_rules(status: KernelStatus, examples: Sequence[Example], plan: str | None) -> Draft:
    """Of a kernel or an operator."""
    assert status.facts is not None
    if isinstance(status, OperatorStatus):
        return run_operator_rules(status.facts, only(Call, examples), status.uses, plan)
    return run_rules(status.facts, only(Launch, examples), plan)


def run_operator_rules(
    facts: OperatorFacts, calls: Sequence[Call], uses: Mapping[str, KernelUse], plan: str | None
) -> Draft:
    from workbench.translate.operators.translator import translate_operator

    return translate_operator(facts, [call for call in calls if not call.witness], uses, plan)


def stored_draft(draft: Draft, status: KernelStatus, plan: str | None, plan_file: str) -> RulesDraft:
    """`plan` is what it was drafted from, and `plan_file` the text that the plan will have beside it."""
    facts, files = status.facts, status.snapshot
    assert facts is not None
    inputs = draft_inputs(facts, status.drafted_from, plan)
    made = RulesDraft.of(draft, facts, inputs, _rules_digest(), plan_file)
    earlier = files.draft.host_formulas if files.draft else {}
    return replace(made, host_formulas=earlier if host_formulas(plan) else host_formulas(draft.plan))


def redraft(
    store: KernelStore,
    status: KernelStatus,
    examples: Sequence[Example],
    job: Job,
    *,
    merging: bool,
    form: Form | None = None,
) -> None:
    """Drafts again if what the draft was made from has changed.

    Over edited Rust the new draft becomes a proposal, unless `merging` is set and nothing conflicts.
    A `form` goes into the plan; with `merging`, not into one that somebody has edited.
    Raises Unsupported for the Python, and BadInput for the plan.
    """
    facts, seen = status.facts, status.snapshot
    assert facts is not None
    is_own_plan = is_rules_plan(seen)
    faster = faster_form(status, examples)
    plan = chosen_plan(seen, is_own_plan, form if is_own_plan or not merging else None, faster)
    is_due = _needs_draft(status, draft_inputs(facts, status.drafted_from, plan))
    if not (is_due or (not host_formulas(plan) and _host_changed(status, examples))):
        return
    draft = draft_by_rules(status, examples, plan)
    job.raise_if_cancelled()
    new = stored_draft(draft, status, plan, draft.plan if is_own_plan else plan or "")
    with store.changing() as now:
        if (now.plan, now.launches) != (seen.plan, seen.launches):
            raise Outdated(f"plan or {now.layout.examples}")
        changes: dict[Part, str | None] = {"plan": draft.plan} if is_own_plan else {}
        if not is_own_plan and plan != now.plan:
            store.save(now, {"plan": plan}, f"Choose the {form} form", person())
            raise Outdated("plan")
        if now.rust is None or now.author_of("rust") == "rules":
            changes |= {"rust": new.rust, "draft": records.dump(new)}
            store.save(now, changes | _without_old_merge(now), "Draft the Rust", RULES)
        elif now.draft is None:
            store.save(now, changes, "Write the plan", RULES)
        else:
            _merge_draft(store, now, new, changes, job, merging)


def has_new_inputs(status: KernelStatus) -> bool:
    """Whether the source, the launches or the plan are not those that the rules last drafted from."""
    facts, files = status.facts, status.snapshot
    assert facts is not None
    inputs = draft_inputs(facts, status.drafted_from, chosen_plan(files, is_rules_plan(files)))
    return files.draft is None or files.draft.inputs != inputs


def lacking_change(status: KernelStatus, examples: Sequence[Example]) -> str:
    """Says what to do if the Rust lacks a change of the Python or the plan, which no launch need show."""
    facts, files = status.facts, status.snapshot
    if not (facts and files.draft and files.rust):
        return ""
    if status.merge_waits:
        return "The merge of a new draft waits. Accept or reject it in the workbench, with `d`."
    if _host_changed(status, examples):
        first = "" if is_rules_plan(files) else ", after you have emptied [host] in the plan"
        return f"`launch_auto` no longer follows the host code. Run `tileport port`{first}."
    if status.follows_its_inputs:
        return ""
    try:
        new = draft_by_rules(status, examples, chosen_plan(files, is_rules_plan(files))).rust
    except Unsupported as refusal:
        untouched = status.drafted_by == "rules"
        return f"The Rust was drafted from other Python, and the rules refuse this: {refusal}" * untouched
    if rust_syntax.code_of(merge(files.draft.rust, files.rust, new).text) == rust_syntax.code_of(files.rust):
        return ""
    return "The Python or the plan has changed since the Rust was drafted. Run `tileport port`."


def _host_changed(status: KernelStatus, examples: Sequence[Example]) -> bool:
    """Whether the rules now read other formulas from the host code than `launch_auto` was written from."""
    facts, files, draft = status.facts, status.snapshot, status.snapshot.draft
    if not (facts and draft and (before := draft.host_formulas)):
        return False
    is_same_code = draft.wording == wording_digest(facts) or draft.host_code == host_code_digest(facts)
    if (is_same_code and draft.rules == _rules_digest()) or host_formulas(files.plan) not in ({}, before):
        return False
    if "launch_auto" not in rust_syntax.code_of(files.rust or ""):
        return False
    try:
        now = host_formulas(draft_by_rules(status, examples, None).plan)
    except Unsupported:
        return False
    # Newer rules spell formulas otherwise, so they disturb a port only for a branch that it lacks.
    return bool(_branching(now, before) - _branching(before, before)) if is_same_code else now != before


def _branching(formulas: Mapping[str, Any], among: Mapping[str, Any]) -> set[str]:
    sizes = {name: text for name, text in formulas.get("sizes", {}).items() if name in among.get("sizes", {})}
    return {name for name, text in {**sizes, "": formulas.get("grid")}.items() if " if " in str(text)}


def waiting_draft_note(snapshot: Snapshot) -> tuple[str, ...]:
    if snapshot.proposal and snapshot.proposal.author == "rules":
        return ("The rules have a newer draft. The edited Rust was kept: review the merge in the workbench.",)
    return ()


def _merge_draft(
    store: KernelStore,
    now: Snapshot,
    new: RulesDraft,
    changes: dict[Part, str | None],
    job: Job,
    merging: bool,
) -> None:
    assert now.draft is not None and now.rust is not None
    merged = merge(now.draft.rust, now.rust, new.rust)
    if merged.text == now.rust or (merging and not merged.conflicts):
        changes |= {"rust": merged.text, "draft": records.dump(new), **_without_old_merge(now)}
        subject = "Renew the draft" if merged.text == now.rust else "Merge the new draft into the edited Rust"
        store.save(now, changes, subject, RULES, credit=now.author_of("rust"))
        if merged.text != now.rust:
            job.say("generate", "Merged the new draft into the edited Rust; nothing conflicted.")
    elif now.proposal is None or now.proposal.author == "rules":
        title = "Merge the new draft into the edited Rust"
        proposal = Proposal(
            "rules", "rules", title, now.rust, merged.text, None, new, conflicts=merged.conflicts
        )
        store.save(now, changes | {"proposal": records.dump(proposal)}, "Propose to merge a new draft", RULES)


def _without_old_merge(now: Snapshot) -> dict[Part, str | None]:
    return {"proposal": None} if now.proposal and now.proposal.author == "rules" else {}


def is_rules_plan(snapshot: Snapshot) -> bool:
    return snapshot.plan is None or snapshot.author_of("plan") == "rules"


def follows_speeds(status: KernelStatus) -> bool:
    """Whether the rules are still free to choose the port's form."""
    files = status.snapshot
    is_theirs = files.author_of("rust") == "rules" and is_rules_plan(files) and form_of(files) == "auto"
    return is_theirs and not any(status.steps[step].approved for step in ("plan", "generate", "verify"))


def faster_form(status: KernelStatus, examples: Sequence[Example]) -> Form | None:
    """The form to change to, if one GPU has timed both on one launch. A small loss is worth the safety."""
    own, safe, literal = status.speed, status.speeds.safe, status.speeds.literal
    if not (own and safe and literal and follows_speeds(status)):
        return None
    if (safe.source, safe.launch, safe.device) != (literal.source, literal.launch, literal.device):
        return None
    faster = literal if safe.speedup < SLOW * literal.speedup else safe
    form: Form = "safe" if faster.safe else "literal"
    with contextlib.suppress(Unsupported):
        plan = chosen_plan(status.snapshot, True, form)
        if faster != own and digest(draft_by_rules(status, examples, plan).rust) == faster.rust:
            return form
    return None


def chosen_plan(
    snapshot: Snapshot, is_own_plan: bool, form: Form | None = None, faster: Form | None = None
) -> str | None:
    """Of their own plan the rules keep the forms and the tuned settings, and choose the rest afresh."""
    stored_form = form_of(snapshot)
    if is_own_plan:
        _, table, tuned = (snapshot.plan or "").partition(TUNED_TABLE)
        keys = {
            "form": form or stored_form,
            "faster_form": faster or _stored_faster_form(snapshot.plan or ""),
        }
        lines = (f'{key} = "{value}"' for key, value in keys.items() if value not in (None, "auto"))
        return "\n".join(lines) + table + tuned or None
    if form in (None, stored_form):
        return snapshot.plan
    return with_plan_value(snapshot.plan or "", ("form",), str(form))


def _stored_faster_form(plan: str) -> object:
    # Parsing every plan would slow a `port` that has nothing to do.
    return plan_value(plan, ("faster_form",)) if "faster_form" in plan else None


def form_of(snapshot: Snapshot) -> Form:
    with contextlib.suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(without_bom(snapshot.plan or "")).get("form")
        return next((form for form in get_args(Form) if form == value), "auto")
    return "auto"


def _needs_draft(status: KernelStatus, inputs: str) -> bool:
    files = status.snapshot
    if files.rust is None or files.plan is None:
        return True
    untouched = files.author_of("rust") == "rules"
    if files.draft is None:
        return untouched
    if waiting := files.proposal and files.proposal.author == "rules" and files.proposal:
        return untouched or waiting.base != files.rust or not waiting.draft or waiting.draft.inputs != inputs
    if files.draft.inputs != inputs:
        return True
    # Newer rules or other comments alone do not disturb a port that somebody has edited or approved.
    if not untouched or status.steps["generate"].approved:
        return False
    reworded = status.facts is not None and files.draft.wording != wording_digest(status.facts)
    return files.draft.rules != _rules_digest() or (reworded and not status.steps["plan"].approved)


@cache
def _rules_digest() -> str:
    sources = sorted(Path(workbench.translate.__file__).parent.rglob("*.py"))
    return digest("".join(source.read_text(encoding="utf-8") for source in sources))
