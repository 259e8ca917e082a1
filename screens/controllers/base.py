"""What every controller is given."""

from dataclasses import dataclass

from textual.screen import Screen

from screens.engine import Engine, Then
from screens.messages import ScreenMessage
from screens.state import ScreenState
from screens.views.dialogs import Answer, Overlay


@dataclass
class Controller:
    """The actions of one group of keys. `keys.py` names its methods, and its `on_` methods get messages."""

    state: ScreenState
    engine: Engine
    screen: Screen[None]

    def post(self, *messages: ScreenMessage) -> None:
        for message in messages:
            self.screen.post_message(message)

    def show(self, overlay: Overlay[Answer], then: Then[Answer] | None = None) -> None:
        overlay.open(self.screen.app, then)

    def is_for_kernels(self, what: str) -> bool:
        """Says so if an operator is on screen, where the key then does nothing."""
        if is_operator := bool(self.state.card and self.state.card.is_operator):
            self.state.board.tell(f"{what} is for kernels. This operator's are listed in the Plan pane.")
        return is_operator

    def after_redraw(self) -> None:
        """Called each time that the panes have caught up with the board."""
