"""What a person does to the numbered steps of a plan."""

from dataclasses import dataclass, field
from functools import partial

from screens.controllers.base import Controller
from screens.messages import ApprovePlan, ApprovePlanStep, GoToPane, GoToPlanStep, GoToStep, SelectKernel
from screens.text.rows import row
from screens.views.dialogs import PromptDialog
from screens.views.overview import Overview
from workbench.model.plans import PlanStep, Wording
from workbench.pipeline import plan_steps
from workbench.workspace.history import person

_UNDECIDED = ("open", "stale")


@dataclass
class PlanController(Controller):
    _unwritten: set[tuple[str, str]] = field(
        default_factory=set
    )  # approvals that the board does not show yet

    def skip(self) -> None:
        state, name = self.state, self.state.place.kernel
        if step := self._chosen_step():
            self.engine.do(
                partial(plan_steps.skip, self.engine.workspace, name, step), state.board.tell, name
            )

    def tick(self) -> None:
        name = self.state.place.kernel
        if step := self._chosen_step():
            is_done = step.progress == "to do"
            tick = partial(plan_steps.finish, self.engine.workspace, name, person(), step.number, is_done)
            self.engine.do(tick, kernel=name)

    def add(self) -> None:
        name, chosen = self.state.place.kernel, self.state.plan_step

        def add(title: str) -> None:
            after = chosen.number if chosen else None
            work = partial(plan_steps.add, self.engine.workspace, name, person(), Wording(title), after)
            self.engine.do(work, lambda number: self.state.board.tell(f"Added as step {number}."), name)
            self.post(GoToPane("plan"))

        if self.state.plan:
            rows = [row("What else is to be done? On the step, e says more, and r gives it to the model.")]
            self.show(PromptDialog("Add a step", rows, "add", required=True), add)

    def overview(self) -> None:
        self.show(Overview(self.state.board), lambda name: self.post(SelectKernel(name), GoToStep()))

    def on_approve_plan_step(self, message: ApprovePlanStep) -> None:
        """Goes on to the next step that awaits a decision. After the last, the whole plan is approved."""
        status, step, steps = (
            self.state.status,
            self.state.plan_step,
            self.state.card.plan if self.state.card else (),
        )
        if not (status and step):
            return
        if step.review in _UNDECIDED:
            unwritten, key = self._unwritten, (status.kernel, step.key)
            unwritten.add(key)
            self.engine.do(
                partial(plan_steps.approve, self.engine.workspace, status, step), kernel=status.kernel
            )
            self.engine.do(lambda: None, lambda _: unwritten.discard(key))  # also after one that fails
        around = [*steps[step.number :], *steps[: step.number - 1]]
        left = (each for each in around if each.review in _UNDECIDED)
        if following := next(
            (each for each in left if (status.kernel, each.key) not in self._unwritten), None
        ):
            self.post(GoToPlanStep(following.key), GoToPane("plan"))
        else:
            self.post(ApprovePlan())

    def _chosen_step(self) -> PlanStep | None:
        if self.state.plan_step is None:
            self.state.board.tell("First move to a numbered step, in the Plan pane (4).")
        return self.state.plan_step
