"""A launcher as C and operators call it: its parameters, and the element types that it is compiled for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.model.element_types import RUST_NAMES
from workbench.model.launches import ArraySpec, Launch, map_arrays
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.toolchain.calls import Calls, LauncherSignature
from workbench.toolchain.results import Problem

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
    def role(self) -> str:
        """As `dispatch.rs` names it."""
        return self.kind.title().replace("_", "") if self.in_place is None else f"InPlace({self.in_place})"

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
    """A launcher at run time. `types` has, for each generated call, each argument's element type.

    `taken` has the launcher's own. Where the two differ, the argument is a placeholder, and becomes `None`.
    """

    parameters: tuple[CParameter, ...]
    types: tuple[tuple[str, ...], ...]
    taken: tuple[tuple[str, ...], ...]

    @property
    def array_types(self) -> list[list[str]]:
        arrays = [at for at, each in enumerate(self.parameters) if each.kind != "scalar"]
        return [[row[at] for at in arrays] for row in self.types]

    @property
    def lack_in_c(self) -> str | None:
        """Why the C library cannot have it."""
        if odd := [
            each for each in self.parameters if each.kind == "scalar" and each.element not in C_SCALARS
        ]:
            return f"C has no type for its parameter {odd[0].name}, a `{odd[0].element}`"
        return None if self.types else "no launch says which element types it takes"


def c_function(signature: LauncherSignature, launches: Sequence[Launch]) -> CFunction:
    positions = {each.name: position for position, each in enumerate(signature.parameters[1:])}
    parameters = tuple(
        CParameter(
            re.sub(r"^r#|^_|[^\w]", "", each.name), each.kind, each.element, positions.get(each.in_place)
        )
        for each in signature.parameters[1:]
    )
    calls, rows = Calls(signature), dict[tuple[str, ...], tuple[str, ...]]()
    # The recorded ones come first: they have cubins, and the first that fits is taken where an array is NULL.
    for launch in (*launches, *(variant for each in launches for variant in _in_other_floats(each))):
        if isinstance(case := calls.case(launch), Problem):
            continue
        taken = tuple(calls.types[case["call"]])
        # Only a launch that was checked shows that an array of another type can be left out.
        given = (
            RUST_NAMES[value.dtype] if isinstance(value, ArraySpec) and launch in launches else element
            for value, element in zip(launch.args.values(), taken, strict=True)
        )
        rows.setdefault(tuple(given), taken)
    return CFunction(parameters, tuple(rows), tuple(rows.values()))


def _in_other_floats(launch: Launch) -> Iterator[Launch]:
    """The launch with all arrays of one common float type in another; the launcher may still refuse it."""
    present = {spec.dtype for spec in named_arrays(launch).values()}
    for old in filter(present.__contains__, _COMMON_FLOATS):
        yield from (_retyped(launch, old, new) for new in _COMMON_FLOATS)


def _retyped(launch: Launch, old: str, new: str) -> Launch:
    return map_arrays(launch, lambda spec: replace(spec, dtype=new) if spec.dtype == old else spec)
