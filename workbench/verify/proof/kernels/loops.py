"""One round of a loop, which stands for all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.tileir import ir
from workbench.tileir.dtypes import BITS
from workbench.tileir.validation import ELEMENTWISE
from workbench.verify.proof.kernels.execution import Execution
from workbench.verify.proof.kernels.memory import is_effect
from workbench.verify.proof.kernels.side import Value
from workbench.verify.proof.kernels.tiles import SymbolicTile, unknown
from workbench.verify.proof.symbolic.terms import Formula, integer_range

_PURE = ELEMENTWISE | {
    "constant",
    "iota",
    "broadcast",
    "reshape",
    "assume",
    "get_tile_block_id",
    "get_num_tile_blocks",
}


@dataclass(frozen=True, eq=False)
class Range:
    """The bounds of a counted loop."""

    start: Formula
    stop: Formula
    step: Formula
    most: int

    @property
    def rounds(self) -> Formula:
        return ((self.stop - self.start + self.step - 1) // self.step).at_least(0)

    def counter(self, number: Formula) -> Formula:
        return self.start + number * self.step

    def overshoots(self, number: Formula) -> Formula:
        """Whether the counter overflows after this round."""
        return self.counter(number + 1) > self.most

    def has_round(self, number: Formula) -> Formula:
        """The second test follows from the first, which the solver does not easily see."""
        return (number < self.rounds) & (self.counter(number) < self.stop)


@dataclass(frozen=True, eq=False)
class Round:
    """What a round passes to the next where `again` holds, and what it gives where it `breaks`."""

    again: Formula
    following: Sequence[Value]
    breaks: Formula
    results: Sequence[Value]


class SymbolicLoop:
    """A loop of one side. Its `unknown` variables are those that no formula gives in each round."""

    def __init__(self, side: Execution, operation: ir.Operation) -> None:
        self.side, self.operation, self.guard = side, operation, side.guard
        (self._region,) = operation.regions
        self.range = self._range() if operation.name == "for" else None
        self.variables = self._region.arguments[1:] if self.range else self._region.arguments
        self.first: list[Value] = [side.values.get(value) for value in operation.groups["values"]]
        self.has_effects = any(is_effect(inner) for inner in self._region.walk())
        self._producers = {result: inner for inner in self._region.operations for result in inner.results}
        self._kept: set[int] = set()
        self._steps: dict[int, tuple[int, ir.Value]] = {}
        ends = [inner for inner in self._region.walk() if inner.name in ("continue", "return")]
        nested = {each.regions[0].terminator for each in self._region.walk() if each.name in ("for", "loop")}
        if [end for end in ends if end not in nested] == [self._region.terminator]:
            self._find_formulas()
        self.unknown: dict[int, SymbolicTile] = {}
        for position, (variable, first) in enumerate(zip(self.variables, self.first, strict=True)):
            if first and variable in side.live and position not in self._kept | self._steps.keys():
                if not isinstance(first, SymbolicTile):
                    raise side.unproved("the proof does not follow a view that changes in a loop", operation)
                self.unknown[position] = first

    def _range(self) -> Range:
        side, operation = self.side, self.operation
        signed = not operation.attributes.get("unsigned")
        start, stop, step = (side.number(operation, value, signed) for value in operation.operands[:3])
        bounds = Range(start, stop, step, integer_range(BITS[operation.operands[0].tile.element], signed)[1])
        side.promise(bounds.step > 0, operation, "a loop's step is positive")
        return bounds

    @property
    def never_runs(self) -> bool:
        return self.range is not None and self.side.solver.glance(
            self.range.stop <= self.range.start, self.guard
        )

    def _source(self, value: ir.Value) -> ir.Value:
        """The value that this one merely passes on."""
        producer = self._producers.get(value)
        if producer and producer.name == "assume":
            return self._source(producer.operands[0])
        if producer and producer.name == "if":
            ends = [region.terminator for region in producer.regions if region.terminator.name == "yield"]
            sources = {self._source(end.operands[producer.results.index(value)]) for end in ends}
            return sources.pop() if len(sources) == 1 else value
        return value

    def _is_invariant(self, value: ir.Value) -> bool:
        self.side.terms.spend(1)
        if (producer := self._producers.get(value)) is None:
            return value not in self._region.arguments
        return producer.name in _PURE and all(map(self._is_invariant, producer.operands))

    def _find_formulas(self) -> None:
        for position, (variable, passed) in enumerate(
            zip(self.variables, self._region.terminator.operands, strict=True)
        ):
            producer = self._producers.get(self._source(passed))
            if self._source(passed) is variable:
                self._kept.add(position)
            elif self.range and producer in self.side.live and producer and producer.name in ("addi", "subi"):
                for own, other in (producer.operands, producer.operands[::-1])[
                    : 1 + (producer.name == "addi")
                ]:
                    if (
                        self._source(own) is variable
                        and self._is_invariant(other)
                        and other.tile.element != "i1"
                    ):
                        self._steps[position] = (1 if producer.name == "addi" else -1), other

    def _after(self, position: int, rounds: Formula) -> Value:
        first = self.first[position]
        if position not in self._steps or not isinstance(first, SymbolicTile):
            return first
        sign, step = self._steps[position][0], self.side.values[self._steps[position][1]]
        return replace(first, compute=lambda lane: first.at(lane) + step.at(lane) * rounds * sign)

    def _hoist(self, value: ir.Value) -> None:
        if producer := self._producers.get(value):
            for operand in producer.operands:
                self._hoist(operand)
            self.side.step(producer)

    def anything(self, kind: ir.Value, like: Value) -> SymbolicTile:
        terms, array = self.side.terms, like.array if isinstance(like, SymbolicTile) else None
        return unknown(terms, terms.new_name("carried"), kind.tile.element, kind.tile.shape, array)

    def run(self, number: Formula, guard: Formula, heads: Mapping[int, SymbolicTile]) -> Round:
        """The round of this number, counted from 0, in which the unknown variables are `heads`."""
        side, terms = self.side, self.side.terms
        side.guard = guard
        if self.range:
            side.guard &= self.range.has_round(number)
            counter = self._region.arguments[0]
            side.values[counter] = side.uniform(counter.tile.element, (), self.range.counter(number))
        for _, step in self._steps.values():
            self._hoist(step)
        for position, variable in enumerate(self.variables):
            side.values[variable] = heads.get(position) or self._after(position, number)
        exits = side.region(self._region)
        side.guard = self.guard
        again, breaks = ([each for each in exits if each.kind == kind] for kind in ("continue", "break"))
        following = side.merged(self.operation, again, self.variables)
        moved = [
            p for p, head in heads.items() if getattr(following[p], "array", head.array) is not head.array
        ]
        if moved or len(again) + len(breaks) < len(exits):
            raise side.unproved(
                "the proof does not follow a loop that returns or changes arrays", self.operation
            )
        results = side.merged(self.operation, breaks, self.operation.results)
        return Round(
            terms.any(e.guard for e in again), following, terms.any(e.guard for e in breaks), results
        )

    def results(self, round_: Round, known: Mapping[int, SymbolicTile]) -> list[Value]:
        """After the last round. What is neither `known` nor has a formula may be anything."""
        results: list[Value] = []
        for position, result in enumerate(self.operation.results):
            last = self.first[position] if self.range else round_.results[position]
            if self.range and position not in self.unknown:
                results.append(self._after(position, self.range.rounds))
            elif isinstance(last, SymbolicTile):
                results.append((known.get(position) or self.anything(result, last)).reshaped(last.shape))
            elif last:
                raise self.side.unproved("the proof does not follow a view out of a loop", self.operation)
            else:
                results.append(None)
        return results
