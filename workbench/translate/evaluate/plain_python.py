"""Runs a compile-time expression as Python, for what the translator cannot follow: loops, lists, libraries.

The expression and the user's functions are compiled from the kernel's facts, so nothing of the user's is
imported. They see copies of the data, stand-ins for tiles and arrays, and a few libraries. That is no
sandbox, so this runs only in a child process.
"""

import ast
import builtins
import importlib
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import BuiltinFunctionType, FrameType
from typing import Any

import numpy as np

from workbench.base.errors import Unsupported
from workbench.model.facts import Class, Member, PythonFunction, Resolved, Symbol, TypedNumber
from workbench.translate.api import operators, python_builtins
from workbench.translate.api.objects import from_resolved
from workbench.translate.builder import Builder
from workbench.translate.evaluate.arm_types import as_read
from workbench.translate.evaluate.frames import CallFrame
from workbench.translate.evaluate.source import definition_in
from workbench.translate.isolation import before_user_code
from workbench.translate.tree import Op
from workbench.translate.values import (
    Array,
    Const,
    RecordValue,
    Span,
    TiledViewValue,
    Unusable,
    Value,
    const,
    describe,
    fresh,
)
from workbench.translate.variants import Restart, Split

MAX_STEPS = 2_000_000
_PURPOSE = "a value in compile-time Python"
_LIBRARIES = ("math", "cmath", "operator", "itertools", "functools", "numpy")
_WITH_EFFECTS = ("open", "input", "eval", "exec", "compile", "breakpoint", "__import__", "print")
_API_TYPES = {"Tile": Op, "Array": Array, "DType": Const, "TiledView": TiledViewValue}


class _Exhausted(BaseException):
    """The end of the allowed steps. It is no Exception, since the user's code may catch those."""


class _StandIn:
    """A value that is not plain data. Whatever is done with it goes back to the translator."""

    def __init__(self, python: "PlainPython", value: Value) -> None:
        self._python, self._value = python, value

    def __getattr__(self, name: str) -> Any:
        try:
            return self._python.call(Symbol("builtin", "getattr"), self, name)
        except Unsupported as error:
            raise AttributeError(error.cause) from None

    def __instancecheck__(self, other: object) -> bool:
        value = other._value if isinstance(other, _StandIn) else None
        match self._value, value:
            case Class(), RecordValue(cls):
                return cls == self._value
            case Class(members=members), Member():
                return value in members.values()
            case Symbol("api", name), _:
                return type(value) is _API_TYPES.get(name)
        return False

    def __getitem__(self, index: object) -> Any:
        return self._python.call(Symbol("builtin", "operator.getitem"), self, index)

    def __call__(self, /, *args: object, **keywords: object) -> Any:
        if isinstance(self._value, Symbol) and self._value.kind == "function":
            return self._python.function(self._value.name)(*args, **keywords)
        return self._python.call(self._value, *args, **keywords)

    def __iter__(self) -> Iterator[Any]:
        yield from self._python.call(Symbol("builtin", "tuple"), self)

    def __bool__(self) -> bool:
        if isinstance(known := self._python.call(Symbol("builtin", "bool"), self), bool):
            return known
        raise TypeError(f"{self} has no value at compile time")

    def __index__(self) -> Any:
        return self._python.call(Symbol("builtin", "int"), self)

    def __float__(self) -> Any:
        return self._python.call(Symbol("builtin", "float"), self)

    def __eq__(self, other: object) -> Any:
        return self._python.call(Symbol("builtin", "operator.eq"), self, other)

    def __hash__(self) -> int:
        return hash(describe(self._value))

    def __repr__(self) -> str:
        shown = self._python.call(Symbol("builtin", "str"), self)
        return shown if isinstance(shown, str) else describe(self._value)


def _forward(name: str, is_reflected: bool = False) -> Callable[..., Any]:
    function = Symbol("builtin", f"operator.{name}")
    return lambda *args: args[0]._python.call(function, *(args[::-1] if is_reflected else args))


for _name in (*operators.BINARY, "ne", "lt", "le", "gt", "ge", "neg", "pos", "invert"):
    setattr(_StandIn, f"__{_name.rstrip('_')}__", _forward(_name))
for _name in operators.BINARY:
    setattr(_StandIn, f"__r{_name.rstrip('_')}__", _forward(_name, is_reflected=True))


class _Outside(dict[str, Any]):
    """A function's globals, looked up as they are needed."""

    def __init__(self, python: "PlainPython", names: Mapping[str, Resolved]) -> None:
        super().__init__(__builtins__={})
        self.python, self.names = python, names

    def __missing__(self, path: str) -> Any:
        if path in self.names:
            self[path] = self.python.outside(self.names[path])
            return self[path]
        if any(name.startswith(f"{path}.") for name in self.names):
            return type(path, (), {"__getattr__": lambda _, name: self[f"{path}.{name}"]})()
        raise NameError(f"`{path}` is not known at compile time")


class PlainPython:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self._functions: dict[str, Callable[..., Any]] = {}
        self._made: dict[Value, _StandIn] = {}

    def evaluate(self, frame: CallFrame, node: ast.expr, is_iterable: bool) -> Value:
        scope = _Outside(self, frame.function.names)
        for name in sorted({each.id for each in ast.walk(node) if isinstance(each, ast.Name)}):
            if (holder := frame.holder_of(name)) and not isinstance(holder.env[name], Unusable):
                scope[name] = self.inward(as_read(self.b, name, holder.env[name]))
        code = compile(ast.Expression(node), frame.function.file, "eval")
        before_user_code(self.b.place)
        try:
            with _limited():
                result = eval(code, scope)
                return self.outward(python_builtins.unrolled(self.b, result) if is_iterable else result)
        except (Unsupported, Split, Restart):
            raise
        except _Exhausted:
            raise self.b.refuse(f"this takes more than {MAX_STEPS} steps at compile time") from None
        except Exception as error:
            raise self.b.refuse(f"at compile time this raises {type(error).__name__}: {error}") from None

    def call(self, function: Value, /, *args: object, **keywords: object) -> Any:
        named = {name: self.outward(value) for name, value in keywords.items()}
        return self.inward(self.b.inline(self.b, function, [self.outward(each) for each in args], named))

    def function(self, key: str) -> Callable[..., Any]:
        if key not in self._functions:
            self._functions[key] = self._compiled(self.b.facts.functions[key])
        return self._functions[key]

    def _compiled(self, facts: PythonFunction) -> Callable[..., Any]:
        node = definition_in(facts.source, facts.first_line)
        assert isinstance(node, ast.FunctionDef)
        declared, made = node.args, dict[str, Any]()
        node.decorator_list, node.returns = [], None
        declared.defaults, declared.kw_defaults = [], [None] * len(declared.kwonlyargs)
        for arg in (each for each in ast.walk(declared) if isinstance(each, ast.arg)):
            arg.annotation = None
        exec(compile(ast.Module([node], []), facts.file, "exec"), _Outside(self, facts.names), made)
        defaults = {name: self.outside(value) for name, value in facts.defaults.items()}
        positional = [each.arg for each in (*declared.posonlyargs, *declared.args)]
        function: Callable[..., Any] = made[node.name]
        function.__defaults__ = tuple(defaults.pop(name) for name in positional if name in defaults)
        function.__kwdefaults__ = defaults
        return function

    def outside(self, value: Resolved) -> Any:
        if isinstance(value, TypedNumber):
            return np.dtype(value.dtype.rstrip("_")).type(value.value)
        return self.inward(from_resolved(value))

    def inward(self, value: Value) -> Any:
        match value:
            case Const(sym):
                if not sym.known and sym.kind != "dtype":
                    self.b.pin(value, _PURPOSE)
                fixed = self.b.concrete(sym, _PURPOSE)
                if sym.kind != "dtype":
                    return fixed.value
                return self._made.setdefault(Const(fixed), _StandIn(self, Const(fixed)))
            case None | str():
                return value
            case tuple():
                return tuple(map(self.inward, value))
            case RecordValue(None):
                return dict(zip(self.inward(value.keys), self.inward(value.values), strict=True))
            case Symbol("builtin", name):
                library, _, member = name.rpartition(".")
                if library in _LIBRARIES or (not library and name not in _WITH_EFFECTS):
                    return getattr(importlib.import_module(library) if library else builtins, member)
            case Symbol():
                # One object each, since enum members are told apart with `is`.
                return self._made.setdefault(value, _StandIn(self, value))
        return _StandIn(self, value)

    def outward(self, value: object) -> Value:
        if isinstance(value, _StandIn):
            return fresh(value._value)
        if isinstance(value, np.generic):
            return from_resolved(TypedNumber(value.dtype.name.replace("bool", "bool_"), value.item()))
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, bool | int | float):
            return const(value)
        if isinstance(value, tuple | list):
            return tuple(map(self.outward, value))
        if isinstance(value, slice):
            return Span("slice", tuple(map(self.outward, (value.start, value.stop, value.step))))
        if isinstance(value, BuiltinFunctionType):
            return Symbol(
                "builtin", f"{value.__module__}.{value.__name__}".lstrip("_").removeprefix("builtins.")
            )
        raise self.b.refuse(f"a {type(value).__name__} cannot be brought from compile time into a kernel")


@contextmanager
def _limited() -> Iterator[None]:
    steps = itertools.count()

    def count(frame: FrameType, event: str, argument: object) -> Any:
        if next(steps) > MAX_STEPS:
            raise _Exhausted
        return count

    previous = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(previous)
