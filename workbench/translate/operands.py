"""Reads a call's arguments as tiles, constants, shapes and axes, or refuses them."""

from workbench.model.facts import Symbol
from workbench.translate import dtypes, symbols
from workbench.translate.builder import Builder
from workbench.translate.conversions import Operand, cast, dtype_of, in_kernel
from workbench.translate.symbols import F32, Sym, possible
from workbench.translate.tree import Op, Shape, Var, read
from workbench.translate.typed_constants import known_of
from workbench.translate.values import Const, Value, describe, is_number


def operand(b: Builder, value: Value) -> Operand:
    if is_number(value):
        return value
    raise b.refuse(f"expected a number or a tile, not {describe(value)}")


def tile(b: Builder, value: Value) -> Op:
    """A constant gets Python's default type."""
    return in_kernel(operand(b, value))


def read_as(var: Var, like: Op) -> Op:
    """A read of the variable that `like` was put into, with what is known about that."""
    op = read(var)
    op.loose_when = like.loose_when
    if found := known_of(like):
        op.options["known"] = found
    return op


def constant(b: Builder, value: Value, purpose: str) -> Sym:
    found = known_of(value) if isinstance(value, Op) else None
    if found and b.keeps(found.provided, f"{purpose} is a constant only if {found.provided}"):
        return found.sym
    if not isinstance(value, Const):
        raise b.refuse(f"{purpose} must be a constant, not {describe(value)}")
    return value.sym


def integer(b: Builder, value: Value, purpose: str) -> int:
    return int(b.concrete(constant(b, value, purpose), purpose).value)


def flag(b: Builder, value: Value, purpose: str) -> bool:
    return bool(b.concrete(symbols.truth(constant(b, value, purpose)), purpose).value)


def member(b: Builder, value: Value, enum: str) -> str:
    """The name of one of cuda.tile's enum members, such as "ZERO"."""
    if isinstance(value, Symbol) and value.kind == "enum" and value.name.startswith(f"{enum}."):
        return value.name.removeprefix(f"{enum}.")
    raise b.refuse(f"expected a {enum}, not {describe(value)}")


def as_dtype(b: Builder, value: Value) -> Sym:
    if isinstance(value, Const) and value.sym.kind == "dtype":
        # Conversions to integers depend on the pair of types, so they cannot be generic.
        is_float = all(dtypes.category(name) == dtypes.FLOAT for name in possible(value.sym))
        return value.sym if is_float else b.concrete(value.sym, "an integer element type")
    raise b.refuse(f"expected a dtype, not {describe(value)}")


def items(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def as_sizes(b: Builder, value: Value) -> Shape:
    sizes = tuple(constant(b, size, "a tile's shape") for size in items(value))
    if any(size.kind != "int" for size in sizes):
        raise b.refuse("a tile's shape must be made of integers")
    return sizes


def as_shape(b: Builder, value: Value) -> Shape:
    shape = as_sizes(b, value)
    for size in shape:
        if not size.known and b.path:
            b.findings.branch_sizes.setdefault(size, []).append(symbols.all_of(b.path))
        elif not size.known:
            b.require(
                symbols.apply("is_power_of_2", size), f"{size} is a tile's size, so it must be a power of two"
            )
    return shape


def as_axis(b: Builder, value: Value, rank: int) -> int:
    axis = integer(b, value, "an axis")
    if not -rank <= axis < rank:
        raise b.refuse(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def stored(b: Builder, value: Value, dtype: Sym) -> Op:
    """A value on its way into an array, which Python converts only where nothing is lost."""
    value = operand(b, value)
    is_always_typed = isinstance(value, Op) and not value.loose_when and not b.path
    own = dtype_of(value)
    if is_always_typed and own != dtype and (own == F32 or not own.known):
        b.variant.tie(own, dtype)
    return cast(b, value, dtype)
