"""Derives the contract of an unsafe launcher from the accesses of its entries."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.translate.contract.duties import (
    Contract,
    Duty,
    Extent,
    InRange,
    Inside,
    NoRace,
    OneBlock,
    Pattern,
    Positive,
    Promise,
)
from workbench.translate.contract.ledger import Ledger, Unsolved, extent_of, rounded_up
from workbench.translate.contract.overflows import keep_exact, keep_fitting
from workbench.translate.contract.reaches import Index, Reach, Reaches
from workbench.translate.contract.separation import Separator, depends_on_block, keep_in_order
from workbench.translate.contract.tidying import either, tidied
from workbench.translate.entries import Role, RustEntry
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import ONE, Atom, Poly
from workbench.translate.ownership.survey import Survey, survey
from workbench.translate.passes.dead_code import remove_dead_code
from workbench.translate.symbols import FALSE, TRUE, ZERO, Sym, all_of, any_of, apply, holds, known, negate
from workbench.translate.tree import Op, Set
from workbench.translate.tree_walks import ops_in, ops_of

_MOST_FORKS = 2
_PROMISES = {Opcode.ASSUME: Promise("assume"), Opcode.INSERT: Promise("insert")}


def contract_of(entries: Sequence[RustEntry], roles: Sequence[Role], is_checked: bool) -> Contract:
    """`entries` are as they were evaluated, and of no use afterwards."""
    try:
        return _derived(entries, roles, is_checked)
    except RecursionError:
        return Contract(dict.fromkeys([Promise("general"), *_PROMISES.values()], TRUE))


def _derived(entries: Sequence[RustEntry], roles: Sequence[Role], is_checked: bool) -> Contract:
    own: list[dict[Duty, Sym]] = []
    patterns: dict[str, list[Pattern]] = {}
    walked: list[set[tuple[str, str]]] = []
    reaches: list[Reach] = []
    for entry in entries:
        paths: dict[Duty, list[Sym]] = {}
        for case, found in surveys(entry, roles):
            deriver = _Deriver(entry, case, found)
            for duty, path in deriver.duties():
                paths.setdefault(duty, []).append(path)
            reaches += deriver.reaches.all
            walked.append(set(deriver.walked_lists()))
            for array, more in deriver.patterns.items():
                patterns[array] = list(dict.fromkeys([*patterns.get(array, []), *more]))
        own.append({duty: either(ways) for duty, ways in paths.items()})
    duties: dict[Duty, Sym] = {}
    launches = [launch for entry in entries for launch in entry.variant.launches]
    for duty in dict.fromkeys(duty for each in own for duty in each):
        ways = [each.get(duty, FALSE) for each in own]
        if len(set(ways)) > 1:
            ways = [all_of([*each.variant.assumed, way]) for each, way in zip(entries, ways, strict=True)]
        is_always_met = isinstance(duty, Positive) and all(
            holds(apply("gt", duty.value, ZERO), launch) for launch in launches
        )
        duties[duty] = TRUE if is_always_met or isinstance(duty, Promise) else either(ways)
    lists = []
    for name, other in sorted(set.intersection(*walked)):
        if duties.pop(Extent(name, None, extent_of(other, None)), None):
            lists.append((name, other))
    unsolved = {duty.array for duty in duties if isinstance(duty, NoRace)}
    ranks = {name: rank for entry in entries for name, rank in entry.variant.ranks.items()}
    return Contract(
        tidied(duties, set.intersection(*map(_sizes, entries)), launches, is_checked),
        {array: each for array, each in patterns.items() if array not in unsolved},
        {role.name: ranks[role.name] for role in roles if role.kind == "array" and role.name in ranks},
        lists,
        frozenset({each.array for each in reaches} - {each.array for each in reaches if not each.is_atomic}),
        all(each.is_direct and not each.is_tile and each.unchecked_when == FALSE for each in reaches),
    )


def _sizes(entry: RustEntry) -> set[Sym]:
    return {each.args[0] for each in entry.findings.requirements if each.op == "is_power_of_2"}


def surveys(entry: RustEntry, roles: Sequence[Role]) -> Iterator[tuple[Sym, Survey]]:
    """One for each case of the constants on which an index or a mask depends."""
    integers = {role.name: role.sym for role in roles if role.rust in ("i32", "i64")}
    scalars = {var: integers[name] for var, name in entry.origins.items() if name in integers}
    remove_dead_code(entry.function)
    first = survey(entry.function, scalars)
    forks = list(dict.fromkeys(first.forks))[:_MOST_FORKS]
    for case in itertools.product(*((fork, negate(fork)) for fork in forks)):
        found = replace(survey(entry.function, scalars, case), steps=first.steps) if case else first
        yield all_of(list(case)), found


class _Deriver:
    """The duties of one entry, in one `case` of its constants."""

    def __init__(self, entry: RustEntry, case: Sym, found: Survey) -> None:
        self.entry, self.case, self.found = entry, case, found
        self.reaches = Reaches(entry.function, found)
        self.patterns: dict[str, list[Pattern]] = {}
        self._ledgers: list[tuple[Sym, Ledger]] = []

    def duties(self) -> Iterator[tuple[Duty, Sym]]:
        for array in dict.fromkeys(each.array for each in self.reaches.all if each.writes):
            self._separate(array, [each for each in self.reaches.all if each.array == array])
        for reach in self.reaches.all:
            self._bound(reach)
        for op in self.found.sites:
            self._other(op)
        for step, site in self.found.steps:
            self._ledger(all_of(list(site.path))).duties += map(Positive, _parameters(step))
        return ((duty, when) for when, ledger in self._ledgers for duty in ledger.duties)

    def walked_lists(self) -> Iterator[tuple[str, str]]:
        """Each list of which the kernel always takes as many items as another has, with that other."""
        body = self.entry.function.body
        if any(op.code == Opcode.RETURN for op in ops_in(body)):
            return
        for counter, loop in self.found.loops.items():
            if loop.statement in body and not loop.start and loop.step == ONE and loop.stop.on_host:
                items = (op for each in loop.statement.body if isinstance(each, Set) for op in ops_of(each))
                for op in (op for op in items if op.code == Opcode.LIST_ITEM):
                    if loop.stop.sym.op == "length_of" and self.reaches.poly(op.args[1]) == Poly.of(counter):
                        yield op.args[0].dtype.name, loop.stop.sym.name

    def _ledger(self, path: Sym, sees_all: bool = True) -> Ledger:
        when = all_of([self.case, path])
        launches = [launch for launch in self.entry.variant.launches if holds(when, launch)]
        self._ledgers.append((when, Ledger(launches, _sizes(self.entry), sees_all)))
        return self._ledgers[-1][1]

    def _separate(self, array: str, uses: Sequence[Reach]) -> None:
        if all(use.is_atomic for use in uses):
            return
        writes = [use for use in uses if use.writes]
        path = either([use.path for use in writes])
        asked = sorted({op.options["axis"] for op in self.found.sites if op.code == Opcode.BID})
        has_atomics, ledger = any(use.is_atomic for use in uses), self._ledger(path)
        if self.reaches.can_wait:
            # Blocks may share an element by turns, so no condition that keeps them apart is needed.
            ledger.duties.append(self._no_race(array, uses, has_atomics=True))
            return
        is_repeated = True
        with ledger.attempt():
            # Blocks that differ only along an axis that the kernel ignores do the same.
            for axis in sorted({0, 1, 2}.difference(asked)):
                ledger.add(OneBlock(axis), ONE - ranges.blocks(axis))
            is_repeated = False
        if not (asked or is_repeated):
            return
        # A launch of one block may pass anything for a stride.
        several = any_of([apply("gt", ranges.blocks(axis).sym, known(1)) for axis in asked])
        for when in () if is_repeated else (path, all_of([path, several])):
            own = self._ledger(when, all(self.reaches.sees_all(use, use.indices) for use in uses))
            with own.attempt():
                if own.launches or not ledger.launches:
                    Separator(array, uses, self.reaches, asked, own).separate()
                    for use in uses:
                        self._keep_told(array, use, when)
                    self.patterns[array] = [_pattern(use) for use in writes]
                    return
        if has_atomics:
            ledger.duties.clear()
        for step in (each for use in writes for each in self.reaches.grid_steps(use)):
            with ledger.attempt():
                ledger.require([step], array)
        ledger.duties.append(self._no_race(array, uses, has_atomics))

    def _keep_told(self, array: str, use: Reach, when: Sym) -> None:
        """An index tells its block only if it has not wrapped. `_bound` sees to all but checked lanes."""
        for index in use.indices:
            found = self.reaches.lookup(index.poly)
            own, poly = (found[0], found[0].indices[0].poly) if found else (use, index.poly)
            path = all_of([when, own.path, negate(own.unchecked_when)])
            if own.is_tile or path == FALSE or not depends_on_block(poly):
                continue
            ledger, poly = self._ledger(path), _with_remainders(poly)
            keep_fitting(ledger, array, poly, own.facts)
            keep_exact(ledger, self.reaches, array, poly, own.facts)

    def _no_race(self, array: str, uses: Sequence[Reach], has_atomics: bool) -> NoRace:
        writes = [use for use in uses if use.writes]
        indices = (self.reaches.variable(each.op) for use in writes for each in use.indices)
        sources = tuple(sorted({source for each in indices for source in each.sources}))
        return NoRace(array, sources, len(writes) < len(uses), has_atomics)

    def _bound(self, reach: Reach) -> None:
        """A bounds check clips a tile only if that begins inside the array."""
        cases = {True: reach.unchecked_when, False: negate(reach.unchecked_when) if reach.is_tile else FALSE}
        for is_whole, when in cases.items():
            if (path := all_of([reach.path, when])) == FALSE:
                continue
            if not reach.is_direct:
                inside = Inside(
                    reach.array, "offset" if not reach.is_tile else "tile" if is_whole else "start"
                )
                self._ledger(path).duties.append(inside)
            elif self.entry.variant.rank(reach.array):
                for axis, index in enumerate(reach.indices):
                    ledger = self._ledger(path, self.reaches.sees_all(reach, [index]))
                    self._keep_inside(ledger, reach.array, axis, index, reach.facts, is_whole)

    def _keep_inside(
        self,
        ledger: Ledger,
        array: str,
        axis: int | None,
        index: Index,
        facts: Sequence[Poly],
        is_whole: bool,
    ) -> None:
        extent = extent_of(array, axis)
        index = replace(index, poly=_with_remainders(index.poly))
        with ledger.attempt():
            ledger.require((each * -1 for each in ledger.most(index.poly * -1, facts)), "")
            keep_in_order(ledger, self.reaches, "")
            keep_exact(ledger, self.reaches, array, index.poly, facts)
            lasts = sorted(ledger.most(index.poly, facts), key=lambda each: each.length)
            if any(extent in _ends(last + 1, index.size, is_whole) for last in lasts):
                return
            ways = (_ends(last + 1, index.size, is_whole) for last in lasts)
            firsts = (next((end for end in way if ledger.is_met(extent - end)), None) for way in ways)
            if not (met := [end for end in firsts if end is not None]):
                raise Unsolved
            # An array is as long as the size that its tiles are counted from, however the blocks share them.
            is_size = ledger.sees_all and index.size != ONE and met[0].sym.op == "param"
            # Nor does it excuse a short array that a tile may cover less than the mask allows.
            ends = [end for end in met if not (end.syms - met[0].syms).intersection(ledger.sizes)]
            is_needed = is_size or ledger.is_only_way([extent - end for end in ends])
            # Wrappers size an array by elements, so tiles that add up rounded counts may begin past its end.
            if not is_whole and index.size != ONE and any(rounded_up(s).op == "cdiv" for s in met[0].syms):
                is_needed = False
            ledger.duties.append(Extent(array, axis, met[0], is_needed))
            return
        ledger.duties.append(InRange(array, axis, self.reaches.variable(index.op), index.size, is_whole))

    def _other(self, op: Op) -> None:
        if op.code not in (*_PROMISES, Opcode.SLICE, Opcode.LIST_ITEM):
            return
        ledger = self._ledger(self.reaches.path(op))
        if op.code in _PROMISES:
            ledger.duties.append(_PROMISES[op.code])
            return
        array = op.args[0].dtype.name
        if op.code == Opcode.LIST_ITEM:
            index = Index(op.args[1], self.reaches.poly(op.args[1]), 0)
            self._keep_inside(ledger, array, None, index, self.reaches.facts(op), is_whole=True)
        if op.code == Opcode.SLICE or op.args[3:]:
            ledger.duties.append(Inside(array, "slice"))


def _parameters(step: Poly) -> list[Sym]:
    return sorted((sym for sym in step.syms if sym.op != "blocks"), key=str)


def _with_remainders(poly: Poly) -> Poly:
    """`bid - bid // n * n` becomes `bid % n`, which is seen to be bounded."""
    for atom in ranges.block_ids(poly):
        axis, divisor = ranges.block_of(atom)
        place = Poly.of(ranges.block_id(axis))
        share = poly.coefficient(ranges.block_id(axis))
        if divisor != ONE and share and poly.coefficient(atom) == share * divisor * -1:
            rest = Atom("remainder", (place, divisor), (Poly(),), (divisor - 1,))
            poly += share * (Poly.of(rest) - place + Poly.of(atom) * divisor)
    return poly


def _pattern(use: Reach) -> Pattern:
    axes = [_with_remainders(each.element) if depends_on_block(each.poly) else None for each in use.indices]
    atoms = dict.fromkeys(atom for each in axes if each for atom in ranges.atoms_in(each))
    lanes = list(filter(ranges.is_counted, atoms))
    lasts = {atom: ranges.most(Poly.of(atom), [f for f in use.facts if f.atoms == {atom}]) for atom in lanes}
    is_narrower = any(len(fact.atoms) > 1 and fact.atoms.intersection(lanes) for fact in use.facts)
    return Pattern(
        tuple(axes), tuple((atom, each[0] + 1) for atom, each in lasts.items() if each), is_narrower
    )


def _ends(tiles: Poly, size: Poly, is_whole: bool) -> Iterator[Poly]:
    """Extents that hold so many tiles. One that the kernel's own count comes from is the plainest."""
    count = rounded_up(tiles.sym)
    if not is_whole and count.op == "cdiv" and Poly.of(count.args[1]) == size:
        yield Poly.of(count.args[0])
    yield tiles * size if is_whole else (tiles - 1) * size + ONE
