"""Rehearses a call of one of cuda.tile's functions or methods, or of one of Python's."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.intake.guess.accesses import ArrayRehearsal
from workbench.intake.guess.arithmetic import SPELLINGS, cast, use_as_condition
from workbench.intake.guess.notes import Weight
from workbench.intake.guess.sketches import (
    ITEMS,
    ArraySketch,
    Knob,
    Sketch,
    TypeSketch,
    blend,
    literal,
    sketches_in,
)
from workbench.intake.guess.tiles import TILE_FUNCTIONS

_OF_ARRAYS = ("load", "store", "gather", "scatter", "slice", "tiled_view", "num_tiles")
_UNCHANGED = ("static_iter", "static_eval", "ensure_constant", "tuple", "list")
_CONVERSIONS = {"int": "int32", "float": "float32", "bool": "bool"}
_OTHER_NAMES = {"load_offset": "gather", "load_advanced_indexing": "gather"}
_OTHER_NAMES |= {"store_offset": "scatter", "store_advanced_indexing": "scatter"}


@dataclass(frozen=True, eq=False)
class Turns:
    """The value of `range(...)`."""

    start: Sketch
    stop: Sketch
    step: Sketch


@dataclass(frozen=True, eq=False)
class Measures:
    """An array's `shape` or `strides`, whose length may not be known yet."""

    array: ArraySketch
    name: str


def items_of(arrays: ArrayRehearsal, value: Any, count: int | None = None) -> tuple[Any, ...]:
    """Unpacks a sequence whose length is fixed. `count` is that length, where the code shows it."""
    if isinstance(value, Measures):
        if count:
            arrays.has_rank(value.array, count)
        return tuple(
            arrays.measure(value.array, value.name, axis) for axis in range(arrays.rank(value.array))
        )
    if isinstance(value, Turns):
        numbers = range(value.start.number, value.stop.number, value.step.number)[:64]
        return tuple(literal(each, value.stop.knobs) for each in numbers)
    return tuple(value)


def call_builtin(arrays: ArrayRehearsal, name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
    match name.rpartition(".")[2], args:
        case "range", [stop]:
            return Turns(literal(0), stop, literal(1))
        case "range", [start, stop, *step]:
            return Turns(start, stop, *(step or [literal(1)]))
        case "len", [tuple() | Measures() as items]:
            return literal(len(items_of(arrays, items)))
        case "len", [items]:
            arrays.notes.lists.add(arrays.array(items).name)
            return arrays.extent(arrays.array(items), ITEMS)
        case ("min" | "max") as which, [_, _, *_]:
            return functools.reduce(functools.partial(arrays.apply, f"{which}imum"), args)
        case conversion, [value] if conversion in _CONVERSIONS:
            return call_api(arrays, "astype", [value, TypeSketch(_CONVERSIONS[conversion])], {})
    return call_api(arrays, name.rpartition(".")[2], args, keywords)


def call_api(arrays: ArrayRehearsal, name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
    """A method's owner is the first of `args`."""
    notes = arrays.notes
    for flag in sketches_in(keywords.get(each) for each in ("allow_tma", "flush_to_zero", "reverse")):
        use_as_condition(notes, flag)
    if name in SPELLINGS:
        return arrays.apply(SPELLINGS[name], *args)
    if name in TILE_FUNCTIONS:
        return _given(TILE_FUNCTIONS[name], [notes, *args], keywords)
    if name in _OF_ARRAYS or name in _OTHER_NAMES or name.startswith("atomic_"):
        return _access(arrays, name, arrays.array(args[0]), args[1:], keywords)
    first = next(iter([*args, *keywords.values()]), None)
    match name, [*args, *keywords.values()]:
        case "bid" | "num_blocks", [axis]:
            return _of_grid(arrays, name, axis.number)
        case "astype" | "astile", [Sketch() as value, TypeSketch() as target, *_]:
            return cast(notes, value, target, arrays.sure)
        case "get_raw_memory", [array]:
            return arrays.array(array)
        case "divmod", [total, part]:
            return arrays.apply("floordiv", total, part), arrays.apply("mod", total, part)
        case "Slice", [start, length]:
            return TILE_FUNCTIONS["arange"](notes, length, TypeSketch("int32"), start)
        case "assume_divisible_by", [value, divisor]:
            _require(arrays, arrays.apply("eq", arrays.apply("mod", value, divisor), literal(0)))
            return value
        case "static_assert" | "assert_", [Sketch() as condition, *_]:
            _require(arrays, condition)
    return first if name in _UNCHANGED else replace(blend(sketches_in(args)), shape=None)


def _require(arrays: ArrayRehearsal, condition: Sketch) -> None:
    if condition.lanes is not None and not condition.lanes.all():
        arrays.notes.flaw("An assertion fails.", Weight.INVALID, condition.knobs)


def _of_grid(arrays: ArrayRehearsal, name: str, axis: int) -> Sketch:
    knobs = [Knob("blocks", axis=each) for each in range(3)]
    count = replace(literal(arrays.turn(knobs[axis]), frozenset([knobs[axis]])), dtype="int32")
    if name == "num_blocks":
        return count
    below = np.prod([arrays.notes.turned.get(each, 1) for each in knobs[:axis]], dtype=int)
    return replace(count, lanes=np.arange(len(arrays.active)) // below % count.number, moves=True)


def _access(
    arrays: ArrayRehearsal, name: str, array: ArraySketch, args: list[Any], keywords: dict[str, Any]
) -> Any:
    if name.endswith("_offset"):
        args, keywords = (
            [arrays.unravelled(array, args[0]), *args[1:]],
            {**keywords, "check_bounds": literal(False)},
        )
    elif name.endswith("_indexing"):
        args = [arrays.advanced(args[0]), *args[1:]]
    if name.startswith("atomic_"):
        return _given(ArrayRehearsal.atomic, [arrays, name.removesuffix("_offset"), array, *args], keywords)
    return _given(getattr(ArrayRehearsal, _OTHER_NAMES.get(name, name)), [arrays, array, *args], keywords)


def _given(function: Callable[..., Any], args: list[Any], keywords: dict[str, Any]) -> Any:
    names = _parameters(function)
    return function(*args, **{name: value for name, value in keywords.items() if name in names})


@functools.cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)
