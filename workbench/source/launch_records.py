"""One launch record to and from its JSON value. Nothing that a record says is ignored."""

import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.base.errors import BadInput, Place
from workbench.model.element_types import FLOATS, RECORD_TYPES, canonical_dtype, integer_limits, item_size
from workbench.model.launches import Argument, ArraySpec, Fill, Grid, Launch, Number, contiguous_strides
from workbench.source.problems import suggestion

VERSION = 1
MAX_RANK = 16
MAX_ARRAY_BYTES = 1 << 38
MAX_LIST_ITEMS = 4096

_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_POWERS_OF_TWO = (1, 2, 4, 8, 16, 32)
_HINT_VALUES = {
    "occupancy": (range(1, 33), "from 1 to 32"),
    "num_ctas": (_POWERS_OF_TWO[:-1], "1, 2, 4, 8 or 16"),
    "num_worker_warps": (_POWERS_OF_TWO, "1, 2, 4, 8, 16 or 32"),
    "opt_level": (range(4), "from 0 to 3"),
}
_NON_FINITE = ("inf", "+inf", "-inf", "nan")
_OWN_BUFFER = -1
_EXAMPLE = '{"kernel": "module:name", "grid": [8], "args": {"x": {"dtype": "float32", "shape": [1024]}}}'


def launch_from_json(value: object, place: Place | None = None) -> Launch:
    try:
        return _launch(value, place)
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
    record["args"] = {name: _argument_to_json(value) for name, value in launch.args.items()}
    return record


def _argument_to_json(value: Argument) -> object:
    if isinstance(value, tuple):
        return [_argument_to_json(item) for item in value]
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


def _wrong(what: str, value: object, expected: str) -> BadInput:
    text = json.dumps(value, default=repr)
    shown = text if len(text) <= 60 else f"{text[:57]}..."
    return BadInput(f"{what} is {shown}.", f"It must be {expected}.")


def _object(value: object, what: str, required: tuple[str, ...], *optional: str) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise _wrong(what, value, "a JSON object")
    for key in value:
        if key not in required + optional:
            raise BadInput(f"{what} has the unknown key `{key[:60]}`.", suggestion(key, required + optional))
    for key in required:
        if key not in value:
            raise BadInput(f"{what} lacks `{key}`.", f"A record looks like {_EXAMPLE}")
    return value


def _integer(value: object, what: str, least: int = 0, most: int = 2**63 - 1) -> int:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    if type(whole) is not int or not least <= whole <= most:
        upper = f" to {most}" if most < 2**63 - 1 else " up"
        raise _wrong(what, value, f"a whole number from {least}{upper}")
    return whole


def _launch(value: object, place: Place | None) -> Launch:
    if isinstance(value, dict) and _integer(value.get("version", VERSION), "`version`", 1) > VERSION:
        raise BadInput(
            f"The record has version {value['version']}, and this tileport reads version {VERSION}.",
            "Upgrade tileport.",
        )
    record = _object(value, "The record", ("kernel", "grid", "args"), "version", "hints", "guessed", "source")
    kernel, source, guessed = record["kernel"], record.get("source"), record.get("guessed", False)
    if not isinstance(kernel, str) or not all(kernel.rpartition(":")) or not kernel.isprintable():
        raise _wrong("`kernel`", kernel, 'a module and a name, such as "ops.softmax:softmax_kernel"')
    if source is not None and not (isinstance(source, str) and source.isprintable()):
        raise _wrong("`source`", source, "the path of the kernel's file")
    if not isinstance(guessed, bool):
        raise _wrong("`guessed`", guessed, "true or false")
    if not isinstance(record["args"], dict) or not all(name.isidentifier() for name in record["args"]):
        raise _wrong("`args`", record["args"], "an object with a value under each parameter's name")
    args = _number_buffers({name: _argument(value, name) for name, value in record["args"].items()})
    return Launch(
        kernel, _grid(record["grid"]), args, _hints(record.get("hints", {})), place, guessed, source
    )


def _grid(value: object) -> Grid:
    if not isinstance(value, list) or not 1 <= len(value) <= 3:
        raise _wrong("`grid`", value, "a list of one to three block counts, such as [8, 1, 1]")
    counts = [*value, 1, 1]
    x, y, z = (_integer(counts[axis], f"`grid[{axis}]`", 1, _GRID_LIMITS[axis]) for axis in range(3))
    return x, y, z


def _hints(value: object) -> dict[str, int]:
    hints = _object(value, "`hints`", (), *_HINT_VALUES)
    for name, number in hints.items():
        allowed, description = _HINT_VALUES[name]
        if type(number) is not int or number not in allowed:
            raise _wrong(f"`hints.{name}`", number, description)
    return dict(hints)


def _argument(value: object, name: str) -> Argument:
    if isinstance(value, bool | float):
        return math.nan if math.isnan(value) else value
    if isinstance(value, int):
        return _integer(value, f"`{name}`", -(2**63), 2**64 - 1)
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        if not 1 <= len(value) <= MAX_LIST_ITEMS:
            raise BadInput(f"`{name}` lists {len(value)} arrays.", f"A list holds 1 to {MAX_LIST_ITEMS}.")
        return tuple(_array(item, f"{name}[{index}]") for index, item in enumerate(value))
    if not isinstance(value, dict):
        kinds = 'a number, true, false, {"float": "inf"}, an array or a list of arrays'
        raise _wrong(
            f"`{name}`", value, f"{kinds}; any other value goes in the kernel's name: `kernel({name}=...)`"
        )
    if "float" in value:
        return float(_element(_object(value, f"`{name}`", ("float",))["float"], f"`{name}.float`", "float64"))
    return _array(value, name)


def _array(value: object, name: str) -> ArraySpec:
    array = _object(value, f"`{name}`", ("dtype", "shape"), "strides", "buffer", "offset", "fill")
    spelling = str(array["dtype"])
    dtype = canonical_dtype(spelling)
    if dtype is None:
        raise BadInput(
            f"`{name}.dtype` is `{spelling[:60]}`, which names no element type of a known width.",
            f"Use one of: {', '.join(RECORD_TYPES)}.",
        )
    shape = _axes(array["shape"], f"{name}.shape")
    strides = _axes(array["strides"], f"{name}.strides") if "strides" in array else contiguous_strides(shape)
    if len(strides) != len(shape):
        raise _wrong(f"`{name}.strides`", strides, f"a list of {len(shape)}, one for each axis of the shape")
    offset = _integer(array.get("offset", 0), f"`{name}.offset`")
    count = math.prod(shape)
    reach = (
        offset + 1 + sum(max(extent - 1, 0) * stride for extent, stride in zip(shape, strides, strict=True))
    )
    if max(count, reach, *shape, *strides) * item_size(dtype) > MAX_ARRAY_BYTES:
        raise BadInput(
            f"`{name}` is larger than the limit of {MAX_ARRAY_BYTES >> 30} GiB for one array.",
            "Check its shape, strides and offset; they count elements.",
        )
    buffer = _integer(array["buffer"], f"`{name}.buffer`") if "buffer" in array else _OWN_BUFFER
    return ArraySpec(dtype, shape, strides, buffer, offset, _fill(array.get("fill", {}), name, dtype, count))


def _axes(value: object, name: str) -> tuple[int, ...]:
    if not isinstance(value, list) or len(value) > MAX_RANK:
        raise _wrong(f"`{name}`", value, f"a list of at most {MAX_RANK} whole numbers")
    return tuple(_integer(item, f"`{name}[{axis}]`") for axis, item in enumerate(value))


def _fill(value: object, array: str, dtype: str, count: int) -> Fill:
    name = f"{array}.fill"
    fill = _object(value, f"`{name}`", (), "constant", "data", "range", "mean", "std")
    if (("constant" in fill or "data" in fill) and len(fill) > 1) or ("mean" in fill) != ("std" in fill):
        raise _wrong(
            f"The keys of `{name}`", list(fill), "one of: constant; data; range; mean, std and range"
        )
    if "constant" in fill:
        return Fill(constant=_element(fill["constant"], f"`{name}.constant`", dtype))
    if "data" in fill:
        data = fill["data"]
        if not isinstance(data, list) or len(data) != count:
            raise _wrong(f"`{name}.data`", data, f"a flat list of {count} values, one for each element")
        return Fill(data=tuple(_element(item, f"An item of `{name}.data`", dtype) for item in data))
    bounds = _range(fill["range"], f"`{name}.range`", dtype) if "range" in fill else None
    if "mean" not in fill:
        return Fill(range=bounds)
    mean, std = (float(_element(fill[key], f"`{name}.{key}`", "float64")) for key in ("mean", "std"))
    if not math.isfinite(mean) or not 0 <= std < math.inf:
        raise _wrong(f"`{name}`", fill, "given a finite mean, and a finite std that is not negative")
    return Fill(range=bounds, mean=mean, std=std)


def _range(value: object, what: str, dtype: str) -> tuple[Number, Number]:
    if isinstance(value, list) and len(value) == 2:
        low, high = (_element(bound, f"A bound of {what}", dtype) for bound in value)
        if -math.inf < low <= high < math.inf:
            return low, high
    raise _wrong(what, value, "two finite numbers, the lower one first")


def _element(value: object, what: str, dtype: str) -> Number:
    if dtype not in FLOATS:
        limits = integer_limits(dtype)
        if isinstance(value, bool):
            return value
        whole = int(value) if isinstance(value, float) and value.is_integer() else value
        if isinstance(whole, int) and limits[0] <= whole <= limits[1]:
            return whole
        raise _wrong(what, value, f"a whole number from {limits[0]} to {limits[1]}, to fit {dtype}")
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**308):
        return math.nan if math.isnan(value) else value
    if isinstance(value, str) and value.lower() in _NON_FINITE:
        # One NaN object for all, so that equal records compare equal.
        return math.nan if value.lower() == "nan" else float(value)
    raise _wrong(what, value, 'a number, "inf", "-inf" or "nan"')


def _number_buffers(args: Mapping[str, Argument]) -> dict[str, Argument]:
    """Gives each array without a buffer number one that no other has."""
    items = [item for value in args.values() for item in (value if isinstance(value, tuple) else (value,))]
    taken = {item.buffer for item in items if isinstance(item, ArraySpec)}
    free = (number for number in itertools.count() if number not in taken)

    def numbered(array: ArraySpec) -> ArraySpec:
        return replace(array, buffer=next(free)) if array.buffer == _OWN_BUFFER else array

    result = dict(args)
    for name, value in args.items():
        if isinstance(value, ArraySpec):
            result[name] = numbered(value)
        elif isinstance(value, tuple):
            result[name] = tuple(map(numbered, value))
    return result
