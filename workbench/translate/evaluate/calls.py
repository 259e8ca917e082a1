"""Calls: cuda.tile's own functions go to their handlers, and the user's helpers become Rust functions."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from workbench.kernels.facts import Symbol
from workbench.translate import api
from workbench.translate.builder import Builder
from workbench.translate.evaluate import expressions, statements
from workbench.translate.evaluate.frames import Frame
from workbench.translate.evaluate.jumps import RESULT
from workbench.translate.evaluate.source import parse_function, prepare
from workbench.translate.operands import cast, in_kernel, operand
from workbench.translate.tree import NOTHING, Function, Op, Var, read
from workbench.translate.values import (
    Array,
    ArrayList,
    Closure,
    Const,
    Method,
    RawMemory,
    Span,
    TiledView,
    Unusable,
    Value,
    describe,
)
from workbench.translate.variants import Restart

MAX_DEPTH = 32


class _MustInline(Exception):
    """A value cannot cross the boundary of a Rust function."""


def call(b: Builder, function: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if (
        isinstance(function, Symbol)
        and function.kind == "function"
        and function.name not in b.variant.inlined
    ):
        try:
            return _call_helper(b, function, args, keywords)
        except _MustInline:
            b.variant.inlined.add(function.name)
            raise Restart from None
    return inline(b, function, args, keywords)


def inline(b: Builder, function: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    match function:
        case Symbol("api" | "builtin", name):
            return api.call(b, name if function.kind == "api" else f"builtins.{name}", args, keywords)
        case Method(receiver, name):
            return api.call(b, name, [receiver, *args], keywords)
        case Const(sym) if sym.kind == "dtype" and len(args) == 1:
            return cast(b, operand(b, args[0]), sym)
        case Closure() | Symbol("function"):
            frame = _frame(b, function)
            for name, value in _bind(b, frame, args, keywords).items():
                frame.env[name] = frame.hold(b, name, value)
            return _run(b, frame)
    raise b.refuse(f"{describe(function)} cannot be called in a kernel")


def _frame(b: Builder, function: Closure | Symbol) -> Frame:
    if isinstance(function, Closure):
        outer = function.frame
        return Frame(outer.function, prepare(function.node, outer.source.comments), parent=outer)
    facts = b.facts.functions[function.name]
    return Frame(facts, parse_function(facts.source, facts.first_line))


def _run(b: Builder, frame: Frame) -> Value:
    if b.depth >= MAX_DEPTH:
        raise b.refuse(f"calls are nested more than {MAX_DEPTH} deep", "Replace the recursion with a loop.")
    place = b.place
    b.depth += 1
    try:
        statements.run(b, frame, frame.source.body)
    finally:
        b.depth -= 1
    b.place = place
    result = frame.env.get(RESULT)
    if isinstance(result, Unusable):
        raise result.error
    return result


def _bind(b: Builder, frame: Frame, args: Sequence[Value], keywords: Mapping[str, Value]) -> dict[str, Value]:
    declared = frame.source.arguments
    positional = [*declared.posonlyargs, *declared.args]
    defaults: dict[ast.arg, ast.expr | None] = dict(
        zip(positional[::-1], declared.defaults[::-1], strict=False)
    )
    defaults |= dict(zip(declared.kwonlyargs, declared.kw_defaults, strict=True))

    def parameter(arg: ast.arg, kind: inspect._ParameterKind) -> inspect.Parameter:
        default: object = inspect.Parameter.empty
        if (node := defaults.get(arg)) and frame.parent:
            default = expressions.evaluate(b, frame.parent, node)
        elif node:
            default = expressions.from_resolved(frame.function.defaults[arg.arg])
        return inspect.Parameter(arg.arg, kind, default=default)

    kinds = inspect.Parameter
    parameters = [parameter(arg, kinds.POSITIONAL_OR_KEYWORD) for arg in positional]
    parameters += [parameter(declared.vararg, kinds.VAR_POSITIONAL)] if declared.vararg else []
    parameters += [parameter(arg, kinds.KEYWORD_ONLY) for arg in declared.kwonlyargs]
    try:
        bound = inspect.Signature(parameters).bind(*args, **keywords)
    except TypeError as error:
        raise b.refuse(f"this call does not fit its function: {error}") from None
    bound.apply_defaults()
    return dict(bound.arguments)


def _call_helper(b: Builder, symbol: Symbol, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """Translates the helper for this call alone; the printer gives equal translations one function."""
    frame = _frame(b, symbol)
    helper = Function(frame.function.name, frame.place(frame.source.line), frame.source.docstring)
    passed: list[Op] = []

    def parameter(name: str, argument: Op) -> Var:
        helper.params.append(Var(name, argument.type))
        passed.append(argument)
        return helper.params[-1]

    for name, value in _bind(b, frame, args, keywords).items():
        frame.env[name] = _cross(name, value, parameter, inward=True)
    with b.into(helper.body):
        result = _run(b, frame)
        b.place = helper.body[-1].place if helper.body else helper.place
        b.emit(Op("return", [], NOTHING))
    targets: list[Var] = []

    def target(name: str, value: Op) -> Var:
        helper.results.append(value)
        targets.append(Var(value.var.name if value.var else name, value.type, temporary=True))
        return targets[-1]

    outside = _cross("result", result, target, inward=False)
    b.emit(Op("call", passed, NOTHING, {"function": helper}), *targets)
    return outside


def _cross(name: str, value: Value, carry: Callable[[str, Op], Var], inward: bool) -> Value:
    """The value as it is seen on the other side of a call; `carry` takes each run-time part across."""
    match value:
        case tuple():
            return tuple(_cross(f"{name}_{index}", item, carry, inward) for index, item in enumerate(value))
        case Op():
            crossed = read(carry(name, value))
            crossed.loose_when = value.loose_when
            return crossed
        case Const(sym) if sym.kind != "dtype" and (value.spelled or (inward and sym.known)):
            return Const(sym, read(carry(name, in_kernel(value))))
        case Array() | ArrayList() if inward and not (isinstance(value, Array) and value.derived):
            return replace(value, var=carry(name, read(value.var)))
        case Array() | ArrayList() | TiledView() | RawMemory() | Closure() | Method() | Span():
            raise _MustInline
    return value
