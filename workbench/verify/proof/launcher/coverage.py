"""Says what a launcher admits that none of the proved instances covers."""

import itertools
import math
from collections.abc import Iterator, Sequence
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
from workbench.verify.proof.launcher.examples import Example, integers_of, shrink
from workbench.verify.proof.launcher.plans import SymbolicPlan, plan_along, ranks_in
from workbench.verify.proof.launcher.running import LauncherRun, PathChoice
from workbench.verify.proof.launcher.rust_file import read_file
from workbench.verify.proof.launcher.support import RESERVED
from workbench.verify.proof.results import Gap, NoProof
from workbench.verify.proof.symbolic.evaluating import Valuation, Values
from workbench.verify.proof.symbolic.solver import Solver
from workbench.verify.proof.symbolic.terms import Formula, Terms

_MOST_PATHS = 512
_MOST_TERMS = 3_000_000
_STEPS_FOR_A_GOAL = 4_000_000
_AT_RUN_TIME = ("grid[", ".shape[", ".strides[", ".offset")
_MOST_REJECTED_VALUES = 3

_Instances = Sequence[tuple[Launch, str]]


@dataclass(frozen=True, eq=False)
class _Goal:
    """Launches of which an instance is needed, if the launcher admits any."""

    what: str
    launches: Formula
    rust_line: int | None = None


def gaps(
    rust: str,
    parameters: Sequence[Parameter],
    instances: _Instances,
    excused: _Instances = (),
    most: float = math.inf,
) -> list[Gap]:
    """Each instance is a launch and an architecture; the launches of gaps are kept close to the first.

    With no gap they cover each path and element type, strides other than 1, and two values of each constant.
    Where an `excused` launch stands, the compilers take none. Only `most` gaps get a launch.
    """
    try:
        return list(_Coverage(rust, parameters, instances, excused).gaps(most))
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

    def gaps(self, most: float) -> Iterator[Gap]:
        for goal in self._goals():
            self._solver.allow(_STEPS_FOR_A_GOAL)
            if any(
                value(goal.launches) for value in (*self._seen, *self._excused)
            ) or self._solver.is_impossible(goal.launches):
                continue
            gap = Gap(f"no instance covers {goal.what}", goal.rust_line)
            if most > 0 and (values := self._example(goal.launches)) is not None:
                launch, arch = (
                    self._arguments.launch(values, self._file.signature),
                    text_for(values["the architecture"]),
                )
                value = Valuation(values_of(launch, self._file.signature, arch))
                if value(goal.launches) and plan_along(self._file, self._arguments, value.values).on(
                    launch, arch
                ):
                    gap = replace(gap, launch=launch, arch=arch)
                    self._seen.append(value)
            yield gap
            if gap.launch is None:
                return
            most -= 1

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
            yield _Goal(f"the launches for which {decision}", self._terms.any(paths), decision.line)
        for (_, varying), plans in routes.items():
            where = f", where {' and '.join(map(str, varying))}" if varying else ""
            for goal in self._goals_along(plans):
                yield _Goal(goal.what + where, goal.launches, varying[-1].line if varying else None)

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
                yield _Goal(f"another element type of {array.name}", used & ~known)
            for axis in range(max(path.ranks[array.name] for path in plans)):
                spread = (array.rank > axis) & (array.shape[axis] > 1) & (array.strides[axis] > 1)
                yield _Goal(f"a stride other than 1 along axis {axis} of {array.name}", used & spread)

    def _second_value(self, what: str, term: Formula, launches: Formula) -> Iterator[_Goal]:
        values = {value(term) for value in self._seen if value(launches)}
        rejected = {value(term) for value in self._excused if value(launches)} - values
        if len(values) == 1 and len(rejected) < _MOST_REJECTED_VALUES:
            known = (
                self._terms.of(float(n) if term.sort == "Float" else n) for n in sorted(values | rejected)
            )
            yield _Goal(what, launches & ~self._terms.any(map(term.equals, known)))

    def _example(self, launches: Formula) -> Values | None:
        """The solver knows nothing of floats, so some are tried: on the first launch, and then on its own."""
        floats = [name for name, term in self._arguments.variables.items() if term.sort == "Float"]

        def with_floats(values: Values) -> Iterator[Values]:
            tried = (
                {**values, name: n}
                for name in floats
                for n in (values[name] * 0.5 + 0.25, 0.0, 1.0, 2.0, -1.0)
            )
            return (each for each in itertools.chain([values], tried) if Valuation(each)(launches))

        if found := next(with_floats(self._seen[0].values), None):
            return found
        return next(with_floats(solved), None) if (solved := self._solved(launches)) else None

    def _solved(self, launches: Formula) -> Values | None:
        given = self._seen[0].values
        example = Example(self._solver, launches, integers := integers_of(self._arguments))
        if example.found is None:
            return None
        strides = [term for term in integers if ".strides[" in term.data]
        kinds = sorted(
            (t for t in integers if t not in strides),
            key=lambda t: (bool(t.symbols & self._at_run_time), t.data in self._constants),
        )
        for term in example.keep_most(kinds, given):
            near = [given[term.data] * 2, given[term.data] // 2, given[term.data] + 1]
            near = [code_of(arch) for arch in ("sm_90", "sm_100")] if term is self._arguments.arch else near
            example.wish(term.equals(number) for number in near)
        plan = plan_along(self._file, self._arguments, example.values(given))
        example.keep(array.rank for array in self._arguments.arrays.values())
        shrink(example, plan, given=given)
        return example.values(given)
