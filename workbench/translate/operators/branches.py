"""Branches on run-time conditions. What the arms leave different becomes the value of a Rust `if`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from workbench.base.errors import Unsupported
from workbench.translate.operators import kinds
from workbench.translate.operators.builder import Builder, Diverged, Heap
from workbench.translate.operators.conversions import Misfit, borrowed, loaded, type_of
from workbench.translate.operators.spelling import constant
from workbench.translate.operators.tree import Block, Expression, Statement, Var, code, negated, variables
from workbench.translate.operators.values import (
    ITEMS,
    MISSING,
    NOTHING,
    Ambient,
    Closure,
    Dyn,
    Either,
    Items,
    Known,
    Library,
    Ref,
    Struct,
    Unusable,
    Value,
)

Arm = Callable[[], Value]
Slot = tuple[int, Any]


@dataclass(frozen=True)
class Presence:
    """The condition that `value`, an option, is there; or, if not `is_wanted`, that it is not.

    Each arm then knows which it is, under the name that `slot` stands for.
    """

    value: Dyn
    slot: Slot | None = None
    is_wanted: bool = True


Condition = bool | Dyn | Presence


@dataclass
class _Outcome:
    block: Block
    heap: Heap
    value: Value | None


def opposite(condition: Condition) -> Condition:
    if isinstance(condition, Presence):
        return replace(condition, is_wanted=not condition.is_wanted)
    return not condition if isinstance(condition, bool) else Dyn(kinds.BOOL, negated(condition.code))


def as_flag(condition: Condition) -> Known | Dyn:
    if isinstance(condition, Presence):
        method = "is_some" if condition.is_wanted else "is_none"
        return Dyn(kinds.BOOL, code(f"{{}}.{method}()", condition.value.code, tag=method))
    return Known(condition) if isinstance(condition, bool) else condition


def branch(b: Builder, condition: Condition, yes: Arm, no: Arm) -> Value:
    if isinstance(condition, bool):
        return yes() if condition else no()
    if isinstance(condition, Dyn):
        return _branch(b, Statement("if", b.place, condition.code), yes, no)
    some, none = (yes, no) if condition.is_wanted else (no, yes)
    return unwrap(b, condition.value, lambda _: some(), none, condition.slot)


def unwrap(
    b: Builder, option: Dyn, some: Callable[[Value], Value], none: Arm, slot: Slot | None = None
) -> Value:
    head, inner = borrowed(option), option.type.inner
    name = option.code.name if isinstance(option.code, Var) else ""
    binder = Var(inner, name, not inner.is_copy, tuple(variables(head)))
    there, empty = (
        loaded(Dyn(inner, binder, binder.is_ref)),
        NOTHING if option.type.kind == "option" else MISSING,
    )

    def knowing(value: Value, arm: Arm) -> Arm:
        def run() -> Value:
            if slot:
                b.heap[slot[0]][slot[1]] = value
            return arm()

        return run

    def forget(first: Heap, second: Heap) -> None:
        if slot and (first[slot[0]].get(slot[1]), second[slot[0]].get(slot[1])) == (there, empty):
            first[slot[0]][slot[1]] = second[slot[0]][slot[1]] = option

    statement = Statement("if", b.place, head, binder=binder)
    return _branch(b, statement, knowing(there, lambda: some(there)), knowing(empty, none), forget)


def attempt(b: Builder, block: Block, arm: Arm) -> Value | None:
    """Runs an arm in its block; None if it never comes back. One that cannot be ported gives an `Err`."""
    with b.inside(block):
        try:
            return arm()
        except Unsupported as refusal:
            place = refusal.place or b.place
            what = constant(f"line {place.line}: {refusal.cause}")
            block.statements[:] = [
                Statement("exit", place, code("return Err(not_ported({}))", what, tag="gap"))
            ]
        except Diverged:
            pass
    return None


def _branch(
    b: Builder, statement: Statement, yes: Arm, no: Arm, settle: Callable[[Heap, Heap], None] | None = None
) -> Value:
    before, outcomes = b.heap, []
    for arm in (yes, no):
        b.heap = before
        b.heap, block = b.snapshot(), Block()
        value = attempt(b, block, arm)
        outcomes.append(_Outcome(block, b.heap, value))
    first, second = outcomes
    b.emit(statement).blocks = [first.block, second.block]
    if first.value is not None and second.value is not None:
        if settle:
            settle(first.heap, second.heap)
        return _Join(b, statement, first, second).whole(before)
    if first.value is None and second.value is None:
        raise Diverged
    # The arm that goes on does so after the statement, where its variables can be seen.
    ended, going = (first, second) if first.value is None else (second, first)
    statement.blocks = [ended.block, Block()]
    if going is first and statement.binder:
        statement.kind, statement.blocks = "let_else", [ended.block]
    elif going is first:
        statement.head = negated(statement.head)
    b.block.statements += going.block.statements
    b.heap = going.heap
    assert going.value is not None
    return going.value


class _Join:
    def __init__(self, b: Builder, statement: Statement, first: _Outcome, second: _Outcome) -> None:
        self._b, self._statement, self._first, self._second = b, statement, first, second
        self._made: dict[tuple[Expression, Expression], Var] = {}

    def whole(self, before: Heap) -> Value:
        b, first, second = self._b, self._first, self._second
        b.heap = {number: dict(slots) for number, slots in (second.heap | first.heap).items()}
        for number in before:
            one, other = first.heap[number], second.heap[number]
            for key in one | other:
                a, c = one.get(key, MISSING), other.get(key, MISSING)
                if key == ITEMS and _lengths_differ(a, c):
                    lists = b.freeze(a, first.heap), b.freeze(c, second.heap)
                    if not b.general and not kinds.join_all(
                        [kinds.list_of(kinds.NEVER), *map(type_of, lists)]
                    ):
                        b.fork(self._statement.place)
                    b.grow_list(b.sites[number], *lists)
                b.heap[number][key] = self._value(
                    a, c, key if isinstance(key, str) and key[:1] != "$" else ""
                )
        assert first.value is not None and second.value is not None
        return self._value(first.value, second.value, "")

    def _value(self, a: Value, c: Value, name: str) -> Value:
        if a is c:
            return a
        if a == c and not isinstance(a, Items):
            return Known(a.value) if isinstance(a, Known) else a
        if isinstance(a, Items) and isinstance(c, Items) and len(a.values) == len(c.values):
            is_array = type_of(a) == type_of(c) and a.whole and a.whole.type.kind == "array" and a != c
            if not is_array:
                return Items(
                    tuple(self._value(*pair, "") for pair in zip(a.values, c.values, strict=True)), a.flavour
                )
        if isinstance(a, Closure | Library | Either) and isinstance(c, Closure | Library | Either):
            return self._either(a, c)
        if isinstance(a, Items) and isinstance(c, Items) and not kinds.join_all(map(type_of, (a, c))):
            first = Items(tuple(self._from_one_arm(each, MISSING) for each in a.values))
            return self._either(first, Items(tuple(self._from_one_arm(MISSING, each) for each in c.values)))
        b = self._b
        if isinstance(a, Ref) and isinstance(c, Ref) and a.kind == c.kind and a.kind in ("dict", "object"):
            one, other = self._first.heap[a.number], self._second.heap[c.number]
            slots = {
                key: self._value(one.get(key, MISSING), other.get(key, MISSING), "") for key in one | other
            }
            return b.new(a.kind, slots)
        joined = self._variable(b.freeze(a, self._first.heap), b.freeze(c, self._second.heap), name)
        if isinstance(joined, Unusable):
            return joined
        is_list = isinstance(a, Ref) and a.kind == "list" and a.kind == getattr(c, "kind", "")
        return b.new("list", {ITEMS: joined}, b.sites[getattr(a, "number", 0)]) if is_list else joined

    def _either(self, a: Value, c: Value) -> Either:
        flag = self._variable(Known(True), Known(False), "")
        assert isinstance(flag, Dyn)
        return Either(flag, a, c)

    def _from_one_arm(self, a: Value, c: Value) -> Value:
        """It needs a variable only if it was made inside that arm."""
        value, arm = (c, self._second) if a == MISSING else (a, self._first)
        inside = {var for each in arm.block.statements for var in (*each.defines, each.binder)}
        if isinstance(value, Dyn) and {*inside, self._statement.binder}.isdisjoint(variables(value.code)):
            return value
        return Known(value.value) if isinstance(value, Known) else self._value(a, c, "")

    def _variable(self, a: Value, c: Value, name: str) -> Value:
        b, types = self._b, (type_of(a), type_of(c))
        if isinstance(a, Ambient) or isinstance(c, Ambient):
            # The Rust has its own device and stream, so such a parameter is left out.
            b.decide(c if isinstance(a, Ambient) else a, kinds.NONE)
        for value, other in ((a, types[1]), (c, types[0])):
            if other and other.kind not in ("none", "absent"):
                b.decide(value, other)
        try:
            type = kinds.join_all(types)
            if type is None:
                raise Misfit
            results = b.give(a, type), b.give(c, type)
        except Misfit:
            if MISSING in (a, c) and isinstance(kept := c if a == MISSING else a, Closure | Library | Struct):
                return (
                    kept
                    if not isinstance(kept, Struct)
                    else Unusable(b.error("an object that only one arm makes"))
                )
            what = f"`{name}`" if name else "a value"
            refusal = b.error(f"{what}, which has another kind in each arm of this branch")
            unusable = (each for each in (a, c) if isinstance(each, Unusable))
            return next(unusable, Unusable(refusal, self._statement.place))
        if results not in self._made:
            self._made[results] = Var(type, name, bases=_borrowed_from(type, results))
            self._statement.defines.append(self._made[results])
            self._first.block.results.append(results[0])
            self._second.block.results.append(results[1])
        natural = all(map(is_natural, (a, c)))
        return loaded(Dyn(type, self._made[results], natural=natural))


def _borrowed_from(type: kinds.Type, results: tuple[Expression, Expression]) -> tuple[Var, ...]:
    return tuple(var for each in results for var in variables(each)) if type.has("str") else ()


def _lengths_differ(a: Value, c: Value) -> bool:
    return isinstance(a, Items) and isinstance(c, Items) and len(a.values) != len(c.values)


def is_natural(value: Value) -> bool:
    if isinstance(value, Known):
        return isinstance(value.value, int) and value.value >= 0
    return isinstance(value, Dyn) and value.natural
