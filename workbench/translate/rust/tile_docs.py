"""What the caller must see to and `launch` does not check: that tiles cover an axis, or fill it exactly."""

import ast
import re
from collections.abc import Collection, Iterator

from workbench.translate.rust.doc_formulas import in_rust, word, written
from workbench.translate.rust.launch_messages import listed
from workbench.translate.rust.layouts import Layouts
from workbench.translate.rust.source_accesses import SourceAccess

_LANES = r"[\w.]*\barange\((?P<tile>\w+)(?:, dtype=[\w.]+)?\)(?:\[[:, None]+\])?"
_STEP = r"(?P<round>\w+|[\w.]*\bbid\(\d\)) \* (?P<step>\w+)"
_CHUNKS = [f"{_LANES} \\+ {_STEP}", f"{_STEP} \\+ {_LANES}"]
_CHUNKS += [rf"[\w.]*\badd\({each}\)" for each in (f"{_LANES}, {_STEP}", f"{_STEP}, {_LANES}")]
_FLAG = re.compile(r"(?P<negated>not )?(?P<name>\w+)(?: (?P<relation>[=!])= (?:0|False))?")


def covering(layouts: Layouts, constants: Collection[str]) -> list[str]:
    """Of each axis that the kernel reaches with one tile and no loop, if all launches bear that out."""
    extents: dict[str, dict[str, str]] = {}
    for array, rank in layouts.ranks.items():
        accesses = [each for each in layouts.accesses if each.array == array and len(each.index) == rank]
        for axis, size in enumerate(layouts.extents(array, rank)):
            tiles = {_lone_tile(each, axis) for each in accesses}
            if len(tiles) == 1 and (tile := tiles.pop()) in constants and size != word(tile):
                pairs = zip(layouts.values(word(tile)), layouts.lengths(array, axis), strict=True)
                outcomes = {own >= length for own, length in pairs if own and length}
                if outcomes == {True} and not size.known:
                    extents.setdefault(in_rust(tile), {})[written(size)] = array
    needs = [f"`{tile}` must be at least {_extents(sizes)}" for tile, sizes in extents.items()]
    where = "each such axis" if needs[1:] else "that axis"
    return [f"{listed(needs)}, since one tile covers {where}."] if needs else []


def _extents(sizes: Collection[str]) -> str:
    return listed([f"`{each}`" for each in sizes])


def filling(layouts: Layouts, constants: Collection[str]) -> list[str]:
    """Of the gathers that the Python leaves unchecked, and a safe entry masks but does not pad."""
    whens = [(each, _unpadded_when(each, constants)) for each in layouts.accesses]
    reads = [
        (access, when)
        for access, when in whens
        if when is not None and layouts.ranks.get(access.array) == len(access.index)
    ]
    if not reads:
        return []
    common = [flag for flag in reads[0][1] if all(flag in when for _, when in reads)]
    needs: dict[str, None] = {}
    others: dict[str, None] = {}
    for access, when in reads:
        own = " and ".join(flag for flag in when if flag not in common)
        found = [f"{need} when {own}" if own else need for need in _fits(layouts, access, constants)]
        needs |= dict.fromkeys(found)
        others |= {} if found else {f"`{in_rust(access.array)}`": None}
    inside = [f"each index into {listed(list(others))} is in range"] if others else []
    start = f"If {' and '.join(common)}, reads" if common else "Some reads"
    return [
        f"{start} are masked but not zero-filled past the end, so the results are right only if "
        f"{listed([*needs, *inside])}."
    ]


def _unpadded_when(access: SourceAccess, constants: Collection[str]) -> list[str] | None:
    """The flags' values, in words. None if it is padded, or if the kernel works out for itself when not."""
    checked = access.written_out(access.checked) if access.checked else "True"
    own = _flag(checked, False, constants)
    if checked != "False" and not own:
        return None
    around = (_flag(test, outcome, constants) for test, outcome in sorted(access.tests))
    return [own] if own else list(filter(None, around))


def _flag(test: str, outcome: bool, constants: Collection[str]) -> str:
    found = _FLAG.fullmatch(test)
    if not found or found["name"] not in constants:
        return ""
    is_set = outcome ^ bool(found["negated"]) ^ (found["relation"] == "=")
    return f"`{in_rust(found['name'])}` is {'set' if is_set else 'off'}"


def _fits(layouts: Layouts, access: SourceAccess, constants: Collection[str]) -> Iterator[str]:
    for axis, size in enumerate(layouts.extents(access.array, len(access.index))):
        index, lengths = access.written_out(access.index[axis]), layouts.lengths(access.array, axis)
        chunks = next(filter(None, (re.fullmatch(each, index) for each in _CHUNKS)), None)
        if (tile := _lone_tile(access, axis)) in constants:
            if any(own == length for own, length in zip(layouts.values(word(tile)), lengths, strict=True)):
                yield f"`{in_rust(tile)}` equals `{written(size)}`"
        elif chunks and (tile := chunks["tile"]) == chunks["step"] and tile in constants:
            count = access.rounds(chunks["round"])
            if count in constants:
                yield f"`{in_rust(count)} * {in_rust(tile)}` is at most `{written(size)}`"
            elif "bid(" in chunks["round"] or re.search(rf"(cdiv\(.*,|- 1\) //) {tile}\)?$", count):
                yield f"`{in_rust(tile)}` divides `{written(size)}`"


def _lone_tile(access: SourceAccess, axis: int) -> str:
    """The size of the tile, if it is the first along the axis."""
    index = access.written_out(access.index[axis])
    if access.tile:
        return ast.unparse(access.tile[axis]) if index == "0" else ""
    return found["tile"] if (found := re.fullmatch(_LANES, index)) else ""
