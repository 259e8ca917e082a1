import re
from dataclasses import replace

import pytest

from tests.support import ports
from tests.support.ports import VARIETY, line_of, matrix, variety
from workbench.model.programs import Program
from workbench.toolchain import known_good, lowering
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain
from workbench.translate.rust.names import made_for_tensor


def lower(toolchain, *launches, arch="sm_90"):
    return toolchain.lower(toolchain.build(VARIETY, launches), arch)


def text_of(toolchain, launch):
    return toolchain.disassemble(lower(toolchain, launch)[0].bytecode)


def test_every_way_of_passing_arguments_gives_one_binding_for_each_parameter(toolchain):
    for program in lower(toolchain, *map(variety, (ports.FLAT, ports.CHECKED, ports.MAPPED, ports.SCALARS))):
        signature = re.search(rf"entry @{program.symbol}\((.*)\)", toolchain.disassemble(program.bytecode))
        assert signature[1].count("%") == len(program.arguments)
        assert toolchain.assemble(program.bytecode).startswith(b"\x7fELF")


def test_the_bytecode_holds_the_lines_of_the_file(toolchain):
    assert f'"src/lib.rs":{line_of("LINE store")}:' in text_of(toolchain, variety(ports.FLAT))


def test_a_record_s_hints_reach_the_entry(toolchain):
    text = text_of(
        toolchain, variety(ports.FLAT, hints={"occupancy": 4, "num_ctas": 2, "num_worker_warps": 8})
    )
    for hint in ("occupancy = 4", "num_cta_in_cga = 2", "num_worker_warps_per_cta = 8"):
        assert hint in text


def test_divisibility_is_that_of_the_right_axis_and_offset(toolchain):
    def divisors(x):
        text = text_of(toolchain, variety(ports.CHECKED, x=x))
        bounded = dict(re.findall(r"(%\w+) = assume bounded<0, \?>, (%arg\d+)", text))
        promises = re.findall(r"assume div_by<(\d+)>, (%\w+)", text)
        by_argument = {bounded.get(value, value): int(divisor) for divisor, value in promises}
        return [by_argument.get(f"%arg{position}", 1) for position in range(5)]

    assert divisors(matrix(0, strides=(24, 1), offset=2)) == [8, 2, 16, 8, 1]
    assert divisors(matrix(0, strides=(1, 12))) == [16, 2, 16, 1, 4]


def test_a_check_that_the_compiler_moved_to_the_host_is_applied(toolchain):
    short, enough = lower(toolchain, variety(ports.CHECKED, x=matrix(0, (5, 16))), variety(ports.CHECKED))
    assert short.verdict == "unsupported"
    assert "launch check failed" in short.message
    assert isinstance(enough, Program)


@pytest.mark.parametrize(
    ("mode", "words", "line"),
    [
        (ports.REFUSED, "not supported", "LINE closure"),
        (ports.CRASHING, "the tile compiler panicked", "fn crashing"),
        (ports.WRONG_TILE, "declares the tile of out as [1, 16]", "fn checked"),
    ],
)
def test_a_refusal_has_its_line_and_stops_no_other_launch(toolchain, mode, words, line):
    problem, after = lower(toolchain, variety(mode), variety(ports.FLAT))
    assert (problem.verdict, problem.rust_line) == ("failed", line_of(line))
    assert words in problem.message
    assert isinstance(after, Program)


def test_a_parameter_may_have_no_name_that_cutile_gives_to_a_part_of_a_tensor(toolchain):
    rust = Sources.read().text("known_good.rs")

    def renamed(name):
        return rust.replace("b: &Tensor", f"{name}: &Tensor").replace("b.load_tile", f"{name}.load_tile")

    (refusal,) = toolchain.build(renamed("out_stride_0"), [known_good.LAUNCH]).plans
    assert refusal.verdict == "failed" and "out_stride_0 for a part of out" in refusal.message
    # The rules avoid the same names as the launcher refuses.
    build = toolchain.build(rust, [known_good.LAUNCH])
    for name in (name for name in made_for_tensor("out") if name[-1] not in "1234"):
        (refusal,) = toolchain.lower(replace(build, rust=renamed(name)))
        assert "rename a parameter" in refusal.message
    assert isinstance(toolchain.lower(replace(build, rust=renamed("out_stride_0_")))[0], Program)


def test_only_an_edit_within_the_kernel_s_module_is_lowered_again(toolchain, tmp_path):
    fresh = Toolchain(results=tmp_path)
    build = toolchain.build(VARIETY, [variety(ports.FLAT)])

    def lowered(rust):
        fresh.tools().outline(rust)
        before = len(list(tmp_path.iterdir()))
        (program,) = fresh.lower(replace(build, rust=rust))
        return program.bytecode, len(list(tmp_path.iterdir())) - before

    bytecode, _ = lowered(VARIETY)
    assert lowered(VARIETY + "// a remark\n") == (bytecode, 0)
    moved, _ = lowered("// a remark\n" + VARIETY)
    assert f'"src/lib.rs":{line_of("LINE store") + 1}:' in toolchain.disassemble(moved)
    assert lowered(VARIETY.replace("LINE store", "LINE  store")) == (bytecode, 1)


def test_plans_are_grouped_by_the_compilation_that_they_still_need(toolchain, tmp_path):
    fresh = Toolchain(results=tmp_path)
    sizes = [(32, 16), (33, 16), (64, 16)]
    launches = [*(variety(ports.CHECKED, x=matrix(0, size)) for size in sizes), variety(ports.FLAT)]
    build = toolchain.build(VARIETY, launches)

    def groups():
        return lowering.sharing_a_compilation(fresh.tools(), VARIETY, build.plans, "sm_90")

    assert groups() == [[0, 2], [1], [3]]
    first, ragged, third, _ = (program.bytecode for program in fresh.lower(build))
    assert first == third != ragged
    assert groups() == [[0], [1], [2], [3]]


def test_a_lowerer_that_dies_fails_its_plans_and_is_replaced(toolchain, tmp_path):
    fresh = Toolchain(results=tmp_path)
    build = toolchain.build(VARIETY, [variety(ports.FLAT), variety(ports.CHECKED)])
    unreadable = replace(build.plans[0], request={"module": 1})
    problems = fresh.lower(replace(build, plans=(unreadable, build.plans[1])))
    assert all("the tile compiler ended with" in problem.message for problem in problems)
    assert all(isinstance(program, Program) for program in fresh.lower(build))
