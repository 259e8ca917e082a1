import pytest

from workbench.kernels.loader import KernelLoader


@pytest.fixture(scope="package")
def loader():
    with KernelLoader() as shared:
        yield shared
