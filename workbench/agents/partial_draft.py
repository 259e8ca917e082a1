"""The rest of the rules' draft: what they write once each refused statement has a stand-in."""

import ast
import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from workbench.base.errors import BadInput, Place, Unsupported
from workbench.base.jobs import Job
from workbench.base.python_syntax import parse_excerpt
from workbench.model.facts import KernelFacts, PythonFunction
from workbench.translate.draft import Draft

MARK = "STAND-IN"

_MOST_STAND_INS = 6
_MOST_CANDIDATES = 6


def partial_draft(facts: KernelFacts, translate: Callable[[KernelFacts], Draft], job: Job) -> str:
    """Rust in which a comment with MARK quotes each refused statement; empty if no stand-ins will do."""
    candidates, replaced = [facts], set[Place]()
    while candidates and len(replaced) <= _MOST_STAND_INS:
        refused: list[tuple[Place, KernelFacts]] = []
        for candidate in candidates:
            job.raise_if_cancelled()
            try:
                return translate(candidate).rust
            except (Unsupported, BadInput) as refusal:
                if refusal.place and refusal.place not in replaced:
                    refused.append((refusal.place, candidate))
        if not refused:
            break
        place, best = refused[0]
        replaced.add(place)
        candidates = list(_variants(best, place))
    return ""


def _variants(facts: KernelFacts, place: Place) -> Iterator[KernelFacts]:
    for key, function in facts.functions.items():
        if function.file == place.file and (statement := _statement_at(function, place.line)):
            for stand_in in (*islice(dict.fromkeys(_stand_ins(statement)), _MOST_CANDIDATES), "pass"):
                changed = replace(function, source=_with_stand_in(function, statement, stand_in))
                yield replace(facts, functions={**facts.functions, key: changed})
            return


def _statement_at(function: PythonFunction, line: int) -> ast.stmt | None:
    """The innermost one, with the line numbers of its file."""
    try:
        tree = parse_excerpt(function.source, function.first_line)
    except SyntaxError:
        return None
    outer = next((node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)), None)
    inside = [
        node
        for node in (ast.walk(outer) if outer else ())
        if isinstance(node, ast.stmt) and node is not outer and node.lineno <= line <= (node.end_lineno or 0)
    ]
    return inside[-1] if inside else None


def _stand_ins(statement: ast.stmt) -> Iterator[str]:
    """Those that keep the most come first: one call left out, then one name for the whole value."""
    if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Expr):
        for index, node in enumerate(ast.walk(statement)):
            if isinstance(node, ast.Call):
                receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
                for operand in (*node.args[:1], *receiver):
                    yield _swapping(statement, index, operand)
        for node in ast.walk(statement.value) if statement.value else ():
            if isinstance(node, ast.Name):
                named = copy.copy(statement)
                named.value = node
                yield ast.unparse(named)


def _swapping(statement: ast.stmt, index: int, operand: ast.expr) -> str:
    """The statement with `operand` in the place of the node that a walk meets at `index`."""
    twin = copy.deepcopy(statement)
    left_out = list(ast.walk(twin))[index]

    class Swap(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return operand if node is left_out else self.generic_visit(node)

    return ast.unparse(Swap().visit(twin))


def _with_stand_in(function: PythonFunction, statement: ast.stmt, stand_in: str) -> str:
    """Every other statement keeps its line."""
    lines = function.source.split("\n")
    first = statement.lineno - function.first_line
    last = (statement.end_lineno or statement.lineno) - function.first_line
    before = lines[first].encode()[: statement.col_offset].decode()
    quoted = ast.unparse(statement).partition("\n")[0]
    lines[first : last + 1] = [f"{before}{stand_in}  # {MARK} for `{quoted}`", *[""] * (last - first)]
    return "\n".join(lines)
