"""What a `ct.launch` call in the kernel's own file says about its grid and arguments. Nothing is run."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from workbench.kernels.facts import KernelFacts
from workbench.kernels.records import Argument, ArraySpec, Grid, Number
from workbench.python_syntax import parse_module

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda value, bits: value << min(bits, 64),
    ast.Pow: lambda base, exponent: base ** min(exponent, 64),
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cdiv": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
    "int": int,
    "float": float,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "len": lambda array: array.shape[0],
}
_METHODS: dict[str, Callable[..., Any]] = {
    "bit_length": int.bit_length,
    "numel": lambda array: math.prod(array.shape),
    "size": lambda array, *axis: array.shape[axis[0]] if axis else array.shape,
    "stride": lambda array, *axis: array.strides[axis[0]] if axis else array.strides,
}
_NEXT_POWER_OF_TWO = re.compile(r"next_?pow(er)?_?(of)?_?(2|two)", re.IGNORECASE)
_UNKNOWN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


class HostCall:
    def __init__(self, call: ast.Call, scopes: list[ast.AST], parameters: list[str]) -> None:
        self._definitions: dict[str, ast.expr] = {}
        for scope in scopes:
            self._definitions.update(_definitions(scope, call.lineno))
        self._grid, arguments = call.args[1], call.args[3]
        if isinstance(arguments, ast.Name):
            arguments = self._definitions.get(arguments.id, arguments)
        items = arguments.elts if isinstance(arguments, ast.Tuple | ast.List) else []
        self._arguments = dict(zip(parameters, items, strict=True)) if len(items) == len(parameters) else {}

    def number(self, parameter: str, args: Mapping[str, Argument]) -> Number | None:
        """The value that the call would pass, given the arrays among `args`."""
        value = self._try(self._arguments.get(parameter), args)
        return value if isinstance(value, Number) else None

    def grid(self, args: Mapping[str, Argument]) -> Grid | None:
        value = self._try(self._grid, args)
        if not isinstance(value, tuple) or not 1 <= len(value) <= 3:
            return None
        x, y, z = (*value, 1, 1)[:3]
        return (x, y, z) if all(type(count) is int and count > 0 for count in value) else None

    def _try(self, node: ast.expr | None, args: Mapping[str, Argument]) -> object:
        passed = {n.id: args.get(p) for p, n in self._arguments.items() if isinstance(n, ast.Name)}
        try:
            return self._value(node, passed)
        except _UNKNOWN:
            return None

    def _value(self, node: ast.expr | None, passed: Mapping[str, Argument | None]) -> Any:
        def value(part: ast.expr) -> Any:
            return self._value(part, passed)

        def arithmetic(op: ast.AST, *operands: ast.expr) -> Any:
            numbers = list(map(value, operands))
            return OPERATORS[type(op)](*numbers) if all(isinstance(n, Number) for n in numbers) else None

        match node:
            case ast.Constant():
                return node.value
            case ast.Name(name) if isinstance(passed.get(name), ArraySpec):
                return passed[name]
            case ast.Name(name):
                try:
                    return value(self._definitions[name])
                except _UNKNOWN:
                    # What the call's own code leaves open, such as a tile size, has been chosen already.
                    return passed[name]
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(value, items))
            case ast.BinOp(left, op, right):
                return arithmetic(op, left, right)
            case ast.UnaryOp(op, operand):
                return arithmetic(op, operand)
            case ast.Subscript(owner, index):
                return value(owner)[value(index)]
            case ast.Attribute(owner, "shape"):
                return value(owner).shape
            case ast.Attribute(owner, "size"):
                return math.prod(value(owner).shape)
            case ast.Call(ast.Attribute(owner, name), arguments) if name in _METHODS:
                return _METHODS[name](value(owner), *map(value, arguments))
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments):
                if _NEXT_POWER_OF_TWO.search(name):
                    return 1 << (value(arguments[0]) - 1).bit_length()
                return _FUNCTIONS[name](*map(value, arguments))
        raise ValueError


def find_host_call(facts: KernelFacts) -> HostCall | None:
    function = facts.functions[facts.entry]
    names = {function.name, facts.kernel.rpartition(":")[2]}
    try:
        tree = parse_module(facts.files[function.file])
    except SyntaxError:
        return None
    for scope in (*(n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)), tree):
        for node in ast.walk(scope):
            match node:
                case ast.Call(ast.Name("launch") | ast.Attribute(attr="launch"), [_, _, kernel, _]) if any(
                    isinstance(part, ast.Name) and part.id in names for part in ast.walk(kernel)
                ):
                    return HostCall(node, [tree, scope], [parameter.name for parameter in facts.parameters])
    return None


def _definitions(scope: ast.AST, before: int) -> Iterator[tuple[str, ast.expr]]:
    """Parameter defaults, then assignments in their order."""
    if isinstance(scope, ast.FunctionDef):
        arguments = scope.args
        yield from ((argument.arg, ast.Slice()) for argument in arguments.args)
        defaults = [
            *zip(reversed(arguments.args), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        yield from ((argument.arg, default) for argument, default in defaults if default)
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Assign) and (node.lineno < before or isinstance(scope, ast.Module)):
            target = node.targets[0]
            if isinstance(target, ast.Name):
                yield target.id, node.value
            for index, item in enumerate(target.elts if isinstance(target, ast.Tuple) else ()):
                if isinstance(item, ast.Name):
                    yield item.id, ast.Subscript(node.value, ast.Constant(index))
        elif isinstance(node, ast.If | ast.With | ast.For | ast.Try):
            yield from _definitions(node, before)
