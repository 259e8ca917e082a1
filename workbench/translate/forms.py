"""Chooses between the safe and the literal form, and how a safe launcher takes each array."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from workbench.base.errors import Unsupported
from workbench.model.launches import Launch
from workbench.model.sharing import arrays_in, has_distinct_elements, is_same_array, left_out, share_memory
from workbench.translate.choices import Choices
from workbench.translate.contract.checks import with_checks
from workbench.translate.contract.derivation import contract_of
from workbench.translate.contract.duties import Contract
from workbench.translate.entries import Decision, Role, RustEntry, entries_of, used_when
from workbench.translate.ownership.scopes import Unproved
from workbench.translate.symbols import TRUE, holds
from workbench.translate.tree_walks import accesses_in

# Translates the kernel, safely or not, given the output that each input may be, and with the passes or not.
_Decide = Callable[[bool, Mapping[str, str], bool], Decision]
TIMED = "a GPU has timed both forms"


@dataclass(frozen=True)
class PortForm:
    """A port borrows its `outputs` mutably. A safe one takes `optional` arrays as an `Option`.

    `in_place` names the output that an input is, where the caller leaves it out.
    """

    decision: Decision
    is_safe: bool = False
    outputs: frozenset[str] = frozenset()
    optional: frozenset[str] = frozenset()
    in_place: dict[str, str] = field(default_factory=dict)
    obstacle: Unproved | None = None
    has_safe_form: bool = False
    # What the caller of an unsafe port must see to.
    contract: Contract | None = None

    @property
    def written(self) -> frozenset[str]:
        return _written(entries_of(self.decision))


def choose_form(choices: Choices, roles: Sequence[Role], decide: _Decide) -> PortForm:
    port = _preferred(choices, roles, decide)
    if port.is_safe:
        return port
    entries, is_checked = entries_of(port.decision), choices.form != "literal"
    contract = contract_of(entries_of(decide(False, {}, True)), roles, is_checked)
    if not is_checked:
        # It is asked for to serve all that the Python does, and so any grid, and arrays that overlap.
        return replace(port, contract=contract)
    return replace(port, outputs=_unshared(entries, roles), contract=with_checks(contract, entries, roles))


def _written(entries: Sequence[RustEntry]) -> frozenset[str]:
    accesses = (access for entry in entries for access in accesses_in(entry.function.body))
    return frozenset(access.array for access in accesses if access.writes and access.array)


def _unshared(entries: Sequence[RustEntry], roles: Sequence[Role]) -> frozenset[str]:
    """The written arrays that have a buffer to themselves in every launch."""
    found = _written(entries).intersection(role.name for role in roles if role.kind == "array")
    for launch in (launch for entry in entries for launch in entry.variant.launches):
        buffers = [(name, spec) for name, value in launch.args.items() for spec in arrays_in(value)]
        users = Counter(spec.buffer for _, spec in buffers)
        found -= {name for name, spec in buffers if users[spec.buffer] > 1 or not has_distinct_elements(spec)}
    return found


def _preferred(choices: Choices, roles: Sequence[Role], decide: _Decide) -> PortForm:
    form, literal = choices.form, decide(False, {}, False)
    if form == "literal":
        return PortForm(literal)
    try:
        safe = _safe_port(roles, entries_of(literal), decide)
    except Unproved as obstacle:
        if form == "safe":
            next_step = 'Take the literal form, with `--form literal` or `form = "literal"` in the plan.'
            raise Unsupported(f"there is no safe form: {obstacle.cause}", next_step, obstacle.place) from None
        return PortForm(literal, obstacle=obstacle)
    costs = [entry.ownership.cost for entry in entries_of(safe.decision) if entry.ownership]
    cost = None if choices.faster_form else next(filter(None, costs), None)
    if choices.faster_form == "literal":
        cost = Unproved(TIMED)
    return PortForm(literal, obstacle=cost, has_safe_form=True) if cost and form == "auto" else safe


def _safe_port(roles: Sequence[Role], literal: Sequence[RustEntry], decide: _Decide) -> PortForm:
    outputs = _written(literal)
    uses = [(launch, _used(entry, launch)) for entry in literal for launch in entry.variant.launches]
    in_place: dict[str, str] = {}
    for launch, used in uses:
        for name, output in itertools.product(used, sorted(outputs.intersection(used))):
            if name != output and share_memory(launch.args[name], launch.args[output]):
                is_merged = name not in outputs and is_same_array(launch.args[name], launch.args[output])
                if not is_merged or in_place.setdefault(name, output) != output:
                    cause = f"in one launch, `{name}` overlaps the output `{output}`"
                    raise Unproved(cause, literal[0].function.place, is_plain=True)
    try:
        decision = decide(True, in_place, False)
    except RecursionError:
        raise Unproved("an index is computed in too many steps", literal[0].function.place) from None
    if sum(len(entry.variant.launches) for entry in entries_of(decision)) < len(uses):
        raise Unproved("the safe form would not serve every launch", literal[0].function.place, is_plain=True)
    arrays = (role.name for role in roles if role.kind == "array")
    optional = frozenset(
        name for name in arrays if any(used_when(entry, name) != TRUE for entry in entries_of(decision))
    )
    if any(role.kind == "list" for role in roles):
        cause = "the arrays of a list are reached through raw pointers"
        raise Unproved(cause, literal[0].function.place, is_plain=True)
    for entry in entries_of(decision):
        for name in sorted((outputs | optional).intersection(entry.findings.uses)):
            if not entry.variant.rank(name):
                cause = f"`{name}` has rank 0, which a safe launcher takes only as a plain input"
                raise Unproved(cause, entry.function.place, is_plain=True)
    for launch, used in uses:
        if lost := left_out(launch.args, outputs, optional).intersection(used) - in_place.keys():
            cause = f"in one launch, `{min(lost)}` also stands in for an output that is not used"
            raise Unproved(cause, literal[0].function.place, is_plain=True)
    return PortForm(decision, True, outputs, optional, in_place)


def _used(entry: RustEntry, launch: Launch) -> list[str]:
    return [name for name in entry.findings.uses if holds(used_when(entry, name), launch)]
