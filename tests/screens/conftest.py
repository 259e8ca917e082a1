import pytest

from tests.support.workspaces import copy_of_ported


@pytest.fixture
def project(toolchain, tmp_path_factory, tmp_path):
    return copy_of_ported(tmp_path_factory, tmp_path)


@pytest.fixture
def own_project(toolchain, tmp_path_factory, tmp_path):
    return copy_of_ported(tmp_path_factory, tmp_path, with_sources=True)
