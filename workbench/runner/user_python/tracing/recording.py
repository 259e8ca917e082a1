"""The events of one run, and the memory that they speak of."""

import contextlib
import math
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from .watching import WATCH, Stop

# Between the host and the GPU, numbers go one at a time.
MOST_SINGLE_NUMBERS = 64

_MOST_REAL_BYTES = 1 << 28

Number = bool | int | float


@dataclass(eq=False)
class Buffer:
    """An allocation. `unknown` names what made its contents, if there is no event for that."""

    size: int
    process: object
    memory: bytearray | None = None
    # The record's own contents, by offset.
    contents: Callable[[int], Number | None] | None = None
    # A number that the library has wrapped in an array for its own purposes.
    constant: Number | None = None
    unknown: str = ""


class View(NamedTuple):
    buffer: Buffer
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def narrowed(self, axis: int, start: int, length: int) -> "View":
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return self._replace(shape=shape, offset=self.offset + start * self.strides[axis])

    def offsets(self) -> list[int]:
        """Of its elements, in row-major order."""
        offsets = [self.offset]
        for extent, stride in zip(self.shape, self.strides, strict=True):
            offsets = [offset + index * stride for offset in offsets for index in range(extent)]
        return offsets


def applied(op: str, dtype: str, *operands: object) -> dict[str, Any]:
    return {"op": op, "dtype": dtype, "args": operands}


def outside(name: str) -> NoReturn:
    """Ends the run, at something for which there is no event."""
    current().events.append({"op": "outside", "name": name, **WATCH.place(sys._getframe())})
    WATCH.stop(Stop("outside", name))


class Recording:
    """One run. Runs with the same `process` may share arrays.

    With `launch_for_real` the buffers have memory, and each starts as the byte `blank`.
    """

    def __init__(
        self,
        experiment: dict[str, Any],
        process: object,
        launch_for_real: Callable[[dict[str, Any], dict[int, bytearray]], None] | None = None,
    ) -> None:
        self.process, self.launch_for_real, self.is_real = process, launch_for_real, bool(launch_for_real)
        self.events: list[dict[str, Any]] = []
        self.numbers: dict[Buffer, int] = {}
        self.is_muted = False
        self.reads: list[Number] = []
        self._experiment, self._searches = experiment, 0
        self._next_number: int = experiment.get("buffers", 0)
        self._random = random.Random(experiment.get("seed", 0))

    def memory_of(self, buffer: Buffer) -> bytearray:
        if buffer.memory is None:
            if buffer.size > _MOST_REAL_BYTES:
                WATCH.stop(Stop("limit", f"It allocates over {_MOST_REAL_BYTES >> 20} MiB at once."))
            buffer.memory = bytearray([self._experiment["blank"]]) * buffer.size
        return buffer.memory

    def to_json(self, value: Any) -> Any:
        if type(value) is View:
            return self._view_to_json(value)
        if isinstance(value, dict):
            return {key: self.to_json(part) for key, part in value.items()}
        return [self.to_json(part) for part in value] if isinstance(value, tuple | list) else value

    def _view_to_json(self, view: View) -> dict[str, Any]:
        buffer, dtype, shape, strides, offset = view
        if buffer.unknown or buffer.process is not self.process:
            outside(buffer.unknown or "an array that was made before the call")
        if "complex" in dtype or min(strides, default=0) < 0:
            outside("an array of complex numbers" if "complex" in dtype else "a negative stride")
        if buffer not in self.numbers:
            self.numbers[buffer], self._next_number = self._next_number, self._next_number + 1
        number = self.numbers[buffer]
        return {"buffer": number, "dtype": dtype, "shape": shape, "strides": strides, "offset": offset}

    def add(self, op: str, **parts: object) -> dict[str, Any]:
        if len(self.events) >= (most := self._experiment.get("most_events", math.inf)):
            WATCH.stop(Stop("limit", f"It gives the GPU over {most} things to do."))
        event = {"op": op, **self.to_json(parts), **WATCH.place(sys._getframe())}
        self.events.append(event)
        return event

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """For the steps of a function that is one event."""
        self.is_muted = True
        try:
            yield
        finally:
            self.is_muted = False

    def write(self, out: View, value: object) -> None:
        out.buffer.contents = out.buffer.constant = None
        if 0 not in out.shape:
            self.add("write", out=out, value=value)

    def write_numbers(self, out: View, numbers: Callable[[], Sequence[Number]]) -> None:
        if math.prod(out.shape) > MOST_SINGLE_NUMBERS:
            outside(f"a copy of over {MOST_SINGLE_NUMBERS} numbers from the host")
        for offset, number in zip(out.offsets(), numbers(), strict=True):
            self.write(out._replace(shape=(1,) * len(out.shape), offset=offset), number)

    def write_padded(self, out: View, inside: View, before: Sequence[int], value: Number) -> None:
        self.write(out, value)
        for axis, start in enumerate(before):
            out = out.narrowed(axis, start, inside.shape[axis])
        self.write(out, inside)

    def write_joined(self, out: View, parts: Sequence[View], axis: int) -> None:
        start = 0
        for part in (each for each in parts if 0 not in each.shape):
            self.write(out.narrowed(axis, start, part.shape[axis]), part)
            start += part.shape[axis]

    def write_range(self, out: View, start: object, step: object) -> None:
        """Each write doubles the numbers that are there."""
        if not (isinstance(start, int) and isinstance(step, int)):
            outside("a range of floats")
        [count], done = out.shape, 1
        numbers = out._replace(dtype="int64")
        numbers = out if out == numbers else numbers._replace(buffer=Buffer(8 * count, self.process))
        self.write(numbers.narrowed(0, 0, min(count, 1)), start)
        while (more := min(done, count - done)) > 0:
            later = applied("add", "int64", numbers.narrowed(0, 0, more), done * step)
            self.write(numbers.narrowed(0, done, more), later)
            done += more
        if numbers != out:
            self.write(out, numbers)

    def reduce(self, kind: str, out: View, source: View, axes: Sequence[int]) -> None:
        if 0 not in out.shape:
            rank = len(source.shape)
            self.add("reduce", kind=kind, out=out, input=source, axes=sorted(a % rank for a in axes if rank))

    def supplied(self, name: str, args: Sequence[object], out: View) -> None:
        event = self.add("supplied", name=name, args=args, out=out)
        if self.is_real:
            event["data"] = bytes(self.memory_of(out.buffer))

    def choose(self, count: int) -> int:
        choices = self._experiment.get("choices") or [0]
        choice: int = choices[min(self._searches, len(choices) - 1)] % count
        self._searches += 1
        self.add("choice", choice=choice, count=count)
        return choice

    def read(self, view: View, real: Callable[[], Sequence[Number]]) -> list[Number]:
        """Each element, in row-major order."""
        if math.prod(view.shape) > MOST_SINGLE_NUMBERS:
            outside(f"a copy of over {MOST_SINGLE_NUMBERS} numbers to the host")
        kind = bool if view.dtype == "bool" else float if "float" in view.dtype else int
        actual, values = real() if self.is_real else None, []
        for index, offset in enumerate(view.offsets()):
            element = view._replace(shape=(1,) * len(view.shape), offset=offset)
            values.append(kind(actual[index] if actual else self._drawn(element, kind)))
            self.reads.append(values[-1])
            self.add("read", input=element, value=values[-1])
        return values

    def _drawn(self, element: View, kind: type) -> Number:
        forced: list[Number] = self._experiment.get("reads", [])
        if len(self.reads) < len(forced):
            return forced[len(self.reads)]
        if not self._experiment.get("seed"):
            known = element.buffer.contents(element.offset) if element.buffer.contents else None
            return known if known is not None else {bool: False, int: 3, float: 0.5}[kind]
        draw = self._random
        if kind is int:
            most = 127 if "8" in element.dtype else 5000
            return draw.choice(
                [0, 1, 2, draw.randrange(64), draw.randrange(most), -("uint" not in element.dtype)]
            )
        return draw.random() < 0.5 if kind is bool else draw.choice([0, 1, draw.randint(-7, 14) / 4])

    def drawn_count(self, most: int) -> int:
        """For a result whose size depends on data."""
        return self._random.randint(0, most) if self._experiment.get("seed") else most


_current = [Recording({}, object())]


def current() -> Recording:
    return _current[0]


def begin(recording: Recording) -> Recording:
    _current[0] = recording
    return recording
