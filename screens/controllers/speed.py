"""The GPU, timing, tuning, and the choice between the safe and the literal form."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from screens.controllers.base import Controller
from screens.messages import GoToPane, TuneByModel
from screens.text.rows import Row, row
from screens.views.dialogs import ChoiceDialog, FullView
from screens.views.timings import measured, timing_rows
from workbench.base.jobs import Job
from workbench.pipeline import checks, drafting, forms
from workbench.session.interactive import TIMED, InteractiveSession
from workbench.workspace.options import Form
from workbench.workspace.workspace import Workspace

_FORMS = {
    "auto": "the safe form where there is one",
    "safe": "`&mut` outputs, no `unsafe`",
    "literal": "an `unsafe fn`, as Python has it",
}


class SpeedController(Controller):
    def bench(self) -> None:
        self._on_the_gpu(lambda live, kernel: live.check(kernel, TIMED))

    def tune(self) -> None:
        if not self.is_for_kernels("Tuning"):
            self._on_the_gpu(lambda live, kernel: live.perform(kernel, "tuning", _tune))

    def tune_by_model(self) -> None:
        if not self.is_for_kernels("Tuning"):
            self._on_the_gpu(lambda live, kernel: self.post(TuneByModel()))

    def form(self) -> None:
        status, live = self.state.status, self.engine.live
        if status is None or live is None or self.is_for_kernels("The choice of a form"):
            return
        now, rows = drafting.form_of(status.snapshot), []
        speeds = {"safe": status.speeds.safe, "literal": status.speeds.literal}
        for form, about in _FORMS.items():
            speed = ["\n" + " " * 12, *measured(speeds[form], status)] if form in speeds else []
            mark = "•" if form == now else " "
            rows.append(row(f"({mark}) {form:<8}", (about, "dim"), *speed, target=form))
        rows.append(row("    Time both forms on the GPU, and change nothing", target="both"))

        def chosen(form: Form | Literal["both"]) -> None:
            if form == "both":
                self._on_the_gpu(lambda live, kernel: live.perform(kernel, "timing", forms.time_forms))
            elif form != now:
                live.perform(status.kernel, "drafting", partial(forms.choose_form, form=form))

        self.show(ChoiceDialog("The form of this port", rows, now), chosen)

    def timings(self) -> None:
        def content(width: int) -> list[Row]:
            cards = sorted(self.state.board.cards.values(), key=lambda card: card is not self.state.card)
            return timing_rows([card.status for card in cards if card.status], width)

        self.show(FullView("Device time: shorter is faster", content))

    def choose_gpu(self) -> None:
        if self.engine.live:
            self.engine.aside(checks.usable_gpus, self._offer_gpus)

    def _offer_gpus(self, found: list[str] | str) -> None:
        if isinstance(found, str):
            self.state.board.tell(f"No GPU can be used: {found}.", "warning")
        elif self.screen.is_active:
            rows = [row(f"GPU {index}  {name}", target=index) for index, name in enumerate(found)]
            options = self.engine.workspace.options
            now = -1 if options.device == "cpu" else options.gpu or 0
            self.show(ChoiceDialog("Check on", [*rows, row("The CPU alone", target=-1)], now), self._use_gpu)

    def _use_gpu(self, index: int) -> None:
        self.engine.workspace.use_gpu(None if index < 0 else index)
        self.state.board.tell(f"Checks from now on use {'no GPU' if index < 0 else f'GPU {index}'}.")

    def _on_the_gpu(self, start: Callable[[InteractiveSession, str], None]) -> None:
        """Says at once if there is none, and not after minutes of checks on the CPU."""
        live, place, kernel = self.engine.live, self.state.place, self.state.place.kernel
        if live is None or self.state.status is None:
            return

        def go_on(lack: str) -> None:
            if lack:
                self.state.board.tell(f"This needs a GPU: {lack}.", "warning")
            elif kernel == place.kernel and not place.edit:
                self.post(GoToPane("output"))
                start(live, kernel)

        self.engine.aside(partial(checks.why_no_gpu, live.workspace), go_on)


def _tune(workspace: Workspace, kernel: str, job: Job) -> str:
    from workbench.pipeline.tuning import tune_kernel  # too slow to load before the first kernel is drawn

    return tune_kernel(workspace, kernel, job)
