import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from workbench.base.errors import Place
from workbench.base.workers import Worker, WorkerEnded

ECHO = """
import sys
from workbench.base.workers import Parent
parent = Parent()
for request in parent:
    print("noise", sys.stdin.read(), flush=True)
    if request == "die":
        sys.exit("no more")
    parent.tell(request)
"""


def echo():
    return Worker([sys.executable, "-c", ECHO])


def test_messages_arrive_whole_from_any_thread_whatever_the_child_prints():
    places = [Place("\n" * size, size) for size in (0, 1, 70_000, 300_000, 300_001, 2)]
    with echo() as worker, ThreadPoolExecutor(3) as threads:
        threads.map(worker.tell, places)
        assert sorted(worker.hear(timeout=60) for _ in places) == sorted(places)


def test_a_child_that_dies_or_stays_silent_is_explained():
    with echo() as worker, pytest.raises(WorkerEnded, match="ended with exit status 1: no more"):
        worker.tell("die")
        worker.hear()
    with echo() as worker:
        with pytest.raises(WorkerEnded, match="ended with its time limit"):
            worker.hear(timeout=0.05)
        assert not worker.running


def test_a_plain_link_takes_no_pickle():
    script = "from workbench.base.workers import Parent; Parent().tell({'answer': 1})"
    with Worker([sys.executable, "-c", script], plain=True) as worker, pytest.raises(WorkerEnded):
        worker.hear()
