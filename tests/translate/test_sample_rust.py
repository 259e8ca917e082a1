"""The samples' drafts are checked in, so that a change to the rules can be read as a diff."""

import pytest

from scripts.renew_sample_rust import RUST_FOLDER, sample_drafts
from workbench.model.programs import Program
from workbench.source.samples import sample_files

NAMES = [path.stem for path in sample_files()]


@pytest.fixture(scope="module")
def drafts():
    return sample_drafts()


def test_the_checked_in_rust_is_what_the_rules_draft(drafts):
    checked_in = {path.stem: path.read_text() for path in RUST_FOLDER.iterdir()}
    assert checked_in == {name: rust for name, (rust, _) in drafts.items()}, (
        "Run `python scripts/renew_sample_rust.py`, and read the diff."
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_checked_in_rust_compiles(drafts, toolchain, name):
    _, launches = drafts[name]
    build = toolchain.build((RUST_FOLDER / f"{name}.rs").read_text(), launches[:1])
    assert not build.diagnostics
    assert [type(program) for program in toolchain.lower(build)] == [Program]
