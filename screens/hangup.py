"""Ends the workbench when its terminal goes, as it does when an SSH connection drops."""

import contextlib
import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType

_SECONDS_TO_SAVE = 15.0
_SECONDS_TO_LEAVE = 4.0


@contextlib.contextmanager
def ending_with_the_terminal(save: Callable[[], None], leave: Callable[[], object]) -> Iterator[None]:
    """`save` runs first, on the main thread. If `leave` does not end us soon, we end without it.

    Our children need no care here: they are killed when we are gone, however we go.
    """

    def on_signal(number: int, frame: FrameType | None) -> None:
        for each in previous:
            signal.signal(each, signal.SIG_IGN)
        _exit_after(_SECONDS_TO_SAVE, 128 + number)
        if number == signal.SIGHUP:
            _silence_terminal()
        save()
        _exit_after(_SECONDS_TO_LEAVE, 128 + number)
        leave()

    previous = {number: signal.signal(number, on_signal) for number in (signal.SIGHUP, signal.SIGTERM)}
    threading.Thread(target=_await_end_of_input, name="hangup", daemon=True).start()
    try:
        yield
    finally:
        for number, handler in previous.items():
            if signal.getsignal(number) is on_signal:
                signal.signal(number, handler)


def _exit_after(seconds: float, status: int) -> None:
    fuse = threading.Timer(seconds, os._exit, [status])
    fuse.daemon = True
    fuse.start()


def _await_end_of_input() -> None:
    """Under nohup or setsid no signal comes, and reading the dead terminal would spin for ever."""
    poller = select.poll()
    poller.register(sys.__stdin__ or 0, 0)
    poller.poll()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGHUP)


def _silence_terminal() -> None:
    """Writes to a terminal that is gone would fail in the middle of leaving."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(nowhere, descriptor)
