import pytest

from tests.support.workspaces import KERNEL, ON_CPU, launch_line, replace_in
from workbench.base.errors import BadInput
from workbench.session.batch import Batch
from workbench.workspace import timeline
from workbench.workspace.directory import Directory
from workbench.workspace.workspace import Workspace


def test_a_guest_checks_beside_the_workbench_which_then_records_what_failed(project, tmp_path):
    held, launches = Directory(project.root), tmp_path / "more.jsonl"
    launches.write_text(launch_line(48))
    with Workspace(held, ON_CPU) as host:
        with pytest.raises(BadInput, match="held by"):
            Workspace.open(project.root, ON_CPU, guest=True)
        held.admit_guests()
        before = timeline.commits(host, KERNEL)
        replace_in(project.rust, "left + right", "left - right")
        with Workspace.open(project.root, ON_CPU, guest=True) as guest:
            assert Batch(guest, (), [launches]).check().exit_status == 1
        assert len(host.history.log(["."])) == len(before) + 1  # with that of the manifest
        assert len(timeline.commits(host, KERNEL)) == len(before) + 1
        assert len(host.status(KERNEL).launch_list) == 2
        with pytest.raises(BadInput, match=r"held by .*\)\.\n"):
            Workspace.open(project.root, ON_CPU)
