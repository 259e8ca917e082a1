"""Rehearses element-wise operations and casts, and notes what they tell of their operands."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.intake.guess.notes import FLOATING, HALVES, WHOLE, Certainty, Notebook, Weight
from workbench.intake.guess.sketches import Knob, Knobs, Lanes, Shape, Sketch, TypeSketch, blend
from workbench.model.element_types import ELEMENT_TYPES

_ORDERINGS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_COMPARISONS = {**_ORDERINGS, "eq": np.equal, "ne": np.not_equal}
_BITWISE = {"bitand": np.bitwise_and, "bitor": np.bitwise_or, "bitxor": np.bitwise_xor, "invert": np.invert}
_SHIFTS = {"shl": np.left_shift, "shr": np.right_shift}
_DIVISIONS: dict[str, Callable[..., Any]] = {
    "floordiv": np.floor_divide,
    "mod": np.mod,
    "cdiv": lambda a, b: -(-a // b),
}
_OF_POSITIVES: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: x**-0.5,
}
_OF_FLOATS = (*_OF_POSITIVES, "exp", "exp2", "sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **(_COMPARISONS | _BITWISE | _SHIFTS),
    **(_DIVISIONS | _OF_POSITIVES),
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power},
    **{"minimum": np.minimum, "maximum": np.maximum, "where": np.where, "neg": np.negative, "abs": np.abs},
    **{"and": np.logical_and, "or": np.logical_or, "not_": np.logical_not},
    **{"floor": np.floor, "ceil": np.ceil},
}
SPELLINGS = {
    **{name: name for name in (*_FUNCTIONS, *_OF_FLOATS, "atan2", "isnan")},
    **{f"wrapping_{name}": name for name in ("add", "sub", "mul")},
    **{"bitwise_and": "bitand", "bitwise_or": "bitor", "bitwise_xor": "bitxor", "bitwise_not": "invert"},
    **{"bitwise_lshift": "shl", "bitwise_rshift": "shr", "negative": "neg", "equal": "eq", "not_equal": "ne"},
    **{"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"},
}
_BITS = {each.name: each.bits for each in ELEMENT_TYPES}
_SAME_WIDTH = {
    8: (("uint8", "int8"), ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")),
    16: (("uint16", "int16"), HALVES),
    32: (("int32", "uint32"), ("float32",)),
    64: (("int64", "uint64"), ("float64",)),
}
_CLAMPED = {127: "int8", 255: "uint8", 15: "uint8", 7: "int8", 448: "float8_e4m3fn", 57344: "float8_e5m2"}


def apply(notes: Notebook, active: Lanes, op: str, *operands: Sketch) -> Sketch:
    """`op` is a value of SPELLINGS, and `active` says which blocks carry it out."""
    result = blend(operands)
    for each in operands:
        check_broadcast(notes, each.shape, result.shape, result.knobs)
    if result.shape is not None and op in _FUNCTIONS and all(each.lanes is not None for each in operands):
        notes.spend(math.prod(result.shape) * (len(active) if result.moves else 1))
        with contextlib.suppress(TypeError, ValueError):
            result.lanes = _FUNCTIONS[op](*(each.at_rank(len(result.shape)) for each in operands))
    if op == "where":
        use_as_condition(notes, operands[0])
        operands, arms = operands[1:], blend(operands[1:])
        result.dtype, result.like, result.origins = arms.dtype, arms.like, arms.origins
    _note_types(notes, op, operands, result)
    if len(operands) == 2:
        _note_sizes(notes, active, op, operands[0], operands[1], result)
    if op in _COMPARISONS or op in ("and", "or", "not_", "isnan"):
        return Sketch(result.shape, result.lanes, result.knobs, result.moves, "bool")
    if op in _OF_FLOATS or op == "truediv" or any(each.is_fractional for each in operands):
        result.origins = frozenset()
        if not (result.like or "float" in (result.dtype or "float")):
            result.dtype = "float32"
    return result


def check_broadcast(notes: Notebook, shape: Shape | None, whole: Shape | None, knobs: Knobs) -> None:
    if shape and whole and shape != whole:
        for size, other in zip(shape[::-1], whole[::-1], strict=False):
            if size != 1:
                check_equal(notes, size, other, knobs)


def check_equal(notes: Notebook, size: int, other: int, knobs: Knobs) -> None:
    if size != other:
        factor = max(size, other) // max(min(size, other), 1)
        weight = Weight.INVALID + factor.bit_length()
        notes.flaw("The shapes of its tiles do not fit.", weight, knobs & notes.tile_sizes, factor)


def use_as_condition(notes: Notebook, value: Sketch) -> None:
    if value.knob:
        notes.use([value.raw], "flag")
    elif value.raw in value.like:
        notes.clue(Certainty.SHOWN, value.like, "bool")


def _note_types(notes: Notebook, op: str, operands: tuple[Sketch, ...], result: Sketch) -> None:
    first, last = operands[0], operands[-1]
    if op in _BITWISE and result.dtype == "bool":
        notes.clue(Certainty.SHOWN, result.like, "bool")
    elif op in _BITWISE or op in _SHIFTS:
        notes.use_as_integer(result, "bits")
        _note_packing(notes, op, first, last)
    elif op in _DIVISIONS:
        notes.use(result.origins, "whole")
    elif op in _OF_FLOATS:
        notes.clue(Certainty.SHOWN, first.like, *FLOATING)
        notes.use([first.raw] if op in _OF_POSITIVES else (), "positive")
    elif op == "truediv":
        notes.use([last.raw], "divisor" if last.knob and first.like | {first.dtype} - {None} else "positive")
    elif op in _COMPARISONS:
        for one, other in ((first, last), (last, first)):
            is_marker = op in ("eq", "ne") and isinstance(other.number, int) and other.number < 0
            if other.is_whole:
                notes.use(one.origins, "whole", "bound" if op in _ORDERINGS else "whole")
            elif is_marker or (op in ("eq", "ne") and other.knob and not other.is_fractional):
                notes.use(one.like, "whole")
    if op == "sub" or op in _ORDERINGS:
        notes.use(first.origins & last.origins, "offsets")
    if len(operands) == 2 and result.like:
        notes.ties += [result.like] if op in _BITWISE else []
        if result.dtype in HALVES:
            notes.clue(Certainty.SHOWN, result.like, result.dtype)
        elif result.dtype in FLOATING:
            notes.clue(Certainty.USUAL, result.like, result.dtype)
    if op in ("minimum", "maximum") and len(operands) == 2:
        limits = [each.number for each in operands if op == "minimum" and each.number and not each.knobs]
        result.ceiling = next(iter(limits), first.ceiling or last.ceiling)
    elif op == "truediv" and last.number in _CLAMPED and not last.knobs:
        # A step that takes the largest value to this limit, and so what is divided by it.
        result.ceiling = 1 / last.number
    elif op == "truediv" and last.ceiling and last.ceiling < 1:
        result.ceiling = round(1 / last.ceiling)
    elif op in ("floor", "ceil"):
        result.ceiling = first.ceiling
    elif op == "add" and last.shape == () and not last.like and not first.knob:
        # A variance is still one after an epsilon is added.
        result.raw = first.raw if last.is_fractional else None


def _note_packing(notes: Notebook, op: str, value: Sketch, amount: Sketch) -> None:
    """Fields that all lie in the lowest byte are taken to be packed in bytes."""
    if amount.lanes is not None and op in ("shr", "bitand"):
        if amount.lanes.max() >= (8 if op == "shr" else 256):
            notes.clue(Certainty.SHOWN, value.origins, "int32", "uint32", "int64", "uint64")
        elif amount.lanes.max() in ((4, 6, 7) if op == "shr" else (0x0F, 0xF0)) and not amount.knobs:
            notes.clue(Certainty.NAMED, value.origins, "uint8", "int8")


def _note_sizes(notes: Notebook, active: Lanes, op: str, left: Sketch, right: Sketch, result: Sketch) -> None:
    if (
        op in _DIVISIONS
        and right.lanes is not None
        and not right.shape
        and (active & (right.lanes == 0)).any()
    ):
        notes.flaw("It divides by zero.", Weight.UNDEFINED, right.knobs)
    if op in ("floordiv", "cdiv") or (op == "mod" and not left.varies):
        note_unit(notes, left, right, leaves_rest=op == "floordiv" and bool(left.knob))
    for one, other, is_mirrored in ((left, right, False), (right, left, True)):
        if one.knob and one.knob not in notes.tile_sizes and other.lanes is not None:
            _note_knob(notes, active, op, one.knob, other, is_mirrored, result)
    if op == "add":
        result.strides = _added(notes, active, left, right) + _added(
            notes, active, right, left, is_finer=True
        )


def note_unit(notes: Notebook, total: Sketch, unit: Sketch, leaves_rest: bool = False) -> None:
    if isinstance(unit.number, int) and unit.number > 1 and not unit.moves:
        for knob in total.knobs - unit.knobs:
            is_length = knob.kind == "contents" and not total.shape if total.varies else knob.kind != "blocks"
            if is_length and (knob == total.knob or knob not in notes.tile_sizes):
                notes.units[knob] = max(notes.units.get(knob, 1), unit.number)
                notes.rounded_up |= set() if leaves_rest else {knob}


def _note_knob(
    notes: Notebook, active: Lanes, op: str, knob: Knob, other: Sketch, is_right: bool, result: Sketch
) -> None:
    if op in ("eq", "ne") and isinstance(other.number, int) and not (other.knobs or other.varies):
        notes.modes[knob] += [other.number] if other.number not in notes.modes[knob] else []
    elif op in ("eq", "ne") and other.knob in notes.tile_sizes:
        notes.fit(knob, other.number)
    elif other.varies and not other.is_fractional and knob not in other.knobs:
        if op in _ORDERINGS:
            # The starts of tiles stand for the whole tiles.
            starts = np.unique(other.lanes) if other.lanes is not None and not other.shape else np.zeros(1)
            grain = int(np.gcd.reduce(starts.astype(int))) if starts.size > 1 else 1
            is_exclusive = op in (("lt", "ge") if is_right else ("gt", "le"))
            notes.fit(knob, highest(other, active) + grain * is_exclusive)
            notes.limits[knob] = max(notes.limits.get(knob, 1), grain, *other.shape or ())
        elif op == "minimum" and other.moves:
            notes.fit(knob, highest(other, active))
        elif op == "mul":
            result.strides = ((knob, 0),)


def _added(
    notes: Notebook, active: Lanes, total: Sketch, term: Sketch, is_finer: bool = False
) -> tuple[tuple[Knob, int], ...]:
    """A stride must clear all that is added to its part of an index. Of two, the first is the coarser."""
    strides = []
    for knob, span in total.strides:
        is_within = term.lanes is not None and knob not in term.knobs and not (is_finer and term.strides)
        strides.append((knob, span + highest(term, active) if is_within else span))
        if is_within and term.varies:
            notes.fit(knob, strides[-1][1] + 1)
    return tuple(strides)


def highest(value: Sketch, active: Lanes) -> int:
    assert value.lanes is not None
    return int((value.lanes[active] if len(value.lanes) == len(active) else value.lanes).max(initial=0))


def cast(notes: Notebook, value: Sketch, target: TypeSketch, is_sure: bool) -> Sketch:
    """It is not `is_sure` in code that only some types or data lead to."""
    result = replace(value, dtype=target.dtype, like=target.like)
    source = [value.raw] if value.raw in value.like else []
    if "int" in (target.dtype or ""):
        result.lanes = None if value.lanes is None else value.lanes.astype(np.int64, copy=False)
        result.origins = value.origins if value.raw or not value.like else frozenset()
        if source and target.dtype == "int32":
            notes.use(source, "narrowed")
    elif target.dtype == "bool":
        result.lanes = None if value.lanes is None else value.lanes != 0
        notes.clue(Certainty.NAMED, source, "bool", *WHOLE)
    else:
        result.lanes = value.lanes if value.number is not None else None
        result.origins = frozenset()
    if target.dtype == "float32":
        notes.clue(Certainty.NARROW, value.like, *HALVES)
    elif target.dtype == "tfloat32" and is_sure:
        notes.clue(Certainty.SHOWN, source, "float32")
        result.raw = None
    if value.ceiling in _CLAMPED and not target.like & value.like:
        notes.clue(Certainty.SHOWN, target.like, _CLAMPED[int(value.ceiling)])
    elif value.is_whole:
        notes.use(target.like, "given integers")
    return result


def bitcast(notes: Notebook, value: Sketch, target: TypeSketch) -> Sketch:
    """Bits are likeliest to be read as the other kind of number."""
    for arrays, other in ((value.like, target.dtype), (target.like, value.dtype)):
        if other and _BITS[other] in _SAME_WIDTH:
            integers, floats = _SAME_WIDTH[_BITS[other]]
            likely, others = (integers, floats) if "float" in other else (floats, integers)
            notes.clue(Certainty.NEEDED, arrays, *likely, *others)
            notes.clue(Certainty.SHOWN, arrays, *likely)
    return Sketch(value.shape, None, value.knobs, value.moves, target.dtype, target.like)


def bits_of(dtype: str | None) -> int:
    return _BITS[dtype or "float32"]
