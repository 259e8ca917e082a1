"""What a kernel takes for granted of its tiles: that they cover an axis, or fill it exactly."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from workbench.translate.entries import Role, RustEntry, entries_of, used_when
from workbench.translate.forms import PortForm
from workbench.translate.opcodes import Opcode
from workbench.translate.rust.doc_formulas import in_rust, word, written
from workbench.translate.rust.launch_messages import listed, message
from workbench.translate.rust.layouts import Layouts
from workbench.translate.rust.source_accesses import SourceAccess
from workbench.translate.symbols import TRUE, ZERO, Sym, any_of, apply, extent_of, holds, negate, truth
from workbench.translate.tree_walks import accesses_in, functions_under, ops_under

_LANES = r"[\w.]*\barange\((?P<tile>\w+)(?:, dtype=[\w.]+)?\)(?:\[[:, None]+\])?"
_STEP = r"(?P<round>\w+|[\w.]*\bbid\(\d\)) \* (?P<step>\w+)"
_CHUNKS = [f"{_LANES} \\+ {_STEP}", f"{_STEP} \\+ {_LANES}"]
_CHUNKS += [rf"[\w.]*\badd\({each}\)" for each in (f"{_LANES}, {_STEP}", f"{_STEP}, {_LANES}")]
_UNTRACED = ("unknown", "attribute")
_FLAG = re.compile(r"(?P<negated>not )?(?P<name>\w+)(?: (?P<relation>[=!])= (?:0|False))?")


@dataclass(frozen=True)
class _Need:
    """In words, and as a condition if it is certain."""

    words: str
    condition: Sym | None = None
    # The flags under which it is needed, each with its value.
    when: tuple[tuple[str, bool], ...] = ()

    @property
    def reason(self) -> str:
        assert self.condition
        return message(self.condition) + f" if {_flags(self.when)}".replace("`", "") * bool(self.when)


class TileNeeds:
    """`launch` checks those that the source shows for certain, if all launches meet them."""

    def __init__(self, layouts: Layouts, roles: Sequence[Role], port: PortForm) -> None:
        self._layouts, entries = layouts, entries_of(port.decision)
        # Whoever asks for the literal form wants all that the Python serves.
        self._may_refuse = port.is_safe or port.obstacle is not None
        # What is known of a helper's accesses lacks the conditions around its calls.
        helpers = (each for entry in entries for each in list(functions_under(entry.function))[:-1])
        self._lent = {access.array for helper in helpers for access in accesses_in(helper.body)}
        self._constants = {role.name: role.sym for role in roles if role.kind == "constant"}
        self._numbers = {word(role.name): role.sym for role in roles if role.rust == "i32"}
        self._measurable = {
            array
            for array, rank in layouts.ranks.items()
            if all(used_when(each, array) == TRUE for each in entries)
            and all(each.variant.given_ranks(array) == {rank} for each in entries)
        }
        self.checks: dict[Sym, str] = {}
        self._covering = self._unchecked(self._lone_tiles())
        self._filling = self._unchecked(self._fits()) if any(map(has_unpadded, entries)) else []

    def in_words(self) -> list[str]:
        sentences = []
        if needs := list(dict.fromkeys(need.words for need in self._covering)):
            where = "each such axis" if needs[1:] else "that axis"
            sentences += [f"{listed(needs)}, since one tile covers {where}."]
        if self._filling:
            common = [flag for flag in self._filling[0].when if all(flag in n.when for n in self._filling)]
            own = ((need, [flag for flag in need.when if flag not in common]) for need in self._filling)
            words = {f"{need.words} when {_flags(when)}" if when else need.words: None for need, when in own}
            start = f"If {_flags(common)}, reads" if common else "Some reads"
            sentences += [f"{start} are not zero-filled, so see to it that {listed(list(words))}."]
        return sentences

    def _unchecked(self, needs: Iterable[_Need]) -> list[_Need]:
        left = []
        for need in needs:
            flags = [(truth(self._constants[name]), is_set) for name, is_set in need.when]
            excuses = [negate(flag) if is_set else flag for flag, is_set in flags]
            condition = need.condition and any_of([*excuses, need.condition])
            if (
                self._may_refuse
                and condition
                and all(holds(condition, launch) for launch in self._layouts.launches)
            ):
                self.checks[condition] = need.reason
            else:
                left.append(need)
        return left

    def _lone_tiles(self) -> Iterator[_Need]:
        """For each axis that the kernel reaches with one tile and no loop, if all launches bear that out."""
        layouts, lengths = self._layouts, dict[str, dict[Sym, Sym | None]]()
        for array, rank in layouts.ranks.items():
            accesses = [each for each in layouts.accesses if each.array == array and len(each.index) == rank]
            for axis, size in enumerate(layouts.extents(array, rank)):
                tile, *others = {_lone_tile(each, axis) for each in accesses} or {""}
                if others or tile not in self._constants or size.known:
                    continue
                pairs = zip(layouts.values(word(tile)), layouts.lengths(array, axis), strict=True)
                if {own >= length for own, length in pairs if own and length} == {True}:
                    number = self._numbers.get(size) if self._is_always(accesses) else None
                    own = lengths.setdefault(tile, {})
                    own[size] = own.get(size) or self._sized_for(tile, array, axis) or number
        # An axis that is named after its tile is a matter of matching shapes, as are further unnamed ones.
        for tile, sizes in (row for row in lengths.items() if word(row[0]) not in row[1]):
            start, constant = f"`{in_rust(tile)}` must be at least", self._constants[tile]
            named = [size for size in sizes if size.op != "extent_of"]
            kept = named or [size for size in sizes if sizes[size]][:1] or list(sizes)
            for size, length in ((size, sizes[size]) for size in kept):
                if length:
                    yield _Need(f"{start} `{written(size)}`", apply("ge", constant, length))
            if shown := [f"`{written(size)}`" for size in kept if not sizes[size]]:
                yield _Need(f"{start} {listed(shown)}")

    def _sized_for(self, tile: str, array: str, axis: int) -> Sym | None:
        """The axis's extent, unless the host code works out the tile from something that may be shorter."""
        sites = [site for site in self._layouts.sites if site.is_nearest]
        sizes = [(site.numbers.get(tile), site.extents[array, axis]) for site in sites]
        is_meant = all(not size or size.op in _UNTRACED or _covers(size, own) for size, own in sizes)
        return extent_of(array, axis) if is_meant and array in self._measurable else None

    def _is_always(self, accesses: Sequence[SourceAccess]) -> bool:
        """Whether one of them is in no branch, or flags alone choose among them."""
        tests = [[_flag(*test, self._constants) for test in each.tests] for each in accesses]
        is_chosen = all(map(all, tests)) and len({flag for each in tests for flag in each}) > 1
        return accesses[0].array not in self._lent and (is_chosen or not all(tests))

    def _fits(self) -> Iterator[_Need]:
        """For the gathers that the Python leaves unchecked, and a safe entry masks but does not pad."""
        others: dict[tuple[tuple[str, bool], ...], dict[str, None]] = {}
        for access in self._layouts.accesses:
            when = _unpadded_when(access, self._constants)
            if when is not None and self._layouts.ranks.get(access.array) == len(access.index):
                flags = (_flag(*test, self._constants) for test in access.tests)
                is_sure = access.array not in self._lent and all(flag in when for flag in flags)
                found = [
                    _Need(need.words, need.condition if is_sure else None, when)
                    for need in self._fits_of(access)
                ]
                yield from found
                if not found:
                    others.setdefault(when, {})[f"`{in_rust(access.array)}`"] = None
        for when, arrays in others.items():
            yield _Need(f"each index into {listed(list(arrays))} is in range", when=when)

    def _fits_of(self, access: SourceAccess) -> Iterator[_Need]:
        layouts, constants = self._layouts, self._constants
        for axis, size in enumerate(layouts.extents(access.array, len(access.index))):
            index, lengths = access.written_out(access.index[axis]), layouts.lengths(access.array, axis)
            chunks = next(filter(None, (re.fullmatch(each, index) for each in _CHUNKS)), None)
            length = self._numbers.get(size)
            if (tile := _lone_tile(access, axis)) in constants:
                if any(own == each for own, each in zip(layouts.values(word(tile)), lengths, strict=True)):
                    condition = length and apply("eq", constants[tile], length)
                    yield _Need(f"`{in_rust(tile)}` equals `{written(size)}`", condition)
            elif chunks and (tile := chunks["tile"]) == chunks["step"] and tile in constants:
                count = access.rounds(chunks["round"])
                if count in constants:
                    condition = length and apply(
                        "le", constants[count], apply("floordiv", length, constants[tile])
                    )
                    yield _Need(
                        f"`{in_rust(count)} * {in_rust(tile)}` is at most `{written(size)}`", condition
                    )
                elif "bid(" in chunks["round"] or re.search(rf"(cdiv\(.*,|- 1\) //) {tile}\)?$", count):
                    condition = length and apply("eq", apply("mod", length, constants[tile]), ZERO)
                    yield _Need(f"`{in_rust(tile)}` divides `{written(size)}`", condition)


def _covers(size: Sym, lengths: Collection[Sym]) -> bool:
    """Whether it is one of the lengths or another array's extent, perhaps rounded up."""
    match size:
        case Sym("shl", args=(_, Sym("bit_length", args=(Sym("sub", args=(length, _)),)))):
            return _covers(length, lengths)
        case Sym("next_power_of_2" | "max"):
            return any(_covers(each, lengths) for each in size.args)
    return size in lengths or size.op == "item"


def _flags(when: Iterable[tuple[str, bool]]) -> str:
    return " and ".join(f"`{in_rust(name)}` is {'set' if is_set else 'off'}" for name, is_set in when)


def _unpadded_when(access: SourceAccess, constants: Collection[str]) -> tuple[tuple[str, bool], ...] | None:
    """The flags' values. None if it is padded, or if the kernel works out for itself when not."""
    checked = access.written_out(access.checked) if access.checked else "True"
    own = _flag(checked, False, constants)
    if checked != "False" and not own:
        return None
    around = (_flag(test, outcome, constants) for test, outcome in sorted(access.tests))
    return tuple(filter(None, [own, *around]))


def _flag(test: str, outcome: bool, constants: Collection[str]) -> tuple[str, bool] | None:
    found = _FLAG.fullmatch(test)
    if not found or found["name"] not in constants:
        return None
    return found["name"], outcome ^ bool(found["negated"]) ^ (found["relation"] == "=")


def _lone_tile(access: SourceAccess, axis: int) -> str:
    """The size of the tile, if it is the first along the axis."""
    index = access.written_out(access.index[axis])
    if access.tile:
        return ast.unparse(access.tile[axis]) if index == "0" else ""
    return found["tile"] if (found := re.fullmatch(_LANES, index)) else ""


def has_unpadded(entry: RustEntry) -> bool:
    hows = (op for op in ops_under(entry.function.body) if op.options.get("is_masked"))
    return any(how.args[1].options.get("value") is not True for how in hows if how.code == Opcode.HOW)
