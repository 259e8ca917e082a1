import pytest

from tests.support.workspaces import KERNEL, ON_CPU, copy_of_ported
from workbench.workspace.workspace import Workspace


@pytest.fixture
def project(toolchain, tmp_path_factory, tmp_path):
    return copy_of_ported(tmp_path_factory, tmp_path)


@pytest.fixture
def own_project(toolchain, tmp_path_factory, tmp_path):
    """One whose Python may be edited."""
    return copy_of_ported(tmp_path_factory, tmp_path, with_sources=True)


@pytest.fixture
def workspace(project):
    with Workspace.open(project.root, ON_CPU) as opened:
        opened.analyse(KERNEL)
        yield opened
