"""Which Python variables may still be read after a branch, or in a loop's next round."""

import ast
from collections.abc import Sequence

from workbench.translate.evaluate.jumps import RESULT, GuardedFor


class Liveness:
    def __init__(self, body: list[ast.stmt]) -> None:
        self._live: dict[ast.stmt, frozenset[str]] = {}
        self._after: dict[ast.stmt, frozenset[str]] = {}
        # A nested function may be called at any later time.
        nested = (ast.Lambda, ast.FunctionDef)
        captured = [_read(node) for each in body for node in ast.walk(each) if isinstance(node, nested)]
        self._always = frozenset([RESULT]).union(*captured)
        self._block(body, self._always)

    def at(self, node: ast.If | ast.For | ast.While) -> frozenset[str]:
        """After an `if`; at the top of a loop, which includes what is read after it."""
        return self._live[node] | self._always

    def after(self, node: ast.stmt) -> frozenset[str]:
        return self._after[node] | self._always

    def _block(self, body: list[ast.stmt], live: frozenset[str]) -> frozenset[str]:
        for node in reversed(body):
            self._after[node] = live
            if isinstance(node, ast.If):
                self._live[node] = live
                live = self._block(node.body, live) | self._block(node.orelse, live) | _read(node.test)
            elif isinstance(node, ast.For | ast.While):
                live = self._loop(node, live)
            elif isinstance(node, ast.With):
                live = self._block(node.body, live).union(*map(_read, node.items))
            else:
                live = (live - assigned([node])) | _read(node)
        return live

    def _loop(self, node: ast.For | ast.While, after: frozenset[str]) -> frozenset[str]:
        top = after | ({node.guard} if isinstance(node, GuardedFor) else set())
        if isinstance(node, ast.While):
            top |= _read(node.test)
        index = assigned([node.target]) if isinstance(node, ast.For) else set()
        while not (entering := self._block(node.body, top) - index) <= top:
            top |= entering
        self._live[node] = top
        return top | _read(node.iter) if isinstance(node, ast.For) else top


def assigned(nodes: Sequence[ast.AST]) -> set[str]:
    names: set[str] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, ast.Lambda | ast.comprehension):
            pending.extend(ast.iter_child_nodes(node))
    return names


def captured(function: ast.Lambda | ast.FunctionDef) -> set[str]:
    """The names that a nested function reads from outside."""
    body: Sequence[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else function.body
    parameters = {each.arg for each in ast.iter_child_nodes(function.args) if isinstance(each, ast.arg)}
    return set().union(*map(_read, body)) - parameters


def _read(node: ast.AST) -> set[str]:
    names = {
        each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)
    }
    return names | assigned([node.target]) if isinstance(node, ast.AugAssign) else names
