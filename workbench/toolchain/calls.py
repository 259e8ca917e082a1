"""Fits recorded launches to a launcher's signature, and writes the Rust that makes those calls."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.model.element_types import RUST_NAMES
from workbench.model.launches import Argument, ArraySpec, Launch
from workbench.model.sharing import arrays_in, is_same_array, left_out, share_memory
from workbench.toolchain.results import Problem
from workbench.toolchain.scalars import SCALAR_TYPES, scalar_bits

# As the harness reads it.
Case = dict[str, Any]

_I32 = range(-(2**31), 2**31)
_OWN_TYPES = {"f16", "bf16", "tf32", "f8e4m3fn", "f8e5m2", "f8e8m0fnu", "f4e2m1fnx2"}


@dataclass(frozen=True)
class LauncherParameter:
    """A parameter of a Rust launcher.

    `kind` is array, output, optional, optional_output, list, scalar or other.
    `element` names a type or a generic. With `None` for it, the output `in_place` is read instead.
    """

    name: str
    kind: str
    element: str
    in_place: str = ""

    @property
    def is_output(self) -> bool:
        return self.kind in ("output", "optional_output")

    @property
    def is_optional(self) -> bool:
        return self.kind in ("optional", "optional_output")

    @property
    def may_be_placeholder(self) -> bool:
        """Python passes any array at hand for one that is not used."""
        return self.is_optional and not self.in_place


@dataclass(frozen=True)
class LauncherSignature:
    name: str
    line: int
    generics: tuple[str, ...]
    parameters: tuple[LauncherParameter, ...]

    @classmethod
    def from_outline(cls, outline: Mapping[str, Any], name: str) -> "LauncherSignature | None":
        if (found := outline["launchers"].get(name)) is None:
            return None
        in_place = outline.get("in_place", {})
        parameters = tuple(
            LauncherParameter(
                **each,
                in_place=in_place.get(each["name"].lstrip("_"), "") if each["kind"] == "optional" else "",
            )
            for each in found["parameters"]
        )
        return cls(name, found["line"], tuple(found["generics"]), parameters)


class _Misfit(Exception):
    """The signature cannot take the launch."""


@dataclass
class Calls:
    """Collects the distinct calls that a set of cases needs: one for each combination of types.

    `types` has, for each call, the Rust type of each parameter's elements.
    """

    launcher: LauncherSignature
    types: list[list[str]] = field(default_factory=list)
    _bodies: dict[str, int] = field(default_factory=dict)

    def case(self, launch: Launch) -> Case | Problem:
        """A case for `launch`, whose parameters after the grid are matched by position."""
        parameters = self.launcher.parameters[1:]
        if len(parameters) != len(launch.args):
            message = (
                f"`launch` takes {len(parameters)} arguments after the grid, "
                f"but the kernel has {len(launch.args)}: {', '.join(launch.args)}"
            )
            return Problem("unsupported", message, self.launcher.line)
        return self._fit(self.launcher, launch, list(launch.args.items()), ["harness.case().grid"])

    def auto_case(self, auto: LauncherSignature, launch: Launch, sm_count: int) -> Case | Problem:
        """A case for `launch_auto`, whose parameters go by the names that `launch` gives them."""
        names = (parameter.name for parameter in self.launcher.parameters[1:])
        known: dict[str, tuple[str, Argument]] = {"sm_count": ("sm_count", sm_count)}
        given = dict(zip(names, launch.args.items(), strict=False))
        # `launch` marks a parameter that it does not use with an underscore; `launch_auto` passes it on.
        known |= {name.removeprefix("_"): argument for name, argument in given.items()} | given
        if unknown := [parameter.name for parameter in auto.parameters if parameter.name not in known]:
            message = f"`launch_auto` takes `{unknown[0]}`, which is no parameter of `launch`"
            return Problem("failed", message, auto.line)
        return self._fit(auto, launch, [known[parameter.name] for parameter in auto.parameters], [])

    def explained(self, launch: Launch, refusal: Problem) -> Problem:
        """Where the launcher misses an array that was left out for its type, the refusal says so."""
        case = self.case(launch)
        types = [] if isinstance(case, Problem) else self.types[case["call"]]
        for (name, value), element in zip(launch.args.items(), types, strict=False):
            given = RUST_NAMES[value.dtype] if isinstance(value, ArraySpec) else element
            if given != element and "must be given" in refusal.message:
                note = f"{name} got `None`, since it holds {given} and not {element}"
                refusal = replace(refusal, message=f"{refusal.message}; {note}")
        return refusal

    def behind(self, cases: Iterable[Case]) -> list[str]:
        """The Rust of the calls that these cases make."""
        numbers = {case["call"] for case in cases}
        return [body for body, number in self._bodies.items() if number in numbers]

    def rust(self) -> str:
        """A function `call`, which expects the kernel's crate under the name `port`."""
        arms = "".join(f"        {number} => {{\n{body}        }}\n" for body, number in self._bodies.items())
        return (
            "#[allow(deprecated, unreachable_code, unused_unsafe)]\n"
            "fn call<H: tileport_harness::Harness>(harness: &H)"
            " -> Result<H::Outcome, tileport_harness::LaunchError> {\n"
            f"    match harness.case().call {{\n{arms}        _ => unreachable!(),\n    }}\n}}\n"
        )

    def _fit(
        self,
        signature: LauncherSignature,
        launch: Launch,
        values: Sequence[tuple[str, Argument]],
        first: list[str],
    ) -> Case | Problem:
        pairs = list(zip(signature.parameters[len(first) :], values, strict=True))
        try:
            types = _element_types(signature, pairs)
            absent = _absent(pairs, types)
            arguments = [
                "absent" if parameter.name in absent else _argument(parameter, name, value, element)
                for (parameter, (name, value)), element in zip(pairs, types, strict=True)
            ]
        except _Misfit as misfit:
            return Problem("unsupported", str(misfit), signature.line)
        body = _body(signature.name, [parameter.kind for parameter, _ in pairs], types, first)
        number = self._bodies.setdefault(body, len(self._bodies))
        if number == len(self.types):
            self.types.append(types)
        return {"call": number, "grid": launch.grid, "hints": dict(launch.hints), "arguments": arguments}


_Pairs = Sequence[tuple[LauncherParameter, tuple[str, Argument]]]


def _element_types(signature: LauncherSignature, pairs: _Pairs) -> list[str]:
    """The Rust type of each parameter's elements. Placeholders settle generics late, and scalars last."""
    bound: dict[str, tuple[str, str]] = {}
    for parameter, (name, value) in sorted(pairs, key=lambda pair: pair[0].may_be_placeholder):
        _check_kind(parameter, name, value)
        for array in arrays_in(value):
            if (given := RUST_NAMES.get(array.dtype)) is None:
                raise _Misfit(f"{name} holds {array.dtype}, for which Rust has no type")
            wanted, source = parameter.element, ""
            if wanted in signature.generics:
                wanted, source = bound.setdefault(wanted, (given, f", like {name}"))
            if given != wanted and not parameter.may_be_placeholder:
                raise _Misfit(f"{name} must hold {wanted}{source}, not {given}")
    for parameter, (_, value) in pairs:
        if parameter.element in signature.generics:
            default = "bool" if isinstance(value, bool) else "i32" if isinstance(value, int) else "f32"
            bound.setdefault(parameter.element, (default, ""))
    return [bound.get(parameter.element, (parameter.element,))[0] for parameter, _ in pairs]


def _check_kind(parameter: LauncherParameter, name: str, value: Argument) -> None:
    if parameter.kind == "other":
        raise _Misfit(
            f"`{parameter.name}` has the type `{parameter.element}`. A launcher can take `&impl Array<T>`, "
            "`&mut impl ArrayMut<T>`, an `Option` of either, `&[&impl Array<T>]`, numbers and `bool`"
        )
    given = (
        "an array" if isinstance(value, ArraySpec) else "a list" if isinstance(value, tuple) else "a number"
    )
    wanted = {"scalar": "a number", "list": "a list"}.get(parameter.kind, "an array")
    if given != wanted:
        raise _Misfit(f"{name} is {given}, but the launcher takes {wanted} as `{parameter.name}`")


def _absent(pairs: _Pairs, types: Sequence[str]) -> set[str]:
    """The parameters that get `None`: placeholders of another type, and what shares an output's memory."""
    values = {parameter.name: value for parameter, (_, value) in pairs}
    names = {parameter.name: name for parameter, (name, _) in pairs}
    outputs = [parameter.name for parameter, _ in pairs if parameter.is_output]
    merged = {
        parameter.name
        for parameter, (_, value) in pairs
        if parameter.in_place in values and is_same_array(value, values[parameter.in_place])
    }
    absent = merged | {
        name
        for (name, value), element in zip(values.items(), types, strict=True)
        if isinstance(value, ArraySpec) and RUST_NAMES[value.dtype] != element
    }
    optional = [parameter.name for parameter, _ in pairs if parameter.may_be_placeholder]
    absent |= left_out({name: each for name, each in values.items() if name not in absent}, outputs, optional)
    for name, output in itertools.product(values, outputs):
        if name != output and not absent & {name, output} and share_memory(values[name], values[output]):
            raise _Misfit(
                f"{names[name]} shares memory with {names[output]}, which the launcher takes as `&mut`"
            )
    return absent


def _argument(parameter: LauncherParameter, name: str, value: Argument, element: str) -> object:
    if not isinstance(value, ArraySpec | tuple):
        if element not in SCALAR_TYPES:
            raise _Misfit(f"`{parameter.name}` has the type `{element}`, which a kernel cannot be given")
        if (bits := scalar_bits(element, value)) is None:
            raise _Misfit(f"{name} is {value}, which does not fit the launcher's `{element}`")
        return {"scalar": bits}
    if isinstance(value, tuple):
        return {"list": [_array(f"{name}[{index}]", item) for index, item in enumerate(value)]}
    return {"array": _array(name, value)}


def _array(name: str, spec: ArraySpec) -> dict[str, object]:
    if any(number not in _I32 for number in spec.shape + spec.strides):
        raise _Misfit(f"{name} has an extent or a stride beyond 32 bits, which cutile cannot pass")
    layout = {"shape": spec.shape, "strides": spec.strides, "buffer": spec.buffer, "offset": spec.offset}
    return {"name": name, **layout}


def _body(function: str, kinds: Sequence[str], types: Sequence[str], first: list[str]) -> str:
    lines, arguments = [], list(first)
    for position, (kind, element) in enumerate(zip(kinds, types, strict=True)):
        rust_type = f"tileport_harness::{element}" if element in _OWN_TYPES else element
        name, method = f"arg{position}", {"output": "array", "optional_output": "optional"}.get(kind, kind)
        binding = f"mut {name}" if kind.endswith("output") else name
        lines.append(f"let {binding} = harness.{method}::<{rust_type}>({position});")
        if kind == "list":
            lines.append(f"let {name}: Vec<_> = {name}.iter().collect();")
        passed = {"output": f"&mut {name}", "optional": f"{name}.as_ref()", "scalar": name}
        passed["optional_output"] = f"{name}.as_mut()"
        arguments.append(passed.get(kind, f"&{name}"))
    lines.append("// SAFETY: the original kernel was given these arguments too.")
    lines.append(f"let launch = unsafe {{ port::{function}({', '.join(arguments)}) }}?;")
    lines.append("Ok(harness.finish(launch))")
    return "".join(f"            {line}\n" for line in lines)
