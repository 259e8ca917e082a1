"""Narrowing the queue, and finding text in a pane."""

from dataclasses import dataclass
from functools import partial

from screens.controllers.base import Controller
from screens.messages import SelectKernel
from screens.panes.layout import PaneLayout
from screens.state import FILTERS
from screens.text.rows import row
from screens.views.dialogs import ChoiceDialog, PromptDialog
from screens.widgets.line_list import LineList


@dataclass
class SearchController(Controller):
    panes: PaneLayout
    _sought: str = ""

    def kernels(self) -> None:
        narrow = partial(self._narrow, self.state.place.filter)
        self.panes.go_to("queue")
        prompt = PromptDialog("Search the kernels", [], "keep", self.state.place.search, narrow)
        self.show(prompt.add_class("low"), narrow)

    def filter(self) -> None:
        place, listed = self.state.place, self.state.listed
        rows = [row(f"{name:<18}", (str(len(listed(name))), "dim"), target=name) for name in FILTERS]
        choice = ChoiceDialog("Show which kernels?", rows, place.filter)
        self.show(choice, lambda name: self._narrow(name, place.search))

    def find(self) -> None:
        def find(text: str) -> None:
            if text:
                self._sought = text
                self.find_again()

        title = f"Find in the {self.state.pane_name} pane; then ; finds the next"
        self.show(PromptDialog(title, [], "find", self._sought, keeps_spaces=True).add_class("low"), find)

    def find_again(self) -> None:
        pane = self.panes.named(self.state.place.pane)
        if not self._sought:
            self.find()
        elif isinstance(pane, LineList) and not pane.find(self._sought):
            self.state.board.tell(f"This pane has no `{self._sought}`.")

    def _narrow(self, filter_name: str, search: str) -> None:
        self.state.place.filter, self.state.place.search = filter_name, search
        self.panes.renew()
        if (listed := self.state.listed()) and self.state.place.kernel not in listed:
            self.post(SelectKernel(next(iter(listed))))
