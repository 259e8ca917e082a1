import pytest

from workbench.base.errors import ToolchainError
from workbench.base.jobs import Job
from workbench.base.time_limits import run_limited


def test_a_tool_that_cannot_start_is_a_fault_of_the_set_up(tmp_path):
    (tmp_path / "tool").touch()
    with pytest.raises(ToolchainError, match="Cannot start"):
        run_limited([tmp_path / "tool"], 1, Job(), tmp_path, {})
