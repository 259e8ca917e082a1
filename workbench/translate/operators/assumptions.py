"""Finds the arms that the Rust lacks because it assumes something, such as a parameter's type."""

import ast
from collections.abc import Iterator, Sequence

from workbench.base.errors import Place


class Arms:
    """Each is known by its first node. One test may go both ways, in a loop or for two callers."""

    def __init__(self) -> None:
        self.reached: set[ast.AST] = set()
        self._doubtful: dict[ast.AST, tuple[Place, str]] = {}

    def doubt(self, branch: ast.If | ast.IfExp, rest: Sequence[ast.stmt], file: str, assumption: str) -> None:
        """`rest` follows the branch. An arm that only raises, or hands a variable on, has nothing to port."""
        for node in (*_firsts(branch), *rest[:1]):
            if not isinstance(node, ast.Raise | ast.Pass | ast.Name):
                self._doubtful.setdefault(node, (Place(file, node.lineno), assumption))

    def lacking(self) -> dict[Place, str]:
        """With the assumption behind each."""
        return dict(found for node, found in self._doubtful.items() if node not in self.reached)


def _firsts(branch: ast.If | ast.IfExp) -> Iterator[ast.stmt | ast.expr]:
    if isinstance(branch, ast.IfExp):
        yield from (branch.body, branch.orelse)
    else:
        yield from (*branch.body[:1], *branch.orelse[:1])
        if len(branch.orelse) == 1 and isinstance(branch.orelse[0], ast.If):
            yield from _firsts(branch.orelse[0])
