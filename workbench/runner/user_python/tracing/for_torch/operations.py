"""The events of each of torch's operations that a port can do, spelled as `operator_rust/ops/` does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ..recording import applied, current, outside
from .tensors import buffer_of, name_of, view

NEW = frozenset({"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"})

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_ELEMENTWISE = {
    **{name: name for name in ("add", "sub", "mul", "div", "pow", "minimum", "maximum", *_COMPARISONS)},
    **{name: name for name in ("neg", "abs", "exp", "log", "sqrt", "rsqrt", "tanh", "sigmoid")},
    **{f"{family}_{name}": name for family in ("bitwise", "logical") for name in ("and", "or", "not")},
    "rsub": "sub",
}


@dataclass
class Operation:
    """One that torch has accepted, with its arguments by name. It `mutates` its result, or else makes it."""

    name: str
    given: dict[str, Any]
    result: Any
    mutates: bool

    def write(self, value: object) -> None:
        current().write(view(self.result), value)

    def apply(self, op: str, *operands: Any) -> dict[str, Any]:
        return applied(op, name_of(self.result.dtype), *map(_operand, operands))


def _operand(value: Any) -> Any:
    if isinstance(value, complex):
        outside("a complex number")
    if not isinstance(value, torch.Tensor):
        return value
    if not value.is_meta and value.dim():
        raise RuntimeError("Expected all tensors to be on the same device")
    number = buffer_of(value).constant if value.is_meta else value.item()
    return view(value) if number is None else number


def _elementwise(operation: Operation) -> None:
    name, given = operation.name, operation.given
    operands = [given[key] for key in ("self", "other", "exponent") if key in given][
        :: -1 if name == "rsub" else 1
    ]
    if given.get("rounding_mode") or ("logical" in name and operation.mutates):
        outside(f"{name} with rounding" if name == "div" else f"{name} in place")
    dtype = torch.bool if name in _COMPARISONS else operation.result.dtype
    if operation.mutates and name not in _COMPARISONS:
        common = torch.result_type(operands[0], operands[-1])
        dtype = (
            torch.float32 if dtype.is_floating_point > common.is_floating_point and name == "div" else common
        )
    values = [_operand(each) for each in operands]
    if given.get("alpha", 1) != 1:
        values[1] = applied("mul", name_of(dtype), values[1], given["alpha"])
    operation.write(applied(_ELEMENTWISE[name], name_of(dtype), *values))


def _clamp(operation: Operation) -> None:
    value = operation.given["self"]
    for key, op in (("min", "maximum"), ("max", "minimum")):
        if operation.given.get(key) is not None:
            value = operation.apply(op, value, operation.given[key])
    operation.write(value)


def _copy(operation: Operation) -> None:
    out, source = operation.result, operation.given.get("src", operation.given["self"])
    if (
        any(extent > 1 and not stride for extent, stride in zip(out.shape, out.stride(), strict=True))
        and out.numel()
    ):
        raise RuntimeError(
            "more than one element of the written-to tensor refers to a single memory location"
        )
    spread = source.expand(out.shape)
    if source.is_meta or source.numel() == 1:
        operation.write(_operand(source) if source.is_meta else source.item())
    else:
        current().write_numbers(view(out), lambda: spread.reshape(-1).tolist())


def _wrap_number(operation: Operation) -> None:
    operation.write(operation.given["s"])
    buffer_of(operation.result).constant = operation.given["s"]


def _reduce(operation: Operation) -> None:
    source, out = operation.given["self"], operation.result
    if operation.mutates:
        outside(f"{operation.name} with `out`")
    if operation.given.get("dtype") not in (None, source.dtype):
        cast = torch.empty_like(source, dtype=out.dtype)
        current().write(view(cast), view(source))
        source = cast
    axes = operation.given.get("dim") or range(source.dim())
    current().reduce(operation.name.removeprefix("a"), view(out), view(source), axes)


def _concatenate(operation: Operation) -> None:
    if not all(part.is_meta for part in operation.given["tensors"]):
        raise RuntimeError("Expected all tensors to be on the same device")
    parts, out = [view(each) for each in operation.given["tensors"]], view(operation.result)
    current().write_joined(out, parts, operation.given.get("dim", 0) % len(out.shape))


def _pad(operation: Operation) -> None:
    widths, inside = operation.given["pad"], view(operation.given["self"])
    if min(widths, default=0) < 0:
        outside("padding by a negative width")
    before = [0] * (len(inside.shape) - len(widths) // 2) + list(widths[-2::-2])
    current().write_padded(view(operation.result), inside, before, operation.given.get("value", 0))


def _range(operation: Operation) -> None:
    current().write_range(
        view(operation.result), operation.given.get("start", 0), operation.given.get("step", 1)
    )


def _silu(operation: Operation) -> None:
    dtype = name_of(torch.promote_types(operation.result.dtype, torch.float32))
    wide = applied("cast", dtype, _operand(operation.given["self"]))
    operation.write(applied("mul", dtype, wide, applied("sigmoid", dtype, wide)))


def _filling(*names: str, value: Callable[[dict[str, Any]], Any]) -> dict[str, Callable[[Operation], None]]:
    return dict.fromkeys(names, lambda operation: operation.write(_operand(value(operation.given))))


def _applying(op: str, *operands: str | int) -> Callable[[Operation], None]:
    """An operand is the name of an argument, or a number."""
    return lambda each: each.write(
        each.apply(op, *(each.given[x] if isinstance(x, str) else x for x in operands))
    )


HANDLERS: dict[str, Callable[[Operation], None]] = {
    **_filling("zeros", "zeros_like", "new_zeros", "zero", value=lambda given: 0),
    **_filling("ones", "ones_like", "new_ones", value=lambda given: 1),
    **_filling("full", "full_like", "new_full", value=lambda given: given["fill_value"]),
    **_filling("fill", value=lambda given: given["value"]),
    **dict.fromkeys(_ELEMENTWISE, _elementwise),
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), _clamp),
    **dict.fromkeys(("clone", "_to_copy", "copy"), _copy),
    **dict.fromkeys(("sum", "mean", "amax", "amin"), _reduce),
    "scalar_tensor": _wrap_number,
    "where": _applying("where", "condition", "self", "other"),
    "masked_fill": _applying("where", "mask", "value", "self"),
    "reciprocal": _applying("div", 1, "self"),
    "silu": _silu,
    "arange": _range,
    "cat": _concatenate,
    "constant_pad_nd": _pad,
}
