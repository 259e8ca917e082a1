"""The results file that a bundle writes, read back as if it were the GPU."""

import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workbench.base.errors import BadInput, Place
from workbench.base.jobs import Job
from workbench.gpu import launcher_tests
from workbench.runner.bundle_main import RESULTS_FORMAT, RESULTS_VERSION
from workbench.runner.device.cases import Device, GpuCase, GpuOutcome
from workbench.runner.device.operator_runs import OperatorCase
from workbench.runner.library import Library
from workbench.runner.tuning.candidates import Searched
from workbench.toolchain.toolchain import Toolchain

_MOST_BYTES = 256 << 20
_MISSING = GpuOutcome("skipped", "the results file has nothing on this code and launch; make a new bundle")
_RUN_AGAIN = "Give the file that `python BUNDLE` wrote on the GPU host."


@dataclass(frozen=True)
class StoredResults:
    device: Device
    compared: Mapping[str, GpuOutcome]
    launched: Mapping[str, GpuOutcome]
    searched: Mapping[str, Searched] = field(default_factory=dict)
    has_assembler: bool = False
    called: Mapping[str, GpuOutcome] = field(default_factory=dict)

    def compare(self, cases: Sequence[GpuCase], job: Job | None = None) -> list[GpuOutcome]:
        return [self.compared.get(case.key, _MISSING) for case in cases]

    def launcher(
        self, rust: str, cases: Sequence[GpuCase], toolchain: Toolchain, job: Job | None = None
    ) -> list[GpuOutcome]:
        return [
            GpuOutcome("skipped", reason)
            if (reason := launcher_tests.reason_to_leave_out(case))
            else self.launched.get(launcher_tests.key(rust, case), _MISSING)
            for case in cases
        ]

    def operator(
        self,
        cases: Sequence[OperatorCase],
        library: Callable[[], Library],
        python: str,
        toolchain: Toolchain,
        job: Job,
    ) -> list[GpuOutcome]:
        return [self.called.get(case.key, _MISSING) for case in cases]


def read_results(path: Path) -> StoredResults:
    try:
        status = path.stat()
        if status.st_size > _MOST_BYTES:
            raise BadInput("It is too large to be a results file.", _RUN_AGAIN, Place(str(path)))
        return _read(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise BadInput(f"Cannot read it: {error.strerror}.", _RUN_AGAIN, Place(str(path))) from error


@functools.lru_cache(maxsize=2)
def _read(path: Path, _modified: int, _size: int) -> StoredResults:
    return parse_results(path.read_bytes(), Place(str(path)))


def parse_results(text: bytes, place: Place) -> StoredResults:
    try:
        record = json.loads(text)
        if record["format"] != RESULTS_FORMAT:
            raise ValueError
        if record["version"] > RESULTS_VERSION:
            cause = f"These results have version {record['version']}; this tileport reads {RESULTS_VERSION}."
            raise BadInput(cause, "Upgrade tileport.", place)
        compared, launched, called = (
            {key: GpuOutcome.from_json(outcome) for key, outcome in outcomes.items()}
            for outcomes in (record["gpu"], record["launcher"], record.get("operators", {}))
        )
        searched = {key: Searched.from_json(each) for key, each in record.get("tuning", {}).items()}
        device = Device(**record["device"])
        if not re.fullmatch(r"sm_\d+", device.arch):
            raise ValueError
        return StoredResults(device, compared, launched, searched, bool(record.get("assembler")), called)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput("It is not a results file, or it is damaged.", _RUN_AGAIN, place) from error
