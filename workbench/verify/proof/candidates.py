"""Turns a step of a proof that fails into launches for the interpreter."""

import math
from collections.abc import Iterator, Sequence

from workbench.verify.proof.kernels.differences import Differs
from workbench.verify.proof.kernels.instance import ProofInstance
from workbench.verify.proof.kernels.memory import reaches_its_array
from workbench.verify.proof.kernels.original import Accessed, Original
from workbench.verify.proof.launcher.examples import Example, integers_of, lay_out, shrink_sizes
from workbench.verify.proof.results import Suspect
from workbench.verify.proof.symbolic.evaluating import Valuation
from workbench.verify.proof.symbolic.solver import Solver
from workbench.verify.proof.symbolic.terms import Formula

_STEPS_FOR_WISHES, _STEPS_FOR_SIZES, _STEPS_FOR_STRIDES = 1_000_000, 1_000_000, 500_000
_ROOMY = 70
_ALIGNMENT = 16


class Candidates:
    """`ids` are the block's on both sides. `original` is its run, if the proof came that far."""

    def __init__(
        self,
        instance: ProofInstance,
        solver: Solver,
        ids: Sequence[Formula],
        original: Original | None,
        arch: str,
    ) -> None:
        self._instance, self._arguments, self._terms = instance, instance.plan.arguments, solver.terms
        self._solver, self._ids, self._original, self._arch = solver, ids, original, arch
        self._given = Valuation(instance.values)

    def of(self, failure: Differs) -> tuple[Suspect, ...]:
        """In the smallest launch, what differs may never reach an output. So the second is roomier.

        With free constants only their values are wanted, for a proof of their own.
        """
        sizes = (1,) if self._instance.free else (1, _ROOMY)
        return tuple(filter(None, (self._candidate(failure, least) for least in sizes)))

    def _candidate(self, failure: Differs, least: int) -> Suspect | None:
        """Each part has its own steps, since a launch whose strides were never chosen is refused."""
        plan, offsets = self._instance.plan, [failure.element[1]] if failure.element else []
        self._solver.allow(_STEPS_FOR_WISHES)
        example = Example(self._solver, failure.where, [*integers_of(self._arguments), *self._ids, *offsets])
        if example.found is None:
            return None
        if self._original and not self._instance.free:
            example.wish_for_most(_is_lively(self._original))
        if least == _ROOMY:
            example.wish([self._extents_as_equal_as_given()])
        self._solver.allow(_STEPS_FOR_SIZES)
        shrink_sizes(example, plan, least)
        self._solver.allow(_STEPS_FOR_STRIDES)
        example.wish([plan.fine_print & self._terms.all(self._dense_layouts(example))])
        lay_out(example, plan)
        return self._suspect(example, failure)

    def _extents_as_equal_as_given(self) -> Formula:
        """Else an input may end early, and the sides differ only in padding that the original leaves open."""
        first: dict[int, Formula] = {}
        extents = (
            each for array in self._arguments.arrays.values() for each in array.shape[: array.rank.value]
        )
        return self._terms.all(each.equals(first.setdefault(self._given(each), each)) for each in extents)

    def _dense_layouts(self, example: Example) -> Iterator[Formula]:
        """Strides in the order and with the alignment of the given ones, which takes no solving."""
        found = Valuation(example.values(self._instance.values))
        for array in self._arguments.arrays.values():
            axes = zip(array.strides[: array.rank.value], array.shape, strict=False)
            least = 1
            for stride, extent in sorted(axes, key=lambda axis: self._given(axis[0])):
                unit = math.gcd(self._given(stride), _ALIGNMENT)
                step = stride.value if stride.is_constant else -(-least // unit) * unit
                least = max(least, step * found(extent))
                yield stride.equals(step)

    def _suspect(self, example: Example, failure: Differs) -> Suspect | None:
        plan, values, found = self._instance.plan, example.values(self._instance.values), example.found or {}
        floats = [name for name, term in self._arguments.variables.items() if term.sort == "Float"]
        # The solver knows nothing of floats, so each gets a new value of its own.
        varied = values | {name: values[name] * 0.75 + 0.0625 * n for n, name in enumerate(floats, 1)}
        for each in (varied, values):
            launch = self._arguments.launch(each, plan.signature)
            if plan.on(launch, self._arch):
                x, y, z, u, v, w = (found[each] for each in self._ids)
                element = (failure.element[0], found[failure.element[1]]) if failure.element else None
                return Suspect(launch, (x, y, z), (u, v, w), element)
        return None


def _is_lively(original: Original) -> list[Formula]:
    """A value that differs shows only if the original is defined, and its tiles meet their arrays."""
    accesses = [each.access for each in original.scope.walk() if isinstance(each, Accessed)]
    accesses.sort(key=lambda each: not each.is_effect)
    return [
        *(~each for each in original.zero_divisors),
        *(each.guard.implies(reaches_its_array(each, 0)) for each in accesses),
    ]
