"""One launch record to and from its JSON value. Nothing that a record says is ignored."""

import itertools
import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from workbench.base.errors import BadInput, Place
from workbench.model.element_types import FLOATS, RECORD_TYPES, canonical_dtype, integer_limits, item_size
from workbench.model.launches import Argument, ArraySpec, Fill, Launch, Number, contiguous_strides, map_arrays
from workbench.model.sharing import arrays_in
from workbench.source.problems import suggestion

VERSION = 1
# Calls of operators came with this one. Launches are still written as older tileports read them.
NEWEST_VERSION = 2
MAX_RANK = 16
MAX_ARRAY_BYTES = 1 << 38
MAX_LIST_ITEMS = 4096

_NON_FINITE = ("inf", "+inf", "-inf", "nan")
OWN_BUFFER = -1
_COUNT = "a whole number from 0 up"
_AXES = f"a list of at most {MAX_RANK} whole numbers from 0 up"
_RANGE = "two finite numbers, the lower one first"
_EXAMPLE = '{"kernel": "module:name", "grid": [8], "args": {"x": {"dtype": "float32", "shape": [1024]}}}'


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_grid(counts: list[int]) -> bool:
    return 1 <= len(counts) <= 3 and all(count < 2**16 for count in counts[1:])


def such_that(test: Callable[[Any], object]) -> AfterValidator:
    def tested(value: object) -> object:
        if not test(value):
            raise ValueError
        return value

    return AfterValidator(tested)


Count = Annotated[int, Field(ge=0, lt=2**63, description=_COUNT), BeforeValidator(_whole)]
Axes = Annotated[list[Count], Field(max_length=MAX_RANK, description=_AXES)]
Positive = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_whole)]
Text = Annotated[str, such_that(str.isprintable)]
_PowerOfTwo = Annotated[int, such_that(lambda number: number > 0 and number.bit_count() == 1)]
QualifiedName = Annotated[Text, such_that(lambda name: all(name.rpartition(":")))]
ByParameter = Annotated[
    dict[str, Any],
    such_that(lambda args: all(map(str.isidentifier, args))),
    Field(description="an object with a value under each parameter's name"),
]


class Keys(BaseModel, strict=True, extra="forbid"):
    """One JSON object of a record. A field's description completes "It must be ..."."""

    example: ClassVar[str] = _EXAMPLE


class _RecordKeys(Keys):
    kernel: QualifiedName = Field(description='a module and a name, such as "ops.softmax:softmax_kernel"')
    grid: Annotated[list[Positive], such_that(_is_grid)] = Field(
        description="one to three block counts: [from 1 to 2147483647, from 1 to 65535, from 1 to 65535]"
    )
    args: ByParameter
    version: Positive = Field(VERSION, description="a whole number from 1 up")
    hints: Any = {}
    guessed: bool = Field(False, description="true or false")
    source: Text | None = Field(None, description="the path of the kernel's file")


class _HintKeys(Keys):
    occupancy: int = Field(1, ge=1, le=32, description="from 1 to 32")
    num_ctas: _PowerOfTwo = Field(1, le=16, description="1, 2, 4, 8 or 16")
    num_worker_warps: _PowerOfTwo = Field(1, le=32, description="1, 2, 4, 8, 16 or 32")
    opt_level: int = Field(0, ge=0, le=3, description="from 0 to 3")


class _ArrayKeys(Keys):
    dtype: str = Field(description='the name of an element type, such as "float32"')
    shape: Axes
    strides: Axes = []
    buffer: Count = OWN_BUFFER
    offset: Count = 0
    fill: Any = {}


class _FillKeys(Keys):
    constant: Any = None
    data: list[Any] = Field([], description="a flat list, with one value for each element")
    range: list[Any] = Field([], min_length=2, max_length=2, description=_RANGE)
    mean: Any = None
    std: Any = None


_Object = TypeVar("_Object", bound=Keys)


def launch_from_json(value: object, place: Place | None = None) -> Launch:
    try:
        return _number_buffers(_launch(value, place))
    except BadInput as error:
        raise BadInput(error.cause, error.next_step or "Correct the record.", place) from None


def launch_to_json(launch: Launch) -> dict[str, Any]:
    record: dict[str, Any] = {"version": VERSION, "kernel": launch.kernel}
    if launch.source:
        record["source"] = launch.source
    if launch.guessed:
        record["guessed"] = True
    record["grid"] = list(launch.grid)
    if launch.hints:
        record["hints"] = dict(launch.hints)
    record["args"] = {name: argument_to_json(value) for name, value in launch.args.items()}
    return record


def argument_to_json(value: Argument) -> object:
    if isinstance(value, tuple):
        return [argument_to_json(item) for item in value]
    if not isinstance(value, ArraySpec):
        return value if math.isfinite(value) else {"float": str(value)}
    array = {**vars(value), "shape": list(value.shape), "strides": list(value.strides)}
    array["fill"] = {key: _finite(part) for key, part in vars(value.fill).items() if part is not None}
    if not array["fill"]:
        del array["fill"]
    return array


def _finite(value: Number | tuple[Number, ...]) -> object:
    if isinstance(value, tuple):
        return [_finite(item) for item in value]
    return value if math.isfinite(value) else str(value)


def wrong(what: str, value: object, expected: str, subject: str = "It") -> BadInput:
    # Piece by piece, since the value may be too long or too deep to encode whole.
    text = "".join(itertools.islice(json.JSONEncoder(default=repr).iterencode(value), 61))
    shown = text if len(text) <= 60 else f"{text[:57]}..."
    return BadInput(f"{what} is {shown}.", f"{subject} must be {expected}.")


def read_keys(kind: type[_Object], value: object, name: str = "") -> _Object:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        # A misspelt key is also a missing one.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    what = f"`{name}`" if name else "The record"
    if not fault["loc"]:
        raise wrong(what, value, "a JSON object")
    key, indices = str(fault["loc"][0]), "".join(f"[{index}]" for index in fault["loc"][1:])
    if key not in kind.model_fields:
        raise BadInput(f"{what} has the unknown key `{key[:60]}`.", suggestion(key, kind.model_fields))
    if fault["type"] == "missing":
        raise BadInput(f"{what} lacks `{key}`.", f"A record looks like {kind.example}")
    path, expected = f"{name}.{key}".removeprefix("."), str(kind.model_fields[key].description)
    raise wrong(f"`{path}{indices}`", fault["input"], expected, f"`{path}`" if indices else "It")


def refuse_later_version(value: object) -> None:
    version = _whole(value.get("version")) if isinstance(value, dict) else None
    if isinstance(version, int) and version > NEWEST_VERSION:
        cause = f"The record has version {version}, and this tileport reads up to version {NEWEST_VERSION}."
        raise BadInput(cause, "Upgrade tileport.")


def _launch(value: object, place: Place | None) -> Launch:
    refuse_later_version(value)
    record = read_keys(_RecordKeys, value)
    args = {name: argument_from_json(value, name) for name, value in record.args.items()}
    read_keys(_HintKeys, record.hints, "hints")
    x, y, z, *_ = *record.grid, 1, 1
    return Launch(record.kernel, (x, y, z), args, dict(record.hints), place, record.guessed, record.source)


def argument_from_json(value: object, name: str) -> Argument:
    if isinstance(value, bool | float):
        return math.nan if math.isnan(value) else value
    if isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise wrong(f"`{name}`", value, "a whole number that fits 64 bits")
        return value
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        if not 1 <= len(value) <= MAX_LIST_ITEMS:
            raise BadInput(f"`{name}` lists {len(value)} arrays.", f"A list holds 1 to {MAX_LIST_ITEMS}.")
        return tuple(array_from_json(item, f"{name}[{index}]") for index, item in enumerate(value))
    if not isinstance(value, dict) or ("float" in value and len(value) > 1):
        kinds = 'a number, true, false, {"float": "inf"}, an array or a list of arrays'
        raise wrong(
            f"`{name}`", value, f"{kinds}; any other value goes in the kernel's name: `kernel({name}=...)`"
        )
    if "float" in value:
        return float(_element(value["float"], f"`{name}.float`", "float64"))
    return array_from_json(value, name)


def array_from_json(value: object, name: str) -> ArraySpec:
    array = read_keys(_ArrayKeys, value, name)
    dtype = canonical_dtype(array.dtype)
    if dtype is None:
        raise BadInput(
            f"`{name}.dtype` is `{array.dtype[:60]}`, which names no element type of a known width.",
            f"Use one of: {', '.join(RECORD_TYPES)}.",
        )
    shape, offset = tuple(array.shape), array.offset
    strides = tuple(array.strides) if "strides" in array.model_fields_set else contiguous_strides(shape)
    if len(strides) != len(shape):
        raise wrong(f"`{name}.strides`", strides, f"a list of {len(shape)}, one for each axis of the shape")
    count = math.prod(shape)
    reach = (
        offset + 1 + sum(max(extent - 1, 0) * stride for extent, stride in zip(shape, strides, strict=True))
    )
    if max(count, reach, *shape, *strides) * item_size(dtype) > MAX_ARRAY_BYTES:
        raise BadInput(
            f"`{name}` is larger than the limit of {MAX_ARRAY_BYTES >> 30} GiB for one array.",
            "Check its shape, strides and offset; they count elements.",
        )
    return ArraySpec(
        dtype, shape, strides, array.buffer, offset, _fill(array.fill, f"{name}.fill", dtype, count)
    )


def _fill(value: Any, name: str, dtype: str, count: int) -> Fill:
    fill = read_keys(_FillKeys, value, name)
    match sorted(value):
        case ["constant"]:
            return Fill(constant=_element(fill.constant, f"`{name}.constant`", dtype))
        case ["data"] if len(fill.data) != count:
            raise wrong(f"`{name}.data`", fill.data, f"a flat list of {count} values, one for each element")
        case ["data"]:
            return Fill(data=tuple(_element(item, f"An item of `{name}.data`", dtype) for item in fill.data))
        case [] | ["range"]:
            return Fill(range=_range(fill.range, f"`{name}.range`", dtype))
        case ["mean", "std"] | ["mean", "range", "std"]:
            mean, std = (float(_element(value[key], f"`{name}.{key}`", "float64")) for key in ("mean", "std"))
            if not math.isfinite(mean) or not 0 <= std < math.inf:
                raise wrong(f"`{name}`", value, "given a finite mean, and a finite std that is not negative")
            return Fill(range=_range(fill.range, f"`{name}.range`", dtype), mean=mean, std=std)
    raise wrong(f"The keys of `{name}`", list(value), "one of: constant; data; range; mean, std and range")


def _range(bounds: list[object], what: str, dtype: str) -> tuple[Number, Number] | None:
    if not bounds:
        return None
    low, high = (_element(bound, f"A bound of {what}", dtype) for bound in bounds)
    if not -math.inf < low <= high < math.inf:
        raise wrong(what, bounds, _RANGE)
    return low, high


def _element(value: object, what: str, dtype: str) -> Number:
    if dtype not in FLOATS:
        limits = integer_limits(dtype)
        if isinstance(whole := _whole(value), int) and limits[0] <= whole <= limits[1]:
            return whole
        raise wrong(what, value, f"a whole number from {limits[0]} to {limits[1]}, to fit {dtype}")
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**308):
        return math.nan if math.isnan(value) else value
    if isinstance(value, str) and value.lower() in _NON_FINITE:
        # One NaN object for all, so that equal records compare equal.
        return math.nan if value.lower() == "nan" else float(value)
    raise wrong(what, value, 'a number, "inf", "-inf" or "nan"')


def _number_buffers(launch: Launch) -> Launch:
    """Gives each array without a buffer number one that no other has."""
    taken = {array.buffer for value in launch.args.values() for array in arrays_in(value)}
    free = (number for number in itertools.count() if number not in taken)

    def numbered(array: ArraySpec) -> ArraySpec:
        return replace(array, buffer=next(free)) if array.buffer == OWN_BUFFER else array

    return map_arrays(launch, numbered)
