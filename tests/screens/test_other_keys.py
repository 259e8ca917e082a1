"""The keys that need a model, a GPU or a second form."""

from dataclasses import replace

from screens.panes import notices
from tests.support.model_server import ModelServer, edit_reply
from tests.support.pilots import workbench
from tests.support.workspaces import ON_CPU, launch_line, replace_in
from workbench.model.reports import Timing
from workbench.pipeline import checks, forms


async def test_the_model_repairs_adds_launches_and_fills_in_the_grid(project):
    replace_in(project.rust, "left + right;", "left - right; // mine")
    script = [
        edit_reply("left - right", "left + right"),
        f"```json\n{launch_line(48)}```",
        "```python\n(cdiv(a.shape[0], 16),)\n```",
    ]
    with ModelServer(script) as server:
        options = replace(ON_CPU, model=server.model, api_base=server.api_base)
        async with workbench(project.root, options=options) as user:
            await user.press("I", *"terse", "ctrl+s")
            await user.until(lambda: "not saved" not in user.screen)
            await user.press("escape")
            await user.until(lambda: user.panes.code.editor is None)
            await user.press("R")
            await user.sees("Checked: ✓ passed")
            assert "terse" in server.prompts[0]
            await user.press("y")
            await user.until(lambda: user.status.verdict == "passed")

            await user.press("N")
            await user.until(lambda: len(user.status.report.launches) == 2 and not user.state.card.exchange)

            await user.press("F")
            await user.sees("Proposal by")
            await user.press("y")
            await user.until(lambda: "fn launch_auto" in user.status.snapshot.rust and user.status.finding)
            assert user.status.verdict == "passed" and "// mine" in project.rust.read_text()
            assert 'grid = ["cdiv(a.shape[0], 16)"' in project.plan.read_text()


async def test_the_gpu_keys_say_what_is_lacking_and_a_gpu_can_be_chosen(project, monkeypatch):
    monkeypatch.setattr(checks, "usable_gpus", lambda: ["first card", "second card"])
    monkeypatch.setattr(notices, "SECONDS_SHOWN", dict.fromkeys(notices.SECONDS_SHOWN, 600.0))
    async with workbench(project.root) as user:
        for key in "bOB":
            user.panes.notices.clear()
            await user.until(lambda: "needs a GPU" not in user.screen)
            await user.press(key)
            await user.sees("This needs a GPU")
        await user.press("U")
        await user.sees("GPU 1  second card")
        await user.press("k", "enter")
        await user.sees("from now on use GPU 1")
        options = user.app.engine.workspace.options
        assert (options.device, options.gpu) == ("auto", 1)


async def test_either_form_can_be_chosen_and_the_speed_of_each_is_kept(project, monkeypatch):
    """The checks are real and the times are given, so that no GPU is needed."""

    def timed(*arguments):
        report = checks.judge_rust(*arguments)
        return replace(report, timing=Timing(0, 1.0, 1.25 if report.safe else 1.0))

    monkeypatch.setattr(forms, "judge_rust", timed)
    monkeypatch.setattr("workbench.pipeline.checks.why_no_gpu", lambda workspace: "")
    async with workbench(project.root) as user:
        assert user.status.report.safe
        await user.press("S", "G", "enter")
        await user.sees("safe · 0.80x")
        await user.settle()
        await user.press("S", "j", "j", "enter")
        await user.sees("unsafe · 1.00x")
        assert "unsafe fn" in project.rust.read_text() and "in unsafe Rust" in user.panes.plan.text

    async with workbench(project.root) as user:
        await user.press("t")
        await user.sees("The safe form takes 25.0% more time")
        await user.press("escape", "u")
        # That is `auto` again, which now goes by the times.
        await user.until(lambda: 'form = "auto"' in project.plan.read_text())
        await user.settle()
        await user.press("4", *"j]]]]")
        await user.until(lambda: "a GPU has timed both forms" in user.panes.plan.text, seconds=20)
        assert "unsafe fn" in project.rust.read_text()
