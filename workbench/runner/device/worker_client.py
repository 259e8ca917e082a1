"""Hands cases and heats to the CuPy worker, and starts a new worker after each that took it down."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

from workbench.base.jobs import Job
from workbench.base.workers import Worker, WorkerEnded, module_command
from workbench.runner.device import worker
from workbench.runner.device.cases import Device, GpuCase, GpuOutcome, Heat, Lap

KERNEL_SECONDS = 30.0
# CuPy compiles its own operations at their first use.
_OTHER_SECONDS = 300.0
_MOST_FAULTS_IN_A_HEAT = 3


class GpuWorker:
    def __init__(self, device: Device, environment: Mapping[str, str], command: Sequence[str] = ()) -> None:
        self.device = device
        self._environment = environment
        self._command = command or module_command(worker.__name__)
        self._child: Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.restart()

    def run(self, case: GpuCase, job: Job | None = None) -> GpuOutcome:
        if case.arch != self.device.arch:
            return GpuOutcome(
                "skipped", f"it was assembled for {case.arch}, but the GPU is {self.device.arch}"
            )
        said = self._ask(case, job)
        return said.get("outcome") or worker.interrupted(said["stage"], said["fault"], said.get("so_far"))

    def race(self, heat: Heat, job: Job | None = None) -> list[Lap] | str:
        """A lap for each entrant, or the reason for none. After an entrant's fault the rest run again."""
        left = list(range(len(heat.entrants)))
        for _ in range(1 + _MOST_FAULTS_IN_A_HEAT):
            said = self._ask(dataclasses.replace(heat, entrants=tuple(heat.entrants[n] for n in left)), job)
            if "outcome" in said:
                by_number = dict(zip(left, said["outcome"], strict=True))
                return [by_number.get(number, Lap(agrees=False)) for number in range(len(heat.entrants))]
            if said["stage"] != "port" or not said.get("entrant"):
                break
            del left[said["entrant"]]
        return f"the GPU could not time the candidates: {said['fault']}"

    def restart(self) -> None:
        """The next request gets a new process."""
        if self._child:
            self._child.stop()
            self._child = None

    def _ask(self, request: GpuCase | Heat, job: Job | None) -> dict[str, Any]:
        """The last value of each field in the worker's replies, which end with `outcome` or `fault`."""
        child = self._child = self._child or Worker(self._command, env=self._environment)
        child.tell(request)
        said: dict[str, Any] = {"stage": "set-up"}
        while "outcome" not in said and "fault" not in said:
            stage = said["stage"]
            seconds = KERNEL_SECONDS if stage in ("original", "port") else _OTHER_SECONDS
            try:
                said |= child.hear(job=job, timeout=seconds)
            except WorkerEnded as ended:
                said["fault"] = f"its process ended with {ended.finished.ending}"
                if ended.finished.timed_out:
                    # An original that takes long is not wrong; it only leaves nothing to compare with.
                    blamed = stage if stage == "port" else "set-up"
                    said |= {"stage": blamed, "fault": f"the {stage} did not finish in {seconds:.0f} s"}
        self.device = dataclasses.replace(self.device, **said.get("device", {}))
        if "fault" in said:
            self.restart()
        return said
