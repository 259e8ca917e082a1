"""Python's expressions."""

import ast
from collections.abc import Callable, Iterator

from workbench.kernels.facts import Resolved, Symbol
from workbench.translate import arithmetic, dtypes, symbols
from workbench.translate.api import attributes, matmul, static
from workbench.translate.builder import Builder
from workbench.translate.evaluate import calls, statements
from workbench.translate.evaluate.branches import Arm, branch
from workbench.translate.evaluate.frames import Frame
from workbench.translate.operands import Operand, dtype_of, flag, in_kernel, integer
from workbench.translate.symbols import BOOL
from workbench.translate.tree import Block, Op, Type
from workbench.translate.values import NO, YES, Closure, Const, Span, Unusable, Value, const

OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv"},
    **{ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "shl", ast.RShift: "shr"},
    **{ast.BitAnd: "bitand", ast.BitOr: "bitor", ast.BitXor: "bitxor", ast.USub: "neg", ast.Invert: "invert"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_CHOICE = "$choice"
Thunk = Callable[[], Value]


def evaluate(b: Builder, frame: Frame, node: ast.expr) -> Value:
    def value_of(inner: ast.expr) -> Value:
        return evaluate(b, frame, inner)

    def later(inner: ast.expr) -> Thunk:
        return lambda: evaluate(b, frame, inner)

    match node:
        case ast.Constant(value=bool() | int() | float() | str() | None as plain):
            return from_resolved(plain)
        case ast.Constant() if node.value is ...:
            return Symbol("builtin", "Ellipsis")
        case ast.Name() | ast.Attribute():
            return _named(b, frame, node)
        case ast.Tuple() | ast.List():
            return tuple(_spread(b, frame, node.elts))
        case ast.BinOp():
            return _binary(b, type(node.op), value_of(node.left), value_of(node.right))
        case ast.UnaryOp(op=ast.Not()):
            return arithmetic.logical_not(b, value_of(node.operand))
        case ast.UnaryOp(op=ast.UAdd()):
            return value_of(node.operand)
        case ast.UnaryOp():
            return arithmetic.unary(b, OPERATORS[type(node.op)], value_of(node.operand))
        case ast.BoolOp():
            return _logical(b, frame, isinstance(node.op, ast.And), [later(each) for each in node.values])
        case ast.Compare():
            return _chain(b, frame, node)
        case ast.IfExp():
            return _choose(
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
            return Closure(node, frame)
        case ast.GeneratorExp() | ast.ListComp():
            inner = Frame(frame.function, frame.source, parent=frame)
            return tuple(_comprehension(b, inner, node.elt, node.generators))
        case ast.JoinedStr():
            parts = [
                value_of(part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values
            ]
            return Span("text", tuple(parts))
    raise b.refuse(f"`{ast.unparse(node)}` is not an expression that a kernel can evaluate")


def from_resolved(value: Resolved, name: str = "") -> Value:
    """A number that has a `name` in its module keeps it."""
    if isinstance(value, tuple):
        return tuple(map(from_resolved, value))
    if isinstance(value, Symbol) and value.kind == "dtype":
        return const(dtypes.FROM_PYTHON[value.name])
    if not isinstance(value, bool | int | float):
        return value
    number = const(value)
    if name.isidentifier() and abs(value) < (3e38 if isinstance(value, float) else 2**31 - 1):
        return Const(number.sym, Op("named", [], Type(dtype_of(number)), {"name": name, "value": value}))
    return number


def _named(b: Builder, frame: Frame, node: ast.Name | ast.Attribute) -> Value:
    base: ast.expr = node
    while isinstance(base, ast.Attribute):
        base = base.value
    scope: Frame | None = frame
    while scope and not (isinstance(base, ast.Name) and base.id in scope.env):
        scope = scope.parent
    if scope is None and isinstance(base, ast.Name) and (path := ast.unparse(node)) in frame.function.names:
        return from_resolved(frame.function.names[path], path)
    if isinstance(node, ast.Attribute):
        return attributes.attribute(b, evaluate(b, frame, node.value), node.attr)
    if scope is None:
        raise b.refuse(f"`{node.id}` is not defined here")
    value = scope.env[node.id]
    if isinstance(value, Unusable):
        raise value.error
    return _fresh(value)


def _fresh(value: Value) -> Value:
    """Passes rewrite expressions in place, so no two uses may share one."""
    if isinstance(value, tuple):
        return tuple(map(_fresh, value))
    return value.copy() if isinstance(value, Op) else value


def _spread(b: Builder, frame: Frame, nodes: list[ast.expr]) -> Iterator[Value]:
    for node in nodes:
        if isinstance(node, ast.Starred):
            yield from static.iterate(b, evaluate(b, frame, node.value))
        else:
            yield evaluate(b, frame, node)


def _call(b: Builder, frame: Frame, node: ast.Call) -> Value:
    function = evaluate(b, frame, node.func)
    args = list(_spread(b, frame, node.args))
    if any(keyword.arg is None for keyword in node.keywords):
        raise b.refuse("`**` arguments are not supported in a kernel")
    keywords = {keyword.arg or "": evaluate(b, frame, keyword.value) for keyword in node.keywords}
    return calls.call(b, function, args, keywords)


def _binary(b: Builder, operator: type, left: Value, right: Value) -> Value:
    if operator is ast.MatMult:
        return matmul.matmul(b, left, right)
    if operator is ast.Add and isinstance(left, tuple) and isinstance(right, tuple):
        return left + right
    if operator is ast.Mult and (isinstance(left, tuple) or isinstance(right, tuple)):
        repeated, count = (left, right) if isinstance(left, tuple) else (right, left)
        return _fresh(static.iterate(b, repeated) * integer(b, count, "a tuple's length"))
    return arithmetic.binary(b, OPERATORS[operator], left, right)


def _chain(b: Builder, frame: Frame, node: ast.Compare) -> Value:
    """`a < b < c` is `a < b and b < c`, with `b` computed once."""
    values = [evaluate(b, frame, each) for each in (node.left, *node.comparators)]
    values[1:-1] = [b.share(each)() if isinstance(each, Op) else each for each in values[1:-1]]

    def link(index: int) -> Thunk:
        return lambda: _compare(b, node.ops[index], _fresh(values[index]), _fresh(values[index + 1]))

    return _logical(b, frame, True, [link(index) for index in range(len(node.ops))])


def _compare(b: Builder, operator: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(operator, ast.In | ast.NotIn):
        found: Value = NO
        for item in static.iterate(b, right):
            equal = _compare(b, ast.Eq(), _fresh(left), item)
            found = equal if found == NO else _join(b, "or", found, equal)
        return found if isinstance(operator, ast.In) else arithmetic.logical_not(b, found)
    if isinstance(operator, ast.IsNot) or (isinstance(operator, ast.NotEq) and not _are_numbers(left, right)):
        return arithmetic.logical_not(b, _compare(b, ast.Eq(), left, right))
    if _are_numbers(left, right):
        return arithmetic.binary(b, OPERATORS.get(type(operator), "eq"), left, right)
    if not isinstance(operator, ast.Eq | ast.Is):
        raise b.refuse("only numbers and tiles can be ordered")
    if isinstance(left, tuple) and isinstance(right, tuple) and len(left) == len(right):
        result: Value = YES
        for pair in zip(left, right, strict=True):
            result = _join(b, "and", result, _compare(b, operator, *pair))
        return result
    if isinstance(left, Const) and isinstance(right, Const) and left.sym.kind == right.sym.kind:
        return Const(symbols.apply("eq", *sorted((left.sym, right.sym), key=lambda sym: sym.known)))
    return const(left == right)


def _are_numbers(*values: Value) -> bool:
    return all(
        isinstance(each, Op) or (isinstance(each, Const) and each.sym.kind != "dtype") for each in values
    )


def _logical(b: Builder, frame: Frame, is_and: bool, terms: list[Thunk]) -> Value:
    first = terms[0]()
    if len(terms) == 1:
        return first
    test = arithmetic.truth(b, first)

    def rest() -> Value:
        return _logical(b, frame, is_and, terms[1:])

    if isinstance(test, Const) and (decided := b.decide(test.sym)) is not None:
        return rest() if decided == is_and else first if test.sym.known else const(decided)
    is_flag = isinstance(first, Op | Const) and dtype_of(first) == BOOL
    needed: Block = []
    reached = (test.sym if is_and else symbols.negate(test.sym)) if isinstance(test, Const) else None
    with b.into(needed, reached):
        second = rest()
    second_is_flag = isinstance(second, Op | Const) and dtype_of(second) == BOOL
    if not needed and (is_flag or second_is_flag):
        return _join(b, "and" if is_and else "or", test, second)
    if is_flag or second_is_flag:
        arms: list[Thunk] = [lambda: arithmetic.truth(b, rest()), lambda: const(not is_and)]
    else:
        arms = [rest, lambda: _fresh(first)]
    return _choose(b, frame, test, *(arms if is_and else arms[::-1]))


def _join(b: Builder, name: str, left: Value, right: Value) -> Operand:
    terms = [arithmetic.truth(b, left), arithmetic.truth(b, right)]
    neutral = YES if name == "and" else NO
    if neutral in terms:
        return terms[1] if terms[0] == neutral else terms[0]
    spelled = Op(name, [in_kernel(term) if isinstance(term, Const) else term for term in terms], Type(BOOL))
    syms = [term.sym for term in terms if isinstance(term, Const)]
    if len(syms) < len(terms):
        spelled.options["constants"] = tuple(term.sym if isinstance(term, Const) else None for term in terms)
        return spelled
    sym = symbols.all_of(syms) if name == "and" else symbols.any_of(syms)
    is_spelled = any(isinstance(term, Const) and (term.spelled or term.sym.op == "param") for term in terms)
    return Const(sym, spelled if is_spelled and not sym.known else None)


def _choose(b: Builder, frame: Frame, condition: Operand, yes: Thunk, no: Thunk) -> Value:
    def arm(thunk: Thunk) -> Arm:
        def run() -> None:
            value = thunk()
            frame.env[_CHOICE] = value

        return Arm(run)

    branch(b, frame, condition, arm(yes), arm(no), [_CHOICE])
    chosen = frame.env.pop(_CHOICE)
    if isinstance(chosen, Unusable):
        raise chosen.error
    return chosen


def _comprehension(
    b: Builder, frame: Frame, element: ast.expr, loops: list[ast.comprehension]
) -> Iterator[Value]:
    if not loops:
        yield evaluate(b, frame, element)
        return
    for item in static.iterate(b, evaluate(b, frame, loops[0].iter)):
        statements.assign(b, frame, loops[0].target, item)
        if all(flag(b, arithmetic.truth(b, evaluate(b, frame, test)), "a filter") for test in loops[0].ifs):
            yield from _comprehension(b, frame, element, loops[1:])
