"""The process that carries out a program's launches when there is no GPU.

`runner/user_python/without_gpu/launcher.py` asks. The arrays' memory comes and goes in a file.
"""

import base64
import contextlib
import hashlib
import json
import math
import mmap
import os
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from workbench.base.errors import TileportError
from workbench.base.workers import Parent
from workbench.intake.capture.progress import ProgressFile
from workbench.model.element_types import item_size
from workbench.model.facts import Parameter
from workbench.model.launches import Argument, ArraySpec
from workbench.model.programs import Program
from workbench.model.sharing import arrays_in
from workbench.runner.numbers.seeded_data import span
from workbench.source.signature import specialise_arguments
from workbench.tileir.dtypes import Array, numpy_dtype
from workbench.tileir.errors import OutOfTime, OutOfWork
from workbench.tileir.inputs import Inputs
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.outcome import RunOutcome
from workbench.tileir.state import Limits

_KEPT_LAUNCHES = 64
_KEPT_ELEMENTS = 1 << 23


class _TooLarge(Exception):
    """A launch that needs about `factor` times what is allowed."""

    def __init__(self, factor: float) -> None:
        self.factor = factor


@dataclass
class _Prepared:
    """A launch but for its arrays' contents, with what its last run showed."""

    kernel: str
    interpreter: Interpreter
    args: Mapping[str, Argument]
    skip: dict[str, Any] = field(default_factory=dict)
    # A digest of what it read, and its outcome. A program that times a kernel repeats one launch many times.
    last: tuple[bytes, RunOutcome] | None = None

    @property
    def kept_elements(self) -> int:
        return sum(each.elements.size for each in self.last[1].writes.values()) if self.last else 0

    def buffer_sizes(self) -> dict[int, int]:
        sizes: dict[int, int] = {}
        for spec in (spec for value in self.args.values() for spec in arrays_in(value)):
            sizes[spec.buffer] = max(sizes.get(spec.buffer, 0), span(spec)[1] * item_size(spec.dtype))
        return sizes


class LaunchServer:
    """The answers to one process. A launch is specialised, compiled there, prepared, and then run."""

    def __init__(self, folder: Path, memory_descriptor: int) -> None:
        self._settings = json.loads((folder / "settings.json").read_text())
        self._descriptor = memory_descriptor
        self._progress = ProgressFile(folder)
        # The latest is last.
        self._launches: dict[Hashable, _Prepared] = {}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["action"] == "specialise":
            try:
                return {"constraints": specialise_arguments(*_arguments(request))[0]}
            except TileportError as error:
                return {"error": error.cause}
        try:
            answer = self._prepare(request) if request["action"] == "prepare" else self._run(request)
        except TileportError as error:
            answer = {"skipped": error.cause.rstrip(".")}
        except Exception as error:
            answer = {"skipped": f"tileport's interpreter failed with {error!r}"}
        self._progress.finished(ran="hazards" in answer)
        return answer

    def _prepare(self, request: dict[str, Any]) -> dict[str, Any]:
        key = json.dumps(request)
        launch = self._launches.pop(key, None)
        if launch is None:
            parameters, args = _arguments(request)
            bytecode, bindings = (
                base64.b64decode(request["bytecode"]),
                specialise_arguments(parameters, args)[1],
            )
            program = Program(bytecode, request["symbol"], tuple(request["grid"]), bindings)
            launch = _Prepared(request["kernel"], Interpreter(program), args)
            if (factor := sum(launch.buffer_sizes().values()) / self._settings["most_bytes"]) > 1:
                launch.skip = self._too_large(factor)
        kept = self._launches
        while (
            len(kept) >= _KEPT_LAUNCHES or sum(each.kept_elements for each in kept.values()) > _KEPT_ELEMENTS
        ):
            del kept[next(iter(kept))]
        kept[key] = launch
        return {"written": sorted(launch.interpreter.written_arrays), **launch.skip}

    def _run(self, request: dict[str, Any]) -> dict[str, Any]:
        launch = next(reversed(self._launches.values()))
        # An empty array lies past what was copied in, and a launch may have none at all.
        os.ftruncate(self._descriptor, request["size"] + 1)
        memory = np.frombuffer(mmap.mmap(self._descriptor, 0), np.uint8)
        buffers: dict[int, Array] = {}
        inputs = Inputs(launch.args, lambda number, elements: buffers[number].take(elements))
        for number, size in launch.buffer_sizes().items():
            start = request["starts"][number]
            buffers[number] = memory[start : start + size].view(numpy_dtype(inputs.dtypes[number]))
        digest = hashlib.sha256()
        for number in sorted({n for name in launch.interpreter.read_arrays for n in inputs.buffers_of(name)}):
            digest.update(buffers[number].view(np.uint8).data)
        if not launch.last or launch.last[0] != digest.digest():
            try:
                launch.last = digest.digest(), self._interpret(launch, inputs)
            except _TooLarge as large:
                launch.skip = self._too_large(large.factor)
            except OutOfWork:
                launch.skip = self._too_large(2)
            except OutOfTime:
                launch.skip = {"skipped": "it has more blocks, or writes more, than the interpreter can hold"}
        if launch.skip or not launch.last:
            return launch.skip
        outcome = launch.last[1]
        if failed := next((each for each in outcome.hazards if each.kind == "assert"), None):
            return {"error": str(failed)}
        for number, writes in outcome.writes.items():
            buffers[number][writes.elements] = writes.values
        return {"hazards": [[str(each.place or launch.kernel), each.message] for each in outcome.hazards]}

    def _interpret(self, launch: _Prepared, inputs: Inputs) -> RunOutcome:
        most, count = self._settings["most_work"], launch.interpreter.block_count

        def watch(done: int, work: int) -> None:
            self._progress.running(launch.kernel, done / count)
            # The first blocks may be the heavy ones, as in causal attention, so the estimate must be clear.
            if work > most / 32 and (expected := work * count / done) > 2 * most:
                raise _TooLarge(expected / most)

        return launch.interpreter.run(inputs, limits=Limits(math.inf, most), on_batch=watch)

    def _too_large(self, factor: float) -> dict[str, Any]:
        effort = math.ceil(1.25 * factor * self._settings["effort"])
        return {"skipped": "it is too large for the CPU", "effort": effort}


def _arguments(request: dict[str, Any]) -> tuple[list[Parameter], dict[str, Argument]]:
    parameters = [Parameter(**each) for each in request["parameters"]]
    return parameters, {name: _argument(value) for name, value in request["args"].items()}


def _argument(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_argument, value))
    if isinstance(value, dict) and "float" in value:
        return float(value["float"])
    if isinstance(value, dict):
        return ArraySpec(
            value["dtype"], tuple(value["shape"]), tuple(value["strides"]), value["buffer"], value["offset"]
        )
    return value


def main() -> None:
    parent, server = Parent(plain=True), LaunchServer(Path(sys.argv[1]), int(sys.argv[2]))
    with contextlib.suppress(BrokenPipeError):
        for request in parent:
            parent.tell(server.answer(request))
