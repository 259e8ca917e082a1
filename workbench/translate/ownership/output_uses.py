"""The accesses to one output, and the conditions that a proof about them hands to the launcher."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from workbench.model.launches import Launch
from workbench.translate import symbols
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership import ranges
from workbench.translate.ownership.integer_facts import Number, anything
from workbench.translate.ownership.polynomials import ONE, ZERO, Atom, Poly, divide, on_host
from workbench.translate.ownership.scopes import Unproved
from workbench.translate.ownership.survey import OperationSite, Survey
from workbench.translate.symbols import TRUE, Sym, all_of, any_of, holds, known, negate
from workbench.translate.tree import Op

_SCALING = ("mul", "floordiv", "min")


@dataclass(frozen=True, eq=False)
class Index:
    """An access's index along one axis of the array. It counts tiles of `size`, which is 1 for lanes.

    `position` is the axis of the tile. `turn` counts the rounds of a loop that steps over `lap` blocks.
    """

    op: Op
    number: Number
    size: Poly
    position: int
    turn: Atom | None = None
    lap: Poly = ZERO

    @property
    def dropped(self) -> list[Atom]:
        return [*ranges.block_ids(self.number.poly), *([self.turn] if self.turn else [])]

    @property
    def block(self) -> Poly:
        """Where the block's share starts, in elements."""
        poly = self.number.poly
        return (poly - poly.without(ranges.block_ids(poly))) * self.size

    @property
    def local(self) -> Poly:
        return self.number.poly.without(self.dropped)


@dataclass(frozen=True, eq=False)
class OutputUse:
    """An access to an output: a load, a store, or a gather's or scatter's `at`. `facts` take in its mask."""

    op: Op
    site: OperationSite
    facts: tuple[Poly, ...]
    indices: tuple[Index, ...]

    @property
    def is_tile(self) -> bool:
        return self.op.code != Opcode.AT

    @property
    def sizes(self) -> set[Sym]:
        """The tile's sizes and what they are multiples or fractions of, none of which is negative."""
        return {sym for size in self.op.shape or self.op.args[-2].shape for sym in _scaled_in(size)}


def _scaled_in(size: Sym) -> list[Sym]:
    parts = size.args if size.op in _SCALING else ()
    return [size, *(sym for part in parts for sym in _scaled_in(part))]


def use_of(access: Op, found: Survey) -> OutputUse:
    site, op = found.sites[access], access
    facts = site.facts
    if access.code in (Opcode.LOAD, Opcode.STORE):
        parts, shape = op.args[1].args, op.args[2].shape if op.code == Opcode.STORE else op.shape
        order = op.options.get("axes") or range(len(parts))
        positions = [list(order).index(axis) for axis in range(len(parts))]
        axes = [(parts[position], Poly.of(shape[position]), position) for position in positions]
    else:
        op = access.args[0]
        if op.code == Opcode.MASKED:
            op, facts = op.args[0], facts + found.numbers[op.args[1]].if_true
        if op.code != Opcode.AT:
            raise Unproved("an output is read with a tile as its padding", site.place)
        axes = [(part, ONE, position) for position, part in enumerate(op.args[1:])]
    indices = (_index(part, found.numbers[part], size, position) for part, size, position in axes)
    return OutputUse(op, site, facts, tuple(indices))


def with_a_whole_axis(uses: Sequence[OutputUse]) -> Iterator[list[OutputUse]]:
    """The accesses with nothing known of one index, as if it were loaded.

    The block that owns row `bid` may then touch `[bid, bid]`, since it gets the whole row.
    """

    def blurred(use: OutputUse, axis: int) -> OutputUse:
        indices = list(use.indices)
        indices[axis] = replace(indices[axis], number=anything(indices[axis].op), turn=None, lap=ZERO)
        return replace(use, indices=tuple(indices))

    for axis in reversed(range(len(uses[0].indices))):
        if any(use.indices[axis].block for use in uses):
            yield [blurred(use, axis) for use in uses]


def _index(op: Op, number: Number, size: Poly, position: int) -> Index:
    ids = ranges.block_ids(number.poly)
    share = number.poly.coefficient(ids[0]) if len(ids) == 1 else None
    for atom in sorted(number.poly.atoms, key=lambda each: each.age):
        lap = share and atom.kind == "counter" and divide(number.poly.coefficient(atom) or ZERO, share)
        if lap and lap != ONE and lap.sign > 0:
            return Index(op, number, size, position, atom, lap)
    return Index(op, number, size, position)


@dataclass
class LauncherConditions:
    """What the launcher must check, with the reasons. Each is tried on the launches as it is added."""

    launches: Sequence[Launch]
    needs: dict[Sym, str] = field(default_factory=dict)

    def copy(self) -> "LauncherConditions":
        return LauncherConditions(self.launches, dict(self.needs))

    def reaching(self, sites: Sequence[OperationSite]) -> list[Launch]:
        return [launch for launch in self.launches if holds(_reached(sites), launch)]

    def require(self, condition: Sym, reason: str, sites: Sequence[OperationSite]) -> None:
        needed = any_of([negate(_reached(sites)), condition])
        if condition == symbols.FALSE or not all(holds(needed, launch) for launch in self.launches):
            raise Unproved(f"{reason}, and that does not hold for every launch", sites[0].place)
        if needed != TRUE:
            self.needs.setdefault(needed, reason)

    def require_bounded(self, poly: Poly, use: OutputUse, piece: Poly) -> None:
        """What the bounds of `poly` rest on. The launcher refuses an empty `piece` anyway."""
        scales = [sym for sym in _scaled_in(piece.sym) if sym.op not in _SCALING]
        unsure = [sym for sym in scales if not ranges.is_natural(sym, use.sizes)]
        # Two negative factors would give a positive piece.
        naturals = {*use.sizes, piece.sym, *(unsure if len(unsure) == 1 else ())}
        for sym in sorted(ranges.multipliers(poly, use.facts), key=str):
            if not ranges.is_natural(sym, naturals):
                at_least_zero = symbols.apply("ge", sym, symbols.ZERO)
                self.require(at_least_zero, f"{sym} must not be negative", [use.site])


def _reached(sites: Sequence[OperationSite]) -> Sym:
    """What the ways to these sites have in common."""
    return all_of([term for term in sites[0].path if all(term in site.path for site in sites)])


def equal(left: Poly, right: Poly) -> Sym:
    gap = (left - right).number
    return symbols.apply("eq", left.sym, right.sym) if gap is None else known(gap == 0)


def at_most(poly: Poly, limit: Poly, use: OutputUse | None = None, alike: bool = False) -> Sym:
    """A condition on the launch under which `poly` never exceeds `limit` where `use` stands.

    One that could hold only if a size were zero is left out: a launch meets it by chance.
    """
    options = []
    for bound in ranges.most(poly, use.facts if use else (), alike):
        gap = limit - bound
        if gap.sign < 0:
            continue
        is_settled = gap.sign > 0 or not gap
        if is_settled and all(ranges.is_natural(sym, use.sizes if use else ()) for sym in gap.syms):
            return TRUE
        options.append(_briefly(bound, limit, use.sizes if use else set()))
    return any_of(options[:2])


def _briefly(bound: Poly, limit: Poly, sizes: set[Sym]) -> Sym:
    """`bound <= limit`. Whole tiles hold a length just if they hold that length rounded up to tiles."""
    for count in (sym for sym in bound.syms if sym.op in ("cdiv", "floordiv") and sym.args[1] in sizes):
        length, size = map(Poly.of, count.args)
        if bound == Poly.of(count) * size and divide(limit, size):
            bound = length if count.op == "cdiv" else length - size + 1
            if limit == on_host("floordiv", bound, size) * size:
                return equal(on_host("mod", bound, size), ZERO)
            break
    if limit.number is not None and len((bound + 1).terms) < len(bound.terms):
        bound, limit = bound + 1, limit + 1
    return symbols.apply("le", bound.sym, limit.sym)
