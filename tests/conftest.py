import os
import shutil

import hypothesis
import platformdirs
import pytest

from workbench.gpu.local import find_gpu
from workbench.toolchain.toolchain import Toolchain

# By default an example that takes 200 ms fails, which a busy machine can bring about.
hypothesis.settings.register_profile(
    "untimed", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("untimed")

# Every translation in a test, in whichever process, checks its tree after each pass.
os.environ["TILEPORT_VERIFY_TREE"] = "1"


@pytest.fixture(scope="session")
def toolchain():
    """The real one, in the user's cache: its first build takes minutes, so all runs share it."""
    shared = Toolchain()
    shared.ready()
    return shared


@pytest.fixture(scope="session")
def torch_python():
    """An interpreter with real torch, and without tileport."""
    made = platformdirs.user_cache_path("tileport-test-torch") / "bin/python"
    python = os.getenv("TILEPORT_TEST_TORCH_PYTHON", str(made))
    assert shutil.which(python), f"{python} is missing. `make test` installs it."
    return python


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "toolchain" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    # The quick files come last, so that no worker is left alone with a slow one.
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)
    needing_a_gpu = [item for item in items if item.get_closest_marker("gpu")]
    if needing_a_gpu and isinstance(reason := find_gpu(), str):
        for item in needing_a_gpu:
            item.add_marker(pytest.mark.skip(reason=f"needs a GPU: {reason}"))
