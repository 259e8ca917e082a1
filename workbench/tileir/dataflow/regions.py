"""The terms for branches, loops and reductions, and with them for a whole entry.

A branch is a choice between the values of its arms. A term within loops is a function of their round
numbers, each loop being known by its depth alone, so moving code out of a loop changes nothing.
"""

from collections.abc import Sequence

from workbench.model.programs import Scalar
from workbench.tileir.bindings import scalar_value
from workbench.tileir.dataflow.algebra import attribute, given, negated
from workbench.tileir.dataflow.parameters import FlowSide, Memories
from workbench.tileir.dataflow.terms import Label, Term, TermUse, Undecidable, long_axes, reachable, squeezed
from workbench.tileir.dataflow.tiles import TileTerms, data, element_name, rank
from workbench.tileir.dataflow.ways import Branching, End, Ways, escapes, followed_by, state_at, takes
from workbench.tileir.dtypes import BITS
from workbench.tileir.ir import Operation, Region, Value

_PREAMBLE = ("constant", "make_tensor_view")
_MOST_STEPS = 400_000


class Evaluation(TileTerms):
    """The terms of a whole entry. `final` has the state of each part of memory when a block ends."""

    def __init__(self, side: FlowSide, memories: Memories) -> None:
        super().__init__(memories)
        self._used = side.used
        self._first_place = side.entry.body.operations[0].place
        self._parts = memories.count
        self._depth = self._steps = 0
        # The conditions outside all loops that lead to an operation, each with its truth.
        self._guards: frozenset[tuple[TermUse, bool]] = frozenset()
        self._guards_of: dict[Operation, frozenset[tuple[TermUse, bool]]] = {}
        self._decided: dict[Operation, bool] = {}
        self._conditions: dict[Operation, TermUse] = {}
        self._receivers: dict[str, Sequence[Value]] = {"return": ()}
        for parameter, binding in side.bindings.items():
            element = element_name(parameter.tile)
            if parameter in side.symbols:
                self.uses[parameter] = self.graph.make(Label("parameter", element, side.symbols[parameter]))
            elif isinstance(binding, Scalar):
                self.uses[parameter] = self.graph.constant(scalar_value(binding, element), element)
        start = [self.graph.make(Label("start", "memory", (part,))) for part in range(self._parts)]
        self.final = state_at(self.graph, self._region(side.entry.body.operations, start), "return") or start

    def exclusive(self, first: Operation, second: Operation) -> bool:
        """Whether no block runs both."""
        return any((test, not holds) in self._guards_of[second] for test, holds in self._guards_of[first])

    def _live(self, values: Sequence[Value], targets: Sequence[Value] | None = None) -> list[Value]:
        pairs = zip(values, values if targets is None else targets, strict=True)
        return data([value for value, target in pairs if target in self._used])

    def _is_preamble(self, operation: Operation) -> bool:
        """Both compilers make views, and Python its constants, far from the lines that use them."""
        return operation.place == self._first_place and operation.name in _PREAMBLE

    def _count_step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Undecidable("its loops and branches nest too deeply")

    def _region(self, operations: Sequence[Operation], memory: list[TermUse]) -> Ways:
        memory = list(memory)
        for position, operation in enumerate(operations[:-1]):
            if operation not in self._used:
                continue
            self._count_step()
            self.graph.place = None if self._is_preamble(operation) else operation.place
            if not operation.regions:
                self.evaluate(operation, memory)
                self._guards_of[operation] = self._guards
            elif operation.name in ("reduce", "scan"):
                self._reduction(operation, memory)
            else:
                follow = {"if": self._branch, "for": self._counted_loop, "loop": self._open_loop}
                ways = follow[operation.name](operation, memory)
                self.graph.place = operation.place
                state = state_at(self.graph, ways, "yield")
                if state is None:
                    return ways
                memory = self._receive(state, operation.results)
                if escapes(ways):
                    return followed_by(ways, self._region(operations[position + 1 :], memory))
        end = operations[-1]
        passed = self._live(end.operands, self._receivers[end.name])
        return End(end.name, memory + [self.uses[value] for value in passed])

    def _within(self, region: Region, memory: list[TermUse], **receivers: Sequence[Value]) -> Ways:
        outer, place = self._receivers, self.graph.place
        self._receivers = {**outer, **receivers}
        ways = self._region(region.operations, memory)
        self._receivers, self.graph.place = outer, place
        return ways

    def _receive(self, state: list[TermUse], targets: Sequence[Value]) -> list[TermUse]:
        self.uses.update(zip(self._live(targets), state[self._parts :], strict=True))
        return state[: self._parts]

    def _branch(self, operation: Operation, memory: list[TermUse]) -> Ways:
        condition = self._conditions[operation] = self.uses[operation.operands[0]]
        if operation in self._decided:
            condition = self.graph.number(self._decided[operation], "i1")

        def arm(number: int) -> Ways:
            region = operation.regions[number]
            outer = {value: self.uses[value] for value in region.captures if value in self.uses}
            self.uses.update({value: given(condition, not number, use) for value, use in outer.items()})
            known = [given(condition, not number, use) for use in memory]
            guards = self._guards
            if not self._depth:
                test = negated(condition) or condition
                self._guards = guards | {(test, (test == condition) != bool(number))}
            ways = self._within(region, known, **{"yield": operation.results})
            self._guards = guards
            self.uses.update(outer)
            return ways

        if condition.term.constant is not None:
            return arm(0 if condition.is_number(1) else 1)
        return Branching(condition, arm(0), arm(1))

    def _rounds(
        self, region: Region, variables: Sequence[Value], first: list[TermUse], results: Sequence[Value] = ()
    ) -> tuple[list[TermUse], Ways]:
        """The state at the start of a round, and the round's ways. What no round changes stays as it is."""
        ranks = [0] * self._parts + [rank(value) for value in self._live(variables)]
        changing: dict[int, Term] = {}
        self._depth += 1
        while True:
            state = [
                TermUse(changing[n], tuple(range(ranks[n])), self.graph.place) if n in changing else use
                for n, use in enumerate(first)
            ]
            memory = self._receive(state, variables)
            ways = self._within(region, memory, **{"continue": variables, "break": results})
            following = state_at(self.graph, ways, "continue") or state
            more = [n for n, use in enumerate(following) if n not in changing and use != first[n]]
            if not more:
                break
            for n in more:
                changing[n] = self.graph.fresh(
                    Label("variable", first[n].element, (self._depth,)), [first[n]]
                )
        self._depth -= 1
        for n, term in changing.items():
            term.following = following[n]
        return state, ways

    def _at_end(
        self, values: list[TermUse], first: list[TermUse], name: str, controls: list[TermUse]
    ) -> list[TermUse]:
        """The values in the round at which `controls` end the loop."""
        return [
            use
            if use in first
            else self.graph.elementwise(Label(name, use.element, (self._depth + 1,)), [*controls, use])
            for use in values
        ]

    def _counted_loop(self, operation: Operation, memory: list[TermUse]) -> Ways:
        variables = operation.regions[0].arguments[1:]
        start, stop, step = (self.uses[value] for value in operation.operands[:3])
        first = memory + [self.uses[value] for value in self._live(operation.groups["values"], variables)]
        last = self._count(operation, start, stop, step, first)
        self.uses.update(zip(self._live(variables), last[self._parts :], strict=True))
        ended = [self.uses[value] for value in self._live(variables, operation.results)]
        return End("yield", last[: self._parts] + ended)

    def _count(
        self, operation: Operation, start: TermUse, stop: TermUse, step: TermUse, first: list[TermUse]
    ) -> list[TermUse]:
        graph, region = self.graph, operation.regions[0]
        counter = graph.make(Label("counter", start.element, (self._depth + 1,)), [start, step])
        self.uses[region.arguments[0]] = counter
        state, _ = self._rounds(region, region.arguments[1:], first)
        unsigned = operation.attributes.get("unsigned")
        turn = None if unsigned or not step.is_number(1) else self._turning_point(region, counter)
        if turn is None:
            graph.place = operation.place
            return self._at_end(state, first, "after_unsigned" if unsigned else "after", [start, stop, step])
        # Python runs the rounds before and after such a point as two loops.
        branch, point, taken_before = turn
        self._decided[branch] = taken_before
        middle = self._count(
            operation, start, graph.apply("mini", start.element, [stop, point], signed=True), step, first
        )
        self._decided[branch] = not taken_before
        last = self._count(
            operation, graph.apply("maxi", start.element, [start, point], signed=True), stop, step, middle
        )
        del self._decided[branch]
        return last

    def _turning_point(self, region: Region, counter: TermUse) -> tuple[Operation, TermUse, bool] | None:
        """A branch that goes one way while the counter is below some point, and the other from there on."""
        for branch in region.operations:
            if branch not in self._conditions or branch in self._decided:
                continue
            test = negated(self._conditions[branch]) or self._conditions[branch]
            holds = test == self._conditions[branch]
            if test.name != "cmpi" or attribute(test, "predicate") != "lt" or not attribute(test, "signed"):
                continue
            left, right = test.parts()
            self.graph.place = branch.place
            if left == counter and self._is_steady(right):
                return branch, right, holds
            if right == counter and self._is_steady(left):
                graph, element = self.graph, counter.element
                largest = graph.number((1 << BITS[element] - 1) - 2, element)
                below = graph.apply("mini", element, [left, largest], signed=True)
                return branch, graph.apply("addi", element, [below, graph.number(1, element)]), not holds
        return None

    def _is_steady(self, use: TermUse) -> bool:
        """Whether the value is the same in all rounds of the loop that has just been evaluated."""
        inner = (self._depth + 1,)
        terms = reachable([use])
        return not any(t.label.name in ("counter", "variable") and t.label.details == inner for t in terms)

    def _open_loop(self, operation: Operation, memory: list[TermUse]) -> Ways:
        region = operation.regions[0]
        first = memory + [self.uses[value] for value in self._live(operation.operands, region.arguments)]
        _, ways = self._rounds(region, region.arguments, first, operation.results)
        goes_on = takes(self.graph, ways, "continue", ("continue", "break", "return"))
        ends: dict[str, Ways] = {}
        for kind in ("break", "return"):
            if (state := state_at(self.graph, ways, kind)) is not None:
                state = self._leaving(state, first, goes_on)
                if not goes_on.is_number(0):
                    # A loop that changes nothing still has to end.
                    state[0] = self.graph.make(
                        Label("ends", "memory", (self._depth + 1,)), [state[0], goes_on]
                    )
                ends[kind] = End("yield" if kind == "break" else kind, state)
        if not ends:
            raise Undecidable("a loop has no way out")
        if len(ends) == 1:
            return next(iter(ends.values()))
        (returns,) = self._leaving([takes(self.graph, ways, "return", ("break", "return"))], first, goes_on)
        return Branching(returns, ends["return"], ends["break"])

    def _leaving(self, values: list[TermUse], first: list[TermUse], goes_on: TermUse) -> list[TermUse]:
        if goes_on.is_number(0) and all(map(self._is_steady, values)):
            return list(values)
        return self._at_end(values, first, "on_leaving", [goes_on])

    def _reduction(self, operation: Operation, memory: list[TermUse]) -> None:
        region, shape = operation.regions[0], operation.operands[0].tile.shape
        if any(inner.regions for inner in region.operations):
            raise Undecidable(f"it does not follow branches within `{operation.name}`")
        for position, argument in enumerate(region.arguments):
            self.uses[argument] = self.graph.make(Label("element", argument.tile.element, (position,)))
        combined = (
            state_at(self.graph, self._within(region, memory, **{"yield": operation.results}), "yield") or []
        )
        axis = operation.attributes["axis"]
        settings = {**operation.attributes, "shape": squeezed(shape)}
        settings["axis"] = long_axes(shape).index(axis) if shape[axis] > 1 else None
        inputs = [self.uses[value] for value in operation.operands] + combined[self._parts :]
        for position, result in enumerate(operation.results):
            label = Label(
                operation.name, result.tile.element, (*sorted(settings.items()), ("result", position))
            )
            self.uses[result] = self.graph.make(label, inputs, rank(result))
