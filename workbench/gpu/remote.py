"""A GPU behind a command prefix such as `srun --gpus 1` or `ssh HOST`: each request is a bundle in a pipe.

ssh hands its words to a shell and srun does not, so no word may need quoting. The command therefore ends
in `python3 -`, and the bundle and its options are inside the script on standard input.
"""

import base64
import dataclasses
import functools
import shlex
import threading
from collections.abc import Callable, Sequence

from workbench.base import processes
from workbench.base.errors import BadInput, Place, ToolchainError
from workbench.base.jobs import Job
from workbench.gpu import launcher_tests
from workbench.gpu.bundle import Operators, Tuning, pack
from workbench.gpu.results import StoredResults, parse_results
from workbench.runner.device.cases import Device, GpuCase, GpuOutcome, GpuWork
from workbench.runner.device.operator_runs import OperatorCase
from workbench.runner.library import Library
from workbench.runner.tuning.candidates import Searched, Space
from workbench.toolchain.toolchain import Toolchain

# A login script or a scheduler may print too.
_MARK = b"tileport-results:"
_SCRIPT = """import base64, os, subprocess, sys, tempfile
with tempfile.TemporaryDirectory(prefix="tileport-") as folder:
    bundle, results = os.path.join(folder, "work.pyz"), os.path.join(folder, "results.json")
    with open(bundle, "wb") as file:
        file.write(base64.b64decode({bundle!r}))
    status = subprocess.call([sys.executable, bundle, "-o", results] + {options!r}, stdout=2)
    if status not in (0, 1) or not os.path.exists(results):
        sys.exit(status or 1)
    with open(results, "rb") as file:
        sys.stdout.buffer.write(b"\\n" + {mark!r} + base64.b64encode(file.read()) + b"\\n")
"""


class RemoteGpu:
    def __init__(
        self, command: Sequence[str], index: int | None, device: Device, has_assembler: bool
    ) -> None:
        self.device, self.has_assembler = device, has_assembler
        self._command, self._index = command, index
        self._one_at_a_time = threading.Lock()

    def compare(self, cases: Sequence[GpuCase], job: Job | None = None) -> list[GpuOutcome]:
        job = job or Job()
        found = self._ask(pack([GpuWork("port", "", tuple(cases))], None, Toolchain(), _quiet(job)), job)
        return [GpuOutcome("skipped", found)] * len(cases) if isinstance(found, str) else found.compare(cases)

    def launcher(
        self, rust: str, cases: Sequence[GpuCase], toolchain: Toolchain, job: Job | None = None
    ) -> list[GpuOutcome]:
        job, work = job or Job(), GpuWork("port", rust, tuple(cases))
        tests = launcher_tests.generate(work, toolchain, job)
        if not tests.count:
            return [GpuOutcome("skipped", reason or "") for reason in tests.left_out]
        found = self._ask(pack([work], [tests], toolchain, _quiet(job), compare=False), job)
        if isinstance(found, str):
            return [GpuOutcome("skipped", found)] * len(cases)
        return found.launcher(rust, cases, toolchain)

    def operator(
        self,
        cases: Sequence[OperatorCase],
        library: Callable[[], Library],
        python: str,
        toolchain: Toolchain,
        job: Job,
    ) -> list[GpuOutcome]:
        operators = Operators([cases], library())
        found = self._ask(pack([], None, toolchain, _quiet(job), operators=operators), job)
        if isinstance(found, str):
            return [GpuOutcome("skipped", found)] * len(cases)
        return found.operator(cases, library, python, toolchain, job)

    def tune(self, spaces: Sequence[Space], seconds: float, job: Job) -> list[Searched]:
        found = self._ask(pack([], None, Toolchain(), _quiet(job), Tuning(spaces, seconds)), job)
        if isinstance(found, str):
            return [Searched(0, None, found)] * len(spaces)
        other = Searched(0, None, f"the prefix now leads to a GPU of {found.device.arch}")
        return [found.searched.get(space.case.key, other) for space in spaces]

    def _ask(self, bundle: bytes, job: Job) -> StoredResults | str:
        while not self._one_at_a_time.acquire(timeout=0.1):
            job.raise_if_cancelled()
        try:
            found = _pipe(self._command, self._index, bundle, job)
        finally:
            self._one_at_a_time.release()
        if not isinstance(found, str) and found.device.arch == self.device.arch:
            measured = {name: value for name, value in vars(found.device).items() if value is not None}
            self.device = dataclasses.replace(self.device, **measured)
        return found


_finding = threading.Lock()


def find_behind(command: tuple[str, ...], index: int | None) -> RemoteGpu | str:
    """`command` starts a Python on the GPU host. It is asked once what it has."""
    with _finding:
        return _find_behind(command, index)


@functools.cache
def _find_behind(command: tuple[str, ...], index: int | None) -> RemoteGpu | str:
    found = _pipe(command, index, pack([], None, Toolchain(), Job()), Job())
    return found if isinstance(found, str) else RemoteGpu(command, index, found.device, found.has_assembler)


def _quiet(job: Job) -> Job:
    return Job(stop=job.stop)


def _pipe(command: Sequence[str], index: int | None, bundle: bytes, job: Job) -> StoredResults | str:
    """There is no time limit: a scheduler's queue may be long, and the bundle has limits of its own."""
    options = [] if index is None else ["--gpu", str(index)]
    script = _SCRIPT.format(bundle=base64.b64encode(bundle), options=options, mark=_MARK)
    name = f"`{shlex.join(command)}`"

    def relay(line: str) -> None:
        if not line.startswith(("gpu: ", "launcher: ", "operators: ", "Ran on ", "  tileport ")):
            job.say("gpu", line)

    try:
        finished = processes.run([*command, "-"], job=job, input=script.encode(), on_stderr=relay)
        for line in finished.stdout.splitlines():
            if _MARK in line:
                return parse_results(base64.b64decode(line.partition(_MARK)[2]), Place(name))
    except ToolchainError as error:
        return f"the prefix does not run ({error.cause.removesuffix('.')})"
    except (BadInput, ValueError):
        return f"the results came back damaged from {name}"
    last_words = " ".join(finished.stderr_text.strip().splitlines()[-2:]).removesuffix(".")
    return f"{name} ended with {finished.ending} and gave no results" + f": {last_words}" * bool(last_words)
