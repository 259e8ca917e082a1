"""Runs a built operator on calls, and gives what it asked of the device. The other end is `recorder.rs`."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from workbench.base import processes
from workbench.base.jobs import Job
from workbench.base.time_limits import run_limited
from workbench.model.calls import CallArray, CallValue, DtypeValue, Fields, Items
from workbench.model.element_types import RECORD_TYPES
from workbench.model.experiments import Event
from workbench.model.launches import Number
from workbench.runner.rust_answers import read_answers
from workbench.toolchain import glue
from workbench.toolchain.operators.building import OperatorBuild
from workbench.toolchain.operators.signature import Type

_MOST_AXES = 8
_SECONDS, _SECONDS_FOR_EACH = 3.0, 0.005
_MOST_KILOBYTES = 2 << 20


class CannotHold(Exception):
    """A value that a parameter's type has no room for."""


@dataclass(frozen=True)
class Request:
    """One call. `arguments` comes from `spelled`, and `reads` and `supplied` answer the Rust in order.

    New arrays are numbered from `first_buffer`. With `with_glue`, writes and reductions list their launches.
    """

    arguments: str
    capability: tuple[int, int]
    sm_count: int
    choice: int
    reads: Sequence[Number]
    supplied: Sequence[Mapping[str, Any]]
    first_buffer: int
    most_events: int
    with_glue: bool = False


@dataclass(frozen=True)
class Refusal:
    """Why the Rust gave no result: an `OpError` by its variant, a panic, or a run that never ends."""

    kind: Literal["raised", "invalid", "not-ported", "panic", "endless"]
    message: str
    cls: str = ""
    line: int | None = None


@dataclass(frozen=True)
class Recording:
    """What the Rust did, in the terms of the Python's `Trace`. `forward` holds a forward's result, if any."""

    events: Sequence[Event] = ()
    result: Any = None
    forward: Sequence[Any] = ()
    refusal: Refusal | None = None


class Sketch(NamedTuple):
    """A call in brief. Two ports that do just the same have one `digest`. `lines` are those of the events.

    A turn is twice the number of a watch, plus 1 if its test held. A pair is a watch with its two numbers.
    """

    ending: Literal["result", "raised", "invalid", "not-ported", "overflow", "endless"]
    digest: int
    lines: list[int]
    turns: list[int]
    pairs: list[tuple[int, float, float]]
    forward: list[Any]


def spelled(kind: Type, value: CallValue) -> str:
    """The value as the program reads one of this type. Fields go by their Rust names. Raises CannotHold."""
    return " ".join(map(str, _words(kind, value)))


def record(build: OperatorBuild, requests: Sequence[Request], job: Job) -> list[Recording]:
    """A call that hangs or ends the program is the last to get an answer."""
    if not requests:
        return []
    finished = _run(build, [*map(line_of, requests)], job)
    recordings = [_recording(answer, build) for answer in read_answers(finished.stdout_text)]
    if len(recordings) < len(requests):
        said = finished.stderr_text.strip().partition("\n")[0]
        reason = (
            "does not return" if finished.timed_out else f"ends the program with {finished.ending}: {said}"
        )
        recordings.append(Recording(refusal=Refusal("endless", reason)))
    return recordings


def sketch(build: OperatorBuild, lines: Sequence[str], job: Job) -> list[Sketch]:
    """`lines` come from `line_of`. The answers end before a call that hangs or ends the program."""
    return [Sketch(*answer) for answer in read_answers(_run(build, lines, job, "sketch").stdout_text)]


def _run(build: OperatorBuild, lines: Sequence[str], job: Job, *arguments: str) -> processes.Finished:
    assert build.program
    script = f'ulimit -v {_MOST_KILOBYTES} 2> /dev/null; exec "$0" "$@"'
    command, seconds = (
        ["/bin/sh", "-c", script, str(build.program)],
        _SECONDS + _SECONDS_FOR_EACH * len(lines),
    )
    return run_limited(
        [*command, *arguments], seconds, job, build.program.parent, {}, "".join(lines).encode()
    )


def line_of(request: Request) -> str:
    words: list[object] = [*request.capability, request.sm_count, request.choice]
    words += [request.first_buffer, request.most_events, int(request.with_glue), len(request.reads)]
    for value in request.reads:
        words += [_bits(value), int(value) if isinstance(value, int) and _fits(value) else 0]
    words.append(len(request.supplied))
    for view in request.supplied:
        words += _view(0, view["dtype"], view["offset"], view["shape"], view["strides"], False)
    return " ".join([*map(str, words), request.arguments, "\n"])


def _fits(number: int) -> bool:
    return -(2**63) <= number < 2**63


def _bits(number: Number) -> int:
    return int(struct.unpack("q", struct.pack("d", number))[0])


def _view(
    buffer: int, dtype: str, offset: int, shape: Sequence[int], strides: Sequence[int], grad: bool
) -> list[object]:
    if len(shape) > _MOST_AXES or dtype not in RECORD_TYPES or min(strides, default=0) < 0:
        raise CannotHold
    return [buffer, dtype, offset, len(shape), *shape, len(strides), *strides, int(grad)]


def _words(kind: Type, value: CallValue) -> Iterator[object]:
    match kind.kind, value:
        case "option", _:
            yield int(value is not None)
            yield from () if value is None else _words(kind.parts[0], value)
        case "tensor", CallArray() as array:
            yield from _view(
                array.buffer, array.dtype, array.offset, array.shape, array.strides, array.requires_grad
            )
        case "int", int(number) if _fits(number):
            yield int(number)
        case "bool", bool(flag):
            yield int(flag)
        case "float", float(real):
            yield _bits(real)
        case "float", int(number) if not isinstance(number, bool) and abs(number) <= 2**53:
            yield _bits(number)
        case "text", str(text):
            yield f"x{text.encode(errors='replace').hex()}"
        case "dtype", DtypeValue(name) if name in RECORD_TYPES:
            yield name
        case "list", Items(_, items) if kind.length in (None, len(items)):
            yield len(items)
            for item in items:
                yield from _words(kind.parts[0], item)
        case "tuple", Items(_, items) if len(items) == len(kind.parts):
            for part, item in zip(kind.parts, items, strict=True):
                yield from _words(part, item)
        case "struct", Fields(_, values):
            for name, part in zip(kind.fields, kind.parts, strict=True):
                yield from _words(part, values.get(name))
        case _:
            raise CannotHold


def _recording(answer: dict[str, Any], build: OperatorBuild) -> Recording:
    for event in answer["events"]:
        if event["op"] == "launch":
            event["kernel"] = build.kernels[event["kernel"]]
            if own := build.own.get(event["kernel"]):
                # With another count of arguments, the launcher's check says so.
                names = [*own.parameters, *(f"argument {at}" for at in range(len(event["args"])))]
                event["parameters"] = names[: len(event["args"])]
                event["only_read"] = [
                    at for at, is_written in enumerate(own.parameters.values()) if not is_written
                ]
        for launch in event.get("launches", ()):
            launch["kernel"] = glue.KERNELS[launch["kernel"]]
    refusal = Refusal(**answer["refusal"]) if "refusal" in answer else None
    return Recording(answer["events"], answer.get("result"), answer["forward"], refusal)
