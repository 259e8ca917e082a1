"""Finds the `Access` arguments of a port's loads and stores, and sets their latency and their use of TMA."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from workbench.base.rust_syntax import ancestors, descendants, parse, text_of
from workbench.model.programs import Program
from workbench.runner.tuning.stencil import Hints
from workbench.tileir.ir import LOADS, STORES, Operation
from workbench.tileir.reader import read_entry
from workbench.tune.stencils import Reach

_ACCESS = re.compile(r"(PLAIN|PAD_[A-Z_]+)\b")
_LOAD, _STORE = re.compile("load|gather|read"), re.compile("store|scatter|write")
_LATENCY = re.compile(r"\s*\.latency::<[^>]*>\(\)")
_BY_LANES = re.compile("gather|scatter")


@dataclass(frozen=True)
class AccessSite:
    """`lines` are those of the call, and `function` those of the function that makes it."""

    argument: Node
    is_load: bool
    by_tiles: bool
    lines: range
    function: range


class Sites:
    """Those in the functions that `port` was compiled from. Rust that uses cutile's own accesses has none."""

    def __init__(self, rust: str, port: Program) -> None:
        self._rust = rust
        operations = read_entry(port.bytecode, port.symbol).body.walk()
        lines = {op.place.line for op in operations if op.place and op.name in LOADS | STORES}
        self._sites = [site for site in _sites(parse(rust)) if not lines.isdisjoint(site.function)]

    def reach(self, access: Operation) -> Reach:
        line, is_load = access.place.line if access.place else 0, access.name in LOADS
        found = [site for site in self._sites if site.is_load == is_load and line in site.lines]
        return "all" if any(site.by_tiles for site in found) else "latency" if found else "none"

    def edited(self, hints: Hints) -> str:
        data = self._rust.encode()
        for site in sorted(self._sites, key=lambda site: site.argument.start_byte, reverse=True):
            text = _with_hints(site, hints)
            data = data[: site.argument.start_byte] + text.encode() + data[site.argument.end_byte :]
        return data.decode()


def _with_hints(site: AccessSite, hints: Hints) -> str:
    text = text_of(site.argument)
    tma = (hints.load_tma if site.is_load else hints.store_tma) if site.by_tiles else None
    latency = f".latency::<{hints.latency}>()" if site.is_load and hints.latency else ""
    if tma is None and not latency:
        return text
    latency = latency or "".join(_LATENCY.findall(text)[-1:])
    text = _LATENCY.sub("", text)
    if tma is not None:
        text = re.sub(r"\s*\.allow_tma\((true|false)\)", "", text)
        text += "" if tma and "allow_tma" not in text else f".allow_tma({str(tma).lower()})"
    # cutile 0.5 panics at a method call that follows this one.
    return text + latency


def _sites(root: Node) -> Iterator[AccessSite]:
    for call in (node for node in descendants(root) if node.type == "call_expression"):
        name = re.findall(r"\w+", text_of(call.child_by_field_name("function")).partition("::<")[0])[-1:]
        function = next((node for node in ancestors(call) if node.type == "function_item"), None)
        arguments = call.child_by_field_name("arguments")
        if not (name and function and arguments and (_LOAD.search(name[0]) or _STORE.search(name[0]))):
            continue
        for argument in arguments.named_children:
            if _ACCESS.match(text_of(argument)):
                is_load, by_tiles = bool(_LOAD.search(name[0])), not _BY_LANES.search(name[0])
                yield AccessSite(argument, is_load, by_tiles, _lines(call), _lines(function))


def _lines(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)
