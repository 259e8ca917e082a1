"""Values that are fixed when a kernel is compiled but differ between launches: sizes, flags and dtypes."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench.model.launches import Argument, ArraySpec, Launch
from workbench.model.sharing import is_same_array
from workbench.translate.dtypes import COMMON_FLOATS, FROM_RECORD, to_f32

Kind = Literal["bool", "int", "float", "dtype"]
# Where `evaluate` finds the number of multiprocessors among a launch's arguments; no parameter has this name.
SM_COUNT_ARGUMENT = "$sm_count"
Plain = bool | int | float | str


@dataclass(frozen=True)
class Sym:
    """A `value`, a leaf that reads the launch's parameter `name`, or an operation on `args`."""

    op: str
    kind: Kind
    args: tuple["Sym", ...] = ()
    # A value's `name` is its repr, which tells apart 0.0 and -0.0 and makes NaN equal itself.
    name: str = ""
    value: Any = field(default=None, compare=False)

    @property
    def known(self) -> bool:
        return self.op == "value"

    def walk(self) -> Iterator["Sym"]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def __str__(self) -> str:
        if self.known:
            return str(self.value)
        if self.op in LEAF_TEXT:
            return LEAF_TEXT[self.op].format(self.name, *self.args)
        if self.op == "as_f32":
            return str(self.args[0])
        parts = [f"({arg})" if _is_compound(arg) else str(arg) for arg in self.args]
        if self.op in INFIX:
            return f" {INFIX[self.op]} ".join(parts)
        if self.op == "if":
            return f"{parts[1]} if {parts[0]} else {parts[2]}"
        if self.op in ("not", "neg"):
            return f"{'-' if self.op == 'neg' else 'not '}{parts[0]}"
        return f"{self.op}({', '.join(map(str, self.args))})"


def _is_compound(sym: Sym) -> bool:
    return _is_compound(sym.args[0]) if sym.op == "as_f32" else sym.op in (*INFIX, "if", "not", "neg")


LEAF_TEXT = {
    "param": "{}",
    "dtype_of": "{}.dtype",
    "rank_of": "{}.ndim",
    "aligned": "aligned({})",
    "size_of": "{}.size",
    "length_of": "len({})",
    "sm_count": "sm_count",
    "extent_of": "{}.shape[{}]",
    "stride_of": "{}.strides[{}]",
    "blocks": "{}[{}]",
    "in_place": "{} is {}",
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
INFIX = {
    **COMPARISONS,
    **{"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"},
    **{"bitand": "&", "bitor": "|", "bitxor": "^", "shl": "<<", "shr": ">>", "and": "and", "or": "or"},
}
FLOAT_FUNCTIONS = ("sqrt", "exp", "exp2", "log", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(operator, name) for name in (*COMPARISONS, "add", "sub", "mul", "truediv", "mod", "pow")
    },
    **{name: getattr(math, name) for name in (*FLOAT_FUNCTIONS, "floor", "ceil", "isnan", "atan2")},
    "floordiv": operator.floordiv,
    "bitand": operator.and_,
    "bitor": operator.or_,
    "bitxor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "neg": operator.neg,
    "not": operator.not_,
    "invert": operator.invert,
    "abs": abs,
    "min": min,
    "max": max,
    "int": int,
    "float": float,
    "as_f32": to_f32,
    "cdiv": lambda a, b: -(-a // b),
    "rsqrt": lambda x: x**-0.5,
    "bit_length": int.bit_length,
    "next_power_of_2": lambda n: 1 << max(n - 1, 0).bit_length(),
    "is_power_of_2": lambda n: n > 0 and n & (n - 1) == 0,
    "fits": lambda n: -(2**31) <= n < 2**31,
    "can_divide": lambda a, b: b != 0 and (a, b) != (-(2**31), -1),
    "is_defined": lambda result, *_: not isinstance(result, complex),
    "promote": lambda a, b: a if a == b else "f32",
}
_PREDICATES = (*COMPARISONS, "isnan", "is_power_of_2", "fits", "can_divide", "is_defined")
_KINDS: dict[type, Kind] = {bool: "bool", int: "int", float: "float", str: "dtype"}


def known(value: Plain) -> Sym:
    """A string is a dtype, under its Rust name."""
    return Sym("value", _KINDS[type(value)], name=repr(value), value=value)


TRUE, FALSE, ZERO, ONE = known(True), known(False), known(0), known(1)
BOOL, I32, I64, F32 = known("bool"), known("i32"), known("i64"), known("f32")


def dtype_of(array: str) -> Sym:
    return Sym("dtype_of", "dtype", name=array)


def rank_of(array: str) -> Sym:
    return Sym("rank_of", "int", name=array)


def possible(dtype: Sym) -> frozenset[str]:
    """The types that `dtype` can stand for. Only the common floats are ever generic."""
    if dtype.known:
        return frozenset([dtype.value])
    if dtype.op == "if":
        return possible(dtype.args[1]) | possible(dtype.args[2])
    return frozenset(COMMON_FLOATS)


def extent_of(array: str, axis: int) -> Sym:
    return Sym("extent_of", "int", (known(axis),), array)


def apply(op: str, *args: Sym) -> Sym:
    """Raises ArithmeticError, TypeError or ValueError where Python would."""
    if all(arg.known for arg in args):
        value = FUNCTIONS[op](*(arg.value for arg in args))
        if isinstance(value, complex):
            raise ValueError("the result is a complex number")
        return known(value)
    if op == "add" and args[0] == args[1] and args[0].kind == "int":
        return product([known(2), args[0]])
    if op == "sub" and all(arg.kind == "int" for arg in args) and (rest := _without(*args)):
        return rest
    if op == "mul" and all(arg.kind == "int" for arg in args):
        return product(list(args))
    if op in ("min", "max", "promote") and (
        args[0] == args[1] or (args[0].op == op and args[1] in args[0].args)
    ):
        return args[0]
    for choice, other in (args, args[::-1]) if op == "promote" else ():
        if choice.op == "if" and set(choice.args[1:]) == {other, F32}:
            return choice
    if (op == "as_f32" and args[0].op == op) or (op in ("int", "float") and args[0].kind == op):
        return args[0]
    if op == "not":
        return negate(truth(args[0]))
    return Sym(op, _result_kind(op, args), args)


def _without(total: Sym, part: Sym) -> Sym | None:
    """`(start + length) - start` is `length`, as a slice's extent should be."""
    if part == ZERO:
        return total
    is_sum = total.op == "add" and all(arg.kind == "int" for arg in total.args)
    return total.args[1 - total.args.index(part)] if is_sum and part in total.args else None


def _result_kind(op: str, args: tuple[Sym, ...]) -> Kind:
    kinds = {arg.kind for arg in args}
    if op in _PREDICATES or (op in ("bitand", "bitor", "bitxor", "min", "max") and kinds == {"bool"}):
        return "bool"
    if op in ("floor", "ceil", "int"):
        return "int"
    if op == "promote":
        return "dtype"
    return (
        "float"
        if "float" in kinds or op in (*FLOAT_FUNCTIONS, "truediv", "rsqrt", "atan2", "float")
        else "int"
    )


def factors(size: Sym) -> list[Sym]:
    return (
        [f for arg in size.args for f in factors(arg)] if size.op == "mul" and size.kind == "int" else [size]
    )


def product(sizes: list[Sym] | tuple[Sym, ...]) -> Sym:
    """In one fixed order, so that equal products compare equal."""
    flat = [factor for size in sizes for factor in factors(size)]
    number = math.prod(factor.value for factor in flat if factor.known)
    terms = sorted((factor for factor in flat if not factor.known), key=str)
    if number != 1 or not terms:
        terms.insert(0, known(number))
    result = terms[0]
    for term in terms[1:]:
        result = Sym("mul", "int", (result, term))
    return result


def quotient(total: Sym, part: Sym) -> Sym:
    """`total // part` where that is exact, with common factors cancelled."""
    above, below = factors(total), []
    for factor in factors(part):
        if factor in above:
            above.remove(factor)
        else:
            below.append(factor)
    return product(above) if product(below) == ONE else apply("floordiv", product(above), product(below))


def truth(sym: Sym) -> Sym:
    return sym if sym.kind == "bool" else apply("ne", sym, ZERO if sym.kind == "int" else known(0.0))


def negate(condition: Sym) -> Sym:
    if condition.known:
        return known(not condition.value)
    if condition.op == "not":
        return condition.args[0]
    if condition.op in ("eq", "ne") or (
        condition.op in OPPOSITE and {a.kind for a in condition.args} == {"int"}
    ):
        return Sym(OPPOSITE[condition.op], "bool", condition.args)
    return Sym("not", "bool", (condition,))


def all_of(conditions: list[Sym]) -> Sym:
    return _junction("and", conditions, FALSE)


def any_of(conditions: list[Sym]) -> Sym:
    return _junction("or", conditions, TRUE)


def _junction(op: str, conditions: list[Sym], decisive: Sym) -> Sym:
    terms = [term for term in dict.fromkeys(conditions) if term != negate(decisive)]
    if decisive in terms or any(negate(term) in terms for term in terms):
        return decisive
    if len(terms) <= 1:
        return terms[0] if terms else negate(decisive)
    return Sym(op, "bool", tuple(terms))


def choose(condition: Sym, yes: Sym, no: Sym) -> Sym:
    if condition.known or yes == no:
        return no if condition == FALSE else yes
    if yes.kind == "bool" and (yes.known or no.known):
        return any_of([all_of([condition, yes]), all_of([negate(condition), no])])
    return Sym("if", yes.kind, (condition, yes, no))


def _measure(sym: Sym, argument: Argument) -> int | str | None:
    """A list is measured by its first array."""
    if sym.op == "length_of" and isinstance(argument, tuple):
        return len(argument)
    array = argument[0] if isinstance(argument, tuple) and argument else argument
    if not isinstance(array, ArraySpec):
        return None
    if sym.op == "dtype_of":
        return FROM_RECORD[array.dtype]
    if sym.op in ("extent_of", "stride_of"):
        return (array.shape if sym.op == "extent_of" else array.strides)[int(sym.args[0].value)]
    return len(array.shape) if sym.op == "rank_of" else math.prod(array.shape)


def evaluate(sym: Sym, launch: Launch) -> Any:
    def value(index: int) -> Any:
        return evaluate(sym.args[index], launch)

    match sym.op:
        case "value":
            return sym.value
        case "param":
            return launch.args[sym.name]
        case "dtype_of" | "rank_of" | "size_of" | "length_of" | "extent_of" | "stride_of":
            return _measure(sym, launch.args[sym.name])
        case "blocks":
            return launch.grid[value(0)]
        case "in_place":
            return is_same_array(launch.args[sym.name], launch.args[value(0)])
        case "sm_count":
            return launch.args[SM_COUNT_ARGUMENT]
        case "if":
            return value(1) if value(0) else value(2)
        case "and" | "or":
            return (all if sym.op == "and" else any)(evaluate(arg, launch) for arg in sym.args)
    return FUNCTIONS[sym.op](*map(value, range(len(sym.args))))


def holds(condition: Sym, launch: Launch) -> bool:
    try:
        return bool(evaluate(condition, launch))
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return False
