"""Keeps what the Python's way of writing a number tells its reader: hex digits, or a formula."""

import ast
import re

from workbench.model.facts import PythonFunction
from workbench.translate.conversions import in_kernel
from workbench.translate.values import Const, Value

_HEX = re.compile(r"\b0[xX](?:_?[0-9a-fA-F])+\b")
# A result with no more digits than this speaks for itself.
_PLAIN_DIGITS = 4


def as_written(value: Value, node: ast.Constant, function: PythonFunction) -> Value:
    if type(node.value) is not int or not 9 < node.value < 2**31 or not hasattr(node, "lineno"):
        return value
    line = function.source.split("\n")[node.lineno - function.first_line :][:1]
    digits = next((each for each in _HEX.findall("".join(line)) if int(each, 16) == node.value), None)
    return _noting(value, digits=f"0x{digits[2:]}") if digits else value


def with_formula(value: Value, node: ast.BinOp) -> Value:
    """For a float that is folded, as in Python."""
    number = value.sym.value if isinstance(value, Const) else None
    if isinstance(number, float) and abs(number) < 3e38 and float(f"{number:.{_PLAIN_DIGITS}g}") != number:
        return _noting(value, formula=ast.unparse(node))
    return value


def _noting(value: Value, **notes: str) -> Value:
    if not isinstance(value, Const) or value.spelled:
        return value
    spelled = in_kernel(value)
    spelled.options |= notes
    return Const(value.sym, spelled)
