"""Runs one task at a time for each key: urgent ones at once, the others in order while no urgent one runs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

Task = Callable[[threading.Event], None]
"""Gets the event that tells it to stop, and raises nothing."""


@dataclass
class _Running:
    task: Task
    thread: threading.Thread
    stop: threading.Event
    urgent: bool


class Scheduler:
    def __init__(self, lanes: int, *, paused: bool = False) -> None:
        self._lanes = lanes
        self._paused = paused
        self._closed = False
        self._waiting: dict[str, Task] = {}
        self._running: dict[str, _Running] = {}
        self._lock = threading.RLock()

    @property
    def idle(self) -> bool:
        with self._lock:
            return not self._running and not self._waiting

    def is_waiting(self, key: str) -> bool:
        return key in self._waiting

    def has(self, key: str) -> bool:
        with self._lock:
            return key in self._running or key in self._waiting

    def now(self, key: str, task: Task) -> None:
        """Takes the place of whatever runs or waits under this key."""
        with self._lock:
            self._waiting.pop(key, None)
            self._start(key, task, urgent=True)

    def make_way(self, spare: Callable[[str], bool]) -> None:
        """Stops the tasks that are not urgent, unless spared, and puts them back at the head of the queue."""
        with self._lock:
            for key, running in self._running.items():
                if not (running.urgent or running.stop.is_set() or spare(key)):
                    running.stop.set()
                    self._waiting = {key: running.task} | self._waiting

    def hurry(self, key: str, spare: Callable[[str], bool]) -> None:
        """Frees a lane for this key, if it is waiting for one."""
        with self._lock:
            if key in self._waiting and key not in self._running:
                self.make_way(spare)
                self.prefer([key])

    def later(self, key: str, task: Task) -> None:
        with self._lock:
            self._waiting[key] = task
            self._fill()

    def prefer(self, keys: list[str]) -> None:
        """Moves these to the head of the queue, in this order."""
        with self._lock:
            self._waiting = {key: self._waiting[key] for key in keys if key in self._waiting} | self._waiting

    def cancel(self, key: str) -> bool:
        with self._lock:
            if running := self._running.get(key):
                running.stop.set()
            return running is not None

    def resume(self) -> None:
        with self._lock:
            self._paused = False
            self._fill()

    def close(self) -> list[threading.Thread]:
        """Stops everything, and returns the threads to wait for."""
        with self._lock:
            self._closed = True
            self._waiting.clear()
            for running in self._running.values():
                running.stop.set()
            return [running.thread for running in self._running.values()]

    def _fill(self) -> None:
        # Somebody is waiting for an urgent task, so nothing new competes with it for cargo and the cores.
        if self._paused or any(running.urgent for running in self._running.values()):
            return
        for key in [key for key in self._waiting if key not in self._running]:
            if len(self._running) < self._lanes:
                self._start(key, self._waiting.pop(key), urgent=False)

    def _start(self, key: str, task: Task, urgent: bool) -> None:
        if self._closed:
            return
        earlier, stop = self._running.get(key), threading.Event()

        def run() -> None:
            try:
                if earlier:
                    earlier.thread.join()
                if not stop.is_set():
                    task(stop)
            finally:
                with self._lock:
                    if self._running[key].stop is stop:
                        del self._running[key]
                    self._fill()

        if earlier:
            earlier.stop.set()
        self._running[key] = _Running(task, threading.Thread(target=run, name=key, daemon=True), stop, urgent)
        self._running[key].thread.start()
