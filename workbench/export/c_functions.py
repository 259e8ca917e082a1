"""A launcher as a C function: its parameters, and the element types that it is compiled for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.model.element_types import BY_RUST_NAME, item_size
from workbench.model.launches import Launch, map_arrays
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.toolchain.calls import Calls, LauncherSignature

C_SCALARS = {
    "bool": "bool",
    "f32": "float",
    "f64": "double",
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
}
_COMMON_FLOATS = ("float16", "bfloat16", "float32")


@dataclass(frozen=True)
class CParameter:
    """A C function's parameter. `kind` and `element` are as in the launcher's signature.

    `name` is fit for a comment. `in_place` is the position of the output that may stand for this input.
    """

    name: str
    kind: str
    element: str
    in_place: int | None = None

    @property
    def declaration(self) -> str:
        """Without a name, which could be a keyword or a macro of C or C++."""
        if self.kind == "scalar":
            return f"{C_SCALARS[self.element]} /* {self.name} */"
        or_null = ", or NULL" if self.kind.startswith("optional") else ""
        array = f"const tileport_array * /* {self.name}{or_null} */"
        return f"{array}, size_t /* their count */" if self.kind == "list" else array


@dataclass(frozen=True)
class CFunction:
    """A launcher in C. `types` has, for each generated call, each parameter's element type and its size."""

    parameters: tuple[CParameter, ...]
    types: tuple[tuple[tuple[str, int], ...], ...]


def c_function(signature: LauncherSignature, launches: Sequence[Launch]) -> CFunction | str:
    """The function, or the reason why there can be none."""
    positions = {each.name: position for position, each in enumerate(signature.parameters[1:])}
    parameters = tuple(
        CParameter(
            re.sub(r"^r#|^_|[^\w]", "", each.name), each.kind, each.element, positions.get(each.in_place)
        )
        for each in signature.parameters[1:]
    )
    if odd := [each for each in parameters if each.kind == "scalar" and each.element not in C_SCALARS]:
        return f"C has no type for its parameter {odd[0].name}, a `{odd[0].element}`"
    calls = Calls(signature)
    # The recorded ones come first: they have cubins, and the first that fits is taken where an array is NULL.
    for launch in (*launches, *(variant for each in launches for variant in _in_other_floats(each))):
        calls.case(launch)
    if not calls.types:
        return "no launch says which element types it takes"
    types = tuple(
        tuple(
            ("", 0) if parameter.kind == "scalar" else (element, item_size(BY_RUST_NAME[element].name))
            for parameter, element in zip(parameters, elements, strict=True)
        )
        for elements in calls.types
    )
    return CFunction(parameters, types)


def _in_other_floats(launch: Launch) -> Iterator[Launch]:
    """The launch with all arrays of one common float type in another; the launcher may still refuse it."""
    present = {spec.dtype for spec in named_arrays(launch).values()}
    for old in filter(present.__contains__, _COMMON_FLOATS):
        yield from (_retyped(launch, old, new) for new in _COMMON_FLOATS)


def _retyped(launch: Launch, old: str, new: str) -> Launch:
    return map_arrays(launch, lambda spec: replace(spec, dtype=new) if spec.dtype == old else spec)
