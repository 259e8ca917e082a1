"""A call's record, made into the arguments of its operator."""

import functools
import inspect
from typing import Any, NoReturn

from ..operators.values import object_of
from ..unknowns import PROTOCOLS
from .library import Library
from .recording import Buffer, Number, Recording, View, outside
from .watching import WATCH, Stop


class _Foreign:
    """An argument that the record could not hold. It can only be passed on."""

    def __init__(self, description: str) -> None:
        vars(self)["description"] = description

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(self)


def _refuse(value: _Foreign, *_: object, **__: object) -> NoReturn:
    outside(f"the use of {vars(value)['description']}, which a record cannot hold")


for _name in PROTOCOLS:
    setattr(_Foreign, _name, _refuse)


class Inputs:
    """The maker of one run's arguments. `memory` has the bytes of their buffers, in a run on real numbers."""

    def __init__(self, library: Library, recording: Recording, memory: dict[int, bytearray]) -> None:
        self._library, self._recording, self._memory = library, recording, memory
        self._buffers: dict[int, Buffer] = {}

    def bound(self, signature: inspect.Signature, records: dict[str, Any]) -> inspect.BoundArguments:
        bound, values = signature.bind_partial(), {name: self.value(each) for name, each in records.items()}
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                bound.arguments[name], values = values, {}
            elif name in values:
                bound.arguments[name] = values.pop(name)
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
                WATCH.stop(Stop("unfit", f"The call gives no value for `{name}`."))
        if values:
            WATCH.stop(Stop("unfit", f"There is no parameter `{next(iter(values))}`."))
        return bound

    def value(self, record: Any) -> Any:
        if not isinstance(record, dict):
            return [self.value(each) for each in record] if isinstance(record, list) else record
        if "shape" in record:
            return self._array(record)
        if "object" in record:
            return object_of(record["object"], {name: self.value(v) for name, v in record["fields"].items()})
        [(kind, content)] = record.items()
        if kind == "dict":
            return {name: self.value(each) for name, each in content.items()}
        makers: dict[str, Any] = {
            **{"float": float, "foreign": _Foreign, "tuple": lambda items: tuple(self.value(items))},
            **{"size": self._library.size, "gpu": self._library.ambient},
            "element_type": self._library.element_type,
        }
        return makers[kind](content)

    def like(self, model: View) -> Any:
        """A new contiguous array."""
        strides, step = [], 1
        for extent in reversed(model.shape):
            strides.append(step)
            step *= max(extent, 1)
        buffer = Buffer(step * self._library.item_bytes(model.dtype), self._recording.process)
        return self._library.array(View(buffer, model.dtype, model.shape, tuple(strides[::-1]), 0), False)

    def _array(self, record: dict[str, Any]) -> Any:
        number, shape, strides = record["buffer"], tuple(record["shape"]), tuple(record["strides"])
        if number not in self._buffers:
            self._buffers[number] = Buffer(0, self._recording.process, self._memory.get(number))
            self._recording.numbers[self._buffers[number]] = number
        view = View(self._buffers[number], record["dtype"], shape, strides, record["offset"])
        reach = view.offset + 1 + sum(max(n - 1, 0) * step for n, step in zip(shape, strides, strict=True))
        view.buffer.size = max(view.buffer.size, reach * self._library.item_bytes(view.dtype))
        if "fill" in record:
            view.buffer.contents = functools.partial(_element, view, record["fill"])
        return self._library.array(view, record.get("requires_grad", False))


def _element(view: View, fill: dict[str, Any], offset: int) -> Number | None:
    value = fill.get("constant")
    if "data" in fill:
        value = dict(zip(view.offsets(), fill["data"], strict=True)).get(offset)
    return None if isinstance(value, str) else value
