"""Measures the workbench, as the installed command in a pseudo-terminal of 200x50.

python -m benchmarks.workbench_speed DIR [--saves N]     after `tileport port --out DIR`

It works on a copy of DIR. Times run from a key or a save to the bytes that show its result.
"""

import argparse
import asyncio
import gc
import os
import re
import secrets
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from screens.engine import Engine
from tests.support.pilots import driving
from tests.support.terminal import Terminal
from workbench.jobs import Job, Output
from workbench.toolchain import cargo
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain
from workbench.workspace.directory import Directory
from workbench.workspace.files import write_text
from workbench.workspace.layout import KernelLayout
from workbench.workspace.manifest import MANIFEST, Manifest
from workbench.workspace.options import Intake, RunOptions

VERDICT = r"(passed|failed|unsupported|unchecked|original-fails|compiler-fault)  in \d"
PATIENCE = 120


def open_workbench(root: Path) -> Terminal:
    (root / ".tileport/screen.json").unlink(missing_ok=True)
    return Terminal("--out", root, "--device", "cpu")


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
    while not 0 <= cpu_share(terminal, 1.5) < 0.04:
        pass


def unseen(rust: str) -> str:
    """Moves every line, so that no cache knows the text or its bytecode."""
    return f"// {secrets.token_hex()}\n" + "\n" * secrets.randbelow(200) + rust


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


def measure_keys(terminal: Terminal, rust: Path, kernels: Sequence[str]) -> None:
    """Each key is pressed while a save is being built and checked."""
    text, moves, switches = rust.read_text(), [], []
    for _ in range(4):
        terminal.press("2g")
        write_text(rust, unseen(text))
        terminal.wait_for("checking", PATIENCE)
        for line in range(2, 10):
            moves.append(timed(terminal, rf"▸ *{line}\D", "j"))
            terminal.watch(0.05)
        for keys, kernel in (
            *(("n", each) for each in kernels[1:4]),
            *(("p", each) for each in kernels[2::-1]),
        ):
            switches.append(timed(terminal, re.escape(kernel), keys))
            terminal.watch(0.1)
        terminal.press("\x1b")
        await_quiet(terminal)
    report("moving a line, during a build", moves, "ms")
    report("switching kernel, during a build", switches, "ms")


def measure_saves(terminal: Terminal, files: dict[str, Path], count: int) -> None:
    kernels = list(files)
    ratios, diagnostics, verdicts = [], [], []
    position = 0
    for wanted in sorted({index * len(kernels) // count for index in range(count)}):
        terminal.press("n" * (wanted - position))
        position, path = wanted, files[kernels[wanted]]
        if not path.exists():
            continue
        text = path.read_text()
        await_quiet(terminal)
        write_text(path, broken(text))
        diagnostics.append(timed(terminal, "E0425"))
        await_quiet(terminal)
        ratios.append(diagnostics[-1] / bare_cargo_build(broken(text)))
        write_text(path, unseen(text))
        verdicts.append(timed(terminal, "(?s)checking.*" + VERDICT))
        terminal.press("\x1b")  # the large launches that follow are not measured
        terminal.watch(0.3)
    report("save to first diagnostic", diagnostics)
    report("that, over a bare cargo build of the same file", ratios, "x")
    report("save to CPU verdict", verdicts)


async def measure_memory(root: Path, kernel: str) -> None:
    engine = Engine(Directory(root), Intake(patterns=(kernel,)), RunOptions(device="cpu"))
    async with driving(engine, (200, 50)) as user:
        sizes = []
        for number in range(1, 100_001):
            user.main.card.activity.take(
                Output("cargo", f"line {number}: " + "[some] output " * (number % 9))
            )
            engine.board.touch(kernel)
            if number % 250 == 0:
                user.main.output.action_move(10**6)
                await asyncio.sleep(0.02)
            if number % 20_000 == 0:
                await user.until(lambda last=f"line {number}:": last in user.main.output.rows[-1].text)
                gc.collect()
                sizes.append(
                    int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
                )
    print("resident MiB after each 20,000 lines of output:", ", ".join(f"{size:.1f}" for size in sizes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--saves", type=int, default=15, help="how many kernels to save, evenly spread")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(shutil.copytree(arguments.directory, Path(folder, "ports"), symlinks=True))
        entries = Manifest.parse((root / MANIFEST).read_text(), root).kernels
        files = {kernel: KernelLayout(root, entry.folder).path("rust") for kernel, entry in entries.items()}
        kernels = list(files)
        print(f"{len(kernels)} kernels, {os.cpu_count()} cores", flush=True)
        with open_workbench(root) as terminal:
            terminal.wait_for("Rust by", PATIENCE)
            await_quiet(terminal)
            print(f"idle: {100 * cpu_share(terminal, 20):.2f}% of a core", flush=True)
            measure_keys(terminal, files[kernels[0]], kernels)
            measure_saves(terminal, files, arguments.saves)
        measure_start(root)
        asyncio.run(measure_memory(root, kernels[0]))


if __name__ == "__main__":
    main()
