"""Asks the real launcher about many calls up to the limits of its integers. No array is made for that."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.model.programs import Binding, Scalar
from workbench.toolchain.results import Plan, Problem
from workbench.verify.checks.searching import Search
from workbench.verify.examination import Trial
from workbench.verify.proof.questions import PlanCase
from workbench.verify.search import layouts
from workbench.verify.search.changes import with_arguments, with_arrays
from workbench.verify.search.instances import starts_of
from workbench.verify.search.sizes import Dimension, Site, dimensions, resized, sizes_of, tile_sizes

_SIZINGS, _CALLS_OF_A_SIZING = 125, 8
# The model of the launcher takes milliseconds for a plan, and the real one microseconds.
_MOST_MODELLED = 100
_EDGES = (1 << 16, 1 << 24, 1 << 31)
_LAYOUTS = (layouts.transposed, layouts.strided, layouts.padded)


class DrawnPlans:
    """Calls around one instance, with the launcher's answers."""

    def __init__(self, search: Search) -> None:
        self._search, self._domain = search, search.domain
        self._base = starts_of(search.domain)[0]
        launches = list(self._drawn(self._domain.chooser("plans")))
        (self._planned,) = self._domain.planned([launches])

    def case(self) -> PlanCase:
        """Evenly spread among the plans, for the proof's model of the launcher."""
        session = self._domain.session
        arch = session.archs[0]
        answers = (
            (launch, plan.by_arch.get(arch, plan)) for launch, plan in self._planned if isinstance(plan, Plan)
        )
        served = [(launch, plan) for launch, plan in answers if isinstance(plan, Plan)]
        return PlanCase(session.rust, arch, tuple(served[:: len(served) // _MOST_MODELLED + 1]))

    def try_suspects(self) -> None:
        """The smallest launch of each kind goes to the interpreter, which alone can fail the port."""
        suspects: dict[str, Launch] = {}
        elements = [Trial(launch, self._base.report).elements for launch, _ in self._planned]
        for number in sorted(range(len(elements)), key=elements.__getitem__):
            launch, plan = self._planned[number]
            # The first call of each sizing has the likeliest grid. A larger one has blocks to spare.
            if kind := self._suspicion(launch, plan, needs_its_grid=number % _CALLS_OF_A_SIZING == 0):
                suspects.setdefault(kind, launch)
        for launch in suspects.values():
            self._search.try_suspect(launch, self._base)

    def _suspicion(self, launch: Launch, plan: Plan | Problem, needs_its_grid: bool) -> str:
        """Only what the given launch's plan does as the original does is expected of the others."""
        base = self._base
        assert base.port
        if isinstance(plan, Problem):
            return "a panic" if plan.verdict == "failed" else ""
        follows_grid = math.prod(base.port.grid) == math.prod(base.launch.grid)
        if needs_its_grid and follows_grid and math.prod(plan.grid) < math.prod(launch.grid):
            return "too few blocks"
        if _passes_on(self._scalars(base.launch), base.port.arguments) and not _passes_on(
            self._scalars(launch), plan.arguments
        ):
            return "another argument"
        return ""

    def _scalars(self, launch: Launch) -> dict[str, float]:
        values = {
            each.name: launch.args[each.name]
            for each in self._domain.session.facts.parameters
            if not each.constant
        }
        return {name: value for name, value in values.items() if isinstance(value, int | float)}

    def _drawn(self, chooser: random.Random) -> Iterator[Launch]:
        """Other sizes are dear to fit together, so each set of them serves several calls."""
        start = with_arrays(replace(self._base.launch, origin=None), _without_list)
        sizes, grids = dimensions(start, self._domain.recorded, chooser), self._domain.grids(self._base)
        for _ in range(_SIZINGS):
            launch = _at_an_edge(start, sizes, chooser)
            if chooser.random() < 0.3:
                launch = next(iter(layouts.laid_out(chooser.choice(_LAYOUTS), start.args).readings(launch)))
            fitting = grids.following(start, launch)
            for turn in range(_CALLS_OF_A_SIZING if fitting else 0):
                yield self._with_other_numbers(fitting[turn % len(fitting)], chooser, is_bold=turn > 3)

    def _with_other_numbers(self, launch: Launch, chooser: random.Random, is_bold: bool) -> Launch:
        """Integers and grids must often agree with the sizes, so only a bold draw changes them."""
        scalars, values = self._scalars(launch), dict[str, float]()
        for (name, value), own in zip(
            scalars.items(), chooser.sample(range(2, 999), len(scalars)), strict=True
        ):
            if isinstance(value, float):
                values[name] = own / 1024
            elif is_bold and type(value) is int and chooser.random() < 0.5:
                values[name] = chooser.choice((own, chooser.choice(_EDGES) - own))
        x, y, z = launch.grid
        x = chooser.choice((x, chooser.randint(1, x), chooser.choice(_EDGES[:2]) + chooser.randint(-1, 1)))
        return replace(with_arguments(launch, values), grid=(x, y, z) if is_bold else launch.grid)


def _at_an_edge(launch: Launch, sizes: Sequence[Dimension], chooser: random.Random) -> Launch:
    """One size lies at an edge, by itself or in tiles. Others become small, and all differ."""
    now, new, far = sizes_of(launch), dict[Site, int](), chooser.randrange(len(sizes) + 1)
    edge = chooser.choice(_EDGES) * chooser.choice([1, *tile_sizes(launch).values()])
    edge = min(edge + chooser.choice((-64, -1, 0, 1, 64)), _EDGES[-1] - chooser.choice((1, 16, 1 << 26)))
    for number, small in enumerate(chooser.sample(range(2, 40 + len(sizes)), len(sizes))):
        if number == far or chooser.random() < 0.5:
            size, wanted = sizes[number], edge if number == far else small
            new |= {site: max(now[site] * wanted // size.size, 1) for site in size.guesses[0]}
    return resized(launch, new)


def _without_list(_: str, spec: ArraySpec) -> ArraySpec:
    numbers = [each for each in spec.fill.data or () if math.isfinite(each)] or [0]
    return replace(spec, fill=Fill(range=(min(numbers), max(numbers)))) if spec.fill.data else spec


def _passes_on(scalars: dict[str, float], arguments: Sequence[Binding]) -> bool:
    """Whether they are all there, and in their order. A float is rounded on its way."""
    passed = (each.value for each in arguments if isinstance(each, Scalar))
    return all(any(math.isclose(each, value, rel_tol=1e-7) for each in passed) for value in scalars.values())
