"""Builds elementwise terms in a normal form. Every rule holds bit for bit, for all operands."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from workbench.tileir.dataflow.terms import Graph, Label, TermUse
from workbench.tileir.dtypes import BITS, is_float, wrapped
from workbench.tileir.ir import Operation, Tile, Value
from workbench.tileir.ops.registry import FUNCTIONS

_COMMUTING = frozenset(
    {"addf", "mulf", "fma", "maxf", "minf", "addi", "muli", "mulhii", "andi", "ori", "xori", "maxi", "mini"}
)
# Folding an approximate function would claim to know the GPU's last bit.
_EXACT_ON_FLOATS = frozenset(
    {"addf", "subf", "mulf", "divf", "sqrt", "fma", "negf", "absf", "maxf", "minf", "floor", "ceil"}
    | {"ftof", "itof", "bitcast"}
)
_MIRRORED = {"gt": "lt", "ge": "le"}
_RIGHT_IDENTITY = {"addi": 0, "subi": 0, "ori": 0, "xori": 0, "shli": 0, "shri": 0, "muli": 1, "divi": 1}
_DEFAULTS = {"exp": {"rounding": "full"}, "tanh": {"rounding": "full"}}


def attribute(use: TermUse, name: str) -> Any:
    details: Any = use.term.label.details
    return dict(details).get(name)


class Algebra(Graph):
    def number(self, value: int, element: str) -> TermUse:
        return self.constant(wrapped(np.array([value]), element), element)

    def apply(self, name: str, element: str, operands: Sequence[TermUse], **attributes: Any) -> TermUse:
        attributes = {**_DEFAULTS.get(name, {}), **attributes}
        attributes.pop("overflow", None)
        operands, predicate = list(operands), attributes.get("predicate")
        if predicate in _MIRRORED:
            operands, attributes["predicate"] = operands[::-1], _MIRRORED[predicate]
        if name == "cmpi" and predicate in ("eq", "ne"):
            attributes["signed"] = True
        commutes = name in _COMMUTING or predicate in ("eq", "ne")
        if commutes and operands[0].term.constant is not None:
            operands[:2] = operands[1], operands[0]
        simpler = self._folded(name, element, operands, attributes) or self._rewritten(
            name, element, operands, attributes
        )
        label = Label(name, element, tuple(sorted(attributes.items())))
        return simpler or self.elementwise(label, operands, 2 if commutes else 0)

    def negation(self, condition: TermUse) -> TermUse:
        return self.apply("xori", "i1", [condition, self.number(1, "i1")])

    def choose(self, condition: TermUse, first: TermUse, second: TermUse) -> TermUse:
        if condition.term.constant is not None:
            return first if condition.is_number(1) else second
        if (inner := negated(condition)) is not None:
            return self.choose(inner, second, first)
        first, second = given(condition, True, first), given(condition, False, second)
        if first == second:
            return first
        if first.element == "i1":
            if second.is_number(0) or second == condition:
                return self.apply("andi", "i1", [condition, first])
            if first.is_number(1) or first == condition:
                return self.apply("ori", "i1", [condition, second])
            if first.is_number(0) or negated(first) == condition:
                return self.apply("andi", "i1", [self.negation(condition), second])
            if second.is_number(1) or negated(second) == condition:
                return self.apply("ori", "i1", [self.negation(condition), first])
        return self.elementwise(Label("select", first.element), [condition, first, second])

    def _folded(
        self, name: str, element: str, operands: Sequence[TermUse], attributes: Mapping[str, Any]
    ) -> TermUse | None:
        values = [use.term.constant for use in operands]
        if any(value is None for value in values) or element.startswith("ptr"):
            return None
        if is_float(element) and name not in _EXACT_ON_FLOATS:
            return None
        if attributes.get("rounding") in ("approx", "full"):
            return None
        if name in ("divi", "remi") and operands[1].is_number(0):
            return None
        roles = zip("xyz", operands, strict=False)
        groups = {role: (Value(Tile(use.element), 0),) for role, use in roles}
        function = FUNCTIONS[name](Operation(name, (Value(Tile(element), 0),), groups, attributes))
        with np.errstate(all="ignore"):
            return self.constant(function(*values), element)

    def _rewritten(
        self, name: str, element: str, operands: Sequence[TermUse], attributes: Mapping[str, Any]
    ) -> TermUse | None:
        first, last = operands[0], operands[-1]
        if name in ("bitcast", "ptr_to_ptr", "ftof", "exti", "trunci") and first.element == element:
            return first
        if name in _RIGHT_IDENTITY and last.is_number(_RIGHT_IDENTITY[name]):
            return first
        if name == "offset":
            return first if last.is_number(0) else self._offset(element, first, last)
        if name in ("muli", "andi") and last.is_number(0):
            return last
        if name == "remi" and last.is_number(1):
            return self.number(0, element)
        if name in ("andi", "ori"):
            all_ones = last.is_number(1 if element == "i1" else -1)
            if first == last or all_ones:
                return first if name == "andi" else last
        if name == "subi" and first.is_number(0):
            return self.apply("negi", element, [last])
        if name == "xori" and element == "i1" and last.is_number(1):
            return negated(first)
        if name == "cmpi":
            return self._comparison(operands, attributes["predicate"], attributes["signed"])
        if name == "trunci":
            return self._truncation(element, first)
        if (
            name == "exti"
            and first.name == "exti"
            and attribute(first, "signed") in (False, attributes["signed"])
        ):
            return self.apply(name, element, first.parts(), signed=attribute(first, "signed"))
        if name in ("negf", "bitcast") and first.name == name and first.parts()[0].element == element:
            return first.parts()[0]
        return None

    def _offset(self, element: str, pointers: TermUse, steps: TermUse) -> TermUse | None:
        if steps.element == "i64":
            return None
        return self.apply("offset", element, [pointers, self.apply("exti", "i64", [steps], signed=True)])

    def _comparison(self, operands: Sequence[TermUse], predicate: str, signed: bool) -> TermUse | None:
        """Only `eq` and `lt` remain; the others negate one of those."""
        left, right = operands
        if predicate == "ne":
            return self.negation(self.apply("cmpi", "i1", operands, predicate="eq", signed=True))
        if predicate == "le":
            return self.negation(self.apply("cmpi", "i1", [right, left], predicate="lt", signed=signed))
        if predicate == "eq" and left.element == "i1":
            return self.negation(self.apply("xori", "i1", operands))
        return None

    def _truncation(self, element: str, source: TermUse) -> TermUse | None:
        if source.name == "exti" and source.parts()[0].element == element:
            return source.parts()[0]
        if source.name == "andi" and source.parts()[1].is_number((1 << BITS[element]) - 1):
            return self.apply("trunci", element, source.parts()[:1])
        return None


def given(condition: TermUse, holds: bool, use: TermUse) -> TermUse:
    """The value where the condition is known to hold, or not to."""
    if use.name != "select":
        return use
    if (inner := negated(condition)) is not None:
        return given(inner, not holds, use)
    test, first, second = use.parts()
    return use if test != condition else first if holds else second


def negated(condition: TermUse) -> TermUse | None:
    if condition.name == "xori" and condition.element == "i1" and condition.parts()[1].is_number(1):
        return condition.parts()[0]
    return None
