"""Reads all of a kernel for what each parameter is, and gives each a first value."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from workbench.intake.guess import wording
from workbench.intake.guess.contents import rises
from workbench.intake.guess.dtypes import choose_types, clues_from_usages
from workbench.intake.guess.footprints import Spans
from workbench.intake.guess.host import passed_arrays, read_host, worked_out
from workbench.intake.guess.host_types import note_host_types
from workbench.intake.guess.notes import Notebook
from workbench.intake.guess.rehearsal import rehearse
from workbench.intake.guess.sketches import ITEMS, Knob, Setting
from workbench.model.facts import KernelFacts, Parameter
from workbench.model.launches import Argument, ArraySpec, Launch, Number, contiguous_strides

NumberKind = Literal["int", "float", "bool"]
Typing = dict[str, str]

_KINDS: tuple[NumberKind, ...] = ("bool", "float", "int")
_TILE_SIZES = (32, 16, 8, 64, 4, 128, 2)
_BLOCKS = (3, 4, 2)
_WIDEST_TILE = 8192


class KernelOutline:
    """A kernel's parameters: the `ranks` of arrays, and the `kinds` and `first` values of numbers."""

    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self._annotations = wording.annotations_of(facts)
        # What is a float is not known yet, so the first reading takes all numbers for integers.
        self.notes = rehearse(facts, lambda _: 16, Notebook(facts.place), {}, all_arms=True)
        self.ranks = dict.fromkeys(self._unused_arrays(), 1) | self.notes.ranks
        self.notes.ranks = self.ranks
        self.host = read_host(
            facts, {name: rank for name, rank in self.ranks.items() if name not in self.notes.lists}
        )
        self.formulas = {Knob("number", name): sym for name, sym in self.host.numbers.items()}
        self.formulas |= {Knob("blocks", axis=axis): sym for axis, sym in enumerate(self.host.grid)}
        self.kinds = {each.name: self._kind(each) for each in facts.parameters if each.name not in self.ranks}
        self.first: dict[Knob, Number] = {}
        self._choose_first_values()
        self.notes = self.survey(self.first)
        self.notes.ranks = self.ranks = self.ranks | self.notes.ranks
        self._told = Notebook(facts.place)
        note_host_types(facts, self._told)
        wording.note_described_types(facts, self.notes, self._told)
        self._half = wording.preferred_half(facts)
        self.dtypes = next(self.typings(self.notes))

    def survey(self, setting: Setting) -> Notebook:
        return rehearse(self.facts, lambda knob: self.value(setting, knob), self.notes, {}, all_arms=True)

    def value(self, setting: Setting, knob: Knob) -> Number:
        if knob not in setting and knob not in self.first:
            self.first[knob] = self._first_of_array(knob)
        return setting[knob] if knob in setting else self.first[knob]

    @property
    def switches(self) -> dict[Knob, Number]:
        """The other value of each flag and mode, but for those that the host works out."""
        others: dict[Knob, Number] = {}
        for name, kind in self.kinds.items():
            knob, formula = Knob("number", name), self.host.numbers.get(name)
            if formula is None or formula.known:
                if self._is_flag(name):
                    others[knob] = not self.first[knob] if kind == "bool" else int(not self.first[knob])
                elif modes := self._modes(name):
                    others[knob] = next(each for each in (*modes, max(modes) + 1) if each != self.first[knob])
        return others

    def is_size(self, knob: Knob) -> bool:
        """Whether it is an integer that the search may change."""
        is_number = self.kinds.get(knob.name) == "int" and not (
            self._is_flag(knob.name) or self._modes(knob.name)
        )
        return knob.kind != "number" or is_number

    def typings(self, notes: Notebook) -> Iterator[Typing]:
        """The likeliest element types first, for the code that the notes are of."""
        touched = {touch.array for touch in notes.touches}
        others = Notebook(notes.place, clues=[each for each in self.notes.clues if each[1] not in touched])
        others.ties = [tie for tie in self.notes.ties if not tie <= touched]
        others.clues += (
            each for name in self.ranks for each in clues_from_usages(name, self.notes.usages[name])
        )
        for sources in ([notes, others, self._told], [notes, others]):
            for usual in (None, "float32"):
                yield choose_types(self.ranks, sources, self._half, usual)
        for usual in ("float16", "int32"):
            yield choose_types(self.ranks, [notes, others], self._half, usual)

    def launch(self, setting: Setting, spans: Spans, dtypes: Typing) -> Launch:
        """Its arrays have no contents yet."""
        args: dict[str, Argument] = {}
        buffers = itertools.count()
        for name in (parameter.name for parameter in self.facts.parameters):
            if name in self.kinds:
                args[name] = self.value(setting, Knob("number", name))
                continue
            extents = {
                axis: int(setting.get(Knob("extent", name, axis), 1))
                for axis in range(ITEMS, self.ranks[name])
            }
            if name in spans:
                extents = {ITEMS: 1} | {axis: span.extent for axis, span in spans[name].items()}
            count, *shape = extents.values()
            items = [ArraySpec(dtypes[name], tuple(shape), contiguous_strides(tuple(shape)), 0)] * count
            items = [replace(each, buffer=next(buffers)) for each in items]
            args[name] = tuple(items) if name in self.notes.lists else items[0]
        x, y, z = (int(setting.get(Knob("blocks", axis=axis), 1)) for axis in range(3))
        return Launch(self.facts.kernel, (x, y, z), args, guessed=True)

    def _unused_arrays(self) -> list[str]:
        """The arrays among the parameters that the kernel never uses."""
        passed = passed_arrays(self.facts)
        return [each.name for each in self.facts.parameters if each.name in passed and not each.constant]

    def _is_flag(self, name: str) -> bool:
        return self.kinds[name] == "bool" or (
            self.kinds[name] == "int" and self.notes.usages[name] == {"flag"}
        )

    def _modes(self, name: str) -> list[int]:
        """The values that an integer is compared with, if it is used for nothing else."""
        is_mode = self.kinds[name] == "int" and not self.notes.usages[name] - {"flag"}
        return self.notes.modes.get(Knob("number", name), []) if is_mode else []

    def _kind(self, parameter: Parameter) -> NumberKind:
        name = parameter.name
        usages = self.notes.usages[name]
        texts = (self._annotations.get(name, ""), self.host.kinds.get(name, ""))
        told = [kind for text in texts for kind in _KINDS if kind in text]
        if told:
            return told[0]
        if wording.sounds_like_a_fraction(name) and Knob("number", name) not in self.notes.tile_sizes:
            return "float"
        if "whole" in usages or Knob("number", name) in self.notes.modes:
            return "int"
        if "flag" in usages:
            return "bool"
        return "int" if parameter.constant or wording.sounds_like_a_count(name) else "float"

    def _choose_first_values(self) -> None:
        """All differ, unless the host says otherwise, so that a port which mixes two up fails."""
        first, literals = self.first, self.host.literals
        first |= {knob: _BLOCKS[knob.axis] for knob in self.notes.turned if knob.kind == "blocks"}
        fractions = (round(0.3 + 0.15 * step, 2) for step in itertools.count())
        # The numbers that bear on indices get the smallest values.
        for name in sorted(self.kinds, key=lambda name: "whole" not in self.notes.usages[name]):
            knob, kind, told = Knob("number", name), self.kinds[name], literals.get(name)
            if self._is_flag(name):
                first[knob] = bool(told) if kind == "bool" else int(bool(told))
            elif modes := self._modes(name):
                first[knob] = modes[0] if told is None else int(told)
            elif kind == "float":
                usual = (
                    (1e-5 * step for step in itertools.count(1)) if "eps" in name.lower()[-7:] else fractions
                )
                options = itertools.chain([] if told in (None, 0, 1) else [float(told or 0)], usual)
                first[knob] = next(each for each in options if each not in first.values())
            elif knob in self.notes.tile_sizes:
                taken = {first[each] for each in self.notes.tile_sizes if each in first} | {
                    *literals.values()
                }
                unused = next((size for size in _TILE_SIZES if size not in taken), _TILE_SIZES[0])
                first[knob] = int(told or self._widest(name) or unused)
            elif told is not None and (1 < told <= _TILE_SIZES[0] or not self.notes.usages[name]):
                first[knob] = int(told)
            else:
                first[knob] = self._unused_count()

    def _widest(self, name: str) -> int | None:
        """The size that the host picks for long rows, which are what makes a loop over tiles turn."""
        formula = self.host.numbers.get(name)
        if formula is None or Knob("number", name) not in self.notes.gates:
            return None
        shapes = {array: (1 << 16,) * rank for array, rank in self.ranks.items()}
        args: dict[str, Argument] = dict.fromkeys(self.kinds, 1 << 16)
        args |= {
            array: ArraySpec("float32", shape, contiguous_strides(shape), 0)
            for array, shape in shapes.items()
        }
        size = worked_out(formula, Launch(self.facts.kernel, (1, 1, 1), args))
        return size if isinstance(size, int) and size <= _WIDEST_TILE else None

    def _unused_count(self) -> int:
        return next(count for count in itertools.count(2) if count not in self.first.values())

    def _first_of_array(self, knob: Knob) -> int:
        usages = self.notes.usages[knob.name]
        if knob.kind == "contents":
            return 5 if rises(usages) else 1 if "target" in usages else 7
        return _TILE_SIZES[-3] if knob in self.notes.tile_sizes else self._unused_count()
