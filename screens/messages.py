"""What panes and controllers ask for. The main screen hands `GoToPane` to `on_go_to_pane`, and so on."""

from dataclasses import dataclass

from textual.message import Message

from screens.text.rows import Jump


class ScreenMessage(Message, bubble=False):
    """A message that is posted to the main screen, and handled before the next key."""


@dataclass
class SelectKernel(ScreenMessage):
    kernel: str


@dataclass
class GoToPane(ScreenMessage):
    pane: str


@dataclass
class GoToStep(ScreenMessage):
    step: str = ""  # the first that is not approved, unless one was chosen


@dataclass
class GoToPlanStep(ScreenMessage):
    key: str  # empty for none


class ApprovePlanStep(ScreenMessage): ...


class ApprovePlan(ScreenMessage): ...


@dataclass
class GoToCode(ScreenMessage):
    target: Jump


class GoToLatestReply(ScreenMessage): ...


@dataclass
class StartEdit(ScreenMessage):
    part: str
    line: int = 0
    outside: bool = False


class SaveEdit(ScreenMessage): ...


class LeaveEditor(ScreenMessage): ...


class ShowDiff(ScreenMessage): ...


class TuneByModel(ScreenMessage): ...
