"""Measures the workbench, as the installed command in a pseudo-terminal of 200x50.

python -m benchmarks.workbench_speed DIR [--saves N] [--only PART]     after `tileport port --out DIR`

It works on a copy of DIR. Times run from a key or a save to the bytes that show its result.
"""

import argparse
import asyncio
import gc
import json
import os
import re
import secrets
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from screens.engine import Engine
from tests.support.pilots import driving
from tests.support.terminal import Terminal
from workbench.base.jobs import Job, Output
from workbench.toolchain import cargo
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain
from workbench.workspace.directory import Directory
from workbench.workspace.files import write_text
from workbench.workspace.layout import MANIFEST, KernelLayout
from workbench.workspace.manifest import Manifest
from workbench.workspace.options import Intake, RunOptions

PARTS = ("idle", "start", "memory", "diagnostics", "verdicts", "keys")
PATIENCE = 120


def open_workbench(root: Path) -> Terminal:
    (root / ".tileport/screen.json").unlink(missing_ok=True)
    # An installed package has its bytecode, and so does a checkout unless this variable forbids it.
    return Terminal("--out", root, "--device", "cpu", environment={"PYTHONDONTWRITEBYTECODE": ""})


def timed(terminal: Terminal, pattern: str, keys: str = "") -> float:
    terminal.press(keys)
    start = time.monotonic()
    terminal.wait_for(pattern, PATIENCE)
    return time.monotonic() - start


def cpu_share(terminal: Terminal, seconds: float) -> float:
    """Of one core, for the workbench and all its children."""

    def ticks() -> int:
        total = 0
        for process in terminal.family():
            try:
                total += sum(
                    map(int, Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:15])
                )
            except OSError:
                continue
        return total

    before = ticks()
    terminal.watch(seconds)
    terminal.forget()
    return (ticks() - before) / os.sysconf("SC_CLK_TCK") / seconds


def await_quiet(terminal: Terminal) -> None:
    deadline = time.monotonic() + PATIENCE
    while not 0 <= cpu_share(terminal, 1.0) < 0.04:
        if time.monotonic() > deadline:
            raise SystemExit("The workbench is still at work. Bring DIR up to date with `tileport port`.")


def unseen(rust: str) -> str:
    """Renames every entry, so that no cache knows the text, its bytecode or its results."""
    entries = re.findall(r"(?s)#\[cutile::entry.*?\bfn (\w+)", rust)
    assert entries, "a port without an entry"
    return re.sub(rf"\b({'|'.join(entries)})\b", rf"\1_{secrets.token_hex(3)}", rust)


def broken(rust: str) -> str:
    return unseen(rust) + "pub fn broken() -> i32 { missing }\n"


def bare_cargo_build(rust: str) -> float:
    stage = Toolchain().stage
    with stage.locked(Sources.read(), Job()):
        write_text(stage.workspace / "port/src/lib.rs", rust)
        start = time.monotonic()
        command = [cargo.find(), "build", "--offline", "-p", "port"]
        finished = subprocess.run(command, cwd=stage.workspace, env=stage.environment(), capture_output=True)
        assert b"E0425" in finished.stderr, finished.stderr
        return time.monotonic() - start


def report(name: str, values: Sequence[float], unit: str = "s") -> None:
    scale = 1000 if unit == "ms" else 1
    ordered = sorted(value * scale for value in values)
    median, high = statistics.median(ordered), ordered[int(0.95 * (len(ordered) - 1) + 0.5)]
    print(
        f"{name}: median {median:.2f} {unit}, 95th percentile {high:.2f}, "
        f"n {len(values)}, load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def measure_start(root: Path) -> None:
    paints, codes = [], []
    for _ in range(5):
        start = time.monotonic()
        with open_workbench(root) as terminal:
            terminal.wait_for("re-prompt")
            paints.append(time.monotonic() - start)
            terminal.wait_for("Rust by")
            codes.append(time.monotonic() - start)
    report("first paint, with the queue", paints)
    report("first kernel's code on screen", codes)


def measure_keys(terminal: Terminal, rust: Path, text: str, kernels: Sequence[str]) -> None:
    """Each key is pressed while a save is being built and checked."""
    moves, switches = [], []
    for _ in range(4):
        terminal.press("2g")
        write_text(rust, unseen(text))
        terminal.wait_for("cargo…", PATIENCE)
        for line in range(2, 10):
            moves.append(timed(terminal, rf"▸ *{line}\D", "j"))
            terminal.watch(0.05)
        for keys, kernel in (
            *(("n", each) for each in kernels[1:4]),
            *(("p", each) for each in kernels[2::-1]),
        ):
            switches.append(timed(terminal, re.escape(kernel), keys))
            terminal.watch(0.1)
    report("moving a line, during a build", moves, "ms")
    report("switching kernel, during a build", switches, "ms")


def visiting(terminal: Terminal, kernels: Sequence[str], chosen: Sequence[str]) -> Iterator[str]:
    """Turns to each chosen kernel, from the first of all and back to it."""
    position = 0
    for kernel in (*chosen, None):
        wanted = kernels.index(kernel) if kernel else 0
        terminal.press("n" * (wanted - position) + "p" * (position - wanted))
        if wanted != position:
            terminal.wait_for(re.escape(kernels[wanted]) + " ", PATIENCE)
        terminal.watch(0.3)
        position = wanted
        if kernel:
            yield kernel


def measure_diagnostics(terminal: Terminal, visits: Iterable[Path]) -> None:
    ratios, times = [], []
    for path in visits:
        text = path.read_text()
        # Both builds then follow one of the same kernel, as they do while it is being edited.
        await_quiet(terminal)
        bare_cargo_build(broken(text))
        bare = bare_cargo_build(broken(text))
        write_text(path, broken(text))
        times.append(timed(terminal, "E0425"))
        ratios.append(times[-1] / bare)
    report("save to first diagnostic", times)
    report("that, over a bare cargo build of the same file", ratios, "x")


def measure_verdicts(terminal: Terminal, visits: Iterable[tuple[Path, str]]) -> None:
    """Meanwhile the workbench has the large launches of the kernels saved before to work on."""
    first, derived = [], []
    for path, text in visits:
        write_text(path, unseen(text))
        start = time.monotonic()
        first.append(timed(terminal, r"(?s)checking.*passed  in \d"))
        terminal.wait_for(r"(?s)checking.*with \d+ derived", PATIENCE)
        derived.append(time.monotonic() - start)
    report("save to CPU verdict, on the small given launches", first)
    report("save to CPU verdict, with the derived launches too", derived)


def has_passed(layout: KernelLayout) -> bool:
    return layout.finding.exists() and json.loads(layout.finding.read_text())["report"]["verdict"] == "passed"


async def measure_memory(root: Path, kernel: str) -> None:
    engine = Engine(Directory(root), Intake(patterns=(kernel,)), RunOptions(device="cpu"))
    async with driving(engine, (200, 50)) as user:
        sizes = []
        for number in range(1, 100_001):
            user.state.card.activity.take(
                Output("cargo", f"line {number}: " + "[some] output " * (number % 9))
            )
            engine.board.touch(kernel)
            if number % 250 == 0:
                user.panes.output.action_move(10**6)
                await asyncio.sleep(0.02)
            if number % 20_000 == 0:
                await user.until(lambda last=f"line {number}:": last in user.panes.output.rows[-1].text)
                gc.collect()
                sizes.append(
                    int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
                )
    print("resident MiB after each 20,000 lines of output:", ", ".join(f"{size:.1f}" for size in sizes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--saves", type=int, default=15, help="how many kernels to save, evenly spread")
    parser.add_argument("--only", action="append", choices=PARTS, help="measure this part; may be repeated")
    arguments = parser.parse_args()
    parts = arguments.only or PARTS
    with tempfile.TemporaryDirectory() as folder:
        root = Path(shutil.copytree(arguments.directory, Path(folder, "ports"), symlinks=True))
        entries = Manifest.parse((root / MANIFEST).read_text(), root, None).kernels
        layouts = {kernel: KernelLayout(root, entry.folder) for kernel, entry in entries.items()}
        kernels = list(layouts)
        passed = [kernel for kernel in kernels if has_passed(layouts[kernel])]
        chosen = list(
            dict.fromkeys(passed[i * len(passed) // arguments.saves] for i in range(arguments.saves))
        )
        files = {kernel: layouts[kernel].path("rust") for kernel in (kernels[0], *chosen)}
        texts = {kernel: path.read_text() for kernel, path in files.items()}
        print(f"{len(kernels)} kernels, {os.cpu_count()} cores", flush=True)
        with open_workbench(root) as terminal:
            terminal.wait_for("Rust by", PATIENCE)
            await_quiet(terminal)
            if "idle" in parts:
                print(f"idle: {100 * cpu_share(terminal, 20):.2f}% of a core", flush=True)
        if "start" in parts:
            measure_start(root)
        if "memory" in parts:
            asyncio.run(measure_memory(root, kernels[0]))
        with open_workbench(root) as terminal:
            terminal.wait_for("Rust by", PATIENCE)
            await_quiet(terminal)
            if "diagnostics" in parts:
                measure_diagnostics(terminal, (files[each] for each in visiting(terminal, kernels, chosen)))
            if "verdicts" in parts:
                visits = ((files[each], texts[each]) for each in visiting(terminal, kernels, chosen))
                measure_verdicts(terminal, visits)
            if "keys" in parts:
                measure_keys(terminal, files[kernels[0]], texts[kernels[0]], kernels)


if __name__ == "__main__":
    main()
