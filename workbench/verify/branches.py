"""The branches of a kernel's source: the flags that steer them, and the lines that no launch reached."""

import ast
import itertools
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from workbench.base.errors import Place
from workbench.base.python_syntax import parse_module
from workbench.model.facts import KernelFacts, PythonFunction
from workbench.model.launches import Launch

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_MOST_SETTINGS = 1024
# A window or a band of 1 would leave little to compute.
_ABOVE_ZERO = 16

# The conditions around an arm, each with the outcome that leads to it.
_Way = tuple[tuple[ast.expr, bool], ...]


def flag_values(facts: KernelFacts) -> dict[str, set[int]]:
    """For each name that a condition tests by itself or against a number, the values that steer it."""
    values: dict[str, set[int]] = {}

    def visit(test: ast.expr, function: PythonFunction) -> None:
        match test:
            case ast.Name(name):
                values.setdefault(name, set()).update((0, 1))
            case ast.UnaryOp(ast.Not(), operand):
                visit(operand, function)
            case ast.BoolOp(_, operands):
                for operand in operands:
                    visit(operand, function)
            case ast.Compare(
                ast.Name(name), [ast.Eq() | ast.NotEq() | ast.Gt() | ast.GtE() as kind], [other]
            ):
                if (number := _value(other, function.names)) is not None and float(number).is_integer():
                    beyond = {ast.Gt: 2 * number or _ABOVE_ZERO, ast.GtE: number - 1}
                    other_side = beyond.get(type(kind), 0 if number else 1)
                    values.setdefault(name, set()).update((int(number), int(other_side)))

    for test, function in _conditions(facts):
        visit(test, function)
    return values


def settings_for_shut_arms(
    facts: KernelFacts, base: Launch, tried: Sequence[Launch]
) -> Iterator[dict[str, int | float]]:
    """For each arm that every tried launch has shut by its flags, the fewest changes that open it."""
    entry, steering = facts.functions[facts.entry], flag_values(facts)
    body = _body(entry)
    assigned = _assigned(body)

    def scope_of(launch: Launch) -> dict[str, object]:
        return {name: value for name, value in {**entry.names, **launch.args}.items() if name not in assigned}

    def is_open(way: _Way, scope: Mapping[str, object]) -> bool:
        return all((seen := _value(test, scope)) is None or bool(seen) == wanted for test, wanted in way)

    scopes, start = [scope_of(launch) for launch in tried], scope_of(base)
    # The innermost first, since their launches also pass through the arms around them.
    for way in sorted(_ways(body, ()), key=len, reverse=True):
        if any(is_open(way, scope) for scope in scopes):
            continue
        tested = {node.id for test, _ in way for node in ast.walk(test) if isinstance(node, ast.Name)}
        choices = {
            name: dict.fromkeys([value, *map(type(value), sorted(steering[name]))])
            for name, value in base.args.items()
            if name in tested and name in steering and name not in assigned and isinstance(value, int | float)
        }
        settings = (
            {name: value for name, value in zip(choices, values, strict=True) if value != start[name]}
            for values in itertools.islice(itertools.product(*choices.values()), _MOST_SETTINGS)
        )
        opening = (changes for changes in settings if is_open(way, {**start, **changes}))
        if changes := min(opening, key=len, default=None):
            scopes.append({**start, **changes})
            yield changes


def _ways(statements: Sequence[ast.stmt], outer: _Way) -> Iterator[_Way]:
    for statement in statements:
        if isinstance(statement, ast.For | ast.While | ast.With):
            yield from _ways(statement.body, outer)
        elif isinstance(statement, ast.If):
            for arm, wanted in ((statement.body, True), (statement.orelse, False)):
                if arm:
                    yield (way := (*outer, (statement.test, wanted)))
                    yield from _ways(arm, way)


def _assigned(statements: Sequence[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _conditions(facts: KernelFacts) -> Iterator[tuple[ast.expr, PythonFunction]]:
    for function in facts.functions.values():
        for node in (node for statement in _body(function) for node in ast.walk(statement)):
            if isinstance(node, ast.If | ast.IfExp):
                yield node.test, function


def lines_not_run(
    facts: KernelFacts, launches: Sequence[Launch], compiled: Collection[Place], reached: Collection[Place]
) -> tuple[Place, ...]:
    """`compiled` holds the lines that have operations. An arm that every launch folded away has none."""
    missed = set(compiled) - set(reached)
    called_there: set[str] = set()
    for key, function in facts.functions.items():
        body = _body(function)
        assigned = _assigned(body)
        scopes = [{**function.names, **(launch.args if key == facts.entry else {})} for launch in launches]
        scopes = [{name: value for name, value in each.items() if name not in assigned} for each in scopes]
        for arm in _dead_arms(body, function.file, scopes, reached):
            missed.update(_statement_places(arm, function.file))
            called_there.update(
                node.id for each in arm for node in ast.walk(each) if isinstance(node, ast.Name)
            )
    for function in facts.functions.values():
        if function.name in called_there and not _any_line(_body(function), function.file, reached):
            missed.update(_statement_places(_body(function), function.file))
    return tuple(sorted(place for place in missed if place.file in facts.files))


def _dead_arms(
    statements: Sequence[ast.stmt],
    file: str,
    scopes: Sequence[Mapping[str, object]],
    reached: Collection[Place],
) -> Iterator[Sequence[ast.stmt]]:
    for statement in statements:
        if isinstance(statement, ast.For | ast.While):
            yield from _dead_arms(statement.body, file, scopes, reached)
        if not isinstance(statement, ast.If):
            continue
        outcomes = [_value(statement.test, scope) for scope in scopes]
        for arm, wanted in ((statement.body, True), (statement.orelse, False)):
            taking = [
                scope
                for scope, seen in zip(scopes, outcomes, strict=True)
                if seen is None or bool(seen) == wanted
            ]
            # An arm that only names constants leaves no operation behind even when it is taken.
            computes = any(isinstance(node, ast.Call) for each in arm for node in ast.walk(each))
            doubtful = all(seen is None or bool(seen) != wanted for seen in outcomes)
            if not _any_line(arm, file, reached) and (not taking or (doubtful and computes)):
                yield arm
            else:
                yield from _dead_arms(arm, file, taking, reached)


def _value(node: ast.expr, scope: Mapping[str, object]) -> bool | int | float | None:
    """The value of a simple condition on known numbers, else None."""
    match node:
        case ast.Constant(value) if isinstance(value, int | float):
            return value
        case ast.Name() | ast.Attribute():
            known = scope.get(ast.unparse(node))
            return known if isinstance(known, int | float) else None
        case ast.UnaryOp(ast.Not(), operand):
            return None if (inner := _value(operand, scope)) is None else not inner
        case ast.Compare(left, [comparison], [right]) if type(comparison) in _COMPARISONS:
            sides = _value(left, scope), _value(right, scope)
            return None if None in sides else _COMPARISONS[type(comparison)](*sides)
        case ast.BoolOp(kind, operands):
            deciding, values = isinstance(kind, ast.Or), [_value(operand, scope) for operand in operands]
            if any(value is not None and bool(value) == deciding for value in values):
                return deciding
            return None if None in values else not deciding
    return None


def _body(function: PythonFunction) -> list[ast.stmt]:
    """The function's statements, with the line numbers of its file."""
    indented = function.source[:1] in (" ", "\t")
    try:
        tree = parse_module(f"if 1:\n{function.source}" if indented else function.source)
    except SyntaxError:
        # A lambda's source is a piece of some other statement.
        return []
    ast.increment_lineno(tree, function.first_line - 1 - indented)
    return next((node.body for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)), [])


def _any_line(statements: Sequence[ast.stmt], file: str, places: Collection[Place]) -> bool:
    spans = (range(each.lineno, (each.end_lineno or each.lineno) + 1) for each in statements)
    return any(Place(file, line) in places for span in spans for line in span)


def _statement_places(statements: Sequence[ast.stmt], file: str) -> Iterator[Place]:
    for statement in statements:
        for node in ast.walk(statement):
            is_comment = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if isinstance(node, ast.stmt) and not is_comment and not isinstance(node, ast.Pass):
                yield Place(file, node.lineno)
