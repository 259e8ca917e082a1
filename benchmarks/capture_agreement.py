"""Holds launches that were captured with no GPU against those that a GPU gave for the same tests.

    python benchmarks/capture_agreement.py CAPTURED.jsonl CORPUS.jsonl...

Two records are the same case if the kernel, the flags and the largest array's type and shape are the
same. They agree if the grid, each number and each array's type, shape, strides and offset are the same too.
The status is 1 if a case differs.
"""

import math
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from workbench.model.launches import Fill, Launch, map_arrays
from workbench.model.sharing import arrays_in
from workbench.source.launch_files import read_launches


def layout_of(launch: Launch) -> Launch:
    return map_arrays(launch, lambda array: replace(array, buffer=0, fill=Fill()))


def case_of(launch: Launch) -> object:
    arrays = [array for value in launch.args.values() for array in arrays_in(value)]
    largest = max(arrays, key=lambda array: math.prod(array.shape))
    flags = [value for value in launch.args.values() if isinstance(value, bool)]
    return launch.kernel, largest.dtype, largest.shape, flags


def differences(ours: Launch, theirs: Launch) -> list[str]:
    one, other = ({"grid": each.grid, **each.args} for each in (ours, theirs))
    return [f"{name}: {one[name]} against {other[name]}" for name in one if one[name] != other[name]]


def main() -> int:
    captured, *others = ([*map(layout_of, read_launches(Path(name)))] for name in sys.argv[1:])
    counts: Counter[str] = Counter()
    for theirs in (launch for launches in others for launch in launches):
        found = [differences(ours, theirs) for ours in captured if case_of(ours) == case_of(theirs)]
        if found:
            closest = min(found, key=len)
            counts["differ" if closest else "agree"] += 1
            if closest:
                print(f"{theirs.origin}: {theirs.kernel}", *closest, sep="\n    ")
    kernels = len({launch.kernel for launch in captured})
    print(f"Captured: {len(captured)} launches of {kernels} kernels.")
    print(f"Cases in both: {counts.total()}. Agree: {counts['agree']}. Differ: {counts['differ']}.")
    return int(counts["differ"] > 0 or not counts)


if __name__ == "__main__":
    sys.exit(main())
