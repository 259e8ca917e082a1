"""What `python BUNDLE` runs on the GPU host."""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import lzma
import math
import os
import pickle
import shutil
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, Place, TileportError, ToolchainError
from workbench.base.files import write_atomically
from workbench.base.jobs import Event, Job, Progress
from workbench.runner.device import driver, launcher_runs
from workbench.runner.device.cases import Device, GpuOutcome
from workbench.runner.device.operator_runs import OperatorCase, run_operators
from workbench.runner.device.worker_client import GpuWorker
from workbench.runner.library import Library, Site, run_with_ports
from workbench.runner.tileiras import is_the_pinned_one
from workbench.runner.tuning.candidates import Searched, Space
from workbench.runner.tuning.search import search
from workbench.runner.wheels import ASSEMBLER_VERSION, INSTALL_ASSEMBLER, assembler, assembler_environment

RESULTS_FORMAT = "tileport-results"
RESULTS_VERSION = 2

_MOST_TEST_PROGRAMS = 8
_OPERATORS = "operators.xz"
_NO_ASSEMBLER = (
    f"the GPU host has no assembler {ASSEMBLER_VERSION}; there, `{INSTALL_ASSEMBLER}` or use --assembler"
)


class BundleRun:
    """One run of a bundle. It keeps its results so far on disk, so that one cut short loses little."""

    def __init__(
        self, bundle: zipfile.ZipFile, device: Device, output: Path, tileiras: Path | None = None
    ) -> None:
        self.bundle, self.device, self.output, self.tileiras = bundle, device, output, tileiras
        self.manifest = json.loads(bundle.read("manifest.json"))
        self.kernels: list[dict[str, Any]] = self.manifest["kernels"]
        self.searched: dict[str, Searched] = {}
        self.outcomes: dict[str, dict[str, GpuOutcome]] = {"gpu": {}, "launcher": {}}
        self.save()

    def compare(self, environment: Mapping[str, str]) -> None:
        with GpuWorker(self.device, environment) as session:
            for number, kernel in enumerate(self.kernels):
                if not kernel["gpu"]:
                    continue
                outcomes = [session.run(case) for case in self._unpacked(f"cases/{number}.xz")]
                self.device = session.device
                self._record("gpu", kernel["name"], kernel["gpu"], outcomes)

    def test_launchers(self, environment: Mapping[str, str]) -> None:
        wanted = [kernel for kernel in self.kernels if kernel["launcher"]]
        if self.tileiras is None:
            print(f"launcher: skipped, since {_NO_ASSEMBLER}", file=sys.stderr)
            keys = (key for kernel in wanted for key in kernel["launcher"])
            self.outcomes["launcher"] = dict.fromkeys(keys, GpuOutcome("skipped", _NO_ASSEMBLER))
            return
        environment, job = assembler_environment(self.tileiras, environment), Job()
        # Most of a test is compiling, so several run at once. Nothing else is timed meanwhile.
        workers = min(_MOST_TEST_PROGRAMS, max(1, len(os.sched_getaffinity(0)) // 2))
        with tempfile.TemporaryDirectory(prefix="tileport-") as folder, ThreadPoolExecutor(workers) as pool:
            program = Path(folder) / "launcher-tests"
            write_atomically(program, lzma.decompress(self.bundle.read("launcher-tests.xz")), mode=0o700)

            def test(number: int) -> list[GpuOutcome]:
                count = len(wanted[number]["launcher"])
                return launcher_runs.run_tests(program, number, count, environment, job)

            try:
                for kernel, outcomes in zip(wanted, pool.map(test, range(len(wanted))), strict=True):
                    self._record("launcher", kernel["name"], kernel["launcher"], outcomes)
            finally:
                job.cancel()

    def call_operators(self, environment: Mapping[str, str]) -> None:
        self.outcomes["operators"] = {}
        with _operators_in(self.bundle, self.tileiras) as (work, library, site):
            if site is None:
                found: Iterable[tuple[int, list[GpuOutcome]]] = [
                    (at, [GpuOutcome("skipped", _NO_ASSEMBLER)] * len(cases)) for at, cases in enumerate(work)
                ]
            else:
                found = run_operators(work, library, site, sys.executable, environment, Job())
            for at, outcomes in found:
                self._record(
                    "operators", work[at][0].call.operator, [case.key for case in work[at]], outcomes
                )

    def tune(self, environment: Mapping[str, str], seconds: float | None) -> None:
        """Leaves out the launches that did not pass here."""
        spaces: list[Space] = [
            self._unpacked(f"spaces/{number}.xz") for number in range(self.manifest["spaces"])
        ]
        spaces = [
            space
            for space in spaces
            if space.case.arch == self.device.arch
            and self.outcomes["gpu"].get(space.case.key, GpuOutcome("passed")).state == "passed"
        ]
        seconds, tileiras = seconds or self.manifest["tune_seconds"], self.tileiras
        way = "" if tileiras else "; without an assembler, only among the bundle's cubins"
        print(f"tune: searching for up to {seconds * len(spaces):.0f} s{way}", file=sys.stderr)
        with GpuWorker(self.device, environment) as session:
            found = search(spaces, seconds, session, tileiras, Job(_show_patience))
            for space, searched in zip(spaces, found, strict=True):
                if not tileiras and not space.cubins:
                    searched = dataclasses.replace(searched, message=_NO_ASSEMBLER)
                self.searched[space.case.key] = searched
                if winner := searched.winner:
                    # There the port that is rebuilt from the diff finds it, if it is the same code.
                    self.outcomes["gpu"][winner.key] = GpuOutcome(
                        "passed", "", winner.bit_equal, None, winner.timing
                    )
                self.save()
                gain = f"gain {winner.gain.median:.3f}" if winner else "no gain"
                notes = filter(None, [f"{searched.tried} tried", gain, searched.message])
                print(f"tune: {space.kernel}:", "; ".join(notes), file=sys.stderr)

    def save(self) -> None:
        record = {
            "format": RESULTS_FORMAT,
            "version": RESULTS_VERSION,
            "device": dataclasses.asdict(self.device),
            "assembler": self.tileiras is not None,
            "tuning": {key: searched.to_json() for key, searched in self.searched.items()},
            **{
                check: {key: outcome.to_json() for key, outcome in outcomes.items()}
                for check, outcomes in self.outcomes.items()
            },
        }
        try:
            write_atomically(self.output, json.dumps(record).encode())
        except OSError as error:
            cause = f"Cannot write the results: {error.strerror}."
            raise BadInput(cause, "Name another file with -o.", Place(str(self.output))) from error

    def _unpacked(self, name: str) -> Any:
        return pickle.loads(lzma.decompress(self.bundle.read(name)))

    def _record(self, check: str, kernel: str, keys: list[str], outcomes: list[GpuOutcome]) -> None:
        for key, outcome in zip(keys, outcomes, strict=True):
            # Equal cases share a key; only one of them may have been timed.
            known = self.outcomes[check].get(key)
            if known is None or outcome.timing or outcome.state == "failed":
                self.outcomes[check][key] = outcome
        self.save()
        speeds = [f"speedup {each.timing.speedup.median:.3f}" for each in outcomes if each.timing]
        notes = list(dict.fromkeys(each.message for each in outcomes if each.message))[:1]
        print(f"{check}: {kernel}:", "; ".join([_tally(outcomes), *speeds, *notes]), file=sys.stderr)


@contextlib.contextmanager
def _operators_in(
    bundle: zipfile.ZipFile, tileiras: Path | None
) -> Iterator[tuple[Sequence[Sequence[OperatorCase]], Library, Site | None]]:
    """Without an assembler there is no site at which the library can run."""
    work, library, worker = pickle.loads(lzma.decompress(bundle.read(_OPERATORS)))
    with tempfile.TemporaryDirectory(prefix="tileport-") as folder:
        for path, data in worker.items():
            write_atomically(Path(folder, "worker", path), data)
        yield work, library, Site(Path(folder), tileiras, Path(folder, "worker")) if tileiras else None


def _run_command(path: Path, options: argparse.Namespace) -> int:
    """As `tileport run`."""
    with zipfile.ZipFile(path) as bundle:
        if _OPERATORS not in bundle.namelist():
            advice = "Make one from a workspace in which an operator has passed, without --kernel."
            raise BadInput("This bundle holds no operators, so it cannot run a command.", advice)
        with _operators_in(bundle, _find_assembler(options.assembler)) as (_, library, site):
            if site is None:
                raise ToolchainError(
                    f"The ports cannot be compiled: {_NO_ASSEMBLER}.", "Then run this again."
                )
            tally = run_with_ports(options.command, library, site, strict=options.strict)
    print(*tally.lines(), sep="\n", file=sys.stderr)
    return tally.exit_status


def _show_patience(event: Event) -> None:
    if isinstance(event, Progress) and event.label == "Tuning" and event.done % 30 == 0 and event.done:
        print(f"tune: {event.done} s", file=sys.stderr)


def _tally(outcomes: Iterable[GpuOutcome]) -> str:
    counts = Counter(outcome.state for outcome in outcomes)
    return ", ".join(f"{count} {state}" for state, count in sorted(counts.items())) or "nothing ran"


def _find_assembler(given: Path | None) -> Path | None:
    if given:
        if not (given.is_file() and os.access(given, os.X_OK)):
            raise BadInput("It is not a program.", "Give the path of `tileiras`.", Place(str(given)))
        if not is_the_pinned_one(given.resolve()):
            cause = f"It is not the assembler {ASSEMBLER_VERSION}, on which safe ports rest."
            raise BadInput(cause, f"Run `{INSTALL_ASSEMBLER}`, and leave --assembler out.", Place(str(given)))
        return given.resolve()
    try:
        return assembler()
    except ToolchainError:
        found = shutil.which(os.environ.get("CUTILE_TILEIRAS_PATH") or "tileiras")
        return Path(found).resolve() if found and is_the_pinned_one(Path(found).resolve()) else None


def _refuse_unfit_output(path: Path) -> None:
    """Only an empty file or earlier results are replaced."""
    try:
        is_ours = not path.exists() or (
            path.is_file()
            and (path.stat().st_size == 0 or json.loads(path.read_bytes())["format"] == RESULTS_FORMAT)
        )
    except (OSError, ValueError, KeyError, TypeError):
        is_ours = False
    if not is_ours:
        raise BadInput("This exists and holds no results.", "Name another file with -o.", Place(str(path)))


def _run(path: Path, options: argparse.Namespace) -> int:
    output = options.output or Path(f"{path.stem}.results.json")
    _refuse_unfit_output(output)
    start, tileiras = time.monotonic(), _find_assembler(options.assembler)
    environment = driver.selecting(options.gpu)
    found = driver.find_device(environment)
    if isinstance(found, str):
        raise ToolchainError(f"No GPU can be used: {found}.", "Run this file on the GPU host.")
    with zipfile.ZipFile(path) as bundle:
        has_operators = _OPERATORS in bundle.namelist()
        needs_cupy = not has_operators or json.loads(bundle.read("manifest.json"))["kernels"]
        for name, wheel in [("cupy", "cupy-cuda13x")] if needs_cupy else [("numpy", "numpy")]:
            if importlib.util.find_spec(name) is None:
                raise ToolchainError(f"This Python cannot import {name}.", f"Run `pip install {wheel}`.")
        run = BundleRun(bundle, found[0], output, tileiras)
        run.compare(environment)
        if any(kernel["launcher"] for kernel in run.kernels):
            run.test_launchers(environment)
        if has_operators:
            run.call_operators(environment)
        if run.manifest["spaces"]:
            run.tune(environment, options.tune_seconds)
    run.save()
    for check, outcomes in run.outcomes.items():
        print(f"{check}: {_tally(outcomes.values())}", file=sys.stderr)
    seconds = math.ceil(time.monotonic() - start)
    print(f"Ran on {run.device.name} in {seconds} s. Take {run.output} back, then:", file=sys.stderr)
    has_tuned = run.searched or any(each.searches for each in run.outcomes.get("operators", {}).values())
    print(f"  tileport {'bench' if has_tuned else 'check'} DIR --results {run.output.name}", file=sys.stderr)
    states = {outcome.state for outcomes in run.outcomes.values() for outcome in outcomes.values()}
    return 0 if "passed" in states and "failed" not in states else 1


def _seconds(text: str) -> float:
    if not 0 < (seconds := float(text)) < math.inf:
        raise argparse.ArgumentTypeError("it must be a positive number")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs tileport's checks on this machine's GPU.")
    parser.add_argument("-o", "--output", type=Path, help="the results file (default: NAME.results.json)")
    parser.add_argument("--gpu", type=int, metavar="N", help="which of the visible GPUs to use")
    parser.add_argument(
        "--assembler", type=Path, metavar="TILEIRAS", help="for the launcher check and tuning"
    )
    parser.add_argument("--tune-seconds", type=_seconds, metavar="S", help="another budget for each kernel")
    parser.add_argument(
        "--strict", action="store_true", help="with a command: a fallback to Python is an error"
    )
    parser.add_argument(
        "command", nargs="*", help="after `--`: run this with the ports, as `tileport run` does"
    )
    options = parser.parse_args()
    if options.command and (options.output or options.gpu is not None or options.tune_seconds):
        parser.error("a command takes only --strict and --assembler")
    if options.strict and not options.command:
        parser.error("--strict needs a command after `--`")
    try:
        sys.exit((_run_command if options.command else _run)(Path(__file__).parents[2], options))
    except TileportError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except (zipfile.BadZipFile, lzma.LZMAError) as error:
        print(f"The bundle is damaged: {error}.\nCopy it again.", file=sys.stderr)
        sys.exit(BadInput.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)
