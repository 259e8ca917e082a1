"""The numbers that a program or a launcher holds, at which its behaviour may change."""

import functools
import re
from collections.abc import Collection

import numpy as np

from workbench.base.errors import Place
from workbench.model.programs import Program
from workbench.tileir.dtypes import from_constant
from workbench.tileir.errors import MalformedBytecode, UnknownOperation
from workbench.tileir.reader import read_entry

_TEXT = re.compile(r'//.*|"(?:[^"\\]|\\.)*"')
_INTEGER = re.compile(
    r"(?<![\w.])(0x[\da-fA-F_]+|\d[\d_]*)(?:[iu](?:\d+|size))?(?:\s*<<\s*(\d\d?))?(?![\w.])"
)


def thresholds(original: Program, port: Program | None, first: Collection[Place] = ()) -> list[int | float]:
    """Those at the lines `first`, then the port's own, the original's own, and what both hold."""
    ours, theirs = (_constants(each.bytecode, each.symbol) for each in (port or original, original))
    found = [*ours, *theirs]
    common = {number for number, _ in ours} & {number for number, _ in theirs}
    ranked = sorted(found, key=lambda pair: (pair[1] not in first, pair[0] in common))
    return list(dict.fromkeys(number for number, _ in ranked))


def one_sided(original: Program, port: Program) -> set[int | float]:
    ours, theirs = (
        {number for number, _ in _constants(each.bytecode, each.symbol)} for each in (port, original)
    )
    return ours ^ theirs


def integers_in(rust: str) -> list[int]:
    found = _INTEGER.findall(_TEXT.sub("", rust))
    numbers = (
        int(digits.replace("_", ""), 16 if "x" in digits else 10) << int(shift or 0)
        for digits, shift in found
    )
    return list(dict.fromkeys(numbers))


@functools.lru_cache(64)
def _constants(bytecode: bytes, symbol: str) -> list[tuple[int | float, Place | None]]:
    try:
        operations = [each for each in read_entry(bytecode, symbol).body.walk() if each.name == "constant"]
        tiles = [
            (from_constant(each.attributes["data"], each.result.tile), each.place) for each in operations
        ]
    except (MalformedBytecode, UnknownOperation):
        # The interpreter meets the same, and reports it.
        return []
    return [(abs(tile.flat[0].item()), place) for tile, place in tiles if np.isfinite(tile.flat[0])]
