import inspect
from pathlib import Path

import cuda.tile as ct
import pytest
from cuda.tile._stub import RawArrayMemory

from workbench.translate.api.registry import HANDLERS, REFUSED
from workbench.translate.support_table import render, supported_groups

HOST_ONLY = {"launch", "compiler_timeout", "tune", "compilation"}
KNOWN = {name for names in supported_groups().values() for name in names} | REFUSED.keys()
CLASSES = {kind.__name__: kind for kind in (ct.Array, ct.Tile, ct.TiledView, RawArrayMemory)}


def is_exception(name):
    return inspect.isclass(value := getattr(ct, name)) and issubclass(value, Exception)


def test_every_public_name_is_supported_or_refused():
    assert [name for name in ct.__all__ if name not in KNOWN | HOST_ONLY and not is_exception(name)] == []


@pytest.mark.parametrize("owner", CLASSES)
def test_every_member_is_supported_or_refused(owner):
    members = {f"{owner}.{name}" for name in vars(CLASSES[owner]) if not name.startswith("_")}
    assert members - KNOWN == set()


def test_handlers_take_every_keyword():
    missing = {}
    for name, handler in HANDLERS.items():
        owner, _, member = name.rpartition(".")
        # Array's methods are written in C, and have no signature.
        if owner in ("", *CLASSES) and owner != "Array":
            parameters = inspect.signature(getattr(CLASSES.get(owner, ct), member)).parameters.values()
            keywords = {
                each.name
                for each in parameters
                if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
            }
            missing[name] = keywords - {"self", *inspect.signature(handler).parameters}
    assert {name: keywords for name, keywords in missing.items() if keywords} == {}


def test_the_docs_hold_the_current_table():
    assert (Path(__file__).parents[2] / "docs/support.md").read_text() == render()
