"""Which of an operator's statements some calls ran."""

import ast
from collections.abc import Collection, Iterable

from workbench.base.errors import Place
from workbench.model.experiments import Trace
from workbench.model.operators import OperatorFacts
from workbench.verify.operators.constants import definitions

_IDLE = (ast.Pass, ast.Global, ast.Nonlocal, ast.Try)


def statements(facts: OperatorFacts) -> dict[Place, range]:
    """Each by its first line, with its lines down to its body."""
    found = {}
    for file, tree in definitions(facts):
        for node in (node for statement in tree.body for node in ast.walk(statement)):
            is_comment = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            is_declaration = isinstance(node, ast.AnnAssign) and node.value is None
            if isinstance(node, ast.stmt) and not (is_comment or is_declaration or isinstance(node, _IDLE)):
                end = node.body[0].lineno if hasattr(node, "body") else (node.end_lineno or 0) + 1
                found[Place(file, node.lineno)] = range(node.lineno, max(end, node.lineno + 1))
    return found


def ran(spans: dict[Place, range], traces: Iterable[Trace]) -> Collection[Place]:
    lines = {(file, line) for arcs in {trace.arcs for trace in traces} for file, _, line in arcs}
    return {place for place, span in spans.items() if any((place.file, line) in lines for line in span)}
