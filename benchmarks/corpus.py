"""Ports a corpus of launches and calls with the rules alone, and reports coverage, size, time and memory.

python benchmarks/corpus.py --python EXE --out DIR FILE... [--at-least N | --first-only | --served]
"""

import argparse
import json
import re
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from workbench.model.facts import KernelRef
from workbench.model.launches import Launch
from workbench.source.launch_files import format_launches, read_launches
from workbench.source.loader import KernelLoader
from workbench.source.signature import check_launch
from workbench.toolchain.results import Plan
from workbench.toolchain.toolchain import Toolchain
from workbench.translate.translator import translate

TILEPORT = Path(sys.executable).with_name("tileport")
RESULT_CACHES = ("toolchain-results", "findings", "operator-findings", "kernels")


@dataclass(frozen=True)
class Run:
    kernels: list[dict[str, Any]]
    operators: list[dict[str, Any]]
    seconds: float
    peak_bytes: int

    @property
    def passed(self) -> int:
        return sum(kernel["verdict"] == "passed" for kernel in self.kernels)


def resident_bytes(pid: int) -> int:
    """Of a process and all that it started."""
    try:
        resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = [each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    return 1024 * int(resident[1] if resident else 0) + sum(
        map(resident_bytes, map(int, " ".join(children).split()))
    )


def tileport(*arguments: object) -> Run:
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as output:
        command = [str(each) for each in (TILEPORT, *arguments, "--device", "cpu", "--json")]
        process = subprocess.Popen(command, stdout=output)
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.1)
        output.seek(0)
        report = json.load(output)
        return Run(report["kernels"], report["operators"], time.monotonic() - started, peak)


def launch_options(files: Sequence[Path]) -> list[object]:
    return [part for file in files for part in ("--launches", file)]


def by_kernel(files: Sequence[Path]) -> dict[str, list[Launch]]:
    grouped: dict[str, list[Launch]] = {}
    for launch in (launch for file in files for launch in read_launches(file)):
        grouped.setdefault(launch.kernel, []).append(launch)
    return grouped


def report_verdicts(run: Run) -> None:
    launches = [(kernel["kernel"], launch) for kernel in run.kernels for launch in kernel["launches"]]
    for name, launch in launches:
        if launch["verdict"] != "passed":
            print(f"  {launch['verdict']}: {name}, launch {launch['index']}: {launch['message']}")
    print(f"kernels: {dict(Counter(kernel['verdict'] for kernel in run.kernels))}")
    print(f"launches: {dict(Counter(launch['verdict'] for _, launch in launches))}")
    print(f"safe and passed: {sum(each['safe'] and each['verdict'] == 'passed' for each in run.kernels)}")
    print(f"data flow: {dict(Counter(kernel['ir'] for kernel in run.kernels))}")
    report_operators([each for each in run.operators if not each["only_found"]])


def report_operators(operators: Sequence[dict[str, Any]]) -> None:
    """A backward pass is counted apart from the operator that calls its forward pass."""
    for each in operators:
        if each["verdict"] != "passed":
            print(f"  {each['verdict']}: {each['operator']}: {each['message']}")
    for title, is_backward in (("operators", False), ("backward passes", True)):
        if group := [each for each in operators if each["operator"].endswith(".backward") == is_backward]:
            passed = [each for each in group if each["verdict"] == "passed"]
            print(f"{title}: {dict(Counter(each['verdict'] for each in group))}")
            print(f"  safe and passed: {sum(each['safe'] for each in passed)}")
            print(f"  passed with a branch left out: {sum(bool(each['not_ported']) for each in passed)}")


def report_drafts(files: Sequence[Path], python: str) -> None:
    seconds, ratios, whole, convenient = [], [], 0, 0
    with KernelLoader(python) as loader:
        for kernel, launches in by_kernel(files).items():
            facts = loader.facts(KernelRef(kernel))
            started = time.monotonic()
            draft = translate(facts, [check_launch(facts, launch) for launch in launches])
            seconds.append(time.monotonic() - started)
            lines = draft.rust.splitlines()
            first = lines.index("#[cutile::module]")
            python_lines = sum(len(function.source.splitlines()) for function in facts.functions.values())
            ratios.append((lines.index("}", first) + 1 - first) / python_lines)
            whole += not draft.not_ported
            convenient += "fn launch_auto" in draft.rust
    print(f"nothing left out: {whole}; with launch_auto: {convenient}")
    print(f"median translation: {statistics.median(seconds):.3f} s")
    print(f"median Rust module over Python lines: {statistics.median(ratios):.2f}")


def rebuild_seconds(workspace: Path, kernel: dict[str, Any]) -> float:
    file = workspace / kernel["rust"]
    drafted, times = file.read_text(), []
    try:
        for _ in range(3):
            # Above the module, so that it is lowered and assembled again.
            file.write_text("//\n" * secrets.randbelow(1000) + drafted)
            times.append(tileport("check", workspace, "--kernel", kernel["kernel"]).seconds)
    finally:
        file.write_text(drafted)
    return statistics.median(times)


def report_rebuild(run: Run, port: list[object], out: Path) -> None:
    """Edits a copy, so that the workspace's Rust stays the rules' own."""
    kernel = sorted(run.kernels, key=lambda each: each["seconds"])[len(run.kernels) // 2]
    with tempfile.TemporaryDirectory() as folder:
        alone, among = Path(folder, "alone"), Path(shutil.copytree(out, Path(folder, "among")))
        tileport(*port, "--out", alone, "--kernel", kernel["kernel"])
        times = [rebuild_seconds(workspace, kernel) for workspace in (alone, among)]
    print(f"rebuild of {kernel['kernel']}: {times[0]:.2f} s alone, {times[1]:.2f} s among all")


def check_generality(files: Sequence[Path], python: str, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        first = Path(folder, "first.jsonl")
        first.write_text(format_launches(launches[0] for launches in by_kernel(files).values()), "utf-8")
        tileport("port", "--python", python, "--launches", first, "--out", out)
    report_verdicts(tileport("check", out, *launch_options(files)))


def count_served(files: Sequence[Path], python: str) -> None:
    """Asks only the launchers of ports that were drafted from their first launch."""
    toolchain, served, given = Toolchain(), 0, 0
    with KernelLoader(python) as loader:
        for kernel, launches in by_kernel(files).items():
            facts = loader.facts(KernelRef(kernel))
            launches = [check_launch(facts, launch) for launch in launches]
            plans = toolchain.build(translate(facts, launches[:1]).rust, launches).plans
            given += len(launches)
            served += sum(isinstance(plan, Plan) for plan in plans)
            for index, plan in enumerate(plans):
                if not isinstance(plan, Plan):
                    print(f"  {kernel}, launch {index}: {plan.message}")
    print(f"served: {served} of {given}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--python", required=True)
    parser.add_argument("--out", type=Path, required=True, help="a folder that does not exist yet")
    parser.add_argument("--at-least", type=int, help="only port, and fail if fewer kernels pass")
    parser.add_argument("--first-only", action="store_true", help="port from first launches, check with all")
    parser.add_argument("--served", action="store_true", help="draft from first launches, plan all")
    arguments = parser.parse_args()
    files, python, out = arguments.files, arguments.python, arguments.out
    if arguments.served:
        count_served(files, python)
        return
    if arguments.first_only:
        check_generality(files, python, out)
        return
    port = ["port", "--python", python, *launch_options(files)]
    if arguments.at_least is None:
        for name in RESULT_CACHES:
            shutil.rmtree(user_cache_path("tileport") / name, ignore_errors=True)
    run = tileport(*port, "--out", out)
    report_verdicts(run)
    if arguments.at_least is not None:
        sys.exit(0 if run.passed >= arguments.at_least else f"Fewer than {arguments.at_least} kernels pass.")
    print(f"first run: {run.seconds:.0f} s, {run.peak_bytes / 1e9:.2f} GB resident at most")
    print(f"second run: {tileport(*port, '--out', out).seconds:.1f} s")
    report_drafts(files, python)
    report_rebuild(run, port, out)


if __name__ == "__main__":
    main()
