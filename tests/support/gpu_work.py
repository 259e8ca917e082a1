"""Work for a real GPU, with the states that the `gpu` and the `launcher` check must give."""

import dataclasses

from tests.support import ports
from tests.support.ports import ADD, VARIETY, add, gpu_cases, matrix, variety
from workbench.model.launches import ArraySpec
from workbench.model.programs import Pointer
from workbench.runner.device.cases import GpuWork


def vectors(count, dtype="float32"):
    arrays = {name: ArraySpec(dtype, (count,), (1,), number) for number, name in enumerate(("a", "b", "out"))}
    return dataclasses.replace(add(**arrays, TILE=1024), grid=(-(-count // 1024), 1, 1))


def astray(program, elements):
    """With its output so many elements from where it belongs."""
    arguments = (Pointer("out", elements) if each == Pointer("out") else each for each in program.arguments)
    return dataclasses.replace(program, arguments=tuple(arguments))


def expectations(toolchain, arch):
    def cases(original, port, launches, **fields):
        return gpu_cases(
            toolchain, original, port, launches, arch, written=frozenset({"out"}), launcher=True, **fields
        )

    sizes = [add(), vectors(5000, "bfloat16"), vectors(3_000_000, "float16")]
    right = cases(ADD, ADD, sizes) + cases(ADD, ADD, [vectors(1 << 26)], timed=True)
    yield GpuWork("right", ADD, tuple(right)), ["passed"] * 4, ["passed"] * 3 + ["skipped"]

    wrong = ADD.replace("left + right", "left - right")
    yield GpuWork("mutated", wrong, tuple(cases(ADD, wrong, sizes))), ["failed"] * 3, ["failed"] * 3

    good = right[0]
    faulty = (
        dataclasses.replace(good, original=astray(good.original, 1 << 40)),
        dataclasses.replace(good, port=astray(good.port, 1 << 40), launcher=False),
        dataclasses.replace(good, port=astray(good.port, 16), launcher=False),
        dataclasses.replace(good, launch=add(a=ArraySpec("float32", (1000,), (1,), 0, 1 << 38))),
        good,
    )
    compared = ["original-fails", "failed", "failed", "skipped", "passed"]
    yield (
        GpuWork("faulty", ADD, faulty),
        compared,
        ["original-fails", "skipped", "skipped", "skipped", "passed"],
    )

    launches = [
        variety(ports.FLAT, hints={"occupancy": 2, "num_ctas": 2}),
        variety(ports.PREFIX, 4),
        variety(
            ports.CHECKED, x=matrix(0, strides=(1, 12), offset=1), out=matrix(1, strides=(24, 1), offset=2)
        ),
        variety(ports.MAPPED, 2),
        variety(ports.SCALARS),
    ]
    yield (
        GpuWork("variety", VARIETY, tuple(cases(VARIETY, VARIETY, launches))),
        ["passed"] * 5,
        ["passed"] * 5,
    )
