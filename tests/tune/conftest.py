import pytest

from workbench.source.loader import KernelLoader


@pytest.fixture(scope="package")
def loader():
    with KernelLoader() as shared:
        yield shared
