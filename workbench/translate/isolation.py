"""A translation that has to run the user's Python moves to a child, where it may crash or never end."""

import time
from collections.abc import Callable

from workbench.base.errors import Place, TileportError, Unsupported
from workbench.base.workers import Parent, Worker, WorkerEnded, module_command
from workbench.translate.builder import REWRITE
from workbench.translate.draft import Draft

MAX_SECONDS = 60

# Only the child has one. It tells each place at which it runs Python, and then its result.
_parent: Parent | None = None


class _NeedsChild(BaseException):
    """The signal to start again in a child. It is no Exception, since nothing on the way may handle it."""

    def __init__(self, place: Place) -> None:
        self.place = place


def before_user_code(place: Place) -> None:
    """Returns only in the child."""
    if _parent is None:
        raise _NeedsChild(place)
    _parent.tell(place)


def isolated(translation: Callable[[], Draft]) -> Draft:
    """Runs it here, and again in a child if it reaches `before_user_code`. It must be fit to pickle."""
    try:
        return translation()
    except _NeedsChild as need:
        place = need.place
    deadline = time.monotonic() + MAX_SECONDS
    with Worker(module_command(__name__)) as worker:
        worker.tell(translation)
        try:
            while isinstance(message := worker.hear(timeout=deadline - time.monotonic()), Place):
                place = message
        except WorkerEnded as ended:
            raise Unsupported(f"running this at compile time {ended}", REWRITE, place) from None
    if isinstance(message, Draft):
        return message
    raise message


def main() -> None:
    global _parent
    _parent = Parent()
    for translation in _parent:
        try:
            _parent.tell(translation())
        except TileportError as error:
            _parent.tell(error)
