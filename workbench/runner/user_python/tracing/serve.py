"""Answers the tracer's requests. Each experiment gets a line of its own, so a crash loses only that one."""

import base64
import json
import os
import resource
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

from ..execution import ModuleRun
from ..importer import Importer
from ..refusal import Refusal
from ..serve import described_operator, open_link, require_cuda_tile
from ..without_gpu.device import GPU
from .for_cupy import finder
from .library import library_named
from .recording import Recording, begin
from .watching import WATCH

# A drawn extent may reach a list or an array on the host.
_MOST_BYTES = 4 << 30


class _Server:
    def __init__(self) -> None:
        (self._requests, self._replies), self._importer = open_link(), Importer()
        # Folders whose modules ask about the GPU as they are imported, and so are loaded once for each.
        self._by_device: set[str | None] = set()
        self._prepared: set[tuple[ModuleType, str]] = set()

    def serve(self) -> None:
        for line in self._requests:
            request, last = json.loads(line), dict[str, Any]()
            try:
                self._answer(request)
            except Refusal as refusal:
                last["refusal"] = refusal.reply
            self._tell(sources=self._importer.sources(request["files"]), **last)

    def _tell(self, **message: Any) -> None:
        text = json.dumps(message, default=lambda data: base64.b64encode(data).decode())
        self._replies.write(text.encode() + b"\n")
        self._replies.flush()

    def _answer(self, request: dict[str, Any]) -> None:
        require_cuda_tile()
        from . import tile  # needs cuda.tile

        tile.install()
        waiting = request["experiments"][::-1]
        for name in {each["library"] for each in waiting}:
            try:
                library_named(name)
            except ImportError as error:
                advice = 'Name the operator\'s interpreter with --python, or correct "library" in the call.'
                raise Refusal(
                    f"{sys.executable} cannot run a call on {name} arrays: {error}.", advice
                ) from None
        while waiting:
            self._load_and_run(request, waiting)

    def _load_and_run(self, request: dict[str, Any], waiting: list[dict[str, Any]]) -> None:
        """Takes the experiments that one loading of the modules serves."""
        from .experiment import Operator  # needs cuda.tile

        root, name, device = request["root"], request["name"], waiting[-1]["device"]
        variant = tuple(device) if root in self._by_device else None

        def prepare_to_load() -> int:
            GPU.become(*device)
            begin(Recording({}, object()))
            self._tell(loading=True)
            return GPU.questions

        questions = prepare_to_load()

        def question(module: ModuleType, run: ModuleRun | None) -> None:
            nonlocal questions
            if (module, name) not in self._prepared:
                # It finds what is missing many values at a time, where a run stops at the first.
                described_operator(module, run, name)
                self._prepared.add((module, name))
            if GPU.questions > questions and not variant:
                self._by_device.add(root)
                return
            package = sys.modules.get(request["module"].partition(".")[0])
            WATCH.adopt(
                [
                    *request["files"],
                    *(f"{Path(each)}/" for each in vars(package or module).get("__path__", ())),
                ]
            )
            operator = Operator(module, name, set(request["files"]))
            self._tell(defaults=operator.defaults())
            try:
                while waiting and variant in (None, tuple((experiment := waiting[-1])["device"])):
                    GPU.become(*experiment["device"])
                    if "memory" in experiment:
                        memory = experiment | {"memory": _decoded(experiment["memory"])}
                        self._tell(trace=operator.run_for_real(memory, self._launch))
                    else:
                        self._tell(trace=operator.trace(experiment))
                    waiting.pop()
            except BaseException:
                questions = prepare_to_load()
                raise

        self._importer.ask(root, request["module"], question, variant)

    def _launch(self, event: dict[str, Any], buffers: dict[int, bytearray]) -> None:
        self._tell(launch=event, memory=list(buffers.items()))
        for number, data in _decoded(json.loads(self._requests.readline())["memory"]).items():
            buffers[number][:] = data


def _decoded(memory: list[tuple[int, str]]) -> dict[int, bytearray]:
    return {number: bytearray(base64.b64decode(text)) for number, text in memory}


def main() -> None:
    warnings.simplefilter("ignore")
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES if hard < 0 else min(_MOST_BYTES, hard), hard))
    sys.meta_path.insert(0, finder.CupyFinder())
    _Server().serve()
    os._exit(0)
