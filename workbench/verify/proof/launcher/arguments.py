"""A launch whose every number is a variable, and the way from values back to a launch."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workbench.model.element_types import RECORD_TYPES, RUST_NAMES, item_size
from workbench.model.launches import Argument, ArraySpec, Fill, Launch
from workbench.toolchain.calls import Calls, LauncherSignature
from workbench.toolchain.results import Problem
from workbench.verify.proof.results import NoProof
from workbench.verify.proof.symbolic.evaluating import Values
from workbench.verify.proof.symbolic.terms import Bounds, Formula, Sort, Terms, integer_range

LARGEST = 2**31 - 1
# Along x that is Tile IR's limit, and along y and z CUDA's.
LARGEST_GRID = (2**24 - 1, 65_535, 65_535)
MOST_AXES = 8
RECORD_NAMES = {rust: name for name, rust in RUST_NAMES.items()}


def code_of(text: str) -> int:
    """Texts are only compared, so each is a number."""
    return int.from_bytes(b"\1" + text.encode())


def text_for(code: int) -> str:
    return code.to_bytes((code.bit_length() + 7) // 8)[1:].decode(errors="replace")


@dataclass(frozen=True, eq=False)
class SymbolicArray:
    """An array argument. `shape` and `strides` have entries beyond its rank, which mean nothing.

    `offset` counts elements from an aligned address. A view keeps its strides under `align_unit_axes`.
    """

    name: str
    dtype: Formula
    rank: Formula
    shape: tuple[Formula, ...]
    strides: tuple[Formula, ...]
    offset: Formula
    is_given: Formula
    is_view: Formula

    @property
    def item_bytes(self) -> int:
        """Where the element type is fixed."""
        return item_size(RECORD_NAMES[text_for(self.dtype.value)])

    def is_aligned(self, divisor: int) -> Formula:
        return self.dtype.terms.any(
            self.dtype.equals(code_of(RUST_NAMES[name])) & (self.offset * item_size(name) % divisor).equals(0)
            for name in RECORD_TYPES
        )


class Arguments:
    """The variables of launches like `like`. Those that `fixed` names are constants instead.

    An integer has 32 bits, unless it is `wide` or its value needs more, or it has one of the `ranges`.
    """

    def __init__(
        self,
        terms: Terms,
        like: Launch,
        fixed: Values,
        wide: Collection[str] = (),
        ranges: Mapping[str, Bounds] | None = None,
    ) -> None:
        self.terms, self._like, self._fixed = terms, like, fixed
        self.variables: dict[str, Formula] = {}
        self.grid = tuple(self._new(f"grid[{axis}]", (1, most)) for axis, most in enumerate(LARGEST_GRID))
        self.arch = self._new("the architecture", (0, 1 << 128))
        self.arrays: dict[str, SymbolicArray] = {}
        self.numbers: dict[str, Formula] = {}
        self.names = tuple(like.args)
        for name, value in like.args.items():
            if isinstance(value, tuple):
                raise NoProof("the proof does not follow lists of arrays")
            if isinstance(value, ArraySpec):
                self.arrays[name] = self._array(name)
            elif isinstance(value, float):
                self.numbers[name] = self._new(name, None, "Float")
            else:
                bits = 32 if name not in wide and -LARGEST - 1 <= value <= LARGEST else 64
                bounds = (ranges or {}).get(name, integer_range(bits))
                self.numbers[name] = self._new(name, (0, 1) if isinstance(value, bool) else bounds)

    def _new(self, name: str, bounds: Bounds | None, sort: Sort = "Int") -> Formula:
        if name in self._fixed:
            value = self._fixed[name]
            return self.terms.of(float(value) if sort == "Float" else int(value))
        self.variables[name] = self.terms.variable(name, sort, bounds)
        return self.variables[name]

    def _array(self, name: str) -> SymbolicArray:
        def numbers(part: str) -> tuple[Formula, ...]:
            return tuple(self._new(f"{name}.{part}[{axis}]", (0, LARGEST)) for axis in range(MOST_AXES))

        return SymbolicArray(
            name,
            dtype=self._new(f"{name}.dtype", (0, 1 << 128)),
            rank=self._new(f"{name}.ndim", (0, MOST_AXES)),
            shape=numbers("shape"),
            strides=numbers("strides"),
            offset=self._new(f"{name}.offset", (0, LARGEST)),
            is_given=self._new(f"{name}.given", (0, 1)).equals(1),
            is_view=self._new(f"{name}.view", (0, 1)).equals(1),
        )

    def launch(self, values: Values, signature: LauncherSignature) -> Launch:
        """The launch with these values. Each array has its own memory, unless the launcher gets `None`."""
        args: dict[str, Argument] = {}
        for number, (name, like) in enumerate(self._like.args.items()):
            if isinstance(like, ArraySpec):
                args[name] = _spec(name, like, values, number)
            else:
                args[name] = bool(values[name]) if isinstance(like, bool) else values[name]
        shared = in_place(signature, self.names)
        outputs = [name for name, each in paired(signature, self.names).items() if each.is_output]
        for name in self.arrays:
            others = [shared[name]] if name in shared else [o for o in outputs if values[f"{o}.given"]]
            if not values[f"{name}.given"] and others:
                args[name] = args[others[0]]
        grid = values["grid[0]"], values["grid[1]"], values["grid[2]"]
        return replace(self._like, grid=grid, args=args)


def _spec(name: str, like: ArraySpec, values: Values, buffer: int) -> ArraySpec:
    shape, strides = (
        tuple(values[f"{name}.{part}[{axis}]"] for axis in range(values[f"{name}.ndim"]))
        for part in ("shape", "strides")
    )
    dtype, fill = RECORD_NAMES[text_for(values[f"{name}.dtype"])], like.fill
    if ("float" in dtype) != ("float" in like.dtype):
        fill = Fill()
    elif fill.data and len(fill.data) != math.prod(shape):
        fill = Fill(range=(min(fill.data), max(fill.data)))
    return ArraySpec(dtype, shape, strides, buffer, values[f"{name}.offset"], fill)


def paired(signature: LauncherSignature, names: Collection[str]) -> Mapping[str, Any]:
    """The launcher's parameter for each of the kernel's."""
    return dict(zip(names, signature.parameters[1:], strict=True))


def in_place(signature: LauncherSignature, names: Collection[str]) -> dict[str, str]:
    """For each array that `None` can stand for, the output that it then is."""
    parameters = paired(signature, names)
    named = {parameter.name: name for name, parameter in parameters.items()}
    return {name: named[each.in_place] for name, each in parameters.items() if each.in_place in named}


def values_of(launch: Launch, signature: LauncherSignature, arch: str) -> dict[str, Any]:
    """The variables' values, with the arrays left out that the checks leave out."""
    case = Calls(signature).case(launch)
    if isinstance(case, Problem):
        raise NoProof(f"the launcher cannot take the launch: {case.message}")
    values: dict[str, Any] = {f"grid[{axis}]": size for axis, size in enumerate(launch.grid)}
    values["the architecture"] = code_of(arch)
    for (name, value), passed in zip(launch.args.items(), case["arguments"], strict=True):
        if isinstance(value, ArraySpec):
            values |= {f"{name}.{part}": number for part, number in _parts(value)}
            values[f"{name}.given"] = int(passed != "absent")
        elif not isinstance(value, tuple):
            values[name] = value if isinstance(value, float) else int(value)
    return values


def _parts(spec: ArraySpec) -> Iterator[tuple[str, int]]:
    if len(spec.shape) > MOST_AXES or min(spec.strides, default=0) < 0:
        raise NoProof(f"the proof does not follow negative strides or more than {MOST_AXES} axes")
    yield from (("dtype", code_of(RUST_NAMES[spec.dtype])), ("ndim", len(spec.shape)))
    yield from (("offset", spec.offset % 16), ("view", 0))
    for part, numbers in (("shape", spec.shape), ("strides", spec.strides)):
        yield from ((f"{part}[{axis}]", n) for axis, n in enumerate(_padded(numbers)))


def _padded(numbers: Sequence[int]) -> list[int]:
    return [*numbers, *[1] * (MOST_AXES - len(numbers))]
