"""`static_eval`, `static_iter` and `static_assert`, whose arguments may be any Python."""

import ast
from collections.abc import Callable
from dataclasses import replace

from workbench.base.errors import Unsupported
from workbench.translate.api import python_builtins
from workbench.translate.builder import Builder
from workbench.translate.evaluate.frames import CallFrame
from workbench.translate.evaluate.plain_python import PlainPython
from workbench.translate.folding import all_as_stored
from workbench.translate.tree import Block
from workbench.translate.values import Value

FORMS = ("static_eval", "static_iter", "static_assert")
Evaluator = Callable[[Builder, CallFrame, ast.expr], Value]


def call(b: Builder, frame: CallFrame, form: str, node: ast.Call, evaluate: Evaluator) -> Value:
    if node.keywords or not 1 <= len(node.args) <= 1 + (form == "static_assert"):
        raise b.refuse(f"ct.{form} takes one expression")
    frame = frame if b.is_static else _as_stored(frame)
    value = _evaluate(b, frame, node.args[0], evaluate, is_iterable=form == "static_iter")
    if form == "static_assert":
        python_builtins.check(b, value, _message(node.args[1]) if node.args[1:] else None)
        return None
    return value


def _as_stored(frame: CallFrame) -> CallFrame:
    env = {name: all_as_stored(value) for name, value in frame.env.items()}
    return replace(frame, env=env, parent=frame.parent and _as_stored(frame.parent))


def _message(node: ast.expr) -> str | None:
    """As it is written, since Python works it out only when the assertion fails."""
    if isinstance(node, ast.Constant):
        return str(node.value) if node.value else None
    if isinstance(node, ast.JoinedStr):
        return "".join(_message(part) or "" for part in node.values)
    return f"{{{ast.unparse(node.value)}}}" if isinstance(node, ast.FormattedValue) else ast.unparse(node)


def _evaluate(b: Builder, frame: CallFrame, node: ast.expr, evaluate: Evaluator, is_iterable: bool) -> Value:
    """The translator's own evaluation comes first, because it keeps the constants generic."""
    was_static, requirements, left_out = b.is_static, dict(b.findings.requirements), set(b.findings.left_out)
    block: Block = []
    b.is_static = True
    try:
        with b.into(block):
            value = evaluate(b, frame, node)
            is_complete = b.findings.left_out == left_out
        if is_complete:
            b.block += block
            return python_builtins.iterate(b, value) if is_iterable else value
    except Unsupported:
        pass
    finally:
        b.is_static = was_static
    b.findings.requirements, b.findings.left_out = requirements, left_out
    return PlainPython(b).evaluate(frame, node, is_iterable)
