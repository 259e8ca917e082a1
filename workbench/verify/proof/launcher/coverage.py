"""Says what a launcher admits that none of the proved instances covers."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.model.element_types import RECORD_TYPES, RUST_NAMES
from workbench.model.facts import Parameter
from workbench.model.launches import Launch
from workbench.verify.proof.launcher.arguments import (
    Arguments,
    SymbolicArray,
    code_of,
    text_for,
    values_of,
)
from workbench.verify.proof.launcher.examples import Example, integers_of, lay_out, shrink_sizes
from workbench.verify.proof.launcher.neighbours import grown, neighbours, with_gaps, with_kinds_of
from workbench.verify.proof.launcher.plans import SymbolicPlan, plan_along, ranks_in
from workbench.verify.proof.launcher.running import LauncherRun, PathChoice
from workbench.verify.proof.launcher.rust_file import read_file
from workbench.verify.proof.launcher.support import RESERVED
from workbench.verify.proof.results import Gap, NoProof, Packing
from workbench.verify.proof.symbolic.evaluating import Valuation, Values
from workbench.verify.proof.symbolic.solver import Solver
from workbench.verify.proof.symbolic.terms import Formula, Terms

_MOST_PATHS = 512
_MOST_TERMS = 3_000_000
_STEPS_FOR_A_GOAL = 4_000_000
_AT_RUN_TIME = ("grid[", ".shape[", ".strides[", ".offset")
_MOST_REJECTED_VALUES = 3
_MOST_STARTS = 12

_Instances = Sequence[tuple[Launch, str]]


@dataclass(frozen=True, eq=False)
class _Goal:
    """Launches of which an instance is needed, if the launcher admits any.

    `about` has the symbols of the variables that decide it. `route` holds for those that get as far.
    """

    what: str
    launches: Formula
    about: int = 0
    rust_line: int | None = None
    route: Formula | None = None


def gaps(
    rust: str,
    parameters: Sequence[Parameter],
    instances: _Instances,
    excused: _Instances = (),
    most: float = math.inf,
    packs: Packing = "",
) -> list[Gap]:
    """Each instance is a launch and an architecture; the launches of gaps are kept close to the first.

    With no gap they cover each path and element type, strides other than 1, and two values of each constant.
    Where an `excused` launch stands, the compilers take none. Only `most` gaps get a launch.
    If it `packs`, one launch closes several gaps, so its refusal can excuse none of them.
    """
    try:
        return list(_Coverage(rust, parameters, instances, excused).gaps(most, packs))
    except NoProof as failure:
        place = failure.port.place if failure.port else None
        return [Gap(failure.reason, place.line if place else None)]
    except RecursionError:
        return [Gap("the launcher nests too deeply for a proof")]


class _Coverage:
    """All paths through a launcher, and the values of the launches that have an instance."""

    def __init__(
        self, rust: str, parameters: Sequence[Parameter], instances: _Instances, excused: _Instances
    ) -> None:
        self._file, self._terms, like = read_file(rust, RESERVED), Terms(_MOST_TERMS), instances[0][0]
        floats = {
            name for launch, _ in instances for name, value in launch.args.items() if isinstance(value, float)
        }
        like = replace(
            like,
            args={n: float(v) if n in floats and isinstance(v, int) else v for n, v in like.args.items()},
        )
        self._arguments = Arguments(self._terms, like, {}, [each.name for each in parameters if each.int64])
        self._constants = [each.name for each in parameters if each.constant]
        self._seen = [Valuation(values_of(launch, self._file.signature, arch)) for launch, arch in instances]
        self._excused = [Valuation(values_of(launch, self._file.signature, arch)) for launch, arch in excused]
        scalars = self._arguments.numbers.keys() - self._constants
        self._at_run_time = sum(
            term.symbols
            for name, term in self._arguments.variables.items()
            if name in scalars or any(part in name for part in _AT_RUN_TIME)
        )
        self._paths = [path for path in self._all_paths() if path.builder]
        self._solver, codes = Solver(self._terms), [code_of(RUST_NAMES[name]) for name in RECORD_TYPES]
        for array in self._arguments.arrays.values():
            self._solver.assume(self._terms.any(map(array.dtype.equals, codes)))

    def _all_paths(self) -> Iterator[SymbolicPlan]:
        pending: list[list[bool]] = [[]]
        for _ in range(_MOST_PATHS):
            forced, taken = pending.pop(), list[bool]()

            def choose(_: Formula, forced: list[bool] = forced, taken: list[bool] = taken) -> bool:
                if len(taken) >= len(forced):
                    pending.append([*taken, False])
                taken.append(len(taken) >= len(forced) or forced[len(taken)])
                return taken[-1]

            ranks = ranks_in(self._arguments, self._seen[0].values)
            run = LauncherRun(self._file, self._arguments, ranks, choose)
            builder = run.launch()
            yield SymbolicPlan(self._file.signature, self._arguments, run.decisions, builder, ranks)
            if not pending:
                return
        raise NoProof("the launcher has too many paths")

    def gaps(self, most: float, packs: Packing) -> Iterator[Gap]:
        for goal in self._goals():
            self._solver.allow(_STEPS_FOR_A_GOAL)
            is_met = any(value(goal.launches) for value in (*self._seen, *self._excused))
            if is_met or self._solver.is_impossible(goal.launches):
                continue
            gap = Gap(f"no instance covers {goal.what}", goal.rust_line)
            fitting = (self._checked(goal, values) for values in self._examples(goal))
            if most <= 0 or (value := next(filter(None, fitting), None)) is None:
                yield gap
                return
            self._seen.append(self._packed(goal, value, packs) if packs and goal.route is not None else value)
            launch, arch = self._launch(self._seen[-1].values)
            yield replace(gap, launch=launch, arch=arch)
            most -= 1

    def _launch(self, values: Values) -> tuple[Launch, str]:
        return self._arguments.launch(values, self._file.signature), text_for(values["the architecture"])

    def _checked(self, goal: _Goal, values: Values) -> Valuation | None:
        """The values of the launch that these stand for, if it meets the goal and the launcher takes it."""
        if not Valuation(values)(goal.launches):
            return None
        launch, arch = self._launch(values)
        with contextlib.suppress(NoProof):
            value = Valuation(values_of(launch, self._file.signature, arch))
            if value(goal.launches) and plan_along(self._file, self._arguments, value.values).on(
                launch, arch
            ):
                return value
        return None

    def _on_route(self, goal: _Goal) -> list[Values]:
        return [each.values for each in self._seen if goal.route is None or each(goal.route)]

    def _packed(self, goal: _Goal, value: Valuation, packs: Packing) -> Valuation:
        """Compiling is dear, so the launch also gets other strides, and types and values that are missing."""

        def first_of(others: Iterable[Values]) -> Valuation:
            return next(filter(None, (self._checked(goal, each) for each in others)), value)

        for array in self._arguments.arrays:
            for axis in range(value.values[f"{array}.ndim"]):
                value = first_of(grown(value.values, array, axis))
        value = first_of([with_gaps(value.values)])
        constants = self._constants if packs == "all" else []
        for name in (*(f"{array}.dtype" for array in self._arguments.arrays), *constants):
            known = {each[name] for each in self._on_route(goal)}
            if value.values[name] in known and (len(known) == 1 or name not in self._constants):
                value = first_of(each for each in neighbours(value.values, name) if each[name] not in known)
        return value

    def _goals(self) -> Iterator[_Goal]:
        """Each test must go each way. A route is an entry and the sides taken at tests of run-time values."""
        sides: dict[PathChoice, list[Formula]] = {}
        routes: dict[tuple[Formula, tuple[PathChoice, ...]], list[SymbolicPlan]] = {}
        for path in self._paths:
            assert path.builder
            varying = tuple(each for each in path.decisions if each.test.symbols & self._at_run_time)
            routes.setdefault((path.builder.entry, varying), []).append(path)
            for decision in path.decisions:
                sides.setdefault(decision, []).append(path.admits)
        for decision, paths in sides.items():
            yield _Goal(
                f"the launches for which {decision}",
                self._terms.any(paths),
                decision.test.symbols,
                decision.line,
            )
        for (_, varying), plans in routes.items():
            where = f", where {' and '.join(map(str, varying))}" if varying else ""
            line, route = (
                varying[-1].line if varying else None,
                self._terms.any(each.admits for each in plans),
            )
            for goal in self._goals_along(plans):
                yield replace(goal, what=goal.what + where, rust_line=line, route=route)

    def _goals_along(self, paths: Sequence[SymbolicPlan]) -> Iterator[_Goal]:
        terms = self._terms
        yield _Goal("any launch", admitted := terms.any(path.admits for path in paths))
        for name in self._constants:
            yield from self._second_value(
                f"a second value of {name}", self._arguments.numbers[name], admitted
            )
        generics: dict[Formula, list[Formula]] = {}
        users: dict[SymbolicArray, list[SymbolicPlan]] = {}
        for path in paths:
            assert path.builder
            for term in (
                each.term for each in path.builder.generics if each.term.symbols & self._at_run_time
            ):
                generics.setdefault(term, []).append(path.admits)
            for array in (each.array for each in path.builder.tensors if each.array):
                users.setdefault(array, []).append(path)
        for term, admits in generics.items():
            yield from self._second_value(
                "a second value of a generic that a size gives", term, terms.any(admits)
            )
        for array, plans in users.items():
            used = terms.any(path.admits for path in plans)
            asked = None
            # Each gap's launch counts as seen, so this goes on until no type is left.
            while asked != (
                seen := {value(array.dtype) for value in (*self._seen, *self._excused) if value(used)}
            ):
                asked, known = seen, terms.any(map(array.dtype.equals, sorted(seen)))
                yield _Goal(f"another element type of {array.name}", used & ~known, array.dtype.symbols)
            for axis in range(max(path.ranks[array.name] for path in plans)):
                spread = (array.rank > axis) & (array.shape[axis] > 1) & (array.strides[axis] > 1)
                yield _Goal(
                    f"a stride other than 1 along axis {axis} of {array.name}",
                    used & spread,
                    array.strides[axis].symbols,
                )

    def _second_value(self, what: str, term: Formula, launches: Formula) -> Iterator[_Goal]:
        values = {value(term) for value in self._seen if value(launches)}
        rejected = {value(term) for value in self._excused if value(launches)} - values
        if len(values) == 1 and len(rejected) < _MOST_REJECTED_VALUES:
            known = (
                self._terms.of(float(n) if term.sort == "Float" else n) for n in sorted(values | rejected)
            )
            yield _Goal(what, launches & ~self._terms.any(map(term.equals, known)), term.symbols)

    def _examples(self, goal: _Goal) -> Iterator[Values]:
        """Likely ones first, and then the solver's. That knows nothing of floats, so some are tried on it."""
        variables, known = self._arguments.variables, self._on_route(goal)
        names = [name for name, term in variables.items() if term.symbols & goal.about]
        first = known[0] if known else self._seen[0].values
        moved = [with_kinds_of(each.values, first) for each in self._seen if each.values not in known]
        yield from moved
        for start in [*known, *moved][:_MOST_STARTS]:
            yield from (each for name in names for each in neighbours(start, name))
        if solved := self._solved(goal.launches, first):
            yield solved
            floats = (name for name, term in variables.items() if term.sort == "Float")
            yield from (each for name in floats for each in neighbours(solved, name))

    def _solved(self, launches: Formula, given: Values) -> Values | None:
        example = Example(self._solver, launches, integers := integers_of(self._arguments))
        if example.found is None:
            return None
        strides = [term for term in integers if ".strides[" in term.data]
        kinds = sorted(
            (t for t in integers if t not in strides),
            key=lambda t: (bool(t.symbols & self._at_run_time), t.data in self._constants),
        )
        as_given = {term.equals(given[term.data]): term for term in kinds}
        for term in map(as_given.__getitem__, example.wish_for_most(list(as_given))):
            near = [given[term.data] * 2, given[term.data] // 2, given[term.data] + 1]
            near = [code_of(arch) for arch in ("sm_90", "sm_100")] if term is self._arguments.arch else near
            example.wish(term.equals(number) for number in near)
        plan = plan_along(self._file, self._arguments, example.values(given))
        example.keep(array.rank for array in self._arguments.arrays.values())
        shrink_sizes(example, plan)
        lay_out(example, plan, given)
        return example.values(given)
