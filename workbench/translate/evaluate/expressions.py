"""Python's expressions, also as the targets of an assignment."""

import ast
from collections.abc import Iterator
from functools import partial

from workbench.base.errors import Unsupported
from workbench.model.facts import Symbol
from workbench.translate import arithmetic, symbols
from workbench.translate.api import attributes, operators, python_builtins
from workbench.translate.api.objects import from_resolved
from workbench.translate.builder import Builder
from workbench.translate.conversions import dtype_of
from workbench.translate.evaluate import calls, compile_time
from workbench.translate.evaluate.arm_types import as_read, has_idle_conversion
from workbench.translate.evaluate.branches import Thunk, choose
from workbench.translate.evaluate.frames import CallFrame, snapshot
from workbench.translate.evaluate.literals import as_written, with_formula
from workbench.translate.evaluate.picked_arrays import GET_ATTRIBUTE
from workbench.translate.evaluate.source import defaults_of
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import flag
from workbench.translate.symbols import BOOL
from workbench.translate.tree import Block, Op
from workbench.translate.values import (
    Closure,
    Const,
    RecordValue,
    Span,
    Unusable,
    Value,
    const,
    describe,
    fresh,
)

OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv"},
    **{ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "shl", ast.RShift: "shr"},
    **{ast.BitAnd: "bitand", ast.BitOr: "bitor", ast.BitXor: "bitxor", ast.USub: "neg", ast.Invert: "invert"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
    **{ast.MatMult: "matmul", ast.UAdd: "pos", ast.Not: "not_"},
}


def evaluate(b: Builder, frame: CallFrame, node: ast.expr) -> Value:
    def value_of(inner: ast.expr) -> Value:
        return evaluate(b, frame, inner)

    def later(inner: ast.expr) -> Thunk:
        return lambda: evaluate(b, frame, inner)

    match node:
        case ast.Constant(value=bool() | int() | float() | str() | None as plain):
            return as_written(from_resolved(plain), node, frame.function)
        case ast.Constant() if node.value is ...:
            return Symbol("builtin", "Ellipsis")
        case ast.Name() | ast.Attribute():
            return _named(b, frame, node)
        case ast.Tuple() | ast.List():
            return tuple(_spread(b, frame, node.elts))
        case ast.BinOp():
            result = operators.binary(OPERATORS[type(node.op)], b, value_of(node.left), value_of(node.right))
            return with_formula(result, node)
        case ast.UnaryOp():
            return operators.unary(OPERATORS[type(node.op)], b, value_of(node.operand))
        case ast.BoolOp():
            return _logical(b, frame, isinstance(node.op, ast.And), [later(each) for each in node.values])
        case ast.Compare():
            return _chain(b, frame, node)
        case ast.IfExp():
            return choose(
                b, frame, arithmetic.truth(b, value_of(node.test)), later(node.body), later(node.orelse)
            )
        case ast.Call():
            return _call(b, frame, node)
        case ast.Subscript():
            return attributes.subscript(b, value_of(node.value), value_of(node.slice))
        case ast.Slice():
            bounds = node.lower, node.upper, node.step
            return Span("slice", tuple(value_of(part) if part else None for part in bounds))
        case ast.Lambda():
            return closure(b, frame, node)
        case ast.GeneratorExp() | ast.ListComp():
            inner = CallFrame(frame.function, frame.source, parent=frame)
            return tuple(_comprehension(b, inner, node.elt, node.generators))
        case ast.JoinedStr():
            parts = [
                value_of(part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values
            ]
            return python_builtins.text(parts)
    raise b.refuse(f"`{ast.unparse(node)}` is not an expression that a kernel can evaluate")


def closure(b: Builder, frame: CallFrame, node: ast.Lambda | ast.FunctionDef) -> Closure:
    defaults = {name: evaluate(b, frame, default) for name, default in defaults_of(node.args)}
    return Closure(node, frame, frame, RecordValue.of(None, defaults))


def _named(b: Builder, frame: CallFrame, node: ast.Name | ast.Attribute) -> Value:
    base: ast.expr = node
    while isinstance(base, ast.Attribute):
        base = base.value
    scope = frame.holder_of(base.id) if isinstance(base, ast.Name) else None
    if scope is None and isinstance(base, ast.Name) and (path := ast.unparse(node)) in frame.function.names:
        return from_resolved(frame.function.names[path], path)
    if isinstance(node, ast.Attribute):
        return calls.call(b, GET_ATTRIBUTE, [evaluate(b, frame, node.value), node.attr], {})
    if scope is None:
        raise b.refuse(f"`{node.id}` is not defined here")
    value = scope.env[node.id]
    if isinstance(value, Unusable):
        raise value.error
    return as_read(b, node.id, fresh(value))


def _spread(b: Builder, frame: CallFrame, nodes: list[ast.expr]) -> Iterator[Value]:
    for node in nodes:
        if isinstance(node, ast.Starred):
            yield from python_builtins.iterate(b, evaluate(b, frame, node.value))
        else:
            yield evaluate(b, frame, node)


def _call(b: Builder, frame: CallFrame, node: ast.Call) -> Value:
    function = evaluate(b, frame, node.func)
    if isinstance(function, Symbol) and function.kind == "api" and function.name in compile_time.FORMS:
        return compile_time.call(b, frame, function.name, node, evaluate)
    args = list(_spread(b, frame, node.args))
    keywords: dict[str, Value] = {}
    for keyword in node.keywords:
        value = evaluate(b, frame, keyword.value)
        if keyword.arg:
            keywords[keyword.arg] = value
        elif isinstance(value, RecordValue) and not value.cls:
            keywords |= value.fields
        else:
            raise b.refuse(f"`**` needs a dictionary, not {describe(value)}")
    return calls.call(b, function, args, keywords)


def _chain(b: Builder, frame: CallFrame, node: ast.Compare) -> Value:
    """`a < b < c` is `a < b and b < c`, with `b` computed once."""
    values = {0: evaluate(b, frame, node.left)}

    def link(index: int) -> Value:
        right = evaluate(b, frame, node.comparators[index])
        is_shared = index + 1 < len(node.ops)
        values[index + 1] = b.share(right)() if isinstance(right, Op) and is_shared else right
        return _compare(b, node.ops[index], fresh(values[index]), fresh(values[index + 1]))

    return _logical(b, frame, True, [partial(link, index) for index in range(len(node.ops))])


def _compare(b: Builder, operator: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(operator, ast.In | ast.NotIn):
        found = operators.contains(b, right, left)
        return found if isinstance(operator, ast.In) else arithmetic.logical_not(b, found)
    if isinstance(operator, ast.Is | ast.IsNot):
        return operators.identical("eq" if isinstance(operator, ast.Is) else "ne", b, left, right)
    return operators.compare(OPERATORS[type(operator)], b, left, right)


def _logical(b: Builder, frame: CallFrame, is_and: bool, terms: list[Thunk]) -> Value:
    """In a kernel the result is a boolean; at compile time it is one of the terms, as in Python."""
    first = terms[0]()
    if len(terms) == 1:
        return first
    test = arithmetic.truth(b, first)
    first = first if b.is_static else test

    def rest() -> Value:
        value = _logical(b, frame, is_and, terms[1:])
        return value if b.is_static else arithmetic.truth(b, value)

    if isinstance(test, Const) and (decided := b.decide(test.sym)) is not None:
        return rest() if decided == is_and else first if test.sym.known else const(decided)
    needed: Block = []
    reached = (test.sym if is_and else symbols.negate(test.sym)) if isinstance(test, Const) else None
    try:
        with b.into(needed, reached):
            second = rest()
        are_flags = all(isinstance(each, Op | Const) and dtype_of(each) == BOOL for each in (first, second))
    except Unsupported:
        # The first term may be there to keep launches from the second.
        are_flags = False
    # A conversion that is idle only where the first term holds must stay behind it.
    if are_flags and not needed and not (isinstance(second, Op) and has_idle_conversion(second)):
        return operators.join(b, Opcode.AND if is_and else Opcode.OR, test, second)
    arms: list[Thunk] = [rest, lambda: fresh(first) if b.is_static else const(not is_and)]
    return choose(b, frame, test, *(arms if is_and else arms[::-1]))


def _comprehension(
    b: Builder, frame: CallFrame, element: ast.expr, loops: list[ast.comprehension]
) -> Iterator[Value]:
    if not loops:
        yield evaluate(b, frame, element)
        return
    for item in python_builtins.iterate(b, evaluate(b, frame, loops[0].iter)):
        assign(b, frame, loops[0].target, item)
        if all(flag(b, arithmetic.truth(b, evaluate(b, frame, test)), "a filter") for test in loops[0].ifs):
            yield from _comprehension(b, frame, element, loops[1:])


def assign(b: Builder, frame: CallFrame, target: ast.expr, value: Value) -> Value:
    if isinstance(target, ast.Name):
        frame.env[target.id] = frame.hold(b, target.id, value)
        return frame.env[target.id]
    if isinstance(target, ast.Subscript):
        holder, key = (evaluate(b, frame, part) for part in (target.value, target.slice))
        operators.set_item(b, holder, key, fresh(value))
        return value
    if not isinstance(target, ast.Tuple | ast.List) or not isinstance(value, tuple):
        raise b.refuse(f"{describe(value)} cannot be assigned to `{ast.unparse(target)}`")
    # All of the right side is computed first, as `a, b = b, a` needs.
    names = [f"next_{each.id}" if isinstance(each, ast.Name) else "next" for each in target.elts]
    names = names if len(names) == len(value) else ["next"] * len(value)
    values = [snapshot(b, item, name) for item, name in zip(value, names, strict=True)]
    targets = list(target.elts)
    for position, element in enumerate(targets):
        if isinstance(element, ast.Starred):
            end = len(values) - (len(targets) - position - 1)
            values[position:end] = [tuple(values[position:end])]
            targets[position] = element.value
    if len(targets) != len(values):
        raise b.refuse(f"{describe(value)} cannot be unpacked into {len(targets)} names")
    return tuple(assign(b, frame, element, item) for element, item in zip(targets, values, strict=True))
