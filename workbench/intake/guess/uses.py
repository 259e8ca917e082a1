"""Reads a kernel, helpers included, for how it uses each parameter."""

import ast
import contextlib
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.base.python_syntax import parse_excerpt
from workbench.intake.guess.shapes import LOOP, Rough, as_shape, blend, result_of
from workbench.model.facts import KernelFacts, PythonFunction, Symbol
from workbench.model.launches import Number
from workbench.translate.evaluate.expressions import OPERATORS
from workbench.translate.host.expressions import applied
from workbench.translate.symbols import known

_ARRAY_ATTRIBUTES = {"shape", "strides", "ndim", "dtype", "tiled_view", "slice", "get_raw_memory"}
_MAX_CALLS = 500


@dataclass(frozen=True)
class Reach:
    """One access along one axis: `size` elements from tile `first`, or from a start that `moves`."""

    size: int
    first: int = 0
    moves: frozenset[int] = frozenset()


@dataclass
class Uses:
    """How a kernel uses its parameters. `axes` has the accesses along each axis of each array."""

    axes: dict[str, dict[int, list[Reach]]] = field(default_factory=lambda: defaultdict(dict))
    indices: set[str] = field(default_factory=set)
    conditions: set[str] = field(default_factory=set)
    grid_axes: set[int] = field(default_factory=set)
    annotations: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _TiledArray:
    array: Rough
    shape: object


def read_uses(facts: KernelFacts, constants: Mapping[str, Number]) -> Uses:
    """Both arms of each branch are read, and each loop's body once."""
    reader = _UseReader(facts)
    names = [parameter.name for parameter in facts.parameters]
    values = [constants.get(name, Rough(parameters=frozenset([name]), parameter=name)) for name in names]
    entry = facts.functions[facts.entry]
    reader.uses.annotations = {
        a.arg: ast.unparse(a.annotation) for a in _tree(entry).args.args if a.annotation
    }
    reader.call(entry, values, {})
    return reader.uses


def _tree(function: PythonFunction) -> ast.FunctionDef:
    return next(node for node in parse_excerpt(function.source).body if isinstance(node, ast.FunctionDef))


class _UseReader:
    def __init__(self, facts: KernelFacts) -> None:
        self.uses = Uses()
        self._facts = facts
        self._calls = 0
        self._stack: list[PythonFunction] = []
        self._locals: dict[str, Any] = {}

    def call(self, function: PythonFunction, args: list[Any], keywords: dict[str, Any]) -> Any:
        self._calls += 1
        if function in self._stack or self._calls > _MAX_CALLS:
            return Rough(None)
        tree, outer = _tree(function), self._locals
        names = [argument.arg for argument in (*tree.args.posonlyargs, *tree.args.args)]
        self._locals = {**function.defaults, **dict(zip(names, args, strict=False)), **keywords}
        self._stack.append(function)
        self._block(tree.body)
        self._stack.pop()
        result, self._locals = self._locals.get("return"), outer
        return result

    def _block(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            match node:
                case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                    self._assign(target, self._value(value))
                case ast.AugAssign(target, op, value):
                    self._assign(target, self._value(ast.BinOp(target, op, value)))
                case ast.For(target, items, body):
                    self._assign(target, Rough(moves=blend([self._value(items)]).moves | {LOOP}))
                    self._block(body)
                case ast.If(test, body, otherwise) | ast.While(test, body, otherwise):
                    self._condition(test)
                    self._block(body + otherwise)
                case ast.Return(ast.expr() as value):
                    self._locals["return"] = self._value(value)
                case ast.Expr(value):
                    self._value(value)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._locals[target.id] = value
        elif isinstance(target, ast.Tuple):
            fits = isinstance(value, tuple) and len(value) == len(target.elts)
            for index, item in enumerate(target.elts):
                self._assign(item, value[index] if fits else blend([value]))

    def _condition(self, test: ast.expr) -> None:
        if isinstance(test, ast.UnaryOp | ast.BoolOp):
            for part in [test.operand] if isinstance(test, ast.UnaryOp) else test.values:
                self._condition(part)
        elif isinstance(value := self._value(test), Rough) and value.parameter:
            self.uses.conditions.add(value.parameter)

    def _value(self, node: ast.expr) -> Any:
        outside = self._stack[-1].names
        match node:
            case ast.Constant():
                return node.value
            case ast.Name(name):
                return self._locals.get(name, outside.get(name))
            case ast.Attribute() if ast.unparse(node) in outside:
                return outside[ast.unparse(node)]
            case ast.Tuple(items):
                return tuple(map(self._value, items))
            case ast.Attribute(owner, name):
                return self._attribute(self._value(owner), name)
            case ast.Subscript(owner, index):
                return self._subscript(owner, index)
            case ast.IfExp(test, body, otherwise):
                self._condition(test)
                return [self._value(otherwise), self._value(body)][1]
            case ast.Call():
                return self._call(node)
        operands = [self._value(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        op = type(getattr(node, "op", node))
        if op in OPERATORS and all(isinstance(operand, Number) for operand in operands):
            with contextlib.suppress(ArithmeticError, LookupError, ValueError, TypeError):
                return applied(OPERATORS[op], *map(known, operands)).value
        return result_of("matmul", operands, {}) if op is ast.MatMult else blend(operands)

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Rough) and owner.parameter and name in _ARRAY_ATTRIBUTES:
            self.uses.axes.setdefault(owner.parameter, {})
            return Rough()
        return owner.shape if isinstance(owner, Rough) and name == "shape" else Rough()

    def _subscript(self, owner_node: ast.expr, index_node: ast.expr) -> Any:
        owner, index = self._value(owner_node), self._value(index_node)
        if isinstance(owner_node, ast.Attribute) and type(index) is int and index >= 0:
            array = self._value(owner_node.value)
            if isinstance(array, Rough) and array.parameter:
                self.uses.axes[array.parameter].setdefault(index, [])
        if isinstance(owner, tuple) and type(index) is int and -len(owner) <= index < len(owner):
            return owner[index]
        if isinstance(owner, Rough) and owner.shape and isinstance(index, tuple):
            extents = iter(owner.shape)
            return replace(owner, shape=tuple(1 if item is None else next(extents, 1) for item in index))
        return blend([owner])

    def _call(self, node: ast.Call) -> Any:
        args = [self._value(argument) for argument in node.args]
        keywords = {str(keyword.arg): self._value(keyword.value) for keyword in node.keywords}
        callee = self._value(node.func)
        if isinstance(callee, Symbol) and callee.kind == "function":
            return self.call(self._facts.functions[callee.name], args, keywords)
        if isinstance(callee, Symbol) and callee.kind == "api":
            return self._api(callee.name, args, keywords)
        if isinstance(node.func, ast.Attribute) and not isinstance(callee, Symbol):
            owner = self._value(node.func.value)
            if isinstance(owner, _TiledArray):
                return self._api(node.func.attr, [owner.array, *args], {**keywords, "shape": owner.shape})
            return self._api(node.func.attr, [owner, *args], keywords)
        return blend(args)

    def _api(self, name: str, args: list[Any], keywords: dict[str, Any]) -> Any:
        def argument(position: int, *names: str) -> Any:
            given = [keywords[each] for each in names if each in keywords]
            return next(iter(given + args[position : position + 1]), None)

        if name == "bid" and (axis := argument(0, "axis")) in (0, 1, 2):
            self.uses.grid_axes.add(axis)
            return Rough(moves=frozenset([axis]))
        array = argument(0, "array")
        if not (isinstance(array, Rough) and array.parameter):
            return result_of(name, args, keywords)
        if name == "tiled_view":
            return _TiledArray(array, argument(1, "tile_shape"))
        if name == "slice":
            return array
        index = argument(1, "index", "indices")
        indices = index if isinstance(index, tuple) else (index,)
        if name in ("load", "store"):
            given = argument(2, "shape", "tile")
            shape = given.shape if isinstance(given, Rough) else as_shape(given)
            sizes = shape if shape and len(shape) == len(indices) else (1,) * len(indices)
        elif name in ("gather", "scatter") or name.startswith("atomic_"):
            shape = blend(indices).shape
            sizes = tuple(math.prod(blend([each]).shape or ()) for each in indices)
        else:
            return result_of(name, args[1:], keywords)
        order = keywords.get("order")
        axes = order if isinstance(order, tuple) else range(len(indices))[:: -1 if order == "F" else 1]
        for axis, position, size in zip(axes, indices, sizes, strict=False):
            self._note(array.parameter, axis, position, size)
        return Rough(shape, loaded=frozenset([array.parameter]))

    def _note(self, array: str, axis: int, position: Any, size: int) -> None:
        rough = blend([position])
        self.uses.indices |= rough.loaded | rough.parameters
        moves = rough.moves | {LOOP} if rough.loaded else rough.moves
        reach = Reach(size, position if type(position) is int else 0, moves)
        self.uses.axes[array].setdefault(axis, []).append(reach)
