"""Runs kernels, then operators, then whatever those ask for, two at a time and none stopping another."""

import contextlib
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from workbench.base.errors import TileportError
from workbench.base.jobs import Event, Job
from workbench.pipeline.checks import Depth
from workbench.pipeline.steps import Ran, Run, advance
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

AT_ONCE = 2

# For its kernels, for their new launches and for the glue, each of which can change the draft.
_MOST_WAITS = 6


@dataclass
class Rounds:
    """`on_done` hears of each verdict as it comes, and of a kernel's again only if it has changed."""

    workspace: Workspace
    runs: Mapping[str, Run]
    on_event: Callable[[str, Event], None]
    on_done: Callable[[KernelStatus], None]
    _results: dict[str, Ran] = field(default_factory=dict)
    _told: dict[str, str] = field(default_factory=dict)
    _stop: threading.Event = field(default_factory=threading.Event)

    def complete(self) -> list[Ran]:
        """In the order of `runs`, and then the kernels that operators have brought."""
        operators = {name: run for name, run in self.runs.items() if self.workspace.is_operator(name)}
        kernels = {name: run for name, run in self.runs.items() if name not in operators}
        # An operator may yet give these their first launches.
        later = {
            name: kernels.pop(name) for name in list(kernels) if operators and self._lacks_launches(name)
        }
        with ThreadPoolExecutor(AT_ONCE) as pool, contextlib.ExitStack() as on_leaving:
            on_leaving.callback(self._stop.set)

            def run_all(runs: Mapping[str, Run], last: bool = True) -> None:
                list(pool.map(partial(self._run, last=last), runs, runs.values()))

            run_all(kernels)
            for waits_left in reversed(range(_MOST_WAITS)):
                run_all(operators, last=not waits_left)
                waits = {name: self._wanted_by(name) for name in operators}
                run_all(
                    {
                        kernel: self._for_kernel(kernel, run)
                        for name, run in operators.items()
                        for kernel in waits[name]
                    }
                )
                due = (name for name in self.runs if waits.get(name) or self._is_overtaken(name))
                operators = {name: replace(self.runs[name], reuse=True) for name in due}
            run_all({name: run for name, run in later.items() if name not in self._results})
        listed = dict.fromkeys([*self.runs, *self._results] if self._lists_all else self.runs)
        return [self._as_now(self._results[name]) for name in listed]

    @property
    def _lists_all(self) -> bool:
        return all(run.launches is None for run in self.runs.values())

    def _run(self, name: str, run: Run, last: bool) -> None:
        ran = advance(self.workspace, name, run, Job(partial(self.on_event, name), self._stop))
        if run.launches is None and not self._lists_all:
            self._results.setdefault(name, ran)  # an operator needed the verdict on the stored launches
            return
        self._results[name] = ran
        if (last or not self._wanted_by(name)) and self._told.get(name) != ran.status.verdict:
            self._told[name] = ran.status.verdict
            self.on_done(ran.status)

    def _wanted_by(self, name: str) -> Collection[str]:
        """The kernels that an operator waits for, and any other of its own that has not been run."""
        ran = self._results[name]
        own = ran.status.kernels if self._lists_all else ()
        idle = (each for each in own if each not in self._results and each not in self.runs)
        return dict.fromkeys([*ran.waits_for, *idle])

    def _for_kernel(self, kernel: str, of_operator: Run) -> Run:
        own = self.runs.get(kernel)
        return own if own and own.launches is None else replace(of_operator, depth=Depth(), launches=None)

    def _is_overtaken(self, name: str) -> bool:
        """Whether another operator has had one of this one's kernels drafted again."""
        ran = self._results.get(name)
        return bool(ran and ran.status.finding and not self._as_now(ran).status.finding)

    def _as_now(self, ran: Ran) -> Ran:
        if not ((status := ran.status).kernels and self._lists_all):
            return ran
        now = {name: self._results[name].status for name in status.kernels if name in self._results}
        return replace(ran, status=replace(status, kernels={**status.kernels, **now}))

    def _lacks_launches(self, kernel: str) -> bool:
        with contextlib.suppress(TileportError):
            return self.runs[kernel].draft and not self.workspace.store(kernel).read().launches.strip()
        return False
