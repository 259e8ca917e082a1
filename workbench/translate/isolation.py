"""A translation that has to run the user's Python moves to a child, where it may crash or never end."""

import contextlib
import io
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from workbench.base import processes
from workbench.base.errors import Place, TileportError, Unsupported
from workbench.translate.builder import REWRITE
from workbench.translate.draft import Draft

MAX_SECONDS = 60
_START = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import serve; serve()"
_ROOT = Path(__file__).parents[2]

_Message = Place | Draft | TileportError

# Open only in the child. It sends each place at which it runs Python, and then its result.
_to_parent: BinaryIO | None = None


class _NeedsChild(BaseException):
    """Not an Exception, since nothing on the way up may handle it."""

    def __init__(self, place: Place) -> None:
        self.place = place


def before_user_code(place: Place) -> None:
    """Returns only in the child."""
    if _to_parent is None:
        raise _NeedsChild(place)
    _send(place)


def isolated(translation: Callable[[], Draft]) -> Draft:
    """Runs it here, and again in a child if it reaches `before_user_code`. It must be fit to pickle."""
    try:
        return translation()
    except _NeedsChild as need:
        place = need.place
    # -P keeps the user's folder off the path.
    command = [sys.executable, "-P", "-c", _START, str(_ROOT)]
    ended = processes.run(command, input=pickle.dumps(translation), timeout=MAX_SECONDS)
    for message in _received(ended.stdout):
        if isinstance(message, Draft):
            return message
        if isinstance(message, TileportError):
            raise message
        place = message
    last_words = "".join(f": {line}" for line in ended.stderr_text.splitlines()[-1:])
    raise Unsupported(f"running this at compile time ended with {ended.ending}{last_words}", REWRITE, place)


def serve() -> None:
    global _to_parent
    _to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    translation = pickle.load(sys.stdin.buffer)
    try:
        _send(translation())
    except TileportError as error:
        _send(error)


def _send(message: _Message) -> None:
    assert _to_parent is not None
    _to_parent.write(pickle.dumps(message))
    _to_parent.flush()


def _received(data: bytes) -> Iterator[_Message]:
    """Up to the end, which may cut the last one short."""
    stream = io.BytesIO(data)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)
