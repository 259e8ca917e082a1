"""No index that safe code gives the support crate leaves an array or reaches another block's piece."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.arrays import array, ints
from workbench.base.jobs import Job
from workbench.gpu.local import find_gpu
from workbench.runner.device.cases import GpuCase
from workbench.tileir.interpreter import Interpreter
from workbench.verify.cpu.seeded_memory import SeededMemory

FOLDER = Path(__file__).with_name("hostile")
RUST = (FOLDER / "owners.rs").read_text()
# The last three come out small when they are multiplied, in 32 bits, by a tile's size or by the 3 blocks.
INDICES = (*range(10), -1, -2, 2**31 - 1, -(2**31), 2**28, 2**30 + 1, 0x5555_5556)


def launch(rows, columns, piece, tile, tma, blocks=3):
    """The rows have gaps between them, which nothing may touch."""

    def zeros(*shape, strides=None):
        return array("int32", *shape, strides=strides, constant=0)

    pitch = columns + 8
    outputs = [zeros(rows, columns, strides=(pitch, 1))] * 2
    outputs += [zeros(7, 8, strides=(12, 1)), zeros(7, strides=(2,)), zeros(7, 1, 8, strides=(12, 12, 1))]
    outputs += [zeros(7, 8, strides=(12, 1)), zeros(blocks)]
    inputs = ints(rows, columns, strides=(pitch, 1)), ints(len(INDICES), data=INDICES)
    return (blocks, *outputs, *inputs, piece, *tile, tma)


LAUNCHES = [
    launch(7, 8, 2, (1, 1), False),
    launch(7, 8, 3, (2, 4), False, blocks=2),
    # A block that gets no piece, and tiles that do not fill one.
    launch(40, 72, 24, (16, 32), True),
    launch(61, 72, 16, (8, 32), True),
]


@pytest.fixture(scope="module")
def hostile(porting):
    return porting("owners:owners", *LAUNCHES, root=FOLDER)


@pytest.fixture(scope="module")
def sides(hostile):
    arch = "sm_90" if isinstance(gpu := find_gpu(), str) else gpu.device.arch
    build = hostile.toolchain.build(RUST, hostile.launches)
    assert build.safe
    originals = [hostile.loader.compile(hostile.facts, each, arch) for each in hostile.launches]
    return list(zip(hostile.launches, originals, hostile.toolchain.lower(build, arch), strict=True))


def test_each_block_reaches_its_own_pieces_and_nothing_else(sides):
    for each, *programs in sides:
        expected, actual = (Interpreter(program).run(SeededMemory(each, 0).inputs) for program in programs)
        assert not actual.hazards
        assert marks(actual) == marks(expected)


def marks(outcome):
    return {number: (list(w.elements), list(w.values)) for number, w in outcome.writes.items()}


def gpu_cases(sides, toolchain, arch):
    return [
        GpuCase(*side, *(toolchain.assemble(program.bytecode, arch) for program in side[1:]), arch)
        for side in sides
    ]


@pytest.mark.gpu
def test_the_assembler_masks_what_the_interpreter_does(sides, toolchain):
    gpu = find_gpu()
    outcomes = gpu.compare(gpu_cases(sides, toolchain, gpu.device.arch), Job())
    assert [(outcome.state, outcome.bit_equal) for outcome in outcomes] == [("passed", True)] * len(sides)


@pytest.mark.parametrize(
    ("old", "new", "refusal"),
    [
        ("load_checked(x, [i, j]", "load_checked(tiles, [i, j]", "piece of the output `tiles`"),
        ("at2(x, splat", "at2(lanes, splat", "piece of the output `lanes`"),
        (
            "store_own(sums, [0i32], splat(total, shape![1]), PLAIN)",
            "sums.store(splat(total, shape![1]))",
            "need `.output",
        ),
        ("scatter_own_after(some,", "scatter_own_after(at2(x, rows, columns),", "E0"),
    ],
)
def test_safe_code_has_no_other_way_to_an_array(hostile, old, new, refusal):
    assert old in RUST
    build = hostile.toolchain.build(RUST.replace(old, new), hostile.launches[:1])
    (fault, *_) = hostile.toolchain.lower(build) if build.ok else build.diagnostics
    assert refusal in fault.message


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("own1_in_turn(line,", "own1_in_turn(lanes,", "another rank"),
        ("own2(lanes,", "own2(cube,", "another rank"),
        ("own2(lanes,", "own2(line,", "another rank"),
        ("own_element_in_turn(lanes,", "own_element_in_turn(cube,", "another rank"),
        ("at2(x, splat(i, shape![1, 1]),", "at1(x,", "another rank"),
        ("(line, [i], along)", "(line, [i], splat(1u32, shape![4]))", "`i32` or `i64`"),
        ("transpose(), const_array![1, 0]", "transpose(), const_array![1, 1]", "axes once"),
        ("transpose(), const_array![1, 0]", "transpose(), const_array![0, 2]", "axes once"),
        (
            "store_own(sums, [0i32], splat(total, shape![1]), PLAIN)",
            "store_in_piece(sums, [0], splat(total, shape![1]))",
            "suffix",
        ),
    ],
)
def test_a_misused_access_is_refused_with_its_line_and_a_way_on(hostile, old, new, advice):
    (line,) = [number for number, text in enumerate(RUST.split("\n"), 1) if old in text]
    build = hostile.toolchain.build(RUST.replace(old, new), hostile.launches[:1])
    (fault,) = hostile.toolchain.lower(build)
    said = fault.message.partition("\n")[2]
    assert advice in said
    assert line in [fault.rust_line, *map(int, re.findall(r"\d+", said.partition("look at line")[2]))]


def test_a_launch_in_which_blocks_would_share_a_piece_is_refused(hostile):
    fine = hostile.launches[0]

    def with_tiles(**change):
        return replace(fine, args={**fine.args, "tiles": replace(fine.args["tiles"], **change)})

    refused = {
        "would share": replace(fine, grid=(3, 2, 1)),
        "keep its elements apart": with_tiles(strides=(4, 1)),
        "limit of 32 bits": with_tiles(shape=(2**31 - 2, 1), strides=(1, 1)),
        "must not be empty": replace(fine, args={**fine.args, "PIECE": 0}),
        "shares memory": with_tiles(buffer=fine.args["x"].buffer),
    }
    plans = hostile.toolchain.build(RUST, list(refused.values())).plans
    assert [(plan.verdict, reason in plan.message) for plan, reason in zip(plans, refused, strict=True)] == [
        ("unsupported", True)
    ] * len(refused)
