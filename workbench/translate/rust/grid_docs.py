"""The grid's size for the docs: what the launcher demands, the host passes, or the kernel's indices imply."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from workbench.translate.entries import RustEntry
from workbench.translate.host.extent_names import HostSizes
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership import ranges
from workbench.translate.ownership.proof import WHOLE
from workbench.translate.rust.doc_formulas import (
    divided,
    is_plain,
    multiplied,
    parsed,
    rounded_up,
    substituted,
    word,
    words_in,
    written,
)
from workbench.translate.rust.launch_messages import listed
from workbench.translate.rust.layouts import Layouts
from workbench.translate.symbols import ONE, Sym, extent_of, known
from workbench.translate.tree_walks import ops_under

_LONGEST_SIZE = 64
_BLOCKS = [ranges.blocks(axis).sym for axis in range(3)]
_UNKNOWN = [word(f"blocks_{axis}") for axis in "xyz"]


def grid_text(layouts: Layouts, entries: Sequence[RustEntry]) -> str:
    sizes, divisions = _as_multiples(layouts, _sizes(layouts, entries))
    if strided := _strided(layouts, entries, sizes):
        return strided
    counted = _asked(entries, Opcode.NUM_BLOCKS)
    free = [f"`{written(size)}`" for axis, size in enumerate(sizes) if size in _UNKNOWN and axis in counted]
    shown = [
        "_" if size in _UNKNOWN and axis not in counted else written(size) for axis, size in enumerate(sizes)
    ]
    text = f"`({', '.join(shown)})`" + (f", where {listed(divisions)}" if divisions else "")
    if free:
        return f"{text}. The blocks share out the work, so the caller chooses {listed(free)}."
    exact = [
        axis for axis in range(3) if sizes[axis] != ONE and all(_demanded(each, axis) for each in entries)
    ]
    if exact:
        return f"{text}. Another size along {listed(['xyz'[axis] for axis in exact], 'or')} is refused."
    return "" if set(shown) == {"_"} else f"{text}."


def _strided(layouts: Layouts, entries: Sequence[RustEntry], sizes: list[Sym]) -> str:
    """For a persistent kernel, unless an array has a part for each block."""
    if set(layouts.strided) != {0} or sizes[1:] != [ONE, ONE] or any(_demanded(each, 0) for each in entries):
        return ""
    if any("bid(0)" in each.written_out(index) for each in layouts.accesses for index in each.index):
        return ""
    work = "rows" if "row" in layouts.strided[0].lower() else "work"
    choice = "" if sizes[0] in _UNKNOWN else f" The Python passes `{written(sizes[0])}`."
    return f"any `(blocks, 1, 1)`; the blocks stride over the {work}.{choice}"


def _as_multiples(layouts: Layouts, sizes: list[Sym]) -> tuple[list[Sym], list[str]]:
    """With `a` for `a / b * b` where the launches make them equal, and the conditions for that."""
    plain, divisions = {}, {}
    for part in (part for size in sizes for part in size.walk()):
        match part:
            case Sym("mul", args=(Sym("floordiv", args=(total, divisor)), factor)) if factor == divisor:
                if layouts.values(part) == layouts.values(total):
                    plain[part], divisions[part] = total, f"`{written(divisor)}` divides `{written(total)}`"
    return [substituted(size, plain) if plain else size for size in sizes], list(divisions.values())


def regrouped(layouts: Layouts, entry: RustEntry) -> str:
    """The grid that the entry sees, if that is not the caller's."""
    if not (entry.ownership and entry.ownership.grid):
        return ""
    sizes, _ = _as_multiples(layouts, _sizes(layouts, [entry]))
    meanings = layouts.named | dict(zip(_BLOCKS, sizes, strict=True))
    return f"`({', '.join(written(substituted(size, meanings)) for size in entry.ownership.grid)})`"


def _asked(entries: Sequence[RustEntry], code: Opcode) -> set[int]:
    ops = (op for entry in entries for op in ops_under(entry.function.body))
    return {op.options["axis"] for op in ops if op.code == code}


def _sizes(layouts: Layouts, entries: Sequence[RustEntry]) -> list[Sym]:
    codes = {op.code for entry in entries for op in ops_under(entry.function.body)}
    asked = _asked(entries, Opcode.BID) | ({0} if Opcode.MAPPED_TILE in codes else set())
    sizes = []
    for axis in range(3):
        blocks = [launch.grid[axis] for launch in layouts.launches]
        demands = {_demanded(entry, axis) for entry in entries}
        implied = (size for entry in entries for size in _implied(layouts, entry, axis))
        candidates = [
            *(substituted(size, layouts.named) for size in demands if size and len(demands) == 1),
            *[ONE] * (axis not in asked and set(blocks) == {1}),
            *_hosts(layouts, axis, in_own_words=False),
            *(size for size in implied if layouts.values(size) == blocks),
            *(_by_length(layouts, size, blocks) for size in _hosts(layouts, axis, in_own_words=True)),
        ]
        fitting = (size for size in candidates if is_plain(size) and len(written(size)) <= _LONGEST_SIZE)
        sizes.append(next(fitting, _UNKNOWN[axis]))
    return sizes


def _demanded(entry: RustEntry, axis: int) -> Sym | None:
    for need in entry.findings.requirements:
        if need.op == "eq" and _BLOCKS[axis] in need.args:
            return need.args[1 - need.args.index(_BLOCKS[axis])]
    return None


def _hosts(layouts: Layouts, axis: int, in_own_words: bool) -> list[Sym]:
    """The size, if the host's launches agree on it and no recorded one contradicts it."""
    for is_nearest in (True, False):
        sites = [site for site in layouts.sites if site.grid and site.is_nearest == is_nearest]
        sizes = (_in_words(layouts, site, site.grid[axis], in_own_words) for site in sites)
        found = list({written(size): size for size in sizes if is_plain(size)}.values())
        if len(found) == 1 and (is_nearest or not found[0].known):
            pairs = zip(layouts.values(found[0]), layouts.launches, strict=True)
            return found * all(value in (None, launch.grid[axis]) for value, launch in pairs)
    return []


def _by_length(layouts: Layouts, size: Sym, blocks: list[int]) -> Sym:
    """With a flat array's length for the host's variable, if the launches fit just one array."""
    unknown = [word(name) for name in words_in(size) if None in layouts.values(word(name))]
    lengths = (layouts.extents(array, 1)[0] for array, rank in layouts.ranks.items() if rank == 1)
    sizes = (substituted(size, {unknown[0]: length}) for length in lengths if len(unknown) == 1)
    fitting = [each for each in sizes if layouts.values(each) == blocks]
    return fitting[0] if len(fitting) == 1 and rounded_up(size) else size


def _in_words(layouts: Layouts, site: HostSizes, size: Sym, in_own_words: bool) -> Sym:
    meanings = {
        value: layouts.extents(array, 1)[0]
        if layouts.ranks[array] == 1
        else Sym("size_of", "int", name=array)
        for array, value in reversed(list(site.sizes.items()))
    }
    meanings |= {
        value: extent_of(*axis) for axis, own in reversed(list(site.extents.items())) for value in own
    }
    meanings = {value: meaning for value, meaning in meanings.items() if value.op not in ("value", "mul")}
    # A host that divides by the number that it passes means that parameter.
    divisions = (rounded_up(part) or part.args * (part.op == "floordiv") for part in size.walk())
    for _, divisor in filter(None, divisions):
        passed = [name for name, value in site.numbers.items() if value == divisor]
        meanings |= {divisor: word(passed[0])} if len(passed) == 1 and divisor != ONE else {}
    meanings |= layouts.meanings(site)
    # A count of tiles says more as a formula than by the name of an extent.
    passed_on = site.numbers.values()
    meanings = {
        value: each for value, each in meanings.items() if value in passed_on or not rounded_up(value)
    }
    if in_own_words:
        words = layouts.host_words(site, size)
        meanings = {
            part: name for part, name in words.items() if part.op not in ("mul", "max", "min")
        } | meanings
    return substituted(size, meanings)


def _implied(layouts: Layouts, entry: RustEntry, axis: int) -> Iterator[Sym]:
    """Sizes that give each block one piece of an output, or one index of an array."""
    owned = entry.ownership
    for name, output in owned.outputs.items() if owned else ():
        seen = layouts.seen(name, entry.variant.rank(name), output)
        counts = [
            ONE if piece == WHOLE else divided(size, substituted(piece, layouts.named), otherwise="cdiv")
            for size, piece in zip(seen, output.piece, strict=False)
        ]
        if output.band:
            yield multiplied(counts)
        elif owned and owned.grid:
            # The caller's axis may be several here. The slowest comes last, and counts what is left of it.
            ends = [at for at, size in enumerate(owned.grid) if set(size.walk()) & set(_BLOCKS)]
            for start, last in pairwise([-1, *ends]):
                if _BLOCKS[axis] in owned.grid[last].walk() and counts[last:]:
                    faster = [substituted(size, layouts.named) for size in owned.grid[start + 1 : last]]
                    yield multiplied([counts[last], *faster[::-1]])
        else:
            yield from counts[axis : axis + 1]
    for access in layouts.accesses:
        for at, index in enumerate(access.index):
            value = access.values.get(index.id, index) if isinstance(index, ast.Name) else index
            if re.fullmatch(rf"[\w.]*\bbid\({axis}\)", ast.unparse(value)):
                tile = parsed(f"[{ast.unparse(access.tile[at])}]") if access.tile else [known(1)]
                size = layouts.extents(access.array, len(access.index))[at]
                yield from (divided(size, each, otherwise="cdiv") for each in tile)
