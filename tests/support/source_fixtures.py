import textwrap

import pytest

from workbench.source.loader import KernelLoader

COPY_KERNEL = """
import cuda.tile as ct

@ct.kernel
def copy(x, out, TILE: ct.Constant[int]):
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (TILE,)))
"""


@pytest.fixture(scope="session")
def loader():
    with KernelLoader() as shared:
        yield shared


@pytest.fixture
def write(tmp_path):
    """Writes a file under tmp_path; `{copy}` in its text stands for a small kernel, from line 1 to 5."""

    def write_file(name, text="{copy}"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n").replace("{copy}", COPY_KERNEL.strip()) + "\n")
        return path

    return write_file
