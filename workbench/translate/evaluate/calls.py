"""Calls: cuda.tile's own functions go to their handlers, and the user's helpers become Rust functions."""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from workbench.model.facts import Class, Symbol
from workbench.translate import api, arithmetic
from workbench.translate.api import objects
from workbench.translate.builder import Builder
from workbench.translate.conversions import cast, in_kernel
from workbench.translate.evaluate import picked_arrays
from workbench.translate.evaluate.arm_types import as_read
from workbench.translate.evaluate.branches import choose
from workbench.translate.evaluate.frames import CallFrame, OpaqueVar, snapshot
from workbench.translate.evaluate.general_calls import generalised
from workbench.translate.evaluate.jumps import RESULT
from workbench.translate.evaluate.liveness import captured
from workbench.translate.evaluate.source import prepare
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import items, operand, read_as
from workbench.translate.tree import NOTHING, Op, Var, read
from workbench.translate.typed_constants import typed, with_typed_parts
from workbench.translate.values import (
    Array,
    ArrayList,
    BoundFunction,
    Closure,
    Const,
    Method,
    Picked,
    RawMemory,
    RecordValue,
    TiledViewValue,
    Unusable,
    Value,
    const,
    describe,
    fresh,
    map_parts,
)
from workbench.translate.variants import LocalSplit, Restart, Split

MAX_DEPTH = 48


class _MustInline(Exception):
    """The signal that a value cannot cross the boundary of a Rust function."""


def call(b: Builder, function: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if isinstance(function, BoundFunction):
        return call(b, function.function, [*function.args, *args], {**function.keywords.fields, **keywords})
    is_helper = isinstance(function, Symbol) and function.kind == "function" and not b.is_static
    if isinstance(function, Symbol) and is_helper and function.name not in b.variant.inlined:
        try:
            return _call_helper(b, function, args, keywords)
        except _MustInline:
            b.variant.inlined.add(function.name)
            raise Restart from None
    return inline(b, function, args, keywords)


def inline(b: Builder, function: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    match function:
        case Symbol("api" | "builtin", name):
            return _call_api(b, name if function.kind == "api" else f"builtins.{name}", args, keywords)
        case Method(receiver, name):
            return _call_api(b, name, [receiver, *args], keywords)
        case Const(sym) if sym.kind == "dtype" and len(args) <= 1:
            return cast(b, operand(b, args[0] if args else const(0)), sym)
        case BoundFunction(inner, first, named):
            return inline(b, inner, [*first, *args], {**named.fields, **keywords})
        case Class():
            return objects.construct(b, function, args, keywords)
        case RecordValue() if method := objects.method_of(function, "__call__"):
            return call(b, method, args, keywords)
        case Closure() | Symbol("function"):
            frame = _frame(b, function)
            if _yield_in(frame) is not None:
                return BoundFunction(function, tuple(args), RecordValue.of(None, keywords))
            with _calling(b, function, frame, args, keywords) as arguments:
                for name, value in arguments.items():
                    frame.env[name] = frame.hold(b, name, fresh(value), is_argument=True)
                return _run(b, frame)
    raise b.refuse(f"a kernel cannot call {describe(function)}")


def _call_api(b: Builder, name: str, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """With an array that is picked at run time, the call is made in a branch for each that it can be."""
    first = args[0] if args else None
    holder = first if isinstance(first, TiledViewValue | RawMemory) else None
    picked: Value = holder.array if holder else first
    if not isinstance(picked, Picked):
        return api.call(b, name, args, keywords)
    frame = CallFrame.of(b.facts.functions[b.facts.entry])
    shared = map_parts((*args[1:], RecordValue.of(None, keywords)), lambda _, part: snapshot(b, part))

    def among(sources: Sequence[picked_arrays.Source]) -> Value:
        if len(sources) > 1:
            number = const(picked_arrays.position(b, sources[0]))
            is_first = arithmetic.binary(b, Opcode.EQ, fresh(picked.source), number)
            return choose(b, frame, is_first, lambda: among(sources[:1]), lambda: among(sources[1:]))
        array, (*others, named) = picked_arrays.made_from(b, picked, sources[0]), items(fresh(shared))
        assert isinstance(named, RecordValue)
        return api.call(b, name, [replace(holder, array=array) if holder else array, *others], named.fields)

    return among(picked.sources)


def enter(b: Builder, manager: Value) -> tuple[CallFrame, int]:
    """The frame of a `contextlib.contextmanager`, and which of its statements yields."""
    function = manager.function if isinstance(manager, BoundFunction) else None
    frame = _frame(b, function) if isinstance(function, Symbol) and function.kind == "function" else None
    if not frame or not isinstance(manager, BoundFunction) or (position := _yield_in(frame)) is None:
        raise b.refuse(f"{describe(manager)} is not a context manager")
    for name, value in _bind(b, function, frame, manager.args, manager.keywords.fields).items():
        frame.env[name] = frame.hold(b, name, value)
    return frame, position


def _yield_in(frame: CallFrame) -> int | None:
    is_yield = [isinstance(getattr(node, "value", None), ast.Yield) for node in frame.source.body]
    return is_yield.index(True) if any(is_yield) else None


def _frame(b: Builder, function: Closure | Symbol) -> CallFrame:
    if isinstance(function, Closure):
        maker: CallFrame = function.maker
        taken = {name: each for name, each in function.held.fields.items() if name in captured(function.node)}
        outer = CallFrame(maker.function, maker.source, function.frame, taken)
        return CallFrame(maker.function, prepare(function.node, maker.source.comments), parent=outer)
    return CallFrame.of(b.facts.functions[function.name])


@contextmanager
def _calling(
    b: Builder,
    function: Closure | Symbol,
    frame: CallFrame,
    args: Sequence[Value],
    keywords: Mapping[str, Value],
) -> Iterator[dict[str, Value]]:
    """Gives the arguments by name. A recursion ends only on known constants, so it fixes its own."""
    key = function.node if isinstance(function, Closure) else function.name
    arguments = _bind(b, function, frame, args, keywords)
    # The loop that Python makes of a helper with an early `return` carries these.
    arguments |= {name: typed(arguments[name]) for name in frame.source.rebound}
    if key in b.calling and key not in b.variant.recursive:
        b.variant.recursive.add(key)
        raise Restart
    if key in b.variant.recursive:
        try:
            b.pin(tuple(arguments.values()), "what a recursion depends on")
        except LocalSplit as split:
            raise Split(split.condition, split.reason) from None
    if len(b.calling) >= MAX_DEPTH:
        raise b.refuse(f"calls are nested more than {MAX_DEPTH} deep", "Replace the recursion with a loop.")
    b.calling.append(key)
    try:
        yield arguments
    finally:
        b.calling.pop()


def _run(b: Builder, frame: CallFrame) -> Value:
    place = b.place
    frame.is_helper = True
    b.run(b, frame, frame.source.body)
    b.place = place
    if (result := frame.env.get(RESULT)) is None:
        frame.note_exit(b)
    if isinstance(result, Unusable):
        raise result.error
    result = as_read(b, RESULT, result)
    return _detached(with_typed_parts(result) if frame.source.returns_early else result, frame)


def _detached(value: Value, ended: CallFrame, within: tuple[ast.AST, ...] = ()) -> Value:
    """A closure takes along what it reads of a call that ends, so that branches and loops can carry it."""
    if not isinstance(value, Closure) or not value.frame or not value.frame.is_within(ended):
        return map_parts(value, lambda _, part: _detached(part, ended, within))
    if value.node in within:
        return value
    held = dict(value.held.fields)
    for name in sorted(captured(value.node) - held.keys()):
        if (holder := value.frame.holder_of(name)) and holder.is_within(ended):
            held[name] = fresh(holder.env[name])
    held = {name: _detached(each, ended, (*within, value.node)) for name, each in held.items()}
    return replace(value, frame=ended.parent, held=RecordValue.of(None, held))


def _bind(
    b: Builder, function: Value, frame: CallFrame, args: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Value]:
    declared, kinds = frame.source.arguments, inspect.Parameter
    defaults = {name: objects.from_resolved(value) for name, value in frame.function.defaults.items()}
    defaults = function.held.fields if isinstance(function, Closure) else defaults
    groups = {
        kinds.POSITIONAL_ONLY: declared.posonlyargs,
        kinds.POSITIONAL_OR_KEYWORD: declared.args,
        kinds.VAR_POSITIONAL: [declared.vararg] if declared.vararg else [],
        kinds.KEYWORD_ONLY: declared.kwonlyargs,
        kinds.VAR_KEYWORD: [declared.kwarg] if declared.kwarg else [],
    }
    parameters = [
        kinds(each.arg, kind, default=defaults.get(each.arg, kinds.empty))
        for kind, group in groups.items()
        for each in group
    ]
    bound = objects.bind(b, "its function", parameters, args, keywords)
    return {
        name: RecordValue.of(None, each) if isinstance(each, dict) else each for name, each in bound.items()
    }


def _call_helper(b: Builder, symbol: Symbol, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """Translates the helper for this call alone; the printer gives equal translations one function."""
    frame = _frame(b, symbol)
    if _yield_in(frame) is not None:
        raise _MustInline
    helper = frame.new_function()
    helper.cases = b.cases
    passed: list[Op] = []

    def parameter(name: str, argument: Op) -> Var:
        helper.params.append((OpaqueVar if frame.hides(name) else Var)(name, argument.type))
        passed.append(argument)
        return helper.params[-1]

    with (
        _calling(b, symbol, frame, args, keywords) as bound,
        generalised(b, helper, bound) as arguments,
        b.into(helper.body),
    ):
        frame.env |= {name: _cross(name, value, parameter, inward=True) for name, value in arguments.items()}
        constants = {name: value.sym for name, value in arguments.items() if isinstance(value, Const)}
        helper.fixed = {name: sym for name, sym in constants.items() if sym.known}
        result = _run(b, frame)
        b.place = helper.body[-1].place if helper.body else helper.place
        b.emit(Op(Opcode.RETURN, [], NOTHING))
    targets: list[Var] = []

    def target(name: str, value: Op) -> Var:
        helper.results.append(value)
        targets.append(Var(value.var.name if value.var else name, value.type, temporary=True))
        return targets[-1]

    outside = _cross("result", result, target, inward=False)
    b.emit(Op(Opcode.CALL, passed, NOTHING, {"function": helper}), *targets)
    return outside


def _cross(name: str, value: Value, carry: Callable[[str, Op], Var], inward: bool) -> Value:
    """The value as it is seen on the other side of a call; `carry` takes each run-time part across."""
    match value:
        case Op():
            return read_as(carry(name, value), value)
        case Const(sym) if sym.kind != "dtype" and (value.spelled or (inward and sym.known)):
            return Const(sym, read(carry(name, in_kernel(value))))
        case Array() | ArrayList() if inward and not (isinstance(value, Array) and value.derived):
            return replace(value, var=carry(name, read(value.var)))
        case Array() | ArrayList() | Closure() | Picked():
            raise _MustInline
    return map_parts(value, lambda key, part: _cross(name + key, part, carry, inward))
