"""The main screen, which hands each key and each message to the controller that it is for."""

from typing import ClassVar

from textual import actions, on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.message import Message
from textual.screen import Screen

from screens import keys
from screens.controllers.base import Controller
from screens.controllers.navigation import NavigationController
from screens.controllers.search import SearchController
from screens.engine import Engine
from screens.messages import ScreenMessage
from screens.panes.layout import PaneLayout
from screens.state import ScreenState


class MainScreen(Screen[None]):
    """The panes and their controllers, which have the names that `keys.py` calls them by."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    def __init__(self, engine: Engine, state: ScreenState) -> None:
        self.unhandled = 0  # messages, which the next key waits for
        super().__init__()
        self.state, self.panes = state, PaneLayout(state, engine.directory.root.name)
        self._shared = state, engine, self
        self._navigation = NavigationController(*self._shared, self.panes)
        self.controllers: dict[str, Controller] = {
            "navigation": self._navigation,
            "search": SearchController(*self._shared, self.panes),
        }

    def load_controllers(self) -> None:
        # These import most of the engine, which the first paint does not wait for.
        from screens.controllers import agent, editing, evidence, exporting, model, plan, review, speed

        if "review" not in self.controllers:
            self.controllers |= {
                "agent": agent.AgentController(*self._shared),
                "editing": editing.EditingController(*self._shared, self.panes),
                "evidence": evidence.EvidenceController(*self._shared),
                "exporting": exporting.ExportController(*self._shared),
                "plan": plan.PlanController(*self._shared),
                "model": model.ModelController(*self._shared),
                "review": review.ReviewController(*self._shared),
                "speed": speed.SpeedController(*self._shared),
            }

    def compose(self) -> ComposeResult:
        yield self.panes

    def on_mount(self) -> None:
        self.panes.go_to(self.state.place.pane)
        self.renew({self.state.place.kernel})

    def on_screen_resume(self) -> None:
        self.renew({self.state.place.kernel})

    def renew(self, changed: set[str]) -> None:
        """Shows the board as it is now; `changed` names the kernels that may look different."""
        self._navigation.follow_board()
        self.panes.renew(changed)
        if self.state.status or self.state.board.opened:
            self.load_controllers()
        for controller in self.controllers.values():
            controller.after_redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.state.place.edit or (action == "perform" and parameters[0] in keys.WHILE_EDITING)

    def action_perform(self, action: str) -> None:
        controller, method, arguments = actions.parse(action)
        if controller not in self.controllers:
            self.load_controllers()
        getattr(self.controllers[controller], method)(*arguments)

    def post_message(self, message: Message) -> bool:
        self.unhandled += isinstance(message, ScreenMessage)
        return super().post_message(message)

    @on(ScreenMessage)
    def _deliver(self, message: ScreenMessage) -> None:
        self.unhandled -= 1
        for controller in list(self.controllers.values()):
            if handler := getattr(controller, message.handler_name, None):
                handler(message)
