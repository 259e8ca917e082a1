"""What a kernel's indices take for granted of the sizes that the caller of `launch_auto` chooses."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from workbench.translate.contract.derivation import surveys
from workbench.translate.contract.reaches import Index, Reaches
from workbench.translate.entries import Role, RustEntry
from workbench.translate.host.extent_names import HostSizes
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import ONE, ZERO, Poly, divide
from workbench.translate.simplifying import briefest
from workbench.translate.symbols import Sym, all_of, any_of, apply, extent_of, known


class Tiling:
    """`entries` have had no pass. Each finding is a guess until the known launches bear it out."""

    def __init__(self, entries: Sequence[RustEntry], roles: Sequence[Role]) -> None:
        # The accesses of each case of the constants.
        self._cases = [
            (all_of([*entry.variant.assumed, case]), Reaches(entry.function, found).all)
            for entry in entries
            for case, found in surveys(entry, roles)
        ]
        reaches = [reach for _, each in self._cases for reach in each]
        hidden = {reach.array for reach in reaches if not reach.is_direct}
        # All the indices along each axis.
        self._axes: dict[Sym, list[Index]] = {}
        for reach in (each for each in reaches if each.array not in hidden):
            for axis, index in enumerate(reach.indices):
                self._axes.setdefault(extent_of(reach.array, axis), []).append(index)

    def coverings(self, chosen: Collection[Sym], grid: Sequence[Sym]) -> Iterator[tuple[Sym, Sym]]:
        """Each length beyond which the kernel does not reach, with the extent that it must cover."""
        for extent, indices in self._axes.items():
            tiles = {_only_tile(index) for index in indices}
            if len(tiles) == 1 and (tile := tiles.pop()) and tile in chosen:
                yield tile, extent
            for axis, count in enumerate(grid):
                is_open = count in chosen or count.op == "extent_of"
                shares = {_share(index, axis, count) for index in indices} if is_open else set()
                if len(shares) == 1 and (share := shares.pop()) and share in chosen:
                    yield apply("mul", count, share), extent

    def multiples(self, chosen: Collection[Sym]) -> dict[Sym, Sym]:
        """Conditions without which an index goes to another block's elements, and when each is needed."""
        ways: dict[Sym, list[Sym]] = {}
        for case, reaches in self._cases:
            indices = [(reach, index) for reach in reaches for index in reach.indices]
            tiles = [index for _, index in indices if ranges.block_ids(index.poly) and index.size != ONE]
            for reach, index in indices:
                for need in (*_whole_tiles(index), *_one_row(index, tiles)):
                    if any(part in chosen for part in need.walk()):
                        ways.setdefault(need, []).append(all_of([case, reach.path]))
        return {need: briefest(any_of(each)) for need, each in ways.items()}

    def flags(self, sites: Sequence[HostSizes], chosen: Collection[Sym]) -> dict[str, Sym]:
        """The host's `length % size == 0` for a tuner's size, in terms of the tile that walks that length."""
        found: dict[str, set[Sym]] = {}
        for site in sites:
            for name, value in site.numbers.items():
                if flag := self._is_even(value, site.extents, chosen):
                    found.setdefault(name, set()).add(flag)
        return {name: each.pop() for name, each in found.items() if len(each) == 1}

    def _is_even(
        self, value: Sym, extents: Mapping[tuple[str, int], list[Sym]], chosen: Collection[Sym]
    ) -> Sym | None:
        if value.op != "eq" or value.args[0].op != "mod" or value.args[1] != known(0):
            return None
        length, divisor = value.args[0].args
        axes = [extent_of(name, at) for (name, at), own in extents.items() if length in own]
        sizes = {index.size.sym for axis in axes for index in self._axes.get(axis, ())}
        if divisor.known or len(sizes) != 1 or (size := sizes.pop()) not in chosen:
            return None
        return apply("eq", apply("mod", axes[0], size), known(0))


def _only_tile(index: Index) -> Sym | None:
    """The size of a tile that starts at 0, whatever the block and the round."""
    atoms = list(index.element.atoms)
    if len(atoms) != 1 or index.element != Poly.of(atoms[0]) or ranges.origin(atoms[0]).kind != "lanes":
        return None
    is_whole = atoms[0].lows == (ZERO,) and len(atoms[0].highs) == 1 and atoms[0].highs[0].on_host
    return (atoms[0].highs[0] + 1).sym if is_whole else None


def _starts(index: Index) -> Iterator[tuple[Poly, Poly]]:
    """Each `start // size` that counts the index's tiles, and its `start`."""
    for atom in (each for each in index.poly.atoms if each.kind == "quotient"):
        start, size = atom.key
        if size == index.size != ONE and isinstance(start, Poly) and index.poly.coefficient(atom) == ONE:
            yield Poly.of(atom), start


def _share(index: Index, axis: int, count: Sym) -> Sym | None:
    """The `length` of an index that counts up from `bid(axis) * length`, and never steps by `count`."""
    element, block = index.element, ranges.block_id(axis)
    for tiles, start in _starts(index):
        element += start - tiles * index.size
    length = element.coefficient(block)
    is_stride = any(part == count or part.op == "blocks" for sym in element.syms for part in sym.walk())
    is_counting = all(map(ranges.is_counted, element.atoms - {block})) and not element.without(element.atoms)
    return length.sym if length and length.sign > 0 and is_counting and not is_stride else None


def _whole_tiles(index: Index) -> Iterator[Sym]:
    """A block that walks whole tiles from `bid * length` needs a length of whole tiles."""
    for _, start in _starts(index):
        for block in ranges.block_ids(start):
            if (length := divide(start, Poly.of(block))) and length.on_host and length.number is None:
                yield apply("eq", apply("mod", length.sym, index.size.sym), known(0))


def _one_row(index: Index, tiles: Sequence[Index]) -> Iterator[Sym]:
    """A row that is found from the first row of a block's tile must be the same for all its rows."""
    for tile in tiles if index.size == ONE else ():
        first = tile.poly * tile.size
        if index.poly == first:
            yield apply("eq", tile.size.sym, known(1))
        for atom in (each for each in index.poly.atoms if each.kind == "quotient"):
            start, group = atom.key
            if index.poly == Poly.of(atom) and start == first and isinstance(group, Poly) and group.on_host:
                yield apply("eq", apply("mod", group.sym, tile.size.sym), known(0))
