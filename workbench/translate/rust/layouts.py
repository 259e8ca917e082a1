"""Names the extents of a kernel's arrays in the words of its source, for docs and generics."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.model.facts import KernelFacts
from workbench.model.launches import ArraySpec, Launch
from workbench.translate.entries import RustEntry, used_when
from workbench.translate.host.extent_names import HostSizes, host_sizes
from workbench.translate.host.formulas import value_for
from workbench.translate.ownership.proof import OwnedOutput
from workbench.translate.rust import names
from workbench.translate.rust.doc_formulas import (
    divided,
    in_rust,
    is_plain,
    multiplied,
    substituted,
    word,
    words_in,
    written,
)
from workbench.translate.rust.parameter_notes import ParameterNotes
from workbench.translate.rust.source_accesses import (
    SourceAccess,
    named_limits,
    source_accesses,
    strided_loops,
)
from workbench.translate.symbols import Sym, extent_of, factors, holds, known

_LONGEST_EXTENT = 40
_SUMS = ("add", "sub")
Axis = tuple[str, int]


def is_named(axis: str) -> bool:
    return ".shape" not in axis


class Layouts:
    """A parameter's comment goes first, then the host's name for an extent, then an axis indexed alike.

    A name that a launch contradicts is not given, as when a parameter of that name has another value.
    """

    def __init__(self, facts: KernelFacts, entries: Sequence[RustEntry]) -> None:
        self._entries, self.accesses = entries, source_accesses(facts)
        self.strided, self.limits = strided_loops(facts), named_limits(facts)
        self.facts = facts
        self.notes = ParameterNotes(facts.functions[facts.entry])
        self.launches = [launch for entry in entries for launch in entry.variant.launches]
        self._parameters = [names.snake(each.name) for each in facts.parameters]
        self.ranks = self._ranks()
        self.sites = host_sizes(facts, self.ranks)
        # The name of each extent that has one.
        self.named: dict[Sym, Sym] = {}
        # For each launch, the value of each word.
        self._values = [{names.snake(key): arg for key, arg in each.args.items()} for each in self.launches]
        # For an extent without a name, the first that is indexed alike and is as long in every launch.
        self.shared: dict[Sym, Sym] = {}
        self._name_extents()

    def extents(self, array: str, rank: int) -> list[Sym]:
        own = [extent_of(array, axis) for axis in range(rank)]
        return [self.named.get(each, each) for each in own] if self.ranks.get(array) == rank else own

    def shape(self, array: str, rank: int) -> list[str]:
        return list(map(written, self.extents(array, rank)))

    def parts(self, array: str, rank: int, output: OwnedOutput) -> list[Sym]:
        """The extents after the splits, by which the output's groups go."""
        parts = self.extents(array, rank)
        for axis, size in output.splits:
            length = substituted(size, self.named)
            parts[axis : axis + 1] = divided(parts[axis], length), length
        return parts

    def seen(self, array: str, rank: int, output: OwnedOutput) -> list[Sym]:
        """The extents that an entry sees."""
        parts = self.parts(array, rank, output)
        groups = output.groups or [[axis] for axis in range(len(parts))]
        return [multiplied([parts[each] for each in group]) for group in groups]

    def view(self, array: str, rank: int, output: OwnedOutput) -> list[str]:
        return list(map(written, self.seen(array, rank, output)))

    def values(self, size: Sym) -> list[float | None]:
        """In each launch."""
        pairs = zip(self.launches, self._values, strict=True)
        return [value_for(size, replace(launch, args={**values, **launch.args})) for launch, values in pairs]

    def lengths(self, array: str, axis: int) -> list[int | None]:
        return [self.length(launch, (array, axis)) for launch in self.launches]

    def either_order(self, array: str, rank: int) -> str:
        """Both shapes with their condition, for an array that a flag transposes."""
        orders: dict[tuple[str, ...], frozenset[tuple[str, bool]]] = {}
        for each in self._of(array, rank):
            words = tuple(_axis_word(each, axis) for axis in range(rank))
            orders[words] = orders.get(words, each.tests) & each.tests
        if len(orders) != 2 or len({frozenset(each) for each in orders}) != 1:
            return ""
        for first, second in (list(orders), list(orders)[::-1]):
            for test, is_met in sorted(orders[first]):
                if is_met and (test, False) in orders[second]:
                    shapes = f"`[{', '.join(first)}]` if `{in_rust(test)}`, else `[{', '.join(second)}]`"
                    return f"rank {rank}" if set(first) & set(map(names.snake, self.ranks)) else shapes
        return ""

    def meanings(self, site: HostSizes) -> dict[Sym, Sym]:
        """The host's values that are a parameter, or an extent that has a name."""
        found = {
            value: self.named[extent_of(*axis)]
            for axis, values in reversed(list(site.extents.items()))
            for value in values
            if extent_of(*axis) in self.named and not value.known
        }
        passed = reversed(list(site.numbers.items()))
        return found | {value: word(name) for name, value in passed if not value.known and self._is_one(name)}

    def host_words(self, site: HostSizes, size: Sym) -> dict[Sym, Sym]:
        """The host's own names for the parts of a size, unless a parameter has the name."""
        held = ((part, word(site.names[part])) for part in size.walk() if site.names.get(part))
        return {part: name for part, name in held if not part.known and name.name not in self._parameters}

    def _is_one(self, parameter: str) -> bool:
        """`n` and `N` are one word."""
        return self._parameters.count(names.snake(parameter)) < 2

    def _ranks(self) -> dict[str, int]:
        """Of the arrays that have one rank in all entries."""
        found: dict[str, set[int]] = {}
        for entry in self._entries:
            for name in entry.findings.uses:
                found.setdefault(name, set()).update(entry.variant.given_ranks(name))
        arrays = (
            name for each in self.launches for name, arg in each.args.items() if isinstance(arg, ArraySpec)
        )
        return {name: min(found[name]) for name in arrays if len(found.get(name, ())) == 1}

    def _name_extents(self) -> None:
        noted = {
            (array, axis): size
            for array, rank in self.ranks.items()
            for axis, size in enumerate(self.notes.shape(array, rank, self.ranks))
        }
        # A letter says less than the parameter that is passed the same number.
        clearer = {
            size: word(name)
            for axis, size in noted.items()
            if 0 < len(size.name) <= 2 and size.op == "param" and size.name not in self._parameters
            for site in self.sites[:1]
            for name, value in site.numbers.items()
            if value in site.extents[axis] and not value.known
        }
        for axis, size in noted.items():
            self._name(axis, self._with_parameter(axis, substituted(size, clearer)))
        fixed = [(array, rank) for array, rank in self.ranks.items() if not self.either_order(array, rank)]
        axes = [(array, axis) for array, rank in fixed for axis in range(rank)]
        for is_nearest in (True, False):
            sites = [(site, self.meanings(site)) for site in self.sites if site.is_nearest == is_nearest]
            for axis in axes:
                sizes = {self._hosts(site, meanings, axis) for site, meanings in sites} - {None}
                if len(sizes) == 1 and (only := sizes.pop()) and (is_nearest or not only.known):
                    self._name(axis, only)
        for axis in (each for each in axes if any(self.length(launch, each) for launch in self.launches)):
            for other, _ in self._indexed_alike(*axis):
                size = self.named.get(extent_of(*other), known(0))
                if not size.known and None not in self.values(size):
                    self._name(axis, size)
        self._share([axis for axis in axes if extent_of(*axis) not in self.named])

    def _share(self, axes: Sequence[Axis]) -> None:
        for at, axis in enumerate(axes):
            alike = {other for other, is_same_step in self._indexed_alike(*axis) if is_same_step}
            lengths = self.lengths(*axis)
            for other in (each for each in axes[:at] if each in alike and each[0] != axis[0]):
                if any(lengths) and lengths == self.lengths(*other):
                    self.shared.setdefault(
                        extent_of(*axis), self.shared.get(extent_of(*other), extent_of(*other))
                    )

    def _with_parameter(self, axis: Axis, size: Sym) -> Sym:
        """With a parameter for a product's one unexplained word, if the host has it as a factor there."""
        unknown = [word(name) for name in words_in(size) if None in self.values(word(name))]
        if size.op != "mul" or len(unknown) != 1:
            return size
        sizes = {
            substituted(size, {unknown[0]: word(name)}): len(factors(value))
            for site in self.sites
            for name, value in site.numbers.items()
            if not value.known and any(set(factors(value)) <= set(factors(own)) for own in site.extents[axis])
        }
        fitting = [each for each in sizes if self.values(each) == self.lengths(*axis)]
        # A padded length goes before the tile's size that is a factor of it.
        fitting = [each for each in fitting if sizes[each] == max(map(sizes.__getitem__, fitting))]
        return fitting[0] if len(fitting) == 1 else size

    def _hosts(self, site: HostSizes, meanings: Mapping[Sym, Sym], axis: Axis) -> Sym | None:
        for value in site.extents[axis]:
            # The name of a sum inside a formula would be defined nowhere, unless an axis has it.
            whole = {each for values in site.extents.values() for each in values}
            words = self.host_words(site, value)
            words = {part: name for part, name in words.items() if part in whole or part.op not in _SUMS}
            # A product says more than its name.
            factored = {part: name for part, name in words.items() if part.op != "mul"}
            for size in (substituted(value, {**each, **meanings}) for each in (factored, words)):
                if is_plain(size) and len(written(size)) <= _LONGEST_EXTENT:
                    return size
        return None

    def length(self, launch: Launch, axis: Axis) -> int | None:
        """None where the launch leaves the array unused, and may pass any."""
        entries = (each for each in self._entries if any(launch is own for own in each.variant.launches))
        spec = launch.args[axis[0]]
        is_used = any(holds(used_when(each, axis[0]), launch) for each in entries)
        return (
            spec.shape[axis[1]] if is_used and isinstance(spec, ArraySpec) and spec.shape[axis[1] :] else None
        )

    def _name(self, axis: Axis, size: Sym) -> None:
        if extent_of(*axis) in self.named or not all(map(self._is_one, words_in(size))):
            return
        if any(not isinstance(each.get(name, 0), int) for each in self._values for name in words_in(size)):
            return
        lengths = self.lengths(*axis)
        if all(None in pair or pair[0] == pair[1] for pair in zip(lengths, self.values(size), strict=True)):
            self.named[extent_of(*axis)] = size
            for values, length in zip(self._values, lengths, strict=True):
                if size.op == "param" and length is not None:
                    values[size.name] = length

    def _of(self, array: str, rank: int) -> list[SourceAccess]:
        return [each for each in self.accesses if each.array == array and len(each.index) == rank]

    def _indexed_alike(self, array: str, axis: int) -> Iterator[tuple[Axis, bool]]:
        """The axes that have the same index, each with whether it may count in tiles of the same size."""

        def key(each: SourceAccess, at: int) -> str:
            index = each.index[at]
            if isinstance(index, ast.Constant):
                is_sized = each.tile[at:] and isinstance(each.tile[at], ast.Name)
                return f"tile {ast.unparse(each.tile[at])}" if is_sized else ""
            return ast.unparse(index)

        for access in (each for each in self._of(array, self.ranks[array]) if key(each, axis)):
            for other in (each for each in self.accesses if each.values is access.values):
                for at in (at for at in range(len(other.index)) if key(other, at) == key(access, axis)):
                    steps = {ast.unparse(each) for each in access.tile[axis:][:1] + other.tile[at:][:1]}
                    yield (other.array, at), len(steps) < 2


def _axis_word(access: SourceAccess, axis: int) -> str:
    """The tile's size `TILE_M` gives `m`."""
    size = access.tile[axis] if access.tile[axis:] else None
    words = names.snake(size.id).split("_") if isinstance(size, ast.Name) else []
    return "_".join(each for each in words if each not in ("tile", "block", "size")) or "_"
