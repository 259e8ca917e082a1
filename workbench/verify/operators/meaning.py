"""What a trace amounts to: the steps that the device must take, and what each array holds by then."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from workbench.model.experiments import Event
from workbench.verify.operators import walks
from workbench.verify.operators.terms import Patch, Term, Terms
from workbench.verify.operators.views import View, is_view, views_in
from workbench.verify.operators.walks import Walk, walk

_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}


class Writing(NamedTuple):
    """What the event at the index `event` put into a buffer, and the arrays that it was made from."""

    event: int
    patch: Patch
    operands: tuple["Held", ...] = ()


class Held(NamedTuple):
    """An array at one moment. `history` has the writes to its buffer until then."""

    view: View
    contents: Term
    history: tuple[Writing, ...]


@dataclass(frozen=True)
class Step:
    """A launch, a read or a supplied function, at `index` among the events. Arrays are `Held` in `args`."""

    index: int
    event: Event
    args: Sequence[Any]


def _positions(view: View) -> Walk:
    return walk(view["offset"], zip(view["shape"], view["strides"], strict=True))


def _spread(own: Sequence[int], shape: Sequence[int]) -> Walk:
    """The elements of an array of the shape `own`, broadcast."""
    steps = [step * (extent > 1) for extent, step in zip(own, walks.places(own), strict=True)]
    return walk(0, zip(shape, [*[0] * len(shape), *steps][len(steps) :], strict=True))


class Meaning:
    """One side's trace, carried out on terms. `only_read` gives the arguments that a kernel leaves alone.

    What a step leaves is known by its position, or by the number that `numbers` has for that.
    """

    def __init__(
        self,
        terms: Terms,
        events: Sequence[Event],
        inputs: Collection[int],
        only_read: Callable[[str], Collection[int]],
        numbers: Callable[[int], int] = int,
    ) -> None:
        self.steps: list[Step] = []
        self._terms, self._inputs, self._only_read = terms, inputs, only_read
        self._numbers = numbers
        self._memory: dict[tuple[int, str], tuple[Term, tuple[Writing, ...]]] = {}
        for index, event in enumerate(events):
            self.take(index, event)

    def take(self, index: int, event: Event) -> None:
        if event["op"] == "write":
            self._write(index, event)
        elif event["op"] == "reduce":
            self._reduce(index, event)
        elif event["op"] in ("launch", "read", "supplied"):
            self._step(index, event)

    def held(self, view: View) -> Held:
        """As of the events so far."""
        memory, history = self._state(view)
        contents = self._terms.nothing if 0 in view["shape"] else self._terms.at(memory, _positions(view))
        return Held(view, contents, history)

    def _state(self, view: View) -> tuple[Term, tuple[Writing, ...]]:
        key = view["buffer"], view["dtype"]
        if known := self._memory.get(key):
            return known
        return self._terms.node("input", *key) if key[0] in self._inputs else self._terms.nothing, ()

    def _put(self, index: int, view: View, value: Term, operands: Sequence[Held] = ()) -> None:
        if 0 not in view["shape"]:
            region, order = walks.in_memory_order(_positions(view))
            patch, (memory, history) = (region, self._terms.at(value, order)), self._state(view)
            history += (Writing(index, patch, tuple(operands)),)
            self._memory[view["buffer"], view["dtype"]] = self._terms.patched(memory, patch), history

    def _write(self, index: int, event: Event) -> None:
        terms, out = self._terms, event["out"]
        operands: list[Held] = []

        def evaluated(expr: Any) -> tuple[Term, str]:
            """A number has no element type of its own."""
            if not isinstance(expr, dict):
                return terms.number(expr), ""
            if is_view(expr):
                operands.append(self.held(expr))
                return terms.at(operands[-1].contents, _spread(expr["shape"], out["shape"])), expr["dtype"]
            operation, dtype, parts = expr["op"], expr["dtype"], [evaluated(each) for each in expr["args"]]
            if operation == "cast":
                return terms.cast(*parts[0], dtype), dtype
            kept = len(parts) if operation in _COMPARISONS else operation == "where"
            cast = [
                terms.cast(term, own, dtype) if own and at >= kept else term
                for at, (term, own) in enumerate(parts)
            ]
            return terms.apply(operation, dtype, cast), dtype

        self._put(index, out, terms.cast(*evaluated(event["value"]), out["dtype"]), operands)

    def _reduce(self, index: int, event: Event) -> None:
        terms, source, out = self._terms, self.held(event["input"]), event["out"]
        shape, axes = source.view["shape"], event["axes"]
        steps, order = walks.places(shape), sorted(range(len(shape)), key=lambda axis: axis in axes)
        count, value = math.prod(shape[axis] for axis in axes), source.contents
        if count:
            value = terms.at(value, walk(0, ((shape[axis], steps[axis]) for axis in order)))
        value = terms.cast(value, source.view["dtype"], out["dtype"])
        if count != 1:
            value = terms.node("reduce", event["kind"], out["dtype"], value, count)
        self._put(index, out, value, [source])

    def _step(self, index: int, event: Event) -> None:
        def argument(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return list(map(argument, value))
            return self.held(value) if is_view(value) else value

        given = [{**event["input"], "shape": (), "strides": ()}] if event["op"] == "read" else event["args"]
        number = self._numbers(len(self.steps))
        self.steps.append(Step(index, event, [argument(each) for each in given if each is not None]))
        if event["op"] == "supplied":
            self._put(index, event["out"], self._terms.node("supplied", number))
        elif event["op"] == "launch":
            only_read = event.get("only_read") or self._only_read(event["kernel"])
            for position, value in enumerate(given):
                if position not in only_read and isinstance(value, dict | list | tuple):
                    for item, view in enumerate(views_in(value)):
                        self._put(index, view, self._terms.node("left", number, (position, item)))


def causes(python: Held, rust: Held, first_foreign: Term) -> tuple[int | None, int | None]:
    """Each side's first write that the other lacks, followed back while the Rust's operands are wrong too.

    The Python has no term from `first_foreign` on.
    """

    def lacked(own: Held, other: Held) -> Writing | None:
        patches = {each.patch for each in other.history}
        return next((each for each in own.history if each.patch not in patches), None)

    first, second = lacked(python, rust), lacked(rust, python)
    while first and second and len(first.operands) == len(second.operands):
        pairs = zip(first.operands, second.operands, strict=True)
        earlier = [(lacked(a, b), lacked(b, a)) for a, b in pairs if a.contents != b.contents]
        if not (
            both := [pair for pair in earlier if pair[0] and pair[1] and pair[1].patch[1] >= first_foreign]
        ):
            break
        first, second = both[0]
    return first.event if first else None, second.event if second else None
