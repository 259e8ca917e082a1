"""Works out a model's grid expression for one launch. The expression is walked, never run."""

import ast
import operator
from collections.abc import Callable, Sequence

from workbench.agents.replies import Setback
from workbench.kernels.records import ArraySpec, Launch

_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {"cdiv": lambda a, b: -(-a // b), "min": min, "max": max}


def evaluate_grid(axes: Sequence[ast.expr], launch: Launch) -> tuple[int, ...]:
    if not 1 <= len(axes) <= 3:
        raise Setback("A grid has one to three axes.")
    try:
        return (*(_value(axis, launch) for axis in axes), 1, 1)[:3]
    except (ZeroDivisionError, IndexError, RecursionError) as error:
        raise Setback(f"The expression cannot be worked out: {error}") from None


def _value(node: ast.expr, launch: Launch) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name) if isinstance(scalar := launch.args.get(name), int):
            return scalar
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, launch)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, launch), _value(right, launch))
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [left, right], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_value(left, launch), _value(right, launch))
        case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), axis) if isinstance(
            array := launch.args.get(name), ArraySpec
        ):
            return array.shape[_value(axis, launch)]
    raise Setback(f"`{ast.unparse(node)}` is not among the forms that a grid expression may use.")
