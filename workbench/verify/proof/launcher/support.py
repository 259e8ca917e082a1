"""The functions and methods that a launcher may call: those of the support crate, and a few of Rust's own."""

import struct
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workbench.verify.proof.launcher import rust_floats
from workbench.verify.proof.launcher import rust_numbers as numbers
from workbench.verify.proof.launcher.arguments import LARGEST, MOST_AXES, SymbolicArray, code_of
from workbench.verify.proof.launcher.builder import WHOLE, PlanBuilder, Tensor, within_limits
from workbench.verify.proof.launcher.rust_numbers import INTEGERS, RustNumber, Unread
from workbench.verify.proof.symbolic.evaluating import below
from workbench.verify.proof.symbolic.terms import Formula, Terms

I32 = INTEGERS["i32"]
FUNCTIONS = frozenset(
    {"require", "require_array", "require_given", "require_rank", "require_dtype", "require_unit_stride"}
    | {"require_contiguous", "require_aligned", "blocks_of", "regrid", "grid_of", "shape_of", "strides_of"}
    | {"floor_div", "floor_mod", "ceil_div", "bit_length", "next_power_of_2", "is_power_of_2", "float_bits"}
    | {"promote", "element_count", "runs_on", "int_add", "int_sub", "int_mul", "int_neg", "can_divide"}
    | {"int_abs"}
)
RESERVED = (
    FUNCTIONS
    | {*rust_floats.FUNCTIONS}
    | {
        "WHOLE",
        "OWNED",
        "COMMON_FLOATS",
        "Launch",
        "LaunchError",
        "Grid",
        "Array",
        "ArrayMut",
        "DType",
    }
    | {"Ok", "Err", "Some", "None", "Option", "Result", "bool", "str", "tileport_support", "cutile"}
    | {*INTEGERS, *numbers.FLOATS, "f16", "bf16", "tf32", "f8e4m3fn", "f8e5m2", "f8e8m0fnu", "f4e2m1fnx2"}
)
_WRAPPING: dict[str, Callable[[int, int], int]] = {
    "wrapping_shl": lambda a, b: ((a << b % 32) + 2**31) % 2**32 - 2**31,
    "wrapping_shr": lambda a, b: a >> b % 32,
    "wrapping_pow": lambda a, b: (pow(a, b, 2**32) + 2**31) % 2**32 - 2**31,
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A `Result`. Unless it `is_exact`, `ok` may also hold where the real one is an `Err`."""

    ok: Formula
    value: Any = ()
    is_exact: bool = False


@dataclass(frozen=True, eq=False)
class Optional:
    """An `Option`."""

    is_some: Formula
    value: Any


@dataclass(frozen=True, eq=False)
class Slice:
    """An array's shape or strides: the first `length` of the items."""

    length: Formula
    items: tuple[RustNumber, ...]


def integer(value: Any) -> Formula:
    if not isinstance(value, RustNumber) or value.term.sort != "Int":
        raise Unread
    return value.term


def count(value: Any) -> int:
    if not integer(value).is_constant or integer(value).low < 0:
        raise Unread
    return integer(value).low


def truth(value: Any) -> Formula:
    if not isinstance(value, RustNumber) or value.type != "bool":
        raise Unread
    return value.term


def _i32(term: Formula) -> RustNumber:
    return RustNumber(term.wrapped(*I32), "i32")


class Support:
    """One run of a launcher. A public method stands for the Rust function of its name.

    `decide` takes one side of a condition; `ranks` has the rank that each array is taken to have.
    The generics at the positions `free` are passed at run time.
    """

    def __init__(
        self,
        terms: Terms,
        arch: Formula,
        ranks: dict[str, int],
        decide: Callable[[Formula], bool],
        free: Collection[int],
    ) -> None:
        self.terms, self._arch, self.ranks, self.decide = terms, arch, ranks, decide
        self._free = free

    def text(self, text: str) -> RustNumber:
        return RustNumber(self.terms.of(code_of(text)), "str")

    def constant(self, name: str) -> Any:
        if name == "COMMON_FLOATS":
            return tuple(map(self.text, ("f16", "bf16", "f32")))
        kind, _, end = name.partition("::")
        if kind in INTEGERS and end in ("MIN", "MAX"):
            return RustNumber(self.terms.of(INTEGERS[kind][end == "MAX"]), kind)
        if name not in ("WHOLE", "OWNED"):
            raise Unread
        return _i32(self.terms.of(WHOLE if name == "WHOLE" else 0))

    def require(self, holds: RustNumber, _reason: RustNumber) -> Outcome:
        return Outcome(truth(holds))

    def require_rank(self, _name: RustNumber, array: SymbolicArray, rank: RustNumber) -> Outcome:
        if not array.rank.is_constant:
            self.ranks[array.name] = min(count(rank), MOST_AXES)
        return Outcome(array.rank.equals(count(rank)))

    def require_dtype(self, _name: RustNumber, array: SymbolicArray, dtypes: Sequence[RustNumber]) -> Outcome:
        return Outcome(self.terms.any(array.dtype.equals(integer(each)) for each in dtypes))

    def require_array(
        self, name: RustNumber, array: SymbolicArray, rank: RustNumber, dtypes: Sequence[RustNumber]
    ) -> Outcome:
        return Outcome(self.require_rank(name, array, rank).ok & self.require_dtype(name, array, dtypes).ok)

    def require_given(
        self, name: RustNumber, array: Optional, rank: RustNumber, dtypes: Sequence[RustNumber]
    ) -> Outcome:
        return Outcome(array.is_some & self.require_array(name, array.value, rank, dtypes).ok)

    def require_unit_stride(self, _name: RustNumber, array: SymbolicArray, axis: RustNumber) -> Outcome:
        return Outcome((array.rank > count(axis)) & array.strides[count(axis)].equals(1))

    def require_contiguous(self, _name: RustNumber, array: SymbolicArray) -> Outcome:
        holds, dense = self.terms.true, self.terms.of(1)
        for axis in reversed(range(self.ranks[array.name])):
            holds &= (array.shape[axis] <= 1) | array.strides[axis].equals(dense)
            dense = (dense * array.shape[axis].at_least(1)).at_most(LARGEST)
        return Outcome(holds | ~array.rank.equals(self.ranks[array.name]))

    def require_aligned(self, _name: RustNumber, array: SymbolicArray, size: RustNumber) -> Outcome:
        enough = [divisor for divisor in (1, 2, 4, 8, 16) if divisor >= count(size)]
        return Outcome(array.is_aligned(enough[0]) if enough else self.terms.false)

    def blocks_of(self, grid: Sequence[RustNumber]) -> Outcome:
        sizes = [integer(size) for size in grid]
        return Outcome(within_limits(sizes), tuple(map(_i32, sizes)))

    def grid_of(self, *sizes: RustNumber) -> Outcome:
        grid = tuple(RustNumber(integer(size), "u32") for size in sizes)
        return Outcome(self.terms.all(integer(size) > 0 for size in sizes), grid)

    def regrid(self, x: RustNumber, y: RustNumber, z: RustNumber) -> Outcome:
        grid = self.grid_of(x, y, z)
        return replace(grid, ok=grid.ok & within_limits([integer(x), integer(y), integer(z)]))

    def shape_of(self, array: Optional, part: str = "shape") -> Slice:
        """Its length is a matter of types, so it can be indexed and no more."""
        known = enumerate(getattr(array.value, part))
        items = [_i32((array.is_some & (array.value.rank > axis)).choose(n, 1)) for axis, n in known]
        return Slice(self.terms.of(-1), tuple(items))

    def strides_of(self, array: Optional) -> Slice:
        return self.shape_of(array, "strides")

    def floor_div(self, a: RustNumber, b: RustNumber) -> RustNumber:
        overflows = integer(a).equals(I32[0]) & integer(b).equals(-1)
        return _i32(overflows.choose(0, numbers.floor_quotient(integer(a), integer(b))))

    def floor_mod(self, a: RustNumber, b: RustNumber) -> RustNumber:
        x, y = integer(a), integer(b)
        return _i32((y > 0).choose(x % y, (x - self.floor_div(a, b).term * y).wrapped(*I32)))

    def ceil_div(self, a: RustNumber, b: RustNumber) -> RustNumber:
        x, y = integer(a), integer(b)
        more = ~y.equals(0) & ~self.floor_mod(a, b).term.equals(0)
        return _i32((y > 0).choose((x + y - 1) // y, self.floor_div(a, b).term + more.choose(1, 0)))

    def _exactly(self, how: Callable[[Formula, Formula], Formula], a: RustNumber, b: RustNumber) -> Outcome:
        kind, exact = a.typed(b.type).type, how(integer(a), integer(b))
        if kind not in INTEGERS:
            raise Unread
        return Outcome(exact.within(*INTEGERS[kind]), RustNumber(exact, kind), is_exact=True)

    def int_add(self, a: RustNumber, b: RustNumber) -> Outcome:
        return self._exactly(Formula.__add__, a, b)

    def int_sub(self, a: RustNumber, b: RustNumber) -> Outcome:
        return self._exactly(Formula.__sub__, a, b)

    def int_mul(self, a: RustNumber, b: RustNumber) -> Outcome:
        return self._exactly(Formula.__mul__, a, b)

    def int_neg(self, a: RustNumber) -> Outcome:
        return self.int_sub(RustNumber(self.terms.of(0), a.type), a)

    def int_abs(self, a: RustNumber) -> Outcome:
        return self._exactly(lambda term, _: (term >= 0).choose(term, -term), a, a)

    def can_divide(self, a: RustNumber, b: RustNumber) -> RustNumber:
        return RustNumber(
            ~integer(b).equals(0) & ~(integer(a).equals(I32[0]) & integer(b).equals(-1)), "bool"
        )

    def bit_length(self, n: RustNumber) -> RustNumber:
        return _i32(self.terms.computed("bit_length", int.bit_length, "Int", [integer(n)], (0, 32)))

    def next_power_of_2(self, n: RustNumber) -> RustNumber:
        def compute(value: int) -> int:
            return 1 << (max(value, 1) - 1).bit_length()

        return _i32(self.terms.computed("next_power_of_2", compute, "Int", [integer(n)], (1, 1 << 31)))

    def is_power_of_2(self, n: RustNumber) -> RustNumber:
        return RustNumber(self.terms.any(integer(n).equals(1 << power) for power in range(31)), "bool")

    def float_bits(self, value: RustNumber) -> RustNumber:
        def compute(number: float) -> Any:
            return struct.unpack("i", struct.pack("f", number))[0]

        return _i32(
            self.terms.computed("float_bits", compute, "Int", [numbers.rounded(value.term, "f32")], I32)
        )

    def promote(self, a: RustNumber, b: RustNumber) -> RustNumber:
        return RustNumber(integer(a).equals(integer(b)).choose(integer(a), code_of("f32")), "str")

    def element_count(self, array: SymbolicArray) -> RustNumber:
        extents = ((array.rank > axis).choose(extent, 1) for axis, extent in enumerate(array.shape))
        return _i32(self.terms.product(extents).at_most(LARGEST))

    def runs_on(self, arch: RustNumber) -> RustNumber:
        return RustNumber(self._arch.equals(integer(arch)), "bool")

    def method(self, receiver: Any, name: str, args: Sequence[Any]) -> Any:
        match receiver, name, args:
            case PlanBuilder(), _, _:
                return self._step(receiver, name, args)
            case SymbolicArray(), "shape" | "strides", []:
                return Slice(receiver.rank, tuple(map(_i32, getattr(receiver, name))))
            case SymbolicArray(), "dtype", []:
                return RustNumber(receiver.dtype, "str")
            case Optional(), "as_ref" | "as_deref" | "as_mut" | "as_deref_mut", []:
                return receiver
            case Optional(), "is_some" | "is_none", []:
                return RustNumber(receiver.is_some if name == "is_some" else ~receiver.is_some, "bool")
            case Optional(), "map", [closure] if callable(closure):
                return Optional(receiver.is_some, closure(receiver.value))
            case Optional(), "is_none_or", [closure] if callable(closure):
                return RustNumber(receiver.is_some.implies(truth(closure(receiver.value))), "bool")
            case Slice(length), "len" | "is_empty", [] if length.low >= 0:
                return RustNumber(length, "usize") if name == "len" else RustNumber(length.equals(0), "bool")
            case Outcome(is_exact=True), "is_ok", []:
                return RustNumber(receiver.ok, "bool")
            case RustNumber(type="f64"), _, _ if name in rust_floats.METHODS:
                return rust_floats.applied(name, receiver, *args)
            case RustNumber(term, "i32"), "wrapping_shl" | "wrapping_shr" | "wrapping_pow", [other]:
                how = _WRAPPING[name]
                return RustNumber(self.terms.computed(name, how, "Int", [term, integer(other)], I32), "i32")
            case RustNumber(type="str"), "as_str", []:
                return receiver
            case RustNumber(term, kind), "min" | "max", [RustNumber() as other] if kind in INTEGERS:
                return RustNumber(
                    (term.at_most if name == "min" else term.at_least)(other.typed(kind).term), kind
                )
            case RustNumber(term, kind), "saturating_mul" | "saturating_add", [other] if kind in INTEGERS:
                exact = term * integer(other) if name == "saturating_mul" else term + integer(other)
                return RustNumber(exact.at_most(INTEGERS[kind][1]).at_least(INTEGERS[kind][0]), kind)
            case RustNumber(term, kind), "div_ceil", [other] if kind in INTEGERS and kind[0] == "u":
                return RustNumber((term + integer(other) - 1) // integer(other), kind)
        raise Unread

    def _step(self, builder: PlanBuilder, name: str, args: Sequence[Any]) -> Any:
        match name, args:
            case "dtype", [SymbolicArray(dtype=dtype)]:
                return builder.generic(RustNumber(dtype, "str"))
            case "dtype_of" | "dtype_named" | "constant", [RustNumber() as value]:
                is_free = len(builder.generics) in self._free
                return builder.generic(value.settled() if is_free else self._as_generic(value.settled()))
            case "scalar", [RustNumber() as value]:
                return builder.argument(value.settled())
            case "array", [SymbolicArray() as array]:
                return builder.argument(self._tensor(array))
            case "array_if" | "optional", [used, array, rank, _]:
                if self.decide(truth(used)):
                    return self._given(builder, array, "array")
                return builder.argument(Tensor.empty(self.terms, count(rank)))
            case "output" | "pieces", [SymbolicArray() as array, tuple(tile)]:
                cut = "tiles" if name == "output" else name
                return builder.argument(replace(self._tensor(array), tile=tuple(map(integer, tile)), cut=cut))
            case "pieces_if", [used, array, tuple(tile), _]:
                if self.decide(truth(used)):
                    return self._given(builder, array, "pieces", tile)
                empty = Tensor.empty(self.terms, len(tile))
                return builder.argument(replace(empty, tile=tuple(map(integer, tile)), cut="pieces"))
            case ("prefix", []) | ("mapped", [_]):
                return builder.cut(name)
            case "split", [axis, run]:
                return builder.split(count(axis), integer(run))
            case "axes", [tuple(groups)]:
                return builder.axes([[count(axis) for axis in group] for group in groups])
            case "reshaped", [(length,)]:
                return builder.flattened(integer(length))
            case "align_unit_axes", []:
                return builder.with_aligned_unit_axes()
            case "occupancy" | "num_ctas" | "num_worker_warps" | "opt_level", [_]:
                return builder
            case "assume_safe", []:
                return builder.checked()
            case "finish", []:
                done = builder.checked().with_headroom()
                return Outcome(done.ok, done)
        raise Unread

    def _given(self, builder: PlanBuilder, array: SymbolicArray | Optional, name: str, *more: Any) -> Any:
        if isinstance(array, Optional):
            return self._step(builder.requiring(array.is_some), name, [array.value, *more])
        return self._step(builder, name, [array, *more])

    def _tensor(self, array: SymbolicArray) -> Tensor:
        rank = self.ranks[array.name]
        return Tensor(array, array.shape[:rank], array.strides[:rank])

    def _as_generic(self, value: RustNumber) -> RustNumber:
        """A test within a generic picks another compilation, just as a branch does."""
        tests = [term.args[0] for term in below([value.term]) if term.op == "if"]
        for test in [value.term] if value.type == "bool" else tests:
            self.decide(test)
        return value
