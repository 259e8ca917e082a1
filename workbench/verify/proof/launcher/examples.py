"""Finds a small launch for which a condition holds."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

from workbench.verify.proof.launcher.arguments import Arguments
from workbench.verify.proof.launcher.builder import Tensor
from workbench.verify.proof.launcher.plans import SymbolicPlan
from workbench.verify.proof.results import NoProof
from workbench.verify.proof.symbolic.evaluating import Valuation, Values
from workbench.verify.proof.symbolic.solver import Solver
from workbench.verify.proof.symbolic.terms import Formula

_LIMITS = (4, 32, 256, 4096, 1 << 17, 1 << 24)


class Example:
    """Values for which a condition holds, or None. Each wish narrows them if it can."""

    def __init__(self, solver: Solver, condition: Formula, wanted: Sequence[Formula]) -> None:
        self._solver, self._condition, self._wanted = solver, solver.terms.true, wanted
        self.found: dict[Formula, int] | None = None
        self._known = sum({term.symbols for term in wanted if term.op == "variable"})
        self.wish([condition])

    def wish(self, alternatives: Iterable[Formula]) -> bool:
        """Takes the first that can be had."""
        for wish in alternatives:
            if wish is self._solver.terms.false:
                continue
            if self.found and not wish.symbols & ~self._known and Valuation(self.values({}))(wish):
                self._condition &= wish
                return True
            with contextlib.suppress(NoProof):
                if (values := self._solver.example(self._condition & wish, self._wanted)) is not None:
                    self._condition &= wish
                    self.found = dict(zip(self._wanted, values, strict=True))
                    return True
        return False

    def keep(self, terms: Iterable[Formula]) -> None:
        self._condition &= self._solver.terms.all(term.equals((self.found or {})[term]) for term in terms)

    def wish_for_most(self, wishes: Sequence[Formula]) -> list[Formula]:
        """Takes as many as it can, the earlier ones first. Returns the others."""
        wishes = [each for each in dict.fromkeys(wishes) if each is not self._solver.terms.true]
        if not wishes or self.wish([self._solver.terms.all(wishes)]):
            return []
        half = len(wishes) // 2
        return self.wish_for_most(wishes[:half]) + self.wish_for_most(wishes[half:]) if half else [*wishes]

    def values(self, given: Values) -> dict[str, Any]:
        return {**given, **{t.data: value for t, value in (self.found or {}).items() if t.op == "variable"}}


def integers_of(arguments: Arguments) -> list[Formula]:
    return [term for term in arguments.variables.values() if term.sort == "Int"]


def shrink_sizes(example: Example, plan: SymbolicPlan, least: int = 1) -> None:
    """Settles the extents, the grid and the scalars, as small as they can be from `least` on."""
    arguments, terms = plan.arguments, plan.arguments.terms
    extents = [extent for tensor in _tensors(plan) for extent in tensor.shape if not extent.is_constant]
    scalars = [n for n in arguments.numbers.values() if n.sort == "Int" and not n.is_constant]
    sizes = [*extents, *(n for n in arguments.grid if not n.is_constant), *scalars]
    for numbers, floor in ((extents, least), (scalars, least.bit_length())):
        example.wish(terms.all(n >= each for n in numbers) for each in dict.fromkeys((floor, 1)))
    example.wish(terms.all(n.within(-limit, limit) for n in sizes) for limit in _LIMITS)
    for size in sizes:
        value = abs((example.found or {})[size])
        example.wish(size.within(-limit, limit) for limit in _LIMITS if limit * 8 < value)
        example.keep([size])


def lay_out(example: Example, plan: SymbolicPlan, given: Values | None = None) -> None:
    """Strides that keep the elements apart: the `given` ones, or close ones."""
    terms = plan.arguments.terms
    example.wish([plan.fine_print])
    for tensor in _tensors(plan):
        assert tensor.array
        apart, count = tensor.has_distinct_elements(terms), terms.product(n.at_least(1) for n in tensor.shape)
        near = [terms.all(s <= count * times for s in tensor.strides) for times in (1, 16, 1024)]
        kept = [apart & terms.all(s.equals(given[s.data]) for s in tensor.strides)] if given else []
        example.wish(
            (tensor.array.offset < 16) & each
            for each in (*kept, *(apart & close for close in near), *near, apart)
        )


def _tensors(plan: SymbolicPlan) -> list[Tensor]:
    return [
        Tensor(array, array.shape[: plan.ranks[name]], array.strides[: plan.ranks[name]])
        for name, array in plan.arguments.arrays.items()
    ]
