"""Hands cases to the CuPy worker one by one, and starts a new worker after each that took it down."""

import dataclasses
import json
import pickle
from collections.abc import Mapping, Sequence
from typing import Self

from workbench import processes
from workbench.gpu import worker
from workbench.gpu.cases import Device, GpuCase, Outcome
from workbench.gpu.driver import child_command
from workbench.jobs import Job

KERNEL_SECONDS = 30.0
# CuPy compiles its own operations at their first use.
_OTHER_SECONDS = 300.0


class Session:
    def __init__(self, device: Device, environment: Mapping[str, str], command: Sequence[str] = ()) -> None:
        self.device = device
        self._environment = environment
        self._command = command or child_command(worker.__name__)
        self._child: processes.Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def run(self, case: GpuCase, job: Job | None = None) -> Outcome:
        if case.arch != self.device.arch:
            return Outcome("skipped", f"it was assembled for {case.arch}, but the GPU is {self.device.arch}")
        self._child = self._child or processes.Child(self._command, env=self._environment)
        self._child.send(pickle.dumps(case))
        stage, so_far = "set-up", None
        while True:
            seconds = KERNEL_SECONDS if stage in ("original", "port") else _OTHER_SECONDS
            try:
                line = self._child.read_line(job=job, timeout=seconds)
            except TimeoutError:
                self._stop()
                # An original that takes long is not wrong; it only leaves nothing to compare with.
                blamed = stage if stage == "port" else "set-up"
                return worker.interrupted(blamed, f"the {stage} did not finish in {seconds:.0f} s", so_far)
            if line is None:
                ending = self._child.stop().ending
                self._child = None
                return worker.interrupted(stage, f"its process ended with {ending}", so_far)
            reply = json.loads(line)
            stage = reply.get("stage", stage)
            if "so_far" in reply:
                so_far = Outcome.from_json(reply["so_far"])
            if "device" in reply:
                self.device = dataclasses.replace(self.device, **reply["device"])
            if "outcome" in reply:
                if reply.get("ended"):
                    self._stop()
                return Outcome.from_json(reply["outcome"])

    def _stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None
