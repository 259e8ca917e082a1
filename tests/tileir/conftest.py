import pytest

from tests.support.tile_kernels import Prepared, compiled, launch
from workbench.source.loader import KernelLoader


@pytest.fixture(scope="session")
def tile_loader():
    with KernelLoader() as loader:
        yield loader


@pytest.fixture(scope="session")
def prepare(tile_loader):
    """Compiles a launch of one of faulty_kernels."""

    def prepare(kernel, grid, arch="sm_90", **args):
        record = launch(f"faulty_kernels:{kernel}", grid, **args)
        return Prepared(record, compiled(tile_loader, record, arch))

    return prepare
