"""Recorded launches as the Rust that a person would write to make them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy

from workbench.model.element_types import RUST_NAMES
from workbench.model.launches import ArraySpec, Launch, contiguous_strides
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.toolchain.building import DEFAULT_SM_COUNT
from workbench.toolchain.calls import Calls, LauncherParameter, LauncherSignature
from workbench.toolchain.results import Problem
from workbench.toolchain.scalars import scalar_value

# An integer array may hold indices, for which made-up values are not safe.
_PLAIN_FLOATS = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class ExampleArray:
    name: str
    dtype: str
    shape: list[int]
    mutable: bool

    @property
    def count(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class ExampleProgram:
    """The values for an example: the arrays to make, and the call of the launcher."""

    arrays: tuple[ExampleArray, ...]
    call: str
    is_unsafe: bool


def choose_example(
    module: str, signature: LauncherSignature, launches: Sequence[Launch], safe: bool
) -> ExampleProgram | None:
    """The smallest launch that needs only separate, contiguous arrays of floats."""
    plain = [each for each in launches if len(each.args) == len(signature.parameters) - 1 and _is_plain(each)]
    if not plain:
        return None
    launch = min(plain, key=lambda each: sum(math.prod(spec.shape) for spec in named_arrays(each).values()))
    calls = Calls(signature)
    case = calls.case(launch)
    assert not isinstance(case, Problem), "only launches with a cubin are offered"
    arrays, arguments = [], [str(launch.grid)]
    given = zip(
        signature.parameters[1:], launch.args.values(), case["arguments"], calls.types[0], strict=True
    )
    for parameter, value, argument, element in given:
        if isinstance(value, ArraySpec):
            name = f"{parameter.name.removeprefix('r#').strip('_')}_array"
            arrays.append(ExampleArray(name, RUST_NAMES[value.dtype], list(value.shape), parameter.is_output))
            arguments.append(_passed(parameter, name))
        else:
            arguments.append(_literal(element, argument["scalar"]))
    return ExampleProgram(tuple(arrays), f"{module}::launch({', '.join(arguments)})", not safe)


def described_call(
    module: str, signature: LauncherSignature, auto: LauncherSignature | None, launch: Launch
) -> str:
    """The call of `launch`, or of `auto`, with arrays that have no memory. It has had a plan."""
    calls = Calls(signature)
    case = calls.auto_case(auto, launch, DEFAULT_SM_COUNT) if auto else calls.case(launch)
    assert not isinstance(case, Problem)
    parameters = auto.parameters if auto else signature.parameters[1:]
    arguments = [
        _described(*each) for each in zip(parameters, calls.types[0], case["arguments"], strict=True)
    ]
    arguments = arguments if auto else [str(launch.grid), *arguments]
    return f"{module}::{(auto or signature).name}({', '.join(arguments)})"


def _described(parameter: LauncherParameter, element: str, argument: Any) -> str:
    def array(spec: Mapping[str, Any]) -> str:
        shape, strides = tuple(spec["shape"]), tuple(spec["strides"])
        if strides == contiguous_strides(shape) and not spec["offset"]:
            return f"Described::<{element}>::new(&{list(shape)})"
        return f"Described::<{element}>::strided(&{list(shape)}, &{list(strides)}, {spec['offset']})"

    match argument:
        case {"array": spec}:
            return _passed(parameter, array(spec))
        case {"list": []}:
            return f"&[] as &[&Described<{element}>]"
        case {"list": items}:
            return f"&[{', '.join(f'&{array(spec)}' for spec in items)}]"
        case {"scalar": bits}:
            return _literal(element, bits)
    return f"None::<&{'mut ' * parameter.is_output}Described<{element}>>"


def _passed(parameter: LauncherParameter, array: str) -> str:
    reference = f"&{'mut ' * parameter.is_output}{array}"
    return f"Some({reference})" if parameter.is_optional else reference


def _literal(element: str, bits: int) -> str:
    value = scalar_value(element, bits)
    if element in ("f16", "bf16") or not math.isfinite(value):
        return f"{element}::from_bits({bits:#x})"
    if element == "f32":
        return f"{numpy.float32(value)!s}_f32"
    return str(value).lower() if element in ("bool", "i32") else f"{value!r}_{element}"


def _is_plain(launch: Launch) -> bool:
    arrays = named_arrays(launch).values()

    def is_fresh(spec: ArraySpec) -> bool:
        is_dense = spec.strides == contiguous_strides(spec.shape)
        return spec.dtype in _PLAIN_FLOATS and is_dense and bool(spec.shape) and 0 not in spec.shape

    return (
        not any(isinstance(value, tuple) for value in launch.args.values())
        and 0 < len(arrays) == len({spec.buffer for spec in arrays})
        and all(map(is_fresh, arrays))
    )
