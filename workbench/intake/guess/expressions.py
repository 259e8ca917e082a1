"""Rehearses the expressions of a kernel."""

import ast
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.intake.guess.accesses import ArrayRehearsal
from workbench.intake.guess.arithmetic import use_as_condition
from workbench.intake.guess.calls import Measures, call_api, call_builtin, items_of
from workbench.intake.guess.notes import Certainty
from workbench.intake.guess.sketches import (
    ArraySketch,
    Knob,
    Lanes,
    Sketch,
    TypeSketch,
    either,
    literal,
    sketches_in,
)
from workbench.intake.guess.tiles import expanded
from workbench.model.facts import KernelFacts, Member, PythonFunction, Symbol, TypedNumber
from workbench.model.launches import Number
from workbench.translate.evaluate.expressions import OPERATORS

_OF_ARRAYS = ("shape", "strides", "ndim", "dtype")
_LONGEST_TUPLE = 64
# What comes of a value that is not understood, or of a kernel that is not valid.
MISREAD = (TypeError, LookupError, AttributeError, ValueError, ArithmeticError, AssertionError)


@dataclass
class Activation:
    """A running function. `left` has the blocks that have returned, or broken out of the innermost loop."""

    function: PythonFunction
    names: dict[str, Any]
    result: Any = None
    left: dict[type, Lanes] = field(default_factory=dict)


class ExpressionWalk(ABC):
    """A walk through expressions, for the blocks that are active."""

    def __init__(self, facts: KernelFacts, arrays: ArrayRehearsal, all_arms: bool) -> None:
        self._facts, self._arrays, self._notes, self._all_arms = facts, arrays, arrays.notes, all_arms
        self._constants = {Knob("number", each.name) for each in facts.parameters if each.constant}
        self._stack: list[Activation] = []
        self._is_asserting = False

    @abstractmethod
    def call(
        self,
        function: PythonFunction,
        args: Sequence[Any],
        keywords: Mapping[str, Any],
        inner: ast.FunctionDef | ast.Lambda | None = None,
    ) -> Any:
        """`inner` is a function that is defined inside the running one."""

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._stack[-1].names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            count = len(target.elts)
            items = (value,) * count if isinstance(value, Sketch) else items_of(self._arrays, value, count)
            for each, item in zip(target.elts, items, strict=False):
                self._assign(each, item)

    def _test(self, node: ast.expr) -> Sketch:
        test = self._value(node)
        if not isinstance(test, Sketch):
            return literal(bool(test))
        use_as_condition(self._notes, test)
        self._notes.gates |= test.knobs
        is_known = test.lanes is not None and not (self._all_arms and test.knobs)
        return test.reshaped((), test.at_rank(len(test.shape or ())).reshape(-1) != 0 if is_known else None)

    def _arms(self, test: Sketch, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        """Runs each for its blocks, or for all if the test is not known."""
        arrays, frame = self._arrays, self._stack[-1]
        active, sure, names, left = arrays.active, arrays.sure, frame.names, dict(frame.left)
        ends = []
        for arm, taken in ((yes, True), (no, False)):
            arrays.active = active if test.lanes is None else active & (test.lanes == taken)
            if arrays.active.any():
                arrays.sure, frame.names = sure and test.lanes is not None, dict(names)
                ends.append((arm(), frame.names, arrays.active))
        (first, first_names, first_active), (last, last_names, last_active) = ends[0], ends[-1]
        arrays.active, arrays.sure, frame.names = first_active | last_active, sure, first_names
        if test.lanes is None and arrays.active.any():
            frame.left = left
        if len(ends) == 1:
            return first
        if last_active.any():
            frame.names = self._merged(test, first_names, last_names) if first_active.any() else last_names
        return either(test, first, last)

    @staticmethod
    def _merged(test: Sketch, yes: dict[str, Any], no: dict[str, Any]) -> dict[str, Any]:
        return {name: either(test, yes.get(name), no.get(name)) for name in yes | no}

    def _value(self, node: ast.expr) -> Any:
        self._notes.spend(0)
        try:
            return self._evaluate(node, self._stack[-1])
        except MISREAD:
            return Sketch(None)

    def _evaluate(self, node: ast.expr, frame: Activation) -> Any:
        match node:
            case ast.Name(name):
                return frame.names[name] if name in frame.names else sketched(frame.function.names[name])
            case ast.Constant(value):
                return sketched(value)
            case ast.Call():
                return self._call(node, frame)
            case ast.BinOp(left, op, right):
                return self._operate(op, self._value(left), self._value(right))
            case ast.Attribute(owner, name):
                if (path := _dotted(node)) in frame.function.names:
                    return sketched(frame.function.names[path])
                return self._attribute(self._value(owner), name)
            case ast.Tuple(items) | ast.List(items):
                return tuple(self._listed(items))
            case ast.Subscript(owner, index):
                return self._subscript(self._value(owner), index)
            case ast.UnaryOp(ast.Not(), operand):
                return self._arrays.apply("not_", self._test(operand))
            case ast.UnaryOp(op, operand):
                return self._operate(op, self._value(operand))
            case ast.Compare(left, ops, others):
                sides = [self._value(each) for each in (left, *others)]
                return self._joined("and", list(map(self._operate, ops, sides, sides[1:])))
            case ast.BoolOp(op, terms):
                return self._joined("and" if isinstance(op, ast.And) else "or", list(map(self._test, terms)))
            case ast.IfExp(test, yes, no):
                return self._arms(self._test(test), lambda: self._value(yes), lambda: self._value(no))
            case ast.GeneratorExp(item, [loop]) | ast.ListComp(item, [loop]):
                made = []
                for each in items_of(self._arrays, self._value(loop.iter)):
                    self._assign(loop.target, each)
                    made.append(self._value(item))
                return tuple(made)
        return node if isinstance(node, ast.Lambda) else Sketch(None)

    def _listed(self, nodes: Sequence[ast.expr]) -> list[Any]:
        return [
            item
            for node in nodes
            for item in (
                items_of(self._arrays, self._value(node.value))
                if isinstance(node, ast.Starred)
                else [self._value(node)]
            )
        ]

    def _joined(self, op: str, terms: list[Sketch]) -> Sketch:
        decisive = [term for term in terms if term.number == (op == "or")]
        joined = functools.reduce(functools.partial(self._arrays.apply, op), terms)
        return joined.reshaped((), decisive[0].lanes) if decisive and joined.lanes is None else joined

    def _operate(self, op: ast.AST, *operands: Any) -> Any:
        first, last = operands[0], operands[-1]
        if isinstance(op, ast.In | ast.NotIn):
            found = self._joined("or", [self._operate(ast.Eq(), first, each) for each in last])
            return found if isinstance(op, ast.In) else self._arrays.apply("not_", found)
        is_equality = isinstance(op, ast.Eq | ast.Is)
        if isinstance(first, TypeSketch) and isinstance(last, TypeSketch) and first.like | last.like:
            self._notes.compares_types |= not self._is_asserting
            if self._is_asserting and is_equality:
                self._notes.ties.append(first.like | last.like)
                dtypes = filter(None, [first.dtype, last.dtype])
                self._notes.clue(Certainty.HOST, first.like | last.like, *dtypes)
            return Sketch(dtype="bool")
        if len(sketches_in(operands)) == len(operands) and not isinstance(first, tuple):
            return call_api(self._arrays, OPERATORS[type(op)], list(operands), {})
        if isinstance(op, ast.Add):
            return items_of(self._arrays, first) + items_of(self._arrays, last)
        if isinstance(op, ast.Mult):
            return first * min(last.number, _LONGEST_TUPLE)
        return literal((first == last) == is_equality)

    def _attribute(self, owner: Any, name: str) -> Any:
        if name in _OF_ARRAYS and (isinstance(owner, ArraySketch) or self._may_be_array(owner)):
            array = self._arrays.array(owner)
            if name == "dtype":
                return TypeSketch(like=frozenset([array.name]))
            return literal(self._arrays.rank(array)) if name == "ndim" else Measures(array, name)
        if name == "shape":
            return tuple(literal(size, owner.knobs & self._notes.tile_sizes) for size in owner.shape)
        if name == "dtype":
            return TypeSketch(None if owner.like and owner.is_whole else owner.dtype, owner.like)
        return literal(len(owner.shape)) if name == "ndim" else owner.tile

    def _may_be_array(self, value: Sketch) -> bool:
        knob = value.knob
        return bool(knob and knob.kind == "number" and knob not in self._constants and not value.shape)

    def _subscript(self, owner: Any, index: ast.expr) -> Any:
        if isinstance(index, ast.Slice) and not isinstance(owner, Sketch):
            ends: list[Any] = [
                each and self._value(each).number for each in (index.lower, index.upper, index.step)
            ]
            return items_of(self._arrays, owner)[slice(*ends)]
        if isinstance(owner, Measures):
            return self._arrays.measure(owner.array, owner.name, self._value(index).number)
        if isinstance(owner, tuple):
            return owner[self._value(index).number or 0]
        parts = index.elts if isinstance(index, ast.Tuple) else [index]
        if not isinstance(parts[0], ast.Slice) and isinstance(item := self._value(parts[0]), Sketch):
            return self._arrays.item(self._arrays.array(owner), item)
        kinds = [None if isinstance(each, ast.Slice) else self._value(each) is None for each in parts]
        skipped = len(owner.shape) - kinds.count(None) - 1
        for at, is_new in enumerate(kinds):
            owner = expanded(owner, at + skipped * (False in kinds[:at])) if is_new else owner
        return owner

    def _call(self, node: ast.Call, frame: Activation) -> Any:
        is_method = isinstance(node.func, ast.Attribute) and _dotted(node.func) not in frame.function.names
        callee = self._value(
            node.func.value if isinstance(node.func, ast.Attribute) and is_method else node.func
        )
        outer, self._is_asserting = self._is_asserting, getattr(callee, "name", "") == "static_assert"
        args = self._listed(node.args)
        keywords = {str(keyword.arg): self._value(keyword.value) for keyword in node.keywords}
        self._is_asserting = outer
        if isinstance(node.func, ast.Attribute) and is_method:
            return call_api(self._arrays, node.func.attr, [callee, *args], keywords)
        if isinstance(callee, TypeSketch):
            return call_api(self._arrays, "astype", [*args, callee], {})
        if isinstance(callee, ast.FunctionDef | ast.Lambda):
            return self.call(frame.function, args, keywords, callee)
        if callee.kind == "function":
            return self.call(self._facts.functions[callee.name], args, keywords)
        return (call_api if callee.kind == "api" else call_builtin)(self._arrays, callee.name, args, keywords)


def sketched(value: Any) -> Any:
    """A literal, or something that a function refers to."""
    if isinstance(value, Member | TypedNumber):
        return sketched(value.value)
    if isinstance(value, Symbol) and value.kind == "dtype":
        return TypeSketch(value.name.removesuffix("_"))
    if isinstance(value, tuple):
        return tuple(map(sketched, value))
    return literal(value) if isinstance(value, Number) else value


def _dotted(node: ast.expr) -> str:
    return (
        f"{_dotted(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else getattr(node, "id", "?")
    )
