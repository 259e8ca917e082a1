"""What can be asked of an array: its attributes, and its parts by index."""

from collections.abc import Sequence

from workbench.translate.operators import containers
from workbench.translate.operators.arithmetic import arithmetic
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.containers import Slice
from workbench.translate.operators.kinds import BOOL, DTYPE, FLOAT, INT, NUMPY_FLOAT, SHAPE, Type
from workbench.translate.operators.library.allocation import dtype_of, element_type, view
from workbench.translate.operators.library.elementwise import operand
from workbench.translate.operators.library.registry import handles
from workbench.translate.operators.spelling import constant
from workbench.translate.operators.tree import code
from workbench.translate.operators.values import (
    NOTHING,
    Ambient,
    Dyn,
    Known,
    Library,
    Struct,
    Value,
    is_tensor,
)

ELLIPSIS = Library("builtins.Ellipsis")
LIMITS = {"finfo": ("min", "max", "eps", "tiny"), "iinfo": ("min", "max")}
_VIEWS = {"T": "reversed()", "mT": "transpose(-2, -1)?", "data": "detach()"}


def array_attribute(b: Builder, x: Dyn, name: str) -> Value:
    if name in _VIEWS and (b.is_torch or name != "data"):
        return view(b, x, _VIEWS[name])
    match name:
        case "shape":
            return size(b, x)
        case "dtype":
            return dtype_of(x)
        case "ndim":
            return rank(b, x)
        case "size" if not b.is_torch:
            return element_count(b, x)
        case "itemsize":
            return element_size(b, x)
        case "nbytes":
            return arithmetic(b, element_count(b, x), "*", element_size(b, x))
        case "strides" if not b.is_torch:
            return Dyn(Type("shape", flavour="tuple"), code("{}.byte_strides()", x.code), natural=True)
        case "flags":
            return Struct(dict.fromkeys(("c_contiguous", "C_CONTIGUOUS"), is_contiguous(b, x)))
        case "requires_grad":
            return Dyn(BOOL, code("{}.requires_grad()", x.code))
        case "device":
            return Ambient("device")
        case "is_cuda" | "is_cpu" | "is_sparse":
            return Known(name == "is_cuda")
    return Library(f"array.{name}", x)


def dtype_attribute(b: Builder, dtype: Value, name: str) -> Value:
    if name not in ("itemsize", "is_floating_point"):
        b.refuse(f"`.{name}` of an element type")
    type, method = (INT, "size") if name == "itemsize" else (BOOL, "is_float")
    return Dyn(type, code(f"{{}}.{method}()", b.scalar(dtype, DTYPE)), natural=True)


@handles("array.finfo")
def float_limits(b: Builder, dtype: Value) -> Value:
    return Library("finfo", dtype)


@handles("array.iinfo")
def integer_limits(b: Builder, dtype: Value) -> Value:
    return Library("iinfo", dtype)


def limit(b: Builder, table: str, dtype: Value, name: str) -> Value:
    if name not in LIMITS[table]:
        b.refuse(f"`.{name}` of `{table}`")
    type = INT if table == "iinfo" else FLOAT if b.is_torch else NUMPY_FLOAT
    return b.result(type, code(f"{{}}.{table}()?.{name}", b.scalar(dtype, DTYPE)))


@handles("torch.promote_types")
def promoted(b: Builder, type1: Value, type2: Value) -> Value:
    return Dyn(DTYPE, code("{}.promoted({})", b.scalar(type1, DTYPE), b.scalar(type2, DTYPE)))


@handles("cupy.dtype", "numpy.dtype")
def as_dtype(b: Builder, dtype: Value) -> Value:
    return Dyn(DTYPE, b.scalar(element_type(b, dtype, NOTHING), DTYPE))


@handles("array.size")
def size(b: Builder, x: Value, dim: Value = NOTHING) -> Value:
    shape = Dyn(SHAPE, code("{}.shape()", b.tensor(x).code, tag="size"), natural=True)
    return shape if dim == NOTHING else containers.item_at(b, shape, dim)


@handles("array.stride")
def stride(b: Builder, x: Value, dim: Value = NOTHING) -> Value:
    strides = Dyn(
        Type("shape", flavour="tuple"), code("{}.strides()", b.tensor(x).code, tag="stride"), natural=True
    )
    return strides if dim == NOTHING else containers.item_at(b, strides, dim)


@handles("array.dim", "array.ndimension")
def rank(b: Builder, x: Value) -> Value:
    return Dyn(INT, code("{}.ndim()", b.tensor(x).code), natural=True)


@handles("array.numel", "array.nelement")
def element_count(b: Builder, x: Value) -> Value:
    return Dyn(INT, code("{}.numel()", b.tensor(x).code), natural=True)


@handles("array.element_size")
def element_size(b: Builder, x: Value) -> Value:
    return dtype_attribute(b, dtype_of(b.tensor(x)), "itemsize")


@handles("array.is_floating_point")
def is_floating_point(b: Builder, x: Value) -> Value:
    return dtype_attribute(b, dtype_of(b.tensor(x)), "is_floating_point")


@handles("array.is_contiguous")
def is_contiguous(b: Builder, x: Value) -> Value:
    return Dyn(BOOL, code("{}.is_contiguous()", b.tensor(x).code))


@handles("array.storage_offset")
def storage_offset(b: Builder, x: Value) -> Value:
    return Dyn(INT, code("{}.offset()", b.tensor(x).code), natural=True)


@handles("torch.result_type")
def common_type(b: Builder, tensor: Value, other: Value) -> Value:
    both = (operand(b, each, is_first=True) for each in (tensor, other))
    return Dyn(DTYPE, code("Expr::common_dtype(&[{}, {}])", *both))


@handles("array.is_complex")
def is_complex(b: Builder, x: Value) -> Value:
    """No `DynTensor` is."""
    b.tensor(x)
    return Known(False)


def indexed(b: Builder, x: Dyn, indices: Sequence[Value | Slice]) -> Dyn:
    """Axes before an ellipsis count from the first, and those after it from the last."""
    cut = indices.index(ELLIPSIS) if ELLIPSIS in indices else len(indices)
    for first, step, part in ((0, 1, indices[:cut]), (-1, -1, indices[:cut:-1])):
        axis = first
        for at, index in enumerate(part):
            if isinstance(index, Slice):
                x = _sliced(b, x, axis, index, is_last=at == len(part) - 1)
            elif index == NOTHING:
                x = view(b, x, "unsqueeze({})?", constant(axis))
            elif is_tensor(index := b.given(index, INT)) or not b.fits(index, INT):
                b.refuse("a list as an index, or an array beside other kinds of index", index)
            else:
                x, axis = view(b, x, "select({}, {})?", constant(axis), b.integer(index)), axis - step
            axis += step
    return x


def _sliced(b: Builder, x: Dyn, axis: int, part: Slice, is_last: bool) -> Dyn:
    # A last `:` cuts nothing, but Python refuses it if the axis is missing.
    if part != Slice(step=part.step) or (is_last and part.step == NOTHING):
        x = view(b, x, "slice({}, {})?", constant(axis), containers.span(b, part))
    return x if part.step == NOTHING else view(b, x, "step({}, {})?", constant(axis), b.integer(part.step))
