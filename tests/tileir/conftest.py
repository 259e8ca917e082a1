import pytest

from workbench.kernels.loader import KernelLoader


@pytest.fixture(scope="session")
def tile_loader():
    with KernelLoader() as loader:
        yield loader
