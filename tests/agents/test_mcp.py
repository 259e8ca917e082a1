"""`tileport mcp` with no workbench open."""

from functools import partial

from tests.support.mcp_clients import call, in_this_process
from tests.support.workspaces import KERNEL, ON_CPU, replace_in
from workbench.agents.tools.toolbox import ALL
from workbench.pipeline import review
from workbench.workspace.workspace import Workspace


def edits(old, new):
    return [{"old": old, "new": new}]


async def test_only_what_passes_is_proposed_and_the_working_copy_outlives_the_server(project):
    drafted = project.rust.read_text()
    async with in_this_process(project.root) as client:
        use = partial(call, client, unit=KERNEL)
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert (
            names == {"list_units", "propose", *(tool.name for tool in ALL)}
            and "propose" in client.instructions
        )
        assert KERNEL in await call(client, "list_units") and "def darken" in await use("show")
        assert "✗ `unit` must be" in await call(client, "show", unit="../x")
        assert "✗ There is no tool" in await use("approve")
        assert "✗ No workbench is open" in await use("ask", question="Which?")
        assert "not among the project's" in await use("read_file", path="../ports/tileport.json")
        assert "✗ Not built" in await use("write", text=drafted + "fn f() { std::process::exit(0) }")
        await use("edit", edits=edits("left + right", "left - right"))
        assert "✗ Not proposed" in await use("propose", summary="It passes.")
        assert "witness: grid" in await use("witness")
        with Workspace.open(project.root, ON_CPU) as workspace:  # it is not held between calls
            assert workspace.status(KERNEL).snapshot.proposal is None
            assert "held by" in await use("show")
    async with in_this_process(project.root) as client:
        use = partial(call, client, unit=KERNEL)
        await use("edit", edits=edits("left - right", "left + right"))
        await use("edit", edits=edits("let mixed", "// By the model.\n        let mixed"))
        assert "verdict passed" in await use("propose", summary="Add a remark")
    with Workspace.open(project.root, ON_CPU) as workspace:
        files = workspace.status(KERNEL).snapshot
        assert (files.rust, files.proposal.name, files.record.approvals) == (drafted, "Pair", {})
        review.accept(workspace, KERNEL, files.proposal)
        assert workspace.status(KERNEL).drafted_by == "model"


async def test_its_steps_are_bounded_and_the_engineers_edit_wins(project, monkeypatch):
    monkeypatch.setenv("TILEPORT_MAX_STEPS", "2")
    async with in_this_process(project.root) as client:
        use = partial(call, client, unit=KERNEL)
        await use("edit", edits=edits("left + right", "left - right"))
        replace_in(project.rust, "left + right", "right + left")
        shown = await use("show")
        assert "now their file" in shown and "right + left" in shown
        assert "blend.py" in await use("list_files") and "max_steps = 2" in await use("list_files")


async def test_proposing_again_gains_no_steps(project, monkeypatch):
    monkeypatch.setenv("TILEPORT_MAX_STEPS", "4")
    async with in_this_process(project.root) as client:
        use = partial(call, client, unit=KERNEL)
        await use("edit", edits=edits("let mixed", "// By the model.\n        let mixed"))
        assert "verdict passed" in await use("propose", summary="Add a remark")
        assert "✗ You have proposed" in await use("propose", summary="Add a remark")
        said = await use("edit", file="plan", edits=edits("grid = []", 'grid = ["no_such_name"]'))
        assert "+# Dropped" in said and "max_steps = 4" in await use("list_files")
