"""What is about speed: the GPU, timing, tuning, and the choice between the safe and the literal form."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from screens.dialogs import Choice, View
from screens.reviewing import Reviewing
from screens.rows import Row, row
from workbench.workspace.options import Form

if TYPE_CHECKING:
    from workbench.jobs import Job
    from workbench.workspace.live import Live
    from workbench.workspace.workspace import Workspace

_FORMS = {
    "auto": "the safe form where there is one",
    "safe": "`&mut` outputs, no `unsafe`",
    "literal": "an `unsafe fn`, as Python has it",
}
_BOTH = "both"


class Measuring(Reviewing):
    def action_bench(self) -> None:
        from workbench.workspace.live import TIMED

        self._on_the_gpu(lambda live, kernel: live.check(kernel, TIMED))

    def action_tune(self) -> None:
        self._on_the_gpu(lambda live, kernel: live.perform(kernel, "tuning", _tune))

    def action_tune_by_model(self) -> None:
        self._on_the_gpu(lambda live, kernel: self.action_consult("tune"))

    def action_form(self) -> None:
        from screens.content.timings import measured
        from workbench.workspace import drafting, forms

        status, live = self.status, self.engine.live
        if status is None or live is None:
            return
        now = drafting.form_of(status.snapshot)
        speeds = {"safe": status.speeds.safe, "literal": status.speeds.literal}
        rows = [
            row(
                f"({'•' if form == now else ' '}) {form:<8}",
                (about, "dim"),
                *(["\n" + " " * 12, *measured(speeds[form], status)] if form in speeds else []),
                target=form,
            )
            for form, about in _FORMS.items()
        ]
        rows.append(row("    Time both forms on the GPU, and change nothing", target=_BOTH))

        def chosen(form: object) -> None:
            if form == _BOTH:
                self._on_the_gpu(lambda live, kernel: live.perform(kernel, "timing", forms.time_forms))
            elif form not in (None, now):
                choose = partial(forms.choose_form, form=cast(Form, form))
                live.perform(status.kernel, "drafting", choose)

        self.app.push_screen(Choice("The form of this port", rows, now), chosen)

    def action_timings(self) -> None:
        from screens.content.timings import timing_rows

        def content(width: int) -> list[Row]:
            cards = sorted(self.board.cards.values(), key=lambda card: card is not self.card)
            return timing_rows([card.status for card in cards if card.status], width)

        self.app.push_screen(View("Device time: shorter is faster", content))

    def action_choose_gpu(self) -> None:
        from workbench.workspace import judging

        def chosen(index: object) -> None:
            if isinstance(index, int):
                workspace = self.engine.workspace
                options = workspace.options
                if index < 0:
                    workspace.options = replace(options, device="cpu", gpu=None)
                else:
                    device = "auto" if options.device == "cpu" else options.device
                    workspace.options = replace(options, device=device, gpu=index)
                self.board.tell(f"Checks from now on use {'no GPU' if index < 0 else f'GPU {index}'}.")

        def offer(found: list[str] | str) -> None:
            if isinstance(found, str):
                self.board.tell(f"No GPU can be used: {found}.", "warning")
            elif self.is_active:
                rows = [row(f"GPU {index}  {name}", target=index) for index, name in enumerate(found)]
                options = self.engine.workspace.options
                now = -1 if options.device == "cpu" else options.gpu or 0
                rows.append(row("The CPU alone", target=-1))
                self.app.push_screen(Choice("Check on", rows, now), chosen)

        if self.engine.live:
            self.engine.aside(judging.usable_gpus, offer)

    def _on_the_gpu(self, start: Callable[["Live", str], None]) -> None:
        """Says at once if there is none, and not after minutes of checks on the CPU."""
        live, kernel = self.engine.live, self.place.kernel
        if live is None or self.status is None:
            return

        def go_on(lack: str) -> None:
            if lack:
                self.board.tell(f"This needs a GPU: {lack}.", "warning")
            elif kernel == self.place.kernel and not self.place.edit:
                self.go_to_pane("output")
                start(live, kernel)

        self.engine.aside(partial(_why_no_gpu, live.workspace), go_on)


def _why_no_gpu(workspace: "Workspace") -> str:
    from workbench.gpu.local import find_gpu

    if workspace.options.device == "cpu":
        return "the checks are set to the CPU alone, which U changes"
    found = find_gpu(workspace.options.gpu)
    return found if isinstance(found, str) else ""


def _tune(workspace: "Workspace", kernel: str, job: "Job") -> str:
    from workbench.tune.tuning import tune_kernel  # slow to import, so not on the screen's thread

    return tune_kernel(workspace, kernel, job)
