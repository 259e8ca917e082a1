import pytest

from tests.support.operator_workspaces import BLOCKS, OPERATOR, copy_with_operator
from tests.support.pilots import workbench
from tests.support.workspaces import KERNEL, replace_in


@pytest.fixture
def project(toolchain, tmp_path_factory, tmp_path):
    return copy_with_operator(tmp_path_factory, tmp_path)


async def test_an_operator_stands_above_its_kernel_and_shows_both_traces_where_they_part(project):
    async with workbench(project.root) as screen:
        assert list(screen.state.listed()) == [OPERATOR, KERNEL]
        assert "✓ mix() mixing" in screen.screen and "  ✓ blend" in screen.screen
        await screen.press("S")
        await screen.sees("is for kernels")

        replace_in(project.operator_rust, BLOCKS, f"{BLOCKS} + 1")
        await screen.until(lambda: screen.status.verdict == "failed")
        assert " ≠ " in screen.panes.output.text
        await screen.press("i")
        [parting, *_] = (line for line in screen.screen.split("\n") if " ≠ " in line)
        python, rust = parting.split(" ≠ ")
        assert "blend" in python and "blend" in rust and python.split() != rust.split()


async def test_its_approval_waits_for_its_kernel_and_a_saved_kernel_has_it_checked_again(project):
    async with workbench(project.root) as screen:
        await screen.press(*"]]]]a")
        await screen.sees("The approval of mixing:mix waits for that of")
        await screen.sees("☆ pending")
        await screen.until(lambda: screen.status.kernel == KERNEL)
        await screen.press(*"]]]]a")
        cards = screen.state.board.cards
        await screen.until(lambda: cards[OPERATOR].status.approved)

        replace_in(project.rust, "left + right", "left - right")
        await screen.until(lambda: cards[OPERATOR].status.verdict == "failed")
        assert KERNEL in cards[OPERATOR].status.message and not cards[OPERATOR].status.approved
