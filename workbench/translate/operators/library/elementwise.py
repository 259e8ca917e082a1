"""Arithmetic on arrays, writes into them, and reductions."""

import math
from collections.abc import Callable
from dataclasses import replace

from workbench.model.calls import DtypeValue
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.conversions import borrowed
from workbench.translate.operators.kinds import BOOL, DTYPE, FLOAT, INT, NUMPY_FLOAT, TENSOR, Type
from workbench.translate.operators.library.numbers import read
from workbench.translate.operators.library.registry import HANDLERS, handles
from workbench.translate.operators.tree import Code, Effect, Expression, as_in_cupy, binary, code, literal
from workbench.translate.operators.values import (
    NOTHING,
    Dyn,
    Known,
    Library,
    Struct,
    Unusable,
    Value,
    is_tensor,
)

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**"}
_SYMBOLS |= {"subtract": "-", "multiply": "*", "divide": "/", "power": "**"}
_METHODS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "**": "pow"}
_UNARY = ("neg", "abs", "exp", "log", "sqrt", "rsqrt", "tanh", "sigmoid", "silu")
_ONTO_ITSELF = (*_UNARY, "clamp", "clip", "clamp_min", "clamp_max", "relu", "reciprocal", "square")
_LOGIC = {
    f"{family}_{name}": symbol
    for family in ("logical", "bitwise")
    for name, symbol in (("and", "&"), ("or", "|"))
}
_SYNONYMS = {"negative": "neg", "absolute": "abs", "true_divide": "div", "not_equal": "ne"}
_SYNONYMS |= {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "max": "Max", "amax": "Max", "min": "Min", "amin": "Min"}
_FALSE = Known(False)


def holding(dtype: Value) -> Type:
    """The type of an array of this element type."""
    name = dtype.value.name if isinstance(dtype, Known) and isinstance(dtype.value, DtypeValue) else ""
    return Type("tensor", flavour=next((kind for kind in ("bool", "int", "float") if kind in name), ""))


def operand(b: Builder, value: Value, is_first: bool = False) -> Expression:
    """An array or a number in a chain. The first of a method's must be an `Expr`."""
    value = b.given(value, FLOAT)
    if is_tensor(value):
        x = b.tensor(value)
        return (
            code("{}.expr()", x.code, tag="operand") if is_first else code("{}", borrowed(x), tag="operand")
        )
    type = b.type_of(value)
    if type and type.flavour == NUMPY_FLOAT.flavour and not b.is_torch:
        b.refuse("a NumPy number beside an array, which CuPy widens to float64; wrap it in `float`")
    number = b.scalar(value, type if type in (BOOL, INT) else FLOAT)
    return code("Expr::from({})", number) if is_first else number


def _flavour(b: Builder, *values: Value) -> str:
    held = {(type.flavour if type.kind == "tensor" else type.kind) for type in map(b.type_of, values) if type}
    return next((kind for kind in ("float", "", "int", "bool") if kind in held), "")


def computed(b: Builder, expr: Expression, holds: str) -> Dyn:
    """A later step joins the ones that nothing else uses into one chain."""
    made = code(f"{{}}.{'compute' if b.is_torch else 'compute_packed'}({{}})?", b.gpu, expr, tag="compute")
    return b.let(Type("tensor", flavour=holds), replace(made, fails=False, effect=Effect.READS))


def _is_left_open(b: Builder, value: Value) -> bool:
    """A parameter that was only None becomes an array, unless another use asks for a number.

    Either way the translation starts again.
    """
    type = b.type_of(value)
    while type and type.is_optional:
        type = type.inner
    return bool(type and type.kind == "undecided" and b.fallbacks.setdefault(type.names[0], TENSOR) == TENSOR)


def _chain(b: Builder, left: Value, symbol: str, right: Value) -> Code:
    if symbol == "/" and not b.is_torch and _flavour(b, left, right) in ("int", "bool"):
        b.refuse("a true division of integer arrays, which CuPy does in float64")
    if method := _METHODS.get(symbol):
        return code(f"{{}}.{method}({{}})", operand(b, left, True), operand(b, right))
    if symbol not in ("+", "-", "*", "/", "&", "|"):
        b.refuse(f"`{symbol}` on arrays")
    if _is_left_open(b, left) or _is_left_open(b, right):
        return literal("undecided")
    first = operand(b, left, b.type_of(left) == BOOL)
    # Rust must know a number's type to find the operator.
    is_literal = isinstance(first, Code) and first.loose and not is_tensor(left)
    suffixed = code(f"{b.types.owned(b.type_of(left) or FLOAT)}::from({{}})", first)
    if isinstance(first, Code) and is_literal and not first.args:
        suffixed = replace(first, texts=(f"{first.texts[0]}_{b.types.owned(b.type_of(left) or FLOAT)}",))
    return replace(binary(suffixed if is_literal else first, symbol, operand(b, right)), loose=False)


def on_arrays(b: Builder, left: Value, symbol: str, right: Value) -> Value:
    if symbol == "@":
        return b.call(Library("array.matmul"), [left, right], {})
    is_comparison = symbol in _METHODS and symbol != "**"
    holds = "bool" if is_comparison else "float" if symbol == "/" else _flavour(b, left, right)
    return computed(b, _chain(b, left, symbol, right), holds)


def in_place(b: Builder, target: Value, symbol: str, right: Value) -> Value:
    x = b.tensor(target)
    return _update(b, x, _chain(b, x, symbol, right))


def _update(b: Builder, x: Dyn, chain: Expression) -> Dyn:
    value = chain if b.is_torch else as_in_cupy(chain)
    b.do(code("{}.update({}, {})?", x.code, b.gpu, value, effect=Effect.WRITES))
    return x


@handles("array.copy_", "array.fill_", "array.fill", "cupy.copyto")
def assign(b: Builder, target: Value, value: Value, non_blocking: Value = _FALSE) -> Value:
    x = b.tensor(target)
    b.do(code("{}.assign({}, {})?", x.code, b.gpu, operand(b, value), effect=Effect.WRITES))
    return x


@handles("array.zero_")
def zeroed(b: Builder, target: Value) -> Value:
    return assign(b, target, Known(0))


def unary(b: Builder, name: str, x: Value) -> Value:
    holds = _flavour(b, x) if name in ("neg", "abs", "not") else "float"
    return computed(b, code(f"{{}}.{name}()", operand(b, b.tensor(x), True)), holds)


def _pairwise(b: Builder, method: str, x: Value, y: Value) -> Value:
    return computed(b, code(f"{{}}.{method}({{}})", operand(b, x, True), operand(b, y)), _flavour(b, x, y))


@handles("array.clamp", "array.clip")
def clamped(b: Builder, x: Value, min: Value = NOTHING, max: Value = NOTHING) -> Value:
    for method, bound in (("maximum", min), ("minimum", max)):
        x = x if bound == NOTHING else _pairwise(b, method, b.tensor(x), bound)
    return x


@handles("array.relu")
def rectified(b: Builder, x: Value) -> Value:
    return clamped(b, x, Known(0))


@handles("array.square")
def squared(b: Builder, x: Value) -> Value:
    return on_arrays(b, b.tensor(x), "**", Known(2))


@handles("array.reciprocal")
def inverse(b: Builder, x: Value) -> Value:
    return on_arrays(b, Known(1), "/", b.tensor(x)) if b.is_torch else b.refuse("`reciprocal` in CuPy")


@handles("array.isnan")
def is_nan(b: Builder, x: Value) -> Value:
    return unary(b, "not", on_arrays(b, b.tensor(x), "==", x)) if b.is_torch else b.refuse("`isnan` in CuPy")


def _against_infinity(name: str, symbol: str) -> Callable[[Builder, Value], Value]:
    return lambda b, x: (
        on_arrays(b, unary(b, "abs", x), symbol, Known(math.inf))
        if b.is_torch
        else b.refuse(f"`{name}` in CuPy")
    )


@handles("array.masked_fill")
def masked(b: Builder, x: Value, mask: Value, value: Value) -> Value:
    x, given = b.tensor(x), (borrowed(b.tensor(mask)), operand(b, value))
    made = code("{}.masked_fill({}, {}, {})?", x.code, b.gpu, *given, effect=Effect.READS)
    return b.let(x.type, made)


@handles("array.masked_fill_")
def masked_in_place(b: Builder, x: Value, mask: Value, value: Value) -> Value:
    x = b.tensor(x)
    values = code("{}.masked({}, {})?", x.code, borrowed(b.tensor(mask)), operand(b, value))
    b.do(code("{}.assign({}, {})?", x.code, b.gpu, values, effect=Effect.WRITES))
    return x


def _truths(b: Builder, name: str, x: Value) -> Value:
    """On these, logic is the same as work on bits."""
    return x if "bitwise" in name else b.call(Library("array.bool", b.tensor(x)), [], {})


def _logic(name: str) -> Callable[[Builder, Value, Value], Value]:
    return lambda b, x, y: on_arrays(b, _truths(b, name, x), _LOGIC[name], _truths(b, name, y))


def _negation(name: str) -> Callable[[Builder, Value], Value]:
    return lambda b, x: unary(b, "not", _truths(b, name, x))


@handles("torch.where", "cupy.where")
def where(b: Builder, condition: Value, yes: Value, no: Value) -> Value:
    chosen = code("{}.choose({}, {})", operand(b, b.tensor(condition), True), operand(b, yes), operand(b, no))
    return computed(b, chosen, _flavour(b, yes, no))


@handles("torch.equal")
def are_equal(b: Builder, x: Value, y: Value) -> Value:
    test = code("{}.equal({}, {})?", b.tensor(x).code, b.gpu, borrowed(b.tensor(y)), effect=Effect.WRITES)
    return b.result(BOOL, test)


@handles("array.item")
def item(b: Builder, x: Value) -> Value:
    return read(b, b.tensor(x)) if is_tensor(b.given(x)) else x


def _reducer(name: str) -> Callable[..., Value]:
    def reduced(
        b: Builder, x: Value, dim: Value = NOTHING, keepdim: Value = _FALSE, **options: Value
    ) -> Value:
        x, dim, keepdim = b.tensor(x), options.pop("axis", dim), options.pop("keepdims", keepdim)
        if name in ("max", "min") and b.is_torch and dim != NOTHING:
            if not is_tensor(dim):
                indices = Unusable(b.error(f"the indices of `{name}`; `arg{name}` is ported"))
                return Struct({"values": _reducer(f"a{name}")(b, x, dim, keepdim), "indices": indices})
            return _pairwise(b, f"{name}imum", x, dim)
        dtype = options.pop("dtype", Known(DtypeValue("bool")) if name in ("any", "all") else NOTHING)
        if options:
            b.refuse(f"`{name}` with `{next(iter(options))}`")
        if dtype != NOTHING and holding(dtype).flavour + x.type.flavour != "boolbool":
            cast = code("{}.to({}, {})?", x.code, b.gpu, b.scalar(dtype, DTYPE), effect=Effect.READS)
            x = b.let(holding(dtype), cast)
        axes = literal("ALL") if dim == NOTHING else b.integers(dim)
        made = code("{}.sum({}, {})?", x.code, b.gpu, axes)
        if name in ("any", "all"):
            made = code(f"{{}}.{name}({{}}, {{}}, {{}})?", x.code, b.gpu, axes, b.scalar(keepdim, BOOL))
        elif name != "sum" or keepdim != _FALSE:
            template = f"{{}}.reduce({{}}, Reduction::{_REDUCTIONS[name]}, {{}}, {{}})?"
            made = code(template, x.code, b.gpu, axes, b.scalar(keepdim, BOOL))
        holds = "int" if name == "sum" and x.type.flavour == "bool" else x.type.flavour
        return b.let(Type("tensor", flavour=holds), replace(made, fails=False, effect=Effect.READS))

    return reduced


def _operator(apply: Callable[[Builder, Value, str, Value], Value], symbol: str) -> Callable[..., Value]:
    def applied(b: Builder, input: Value, other: Value, *, out: Value = NOTHING) -> Value:
        result = apply(b, input, symbol, other)
        return result if out == NOTHING else _update(b, b.tensor(out), operand(b, result, True))

    return applied


def _onto_itself(name: str) -> Callable[..., Value]:
    def changed(b: Builder, x: Value, *args: Value, **keywords: Value) -> Value:
        result = b.call(Library(f"array.{name}", x), args, keywords)
        return _update(b, b.tensor(x), operand(b, result, True))

    return changed


def _method(apply: Callable[..., Value], name: str, count: int) -> Callable[..., Value]:
    return (lambda b, x: apply(b, name, x)) if count == 1 else lambda b, x, y: apply(b, name, x, y)


HANDLERS.update(
    {f"array.{name}": _operator(on_arrays, symbol) for name, symbol in _SYMBOLS.items()}
    | {f"array.{name}": _operator(on_arrays, symbol) for symbol, name in _METHODS.items()}
    | {f"array.{name}_": _operator(in_place, symbol) for name, symbol in _SYMBOLS.items()}
    | {f"array.{name}": _method(unary, name, 1) for name in _UNARY}
    | {"array.isinf": _against_infinity("isinf", "=="), "array.isfinite": _against_infinity("isfinite", "<")}
    | {f"array.{name}": _logic(name) for name in _LOGIC}
    | {f"array.{name}": _negation(name) for name in ("logical_not", "bitwise_not")}
    | {f"array.{name}": _method(_pairwise, name, 2) for name in ("minimum", "maximum")}
    | {
        f"array.clamp_{end}": _method(_pairwise, name, 2)
        for end, name in (("min", "maximum"), ("max", "minimum"))
    }
    | {f"array.{name}": _reducer(name) for name in (*_REDUCTIONS, "any", "all")}
)
HANDLERS.update(
    {f"array.{name}": HANDLERS[f"array.{same}"] for name, same in _SYNONYMS.items()}
    | {f"array.{name}_": _onto_itself(name) for name in _ONTO_ITSELF}
)
