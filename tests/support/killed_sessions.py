"""Ports and reviews in processes that die by SIGKILL at seeded moments, and reopens what they leave.

Run as a program with a source file, a folder and a number of rounds. It forks, so pytest cannot host it.
"""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.workspaces import KERNEL, ON_CPU
from workbench.pipeline import review
from workbench.session import batch
from workbench.workspace import timeline
from workbench.workspace.files import digest
from workbench.workspace.workspace import Workspace

_EFFECTS = ("open", "os.rename", "os.mkdir", "os.remove", "subprocess.Popen")


def session(source, root, say):
    """Says of each save and approval that it is about to be made, and then that it was."""
    with Workspace.open(root, ON_CPU, create=True) as workspace:
        assert batch.Batch(workspace).port([source]).exit_status == 0
        review.approve(workspace, workspace.status(KERNEL))
        say("approved", workspace.status(KERNEL).snapshot.rust)
        for number in range(3):
            status = workspace.status(KERNEL)
            text = status.snapshot.rust + f"// edit {number}\n"
            say("saving", text)
            if number == 1:
                status.snapshot.layout.path("rust").with_name("new").write_text(text)
                status.snapshot.layout.path("rust").with_name("new").replace(root / status.rust)
            else:
                review.save_edit(workspace, KERNEL, "rust", status.snapshot.rust, text)
            say("saved", text)
            review.approve(workspace, workspace.status(KERNEL), reason="only a comment")
            say("approved", text)


def run_forked(source, root, fatal_effect=None):
    """Returns what the session said, and its exit code. It dies as it nears its nth change to the world."""
    journal = root.with_suffix(".journal")
    if (child := os.fork()) == 0:
        descriptor, effects = os.open(journal, os.O_WRONLY | os.O_CREAT), [0]

        def say(*words):
            os.write(descriptor, json.dumps(words).encode() + b"\n")

        def count(event, arguments):
            reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if event in _EFFECTS and not reads:
                effects[0] += 1
                if effects[0] == fatal_effect:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        session(source, root, say)
        say("effects", effects[0])
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return [json.loads(line) for line in journal.read_text().splitlines()], code


def check_survivor(root, said):
    last = dict(said)
    with Workspace.open(root, ON_CPU, create=True) as workspace:
        if not workspace.kernels():
            assert not said
            return
        status = workspace.status(KERNEL)
        if "saved" in last:
            assert status.snapshot.rust in (last["saved"], last["saving"])
            assert status.drafted_by == "person"
        elif "saving" not in last:
            assert status.drafted_by == "rules"
        if "approved" in last:
            approved = status.snapshot.record.approvals["verify"].basis.rust
            assert approved in (digest(last["approved"]), digest(last.get("saved")))
        newest = next(iter(timeline.commits(workspace, KERNEL)), None)
        assert timeline.files_at(workspace, KERNEL, newest).texts == status.snapshot.texts
    subprocess.run(["git", f"--git-dir={root}/.tileport/history", "fsck", "--no-dangling"], check=True)


def main(source, folder, rounds):
    import git  # noqa: F401  (these three are imported once, and not by each child)

    import workbench.translate.translator
    import workbench.verify.judge  # noqa: F401

    said, code = run_forked(source, folder / "whole")
    assert code == 0
    effects = dict(run_forked(source, folder / "warm")[0])["effects"]
    for number, moment in enumerate(random.Random(7).sample(range(1, effects), rounds)):
        said, code = run_forked(source, folder / f"round{number}", moment)
        assert code == -signal.SIGKILL, (moment, code)
        check_survivor(folder / f"round{number}", said)
    print(f"{rounds} of {effects} moments survived")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
