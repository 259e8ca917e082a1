import contextlib
import threading

import pytest

from tests.support.workspaces import KERNEL, ON_CPU, launch_line, replace_in, wait_until
from workbench.base.jobs import Job, Output
from workbench.pipeline import review
from workbench.pipeline.checks import judge_rust
from workbench.pipeline.steps import advance
from workbench.session.activity import KEPT_LINES, Activity
from workbench.session.board import Board
from workbench.session.interactive import IN_FULL, InteractiveSession
from workbench.session.scheduler import Scheduler
from workbench.source.worker_client import WorkerClient
from workbench.workspace.options import Intake
from workbench.workspace.workspace import Workspace


@contextlib.contextmanager
def opened(project, poll=False):
    with Workspace.open(project.root, ON_CPU) as workspace:
        live = InteractiveSession(workspace, Board([]), poll=poll)
        with contextlib.closing(live):
            live.open(Intake())
            yield live
        assert live.board.messages == ()


@contextlib.contextmanager
def watching(project, poll=False):
    with opened(project, poll) as live:
        yield live.board.cards[KERNEL]


@pytest.mark.parametrize("poll", [False, True])
def test_after_a_burst_of_saves_the_verdict_is_of_the_last(project, poll):
    right = project.rust.read_text()
    wrong = right.replace("left + right", "left - right")
    with watching(project, poll) as card:
        wait_until(lambda: card.status.verdict == "passed")
        for text in (right + "nonsense", wrong, right, "", wrong):
            project.rust.with_name("new").write_text(text)
            project.rust.with_name("new").replace(project.rust)
        wait_until(lambda: card.status.snapshot.rust == wrong and card.status.finding)
        assert card.status.checks["cpu"] == "failed"


def test_a_save_gets_a_first_verdict_and_then_meets_the_derived_launches(project):
    right, reports = project.rust.read_text(), []
    clamped = right.replace("left + right", "left + max_tile(right, splat(literal::<T>(-20.0), shape![16]))")
    with Workspace.open(project.root, ON_CPU) as workspace:
        live = InteractiveSession(workspace, Board([]))
        live.focused, publish = KERNEL, live._publish
        live._publish = lambda shown: (reports.append((shown.snapshot.rust, shown.report)), publish(shown))
        with contextlib.closing(live):
            live.open(Intake())
            wait_until(lambda: live.idle)
            replace_in(project.rust, right, clamped)
            wait_until(lambda: live.board.cards[KERNEL].status.verdict == "failed")
    first, *_, last = (report for rust, report in reports if rust == clamped and report.conditions)
    assert first.is_first_look, first.message
    assert (last.derived[-1].verdict, last.checks["assemble"]) == ("failed", "passed")


def test_saves_of_the_python_a_helper_and_the_launches_are_followed(own_project):
    source = own_project.sources / "blend.py"
    with watching(own_project) as card:
        replace_in(source, "def blend(", "def blend((")
        wait_until(lambda: card.status.verdict == "original-fails")
        assert "blend.py:6" in card.status.message and "blend((" in card.sources[str(source)]

        replace_in(own_project.sources / "shading.py", "0.5", "0.75")
        replace_in(source, "def blend((", "def blend(")
        wait_until(lambda: "0.75" in card.status.snapshot.rust)

        (own_project.sources / "blend.launches.jsonl").write_text(launch_line() + launch_line(48))
        wait_until(lambda: len(card.status.report.launches) == 2)
        assert card.status.verdict == "passed"


def test_a_look_at_the_files_does_not_land_on_a_later_one(project, monkeypatch):
    with opened(project) as live:
        wait_until(lambda: live.idle)
        card, publish, later = live.board.cards[KERNEL], live._publish, []

        def approve():
            review.approve(live.workspace, card.status)
            live.refresh(KERNEL)

        def overtaken(status):
            monkeypatch.undo()
            later.append(threading.Thread(target=approve))
            later[0].start()
            later[0].join(1)  # it must wait for us, so this only gives it the chance not to
            publish(status)

        monkeypatch.setattr(live, "_publish", overtaken)
        live.refresh(KERNEL)
        later[0].join()
        assert card.status.approved


def test_a_save_as_a_check_ends_gets_a_check_of_its_own(project, monkeypatch):
    right = project.rust.read_text()
    with opened(project) as live:
        wait_until(lambda: live.idle)

        def saved_at_the_end(*arguments):
            monkeypatch.undo()
            ran = advance(*arguments)
            review.save_edit(live.workspace, KERNEL, "rust", right, right + "nonsense")
            return ran

        monkeypatch.setattr("workbench.session.interactive.advance", saved_at_the_end)
        live.check(KERNEL, IN_FULL)
        wait_until(lambda: live.idle)
        assert live.board.cards[KERNEL].status.verdict == "failed"


def test_python_saved_during_a_check_is_not_judged_as_the_text_before_it(own_project, monkeypatch):
    def saved_meanwhile(*arguments):
        monkeypatch.undo()
        replace_in(own_project.sources / "shading.py", "0.5", "0.75")
        return judge_rust(*arguments)

    monkeypatch.setattr("workbench.pipeline.passage.judge_rust", saved_meanwhile)
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        status = advance(workspace, KERNEL, IN_FULL, Job()).status
    assert status.verdict == "passed" and "0.75" in status.snapshot.rust


def test_a_typo_saved_as_the_original_is_compiled_is_forgotten_once_mended(own_project, monkeypatch):
    source, exchange = own_project.sources / "blend.py", WorkerClient._exchange

    def saved_meanwhile(worker, request, job):
        if request["action"] == "compile" and "blend((" not in source.read_text():
            replace_in(source, "def blend(", "def blend((")
        return exchange(worker, request, job)

    with Workspace.open(own_project.root, ON_CPU) as workspace:
        monkeypatch.setattr(WorkerClient, "_exchange", saved_meanwhile)
        assert "blend.py:6" in advance(workspace, KERNEL, IN_FULL, Job()).status.message
        monkeypatch.undo()
        replace_in(source, "def blend((", "def blend(")
        assert advance(workspace, KERNEL, IN_FULL, Job()).status.verdict == "passed"


def test_a_newer_task_stops_the_older_and_runs_after_it():
    scheduler, order, started = Scheduler(1), [], threading.Event()

    def older(stop):
        started.set()
        stop.wait()
        order.append("older")

    scheduler.later("a", older)
    scheduler.later("b", lambda stop: order.append("b"))
    scheduler.later("c", lambda stop: order.append("c"))
    scheduler.prefer(["c"])
    started.wait()
    scheduler.now("a", lambda stop: order.append("newer"))
    wait_until(lambda: scheduler.idle)
    assert order == ["older", "newer", "c", "b"]


def test_background_tasks_make_way_for_an_urgent_one_and_run_again_after_it():
    scheduler, order = Scheduler(2), []
    started, answered = threading.Semaphore(0), threading.Event()

    def background(stop):
        started.release()
        order.append("again" if answered.is_set() else stop.wait() and "stopped")

    def paid_for(stop):
        started.release()
        answered.wait()
        assert not stop.is_set()
        spared.set()

    def urgent(stop):
        wait_until(lambda: order)
        order.append("urgent")
        answered.set()

    spared = threading.Event()
    scheduler.later("background", background)
    scheduler.later("paid for", paid_for)
    assert started.acquire() and started.acquire()
    scheduler.now("saved", urgent)
    scheduler.make_way(spare=lambda key: key == "paid for")
    wait_until(lambda: scheduler.idle)
    assert order == ["stopped", "urgent", "again"] and spared.is_set()


def test_a_hurried_task_takes_the_lane_and_the_one_that_had_it_runs_again():
    scheduler, order, started = Scheduler(1), [], threading.Event()

    def long(stop):
        started.set()
        order.append("again" if order else stop.wait() and "stopped")

    scheduler.later("long", long)
    scheduler.later("looked at", lambda stop: order.append("looked at"))
    started.wait()
    scheduler.hurry("looked at", spare=lambda key: False)
    wait_until(lambda: scheduler.idle)
    assert order == ["stopped", "looked at", "again"]


def test_output_is_bounded_in_memory_and_whole_on_disk(tmp_path):
    activity = Activity(tmp_path / "log")
    for number in range(3 * KEPT_LINES):
        activity.take(Output("cargo", str(number)))
    activity.end()
    assert (len(activity.lines), activity.dropped) == (KEPT_LINES, 2 * KEPT_LINES)
    assert len((tmp_path / "log").read_text().splitlines()) == 3 * KEPT_LINES
