"""The launches in traces, as launches for the kernels' own checks."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from workbench.model.calls import Call, arrays_of
from workbench.model.element_types import FLOATS, integer_limits
from workbench.model.experiments import Event
from workbench.model.launches import ArraySpec, Fill, Launch, map_arrays
from workbench.model.sharing import arrays_in
from workbench.verify.operators.draws import loosened
from workbench.verify.operators.kernels import Kernels
from workbench.verify.operators.meaning import Meaning
from workbench.verify.operators.terms import Term, Terms
from workbench.verify.operators.views import spec_of


class LaunchKind(NamedTuple):
    """Each array's type and rank. Launches of one kind differ only in what a kernel's own search varies."""

    kernel: str
    arrays: tuple[tuple[str, int], ...]


def kind_of(launch: Launch) -> LaunchKind:
    firsts = (each for value in launch.args.values() for each in arrays_in(value)[:1])
    return LaunchKind(launch.kernel, tuple((each.dtype, len(each.shape)) for each in firsts))


def as_launch(event: Event, names: Sequence[str]) -> Launch:
    """Its buffers keep their numbers, and it has no contents."""

    def argument(value: Any) -> Any:
        if isinstance(value, dict):
            return spec_of(value)
        return tuple(map(argument, value)) if isinstance(value, list) else value

    args = dict(zip(names, map(argument, event["args"]), strict=True))
    return Launch(event["kernel"], tuple(event["grid"]), args, event["hints"], source=event.get("source"))


def launches_of(call: Call, events: Sequence[Event], kernels: Kernels) -> Iterator[Launch]:
    """With the contents that the call's record gives, as far as those reach the kernel."""
    inputs, terms = {array.buffer: array for array in arrays_of(call)}, Terms()

    def fill(term: Term, dtype: str) -> Fill:
        kind, *parts = terms.nodes[term]
        if kind == "number" and (dtype in FLOATS or isinstance(parts[0], int)):
            return _fitted(Fill(constant=math.nan if parts[0] == "nan" else parts[0]), dtype)
        if kind == "input" and (inputs[parts[0]].dtype in FLOATS) == (dtype in FLOATS):
            return _fitted(loosened(inputs[parts[0]].fill), dtype)
        if kind in ("at", "cast"):
            return fill(parts[0] if kind == "at" else parts[2], dtype)
        # Whatever a kernel indexes with them, small integers are the likeliest to be inside.
        return Fill() if dtype in FLOATS else Fill(range=(0, 1))

    def filled(spec: ArraySpec, numbers: dict[int, int]) -> ArraySpec:
        own, contents = inputs.get(spec.buffer), meaning.held(vars(spec)).contents
        is_whole = (
            own
            and math.prod(own.shape) == math.prod(spec.shape)
            and contents == untouched.held(vars(own)).contents
        )
        number = numbers.setdefault(spec.buffer, len(numbers))
        return replace(spec, buffer=number, fill=own.fill if own and is_whole else fill(contents, spec.dtype))

    untouched, meaning = (Meaning(terms, (), inputs, kernels.only_read) for _ in range(2))
    for index, event in enumerate(events):
        for each in [event] if event["op"] == "launch" else event.get("launches", ()):
            if len(names := each.get("parameters") or kernels.parameters(each["kernel"])) == len(
                each["args"]
            ):
                launch = map_arrays(as_launch(each, names), functools.partial(filled, numbers={}))
                yield replace(launch, guessed=call.guessed)
        # What a kernel leaves is not known, and it may well leave an array as it was.
        if event["op"] != "launch":
            meaning.take(index, event)


def _fitted(fill: Fill, dtype: str) -> Fill:
    ends = fill.range or (() if fill.constant is None else (fill.constant,))
    fits = dtype in FLOATS or all(integer_limits(dtype)[0] <= end <= integer_limits(dtype)[1] for end in ends)
    return fill if fits else Fill(range=(0, 1))


def lacking(candidates: Iterable[Launch], have: Iterable[Launch]) -> list[Launch]:
    """The first of each kind that `have` has none of. Each launch costs its kernel's check seconds."""
    kinds = set(map(kind_of, have))
    return [
        *{kind: each for each in reversed(list(candidates)) if (kind := kind_of(each)) not in kinds}.values()
    ][::-1]
