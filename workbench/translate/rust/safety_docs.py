"""Words the `# Safety` section of an unsafe launcher, and why the port is unsafe."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeVar

from workbench.translate.contract import duties
from workbench.translate.contract.checks import in_terms_of
from workbench.translate.contract.duties import Contract, Duty
from workbench.translate.forms import TIMED, PortForm
from workbench.translate.ownership.polynomials import ONE, Poly
from workbench.translate.rust.contract_formulas import Formulas, Unspellable
from workbench.translate.rust.launch_docs import wrapped
from workbench.translate.rust.launch_messages import listed
from workbench.translate.symbols import TRUE, Sym

_Kind = TypeVar("_Kind")
_LONGEST_PATTERNS, _LONGEST_REASONS = 110, 220
_INSIDE = {
    "start": "the shapes must suit each other, so that each tile of {} begins inside its array",
    "tile": "each unchecked tile of {} must lie inside its array",
    "offset": "each offset into {} that no mask switches off must name one of its elements",
    "slice": "each slice of {} must lie inside its array",
}
_PROMISES = {
    "general": (
        "no block may reach an element that another writes, atomics apart; each slice, each unchecked access "
        "and the start of each tile must lie inside its array"
    ),
    "assume": "each value that the kernel assumes to be divisible must be so",
    "insert": "each part that the kernel inserts must lie inside its tile",
}
_SIGNS = {False: "must be positive", True: "must not be negative"}
_MASKED = "Every access is bounds-checked, and drops what lies past the end of its array."
_BOUNDED = "Each access drops what lies past the end of its array, or stays within the required extents."


def safety_docs(port: PortForm, rust_names: Mapping[str, str]) -> list[str]:
    assert port.contract is not None
    words = _Wording(port.contract, rust_names)
    rules = _section(port, port.contract, rust_names)
    if not (port.contract.checked and (argument := words.argument())):
        why = wrapped(" ".join(filter(None, [words.reason(port), words.writes()])))
        return [*why, "///", "/// # Safety", *rules]
    return [*wrapped(words.reason(port)), "///", "/// # Safety", *rules, "///", *wrapped(argument)]


def auto_safety_docs(port: PortForm, rust_names: Mapping[str, str], derived: Mapping[Sym, Sym]) -> list[str]:
    """`derived` has the formulas of the grid and of the parameters that the caller does not pass."""
    assert port.contract is not None
    return ["/// # Safety", *_section(port, in_terms_of(port.contract, derived), rust_names)]


def _section(port: PortForm, contract: Contract, rust_names: Mapping[str, str]) -> list[str]:
    words = _Wording(contract, rust_names)
    rules = [*words.rules(), *words.memory(port)]
    rules = rules or ["The launch itself checks all that the entry needs."]
    return _items(rules) if rules[1:] else wrapped(rules[0])


def _items(rules: Sequence[str]) -> list[str]:
    return [line for rule in rules for line in wrapped(f"- {rule}", "  ")]


def list_checks(port: PortForm, rust_names: Mapping[str, str]) -> list[str]:
    pairs = (
        [(rust_names[name], rust_names[other]) for name, other in port.contract.lists]
        if port.contract
        else []
    )
    return [f'require({a}.len() >= {b}.len(), "{a} must be at least as long as {b}")?;' for a, b in pairs]


class _Wording:
    def __init__(self, contract: Contract, rust_names: Mapping[str, str]) -> None:
        self.contract, self.names, self.spell = contract, rust_names, Formulas(rust_names)

    def reason(self, port: PortForm) -> str:
        if not (port.obstacle and port.has_safe_form):
            return f"This port is unsafe because {self._obstacle(port)}."
        cost = "in kernels like it, a safe port's masks and address checks cost 4 to 5% on an H200"
        if port.obstacle.cause == TIMED:
            cost = "on a GPU, the safe port took over 3% longer"
        return f"This port is unsafe only for speed: {cost}."

    def _obstacle(self, port: PortForm) -> str:
        if not port.obstacle:
            return "its plan asks for the literal form"
        cause = port.obstacle.cause
        if port.obstacle.is_plain:
            return re.sub(r"`(\w+)`", lambda name: f"`{self.names.get(name[1], name[1])}`", cause)
        named = [each for each in self.names if each in port.written and f"`{each}`" in cause]
        arrays = self._arrays(named[:1]) or "an output"
        return f"safe cutile cuts {arrays} evenly among the blocks, and this kernel indexes it in another way"

    def writes(self) -> str:
        """What a block writes, if that is short."""
        patterns = [(name, each) for name in self.names for each in self.contract.patterns.get(name, ())]
        places: dict[str, None] = {}
        lanes: dict[str, None] = {}
        try:
            for array, pattern in (pair for pair in patterns if any(pair[1].axes)):
                axes = (self.spell.poly(each) if each else ".." for each in pattern.axes)
                places[f"`{self.names[array]}[{', '.join(axes)}]`"] = None
                lanes |= {
                    f"`{self.spell.poly(Poly.of(a))} < {self.spell.poly(end)}`": None
                    for a, end in pattern.ends
                }
        except Unspellable:
            return ""
        if not places or sum(map(len, places)) > _LONGEST_PATTERNS or len(lanes) != len(self.spell.lanes):
            return ""
        known = self.contract.duties | self.contract.checked
        is_flat = all(known.get(duties.OneBlock(axis)) == TRUE for axis in (1, 2))
        block = self.spell.block[0] if is_flat else f"({', '.join(self.spell.block)})"
        limits = f" for {listed(list(lanes))}" if lanes else ""
        limits += ", as far as the kernel's own tests allow" * any(each.is_narrower for _, each in patterns)
        return f"Block `{block}` writes {listed(list(places))}{limits}."

    def argument(self) -> str:
        """Why the checks and the caller's duties suffice, if they keep the blocks apart in some array."""
        contract = self.contract
        if not (arrays := self._arrays(contract.patterns)):
            return ""
        reasons = dict.fromkeys(self._reasons())
        since = listed(list(reasons)) if reasons else ""
        since = "these conditions hold" if len(since) > _LONGEST_REASONS else since
        start = f"With several blocks, {since}. So an" if since else "An"
        apart = f"{start} element's index in {arrays} fixes the block that reaches it, so no two blocks meet."
        atomic = f"Only atomics reach {self._arrays(contract.atomic)}." if contract.atomic else ""
        inside = _MASKED if contract.is_masked else _BOUNDED
        return " ".join(filter(None, ["`launch` checks the rest.", self.writes(), apart, atomic, inside]))

    def _reasons(self) -> Iterator[str]:
        for duty, when in (self.contract.checked | self.contract.duties).items():
            if isinstance(duty, duties.Room) and duty.array in self.contract.patterns:
                is_general = all(each.op != "param" for each in when.walk())
                limit = self._limit(duty.slack).replace("must be", "is")
                yield limit if is_general else f"{limit} (if `{self.spell.sym(when)}`)"
            elif isinstance(duty, duties.Distinct):
                yield f"the values of `{self.names[duty.source]}` are distinct"

    def rules(self) -> Iterator[str]:
        cases: dict[Sym, list[Duty]] = {TRUE: []}
        for duty, when in self.contract.duties.items():
            cases.setdefault(when, []).append(duty)
        for say in (self._apart, self._inside, self._numbers):
            for when, own in cases.items():
                for rule in dict.fromkeys(say(own)):
                    rule = rule if when == TRUE else f"If `{self.spell.sym(when)}`, {rule}"
                    yield f"{rule[0].upper()}{rule[1:]}."

    def memory(self, port: PortForm) -> Iterator[str]:
        if arrays := self._arrays(port.outputs):
            yield f"Each element of {arrays} must have memory of its own, which no other array shares."
        if shared := port.written - port.outputs:
            yield (
                f"Nothing else may use the memory of {self._arrays(shared)} until the launch has ended. "
                "If arrays or elements overlap in it, no block may reach what another writes."
            )

    def _apart(self, own: Sequence[Duty]) -> Iterator[str]:
        axes = [f"`grid.{each.axis}`" for each in _of(duties.OneBlock, own)]
        rooms = _of(duties.Room, own)
        needs = [f"{listed(axes)} must be 1"] if axes else []
        needs += dict.fromkeys(self._limit(each.slack) for each in rooms if each.array)
        if needs:
            yield f"{', and '.join(needs)}, so that no two blocks meet"
        for room in (each for each in rooms if not each.array and not self._keeps_apart(each.slack, own)):
            yield f"{self._limit(room.slack)}, so that each index stays in range"
        yield from map(self._distinct, _of(duties.Distinct, own))
        yield from map(self._race, _of(duties.NoRace, own))

    def _keeps_apart(self, slack: Poly, own: Sequence[Duty]) -> bool:
        always = [each for each, when in self.contract.duties.items() if when == TRUE]
        return any(each.array and each.slack == slack for each in _of(duties.Room, [*always, *own]))

    def _limit(self, slack: Poly) -> str:
        high = Poly(frozenset(each for each in slack.terms if each[1] > 0))
        low = high - slack
        is_one_value = len(high.terms) == 1 and high.length == 1
        if (is_one_value or low.number is not None) and not any(each.op == "blocks" for each in low.syms):
            return f"`{self.spell.poly(high)}` must be at least {self._amount(low)}"
        return f"`{self.spell.poly(low)}` must be at most {self._amount(high)}"

    def _amount(self, poly: Poly) -> str:
        return f"`{self.spell.poly(poly)}`" if poly.number is None else str(poly.number)

    def _distinct(self, duty: duties.Distinct) -> str:
        source, places = self.names[duty.source], f"`0..{self.spell.extent(duty.array, duty.axis)}`"
        rule = f"the values read from `{source}` must be distinct, except those outside {places}"
        if duty.padding < 0:
            return rule
        return (
            f"{rule}. It must be filled up with such values to the end of the last tile that is read, since "
            f"each lane past its end reads {duty.padding}, and would race for that place in "
            f"`{self.names[duty.array]}`"
        )

    def _race(self, race: duties.NoRace) -> str:
        array = f"`{self.names[race.array]}`"
        rule = f"no two blocks may write one element of {array}"
        if sources := self._arrays(race.sources):
            rule = (
                f"the kernel works out from {sources} where each block writes in {array}. "
                "No two blocks may get the same place"
            )
        rule += ", nor read what another writes" * race.is_read
        return rule + ", unless atomics order them" * race.has_atomics

    def _inside(self, own: Sequence[Duty]) -> Iterator[str]:
        least: dict[str, dict[int | None, list[str]]] = {}
        for each in _of(duties.Extent, own):
            least.setdefault(each.array, {}).setdefault(each.axis, []).append(self.spell.poly(each.least))
        arrays = [name for name in self.names if name in least]
        for size, alike in _grouped(arrays, lambda array: self._size(array, least[array])).items():
            yield f"{self._arrays(alike)} must {size}"
        yield from map(self._in_range, _of(duties.InRange, own))
        for part, parts in _grouped(_of(duties.Inside, own), lambda each: each.part).items():
            yield _INSIDE[part].format(self._arrays([each.array for each in parts]))

    def _size(self, array: str, axes: Mapping[int | None, list[str]]) -> str:
        ends = {axis: f"max({', '.join(each)})" if each[1:] else each[0] for axis, each in axes.items()}
        rank = max(self.contract.ranks.get(array, 1), max(filter(None, ends), default=0) + 1)
        if rank > 1:
            return f"have at least the shape `[{', '.join(ends.get(axis, '_') for axis in range(rank))}]`"
        (end,) = ends.values()
        return "not be empty" if end == "1" else f"be at least {end if end.isdigit() else f'`{end}`'} long"

    def _in_range(self, duty: duties.InRange) -> str:
        end, size = self.spell.extent(duty.array, duty.axis), self.spell.factor(duty.size)
        if duty.size != ONE:
            end = f"{end} / {size}" if duty.is_whole else f"ceil({end} / {size})"
        along = "" if duty.axis is None else f" along axis {duty.axis}"
        index = f"each {'tile ' * (duty.size != ONE)}index into `{self.names[duty.array]}`{along}"
        if sources := self._arrays(duty.index.sources):
            is_loaded = duty.index.is_loaded
            index = (
                f"each value read from {sources}" if is_loaded else f"{index}, which comes from {sources},"
            )
        return f"{index} must lie in `0..{end}`"

    def _numbers(self, own: Sequence[Duty]) -> Iterator[str]:
        order = {name: at for at, name in enumerate(self.names)}
        signs = sorted(_of(duties.Positive, own), key=lambda each: order.get(each.value.name, 0))
        for rule, alike in _grouped(signs, lambda each: _SIGNS[each.or_zero]).items():
            yield f"{listed(list(dict.fromkeys(f'`{self.spell.sym(each.value)}`' for each in alike)))} {rule}"
        if bounds := dict.fromkeys(self._amount(each.bound) for each in _of(duties.Fits, own)):
            yield f"{listed(list(bounds))} must fit an `i32`, so that no index overflows"
        if arrays := self._arrays([each.array for each in _of(duties.NoOverflow, own)]):
            yield f"no index into {arrays} may overflow `i32`, nor any value that it is computed from"
        yield from (_PROMISES[each.kind] for each in _of(duties.Promise, own))

    def _arrays(self, arrays: Collection[str]) -> str:
        shown = [f"`{name}`" for key, name in self.names.items() if key in arrays]
        return listed(shown) if shown else ""


def _of(kind: type[_Kind], own: Sequence[Duty]) -> list[_Kind]:
    return [each for each in own if isinstance(each, kind)]


def _grouped(items: Sequence[_Kind], key: Callable[[_Kind], str]) -> dict[str, list[_Kind]]:
    groups: dict[str, list[_Kind]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
