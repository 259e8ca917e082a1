"""Drafts the Rust for one kernel."""

from collections.abc import Mapping, Sequence
from functools import partial

from workbench.base.errors import BadInput, Place, Unsupported
from workbench.base.rustfmt import format_rust
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.translate.choices import (
    Choices,
    Host,
    fixed_arrays,
    fixed_constants,
    free_arrays,
    read_choices,
    with_added_dtypes,
)
from workbench.translate.draft import Draft
from workbench.translate.entries import Decision, EntrySearch, Role, entries_of, leaves, not_ported, roles_of
from workbench.translate.forms import choose_form
from workbench.translate.host.element_types import host_types
from workbench.translate.host.formulas import constant_extents, find_formulas, read_formulas
from workbench.translate.isolation import isolated
from workbench.translate.passes.tuned_accesses import tune_accesses
from workbench.translate.plan import write_plan
from workbench.translate.remarks import remarks_on
from workbench.translate.rust import names
from workbench.translate.rust.auto_launcher import launch_auto
from workbench.translate.rust.formatting import format_lines
from workbench.translate.rust.functions import Line
from workbench.translate.rust.launcher import LauncherPrinter
from workbench.translate.rust.module import print_module
from workbench.translate.rust.tuned_launcher import with_branch
from workbench.translate.shared_types import SharedTypes
from workbench.translate.symbols import Sym
from workbench.translate.tree_verifier import run_pass
from workbench.translate.variants import Variant


def translate(
    facts: KernelFacts, launches: Sequence[Launch], plan: str | None = None, ties_types: bool = True
) -> Draft:
    """`plan` is an earlier draft's, perhaps edited. Raises Unsupported, or BadInput for a faulty plan.

    Without `ties_types`, only the kernel's own operations give arrays one element type.
    """
    launches = [launch for launch in launches if not launch.witness]
    if not launches:
        cause = "there is no launch to take the parameters' types from"
        raise Unsupported(cause, "Give one with --launches.", facts.place)
    return isolated(partial(_translate, facts, launches, plan, ties_types))


def _translate(facts: KernelFacts, launches: Sequence[Launch], plan: str | None, ties_types: bool) -> Draft:
    roles = roles_of(facts, launches)
    choices = read_choices(plan or "", roles)
    try:
        host = host_types(facts, [role.name for role in roles if not role.rust])
        free = free_arrays(choices, roles) if ties_types else []
        types = SharedTypes(with_added_dtypes(choices, launches), host, free)
        found = find_formulas(facts, roles, launches)
        sizes = constant_extents(found, roles)
        port = choose_form(choices, roles, partial(_decide, facts, roles, types, sizes, choices))
        decision = port.decision
        for entry in entries_of(decision):
            run_pass(tune_accesses, entry.function, choices.tuned)
        module = print_module(facts, roles, entries_of(decision), choices.name)
    except RecursionError:
        cause = "an expression or a block is nested too deeply"
        raise Unsupported(cause, "Split it into several statements or helpers.", facts.place) from None
    formulas = found if choices.host == Host() else read_formulas(choices.host, roles, launches)
    launcher = LauncherPrinter(roles, port, module)
    title = f"//! Port of the cuTile Python kernel `{names.comment_text(facts.kernel)}`."
    lines: list[Line] = [(text, None) for text in (title, "", "use tileport_support::launcher::*;", "")]
    lines += module.lines
    lines += [(text, None) for text in ("", *launcher.launch())]
    if formulas.grid and choices.launch_auto:
        plain = partial(_decide, facts, roles, types, sizes, choices, False, {}, True)
        lines += [(text, None) for text in ("", *launch_auto(launcher, formulas, found, plain))]
    rust, line_map = format_lines(lines)
    # The launchers come last, so no line of the map moves.
    for branch in choices.tuned.branches:
        rust = format_rust(with_branch(rust, [role.name for role in roles], branch))
    missing = not_ported(decision)
    settings = write_plan(roles, port, module, choices, formulas, missing, types.fixed())
    remarks = remarks_on(roles, port, choices, formulas, found, types.fixed())
    return Draft(rust, line_map, settings, missing, remarks)


def _decide(
    facts: KernelFacts,
    roles: Sequence[Role],
    types: SharedTypes,
    sizes: Mapping[Sym, Sym],
    choices: Choices,
    is_safe: bool,
    in_place: Mapping[str, str],
    is_plain: bool,
) -> Decision:
    fixed = fixed_constants(choices, roles)
    variant = Variant(types.launches, types.launches)
    for condition in fixed:
        variant = variant.assuming(condition)
    if not variant.launches:
        cause = f"no launch has {' and '.join(map(str, fixed))}, so this port could not be checked"
        raise BadInput(cause, "Add such a launch, or change [constants] in the plan.", Place("plan.toml"))
    dtypes = types.fixed() | fixed_arrays(choices)
    search = EntrySearch(facts, roles, dtypes, types, is_safe, in_place, sizes, is_plain)
    decision = search.decide(variant)
    if not any(entry.variant.launches for entry in entries_of(decision)):
        raise next(leaf for leaf in leaves(decision) if isinstance(leaf, Unsupported))
    for entry in entries_of(decision):
        entry.findings.requirements.update({condition: f"the plan fixes {condition}" for condition in fixed})
    return decision
