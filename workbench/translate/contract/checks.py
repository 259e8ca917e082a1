"""Takes out of a contract what the launcher can check, without refusing what a wrapper may rely on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.model.launches import Launch
from workbench.translate.conditions import follows
from workbench.translate.contract.duties import (
    Contract,
    Duty,
    Extent,
    Fits,
    InRange,
    OneBlock,
    Positive,
    Room,
)
from workbench.translate.contract.ledger import extent_of, rounded_up
from workbench.translate.entries import Role, RustEntry, used_when
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import Poly, multiples
from workbench.translate.spans import CHECKED
from workbench.translate.symbols import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Sym,
    all_of,
    any_of,
    apply,
    choose,
    holds,
    negate,
)

_MEASURES = ("extent_of", "stride_of", "size_of")
_LONGEST_SHAPE = 50
_Checkable = OneBlock | Positive | Room | Extent | Fits


def with_checks(contract: Contract, entries: Sequence[RustEntry], roles: Sequence[Role]) -> Contract:
    """Adds the checks to the requirements of `entries`, and gives what is left to the caller."""
    checker = _Checker(contract, entries, {role.name: role for role in roles})
    checked = {duty: when for duty, when in contract.duties.items() if checker.takes(duty, when)}
    for duty, when in checked.items():
        # A lone block meets no other, but it has no use for an index that overflows.
        if isinstance(duty, Fits) and _counts_blocks(when) and checker.takes(duty, TRUE):
            checked[duty] = TRUE if all(each.op != "param" for each in when.walk()) else when
    order = {role.name: at for at, role in enumerate(roles)}
    checks: dict[Sym, str] = {}
    # Signs come before bounds, so that a refusal names the cause and not what follows from it.
    for duty in sorted(checked, key=lambda each: _place(each, order)):
        if not isinstance(duty, Extent):
            checks.setdefault(*checker.check(duty, checked[duty]))
            continue
        when = checked[duty]
        alike = [
            each
            for each in checked
            if isinstance(each, Extent) and (each.array, checked[each]) == (duty.array, when)
        ]
        claims = all_of([checker.check(each, TRUE)[0] for each in alike])
        checks[any_of([negate(when), claims])] = _too_small(alike, contract.ranks[duty.array])
    for entry in entries:
        entry.findings.requirements |= checks | entry.findings.requirements
    left = {duty: when for duty, when in contract.duties.items() if duty not in checked}
    return replace(contract, duties=left, checked=checked)


def _place(duty: Duty, order: Mapping[str, int]) -> tuple[int, int]:
    match duty:
        case Positive():
            return 1, order.get(duty.value.name, 0)
        case Room():
            return 2, not duty.array
        case Extent():
            return 3, order[duty.array]
        case Fits():
            return 4, order[duty.array]
    return 0, 0


def _too_small(extents: Sequence[Extent], rank: int) -> str:
    array, sizes = extents[0].array, {each.axis: str(_factored(each.least)) for each in extents}
    if len(sizes) < len(extents) or sum(map(len, sizes.values())) > _LONGEST_SHAPE:
        return f"{array} is too small for the grid and the sizes"
    rank = max(rank, *((axis or 0) + 1 for axis in sizes))
    if rank == 1:
        return (
            f"{array} must not be empty" if sizes[0] == "1" else f"{array} must be at least {sizes[0]} long"
        )
    return f"{array} must have at least the shape [{', '.join(sizes.get(axis, '_') for axis in range(rank))}]"


class _Checker:
    def __init__(self, contract: Contract, entries: Sequence[RustEntry], roles: Mapping[str, Role]) -> None:
        self.duties, self.entries, self.roles = contract.duties, entries, roles
        self.launches = [launch for entry in entries for launch in entry.variant.launches]

    def takes(self, duty: Duty, when: Sym) -> bool:
        if not isinstance(duty, _Checkable) or not self._is_needed(duty):
            return False
        condition, _ = self.check(duty, when)
        steps = [
            apply("fits", each) for each in condition.walk() if each.op in CHECKED and each.kind == "int"
        ]
        return (
            all(self._is_at_hand(part, TRUE) for part in when.walk())
            and all(self._is_at_hand(part, when) for part in condition.walk())
            and all(holds(each, launch) for each in (condition, *steps) for launch in self.launches)
        )

    def check(self, duty: Duty, when: Sym) -> tuple[Sym, str]:
        """The condition, and what a refusal says. An array's extents share one message."""
        excuses, reason = [negate(when)], ""
        match duty:
            case OneBlock(axis):
                claim, reason = apply("eq", ranges.blocks(axis).sym, ONE), f"grid[{axis}] must be 1"
            case Fits(array, end):
                claim, reason = apply("fits", _factored(end)), f"an index into {array} would overflow i32"
            case Positive(value, or_zero=True):
                claim, reason = apply("ge", value, ZERO), f"{value} must not be negative"
            case Positive(value):
                claim, reason = apply("gt", value, ZERO), f"{value} must be positive"
            case Extent(array, axis, least):
                extent = extent_of(array, axis).sym
                is_past = least.number is None and len((least - 1).terms) < len(least.terms)
                relation, bound = ("gt", _factored(least - 1)) if is_past else ("ge", _factored(least))
                claim = apply(relation, extent, bound)
            case Room(array, slack):
                high = Poly(frozenset(each for each in slack.terms if each[1] > 0))
                large, small = _factored(high), _factored(high - slack)
                claim = apply("le", small, large) if _counts_blocks(small) else apply("ge", large, small)
                relation = "most" if claim.op == "le" else "least"
                reason = f"{claim.args[0]} must be at {relation} {claim.args[1]}"
                reason = f"{reason}, or blocks would overlap in {array}" if array else reason
                if self._spares_lone_block(duty) and not _counts_blocks(when):
                    axes = (axis for axis in range(3) if self.duties.get(OneBlock(axis)) != TRUE)
                    excuses.append(all_of([apply("eq", ranges.blocks(axis).sym, ONE) for axis in axes]))
        return any_of([*excuses, claim]), reason

    def _is_needed(self, duty: _Checkable) -> bool:
        match duty:
            case Positive(value):
                is_refused = all(self._refuses_zero(value, each) for each in self.launches)
                return duty.is_needed or is_refused
            case Room(_, slack) if not (_counts_blocks(slack.sym) or self._spares_lone_block(duty)):
                # A single row may have any stride, and a stride is seldom a constant.
                parts = (self.roles.get(part.name) for part in slack.sym.walk() if part.name)
                return duty.is_needed and all(not role or role.kind == "constant" for role in parts)
        return isinstance(duty, OneBlock | Fits) or duty.is_needed

    def _spares_lone_block(self, room: Room) -> bool:
        """One block meets no other. But a bound on an index may rest on the same condition."""
        has_bounds = any(isinstance(duty, Extent) for duty in self.duties)
        return bool(room.array) and not has_bounds and not _counts_blocks(room.slack.sym)

    def _refuses_zero(self, value: Sym, launch: Launch) -> bool:
        if value.op != "param":
            return False
        emptied = replace(launch, args={**launch.args, value.name: 0})
        return not any(holds(all_of(list(each.findings.requirements)), emptied) for each in self.entries)

    def _is_at_hand(self, part: Sym, when: Sym) -> bool:
        """Whether the launcher can read it. It measures an array only once it has checked its rank."""
        if part.op not in _MEASURES:
            return part.op != "length_of" and (part.op != "param" or self.roles[part.name].rust != "i64")
        return self.roles[part.name].kind == "array" and all(
            follows(when, tuple(entry.variant.assumed)) is False
            or (
                part.name in entry.findings.uses
                and follows(used_when(entry, part.name), (when,))
                and all(axis.value < min(entry.variant.given_ranks(part.name)) for axis in part.args)
            )
            for entry in self.entries
        )


def _counts_blocks(sym: Sym) -> bool:
    return any(part.op == "blocks" for part in sym.walk())


def _factored(poly: Poly) -> Sym:
    """With the commonest factor taken out, which saves checked steps."""
    counts = Counter(each for term, _ in poly.terms for each, _ in term if isinstance(each, Sym))
    common = min(counts, key=lambda each: (-counts[each], str(each)), default=None)
    if common is None or counts[common] < 2:
        return _with_ceilings(poly.sym)
    inner = multiples(poly, Poly.of(common))
    product, rest = apply("mul", _factored(inner), _with_ceilings(common)), poly - inner * Poly.of(common)
    if not rest:
        return product
    return (
        apply("sub", product, _factored(rest * -1))
        if rest.sign < 0
        else apply("add", product, _factored(rest))
    )


def _with_ceilings(sym: Sym) -> Sym:
    sym = rounded_up(sym)
    return sym if sym.name else replace(sym, args=tuple(map(_with_ceilings, sym.args)))


def in_terms_of(contract: Contract, values: Mapping[Sym, Sym]) -> Contract:
    """For a caller that leaves `values` to formulas: sizes of the grid, and parameters."""

    def sym(old: Sym) -> Sym:
        if old in values:
            return sym(values[old])
        if old.name or not old.args:
            return old
        args = [sym(arg) for arg in old.args]
        if old.op in ("and", "or"):
            return all_of(args) if old.op == "and" else any_of(args)
        try:
            return choose(*args) if old.op == "if" else apply(old.op, *args)
        except (ArithmeticError, TypeError, ValueError):
            return replace(old, args=tuple(args))

    def poly(old: Poly) -> Poly:
        return Poly.of(sym(old.sym))

    duties: dict[Duty, Sym] = {}
    for duty, when in contract.duties.items():
        slack = None
        match duty:
            case OneBlock(axis):
                duty = Room("grid", slack := poly(ranges.blocks(axis) * -1 + 1))
            case Positive(value):
                duty, slack = replace(duty, value=sym(value)), poly(Poly.of(value) - int(not duty.or_zero))
            case Fits():
                duty = replace(duty, bound=poly(duty.bound))
            case Room():
                duty = replace(duty, slack=(slack := poly(duty.slack)))
            case Extent(array, axis, least):
                duty, slack = replace(duty, least=poly(least)), extent_of(array, axis) - poly(least)
            case InRange():
                duty = replace(duty, size=poly(duty.size))
        is_met = slack is not None and slack.number is not None and slack.number >= 0
        if not is_met and sym(when) != FALSE:
            duties[duty] = any_of([duties.get(duty, FALSE), sym(when)])
    return replace(contract, duties=duties, patterns={})
