"""Hand-written ports and launches for the tests of the toolchain and the GPU."""

import dataclasses
from pathlib import Path

from workbench.model.launches import ArraySpec, Launch
from workbench.runner.device.cases import GpuCase
from workbench.toolchain import known_good
from workbench.toolchain.shipped import Sources

ADD = Sources.read().text("known_good.rs")
VARIETY = Path(__file__).with_name("variety.rs").read_text()
(
    FLAT,
    PREFIX,
    OWN_GRID,
    REFUSED,
    CRASHING,
    EXTRA_ARGUMENT,
    CHECKED,
    WRONG_TILE,
    MAPPED,
    WRONG_MAP,
    SCALARS,
    UNSAFE_FINISH,
    PANIC,
    HANG,
) = range(14)


def line_of(text, rust=VARIETY):
    return next(number for number, line in enumerate(rust.splitlines(), 1) if text in line)


def matrix(buffer, shape=(6, 16), strides=None, dtype="float32", offset=0):
    return ArraySpec(dtype, shape, strides or (shape[1], 1), buffer, offset)


def variety(mode, blocks=6, hints=None, **changes):
    items = (matrix(2, (3, 5)), matrix(3, (7, 2)))
    args = {"x": matrix(0), "items": items, "out": matrix(1), "factor": 0.5, "TILE": 16, "MODE": mode}
    return Launch("tests:variety", (blocks, 1, 1), args | changes, hints or {})


def add(**changes):
    return dataclasses.replace(known_good.LAUNCH, args={**known_good.LAUNCH.args, **changes})


def gpu_cases(toolchain, original, port, launches, arch="sm_90", **fields):
    """Cases in which the Rust `original` stands in for the Python."""
    sides = [toolchain.lower(toolchain.build(rust, launches), arch) for rust in (original, port)]
    return [
        GpuCase(launch, *programs, *(toolchain.assemble(p.bytecode, arch) for p in programs), arch, **fields)
        for launch, *programs in zip(launches, *sides, strict=True)
    ]
