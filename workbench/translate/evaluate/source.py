"""A function's syntax tree, prepared for evaluation."""

import ast
import io
import re
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from workbench.base.python_syntax import parse_excerpt
from workbench.translate.evaluate.jumps import Jump, remove_jumps
from workbench.translate.evaluate.liveness import Liveness

# By a statement's first line: each comment's text, or None for an empty line, and whether it follows code.
Comments = dict[int, list[tuple[str | None, bool]]]
_EMPTY_LINE = (None, False)
_OPTION = re.compile(r"\s*(\w+)=[^#=]*, *#")
_COMPOUND = ast.If | ast.For | ast.While


@dataclass(frozen=True)
class FunctionSource:
    """A parsed function."""

    arguments: ast.arguments
    body: list[ast.stmt]
    line: int
    docstring: list[str]
    comments: Comments
    liveness: Liveness
    returns: int
    returns_early: bool
    # If it can return early: the parameters that it assigns to.
    rebound: frozenset[str]


@lru_cache(maxsize=1024)
def parse_function(text: str, first_line: int) -> FunctionSource:
    node = definition_in(text, first_line)
    return prepare(node, _comments("\n" * (first_line - 1) + text, node))


def definition_in(text: str, first_line: int) -> ast.FunctionDef | ast.Lambda:
    module = parse_excerpt(text, first_line)
    return next(each for each in ast.walk(module) if isinstance(each, ast.FunctionDef | ast.Lambda))


def prepare(node: ast.FunctionDef | ast.Lambda, comments: Comments) -> FunctionSource:
    docstring = None
    if isinstance(node, ast.Lambda):
        body: list[ast.stmt] = [ast.copy_location(ast.Return(node.body), node)]
    else:
        docstring = ast.get_docstring(node)
        body = node.body[1:] if docstring is not None else node.body
    early = _count_returns(each for each in body if not isinstance(each, ast.Return)) > 0
    rebound = _rebound(node.args, body) if early else frozenset()
    returns, body = _count_returns(body), remove_jumps(body)
    notes = (docstring or "").splitlines()
    return FunctionSource(
        node.args, body, node.lineno, notes, comments, Liveness(body), returns, early, rebound
    )


def defaults_of(declared: ast.arguments) -> list[tuple[str, ast.expr]]:
    positional = [*declared.posonlyargs, *declared.args]
    defaulted = [*positional[len(positional) - len(declared.defaults) :], *declared.kwonlyargs]
    pairs = zip(defaulted, [*declared.defaults, *declared.kw_defaults], strict=True)
    return [(parameter.arg, value) for parameter, value in pairs if value]


def _rebound(declared: ast.arguments, body: list[ast.stmt]) -> frozenset[str]:
    names = (each for statement in body for each in ast.walk(statement) if isinstance(each, ast.Name))
    stored = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    return frozenset(each.arg for each in ast.walk(declared) if isinstance(each, ast.arg)) & stored


def _count_returns(nodes: Iterable[ast.AST]) -> int:
    own = [node for node in nodes if isinstance(node, ast.stmt) and not isinstance(node, ast.FunctionDef)]
    return sum(isinstance(node, ast.Return) + _count_returns(ast.iter_child_nodes(node)) for node in own)


def _comments(text: str, function: ast.FunctionDef | ast.Lambda) -> Comments:
    """By the first line of the statement that each comment stands above or beside."""
    statements = [node for node in ast.walk(function) if isinstance(node, ast.stmt) and node is not function]
    spans = sorted((node.lineno, _header_end(node)) for node in statements)
    if not spans:
        return {}
    bodies = {node.lineno: node.body[0].lineno for node in statements if isinstance(node, _COMPOUND)}
    lines, hosts = text.split("\n"), _hosts_of_jumps(function)
    found: Comments = {}
    first_lines: dict[int, int] = {}
    signature_end = max(
        (arg.end_lineno or 0 for arg in ast.walk(function.args) if isinstance(arg, ast.arg)), default=0
    )
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        line = token.start[0]
        if token.type == tokenize.COMMENT and line > max(signature_end, function.lineno):
            start = next((start for start, end in spans if end >= line), None)
            if last := _closed_by(token, lines, function):
                found.setdefault(hosts.get(last, last), []).append((token.string[1:].rstrip(), False))
            elif start:
                is_trailing = line >= start and bool(token.line[: token.start[1]].strip())
                first_lines.setdefault(start, min(line, start))
                if is_trailing and start in bodies:
                    # rustfmt moves a comment that follows an opening brace to the first line inside.
                    start, is_trailing = bodies[start], False
                if start in hosts:
                    start, is_trailing = hosts[start], False
                remark = token.string[1:].rstrip()
                # The Rust has no line for each argument, so the comment must say which one it means.
                if is_trailing and line > start and (option := _OPTION.match(token.line)):
                    remark = f" `{option[1]}`: {remark.strip()}"
                found.setdefault(start, []).append((remark, is_trailing))
    for start, _ in spans:
        if not lines[first_lines.get(start, start) - 2].strip() and _EMPTY_LINE not in found.get(start, []):
            found.setdefault(start, []).insert(0, _EMPTY_LINE)
    return found


def _blocks(function: ast.AST) -> Iterator[tuple[ast.stmt, list[ast.stmt]]]:
    for node in (each for each in ast.walk(function) if isinstance(each, ast.stmt)):
        yield from ((node, block) for part in ("body", "orelse") if (block := getattr(node, part, None)))


def _hosts_of_jumps(function: ast.AST) -> dict[int, int]:
    """A bare jump has no Rust, so its comments go to the statement before it, or else to its `if`."""
    return {
        last.lineno: [owner, *block][-2].lineno
        for owner, block in _blocks(function)
        if isinstance(last := block[-1], Jump) and not getattr(last, "value", None)
        if block[1:] or isinstance(owner, ast.If)
    }


def _closed_by(comment: tokenize.TokenInfo, lines: Sequence[str], function: ast.AST) -> int | None:
    """The line of a block's last statement, if the comment ends that block. Rust may have a value there."""

    def indent(node: ast.stmt) -> int:
        return len(lines[node.lineno - 1]) - len(lines[node.lineno - 1].lstrip())

    line, column = comment.start
    while line and lines[line - 1].lstrip()[:1] in ("", "#"):
        line -= 1
    ends = [
        block[-1].lineno
        for owner, block in (_blocks(function) if line < comment.start[0] else ())
        if block[-1].end_lineno == line and indent(owner) < indent(block[-1]) <= column
    ]
    return max(ends, default=None)


def _header_end(node: ast.stmt) -> int:
    header = getattr(node, "test", None) or getattr(node, "iter", None) or node
    return node.lineno if isinstance(node, ast.FunctionDef) else header.end_lineno or node.lineno
