"""What `tileport capture` costs a program on a GPU, for a launch that it has seen before.

    python benchmarks/capture_cost.py

It needs a GPU, and torch and CuPy beside tileport. It runs itself under `capture`, and times the hooked
`ct.launch` against the plain one in turns. Each figure is the median of 41 rounds of 500 launches.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import cuda.tile as ct

ROUNDS, LAUNCHES = 41, 500


@ct.kernel
def few(a, b, out, TILE: ct.Constant[int]):
    ct.store(out, 0, ct.load(a, 0, TILE) + ct.load(b, 0, TILE))


@ct.kernel
def some(a, b, c, d, e, f, g, out, scale, eps, m, n, k, TILE: ct.Constant[int], CAUSAL: ct.Constant[bool]):
    ct.store(out, (0, 0, 0, 0), ct.load(a, (0, 0, 0, 0), (1, 1, 1, TILE)) * scale)


# As many arrays and numbers as any kernel of the corpus has.
# fmt: off
@ct.kernel
def many(
    a, b, c, d, e, f, g, h, i, j, k, out, scale, eps, n0, n1, n2, n3, n4, n5, n6, n7, n8, n9, n10, n11, n12,
    TILE: ct.Constant[int], CAUSAL: ct.Constant[bool],
):
    ct.store(out, (0, 0, 0, 0), ct.load(a, (0, 0, 0, 0), (1, 1, 1, TILE)) * scale)
# fmt: on


CASES = [
    (few, 3, (64,), (64,)),
    (some, 8, (2, 2, 4, 64), (0.5, 1e-5, 2, 4, 64, 64, True)),
    (many, 12, (2, 2, 4, 64), (0.5, 1e-5, *range(13), 64, True)),
]


def microseconds(launch, stream, kernel, arguments):
    began = time.perf_counter()
    for index in range(LAUNCHES):
        launch(stream, (1,), kernel, arguments[index % len(arguments)])
    took = time.perf_counter() - began
    stream.synchronize()
    return took / LAUNCHES * 1e6


def measure():
    import cupy
    import torch

    libraries = {
        "torch": (lambda *shape: torch.ones(shape, device="cuda"), torch.cuda.current_stream()),
        "CuPy": (lambda *shape: cupy.ones(shape, "float32"), cupy.cuda.get_current_stream()),
    }
    print("| Launch | Plain, µs | Captured, µs | Cost, µs |\n|---|--:|--:|--:|")
    for library, (ones, stream) in libraries.items():
        for kernel, count, shape, numbers in CASES:
            # Fifty sets of arrays take turns, as a model's layers do.
            arguments = [(*(ones(*shape) for _ in range(count)), *numbers) for _ in range(50)]
            name = f"{count} arrays of rank {len(shape)}, {count + len(numbers)} arguments"
            launches = ct.launch.__wrapped__, ct.launch
            rounds = [
                [microseconds(each, stream, kernel, arguments) for each in launches] for _ in range(ROUNDS)
            ]
            plain, hooked = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {library}, {name} | {plain:.1f} | {hooked:.1f} | {hooked - plain:.1f} |")
    print(torch.cuda.get_device_name())


def main():
    from workbench.intake.capture.command import capture  # the measured process does without tileport

    with tempfile.TemporaryDirectory() as folder:
        captured = capture([sys.executable, __file__, "measure"], Path(folder, "out.jsonl"), "gpu")
    print(f"Launches recorded: {len(captured.launches)}.", *captured.warnings)
    return captured.status


if __name__ == "__main__":
    sys.exit(measure() if sys.argv[1:] == ["measure"] else main())
