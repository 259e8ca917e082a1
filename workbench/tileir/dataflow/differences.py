"""Follows two unequal terms down to the points where they part, and puts those into words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

from workbench.base.errors import Place
from workbench.tileir.dataflow.congruence import Classes, operand_key
from workbench.tileir.dataflow.findings import Difference, Kind
from workbench.tileir.dataflow.terms import Term, TermUse, reachable

_WORDS = {
    "start": "no write",
    "unwritten": "memory that is never written",
    "variable": "a value that a loop carries",
    "counter": "a loop's counter",
    "after": "a loop",
    "after_unsigned": "a loop with an unsigned counter",
    "on_leaving": "an open loop",
    "ends": "an open loop",
    "undetermined": "undetermined padding",
    "select": "a choice",
    "element": "an element of the reduction",
    "constants": "a constant tile",
}
_CONTROL = ("variable", "counter", "after", "after_unsigned", "on_leaving", "ends")
_LOOKING_DEPTH = 3

_Pair = tuple[TermUse, TermUse, Place | None, Place | None]


def _describe(term: Term, other: Term) -> str:
    label = term.label
    if term.constant is not None:
        return f"the {label.element} constant {term.constant[0]}"
    if label.name == "parameter":
        return " ".join(map(str, label.details))
    if label.name != other.label.name:
        return _name(term)
    if label.element != other.label.element:
        return f"{_name(term)} of type {label.element}"
    own = [item for item in label.details if item not in other.label.details]
    named = (
        f"{i[0]}={i[1]}" if isinstance(i, tuple) and i and isinstance(i[0], str) else str(i) for i in own
    )
    return f"`{label.name}` with {', '.join(named) or 'no further setting'}"


def _origin(use: TermUse, other: TermUse) -> str:
    term = use.term
    if use.name == "view" and term.operands[0].name == "parameter":
        term = term.operands[0].term
    what = _name(term) if term.operands and term.label == other.term.label else _describe(term, other.term)
    return f"{what} from line {use.place.line}" if use.place and term.operands else what


def _children(term: Term) -> list[TermUse]:
    return [*term.operands, *([term.following] if term.following else [])]


class _DifferenceWalk:
    def __init__(self, classes: Classes, original: Iterable[Term]) -> None:
        self._classes = classes
        self._in_original = {classes[term] for term in original}

    def _equal(self, left: TermUse, right: TermUse) -> bool:
        return operand_key(left, self._classes) == operand_key(right, self._classes)

    def _likeness(self, left: TermUse, right: TermUse, depth: int = _LOOKING_DEPTH) -> float:
        """From 0 to 1."""
        if self._classes[left.term] == self._classes[right.term]:
            return 1.0
        pairs = list(zip(left.term.operands, right.term.operands, strict=False))
        below = sum(self._likeness(*pair, depth - 1) for pair in pairs) / len(pairs) if pairs and depth else 0
        return 0.4 * (left.name == right.name) + 0.1 * (left.term.label == right.term.label) + 0.45 * below

    def _aligned(self, left: Term, right: Term) -> list[tuple[TermUse, TermUse]]:
        ours, theirs, loose = _children(left), _children(right), min(left.commuting, right.commuting)
        orders = ([*order, *theirs[loose:]] for order in permutations(theirs[:loose]))
        pairings = (list(zip(ours, order, strict=False)) for order in orders)
        return max(pairings, key=lambda pairs: sum(self._likeness(*pair) for pair in pairs[:loose]))

    def differences(self, roots: Sequence[tuple[TermUse, TermUse]]) -> Iterator[Difference]:
        seen: set[tuple[Term, Term]] = set()
        pending: list[_Pair] = [(left, right, None, None) for left, right in reversed(roots)]
        while pending:
            left, right, python, rust = pending.pop()
            if self._equal(left, right) or (left.term, right.term) in seen:
                continue
            seen.add((left.term, right.term))
            if message := self._misuse(left, right):
                yield Difference(_kind(left, right), message, python or left.place, rust or right.place)
                continue
            message, below = self._examine(left, right)
            # A side that lacks an operation goes wrong where it uses the value, not where it made it.
            staying = below[0] if message and below and left.element != "memory" else (None, None)
            python = python if python and staying[0] is left else left.place or python
            rust = rust if rust and staying[1] is right else right.place or rust
            if message:
                yield Difference(_kind(left, right), message, python, rust)
            # A term was made at its first use, and so were its operands.
            inner = (left.term.place or python, right.term.place or rust)
            pending += [(*pair, *inner) for pair in reversed(below)]

    def _misuse(self, left: TermUse, right: TermUse) -> str:
        """Where the port has a right value in the wrong place, the operation that takes it is at fault."""
        if self._classes[left.term] == self._classes[right.term]:
            return "An operand has the right values, along other axes of the tile."
        if self._classes[right.term] not in self._in_original or right.element == "memory":
            return ""
        if right.term.constant is not None or left.term.constant is not None:
            return ""
        if any(self._equal(use, right) for use in left.term.operands):
            return ""
        return f"The original takes {_origin(left, right)} where the port takes {_origin(right, left)}."

    def _examine(self, left: TermUse, right: TermUse) -> tuple[str, list[tuple[TermUse, TermUse]]]:
        """What differs right here, if anything, and the pairs of operands to look at next."""
        ours, theirs = left.term, right.term
        direct = self._likeness(left, right)
        lacking = max(ours.operands, key=lambda use: self._likeness(use, right), default=None)
        extra = max(theirs.operands, key=lambda use: self._likeness(left, use), default=None)
        skips = ours.label.name != theirs.label.name or left.element == "memory"
        if skips and lacking and self._likeness(lacking, right) > max(direct, 0.7):
            return f"The original has {_name(ours)}, which the port lacks.", [(lacking, right)]
        if skips and extra and self._likeness(left, extra) > max(direct, 0.7):
            return f"The port has {_name(theirs)}, which the original lacks.", [(left, extra)]
        if ours.label != theirs.label or len(ours.operands) != len(theirs.operands):
            message = (
                f"The original has {_describe(ours, theirs)} where the port has {_describe(theirs, ours)}."
            )
            return message, self._aligned(ours, theirs) if left.name == right.name else []
        keys = [sorted(operand_key(use, self._classes) for use in _children(term)) for term in (ours, theirs)]
        if keys[0] == keys[1]:
            return f"The operands of {_name(ours)} are in another order.", []
        return "", self._aligned(ours, theirs)


def _name(term: Term) -> str:
    return _WORDS.get(term.label.name, f"`{term.label.name}`")


def _kind(left: TermUse, right: TermUse) -> Kind:
    if left.name in _CONTROL or right.name in _CONTROL:
        return "control"
    return "memory" if left.element == "memory" or left.name.endswith("_tko") else "value"


def differences(roots: Sequence[tuple[TermUse, TermUse]], classes: Classes) -> list[Difference]:
    return list(
        dict.fromkeys(_DifferenceWalk(classes, reachable(left for left, _ in roots)).differences(roots))
    )
