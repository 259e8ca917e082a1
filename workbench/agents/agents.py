"""The agents as the rest of tileport calls them. They write no file: the caller decides what is kept."""

from dataclasses import replace

from workbench.agents.analyst_goals import GridArithmetic, MoreLaunches, QuestionGoal
from workbench.agents.change_goals import PlanChange, RustChange, SpeedChange
from workbench.agents.conversation import Turn, diff_of
from workbench.agents.desk import Desk
from workbench.agents.faults import required_model
from workbench.agents.goal import Goal
from workbench.agents.loop import Loop
from workbench.agents.notebook import Notebook
from workbench.agents.secrets import redact
from workbench.agents.task import Checks, JudgedChange, Subject, TaskResult
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.base.settings import Role, Settings

EXPLAIN = "Explain this {}, what is risky about porting it, and the plan."


class Agents:
    def __init__(self, settings: Settings, notebook: Notebook | None = None) -> None:
        """With a `notebook` it is for one task, which goes on from where that stands."""
        self.settings, self._notebook = settings, notebook

    def reprompt(
        self, subject: Subject, request: str, checks: Checks, job: Job, step: str = "generate"
    ) -> TaskResult:
        """Carries out the engineer's request, or answers it. At a kernel's plan step, the plan changes."""
        if not request.strip():
            raise BadInput("the request is empty", "Say what should change, or ask a question.")
        desk = Desk(subject, checks, job)
        if step == "plan" and checks.redraft and subject.plan and subject.rust and not subject.is_operator:
            goal: Goal = PlanChange("replan", desk, request)
        else:
            goal = RustChange("reprompt" if subject.rust else "translator", desk, request)
        return self._run(goal, "translator", request)

    def ask(self, subject: Subject, question: str, job: Job, checks: Checks | None = None) -> TaskResult:
        return self._run(QuestionGoal("analyst", Desk(subject, checks, job), question), "analyst", question)

    def explain(self, subject: Subject, job: Job, checks: Checks | None = None) -> TaskResult:
        return self.ask(subject, EXPLAIN.format("operator" if subject.is_operator else "kernel"), job, checks)

    def draft(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        """Starts from `subject.partial`, or from nothing; a port that exists is not shown to the model."""
        goal = RustChange("translator", Desk(replace(subject, rust=None, report=None), checks, job))
        return self._run(goal, "translator", "Draft the Rust.")

    def repair(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        required_model(self.settings, "repairer")
        if not subject.rust:
            return TaskResult(problem="there is no Rust to repair\nDraft it first.")
        report = subject.report or checks.judge(subject.rust)
        if report.verdict not in ("failed", "unsupported", "compiler-fault"):
            return TaskResult(problem=f"the verdict is {report.verdict}, so there is nothing to repair")
        goal = RustChange("repairer", Desk(replace(subject, report=report), checks, job))
        return self._run(goal, "repairer", "Repair the port.")

    def tune(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        required_model(self.settings, "tuner")
        report = checks.time(subject.rust) if subject.rust and checks.time else None
        if report and report.verdict != "passed":
            return TaskResult(problem=f"the verdict is {report.verdict}\nTune a port once it passes.")
        if not (report and report.timing and checks.time):
            return TaskResult(problem="the port could not be timed\nTuning needs a passing port and a GPU.")
        goal = SpeedChange("tuner", Desk(replace(subject, report=report), checks, job))
        return self._run(goal, "tuner", "Make the port faster.")

    def suggest_launches(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        if not checks.try_launch:
            raise ValueError("suggest_launches needs Checks.try_launch")
        goal = MoreLaunches(Desk(subject, checks, job), checks.try_launch)
        return self._run(goal, "analyst", "Suggest more test launches.")

    def propose_grid(self, subject: Subject, checks: Checks, job: Job) -> TaskResult:
        """Proposes the plan with the formula in it, and so a `launch_auto`, where the rules can redraft."""
        if not subject.launches:
            return TaskResult(problem="there is no launch to check a grid against\nAdd one with --launches.")
        return self._run(
            GridArithmetic("grid", Desk(subject, checks, job)), "analyst", "How is the grid computed?"
        )

    def _run(self, goal: Goal, role: Role, request: str) -> TaskResult:
        result = Loop(goal, role, self.settings, self._notebook or Notebook()).pursue()
        turns = [Turn("engineer", redact(request)), *result.turns]
        if result.answer:
            turns.append(Turn("model", result.answer))
        if result.proposal:
            turns.append(proposal_turn(goal.desk.subject, result.proposal))
        elif isinstance(goal, RustChange) and not result.problem:
            turns.append(Turn("tileport", "The Rust is unchanged."))
        if result.problem:
            turns.append(Turn("tileport", redact(result.problem)))
        return replace(result, turns=tuple(turns))


def proposal_turn(subject: Subject, proposal: JudgedChange) -> Turn:
    old, new = (subject.plan, proposal.plan) if proposal.plan else (subject.rust, proposal.rust)
    return Turn(
        "tileport", f"A change was proposed. Its verdict: {proposal.report.verdict}.", diff_of(old, new)
    )
