"""Runs the port's block in lock step with the original's. Whatever the port needs must be shown."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from workbench.tileir import ir
from workbench.verify.proof.kernels.differences import CaseSplit, Differs, Pair, parting
from workbench.verify.proof.kernels.elementwise import modes_of
from workbench.verify.proof.kernels.execution import Execution
from workbench.verify.proof.kernels.loops import SymbolicLoop
from workbench.verify.proof.kernels.memory import SymbolicAccess, is_inside, is_zero, masked
from workbench.verify.proof.kernels.original import Accessed, Looped, Original, RecordedScope
from workbench.verify.proof.kernels.pairing import equal_results, pairings
from workbench.verify.proof.kernels.side import Combination, SymbolicBlock, Value, site_of
from workbench.verify.proof.kernels.tiles import SymbolicTile, are_equal, unknown
from workbench.verify.proof.results import NoProof
from workbench.verify.proof.symbolic.evaluating import below
from workbench.verify.proof.symbolic.terms import Bounds, Formula

_UNEVEN = "the loops may not run equally often"


class Port(Execution):
    """The Rust kernel's block. `matches` has the original's access for each of its own."""

    def __init__(self, block: SymbolicBlock, original: Original, splits_on: int) -> None:
        """A test that has only the symbols `splits_on` may split the proof."""
        roots = block.flow.named([*ir.ACCESSES, "assume", "assert", "loop", "gdc_launch_dependents_tko"])
        super().__init__(original.solver, block, block.flow.slice(roots))
        self._original, self._scope, self.written = original, original.scope, original.written
        self._done, self._splits_on = 0, splits_on
        # The accesses to memory that may change, each with its guard.
        self._changing: dict[ir.Operation, Formula] = {}
        self.matches: dict[ir.Operation, ir.Operation] = {}

    def run(self) -> None:
        super().run()
        self._check_all_done()

    def racing(self) -> dict[ir.Operation, ir.Operation]:
        """The matches of the accesses to memory that may change."""
        return {mine: theirs for mine, theirs in self.matches.items() if mine in self._changing}

    def exclude_each_other(self, first: ir.Operation, second: ir.Operation) -> bool:
        """Whether no block makes both accesses. In a loop around both, one round may make each."""
        loops = (set(loop.regions[0].walk()) for loop in self.block.flow.named(["for", "loop"]))
        if any({first, second} <= inside for inside in loops):
            return False
        return self.solver.proves(~self._changing[first], self._changing[second])

    def step(self, operation: ir.Operation) -> None:
        if operation.name in ("divi", "remi"):
            # The solver cannot divide by a minimum, but the two sides may be alike for each of its operands.
            for term in below([self.values[operation.operand("y")].anywhere]):
                if term.data == "min" and not term.symbols & ~self._splits_on:
                    raise CaseSplit(term.args[0])
        if (divisor := self.divisor(operation)) is not None and not self.solver.glance(
            ~divisor.equals(0), self.guard
        ):
            # Tile IR forbids it even where the result is discarded.
            is_excused = self.terms.any(self._original.zero_divisors)
            self.promise(~divisor.equals(0) | is_excused, operation, "a divisor is not 0")
        super().step(operation)

    def unproved(self, reason: str, operation: ir.Operation) -> NoProof:
        return NoProof(reason, port=site_of(operation))

    def promise(self, claim: Formula | None, operation: ir.Operation, words: str) -> None:
        if claim is None:
            raise self.unproved(f"the proof cannot tell whether {words}", operation)
        self._show(claim, self.guard, f"only the port needs that {words}", (None, operation))

    def takes_to_fit(self, operation: ir.Operation, term: Formula, bounds: Bounds, guard: Formula) -> bool:
        return False

    def _show(
        self, claim: Formula, guard: Formula, reason: str, pair: Pair, at: tuple[str, Formula] | None = None
    ) -> None:
        if not self.solver.proves(claim, guard):
            raise Differs(reason, pair, guard & ~claim, at)

    def _unequal(
        self,
        theirs: SymbolicTile,
        mine: SymbolicTile,
        guard: Formula,
        pair: Pair,
        at: tuple[str, Formula] | None = None,
    ) -> Differs:
        values = theirs.reshaped(mine.shape).anywhere, mine.anywhere
        first = parting(values, (self._original.origins, self.origins), pair)
        return Differs("the port may compute another value", first, guard & ~are_equal(mine, theirs), at)

    def _next_effect(self, operation: ir.Operation) -> Accessed | Looped:
        if self._done == len(self._scope.effects):
            raise Differs("only the port writes here", (None, operation), self.guard)
        self._done += 1
        return self._scope.effects[self._done - 1]

    def _check_all_done(self) -> None:
        for effect in self._scope.effects[self._done :]:
            left = effect.access if isinstance(effect, Accessed) else effect.loop
            raise Differs("only the original writes here", (left.operation, None), left.guard)

    def _scopes(self) -> Iterator[RecordedScope]:
        scope: RecordedScope | None = self._scope
        while scope:
            yield scope
            scope = scope.outer

    def access(self, access: SymbolicAccess) -> SymbolicTile | None:
        shape = access.offsets.shape
        if access.array.name in self.written:
            self._changing[access.operation] = self.guard
        match = self._effect(access) if access.is_effect else self._load(access)
        padding = access.padding or unknown(
            self.terms, self.terms.new_name("undetermined"), access.element, shape
        )
        if match is None:
            return masked(access.mask, access.contents(), padding)
        theirs, is_first = match.access, match.access.operation not in self.matches.values()
        self.matches[access.operation] = theirs.operation
        if len(access.operation.results) == 1:
            return None
        # Whatever the original leaves undetermined may be what the port has, and the checks read it as zero.
        is_plain = access.padding is None or any(
            padding.anywhere is self.terms.of(n) for n in (0, 0.0, False)
        )
        if (
            theirs.padding is None
            and is_plain
            and is_first
            and match in self._scope.loads + self._scope.effects
        ):
            padding = match.padding.reshaped(shape)
        _, active, defined = self._lanes(theirs, shape)
        alike = self.solver.glance(theirs.guard, self.guard) and self.solver.proves(
            access.mask.anywhere, self.guard & active & defined
        )
        return masked(
            theirs.mask.reshaped(shape) if alike else access.mask, match.found.reshaped(shape), padding
        )

    def _lanes(self, theirs: SymbolicAccess, shape: tuple[int, ...]) -> tuple[Formula, Formula, Formula]:
        """Of the original's access, in any lane: the offset, whether it is used, and that this is defined."""
        offset, active = (
            theirs.offsets.reshaped(shape).anywhere,
            theirs.guard & theirs.mask.reshaped(shape).anywhere,
        )
        return offset, active, active.implies(self._original.stays_inside(theirs, offset))

    def _load(self, access: SymbolicAccess) -> Accessed | None:
        offset, active = access.offsets.anywhere, self.guard & access.mask.anywhere
        like = [
            each
            for scope in self._scopes()
            for each in scope.loads
            if _footprint(each.access) == _footprint(access)
        ]

        def distance(load: Accessed) -> tuple[bool, bool]:
            elsewhere = load.access.offsets.reshaped(access.offsets.shape).anywhere is not offset
            return elsewhere, load.access.operation in self.matches.values()

        where = active
        for each in sorted(like, key=distance):
            other, used, _ = self._lanes(each.access, access.offsets.shape)
            if is_zero(self.solver, offset - other, access.array, active) and self.solver.proves(
                used, active
            ):
                return each
            where &= ~(used & offset.equals(other))
        if access.array.name not in self.written and self.solver.proves(
            is_inside(offset, access.array), active
        ):
            return None
        pair = min(like, key=distance).access.operation if like else None, access.operation
        raise Differs(
            f"the port may read an element of {access.array.name} that the original does not", pair, where
        )

    def _effect(self, access: SymbolicAccess) -> Accessed:
        match, name = self._next_effect(access.operation), access.array.name
        theirs = match.access if isinstance(match, Accessed) else match.loop
        pair = theirs.operation, access.operation
        if not isinstance(match, Accessed) or _footprint(match.access) != _footprint(access):
            raise Differs("the port's next write is of another kind, size or array", pair, self.guard)
        offset, active = access.offsets.anywhere, self.guard & access.mask.anywhere
        other, used, defined = self._lanes(match.access, access.offsets.shape)
        self._show(
            used,
            active,
            f"the port may write an element of {name} that the original does not",
            pair,
            (name, offset),
        )
        self._show(
            active, used & defined, f"the port may leave out an element of {name}", pair, (name, other)
        )
        if not is_zero(self.solver, offset - other, access.array, both := active & used):
            raise Differs(
                f"the port may write to another place in {name}",
                pair,
                both & ~offset.equals(other),
                (name, other),
            )
        for role, mine in access.operands.items():
            if not self.solver.proves(are_equal(mine, match.access.operands[role]), both):
                raise self._unequal(match.access.operands[role], mine, both, pair, (name, other))
        self.version = match.version
        return match

    def combine(self, combination: Combination) -> str:
        original, operation = self._original, combination.operation
        if name := original.names.get((combination.kind, *(tile.anywhere for tile in combination.operands))):
            self.matches[operation] = original.combinations[name].operation
            return name
        unused = [
            item for item in original.combinations.items() if item[1].operation not in self.matches.values()
        ]
        failures = []
        for name, other in dict([*unused, *original.combinations.items()]).items():
            if other.kind == combination.kind:
                pairs = zip(other.operands, combination.operands, strict=True)
                unequal = (pair for pair in pairs if not self.solver.proves(are_equal(*pair), self.guard))
                if (first := next(unequal, None)) is None:
                    self.matches[operation] = other.operation
                    return name
                failures.append(self._unequal(*first, self.guard, (other.operation, operation)))
        pair = unused[0][1].operation if unused else None, operation
        raise (
            failures[0]
            if failures
            else Differs(f"the original has no such `{operation.name}`", pair, self.guard)
        )

    def loop(self, operation: ir.Operation) -> Sequence[Value]:
        loop = SymbolicLoop(self, operation)
        if loop.never_runs:
            return loop.first
        if loop.has_effects:
            others = [self._next_effect(operation)]
        else:
            others = [
                *sorted(self._scope.loops, key=lambda each: each.loop.operation in self.matches.values())
            ]
        state, failures = (self._scope, self._done, self.version, self.matches), []
        for other in others:
            if not isinstance(other, Looped) or other.loop.operation.name != operation.name:
                continue
            for pairing in pairings(loop, other.loop):
                self.matches = {**state[3], operation: other.loop.operation}
                try:
                    results = self._in_lock_step(loop, other, pairing)
                except Differs as failure:
                    failures.append(failure)
                    self.guard, self.version = loop.guard, state[2]
                    continue
                self._scope, self._done = state[:2]
                return results
        raise (
            failures[0]
            if failures
            else Differs("the original has no such loop", (None, operation), self.guard)
        )

    def _in_lock_step(self, loop: SymbolicLoop, other: Looped, pairing: Mapping[int, int]) -> list[Value]:
        """By induction: variables that start equal, and stay equal through any one round, end equal."""
        pair = other.loop.operation, loop.operation
        inside = self._same_rounds(loop, other, pair)
        heads = {own: loop.anything(loop.variables[own], first) for own, first in loop.unknown.items()}
        heads |= {own: other.heads[theirs].reshaped(heads[own].shape) for own, theirs in pairing.items()}
        self._scope, self._done = other.scope, 0
        self.version = other.version_inside if loop.has_effects else self.version
        round_ = loop.run(other.number, inside, heads)
        self._check_all_done()
        self.version = other.version if loop.has_effects else self.version
        if not loop.range:
            self._show(round_.breaks.equals(other.round.breaks), inside, _UNEVEN, pair)
        for own, theirs in pairing.items():
            mine, wanted = round_.following[own], other.round.following[theirs]
            if not isinstance(mine, SymbolicTile) or not isinstance(wanted, SymbolicTile):
                self._show(self.terms.false, round_.again, _UNEVEN, pair)
            elif not self.solver.proves(are_equal(mine, wanted), round_.again):
                raise self._unequal(wanted, mine, round_.again, pair)
        ends = pairing if loop.range else equal_results(loop, round_, other.round)
        return loop.results(
            round_, {own: cast(SymbolicTile, other.results[theirs]) for own, theirs in ends.items()}
        )

    def _same_rounds(self, loop: SymbolicLoop, other: Looped, pair: Pair) -> Formula:
        """The guard of the round that both sides run."""
        theirs, guard = other.loop, loop.guard & other.loop.guard
        self._show(theirs.guard, loop.guard, _UNEVEN, pair)
        if loop.has_effects:
            self._show(loop.guard, theirs.guard, _UNEVEN, pair)
        if not loop.range or not theirs.range:
            return guard
        self._show(loop.range.rounds.equals(theirs.range.rounds), guard, _UNEVEN, pair)
        guard &= theirs.range.has_round(other.number) & loop.range.has_round(other.number)
        fits = loop.range.overshoots(other.number).implies(theirs.range.overshoots(other.number))
        self._show(fits, guard, "only the port's counter may overflow", pair)
        return guard


def _footprint(access: SymbolicAccess) -> tuple[object, ...]:
    """What two accesses must share before their lanes are compared. Views and pointers are alike."""
    kind = access.operation.name.replace("_view", "_ptr")
    return (
        kind,
        modes_of(access.operation),
        access.array,
        access.element,
        access.version,
        math.prod(access.offsets.shape),
    )
