import pytest

from workbench.toolchain.toolchain import Toolchain


@pytest.fixture(scope="session")
def toolchain():
    """The real one, in the user's cache: its first build takes minutes, so all runs share it."""
    shared = Toolchain()
    shared.ready()
    return shared
