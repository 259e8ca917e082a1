"""Reads approvals and drafts that version 0.1 bound to the whole text of the Python files."""

from dataclasses import replace

from workbench.model.facts import KernelFacts
from workbench.workspace import records
from workbench.workspace.files import digest
from workbench.workspace.layout import Part
from workbench.workspace.records import Basis, RulesDraft, source_digest
from workbench.workspace.store import Snapshot


def rebound(snapshot: Snapshot, facts: KernelFacts) -> dict[Part, str | None]:
    """The stored files that are about these very Python files, bound to their code and values instead."""
    old, changes = _old_source_digest(facts), dict[Part, str | None]()
    basis = Basis(source_digest(facts), digest(snapshot.launches), digest(snapshot.plan))
    plans = (None, 'form = "safe"', 'form = "literal"', snapshot.plan)
    drafted_from = {digest(repr((old, snapshot.launches, plan))): plan for plan in plans}

    def renewed(draft: RulesDraft | None) -> RulesDraft | None:
        if draft is None or draft.inputs not in drafted_from:
            return draft
        inputs = records.draft_inputs(facts, snapshot.launches, drafted_from[draft.inputs])
        traced = records.host_formulas(snapshot.plan) if snapshot.author_of("plan") == "rules" else {}
        return replace(draft.made_from(facts, inputs, basis.plan), host_formulas=traced)

    if (draft := renewed(snapshot.draft)) != snapshot.draft:
        changes["draft"] = records.dump(draft)
    if (proposal := snapshot.proposal) and (draft := renewed(proposal.draft)) != proposal.draft:
        changes["proposal"] = records.dump(replace(proposal, draft=draft))
    parts: tuple[Part, ...] = ("record", "proposal")
    for part in parts:
        if old in (text := changes.get(part, snapshot.texts[part]) or ""):
            changes[part] = text.replace(old, basis.source)
    return changes


def _old_source_digest(facts: KernelFacts) -> str:
    """This hashes the `repr` of the classes in the facts, which must keep their names and fields."""
    functions = [
        (function.module, function.name, sorted(function.names.items()), sorted(function.defaults.items()))
        for function in facts.functions.values()
    ]
    files, structure = sorted(facts.files.values()), sorted(facts.structure.items())
    return digest(repr((files, sorted(map(repr, functions)), facts.hints, *structure)))
