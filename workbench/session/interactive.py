"""Keeps a workspace current while a person reviews it: works ahead, and redoes what a save affects."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from workbench.base.errors import TileportError, ToolchainError
from workbench.base.jobs import CheckChanged, Event, Job, Output
from workbench.pipeline.checks import Depth, examples_of
from workbench.pipeline.drafting import redraft
from workbench.pipeline.steps import Run, advance
from workbench.session.board import Board, Card
from workbench.session.dependence import Dependence
from workbench.session.exchanges import Exchanges, about_a_candidate, show_event
from workbench.session.exporting import Exported, export_beside
from workbench.session.saves import Saves, source_folders
from workbench.session.scheduler import Scheduler, Task
from workbench.session.visits import Visits
from workbench.session.watcher import Interest, Watcher
from workbench.workspace import arrivals
from workbench.workspace.files import read_text
from workbench.workspace.layout import EDITABLE
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.options import Intake
from workbench.workspace.plan.steps import steps_of
from workbench.workspace.records import Finding
from workbench.workspace.register import Chosen
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

FIRST_LOOK = Run(draft=True, reuse=True, attended=True, depth=Depth(quick=True, derive=False))
QUICK = Run(draft=True, reuse=True, attended=True, depth=Depth(quick=True))
IN_FULL = Run(draft=True, attended=True)
AFRESH = replace(IN_FULL, afresh=True)
TIMED = Run(draft=True, attended=True, depth=Depth(timing=True))

Work = Callable[[Workspace, str, Job], str]
"""Gets the kernel's name, and returns what to tell the person."""

_LANES = 2
_SECONDS_TO_STOP = 3.0
_SECONDS_OF_A_GLANCE = 0.7


class InteractiveSession:
    """A workspace that a person has open, with its background checks and its watcher.

    Only `open`, `refresh` and `close` wait for work. Results and failures go to the board.
    """

    def __init__(self, workspace: Workspace, board: Board, *, poll: bool = False) -> None:
        self.workspace = workspace
        self.board = board
        self._checks = Scheduler(_LANES, paused=True)
        self._others = Scheduler(_LANES)
        self.exchanges = Exchanges(workspace, board, self._others, self.refresh)
        self._visits = Visits(workspace, board, self.refresh)
        self._job = Job(self._on_setup_event)
        saves = Saves(workspace, board, self._job, self.check, self.refresh)
        self._watcher = Watcher(
            lambda changed, new: saves.on_saved(changed, new, self.from_focus()), poll=poll
        )
        self._dependence = Dependence(workspace, board, self._show, self._survey, self._check_next)
        self._toolchain_ready = threading.Event()
        self.focused = ""

    @property
    def idle(self) -> bool:
        return (
            self.board.opened and self._checks.idle and not any(c.exchange for c in self.board.cards.values())
        )

    def open(self, intake: Intake, pinned: str = "") -> None:
        """`pinned` is listed and keeps the focus whatever `intake` names, since an edit of it is open."""
        with self.board.reporting():
            self._list(intake, pinned)
        self._visits.open()
        # The kernel on screen comes first, since the person is waiting to read it.
        for kernel in self.from_focus()[:1]:
            with self.board.reporting(kernel), contextlib.suppress(TileportError):
                self.workspace.recall(kernel, self._job)
                self._show(kernel)
        with self.board.reporting():
            self.board.destination = self.workspace.settings.destination()
            self.board.has_model = bool(self.workspace.settings.models)
        self._others.now("toolchain", lambda _: self._prepare_toolchain())
        self._others.now("watcher", lambda _: self._watch())
        for kernel in self._in_turn():
            with self.board.reporting(kernel):
                self._survey(kernel)
        # That was the Python as it was last loaded, and its check may be far down the queue.
        for kernel in self._in_turn():
            with self.board.reporting(kernel), contextlib.suppress(TileportError):
                try:
                    self.workspace.analyse(kernel, self._job)
                finally:
                    self._show(kernel)
        self.board.opened = True
        self.board.touch()
        # The first build takes minutes, and drafts can be read meanwhile.
        for name in itertools.chain(self._in_turn(), self.workspace.operators()):
            if not self._toolchain_ready.is_set() and name in self.board.cards:
                self._draft_early(name)

    def close(self) -> None:
        self._job.cancel()
        self._watcher.stop()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for thread in self._checks.close() + self._others.close() + self._visits.close():
            thread.join(max(0.0, deadline - time.monotonic()))

    def focus(self, kernel: str) -> None:
        """This kernel and those after it are checked first."""
        self.focused = kernel
        self._checks.prefer(self.from_focus())
        timer = threading.Timer(_SECONDS_OF_A_GLANCE, self._hurry, [kernel])
        timer.daemon = True
        timer.start()

    def check(self, kernel: str, run: Run | None = None) -> None:
        """Drops any check of this kernel that is under way. The one in focus waits for nothing."""
        self.board.cards[kernel].queued = True
        with contextlib.suppress(TileportError):  # the check meets the same fault, and reports it
            self._show(kernel)
        self.board.touch(kernel)
        if kernel == self.focused:
            self._at_once(kernel, partial(self._check, kernel, run or FIRST_LOOK))
        else:
            self._checks.cancel(kernel)
            self._checks.later(kernel, partial(self._check, kernel, run or QUICK))
            self._checks.prefer([self.focused, kernel])

    def perform(self, kernel: str, label: str, work: Work) -> None:
        """Does long work that a person asked for, such as tuning, in the place of the kernel's check."""
        self._at_once(kernel, partial(self._perform, kernel, label, work))

    def export(self, folder: Path, then: Callable[[Exported], object]) -> None:
        def work(stop: threading.Event) -> None:
            self.board.setup.begin("Exporting")
            self.board.touch()
            with self.board.reporting():
                then(export_beside(self.workspace, folder, Job(self._on_setup_event, stop)))
            self.board.setup.end()
            self.board.touch()

        self._others.now("export", work)

    def refresh(self, kernel: str) -> None:
        """Shows the kernel's files as they are now, and checks them if they have no verdict."""
        before, status = self.board.cards[kernel].status, self._show_with_users(kernel)
        if (before and before.basis != status.basis) or not (status.finding or self._checks.has(kernel)):
            self.check(kernel)

    def cancel(self, kernel: str) -> bool:
        """Stops the kernel's agent if one is at work, or else its check."""
        return self._others.cancel(kernel) or self._visits.cancel(kernel) or self._checks.cancel(kernel)

    def _at_once(self, kernel: str, task: Task) -> None:
        self._checks.now(kernel, task)
        self._checks.make_way(self._is_paid_for)

    def _hurry(self, kernel: str) -> None:
        """Somebody who stays on a kernel waits for its draft and verdict, but not for its large launches."""
        status = card.status if (card := self.board.cards.get(kernel)) else None
        if kernel == self.focused and status and not status.report.quick:
            self._checks.hurry(kernel, self._is_paid_for)

    def _is_paid_for(self, kernel: str) -> bool:
        """What a stopped check had finished is cached, but a model's reply would be lost."""
        return self.board.cards[kernel].exchange is not None

    def _list(self, intake: Intake, pinned: str) -> None:
        workspace, board = self.workspace, self.board
        if intake.empty and not workspace.register.manifest.units:
            intake = replace(intake, samples=True)
        board.setup.begin("Finding kernels")
        try:
            collection = arrivals.add(workspace, Intake() if intake.empty else intake, self._job)
        finally:
            board.setup.end()
        for problem in collection.problems:
            board.tell(str(problem), "error")
        for warning in collection.warnings:
            board.tell(warning, "warning")
        self._watcher.extend(Interest(frozenset(path.resolve() for path in intake.launch_files)))
        manifest = workspace.register.manifest
        chosen = workspace.chosen(intake.patterns) if manifest.units else Chosen([], [])
        board.arrange(manifest, {*chosen.kernels, *chosen.operators, pinned})
        is_asked_for = bool(workspace.options.operators)
        named = [
            *(each.ref.kernel for each in collection.operators if each.calls or is_asked_for),
            *collection.names,
        ]
        if named and self.focused not in named and not pinned:
            board.suggested = self.focused = named[0]
        board.touch()

    def from_focus(self) -> list[str]:
        kernels = list(self.board.cards)
        start = kernels.index(self.focused) if self.focused in kernels else 0
        return kernels[start:] + kernels[:start]

    def _in_turn(self) -> Iterator[str]:
        """Each kernel once, following the focus as it moves."""
        left = set(self.board.cards)
        while left and not self._job.stop.is_set():
            kernel = next(kernel for kernel in self.from_focus() if kernel in left)
            left.remove(kernel)
            yield kernel

    def _survey(self, kernel: str) -> None:
        store, card = self.workspace.store(kernel), self.board.cards[kernel]
        card.activity.log = store.layout.log
        status = None
        # The check reports these faults, as the kernel's verdict.
        with contextlib.suppress(TileportError):
            store.notice_edits()
            self.exchanges.recall(kernel)
            self._visits.recall(kernel)
            with contextlib.suppress(TileportError):
                self.workspace.recall(kernel, self._job)
            status = self._show(kernel)
        store.on_hand_edit = partial(self.check, kernel)
        if not self._checks.has(kernel):
            card.queued = status is None or status.finding is None
            self.board.touch(kernel)
            self._checks.later(kernel, partial(self._check, kernel, QUICK))

    def _draft_early(self, kernel: str) -> None:
        with contextlib.suppress(Exception):  # the check meets the same fault, and reports it
            status = self.workspace.status(kernel)
            kernels = status.kernels.values()
            is_ready = status.facts and status.snapshot.launches and all(each.rust for each in kernels)
            if is_ready and self.workspace.options.drafter == "rules":
                form = None if isinstance(status, OperatorStatus) else self.workspace.options.form
                store = self.workspace.store(kernel)
                redraft(store, status, examples_of(status), self._job, merging=True, form=form)
                self._show(kernel)

    def _prepare_toolchain(self) -> None:
        self.board.setup.begin("Preparing the toolchain")
        with self.board.reporting():
            try:
                self.workspace.toolchain.ready(self._job)
                self._note_toolchain(None)
            except ToolchainError as error:
                self._note_toolchain(error)
        self.board.setup.end()
        self.board.touch()

    def _note_toolchain(self, error: ToolchainError | None) -> None:
        self.board.toolchain_problem = str(error or "")
        if error is None:
            self._toolchain_ready.set()
            self._checks.resume()

    def _check(self, kernel: str, run: Run, stop: threading.Event) -> None:
        card = self.board.cards[kernel]
        card.activity.begin("analyse")
        before, waits = self.workspace.store(kernel).finding, False
        with self.board.reporting(kernel):
            if run.afresh:
                self.workspace.reload()
            job = Job(partial(show_event, self.board, card), stop, card.steering)
            ran = advance(self.workspace, kernel, run, job, lambda _: self._show_with_users(kernel))
            try:
                now = self._show(kernel, ran.status.last_finding)
            except TileportError:  # which is the verdict
                self._publish(now := ran.status)
            report = ran.status.report
            is_new = (
                before is None
                or ran.status.last_finding is None
                or before.report is not ran.status.last_finding.report
            )
            if isinstance(ran.problem, ToolchainError):
                self._note_toolchain(ran.problem)
            elif report.checks["cargo"] != "skipped" and not card.is_operator:
                self._note_toolchain(None)
            if ran.problem and str(ran.problem) != report.message:
                self.board.tell(str(ran.problem), "error", kernel)
            if run.depth.timing and report.verdict == "passed":
                timed = (
                    "Timed: t shows the bars." if report.timing else "Nothing was timed, since no GPU ran it."
                )
                self.board.tell(timed, kernel=kernel)
            # Large launches on a shared GPU wait to be asked for.
            unfinished = run.depth.quick and (is_new or report.quick) and report.checks["gpu"] == "skipped"
            if now.basis != ran.status.basis:
                # Whoever saved may have found the new text on the board, and taken this check to be of it.
                if not stop.is_set():
                    self.check(kernel)
            elif run is FIRST_LOOK and report.is_first_look:
                self._checks.later(kernel, partial(self._check, kernel, QUICK))
                self._checks.prefer([self.focused, kernel])
            elif unfinished and report.verdict == "passed":
                self._checks.later(kernel, partial(self._check, kernel, IN_FULL))
                self._checks.prefer([self.focused])
            waits = bool(ran.waits_for)
            self._dependence.after_check(now, ran.waits_for)
        card.queued = waits or self._checks.is_waiting(kernel)
        self.exchanges.end_unprompted(kernel)
        card.activity.end()
        self.board.touch(kernel)

    def _check_next(self, names: Sequence[str]) -> None:
        for name in names:
            self.board.cards[name].queued = True
            self._checks.later(name, partial(self._check, name, QUICK))
            self._checks.prefer([self.focused, name])

    def _show_with_users(self, kernel: str) -> KernelStatus:
        status = self._show(kernel)
        self._dependence.show_users(kernel)
        return status

    def _perform(self, kernel: str, label: str, work: Work, stop: threading.Event) -> None:
        card = self.board.cards[kernel]

        def on_event(event: Event) -> None:
            if not isinstance(event, CheckChanged):
                show_event(self.board, card, about_a_candidate(event))

        card.activity.begin(label)
        self.board.touch(kernel)
        with self.board.reporting(kernel):
            if outcome := work(self.workspace, kernel, Job(on_event, stop)):
                card.activity.take(Output(label, outcome))
                self.board.tell(outcome, kernel=kernel)
        card.activity.end()
        with self.board.reporting(kernel):
            status = self._show(kernel)
            # This work took the place of any check, and may have changed the plan.
            if status.finding is None and not stop.is_set():
                self.check(kernel)
        card.queued = self._checks.is_waiting(kernel)
        self.board.touch(kernel)

    def _on_setup_event(self, event: Event) -> None:
        self.board.setup.take(event)
        self.board.touch()

    def _show(self, kernel: str, finding: Finding | None = None) -> KernelStatus:
        """Reads and publishes in one step, so that no thread puts an older state over a newer one."""
        with self.workspace.store(kernel).lock:
            status = self.workspace.status(kernel)
            status = replace(status, last_finding=finding) if finding else status
            self._publish(status)
            return status

    def _publish(self, status: KernelStatus) -> None:
        _ = status.line_map, status.steps, status.launch_list  # worked out off the screen's thread
        card = self.board.cards[status.kernel]
        card.sources = status.facts.files if status.facts else self._unloadable_sources(card)
        card.plan, card.status = steps_of(status), status
        self.board.touch(status.kernel)
        layout = status.snapshot.layout
        self._watcher.extend(Interest(frozenset(map(layout.path, EDITABLE)), source_folders(card)))

    def _unloadable_sources(self, card: Card) -> dict[str, str]:
        files = list(card.sources)
        if not files and (root := self.workspace.reference(card.kernel).root):
            module = Path(root, *card.kernel.partition(":")[0].split("."))
            files = [f"{module}.py", str(module / "__init__.py")]
        return {file: text for file in files if (text := read_text(Path(file))) is not None}

    def _watch(self) -> None:
        with self.board.reporting():
            self._watcher.run()
