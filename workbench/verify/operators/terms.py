"""What arrays hold, as terms that are equal only if the elements are.

A term stands for a flat sequence, so a reshape changes nothing. Views are pushed through element-wise
operations down to what is read, so it does not matter which intermediate results were stored.
"""

import math
from collections.abc import Collection
from typing import Any

from workbench.model.element_types import FLOATS, integer_limits
from workbench.model.launches import Number
from workbench.verify.operators import walks
from workbench.verify.operators.walks import Walk

Term = int
# The positions of a memory that were written, in rising order, and what went there.
Patch = tuple[Walk, Term]

_SYMMETRIC = {"add", "mul", "minimum", "maximum", "eq", "ne", "and", "or"}
_MIRRORED = {"gt": "lt", "ge": "le"}
# Two ways to compute one scale may differ in their last bits.
_DIGITS = 11


def rounded(number: Number) -> Number | str:
    """The same for numbers that count as equal."""
    if not isinstance(number, float):
        return int(number)
    return "nan" if math.isnan(number) else number if number.is_integer() else float(f"{number:.{_DIGITS}g}")


def _holds_all_of(wide: str, narrow: str) -> bool:
    if wide in FLOATS and narrow in FLOATS:
        big, small = FLOATS[wide], FLOATS[narrow]
        return big.mantissa_bits >= small.mantissa_bits and big.exponent_bits >= small.exponent_bits
    if wide in FLOATS or narrow in FLOATS:
        return narrow == "bool"
    return (
        integer_limits(wide)[0] <= integer_limits(narrow)[0]
        and integer_limits(narrow)[1] <= integer_limits(wide)[1]
    )


class Terms:
    """The terms of both traces of one call. Each is the index of its node, a tuple that starts with its kind:

    `nothing`; `number`, value; `input`, buffer, type; `left`, step, argument; `supplied`, step;
    `reduce`, kind, type, term, elements in each; `patched`, term, patches;
    `at`, term, walk; `cast`, type, former type, term; `apply`, operation, type, terms.
    """

    def __init__(self) -> None:
        self.nodes: list[tuple[Any, ...]] = []
        self._terms: dict[tuple[Any, ...], Term] = {}
        self._lengths: list[int] = []
        self._seen_at: dict[tuple[Term, Walk], Term] = {}
        self.nothing = self.node("nothing")

    def node(self, *node: Any, length: int = 0) -> Term:
        term = self._terms.setdefault(node, len(self.nodes))
        if term == len(self.nodes):
            self.nodes.append(node)
            self._lengths.append(length)
        return term

    def number(self, value: Number) -> Term:
        return self.node("number", rounded(value))

    def cast(self, term: Term, former: str, dtype: str) -> Term:
        kind, *parts = self.nodes[term]
        if former == dtype or kind == "nothing" or (kind == "number" and parts[0] in (0, 1)):
            return term
        if kind == "cast" and parts[1] and _holds_all_of(parts[0], parts[1]):
            return self.cast(parts[2], parts[1], dtype)
        return self.node("cast", dtype, former, term, length=self._lengths[term])

    def apply(self, operation: str, dtype: str, operands: list[Term]) -> Term:
        if operation in _MIRRORED:
            operation, operands = _MIRRORED[operation], operands[::-1]
        ordered = sorted(operands) if operation in _SYMMETRIC else operands
        return self.node(
            "apply", operation, dtype, tuple(ordered), length=max(self._lengths[each] for each in operands)
        )

    def at(self, term: Term, visited: Walk) -> Term:
        """The elements of `term` at these positions."""
        if visited.is_plain and visited.length == self._lengths[term]:
            return term
        if (term, visited) not in self._seen_at:
            self._seen_at[term, visited] = self._at(term, visited)
        return self._seen_at[term, visited]

    def patched(self, memory: Term, patch: Patch) -> Term:
        """The memory after a write. Writes that do not meet are put in one order."""
        base, patches = self.nodes[memory][1:] if self.nodes[memory][0] == "patched" else (memory, ())
        region = patch[0]
        kept = [each for each in patches if not walks.within(region, each[0])]
        at = len(kept)
        while at and kept[at - 1][0] > region and walks.are_apart(kept[at - 1][0], region):
            at -= 1
        return self.node("patched", base, (*kept[:at], patch, *kept[at:]))

    def comes_from(self, term: Term, steps: Collection[int]) -> bool:
        """Whether anything that one of these launches left is in it."""
        pending, seen = [term], set[Term]()
        while steps and pending:
            seen.add(term := pending.pop())
            match self.nodes[term]:
                case "left", step, _ if step in steps:
                    return True
                case ("at", part, _) | ("cast", _, _, part) | ("reduce", _, _, part, _):
                    parts = {part}
                case "apply", _, _, operands:
                    parts = set(operands)
                case "patched", base, patches:
                    parts = {base, *(value for _, value in patches)}
                case _:
                    parts = set()
            pending += parts - seen
        return False

    def _at(self, term: Term, visited: Walk) -> Term:
        kind, *parts = self.nodes[term]
        if kind in ("nothing", "number"):
            return term
        if kind == "cast":
            return self.cast(self.at(parts[2], visited), parts[1], parts[0])
        if kind == "apply":
            return self.apply(parts[0], parts[1], [self.at(each, visited) for each in parts[2]])
        if kind == "at" and (direct := walks.along(parts[1], visited)):
            return self.at(parts[0], direct)
        if kind == "patched":
            showing = self._showing(parts[1], visited)
            if not showing:
                return self.at(parts[0], visited)
            if steps := walks.within(showing[-1][0], visited):
                return self.at(showing[-1][1], steps)
            term = self.node("patched", parts[0], showing)
        return self.node("at", term, visited, length=visited.length)

    def _showing(self, patches: tuple[Patch, ...], visited: Walk) -> tuple[Patch, ...]:
        """Without those that lie elsewhere, or under later ones that fill all these positions."""
        region, showing = walks.in_memory_order(visited)[0], []
        filling: list[Walk] = []
        for patch in reversed(patches):
            if walks.are_apart(patch[0], visited):
                continue
            showing.append(patch)
            if walks.within(patch[0], visited):
                break
            if walks.within(region, patch[0]) and all(walks.are_apart(patch[0], each) for each in filling):
                filling.append(patch[0])
                if sum(each.length for each in filling) == region.length:
                    break
        return tuple(reversed(showing))
