"""Ports a corpus with no launches, copied out of its wheel and with tileport's own interpreter.

python benchmarks/guesses.py --python EXE --out DIR FILE... [--kernel GLOB]...

The records in the files only name the kernels, and show afterwards which guessed element types are right.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.corpus import by_kernel, report_verdicts, tileport
from workbench.intake.collect import matches
from workbench.model.facts import KernelRef
from workbench.model.launches import Launch
from workbench.runner.numbers.seeded_data import named_arrays

FIND_PACKAGE = (
    "import importlib.util, sys; print(*importlib.util.find_spec(sys.argv[1]).submodule_search_locations)"
)
# A port is generic over these.
COMMON_FLOATS = ("float16", "bfloat16", "float32")


def copy_sources(kernels: Sequence[str], python: str, folder: Path) -> list[Path]:
    """Copies the kernels' packages, and gives the files that define them."""
    modules = sorted({KernelRef(kernel).module for kernel in kernels})
    for package in {module.partition(".")[0] for module in modules}:
        found = subprocess.run(
            [python, "-c", FIND_PACKAGE, package], capture_output=True, text=True, check=True
        )
        shutil.copytree(found.stdout.strip(), folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    return [folder.joinpath(*module.split(".")).with_suffix(".py") for module in modules]


def types_of(launches: Sequence[Launch]) -> set[tuple[str, str]]:
    return {
        (name.partition("[")[0], "float" if array.dtype in COMMON_FLOATS else array.dtype)
        for launch in launches
        for name, array in named_arrays(launch).items()
    }


def report_types(guessed: Mapping[str, list[Launch]], recorded: Mapping[str, list[Launch]]) -> None:
    wrong = {kernel: types_of(launches) - types_of(recorded[kernel]) for kernel, launches in guessed.items()}
    for kernel, types in wrong.items():
        if types:
            print(f"  in no record: {kernel}, {sorted(types)}")
    print(f"guessed: {len(guessed)}; with the recorded types: {sum(not each for each in wrong.values())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--python", required=True, help="an interpreter that has the corpus installed")
    parser.add_argument("--out", type=Path, required=True, help="a folder that does not exist yet")
    parser.add_argument("--kernel", action="append", default=[])
    arguments = parser.parse_args()
    recorded, workspace = by_kernel(arguments.files), arguments.out / "workspace"
    kernels = [kernel for kernel in recorded if matches(kernel, arguments.kernel)]
    sources = copy_sources(kernels, arguments.python, arguments.out / "sources")
    chosen = [part for kernel in kernels for part in ("--kernel", kernel)]
    run = tileport("port", *sources, *chosen, "--python", sys.executable, "--out", workspace)
    report_verdicts(run)
    report_types(by_kernel(sorted(workspace.glob("launches/*.jsonl"))), recorded)
    print(f"of {len(kernels)}: {len(run.kernels)} loaded, {run.passed} passed, in {run.seconds:.0f} s")


if __name__ == "__main__":
    main()
