"""The GPU that the program is told of, and what its streams, events and graphs have in common."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from .. import journal

SETTINGS: dict[str, Any] = json.loads((journal.FOLDER / "settings.json").read_text())
CUDA_VERSION = 13, 0


@dataclass(frozen=True)
class GpuModel:
    """A common GPU of one architecture. Programs choose their grids and tiles by these numbers."""

    name: str
    multiprocessors: int
    memory_gib: int
    l2_mib: int
    shared_kib: int
    threads_per_multiprocessor: int
    arch: str = ""

    @property
    def capability(self) -> tuple[int, int]:
        return divmod(int(self.arch.removeprefix("sm_")), 10)

    @property
    def memory(self) -> int:
        return self.memory_gib << 30


_MODELS = {
    (8, 0): GpuModel("NVIDIA A100", 108, 80, 40, 164, 2048),
    (8, 6): GpuModel("NVIDIA A10", 72, 24, 6, 100, 1536),
    (8, 9): GpuModel("NVIDIA L40S", 142, 48, 96, 100, 1536),
    (9, 0): GpuModel("NVIDIA H100", 132, 80, 50, 228, 2048),
    (10, 0): GpuModel("NVIDIA B200", 148, 180, 126, 228, 2048),
    (12, 0): GpuModel("NVIDIA GeForce RTX 5090", 170, 32, 96, 100, 1536),
    (12, 1): GpuModel("NVIDIA GB10", 48, 120, 24, 100, 1536),
}


class PretendedGpu:
    """The GPU of the moment. `questions` counts how often it has been looked at."""

    def __init__(self, arch: str) -> None:
        self.questions = 0
        self.become(arch)

    def become(self, arch: str, multiprocessors: int = 0) -> None:
        capability = replace(_MODELS[8, 0], arch=arch).capability
        model = _MODELS[max((each for each in _MODELS if each <= capability), default=(8, 0))]
        self._model = replace(model, arch=arch, multiprocessors=multiprocessors or model.multiprocessors)

    @property
    def model(self) -> GpuModel:
        self.questions += 1
        return self._model


GPU = PretendedGpu(SETTINGS["arch"])


def nothing(*args: object, **keywords: object) -> None:
    """For waits and markers: on the CPU, work is done when its call returns."""


def always(answer: object) -> Callable[..., Any]:
    return lambda *args, **keywords: answer


class Stopwatch:
    """An event: the time at which it was recorded."""

    _recorded = 0.0

    def record(self, stream: object = None) -> None:
        self._recorded = time.perf_counter()

    def elapsed_time(self, end: "Stopwatch") -> float:
        journal.warn("The program timed its work with CUDA events. Those times are the CPU's.")
        return (end._recorded - self._recorded) * 1000


class CurrentStreams(threading.local):
    """The streams that a thread has entered, the current one last."""

    def __init__(self) -> None:
        self.stack: list[Any] = []


class Tape:
    """A CUDA graph: the steps that were put off during its capture."""

    capturing: ClassVar["Tape | None"] = None

    def __init__(self) -> None:
        self.steps: list[Callable[[], object]] = []

    def play(self) -> None:
        for step in self.steps:
            step()
