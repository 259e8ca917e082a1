"""Chooses a recorded launch that can be shown as a whole program."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.model.element_types import RUST_NAMES
from workbench.model.launches import ArraySpec, Launch, contiguous_strides
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.toolchain.calls import LauncherSignature

# An integer array may hold indices, for which made-up values are not safe.
_PLAIN_FLOATS = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class ExampleArray:
    name: str
    dtype: str
    shape: list[int]
    mutable: bool


@dataclass(frozen=True)
class ExampleProgram:
    """The values for the crate's example. `arguments` follow the grid, as Rust."""

    port: str
    grid: tuple[int, int, int]
    arrays: tuple[ExampleArray, ...]
    arguments: tuple[str, ...]
    is_unsafe: bool


def choose_example(
    port: str, signature: LauncherSignature, launches: Sequence[Launch], safe: bool
) -> ExampleProgram | None:
    """The smallest launch that needs only separate, contiguous arrays of floats."""
    for launch in sorted(
        launches, key=lambda each: sum(math.prod(s.shape) for s in named_arrays(each).values())
    ):
        if len(launch.args) == len(signature.parameters) - 1 and _is_plain(launch):
            return _example(port, signature, launch, safe)
    return None


def _is_plain(launch: Launch) -> bool:
    arrays = named_arrays(launch).values()

    def is_fresh(spec: ArraySpec) -> bool:
        is_dense = spec.strides == contiguous_strides(spec.shape)
        return spec.dtype in _PLAIN_FLOATS and is_dense and bool(spec.shape) and 0 not in spec.shape

    others = [value for value in launch.args.values() if not isinstance(value, ArraySpec)]
    return (
        all(not isinstance(value, tuple) and math.isfinite(value) for value in others)
        and 0 < len(arrays) == len({spec.buffer for spec in arrays})
        and all(map(is_fresh, arrays))
    )


def _example(port: str, signature: LauncherSignature, launch: Launch, safe: bool) -> ExampleProgram:
    arrays, arguments = [], []
    for parameter, value in zip(signature.parameters[1:], launch.args.values(), strict=True):
        if isinstance(value, ArraySpec):
            name = f"{parameter.name.removeprefix('r#').strip('_')}_array"
            arrays.append(ExampleArray(name, RUST_NAMES[value.dtype], list(value.shape), parameter.is_output))
            passed = {"output": f"&mut {name}", "optional": f"Some(&{name})"}
            passed["optional_output"] = f"Some(&mut {name})"
            arguments.append(passed.get(parameter.kind, f"&{name}"))
        else:
            assert not isinstance(value, tuple)
            literals = {
                "bool": str(bool(value)).lower(),
                "f32": repr(float(value)),
                "f64": repr(float(value)),
            }
            arguments.append(literals.get(parameter.element, str(int(value))))
    return ExampleProgram(port, launch.grid, tuple(arrays), tuple(arguments), not safe)
