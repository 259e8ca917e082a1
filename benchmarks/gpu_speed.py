"""Prints the table of tuned speeds for the docs, from what `tileport bench --json` wrote.

python benchmarks/gpu_speed.py BENCH.json
"""

import json
import sys
from collections import Counter
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Kernel = dict[str, Any]

SLOW = 0.95


def short_names(kernels: list[str]) -> list[str]:
    """Each function's name, with as much of its module as tells it from the others."""
    paths = [kernel.replace(":", ".").split(".") for kernel in kernels]

    def shortest(path: list[str]) -> str:
        unique = (n for n in range(1, len(path)) if sum(other[-n:] == path[-n:] for other in paths) == 1)
        return ".".join(path[-next(unique, len(path)) :])

    return list(map(shortest, paths))


def tuned(kernel: Kernel, key: str) -> float | None:
    speedup: float | None = kernel.get("tuning", {}).get(key)
    return speedup


def means(label: str, kernels: list[Kernel]) -> str:
    """A side that has no tuned time counts with its untuned one."""
    columns = [
        [tuned(kernel, "speedup") or kernel["speedup"] for kernel in kernels],
        [tuned(kernel, "python_speedup") or 1.0 for kernel in kernels],
    ]
    return f"| {label} | {len(kernels)} | {' | '.join(f'{geometric_mean(each):.3f}' for each in columns)} |"


def main(path: Path) -> None:
    every = json.loads(path.read_text())["kernels"]
    kernels = [kernel for kernel in every if kernel["speedup"] and kernel["verdict"] == "passed"]
    if not kernels:
        raise SystemExit(f"{path} has no port that passed and was timed.")
    names = short_names([kernel["kernel"] for kernel in kernels])
    groups = {
        "All": kernels,
        "Safe": [kernel for kernel in kernels if kernel["safe"]],
        "Unsafe": [kernel for kernel in kernels if not kernel["safe"]],
        "With matrix products": [kernel for kernel in kernels if kernel["timing"]["flops"]],
        "Without": [kernel for kernel in kernels if not kernel["timing"]["flops"]],
    }
    print("| Ports | Count | Rust, tuned | Python, tuned |\n|---|--:|--:|--:|")
    print(*(means(label, group) for label, group in groups.items() if group), sep="\n")

    stamps = Counter(json.dumps([each["stamp"]["device"], each["stamp"]["tools"]]) for each in kernels)
    slow = [
        name
        for name, each in zip(names, kernels, strict=True)
        if each["timing"]["speedup_interval"][1] < SLOW
    ]
    winners = [winner for each in kernels if (winner := each.get("tuning", {}).get("winner"))]
    print(f"\nDevices and tools: {', '.join(stamps)}")
    print(f"Under {SLOW} beyond the interval: {', '.join(slow) or 'none'}")
    print(f"Not timed: {', '.join(each['kernel'] for each in every if each not in kernels) or 'none'}")
    print(f"Winners: {len(winners)}, of which confirmed: {sum(each['confirmed'] for each in winners)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
