"""Truth, equality, order and membership."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from workbench.translate.operators import kinds
from workbench.translate.operators.arithmetic import FOLDS, number
from workbench.translate.operators.branches import Condition, Presence, as_flag, branch, opposite, unwrap
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.conversions import borrowed, type_of
from workbench.translate.operators.decisions import StartAgain
from workbench.translate.operators.kinds import BOOL, Type
from workbench.translate.operators.spelling import constant
from workbench.translate.operators.tree import Effect, Var, binary, code, negated
from workbench.translate.operators.values import (
    MISSING,
    NOTHING,
    OPEN,
    Ambient,
    Dyn,
    Items,
    Known,
    Ref,
    Value,
    is_tensor,
)


def combined(symbol: str, conditions: Iterable[Condition]) -> Condition:
    """`&&` or `||` of conditions that are already evaluated."""
    deciding, flags = symbol == "||", [as_flag(each) for each in conditions]
    if Known(deciding) in flags:
        return deciding
    parts = [each.code for each in flags if isinstance(each, Dyn)]
    return Dyn(BOOL, functools.reduce(lambda a, c: binary(a, symbol, c), parts)) if parts else not deciding


def as_condition(b: Builder, flag: Value) -> Condition:
    if not isinstance(flag, Known | Dyn):
        b.refuse("this condition", flag)
    return bool(flag.value) if isinstance(flag, Known) else flag


def truth(b: Builder, value: Value) -> Condition:
    value = b.usable(b.contents(value))
    if isinstance(value, Known | Items):
        return bool(value.value if isinstance(value, Known) else value.values)
    if isinstance(value, Ref) and value.kind == "dict":
        return combined("||", (is_there(each) for key, each in b.slots(value).items() if key != OPEN))
    if not isinstance(value, Dyn):
        return True
    type, text = value.type, value.code
    if type.is_optional:
        return as_condition(b, unwrap(b, value, lambda it: as_flag(truth(b, it)), lambda: Known(False)))
    if type.kind == "undecided":
        b.fallbacks.setdefault(type.names[0], BOOL)
    if type.kind == "tensor":
        return b.result(BOOL, code("{}.item_bool({})?", text, b.gpu, effect=Effect.WRITES))
    if type.kind in ("int", "float"):
        return Dyn(BOOL, binary(text, "!=", constant(0 if type.kind == "int" else 0.0)))
    if type.is_text or type.kind in ("shape", "list"):
        return Dyn(BOOL, negated(code("{}.is_empty()", text)))
    return Dyn(BOOL, text) if type.kind in ("bool", "undecided") else True


def is_there(value: Value) -> Condition:
    """Of a key or an attribute."""
    return Presence(value) if isinstance(value, Dyn) and value.type.kind == "maybe" else value != MISSING


def is_none(b: Builder, value: Value) -> Condition:
    if not isinstance(value, Dyn):
        return b.usable(value) == NOTHING
    if value.type.kind == "option":
        return Presence(value, is_wanted=False)
    # The Python is ready for a None that no call gave.
    origin = value.code.origin if isinstance(value.code, Var) else ""
    declared = b.decided.parameters.get(origin)
    if declared and not declared.is_optional and origin not in b.decided.required:
        b.settle(origin, declared)
        raise StartAgain
    return False


def equal(b: Builder, left: Value, right: Value) -> Condition:
    left, right = b.freeze(left), b.freeze(right)
    if isinstance(left, Known) and isinstance(right, Known):
        return left.value == right.value
    if isinstance(left, Ambient) or isinstance(right, Ambient):
        return _is_the_device(b, right if isinstance(left, Ambient) else left)
    for one, other in ((left, right), (right, left)):
        if other == NOTHING:
            return is_none(b, one)
        if theirs := type_of(other):
            b.decide(one, theirs)
    types = type_of(left), type_of(right)
    if not (types[0] and types[1]) or is_tensor(left) or is_tensor(right):
        b.refuse("a comparison of these values", left, right)
    if isinstance(left, Items) and isinstance(right, Items) and not (left.whole or right.whole):
        pairs = zip(left.values, right.values, strict=False)
        return len(left.values) == len(right.values) and combined("&&", [equal(b, *pair) for pair in pairs])
    common = kinds.join(types[0], types[1])
    if common is None:
        return False
    if common.kind == "shape":
        return Dyn(BOOL, binary(b.give(left, common), "==", b.integers(right)))
    if common.kind == "list" and common.inner == kinds.INT:
        return Dyn(
            BOOL,
            binary(code("{}[..]", b.lent_as(left, common)), "==", code("{}[..]", b.lent_as(right, common))),
        )
    if not common.is_copy or common.has("record") or common.has("kernel"):
        b.refuse("a comparison of these values")
    if common == BOOL and isinstance(right, Known) and isinstance(left, Dyn):
        return left if right.value else opposite(left)
    return Dyn(BOOL, binary(b.owned_as(left, common), "==", b.owned_as(right, common)))


def _is_the_device(b: Builder, value: Value) -> bool:
    if not (isinstance(value, Ambient) or value == NOTHING):
        b.refuse("a comparison of a device with this value", value)
    return isinstance(value, Ambient)


def identical(b: Builder, left: Value, right: Value) -> Condition:
    if NOTHING in (left, right):
        return is_none(b, right if left == NOTHING else left)
    if isinstance(left, Ref) or isinstance(right, Ref):
        return left == right
    types = [
        (each.inner if each.is_optional else each) if (each := type_of(v)) else None for v in (left, right)
    ]
    if not {BOOL, kinds.DTYPE} & set(types):
        b.refuse("`is` on these values", left, right)
    return (types[0] == types[1] or Type("undecided") in [t and Type(t.kind) for t in types]) and equal(
        b, left, right
    )


def ordered(b: Builder, left: Value, symbol: str, right: Value) -> Condition:
    left, right = b.contents(left), b.contents(right)
    if isinstance(left, Items) and isinstance(right, Items):
        type = Type("tuple", (kinds.INT,) * len(left.values))
        return Dyn(BOOL, binary(b.owned_as(left, type), symbol, b.owned_as(right, type)))
    left, right = number(b, left, right), number(b, right, left)
    if isinstance(left, Known) and isinstance(right, Known):
        return bool(FOLDS[symbol](left.value, right.value))
    type = kinds.FLOAT if kinds.FLOAT in (type_of(left), type_of(right)) else kinds.INT
    compared = binary(b.scalar(left, type), symbol, b.scalar(right, type))
    return Dyn(BOOL, replace(compared, tag=f"int {symbol}") if type == kinds.INT else compared)


def among(b: Builder, value: Value, candidates: Iterable[Value]) -> Condition:
    candidates = list(candidates)
    type = type_of(b.freeze(value))
    are_plain = all(isinstance(each, Known) and not each.spelling for each in candidates)
    is_pattern = type and (type.is_text or type.kind in ("int", "dtype")) and isinstance(value, Dyn)
    if (
        type
        and is_pattern
        and are_plain
        and len(candidates) > 1
        and all(b.fits(each, type) for each in candidates)
    ):
        template = f"matches!({{}}, {' | '.join(['{}'] * len(candidates))})"
        return Dyn(BOOL, code(template, *(b.give(each, type) for each in (value, *candidates))))
    return combined("||", [equal(b, value, each) for each in candidates])


def contains(b: Builder, container: Value, value: Value) -> Condition:
    container = b.contents(b.given(container, kinds.NONE))
    if isinstance(container, Items):
        return among(b, value, container.values)
    if isinstance(container, Known) and isinstance(value, Known) and isinstance(container.value, str):
        return str(value.value) in container.value
    if not (isinstance(container, Dyn) and container.type.kind in ("shape", "list")):
        b.refuse("`in` on this value", container)
    if not container.type.inner.is_number:
        b.need_constant("`in` on this list")
    item = b.scalar(value, container.type.inner)
    return Dyn(
        BOOL, code("{}.contains(&{})", container.code if container.is_ref else borrowed(container), item)
    )


def first_match(b: Builder, key: Value, choices: list[tuple[Value, Value]], otherwise: Value | None) -> Value:
    """The value beside the first that equals `key`. With no `otherwise`, a miss is Python's KeyError."""
    if not choices:
        return otherwise if otherwise is not None else b.fail("the key is not in the dictionary")
    (candidate, value), *rest = choices
    return branch(
        b, equal(b, key, candidate), lambda: b.usable(value), lambda: first_match(b, key, rest, otherwise)
    )
