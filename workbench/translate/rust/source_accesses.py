"""What a kernel's Python says about its arrays: indices, tile sizes and comments."""

import ast
import copy
import io
import re
import textwrap
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from workbench.model.facts import KernelFacts, PythonFunction, Symbol
from workbench.translate.evaluate.source import definition_in
from workbench.translate.rust import names

_ACCESSES = ("load", "store", "gather", "scatter")
# How many assignments an index is followed through.
_DEEPEST = 4


@dataclass(frozen=True)
class SourceAccess:
    """`index` and `tile` go by the array's axes. `tests` has the outcome of each `if` around."""

    array: str
    index: list[ast.expr]
    tile: list[ast.expr]
    tests: frozenset[tuple[str, bool]]
    # The value of each variable of the function that is assigned once.
    values: Mapping[str, ast.expr]
    # A gather's `check_bounds`.
    checked: ast.expr | None
    definition: ast.AST
    line: int

    def written_out(self, node: ast.expr) -> str:
        """With its value for each variable that has one here for certain."""
        return ast.unparse(_Inliner(self.definition, self.line).visit(copy.deepcopy(node)))

    def rounds(self, index: str) -> str:
        """The `n` of the `for index in range(n)` around it."""
        for loop in _loops_around(self.definition, self.line):
            match loop:
                case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [count])) if name == index:
                    return self.written_out(count)
        return ""


def _loops_around(definition: ast.AST, line: int) -> list[ast.For | ast.While]:
    loops = (each for each in ast.walk(definition) if isinstance(each, ast.For | ast.While))
    return [each for each in loops if each.lineno <= line <= (each.end_lineno or 0)]


class _Inliner(ast.NodeTransformer):
    """Writes out the variables as they are at a line."""

    def __init__(self, definition: ast.AST, line: int, depth: int = 0) -> None:
        self.definition, self.line, self.depth = definition, line, depth

    def visit_Name(self, node: ast.Name) -> ast.expr:
        match self._last_change(self.definition, node.id) if self.depth < _DEEPEST else None:
            case ast.Assign([ast.Name()], value) as change:
                inner = _Inliner(self.definition, change.lineno, self.depth + 1)
                result: ast.expr = inner.visit(copy.deepcopy(value))
                return result
        return node

    def _last_change(self, around: ast.AST, name: str) -> ast.AST | None:
        """A loop around the line counts as the change, if it changes the name only further down."""
        for block in (getattr(around, field, None) for field in ("body", "orelse")):
            if isinstance(block, list) and block and block[0].lineno <= self.line <= block[-1].end_lineno:
                found: ast.AST | None
                for each in reversed([each for each in block if each.lineno <= self.line]):
                    if each.end_lineno < self.line:
                        found = each if _changes(each, name) else None
                    else:
                        found = self._last_change(each, name)
                    if found:
                        return found
        return around if isinstance(around, ast.For | ast.While) and _changes(around, name) else None


def _changes(statement: ast.AST, name: str) -> bool:
    found = (each for each in ast.walk(statement) if isinstance(each, ast.Name) and each.id == name)
    return any(isinstance(each.ctx, ast.Store) for each in found)


def strided_loops(facts: KernelFacts) -> dict[int, str]:
    """By the grid's axis, the index of a loop that starts at the block's id and steps by their number."""
    definition, found = _definition(facts.functions[facts.entry]), {}
    for loop in ast.walk(definition):
        match loop:
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [start, _, step])):
                inliner = _Inliner(definition, loop.lineno)
                text = " ".join(ast.unparse(inliner.visit(copy.deepcopy(each))) for each in (start, step))
                if axis := re.fullmatch(r"[\w.]*\bbid\((\d)\) [\w.]*\bnum_blocks\(\1\)", text):
                    found[int(axis[1])] = name
    return found


def source_accesses(facts: KernelFacts) -> list[SourceAccess]:
    return list(_accesses(facts, facts.entry, {each.name: each.name for each in facts.parameters}, set()))


def _accesses(
    facts: KernelFacts, key: str, arrays: Mapping[str, str], seen: set[str]
) -> Iterator[SourceAccess]:
    """A helper is followed only from its first call."""
    seen.add(key)
    definition = _definition(facts.functions[key])
    values = _values(definition)
    for symbol, call, tests in _calls(facts.functions[key], definition):
        given = [arrays.get(each.id) if isinstance(each, ast.Name) else None for each in call.args]
        if symbol.kind == "api" and symbol.name in _ACCESSES and given and given[0]:
            passed = dict(zip(("array", "index", "shape"), call.args, strict=False))
            passed |= {each.arg or "": each.value for each in call.keywords}
            index = _in_order(passed.get("index") or passed.get("indices"), passed.get("order"), values)
            shape = passed.get("shape") if symbol.name == "load" else None
            if symbol.name == "store":
                shape = _reshaped_to(passed.get("tile") or passed.get("shape"), definition)
            tile = _in_order(shape, passed.get("order"), values)
            tile = tile if len(tile) == len(index) else []
            checked = passed.get("check_bounds") if symbol.name == "gather" else None
            yield SourceAccess(given[0], index, tile, tests, values, checked, definition, call.lineno)
        elif symbol.kind == "function" and symbol.name in facts.functions.keys() - seen:
            declared = _definition(facts.functions[symbol.name]).args.args
            inner = {each.arg: array for each, array in zip(declared, given, strict=False) if array}
            yield from _accesses(facts, symbol.name, inner, seen)


def _in_order(
    node: ast.expr | None, order: ast.expr | None, values: Mapping[str, ast.expr]
) -> list[ast.expr]:
    if isinstance(node, ast.Name) and isinstance(values.get(node.id), ast.Tuple):
        node = values[node.id]
    parts = list(node.elts) if isinstance(node, ast.Tuple) else [node] if node else []
    if order is None:
        return parts
    if not re.fullmatch(r"\(\d,[\d, ]*\)", ast.unparse(order)):
        return []
    return [part for _, part in sorted(zip(ast.literal_eval(order), parts, strict=False), key=lambda x: x[0])]


def _reshaped_to(tile: ast.expr | None, definition: ast.AST) -> ast.expr | None:
    """The shape that a tile is given in this expression, or in the last assignment to it that gives one."""
    match tile:
        case ast.Call(ast.Attribute(ast.Name() as converted, "astype"), [_], []):
            tile = converted
    sources = [tile] if tile else []
    if isinstance(tile, ast.Name):
        earlier = (
            each
            for each in ast.walk(definition)
            if isinstance(each, ast.Assign) and each.lineno < tile.lineno
        )
        latest_first = sorted(earlier, key=lambda each: -each.lineno)
        sources = [each.value for each in latest_first if ast.unparse(each.targets[0]) == tile.id]
    calls = (node for source in sources for node in ast.walk(source) if isinstance(node, ast.Call))
    return next(
        (each.args[-1] for each in calls if each.args and ast.unparse(each.func).endswith("reshape")), None
    )


def _definition(function: PythonFunction) -> ast.FunctionDef | ast.Lambda:
    return definition_in(function.source, function.first_line)


def _values(definition: ast.AST) -> dict[str, ast.expr]:
    nodes = list(ast.walk(definition))
    stored = [each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
    return {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name)
        if stored.count(target.id) == 1
    }


def _calls(
    function: PythonFunction, definition: ast.AST
) -> Iterator[tuple[Symbol, ast.Call, frozenset[tuple[str, bool]]]]:
    waiting: list[tuple[ast.AST, frozenset[tuple[str, bool]]]] = [(definition, frozenset())]
    while waiting:
        node, tests = waiting.pop()
        if isinstance(node, ast.Call) and isinstance(
            symbol := function.names.get(ast.unparse(node.func)), Symbol
        ):
            yield symbol, node, tests
        for child in reversed(list(ast.iter_child_nodes(node))):
            if isinstance(node, ast.If) and child is not node.test:
                waiting.append((child, tests | {(ast.unparse(node.test), child in node.body)}))
            else:
                waiting.append((child, tests))


def named_limits(facts: KernelFacts) -> dict[int, str]:
    """By value, the global constants that the Python passes to `min`, as it does a band's height."""
    return {
        value: arg.id
        for function in facts.functions.values()
        for call in ast.walk(_definition(function))
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] in ("min", "minimum")
        for arg in call.args
        if isinstance(arg, ast.Name) and isinstance(value := function.names.get(arg.id), int)
    }


def turns_checks_off(facts: KernelFacts) -> bool:
    """Whether the Python may leave an access without its bounds check."""
    nodes = (node for function in facts.functions.values() for node in ast.walk(_definition(function)))
    options = (each for each in nodes if isinstance(each, ast.keyword) and each.arg == "check_bounds")
    return any(ast.unparse(each.value) != "True" for each in options)


def parameter_comments(function: PythonFunction) -> dict[str, str]:
    """The comments at the ends of the lines that declare one parameter each."""
    found = {}
    for token in tokenize.generate_tokens(io.StringIO(textwrap.dedent(function.source)).readline):
        if token.type == tokenize.INDENT:
            break
        declared = re.fullmatch(r"\s*(\w+)(:[^,]*)?,?\s*", token.line[: token.start[1]])
        if token.type == tokenize.COMMENT and declared:
            found[declared[1]] = " ".join(names.comment_text(token.string.lstrip("#")).split())
    return found
