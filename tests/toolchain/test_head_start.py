import pytest

from workbench.toolchain import head_start, known_good, lowering
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain

RUST = Sources.read().text("known_good.rs")
LAUNCHES = [known_good.LAUNCH]


@pytest.fixture
def tools(toolchain, tmp_path):
    return Toolchain(results=tmp_path).tools()


def is_lowered(tools, build):
    key = lowering._key(lowering._file_key(tools, build.rust, "sm_90"), build.plans[0].request)
    return tools.store.get_json(key) is not None


def test_a_file_is_lowered_during_its_build_as_the_last_one_was_planned(tools, toolchain):
    first = head_start.build(tools, RUST, LAUNCHES, LAUNCHES, "sm_90")
    assert not is_lowered(tools, first)

    entry = first.plans[0].entry
    renamed = RUST.replace(f"fn {entry}<", "fn renamed<").replace(f'"{entry}"', '"renamed"')
    second = head_start.build(tools, renamed, LAUNCHES, LAUNCHES, "sm_90")
    assert second.plans[0].entry == "renamed" and is_lowered(tools, second)
    assert lowering.lower(tools, renamed, second.plans, "sm_90") == toolchain.lower(second)


def test_a_wrong_guess_is_not_used(tools, toolchain):
    first = head_start.build(tools, RUST, LAUNCHES, (), "sm_90")
    hinted = RUST.replace(".finish()", ".occupancy(2).finish()")
    second = head_start.build(tools, hinted, LAUNCHES, LAUNCHES, "sm_90")
    assert not is_lowered(tools, second)
    assert lowering.lower(tools, hinted, second.plans, "sm_90") == toolchain.lower(second)
    assert toolchain.lower(second)[0].bytecode != toolchain.lower(first)[0].bytecode
