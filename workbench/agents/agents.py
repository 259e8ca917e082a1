"""The agents as the rest of tileport calls them. They write no file: the caller decides what is kept."""

import difflib
from dataclasses import replace

from workbench.agents.analyst_goals import GridArithmetic, MoreLaunches, QuestionGoal
from workbench.agents.change_goals import PlanChange, RustChange, SpeedChange
from workbench.agents.conversation import Turn
from workbench.agents.faults import required_model
from workbench.agents.loop import Goal, pursue
from workbench.agents.secrets import redact
from workbench.agents.task import Checks, JudgedChange, Subject, TaskResult
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.base.settings import Role, Settings

EXPLAIN = "Explain this {}, what is risky about porting it, and the plan."


class Agents:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def reprompt(
        self, subject: Subject, request: str, checks: Checks, job: Job, step: str = "generate"
    ) -> TaskResult:
        """Carries out the engineer's request, or answers it. At a kernel's plan step, the plan changes."""
        if not request.strip():
            raise BadInput("the request is empty", "Say what should change, or ask a question.")
        if step == "plan" and checks.redraft and subject.plan and subject.rust and not subject.is_operator:
            goal: Goal = PlanChange(subject, checks.judge, checks.redraft, request)
        else:
            goal = RustChange("reprompt" if subject.rust else "translator", subject, checks.judge, request)
        return self._run(goal, "translator", subject, request, job)

    def ask(self, subject: Subject, question: str, job: Job) -> TaskResult:
        return self._run(QuestionGoal(subject, question), "analyst", subject, question, job)

    def explain(self, subject: Subject, job: Job) -> TaskResult:
        return self.ask(subject, EXPLAIN.format("operator" if subject.is_operator else "kernel"), job)

    def draft(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        """Starts from `subject.partial`, or from nothing; a port that exists is not shown to the model."""
        goal = RustChange("translator", replace(subject, rust=None, report=None), checks.judge)
        return self._run(goal, "translator", subject, "Draft the Rust.", job)

    def repair(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        required_model(self.settings, "repairer")
        if not subject.rust:
            return TaskResult(problem="there is no Rust to repair\nDraft it first.")
        report = subject.report or checks.judge(subject.rust)
        if report.verdict not in ("failed", "unsupported", "compiler-fault"):
            return TaskResult(problem=f"the verdict is {report.verdict}, so there is nothing to repair")
        goal = RustChange("repairer", replace(subject, report=report), checks.judge)
        return self._run(goal, "repairer", subject, "Repair the port.", job)

    def tune(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        required_model(self.settings, "tuner")
        report = checks.time(subject.rust) if subject.rust and checks.time else None
        if report and report.verdict != "passed":
            return TaskResult(problem=f"the verdict is {report.verdict}\nTune a port once it passes.")
        if not (report and report.timing and checks.time):
            return TaskResult(problem="the port could not be timed\nTuning needs a passing port and a GPU.")
        goal = SpeedChange("tuner", replace(subject, report=report), checks.time)
        return self._run(goal, "tuner", subject, "Make the port faster.", job)

    def suggest_launches(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        if not checks.try_launch:
            raise ValueError("suggest_launches needs Checks.try_launch")
        goal = MoreLaunches(subject, checks.try_launch)
        return self._run(goal, "analyst", subject, "Suggest more test launches.", job)

    def propose_grid(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        """Proposes the plan with the formula in it, and so a `launch_auto`, where the rules can redraft."""
        if not subject.launches:
            return TaskResult(problem="there is no launch to check a grid against\nAdd one with --launches.")
        return self._run(
            GridArithmetic(subject, checks), "analyst", subject, "How is the grid computed?", job
        )

    def _run(self, goal: Goal, role: Role, subject: Subject, request: str, job: Job) -> TaskResult:
        result = pursue(goal, role, self.settings, job)
        turns = [Turn("engineer", redact(request))]
        if result.answer:
            turns.append(Turn("model", result.answer))
        if result.proposal:
            turns.append(_proposal_turn(subject, result.proposal))
        if result.problem:
            turns.append(Turn("tileport", redact(result.problem)))
        return replace(result, turns=tuple(turns))


def _proposal_turn(subject: Subject, proposal: JudgedChange) -> Turn:
    old, new = (subject.plan, proposal.plan) if proposal.plan else (subject.rust, proposal.rust)
    diff = difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm="") if old else ()
    text = f"A change was proposed. Its verdict: {proposal.report.verdict}."
    return Turn("tileport", text, redact("\n".join(list(diff)[2:])))
