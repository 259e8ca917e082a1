from dataclasses import replace

from tests.support.model_server import ModelServer, Reply, file_reply
from tests.support.pilots import workbench
from tests.support.workspaces import ON_CPU, replace_in


def line_with(view, text):
    return next(number for number, row in enumerate(view.rows, 1) if text in row.text)


async def test_from_source_to_approval_then_broken_outside_and_undone(project, tmp_path):
    fresh = replace(project, root=tmp_path / "fresh")
    async with workbench(fresh.root, project.sources / "blend.py") as user:
        python, rust = user.panes.code.python, user.panes.code.rust
        assert "✓ passed" in user.screen
        await user.press("2", *"j" * 5)
        assert python.line == line_with(python, "mixed =")
        assert set(rust.linked) == {line_with(rust, "left + right")}

        await user.press(*"aaaaa")
        await user.sees("★ approved")
        await user.until(lambda: user.status.approved)

        replace_in(
            fresh.rust, "let mixed = left + right;", "// moved down\n        let mixed = left - right;"
        )
        await user.sees("✗ cpu:")
        assert "! stale" in user.screen and "by person" in user.screen
        await user.press("m")
        await user.sees("# all wrong")
        await user.press("escape", "5")
        await user.sees("↵ Rust line")
        await user.press("enter")
        assert (user.app.focused, rust.line) == (rust, line_with(rust, "left - right"))
        assert set(python.linked) == {line_with(python, "mixed =")}

        await user.press("u")
        await user.until(lambda: user.status.approved and user.status.verdict == "passed")
        replace_in(fresh.rust, "left + right", "left - right")
        await user.until(lambda: user.status.verdict == "failed")
        replace_in(fresh.rust, "left - right", "left + right")
        await user.until(lambda: user.status.approved and user.status.verdict == "passed")
        await user.press("i")
        await user.sees("addf")


async def test_an_edit_in_place_shows_the_compilers_words_and_approval_wants_a_reason(project):
    async with workbench(project.root, size=(80, 24)) as user:
        await user.press("3")
        line = line_with(user.panes.code.rust, "left + right")
        user.panes.code.rust.go_to(line - 1)
        user.burst("e", *"qx", "backspace", *"[];", "left", "left", "i", "right", "right", "enter", "escape")
        await user.sees("The edit is not saved.")
        await user.press("s")
        await user.until(lambda: user.status.verdict == "failed" and user.panes.code.editor is None)
        assert "q[i];\n        let mixed" in project.rust.read_text()

        await user.press("g", "5")
        await user.sees("error[E0425]")
        assert user.panes.output.text.count("cannot find value `q`") == 1
        await user.press("enter")
        assert user.panes.code.rust.line == line

        await user.press(*"]]]]a", "enter")
        await user.sees("Type a few words first")
        await user.press(*"known", "enter")
        await user.until(lambda: user.status.approved)
        assert user.status.steps["build"].approval.reason == "known"

        await user.press("h")
        await user.sees("History of")
        await user.press("j")
        await user.until(lambda: "q[i];" in user.screen and "History" in user.screen)
        await user.press("j", "enter", "y")
        await user.until(lambda: user.status.verdict == "passed")
        assert (user.status.drafted_by, user.status.approved) == ("rules", False)


async def test_a_reprompt_is_a_checked_diff_to_reject_or_to_take_by_hunk(project):
    drafted = project.rust.read_text()
    offered = drafted.replace("let block", "// first\n        let block") + "// second\n"
    reply = file_reply(offered, prose="Kept a[i], [bold]this[/] and \x1b[2J.")
    with ModelServer([reply, reply, Reply("half a rep", ending="stall")]) as server:
        options = replace(ON_CPU, model=server.model, api_base=server.api_base)
        async with workbench(project.root, options=options) as user:
            await user.press("r")
            await user.sees("Source goes to")
            await user.press(*"notes", "enter")
            await user.sees("Checked: ✓ passed")
            assert "a[i], [bold]this[/]" in user.screen and "\x1b" not in user.screen
            await user.press("x", *"shorter", "enter")
            await user.until(lambda: user.status.snapshot.proposal is None)
            assert project.rust.read_text() == drafted

            await user.press("r", *"again", "enter")
            await user.sees("hunk 2 of 2")
            assert "shorter" in server.prompts[1]
            await user.press("space", "n", "space", "y")
            assert "hunk 2 of 2" in user.screen, "with no hunk taken, there is nothing to accept"
            await user.press("space", "y")
            await user.until(lambda: user.status.drafted_by == "model" and user.status.verdict == "passed")
            assert project.rust.read_text() == drafted + "// second\n"

            await user.press("w", *"why", "enter")
            await user.sees("half a rep")
            await user.press("escape")
            await user.until(lambda: user.state.card.exchange is None)

    async with workbench(project.root) as user:
        assert "shorter" in user.panes.plan.text
        await user.press("r")
        await user.sees("TILEPORT_MODEL")


async def test_editing_the_plan_redrafts_and_all_passed_are_approved_after_a_summary(project):
    async with workbench(project.root) as user:
        await user.press("4")
        user.panes.plan.go_to(line_with(user.panes.plan, "name = ") - 1)
        user.burst("enter", "end", "left", *"_2", "ctrl+s", "escape")
        await user.until(
            lambda: user.panes.code.editor is None and user.status.snapshot.author_of("plan") == "person"
        )
        await user.until(lambda: "fn blend_kernel_2" in user.status.snapshot.rust and user.status.finding)
        assert user.status.drafted_by == "rules"

        await user.press("A")
        await user.sees("by rules, safe, CPU only")
        assert not user.status.approved
        await user.press("y")
        await user.until(lambda: user.status.approved)


async def test_a_source_that_does_not_load_is_explained(toolchain, tmp_path):
    (tmp_path / "broken.py").write_text("import cuda.tile as ct\n@ct.kernel\ndef (")
    async with workbench(tmp_path / "ports", tmp_path / "broken.py") as user:
        await user.press(*"aernpdhuiAcmt", "escape", "escape")
        assert "broken.py:3" in user.panes.output.text
