"""The functions of an installed package that make kernels, found without importing it."""

import ast
import contextlib
import functools
import importlib.util
import re
from pathlib import Path

from .statements import FUNCTIONS, dotted

LAUNCHING = {"launch", "exhaustive_search"}
_IMPORTS_TILE = re.compile(rb"cuda\.tile|cuda import tile")


@functools.cache
def factories_in(package: str) -> set[str]:
    """The names of those that make a kernel and launch none, by themselves or through others."""
    sources = [file.read_bytes() for file in _files(package)]
    mentions: dict[str, set[str]] = {}
    for source in sources if any(map(_IMPORTS_TILE.search, sources)) else ():
        with contextlib.suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, FUNCTIONS):
                    mentions.setdefault(node.name, set()).update(*(dotted(n)[-1:] for n in ast.walk(node)))
    return _leading_to({"kernel", "replace_hints"}, mentions) - _leading_to(LAUNCHING, mentions)


def _leading_to(ends: set[str], mentions: dict[str, set[str]]) -> set[str]:
    found: set[str] = set()
    while ends := {name for name, names in mentions.items() if not ends.isdisjoint(names)} - found:
        found |= ends
    return found


def _files(package: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return []
    folders = spec and spec.submodule_search_locations
    files = [file for folder in folders for file in Path(folder).rglob("*.py")] if folders else []
    return [file for file in files or [Path((spec and spec.origin) or "")] if file.is_file()]
