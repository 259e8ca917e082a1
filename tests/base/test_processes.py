import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from workbench.base.jobs import Cancelled, Job
from workbench.base.processes import CannotStart, Child, run

WITH_GRANDCHILD = ["sh", "-c", "sleep 60 & echo $!; wait"]


def is_gone(pid):
    for _ in range(500):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.02)
    return False


def test_gives_status_output_and_lines():
    out, err = [], []
    script = r"printf 'a\r\n\377b'; echo oops >&2; exit 5"
    done = run(["sh", "-c", script], on_stdout=out.append, on_stderr=err.append)
    assert (done.ok, done.ending) == (False, "exit status 5")
    assert (done.stdout, done.stderr_text) == (b"a\r\n\xffb", "oops\n")
    assert (out, err) == (["a", "\ufffdb"], ["oops"])


def test_large_input_does_not_deadlock():
    data = bytes(range(256)) * 20_000
    assert run(["cat"], input=data).stdout == data
    assert run(["true"], input=data).ok


def test_names_the_signal():
    assert run(["sh", "-c", "kill -SEGV $$"]).ending == "signal SIGSEGV"


def test_missing_program_is_a_message():
    with pytest.raises(CannotStart, match="no-such-program"):
        run(["no-such-program"])


def test_time_limit_ends_the_whole_group():
    done = run(WITH_GRANDCHILD, timeout=1)
    assert done.timed_out and not done.ok
    assert is_gone(int(done.stdout))


def test_cancel_ends_the_whole_group():
    job, pids = Job(), []
    with pytest.raises(Cancelled):
        run(WITH_GRANDCHILD, job=job, on_stdout=lambda line: (pids.append(int(line)), job.cancel()))
    assert is_gone(pids[0])


def test_a_grandchild_left_behind_neither_blocks_nor_survives():
    done = run(["sh", "-c", "sleep 60 & echo $!"], timeout=30)
    assert done.ok
    assert is_gone(int(done.stdout))


@pytest.mark.parametrize("death", [signal.SIGHUP, signal.SIGKILL])
def test_children_do_not_outlive_us(death):
    script = (
        "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        "from workbench.base.processes import run\n"
        f"run({WITH_GRANDCHILD}, on_stdout=lambda line: print(line, flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        grandchild = int(parent.stdout.readline())
        parent.send_signal(death)
    assert is_gone(grandchild)


def test_a_long_lived_child_answers_line_by_line():
    with Child(["head", "-n", "1"]) as child:
        with pytest.raises(TimeoutError):
            child.read_line(timeout=0.05)
        child.send(b"one\n")
        assert child.read_line() == b"one"
        assert child.read_line() is None
        assert child.stop().ok
