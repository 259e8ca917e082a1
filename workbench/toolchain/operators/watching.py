"""Makes an operator's Rust tell the recorder its turns, and the numbers that it compares or divides."""

from typing import NamedTuple

from tree_sitter import Node

from workbench.base import rust_syntax
from workbench.base.rust_syntax import field_of, text_of

_SKETCH = "tileport_runtime::recorder::sketch"
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_DIVISIONS = ("%", "floor_mod", "floor_div", "ceil_div")
_CHOICES = ("min", "max", "float_min", "float_max")
_BRANCHES = ("if_expression", "else_clause", "match_arm", "for_expression", "while_expression")
_CONSTANT = ("const_item", "static_item", "array_type", "const_block")


class Watch(NamedTuple):
    line: int
    divides: bool


def watched(rust: str) -> tuple[str, tuple[Watch, ...]]:
    """The text, on the same lines, and the places that are watched, by their numbers."""
    watches: list[Watch] = []
    wraps: list[tuple[int, str, int, str]] = []
    for node in rust_syntax.descendants(rust_syntax.parse(rust)):
        (name, operands), number, count = _operation(node), len(watches), len(wraps)
        is_arm = node.type == "block" and node.parent is not None and node.parent.type in _BRANCHES
        if not (name or is_arm) or any(each.type in _CONSTANT for each in rust_syntax.ancestors(node)):
            continue
        if is_arm:
            wraps.append((node.start_byte + 1, f"{_SKETCH}::turn({number}, true);", node.end_byte - 1, ""))
        if name in (*_COMPARISONS, "&&", "||"):
            test = node if name in _COMPARISONS else operands[0]
            wraps.append((test.start_byte, f" {_SKETCH}::turn({number}, ", test.end_byte, ")"))
        if name in (*_COMPARISONS, *_DIVISIONS, *_CHOICES):
            for side, each in zip(("left", "right"), operands, strict=True):
                wraps.append((each.start_byte, f" *{_SKETCH}::{side}({number}, &(", each.end_byte, "))"))
        if len(wraps) > count:
            watches.append(Watch(rust_syntax.line_of(node), name in _DIVISIONS))
    # At one place, inner wraps close first and outer ones open first.
    marks = [(start, order + 1, text) for order, (start, text, _, _) in enumerate(wraps)]
    marks += [(end, -order, text) for order, (_, _, end, text) in enumerate(wraps)]
    data = bytearray(rust.encode(errors="replace"))
    for at, _, text in sorted(marks, reverse=True):
        data[at:at] = text.encode()
    return data.decode(), tuple(watches)


def _operation(node: Node) -> tuple[str, list[Node]]:
    """The operator or function, if it has two operands."""
    if node.type == "binary_expression":
        return text_of(field_of(node, "operator")), [field_of(node, "left"), field_of(node, "right")]
    if node.type == "call_expression" and len(operands := field_of(node, "arguments").named_children) == 2:
        return text_of(field_of(node, "function")), operands
    return "", []
