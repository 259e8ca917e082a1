"""New arrays, copies and views."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from workbench.model.calls import DtypeValue
from workbench.translate.operators import containers, kinds
from workbench.translate.operators.branches import is_natural, unwrap
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.conversions import borrowed
from workbench.translate.operators.kinds import DTYPE, SHAPE, TENSOR
from workbench.translate.operators.library.elementwise import holding, operand
from workbench.translate.operators.library.registry import HANDLERS, handles
from workbench.translate.operators.spelling import DTYPES, constant
from workbench.translate.operators.tree import Code, Effect, Expression, binary, code, listed
from workbench.translate.operators.values import (
    NOTHING,
    Ambient,
    Dyn,
    Items,
    Known,
    Library,
    Value,
    is_tensor,
)

_CASTS = {
    **{"float": "float32", "double": "float64", "half": "float16", "bfloat16": "bfloat16"},
    **{"long": "int64", "int": "int32", "short": "int16", "bool": "bool"},
}
_FILLS = {"empty": None, "zeros": Known(0), "ones": Known(1), "full": None}
# They change nothing about an array that is made on the GPU, in row-major order.
_IDLE = {
    **{"requires_grad": Known(False), "order": Known("C"), "pin_memory": Known(False)},
    "memory_format": Library("torch.contiguous_format"),
}
_FALSE, _TRUE, _ZERO, _LAST = Known(False), Known(True), Known(0), Known(-1)


def new_array(b: Builder, made: Code, type: kinds.Type = TENSOR) -> Dyn:
    """It is left out if nothing uses it."""
    return b.let(type, replace(made, fails=False, effect=Effect.READS))


def _copied(b: Builder, source: Dyn, made: Code, type: kinds.Type) -> Dyn:
    copy = b.let(type, replace(made, effect=Effect.READS))
    return view(b, copy, "with_grad({}.requires_grad())", source.code) if b.copies_keep_grad else copy


def view(b: Builder, of: Dyn, template: str, *args: Expression) -> Dyn:
    return b.let(of.type, code("{}." + template, of.code, *args))


def element_type(b: Builder, value: Value, default: Value) -> Value:
    if isinstance(value, Dyn) and value.type.kind == "option":
        b.decide(value, DTYPE)
        return unwrap(b, value, lambda there: there, lambda: default)
    if isinstance(value, Known) and value.value in DTYPES:
        return Known(DtypeValue(str(value.value)))
    return default if value == NOTHING else value


def dtype_of(tensor: Dyn) -> Dyn:
    return Dyn(DTYPE, code("{}.dtype()", tensor.code))


def _require_plain(b: Builder, options: dict[str, Value]) -> None:
    for name, value in options.items():
        b.decide(value, kinds.NONE)
        is_here = isinstance(value, Ambient) or (isinstance(value, Known) and value.value in ("cuda", None))
        if not (is_here if name == "device" else name == "non_blocking" or _IDLE.get(name) == value):
            b.refuse(f"`{name}` with this value", value)


def _sizes(b: Builder, sizes: tuple[Value, ...]) -> Expression:
    return b.integers(sizes[0] if len(sizes) == 1 else Items(sizes))


def _default_dtype(b: Builder, fill: Value | None) -> Known:
    kind = getattr(b.type_of(fill), "kind", "") if fill else ""
    name = {"int": "int64", "bool": "bool"}.get(kind, "float32" if b.is_torch else "float64")
    return Known(DtypeValue(name))


def _maker(name: str, from_model: bool) -> Callable[..., Value]:
    def make(b: Builder, *args: Value, dtype: Value = NOTHING, **options: Value) -> Value:
        model, args = (b.tensor(args[0]), args[1:]) if from_model else (None, args)
        args += tuple(options.pop(key) for key in ("size", "shape", "fill_value") if key in options)
        if not b.is_torch and len(args) == 2 + (name == "full"):
            args, dtype = args[:-1], args[-1]
        sizes, fill = (args[:-1], args[-1]) if name == "full" else (args, _FILLS[name])
        _require_plain(b, options)
        default = dtype_of(model) if model else _default_dtype(b, fill if name == "full" else None)
        dtype = element_type(b, dtype, default)
        given = [
            _sizes(b, sizes),
            *([operand(b, fill)] if fill and name != "zeros" else []),
            b.scalar(dtype, DTYPE),
        ]
        method = "full" if name == "ones" else name
        return new_array(
            b, code(f"{{}}.{method}({', '.join(['{}'] * len(given))})?", b.gpu, *given), holding(dtype)
        )

    return make


def _imitator(name: str) -> Callable[..., Value]:
    def make(b: Builder, model: Value, *args: Value, dtype: Value = NOTHING, **options: Value) -> Value:
        model, given = (
            b.tensor(model),
            [*args, *(options.pop(key) for key in ["fill_value"] if key in options)],
        )
        fill = given.pop(0) if name == "full" and given else _FILLS[name]
        dtype = element_type(
            b, given[0] if given else dtype, NOTHING if not isinstance(dtype, Dyn) else dtype_of(model)
        )
        _require_plain(b, options)
        if options.keys() & {"order", "memory_format"}:
            shape = Dyn(SHAPE, code("{}.shape()", model.code))
            return _maker(name, True)(
                b, model, shape, *([fill] if fill and name == "full" else []), dtype=dtype
            )
        if dtype == NOTHING and name == "zeros" and b.is_torch:
            return new_array(b, code("{}.zeros_like({})?", b.gpu, borrowed(model)), model.type)
        made = code("{}.empty_like({})?", b.gpu, borrowed(model))
        if dtype != NOTHING or not b.is_torch:
            method = "empty_like_as" if b.is_torch else "empty_like_in_cupy"
            wanted = b.scalar(element_type(b, dtype, dtype_of(model)), DTYPE)
            made = code(f"{{}}.{method}({{}}, {{}})?", b.gpu, borrowed(model), wanted)
        made = code("{}.filled({}, {})?", made, b.gpu, operand(b, fill)) if fill else made
        # Both calls only make the array.
        made = replace(
            made, args=tuple(replace(a, fails=False) if isinstance(a, Code) else a for a in made.args)
        )
        return new_array(b, made, model.type if dtype == NOTHING else holding(dtype))

    return make


@handles("torch.as_tensor", "torch.asarray", "cupy.asarray", "cupy.asanyarray")
def as_array(b: Builder, data: Value, dtype: Value = NOTHING, **options: Value) -> Value:
    if not is_tensor(data := b.given(data, kinds.FLOAT)):
        return of_numbers(b, data, dtype, **options)
    x = b.tensor(data)
    return contiguous(b, x, dtype) if options == {"order": Known("C")} else to(b, x, dtype=dtype, **options)


@handles("torch.tensor", "cupy.array")
def of_numbers(b: Builder, data: Value, dtype: Value = NOTHING, **options: Value) -> Value:
    _require_plain(b, options)
    data = b.contents(b.given(data, kinds.FLOAT))
    if is_tensor(data):
        x = b.tensor(data)
        if b.is_torch or options:
            b.refuse("a new array from an array; `.to` and `.astype` are ported")
        return cast(b, x, element_type(b, dtype, dtype_of(x)))
    if b.is_torch and "device" not in options and dtype == NOTHING:
        return data  # it stays on the host, where `torch.prod` and the like may read it
    items = data.values if isinstance(data, Items) else [data]
    common = kinds.join_all(map(b.type_of, items))
    if common is None or not common.is_number:
        b.refuse("an array of these values", data)
    dtype = element_type(b, dtype, _default_dtype(b, Known({"int": 0, "bool": True}.get(common.kind, 0.0))))
    numbers = [b.scalar(item, common) for item in items]
    made = "tensor({}, {})" if isinstance(data, Items) else "full([], {}, {})"
    given = listed("&[", numbers, "]") if isinstance(data, Items) else numbers[0]
    return new_array(b, code(f"{{}}.{made}?", b.gpu, given, b.scalar(dtype, DTYPE)), holding(dtype))


@handles("torch.arange", "cupy.arange")
def counting(b: Builder, *bounds: Value, dtype: Value = NOTHING, **options: Value) -> Value:
    bounds += tuple(options.pop(key) for key in ("start", "end", "stop", "step") if key in options)
    _require_plain(b, options)
    if b.is_torch and options.get("device", NOTHING) == NOTHING:
        b.refuse("a range of numbers on the host")
    if not 1 <= len(bounds) <= 3 or not all(b.fits(b.given(each, kinds.INT), kinds.INT) for each in bounds):
        b.refuse("a range of anything but integers", *bounds)
    start, stop, step = map(b.integer, (*[_ZERO] * (len(bounds) == 1), *bounds, Known(1))[:3])
    if not b.is_torch and not (len(bounds) == 1 and is_natural(bounds[0])):
        # Where torch refuses the bounds, CuPy gives no numbers.
        upwards, downwards = (code(f"{name}({{}}, {{}})", start, stop) for name in ("max", "min"))
        either = code(
            "if {} { {} } else { {} }", binary(step, ">", constant(0)), upwards, downwards, tag="if"
        )
        stop = either if bounds[2:] else upwards
    dtype = element_type(b, dtype, Known(DtypeValue("int64")))
    made = code("{}.arange({}, {}, {}, {})?", b.gpu, start, stop, step, b.scalar(dtype, DTYPE))
    return new_array(b, made, holding(dtype))


@handles("array.contiguous", "array.ascontiguousarray")
def contiguous(b: Builder, x: Value, dtype: Value = NOTHING, **options: Value) -> Value:
    _require_plain(b, options)
    x = b.tensor(x if dtype == NOTHING else to(b, x, dtype=dtype))
    return _copied(b, x, code("{}.contiguous({})?", x.code, b.gpu, effect=Effect.READS), x.type)


@handles("array.clone", "array.copy")
def copy(b: Builder, x: Value, **options: Value) -> Value:
    x = b.tensor(x)
    _require_plain(b, options)
    method = "copy" if b.is_torch and not options else "packed"
    return _copied(b, x, code(f"{{}}.{method}({{}})?", x.code, b.gpu, effect=Effect.READS), x.type)


@handles("array.to", "array.type_as", "array.type", "array.cuda")
def to(b: Builder, x: Value, *targets: Value, dtype: Value = NOTHING, **options: Value) -> Value:
    x = b.tensor(x)
    for target in targets:
        is_device = isinstance(target, Ambient) or (
            isinstance(target, Known) and isinstance(target.value, str)
        )
        _require_plain(b, {"device": target} if is_device else {})
        dtype = dtype if is_device else dtype_of(b.tensor(target)) if is_tensor(target) else target
    if options.get("copy") == _TRUE:
        del options["copy"]
        _require_plain(b, options)
        return cast(b, x, element_type(b, dtype, dtype_of(x)))
    _require_plain(b, options)
    if dtype == NOTHING:
        return x
    dtype = element_type(b, dtype, dtype_of(x))
    template = "{}.to({}, {})?" if b.is_torch else "{}.asarray({}, {})?"
    made = code(template, x.code, b.gpu, b.scalar(dtype, DTYPE), effect=Effect.READS, tag="to")
    return _copied(b, x, made, holding(dtype))


@handles("array.astype")
def cast(b: Builder, x: Value, dtype: Value, copy: Value = _TRUE) -> Value:
    if copy == _FALSE:
        return to(b, x, dtype=dtype)
    x, dtype = b.tensor(x), element_type(b, dtype, NOTHING)
    template = "{}.cast({}, {})?" if b.is_torch else "{}.astype({}, {})?"
    return new_array(b, code(template, x.code, b.gpu, b.scalar(dtype, DTYPE), tag="to"), holding(dtype))


@handles("array.view")
def viewed(b: Builder, x: Value, *sizes: Value) -> Value:
    if not b.is_torch or (sizes and b.type_of(sizes[0]) == DTYPE):
        b.refuse("a view with another element type")
    return view(b, b.tensor(x), "view({})?", _sizes(b, sizes))


@handles("array.reshape")
def reshaped(b: Builder, x: Value, *sizes: Value, shape: Value | None = None) -> Value:
    x, sizes = b.tensor(x), (shape,) if shape else sizes
    return _copied(b, x, code("{}.reshape({}, {})?", x.code, b.gpu, _sizes(b, sizes)), x.type)


@handles("array.ravel", "array.flatten")
def flattened(b: Builder, x: Value, start_dim: Value = _ZERO, end_dim: Value = _LAST) -> Value:
    x, first, last = b.tensor(x), b.integer(start_dim), b.integer(end_dim)
    return _copied(b, x, code("{}.flatten({}, {}, {})?", x.code, b.gpu, first, last), x.type)


@handles("array.transpose")
def transposed(b: Builder, x: Value, *axes: Value, **named: Value) -> Value:
    axes += tuple(named.pop(key) for key in ("axes", "dim0", "dim1") if key in named)
    _require_plain(b, named)
    if not b.is_torch:
        return permuted(b, x, *axes) if axes else view(b, b.tensor(x), "reversed()")
    return HANDLERS["array.swapaxes"](b, x, *axes)


@handles("array.permute")
def permuted(b: Builder, x: Value, *axes: Value, dims: Value | None = None) -> Value:
    return view(b, b.tensor(x), "permute({})?", _sizes(b, (dims,) if dims else axes))


@handles("array.expand", "array.broadcast_to")
def expanded(b: Builder, x: Value, *sizes: Value) -> Value:
    return view(b, b.tensor(x), "expand({})?", _sizes(b, sizes))


def _like_another(name: str) -> Callable[[Builder, Value, Value], Value]:
    return lambda b, x, model: HANDLERS[name](b, x, Dyn(SHAPE, code("{}.shape()", b.tensor(model).code)))


def _by_integers(method: str, count: int) -> Callable[..., Value]:
    def viewed_so(
        b: Builder, x: Value, *args: Value, dim: Value | None = None, axis: Value | None = None
    ) -> Value:
        given = [each for each in (dim, axis, *args) if each is not None]
        if len(given) != count:
            b.refuse(f"`{method}` with these arguments")
        return view(b, b.tensor(x), f"{method}({', '.join(['{}'] * count)})?", *map(b.integer, given))

    return viewed_so


@handles("array.detach")
def detached(b: Builder, x: Value) -> Value:
    return view(b, b.tensor(x), "detach()")


@handles("array.squeeze")
def squeezed(b: Builder, x: Value, dim: Value = NOTHING, axis: Value | None = None) -> Value:
    if (axis or dim) == NOTHING:
        return view(b, b.tensor(x), "squeezed()?")
    return view(b, b.tensor(x), "squeeze({})?", b.integer(axis or dim))


@handles("array.unflatten")
def unflattened(b: Builder, x: Value, dim: Value, sizes: Value) -> Value:
    return view(b, b.tensor(x), "unflatten({}, {})?", b.integer(dim), b.integers(sizes))


def _parts(b: Builder, x: Value, method: str, *args: Expression) -> Value:
    x = b.tensor(x)
    return b.let(
        kinds.list_of(x.type), code(f"{{}}.{method}({', '.join(['{}'] * len(args))})?", x.code, *args)
    )


@handles("array.chunk")
def chunks(b: Builder, x: Value, chunks: Value, dim: Value = _ZERO) -> Value:
    return _parts(b, x, "chunk", b.integer(chunks), b.integer(dim))


@handles("array.split")
def split(b: Builder, x: Value, sizes: Value, dim: Value = _ZERO, axis: Value | None = None) -> Value:
    if b.is_torch and not b.fits(b.given(sizes, kinds.INT), kinds.INT):
        return _parts(b, x, "split_with_sizes", b.integers(sizes), b.integer(dim))
    return _parts(b, x, "split" if b.is_torch else "split_evenly", b.integer(sizes), b.integer(axis or dim))


@handles("array.unbind")
def unbound(b: Builder, x: Value, dim: Value = _ZERO) -> Value:
    return _parts(b, x, "unbind", b.integer(dim))


def _joiner(method: str) -> Callable[..., Value]:
    def joined(b: Builder, parts: Value, dim: Value = _ZERO, axis: Value | None = None) -> Value:
        lent = b.lent_as(containers.sequence(b, parts), kinds.list_of(TENSOR))
        return new_array(b, code(f"{{}}.{method}({{}}, {{}})?", b.gpu, lent, b.integer(axis or dim)))

    return joined


@handles("array.repeat_interleave", "cupy.repeat")
def repeated(b: Builder, x: Value, repeats: Value, dim: Value = NOTHING, axis: Value | None = None) -> Value:
    x, times = b.tensor(x), b.integer(repeats)
    if (axis or dim) == NOTHING:
        b.refuse("a repetition without an axis")
    return new_array(
        b, code("{}.repeat_interleave({}, {}, {})?", x.code, b.gpu, times, b.integer(axis or dim)), x.type
    )


@handles("array.pad")
def padded(
    b: Builder,
    x: Value,
    pad: Value,
    mode: Value = NOTHING,
    value: Value = _ZERO,
    constant_values: Value | None = None,
) -> Value:
    x = b.tensor(x)
    if mode not in (NOTHING, Known("constant")):
        b.refuse("padding other than by a constant")
    if not b.is_torch:
        pairs = containers.items_of(b, pad, "padding by")[::-1]
        pad = Items(tuple(width for pair in pairs for width in containers.unpacked(b, pair, 2)))
    fill = operand(b, constant_values or (_ZERO if value == NOTHING else value))
    return new_array(b, code("{}.pad({}, {}, {})?", x.code, b.gpu, b.integers(pad), fill), x.type)


HANDLERS.update(
    {f"{home}.{name}": _maker(name, False) for name in _FILLS for home in ("torch", "cupy")}
    | {f"array.new_{name}": _maker(name, True) for name in _FILLS}
    | {f"{home}.{name}_like": _imitator(name) for name in _FILLS for home in ("torch", "cupy")}
    | {f"array.{name}": partial(to, dtype=Known(DtypeValue(dtype))) for name, dtype in _CASTS.items()}
    | {f"array.{name}_as": _like_another(f"array.{name}") for name in ("view", "reshape", "expand")}
    | {
        f"array.{name}": _by_integers(name, count)
        for name, count in {"t": 0, "unsqueeze": 1, "movedim": 2, "select": 2, "narrow": 3}.items()
    }
    | {"array.expand_dims": _by_integers("unsqueeze", 1), "array.swapaxes": _by_integers("transpose", 2)}
    | {"array.moveaxis": _by_integers("movedim", 2)}
    | {f"array.{name}": _joiner("cat") for name in ("cat", "concat", "concatenate")}
    | {"array.stack": _joiner("stack")}
)
