import itertools
import textwrap

import pytest

from tests.support.proofs import Pair, compile_text
from tests.support.tile_kernels import array, launch


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    """A kernel's body, and the same with some text replaced. The body starts in line 3."""
    folder, numbers = tmp_path_factory.mktemp("pairs"), itertools.count()

    def pair(body, old="", new="", grid=3, **changes):
        args = {"x": array("float32", 21), "out": array("float32", 21), "n": 5, "s": 0.5} | changes
        record = launch("kernel", grid, **{name: value for name, value in args.items() if value is not None})
        head = f"@ct.kernel\ndef kernel({', '.join(record.args)}):\n"
        body = textwrap.dedent(body).strip("\n")
        assert old in body
        sides = (head + textwrap.indent(text, "    ") for text in (body, body.replace(old, new)))
        return Pair(record, *(compile_text(text, record, folder / f"k{next(numbers)}.py") for text in sides))

    return pair
