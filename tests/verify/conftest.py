from pathlib import Path

import pytest

from workbench.model.facts import KernelRef
from workbench.source.loader import KernelLoader

TWINS = Path(__file__).with_name("twins.py")


@pytest.fixture(scope="session")
def twin_loader():
    with KernelLoader() as loader:
        yield loader


@pytest.fixture(scope="session")
def twin(twin_loader):
    """The facts of a kernel of twins.py."""
    return lambda name: twin_loader.facts(KernelRef(f"twins:{name}", str(TWINS.parent)))


@pytest.fixture(scope="session")
def twin_line():
    """The number of the line of twins.py that holds this text."""
    lines = TWINS.read_text().split("\n")

    def find(text):
        (number,) = [number for number, line in enumerate(lines, 1) if text in line]
        return number

    return find
