"""A launch against a kernel's parameters: its check, and the specialisation that `ct.launch` gives it."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench.base.errors import BadInput
from workbench.model.element_types import integer_limits, item_size
from workbench.model.facts import KernelFacts, Parameter
from workbench.model.launches import Argument, ArraySpec, Launch, Number
from workbench.model.programs import Binding, Pointer, Scalar, Table
from workbench.source.problems import OriginalFails, suggestion

# cuda.tile specialises on divisibility by this, and on layout only up to the rank that TMA serves.
_DIVISOR = 16
_MAX_SPECIALISED_RANK = 5


def check_launch(facts: KernelFacts, launch: Launch) -> Launch:
    """The launch with its arguments in the parameters' order; BadInput if they do not fit."""
    names = [parameter.name for parameter in facts.parameters]
    missing = [name for name in names if name not in launch.args]
    for name in launch.args:
        if name not in names:
            cause = f"{facts.kernel} has no parameter `{name}`."
            raise BadInput(cause, suggestion(name, missing), launch.origin)
    if missing:
        cause = f"The launch of {facts.kernel} gives no value for `{'`, `'.join(missing)}`."
        raise BadInput(cause, "Give every parameter in `args`, constants included.", launch.origin)
    for parameter in facts.parameters:
        if parameter.constant and not isinstance(launch.args[parameter.name], Number):
            cause = f"`{parameter.name}` is a constant of {facts.kernel}, but the launch gives it an array."
            raise BadInput(cause, "Give it a number, true or false.", launch.origin)
    return replace(launch, args={name: launch.args[name] for name in names})


def specialise(facts: KernelFacts, launch: Launch) -> tuple[list[dict[str, Any]], tuple[Binding, ...]]:
    """Each parameter's constraint, as the worker takes it, and the compiled entry's arguments."""
    try:
        return specialise_arguments(facts.parameters, launch.args)
    except OriginalFails as error:
        raise OriginalFails(error.cause, error.next_step, facts.place) from None


def specialise_arguments(
    parameters: Sequence[Parameter], args: Mapping[str, Argument]
) -> tuple[list[dict[str, Any]], tuple[Binding, ...]]:
    constraints = [_constraint(each, args[each.name]) for each in parameters]
    return constraints, tuple(binding for each in parameters for binding in _bindings(each, args[each.name]))


def _constraint(parameter: Parameter, value: Argument) -> dict[str, Any]:
    # ct.launch promises that no two parameters alias, whatever it is given, so buffers play no part.
    if isinstance(value, ArraySpec):
        return {"array": _array_constraint(parameter, [value])}
    if isinstance(value, tuple):
        return {"list": _array_constraint(parameter, value)}
    return {"constant": value} if parameter.constant else {"scalar": _scalar(parameter, value).dtype}


def _bindings(parameter: Parameter, value: Argument) -> list[Binding]:
    if isinstance(value, ArraySpec):
        return [Pointer(parameter.name), *(_scalar(parameter, n) for n in value.shape + value.strides)]
    if isinstance(value, tuple):
        return [Table(parameter.name), Scalar("int32", len(value))]
    return [] if parameter.constant else [_scalar(parameter, value)]


def _scalar(parameter: Parameter, value: Number) -> Scalar:
    if isinstance(value, bool):
        return Scalar("bool", value)
    if isinstance(value, float):
        return Scalar("float32", value)
    dtype = "int64" if parameter.int64 else "int32"
    least, most = integer_limits(dtype)
    if not least <= value <= most:
        raise OriginalFails(
            f"{value}, given for `{parameter.name}`, does not fit {dtype}.",
            "Correct the launch."
            if parameter.int64
            else "Annotate the parameter with ct.ScalarInt64 or ct.IndexedWithInt64, or correct the launch.",
        )
    return Scalar(dtype, value)


def _array_constraint(parameter: Parameter, arrays: Sequence[ArraySpec]) -> dict[str, Any]:
    """What holds for all of the arrays, in the terms of cuda.tile's ArrayConstraint."""
    if len({(array.dtype, len(array.shape)) for array in arrays}) != 1:
        cause = f"The arrays of the list `{parameter.name}` differ in dtype or rank."
        raise OriginalFails(cause, "cuda.tile takes only lists of like arrays; correct the launch.")
    item_bytes = item_size(arrays[0].dtype)
    extents = list(zip(*(array.shape for array in arrays), strict=True))
    strides = list(zip(*(array.strides for array in arrays), strict=True))
    aligned = all(array.offset * item_bytes % _DIVISOR == 0 for array in arrays)
    return {
        "dtype": arrays[0].dtype,
        "index_dtype": "int64" if parameter.int64 else "int32",
        "ndim": len(extents),
        "shape_constant": _constants(parameter, extents, parameter.static_shape_dims),
        "stride_constant": _constants(parameter, strides, parameter.static_stride_dims),
        "shape_divisible_by": _divisors(extents, _DIVISOR),
        "stride_divisible_by": _divisors(strides, _DIVISOR // item_bytes),
        "base_addr_divisible_by": _DIVISOR if aligned else 1,
        "may_alias_internally": not all(map(_elements_are_disjoint, arrays)),
    }


def _constants(
    parameter: Parameter, axes: list[tuple[int, ...]], static: tuple[int, ...]
) -> list[int | None]:
    """The annotated axes' values; with no annotation, those that are 1."""
    rank = len(axes)
    if not static:
        return [1 if set(values) == {1} and rank <= _MAX_SPECIALISED_RANK else None for values in axes]
    constants: list[int | None] = [None] * rank
    for axis in static:
        if not -rank <= axis < rank or len(set(axes[axis])) > 1:
            cause = f"`{parameter.name}` is annotated as static on axis {axis}, but has no one value there."
            raise OriginalFails(cause, "Correct the annotation or the launch.")
        constants[axis] = axes[axis][0]
    return constants


def _divisors(axes: list[tuple[int, ...]], divisor: int) -> list[int]:
    specialised = len(axes) <= _MAX_SPECIALISED_RANK
    return [divisor if specialised and math.gcd(*values) % divisor == 0 else 1 for values in axes]


def _elements_are_disjoint(array: ArraySpec) -> bool:
    axes = sorted(zip(array.strides, array.shape, strict=True))
    nested = all(outer >= stride * extent for (stride, extent), (outer, _) in itertools.pairwise(axes))
    return nested and 0 not in array.strides
