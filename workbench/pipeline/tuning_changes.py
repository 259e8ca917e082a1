"""Turns the tuner's settings into a change of the plan, and of the Rust with it."""

import contextlib
from collections.abc import Mapping
from dataclasses import asdict, replace

from pydantic import ValidationError

from workbench.base.errors import BadInput, Unsupported
from workbench.base.rustfmt import Unformattable, format_rust
from workbench.base.text import saved_like
from workbench.model.launches import ArraySpec, Launch
from workbench.pipeline.checks import launches_of
from workbench.pipeline.drafting import chosen_plan, is_rules_plan, lacking_change, run_rules, stored_draft
from workbench.runner.tuning.candidates import Candidate
from workbench.runner.tuning.stencil import ENTRY_HINTS
from workbench.translate.plan_edits import plan_value, with_plan_value, with_tuned_table
from workbench.translate.rust.tuned_launcher import with_branch
from workbench.translate.tuned_settings import BranchCondition, TunedBranch, TunedSettings
from workbench.workspace.diffs import merge
from workbench.workspace.records import Proposal
from workbench.workspace.status import KernelStatus

TUNER = "tuner"
_WORD_END = "\x1f\n"


def tuned_change(status: KernelStatus, launch: Launch, won: Candidate, arch: str, note: str) -> Proposal:
    """Not yet checked. Raises Unsupported or BadInput if these settings cannot be written."""
    facts, files, launches = status.facts, status.snapshot, launches_of(status)
    assert facts is not None and files.rust is not None
    if lack := lacking_change(status, launches):
        raise BadInput(lack)
    accesses = {k: v for k, v in asdict(won.hints).items() if v is not None and k not in ENTRY_HINTS}
    try:
        branch = _branch(launch, [each.name for each in facts.parameters if each.constant], won, arch, note)
        old = TunedSettings.model_validate(plan_value(files.plan or "", ["tuned"]) or {})
        branches = [*(each for each in old.branches if each.when != branch.when), branch]
        tuned = TunedSettings.model_validate(dict(old) | accesses | {"branches": branches})
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"`{first['loc'][0]}`: {first['msg']}") from None

    plan, by_rules, draft = with_tuned_table(files.plan or "", tuned), is_rules_plan(files), None
    chosen, mine = chosen_plan(files.changed({"plan": plan}), by_rules), saved_like("\n", files.rust)
    is_edited = status.drafted_by != "rules"
    rust = _with_accesses(status, accesses) if accesses and is_edited else mine
    rust = with_branch(rust, list(launch.args), branch)
    # The rules may refuse a kernel that somebody has ported by hand.
    with contextlib.suppress(Unsupported):
        new = run_rules(facts, launches, chosen)
        plan = new.plan if by_rules else plan
        draft = files.draft and stored_draft(new, status, chosen, plan)
        rust = rust if is_edited else new.rust
    # A person's own layout is not the tuner's to change.
    with contextlib.suppress(Unformattable):
        rust = format_rust(rust) if format_rust(mine) == mine else rust
    proposal = Proposal("person", TUNER, f"Tune for {arch}", files.rust, saved_like(files.rust, rust))
    return replace(proposal, plan=plan, draft=draft, basis=status.basis, plan_by_rules=by_rules)


def can_tune_accesses(status: KernelStatus) -> bool:
    """Whether a winner's latency and TMA could be written into this Rust."""
    with contextlib.suppress(Unsupported, BadInput):
        if status.drafted_by != "rules":
            _with_accesses(status, {"latency": 9, "load_tma": False, "store_tma": False})
        return True
    return False


def _branch(launch: Launch, constants: list[str], won: Candidate, arch: str, note: str) -> TunedBranch:
    """Hints hold for a compiled kernel. Other sizes are known to be right only for the very launch."""
    arrays = {name: value for name, value in launch.args.items() if isinstance(value, ArraySpec)}
    numbers = {name: value for name, value in launch.args.items() if isinstance(value, int)}
    sizes, grid = dict(won.tiling.sizes), None if won.tiling.grid == launch.grid else won.tiling.grid
    if not sizes.keys() <= numbers.keys():
        raise Unsupported("it sets something that is no whole number of the launch")
    is_resized = bool(sizes or grid)
    when = BranchCondition(
        arch=arch,
        grid=launch.grid if is_resized else None,
        dtypes={name: array.dtype for name, array in arrays.items()},
        shapes={name: array.shape for name, array in arrays.items() if is_resized},
        values={name: value for name, value in numbers.items() if is_resized or name in constants},
    )
    hints = {name: getattr(won.hints, name) for name in ENTRY_HINTS}
    return TunedBranch(note=note, when=when, grid=grid, sizes=sizes, **hints)


def _with_accesses(status: KernelStatus, accesses: Mapping[str, int]) -> str:
    """The edited Rust, merged with what these settings change in the rules' draft.

    The base is drafted afresh, or the port would also take whatever has changed in the rules.
    """
    facts, files = status.facts, status.snapshot
    assert facts is not None
    plan = chosen_plan(files, is_rules_plan(files)) or ""
    changed = plan
    for key, value in accesses.items():
        changed = with_plan_value(changed, ("tuned", key), value)
    base, incoming = (run_rules(facts, launches_of(status), each).rust for each in (plan, changed))
    # Word by word, so that an edit of the line beside a load is no conflict.
    texts = base, saved_like(base, files.rust or ""), incoming
    merged = merge(*(text.replace(" ", f" {_WORD_END}").replace(")", f"{_WORD_END})") for text in texts))
    if merged.conflicts:
        raise Unsupported("its loads or stores are not the rules' own, so set their latency and TMA by hand")
    return merged.text.replace(_WORD_END, "")
