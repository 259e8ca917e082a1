"""How the engineer steers an agent that is at work on another thread."""

import queue
import threading
import time
from collections.abc import Callable

_POLL_SECONDS = 0.05


class Steering:
    """Corrections, answers and the pace. Without `is_stepwise` nobody attends, and nothing waits.

    `next_call` and `question` are what the agent is waiting with.
    """

    def __init__(
        self, is_stepwise: Callable[[], bool] | None = None, on_change: Callable[[], object] = lambda: None
    ) -> None:
        self.next_call = self.question = ""
        self._is_stepwise, self._on_change = is_stepwise, on_change
        self._words: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._go = threading.Event()

    @property
    def is_attended(self) -> bool:
        return self._is_stepwise is not None

    @property
    def has_words(self) -> bool:
        return not self._words.empty()

    def say(self, text: str) -> None:
        self._words.put(text)

    def go(self) -> None:
        """Lets the call that waits run, and no later one."""
        if self.next_call:
            self._go.set()

    def take_words(self) -> str:
        return "\n".join(self._words.get() for _ in range(self._words.qsize()))

    def wait_before(self, call: str, raise_if_cancelled: Callable[[], None]) -> None:
        """Returns once the call may run, or the engineer has said something."""
        is_stepwise = self._is_stepwise
        if is_stepwise and is_stepwise():
            self._go.clear()
            self.next_call = call
            self._wait(lambda: self._go.is_set() or not is_stepwise(), raise_if_cancelled)

    def ask(self, question: str, raise_if_cancelled: Callable[[], None]) -> str:
        self.question = question
        self._wait(lambda: False, raise_if_cancelled)
        return self.take_words()

    def _wait(self, is_over: Callable[[], bool], raise_if_cancelled: Callable[[], None]) -> None:
        self._on_change()
        try:
            while not (is_over() or self.has_words):
                raise_if_cancelled()
                time.sleep(_POLL_SECONDS)
        finally:
            self.next_call = self.question = ""
            self._on_change()
