"""The shapes that `launch`'s docs give, as conditions that `launch_auto` can check."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from workbench.translate.host.formulas import value_for
from workbench.translate.rust.doc_formulas import word, written
from workbench.translate.rust.layouts import Layouts, is_named
from workbench.translate.symbols import Sym, apply, extent_of

_ARITHMETIC = ("add", "sub", "mul")


class Equalities:
    """Integers that are known to be equal."""

    def __init__(self, pairs: Iterable[Sequence[Sym]]) -> None:
        self._next: dict[Sym, Sym] = {}
        for first, second in pairs:
            self.join(first, second)

    def root(self, sym: Sym) -> Sym:
        return self.root(self._next[sym]) if sym in self._next else sym

    def holds(self, first: Sym, second: Sym) -> bool:
        return self.root(first) == self.root(second)

    def join(self, first: Sym, second: Sym) -> None:
        if not self.holds(first, second):
            self._next[self.root(first)] = self.root(second)


def documented_sizes(
    layouts: Layouts, numbers: Collection[Sym], measured: Sequence[Sym]
) -> tuple[dict[Sym, Sym], dict[Sym, str]]:
    """What each named extent must be, and the name of each extent that others are compared with.

    A name is one of `numbers`, or else the first of the `measured` extents that has it.
    """
    named = {axis: size for axis, size in layouts.named.items() if is_named(written(size))}
    meanings = {word(number.name): number for number in numbers}
    for is_word in (True, False):
        for axis in (each for each in measured if each in named and (named[each].op == "param") == is_word):
            if not _meaning(named[axis], meanings):
                meanings[named[axis]] = axis
    sizes = {
        axis: size
        for axis in named
        if (size := _meaning(named[axis], meanings)) and _agrees(layouts, axis, size)
    }
    firsts: dict[Sym, Sym] = {}
    for axis in (each for each in measured if each in layouts.shared or each in layouts.shared.values()):
        if (first := firsts.setdefault(layouts.shared.get(axis, axis), axis)) != axis:
            sizes[axis] = first
    return sizes, {axis: name.name for name, axis in meanings.items() if name.op == "param" != axis.op}


def _meaning(size: Sym, meanings: Mapping[Sym, Sym]) -> Sym | None:
    if size.known or size in meanings:
        return meanings.get(size, size)
    args = tuple(filter(None, (_meaning(arg, meanings) for arg in size.args)))
    if size.op not in _ARITHMETIC or len(args) < len(size.args):
        return None
    return apply(size.op, *args) if all(arg.known for arg in args) else replace(size, args=args)


def _agrees(layouts: Layouts, axis: Sym, size: Sym) -> bool:
    lengths = [(layouts.length(each, (axis.name, axis.args[0].value)), each) for each in layouts.launches]
    used = [(length, launch) for length, launch in lengths if length is not None]
    return bool(used) and all(value_for(size, launch) == length for length, launch in used)


def extents_of(array: str, rank: int) -> list[Sym]:
    return [extent_of(array, axis) for axis in range(rank)]
