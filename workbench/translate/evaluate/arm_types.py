"""One Rust type for a value whose shape or element type differs between the arms of an `if` on constants.

The type is a choice that the launcher makes. Each arm converts to it, and code that knows the arm converts
back. The tile compiler compiles only the arm that is taken, where these conversions change nothing.
"""

from collections.abc import Iterator, Sequence

from workbench.translate import symbols
from workbench.translate.builder import Builder
from workbench.translate.conditions import Given, resolved, with_values
from workbench.translate.conversions import broadcast
from workbench.translate.dtypes import COMMON_FLOATS
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import ONE, Sym, known, negate, possible
from workbench.translate.tree import Op, Type
from workbench.translate.values import Either, Value, map_parts, parts_of
from workbench.translate.variants import LocalSplit, Restart

_NEVER_EMPTY = ("value", "param", "mul", "max")
_UNSET = "no branch sets `{}` for these constants"


def common_type(b: Builder, condition: Sym, types: Sequence[Type], earlier: Type | None) -> Type | None:
    """None for two ranks, or element types that no generic stands for. `earlier` is kept where it fits."""
    sides = [b.given_also(condition), b.given_also(negate(condition))]
    yes, no = (_resolved_type(type, side) for type, side in zip(types, sides, strict=True))
    if yes.dtype != no.dtype and yes.dtype.op == no.dtype.op == "dtype_of":
        b.variant.tie(yes.dtype, no.dtype)
    are_generic = possible(yes.dtype) | possible(no.dtype) <= set(COMMON_FLOATS)
    if len(yes.shape) != len(no.shape) or (yes.dtype != no.dtype and not are_generic):
        return None
    old = earlier if earlier and len(earlier.shape) == len(yes.shape) else yes
    columns = zip(*((type.dtype, *type.shape) for type in (old, yes, no)), strict=True)
    dtype, *shape = (_common(condition, sides, *column) for column in columns)
    return Type(dtype, tuple(shape))


def _common(condition: Sym, sides: Sequence[Given], earlier: Sym, yes: Sym, no: Sym) -> Sym:
    for candidate in (
        earlier,
        yes,
        no,
        *_in_proportion(condition, yes),
        *_in_proportion(negate(condition), no),
    ):
        if all(
            _plainest(candidate, side) == _plainest(own, side)
            for own, side in zip((yes, no), sides, strict=True)
        ):
            return candidate
    if condition.op in ("not", "ne"):
        return symbols.choose(negate(condition), no, yes)
    return symbols.choose(condition, yes, no)


def _in_proportion(condition: Sym, size: Sym) -> Iterator[Sym]:
    """Where `parts == 2`, the size `2 * PART` may well be `parts * PART`."""
    if condition.op == "eq" and {size.kind, *(arg.kind for arg in condition.args)} == {"int"}:
        count, value = condition.args
        factors = symbols.factors(symbols.product([size]))
        number = factors.pop(0).value if factors[0].known else 1
        if value.known and value.value > 0 and number % value.value == 0:
            yield symbols.product([known(number // value.value), count, *factors])


def _plainest(size: Sym, given: Given) -> Sym:
    size = with_values(size, given)
    if size.op == "max" and ONE in size.args:
        return _plainest(size.args[1 - size.args.index(ONE)], given)
    return size


def _resolved_type(type: Type, given: Given) -> Type:
    return Type(resolved(type.dtype, given), tuple(resolved(size, given) for size in type.shape), type.form)


def relabelled(value: Op, type: Type) -> Op:
    """Under a type that is the same as its own wherever this runs."""
    while value.options.get("is_idle"):
        value = value.args[0]
    if value.shape != type.shape:
        sized = Type(value.dtype, type.shape)
        if value.code == Opcode.BROADCAST and not value.args[0].shape:
            value = broadcast(value.args[0], type.shape)
        elif value.code == Opcode.CAT:
            value = Op(value.code, value.args, sized, value.options)
        else:
            value = Op(Opcode.RESHAPE, [value], sized, {"is_idle": True})
    return value if value.dtype == type.dtype else Op(Opcode.CAST, [value], type, {"is_idle": True})


def has_idle_conversion(value: Op) -> bool:
    return any(op.options.get("is_idle") for op in value.walk())


def type_outside(b: Builder, condition: Sym, type: Type) -> Type:
    """For a variable that only one arm sets. Its placeholder needs a valid shape also without that arm."""

    def is_doubtful(size: Sym) -> bool:
        is_valid = symbols.apply("is_power_of_2", size)
        if size.known or is_valid in b.findings.requirements:
            return False
        is_plain = all(part.op in _NEVER_EMPTY for part in size.walk())
        return not (is_plain and all(symbols.holds(is_valid, each) for each in b.variant.launches))

    sizes = (symbols.choose(condition, size, ONE) if is_doubtful(size) else size for size in type.shape)
    return Type(type.dtype, tuple(sizes))


def narrowed(b: Builder, value: Value) -> Value:
    """With each `Either` in it replaced that the way here settles."""
    if isinstance(value, Either) and (decided := b.decide(value.condition)) is not None:
        return narrowed(b, value.yes if decided else value.no)
    return map_parts(value, lambda _, part: narrowed(b, part))


def eithers_in(value: Value) -> Iterator[Either]:
    if isinstance(value, Either):
        yield value
    for part in parts_of(value).values():
        yield from eithers_in(part)


def as_read(b: Builder, name: str, value: Value) -> Value:
    """A variable's value for the current line, which is split if it must know more of the constants."""
    for path, condition in value.options.get("gaps", ()) if isinstance(value, Op) else ():
        b.keeps(symbols.any_of([*map(negate, path), condition]), _UNSET.format(name))
    if not b.variant.joined:
        return value
    value = narrowed(b, value)
    for either in eithers_in(value):
        raise LocalSplit(either.condition, either.reason)
    return _retyped(b, name, value)


def _retyped(b: Builder, name: str, value: Value) -> Value:
    if not isinstance(value, Op):
        return map_parts(value, lambda _, part: _retyped(b, name, part))
    if any(size.op == "if" for size in value.shape):
        _close_gaps(b, name, value)
    type = _resolved_type(value.type, b.given)
    return value if type == value.type else relabelled(value, type)


def _close_gaps(b: Builder, name: str, value: Op) -> None:
    """Python cannot read a variable that no arm has set, so a ladder's last `elif` is in fact an `else`."""
    for path, condition in value.options.get("gaps", ()):
        is_set = symbols.any_of([*map(negate, path), condition])
        is_new = (path, condition) not in b.variant.certain and set(b.path) <= set(path)
        if is_new and all(symbols.holds(is_set, each) for each in b.variant.launches):
            b.variant.certain[path, condition] = _UNSET.format(name)
            raise Restart
