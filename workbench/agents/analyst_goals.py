"""The analyst's goals. None of them writes Rust, and what can be checked is checked."""

import ast
import math
from collections.abc import Callable
from dataclasses import replace

from workbench.agents.desk import Desk
from workbench.agents.goal import Goal
from workbench.agents.replies import Reply, Setback, read_reply, without_thinking
from workbench.agents.task import JudgedChange, TaskResult
from workbench.base.errors import BadInput, Unsupported
from workbench.base.python_syntax import parse_expression
from workbench.model.launches import Launch
from workbench.runner.numbers.seeded_data import buffers
from workbench.source.launch_files import parse_launches
from workbench.source.signature import check_launch
from workbench.translate.choices import Host
from workbench.translate.entries import roles_of
from workbench.translate.host.formulas import read_formulas
from workbench.translate.plan_edits import plan_value, with_plan_value

MOST_LAUNCHES = 6
MOST_BYTES = 8 << 20
MOST_BLOCKS = 4096

_GRID_KEY = ("host", "grid")


class _AnalystGoal(Goal):
    _result = TaskResult()

    def result(self) -> TaskResult:
        return self._result


class QuestionGoal(_AnalystGoal):
    def take(self, reply: str, after_tools: bool) -> None:
        if not (answer := without_thinking(reply)):
            raise Setback("The reply is empty.")
        self._result = TaskResult(answer)


class GridArithmetic(_AnalystGoal):
    """The goal of finding formulas of the grid, which count only if they give the grid of every record."""

    def take(self, reply: str, after_tools: bool) -> None:
        parts = read_reply(reply)
        try:
            tree = parse_expression(_only_block(parts, "python").strip())
        except (SyntaxError, ValueError, RecursionError) as error:
            raise Setback(f"The block must hold one expression: {error}") from None
        grid = list(map(ast.unparse, tree.elts if isinstance(tree, ast.Tuple) else [tree]))
        if not 1 <= len(grid) <= 3:
            raise Setback("A grid has one to three axes.")
        launches = self._subject.launches
        if dropped := read_formulas(
            Host(grid=grid), roles_of(self._subject.facts, launches), launches
        ).dropped:
            raise Setback("\n".join(dropped))
        proposal = self._redrafted(grid)
        checked = f"`{ast.unparse(tree)}` gives the grid of every record."
        self._result = TaskResult(f"{parts.prose}\n\n{checked}".strip(), proposal)

    def _redrafted(self, grid: list[str]) -> JudgedChange | None:
        """None if there is no plan to put the formula in, or the plan has it already."""
        plan, checks = self._subject.plan, self.desk.checks
        if not (plan and checks and checks.redraft):
            return None
        try:
            draft = checks.redraft(with_plan_value(plan, _GRID_KEY, grid))
        except (BadInput, Unsupported):
            return None
        if not plan_value(draft.plan, _GRID_KEY):
            raise Setback("The launcher cannot work that out: use only its integer parameters and shapes.")
        if plan_value(draft.plan, _GRID_KEY) == plan_value(plan, _GRID_KEY):
            return None
        report = checks.judge(draft.rust)
        if report.verdict == "failed" and self._subject.report and self._subject.report.verdict == "passed":
            raise Setback(f"With that grid the checks fail: {report.message}")
        return JudgedChange(draft.rust, report, plan=draft.plan, draft=draft)


class MoreLaunches(_AnalystGoal):
    """The goal of finding more launches. One counts only if the original runs it cleanly."""

    def __init__(self, desk: Desk, try_launch: Callable[[Launch], str | None]) -> None:
        super().__init__("launches", desk)
        self._try_launch = try_launch

    def take(self, reply: str, after_tools: bool) -> None:
        parts = read_reply(reply)
        lines = [line for line in _only_block(parts, "json").splitlines() if line.strip()]
        kept: list[Launch] = []
        dropped = []
        for number, line in enumerate(lines[:MOST_LAUNCHES], 1):
            try:
                kept.append(self._admit(line, kept))
            except BadInput as error:
                dropped.append(f"Launch {number} does not count: {error.cause}")
        if not kept:
            raise Setback("\n".join(dropped) or "The block is empty.")
        self._result = TaskResult("\n\n".join([parts.prose, *dropped]).strip(), launches=tuple(kept))

    def _admit(self, line: str, kept: list[Launch]) -> Launch:
        facts = self._subject.facts
        parsed = parse_launches(line, "the reply")
        if not parsed or parsed[0].kernel != facts.kernel:
            raise BadInput(f"it is not a launch of {facts.kernel}")
        launch = replace(check_launch(facts, parsed[0]), origin=None)
        if launch in (*self._subject.launches, *kept):
            raise BadInput("it is there already")
        size = sum(buffer.size for buffer in buffers(launch).values())
        if size > MOST_BYTES or math.prod(launch.grid) > MOST_BLOCKS:
            raise BadInput(f"it has over {MOST_BYTES >> 20} MiB of arrays or over {MOST_BLOCKS} blocks")
        if fault := self._try_launch(launch):
            raise BadInput(f"the Python kernel does not run it cleanly: {fault}")
        return launch


def _only_block(reply: Reply, language: str) -> str:
    blocks = reply.written_in(language)
    if len(blocks) != 1:
        raise Setback(f"The reply must have exactly one `{language}` fence.")
    return blocks[0]
