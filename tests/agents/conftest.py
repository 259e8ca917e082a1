import os

import pytest

from tests.support.workspace_fixtures import project
from workbench.agents import client

__all__ = ["project"]


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch, tmp_path):
    """The developer's own model and keys stay out of these tests."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in list(os.environ):
        if name.startswith("OPENAI_") or (name.startswith("TILEPORT_") and "CACHE" not in name):
            monkeypatch.delenv(name)
    monkeypatch.setattr(client, "RETRY_WAITS", (0.0, 0.0))
