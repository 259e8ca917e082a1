"""Compiles a statement so that it can live with unknown values."""

import ast
import builtins
import copy
import functools
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from .statements import FUNCTIONS, KNOWN, Statement, dotted, located
from .unknowns import known

_PART = "__tileport_part__"

Part = tuple[CodeType, Statement]
Compiled = tuple[CodeType, list[Part]]


def install(run_part: Callable[[int, tuple[str, ...]], object] | None) -> Any:
    """Returns the former. `run_part` gets a part's number, or -1 and the names of a failed member."""
    before = vars(builtins).get(_PART)
    vars(builtins).update({KNOWN: known, _PART: run_part})
    return before


@functools.cache
def whole(statement: Statement) -> Compiled:
    _guard_identity_tests(statement)
    return _compile(ast.Module([statement.node], []), statement), []


@functools.cache
def in_parts(statement: Statement) -> Compiled:
    """The statement with each part that may fail alone compiled apart.

    Those are annotations, defaults, hints, bases, a class's members, and the items and arguments of a value.
    """
    _guard_identity_tests(statement)
    splitter = _Splitter(statement)
    node = splitter.split(copy.deepcopy(statement.node))
    return _compile(ast.Module([node], []), statement), splitter.parts


@functools.cache
def undecorated(statement: Statement) -> Statement | None:
    """A kernel without the decorators above `kernel`, or a function around a kernel without any."""
    node = statement.node
    if not (isinstance(node, ast.FunctionDef) and node.decorator_list and statement.kernels):
        return None
    decorators = node.decorator_list
    outer = next(
        (n for n, each in enumerate(decorators) if statement.file.is_kernel_decorator(each)), len(decorators)
    )
    bare = copy.copy(node)
    # One that does nothing keeps the function's first line, and so its source and fingerprint.
    idle = ast.Name(KNOWN, ast.Load())
    bare.decorator_list = [located(idle, decorators[0]), *decorators[outer:]]
    return Statement(bare, statement.file) if outer else None


def _compile(tree: ast.Module | ast.Expression, statement: Statement) -> CodeType:
    mode = "exec" if isinstance(tree, ast.Module) else "eval"
    code: CodeType = compile(tree, statement.file.path, mode, statement.file.flags, dont_inherit=True)
    return code


def _call(name: str, arguments: list[ast.expr], like: ast.AST) -> Any:
    return located(ast.Call(ast.Name(name, ast.Load()), arguments, []), like)


@functools.cache
def _guard_identity_tests(statement: Statement) -> None:
    for node in ast.walk(statement.node) if statement.has_text(rb"\b(is|type|callable|match)\b") else ():
        if isinstance(node, ast.Compare) and any(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
            node.left, *node.comparators = (_call(KNOWN, [e], e) for e in (node.left, *node.comparators))
        elif isinstance(node, ast.Match):
            node.subject = _call(KNOWN, [node.subject], node.subject)
        elif isinstance(node, ast.Call) and dotted(node.func) in [("type",), ("callable",)]:
            node.args = [_call(KNOWN, node.args, node)] if len(node.args) == 1 else node.args


class _Splitter:
    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self.parts: list[Part] = []

    def split(self, node: ast.stmt) -> ast.stmt:
        if isinstance(node, FUNCTIONS):
            for decorator in filter(self._statement.file.is_kernel_decorator, node.decorator_list):
                for hint in (each for each in getattr(decorator, "keywords", ()) if each.arg):
                    hint.value = self._value(hint.value, is_whole=True)
            given = node.args
            for argument in (*given.posonlyargs, *given.args, *given.kwonlyargs):
                argument.annotation = self._annotation(argument.annotation)
            # cuda.tile reads a kernel's annotations, but makes no use of this one.
            node.returns = None
            given.defaults = list(map(self._value, given.defaults))
            given.kw_defaults = [each and self._value(each) for each in given.kw_defaults]
        elif isinstance(node, ast.ClassDef):
            node.bases = list(map(self._value, node.bases))
            node.body = list(map(self._member, node.body))
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            node.value = self._value(node.value)
        elif isinstance(node, ast.Assign):
            self._items(node.value)
        elif isinstance(node, ast.AnnAssign) and node.value:
            node.annotation = self._annotation(node.annotation)
            self._items(node.value)
        return node

    def _member(self, node: ast.stmt) -> ast.stmt:
        if isinstance(node, ast.AnnAssign):
            node.annotation, node.value = (
                self._annotation(node.annotation),
                node.value and self._value(node.value),
            )
            return node
        names = tuple(Statement(node, self._statement.file).use.binds)
        # A member stays in its class's code, which gives it its qualified name and `super()`.
        lost = _call(_PART, [ast.Constant(-1), ast.Constant(names)], node)  # type: ignore[arg-type]
        handler = ast.ExceptHandler(None, None, [ast.Expr(lost)])
        guarded: ast.stmt = located(ast.Try([self.split(node)], [handler], [], []), node)
        return guarded

    def _annotation(self, node: Any) -> Any:
        is_postponed = self._statement.file.flags or sys.version_info >= (3, 14)
        return node if node is None or is_postponed else self._value(node)

    def _items(self, node: ast.expr) -> None:
        if isinstance(node, ast.Dict):
            node.values = list(map(self._value, node.values))
        elif isinstance(node, ast.Tuple | ast.List):
            node.elts = list(map(self._value, node.elts))
        elif isinstance(node, ast.Call):
            node.args = list(map(self._value, node.args))
            for keyword in node.keywords:
                keyword.value = self._value(keyword.value)

    def _value(self, node: ast.expr, is_whole: bool = False) -> ast.expr:
        if isinstance(node, ast.Constant | ast.Name | ast.Starred | ast.Lambda):
            return node
        alone = Statement(located(ast.Assign([], copy.deepcopy(node)), node), self._statement.file)
        if not is_whole:
            self._items(node)
        self.parts.append((_compile(ast.Expression(node), self._statement), alone))
        call: ast.expr = _call(_PART, [ast.Constant(len(self.parts) - 1), ast.Constant(())], node)  # type: ignore[arg-type]
        return call
