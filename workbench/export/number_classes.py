"""Finds the parameters for which an operator's Python tells `2` from `2.0`, or `True` from `1`.

The Rust has one type for both, so the Python module must refuse the other class there.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from workbench.model.calls import CallArray, CallValue, map_call_arrays
from workbench.model.element_types import FLOATS
from workbench.model.experiments import Experiment, Trace
from workbench.model.launches import Fill
from workbench.toolchain.operators.building import OperatorBuild
from workbench.toolchain.operators.entry import Entry
from workbench.toolchain.operators.signature import Type
from workbench.verify.operators import paths
from workbench.verify.operators.binding import Binding
from workbench.verify.operators.study import Study

# As the translator words it in the file's first lines. It also knows the branches that no call takes.
_ASKED = re.compile(r"class of `(\w+)`, which the Rust takes for an? (float|int)")
# For each kind of number, values and their equals of the narrower class.
_TWINS: dict[str, list[tuple[CallValue, CallValue]]] = {
    "float": [(0.0, 0), (2.0, 2)],
    "int": [(0, False), (1, True)],
}
_MOST_CALLS = 4


def exact_classes(rust: str, study: Study) -> dict[str, list[str]]:
    """By the Rust's parameter, the kinds of number in it that serve only their own class."""
    entry = Entry.of(rust, study.facts.is_backward)
    kinds = Binding(study.facts, study.calls, study.constants.texts, OperatorBuild((), entry)).kinds
    found = {*_ASKED.findall(rust), *study.kept(("classes", kinds), lambda: _told_apart(study, kinds))}
    exact = {
        parameter: sorted(kind for each, kind in found if each == name)
        for parameter, name in zip(entry.parameters, kinds, strict=True)
    }
    return {parameter: some for parameter, some in exact.items() if some}


def _told_apart(study: Study, kinds: Mapping[str, Type]) -> set[tuple[str, str]]:
    ways = {each.trace.arcs: each.experiment for each in study.given if not each.trace.failure}
    asked = [
        (str(path[0]), kind, replace(base, call=paths.with_values(base.call, {path: value}), repeat=False))
        for given in [*ways.values()][:_MOST_CALLS]
        for path, kind in _numbers(given, kinds)
        for base in (given, *_on_integers(study, given, path, kind))
        for twins in _TWINS[kind]
        for value in twins
    ]
    done = [*map(_deeds, study.trace([each for _, _, each in asked]))] if asked else []
    return {asked[at][:2] for at in range(0, len(asked), 2) if done[at] != done[at + 1]}


def _numbers(given: Experiment, kinds: Mapping[str, Type]) -> Iterator[tuple[paths.Path, str]]:
    for name, kind in kinds.items():
        if (inner := kind.parts[0] if kind.kind == "option" else kind).kind in _TWINS:
            yield (name,), inner.kind
    # The items of a list, and fields of one name, are treated alike.
    inside = {
        (path[0], path[-1] if isinstance(path[-1], str) else 0): (path, type(value).__name__)
        for path, value in paths.values_of(given.call).items()
        if path[0] in kinds and path[1:] and type(value) in (int, float)
    }
    yield from inside.values()


def _on_integers(study: Study, given: Experiment, path: paths.Path, kind: str) -> list[Experiment]:
    """A number's class decides the type of its product with integers.

    Where a given call has an `int` for the float, the check has drawn such calls itself.
    """

    def whole(array: CallArray) -> CallArray:
        is_float = array.dtype in FLOATS
        return replace(array, dtype="int32", fill=Fill(), requires_grad=False) if is_float else array

    values = (paths.values_of(each.experiment.call).get(path) for each in study.given)
    if kind != "float" or any(type(value) is int for value in values):
        return []
    return [replace(given, call=map_call_arrays(given.call, whole))]


def _deeds(trace: Trace) -> object:
    """The checks compare the numbers in events by their values alone, and so does this."""

    def by_value(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: by_value(each) for key, each in part.items()}
        if isinstance(part, list | tuple):
            return [*map(by_value, part)]
        return repr(float(part) + 0.0) if isinstance(part, int | float) else part

    if trace.failure:
        return trace.failure.kind, trace.failure.cls
    return by_value(trace.events), repr((trace.result, trace.forward_result))
