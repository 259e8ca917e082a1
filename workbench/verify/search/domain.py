"""Finds launches that the launcher accepts and the original runs cleanly, and runs the port on them."""

import itertools
import math
import random
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from workbench.base.errors import Place
from workbench.model.launches import Launch
from workbench.model.programs import Program, Scalar
from workbench.model.reports import LaunchReport
from workbench.runner.numbers.seeded_data import named_arrays, span
from workbench.toolchain.results import Build, Plan, Problem
from workbench.verify.cpu_cases import Aim, Budget, CpuAnswer, Profile
from workbench.verify.examination import Examination, Trial
from workbench.verify.render import describe_change
from workbench.verify.search.changes import Change, array_key, class_of, instance_key, with_arrays
from workbench.verify.search.flags import flags_of
from workbench.verify.search.layouts import spread
from workbench.verify.search.sizes import GridGuesses
from workbench.verify.search.typings import expected_types

BUDGET = Budget(whole=30_000_000, sample=6_000_000, block=400_000_000)
_MOST_READINGS = 8
_MOST_RUNS, _MOST_COMPILATIONS = 6, 2
# A block of a draw may take so many times as long as one of a cheap given launch.
_LONGER_BLOCK = 6
_COMPILATIONS_FOR_A_PACK, _WORK_FOR_A_PACK = 12, 300_000_000
_LARGEST_SPAN = 1 << 34

# A launch with the launcher's answer.
Planned = tuple[Launch, Plan | Problem]


class Domain:
    """The launches around the `given` ones that passed. `tried` gathers those that the report lists."""

    def __init__(self, session: Examination, given: Sequence[Trial]) -> None:
        self.session, self.given = session, given
        self.recorded = [trial.launch for trial in given]
        self.tried: list[Trial] = []
        self.flags = flags_of(session.facts, self.recorded[0])
        self.constants = [each.name for each in session.facts.parameters if each.constant]
        self._tools, self._work = replace(session.tools, job=session.silent_job), 0
        cheap = [each for each in given if each.work <= max(BUDGET.whole, min(each.work for each in given))]
        longest = _LONGER_BLOCK * max(each.work // math.prod(each.launch.grid) for each in cheap)
        self.budget = replace(BUDGET, block=min(max(longest, 2 * BUDGET.whole), BUDGET.block))
        # The original is undefined there by the book, but whoever gave the launches counts on it.
        self._tainted = frozenset[str]().union(*(profile_of(each).tainted for each in given))
        self._strays = frozenset[Place | None]().union(*(profile_of(each).strays for each in given))
        self._grids: dict[int, GridGuesses] = {}
        self._compiled = {self.key(launch) for launch in self.recorded}
        self._ports: dict[Hashable, Program] = {}
        self._calls = self._tools.calls(session.rust, session.given, expected_types(session))

    def key(self, launch: Launch) -> Hashable:
        return instance_key(self.session.facts, launch)

    def chooser(self, purpose: object) -> random.Random:
        return random.Random(f"{self.session.options.seed} {purpose}")

    def build(self, launches: Sequence[Launch], with_auto: bool = False) -> Build:
        build = self._tools.build(self.session.rust, launches, calls=self._calls, with_auto=with_auto)
        if build.ok:
            return build
        self._calls = self._tools.calls(self.session.rust, self.session.given)
        refusal = Problem("unsupported", "the launcher cannot be called with these element types")
        return replace(build, plans=(refusal,) * len(launches))

    def readings(self, parent: Trial, changes: Sequence[Change]) -> list[Launch]:
        """Of several changes at once, the likeliest reading and some mixtures of others."""
        start, chooser = parent.launch, self.chooser(len(changes))

        def mixture(doubt: float) -> Launch:
            launch = start
            for change in changes:
                skipped = sum(1 for _ in itertools.takewhile(lambda _: chooser.random() < doubt, range(4)))
                *_, launch = launch, *itertools.islice(change.readings(launch), skipped + 1)
            return launch

        mixtures = (mixture(0.4 * bool(number)) for number in range(_MOST_READINGS))
        launches = (
            itertools.islice(changes[0].readings(start), _MOST_READINGS) if len(changes) == 1 else mixtures
        )
        grids = self.grids(parent)
        found = (each for launch in launches if launch != start for each in grids.following(start, launch))
        return list({repr(each): each for each in found if _is_expressible(each)}.values())

    def grids(self, trial: Trial) -> GridGuesses:
        if (index := trial.report.index) not in self._grids:
            base = self.base_of(trial)
            self._grids[index] = GridGuesses(base.launch, self.recorded, profile_of(base).written)
        return self._grids[index]

    def base_of(self, trial: Trial) -> Trial:
        return next((each for each in self.given if each.report.index == trial.report.index), self.given[0])

    def planned(self, groups: Sequence[Sequence[Launch]]) -> list[list[Planned]]:
        """One question to the launcher for all of them."""
        launches = [launch for group in groups for launch in group]
        plans = iter(self.build(launches).plans if launches else ())
        return [[(launch, next(plans)) for launch in group] for group in groups]

    def changed(
        self,
        parent: Trial,
        changes: Sequence[Change],
        must_lower: bool = False,
        reaching: frozenset[Place] = frozenset(),
    ) -> Trial:
        """Makes as many of the changes as an effort allows. Those that fail together are tried apart."""
        compilations, work = len(self._compiled) + _COMPILATIONS_FOR_A_PACK, self._work + _WORK_FOR_A_PACK
        start, packs = parent, [changes] if changes else []
        while packs and len(self._compiled) < compilations and self._work < work:
            pack = packs.pop()
            (planned,) = self.planned([self.readings(parent, pack)])
            sound = self.sound(
                parent, planned, all(change.may_leave for change in pack), is_pack=len(pack) > 1
            )
            # One change that leaves nothing to compute would hide the others.
            lively = (
                each
                for each in sound
                if len(changes) == 1 or profile_of(each).lively >= profile_of(start).lively
                if reaching <= profile_of(each).reached
            )
            trial = next(itertools.filterfalse(self._leaves_an_axis, lively), None)
            if trial and (not must_lower or self.take_port(trial)):
                parent = trial
            elif half := len(pack) // 2:
                packs += [pack[half:], pack[:half]]
        return parent

    def sound(
        self, parent: Trial, planned: Sequence[Planned], may_leave: bool = False, is_pack: bool = False
    ) -> Iterator[Trial]:
        """Those among the first few accepted readings that the original runs cleanly."""
        before, start = profile_of(parent), len(self._compiled)
        accepted = [each for each in planned if isinstance(each[1], Plan) or each[1].verdict != "unsupported"]
        if planned and not (accepted or is_pack):
            self._list_refusal(self.trial(parent, *planned[0]))
        for launch, plan in accepted[:_MOST_RUNS]:
            if (
                self.key(launch) not in self._compiled
                and len(self._compiled) > start + _MOST_COMPILATIONS - is_pack
            ):
                continue
            trial = self.trial(parent, launch, plan)
            if (now := self.run_original(trial)) is None:
                if trial.profile and not trial.work:
                    # It was stopped, as the other readings would be.
                    return
                continue
            is_whole = not before.complete & now.partial and bool(now.complete | now.partial)
            trial.partial = parent.partial or not is_whole
            # Other flags mean other code, which may count on a tile outside its array as the given code does.
            is_other_code = (
                may_leave
                and trial.original
                and parent.original
                and trial.original.bytecode != parent.original.bytecode
            )
            is_defined = now.tainted <= self._tainted and (
                is_other_code or now.strays <= self._strays | before.strays
            )
            if is_defined and (may_leave or (is_whole and now.lively >= before.lively)):
                yield trial

    def trial(self, parent: Trial, launch: Launch, plan: Plan | Problem | None, contents: str = "") -> Trial:
        contents = contents or parent.contents
        words = describe_change(self.base_of(parent).launch, launch, contents)
        report = LaunchReport(parent.report.index, "unchecked", derivation=words)
        return Trial(launch, report, plan=plan, partial=parent.partial, contents=contents)

    def run_original(self, trial: Trial) -> Profile | None:
        """None unless the original compiles and ends without a hazard."""
        self._compiled.add(self.key(trial.launch))
        self.session.compile_original(trial)
        if trial.original is None:
            return None
        finding = self.session.ask_cpu(trial, self.budget, with_port=False)
        trial.profile = finding.profile
        self._work += cost_of(trial) or self.budget.block
        return finding.profile if finding.verdict != "original-fails" and trial.work else None

    def is_defined_on(self, trial: Trial) -> bool:
        """Whether the original runs cleanly, with no more undefined parts than on the given launches."""
        now = self.run_original(trial)
        return now is not None and now.tainted <= self._tainted and now.strays <= self._strays

    def is_lowered(self, launch: Launch, plan: Plan | Problem) -> bool:
        return isinstance(plan, Problem) or self._port_key(launch, plan) in self._ports

    def take_port(self, trial: Trial, port: Program | Problem | None = None) -> bool:
        """Gives the trial this port, or else its own. Within an instance, the bytecode is the same."""
        plan, arch = trial.plan, self.session.archs[0]
        assert plan is not None
        plan = plan.by_arch.get(arch, plan) if isinstance(plan, Plan) else plan
        if (
            port is None
            and isinstance(plan, Plan)
            and (known := self._ports.get(self._port_key(trial.launch, plan)))
        ):
            port = replace(known, grid=plan.grid, arguments=plan.arguments)
        port = port or self.session.lower([plan], arch)[0]
        if isinstance(port, Problem):
            self._list_refusal(replace(trial, plan=port))
            return False
        assert isinstance(plan, Plan)
        trial.port = self._ports[self._port_key(trial.launch, plan)] = port
        return True

    def answer(self, trial: Trial, aim: Aim | None = None, budget: Budget | None = None) -> CpuAnswer | None:
        """What the CPU finds, if the port owes this launch anything. Nothing is reported yet."""
        if not (trial.port or self.take_port(trial)):
            return None
        finding = self.session.ask_cpu(trial, budget or self.budget, aim=aim)
        if finding.verdict == "failed" and self._is_excused(trial, finding):
            return None
        return finding if finding.verdict in ("passed", "failed") else None

    def _is_excused(self, trial: Trial, finding: CpuAnswer) -> bool:
        session, launch, base = self.session, trial.launch, self.base_of(trial)
        assert trial.port and trial.plan
        # Some of the compiler's conditions depend on the very sizes, which the shared bytecode does not show.
        if isinstance(session.lower([trial.plan], session.archs[0])[0], Problem):
            return True
        if not finding.profile.tainted <= self._tainted:
            return True
        if trial.port.grid != launch.grid and self._has_its_own_grid(trial):
            # A launcher may work out its own grid. It then does the work that too few blocks leave undone.
            if trial.partial or profile_of(base).complete & finding.profile.partial:
                return True
            x, y, z = launch.grid
            for grid in ((2 * x, y, z), (x, 2 * y, z), (x, y, 2 * z), trial.port.grid):
                roomier = replace(trial, launch=replace(launch, grid=grid))
                session.compile_original(roomier)
                if (
                    math.prod(grid) > math.prod(launch.grid)
                    and session.ask_cpu(roomier, self.budget, aim=_at_mismatch(launch, finding)).verdict
                    == "passed"
                ):
                    return True
        return self._leaves_an_axis(trial)

    def _has_its_own_grid(self, trial: Trial) -> bool:
        """Whether the launcher plans the same blocks when it is asked for others."""
        assert trial.port
        x, y, z = trial.launch.grid
        plans = self.build(
            [replace(trial.launch, grid=(2 * x, 2 * y, 2 * z)), replace(trial.launch, grid=(2 * x, y, z))]
        ).plans
        return any(isinstance(plan, Plan) and plan.grid == trial.port.grid for plan in plans)

    def _leaves_an_axis(self, trial: Trial) -> bool:
        """Unchecked, an index beyond its axis is undefined, but is a hazard only if it meets no next row."""
        is_unchecked = any("check_bounds" in each.source for each in self.session.facts.functions.values())
        return is_unchecked and not self._runs_spread(trial) and self._runs_spread(self.base_of(trial))

    def _runs_spread(self, trial: Trial) -> bool:
        launch = with_arrays(trial.launch, lambda _, spec: spread(spec, 0))
        return not _is_expressible(launch) or bool(self.run_original(self.trial(trial, launch, None)))

    def _list_refusal(self, trial: Trial) -> None:
        assert isinstance(trial.plan, Problem)
        if all(each.plan != trial.plan for each in self.tried):
            self.session.decline(trial, trial.plan)
            self.tried.append(trial)

    def _port_key(self, launch: Launch, plan: Plan) -> Hashable:
        plan = other if isinstance(other := plan.by_arch.get(self.session.archs[0]), Plan) else plan
        numbers = (each.value for each in plan.arguments if isinstance(each, Scalar))
        classes = tuple(class_of(number) for number in numbers if type(number) is int)
        arrays = [array_key(spec) for spec in named_arrays(launch).values()]
        return *arrays, plan.entry, plan.generics, repr(plan.hints), classes


def cost_of(trial: Trial) -> int:
    """About how much work one run of it takes, which for a large launch is that of a sample."""
    if trial.work <= BUDGET.whole:
        return trial.work
    return max(2 * BUDGET.sample, min(3 * trial.work // math.prod(trial.launch.grid), trial.work))


def profile_of(trial: Trial) -> Profile:
    assert trial.profile is not None
    return trial.profile


def _at_mismatch(launch: Launch, finding: CpuAnswer) -> Aim | None:
    """Another sample would miss the few elements that are wrong, and so excuse them."""
    if (mismatch := finding.mismatch) is None or (spec := named_arrays(launch).get(mismatch.array)) is None:
        return None
    offset = sum(index * stride for index, stride in zip(mismatch.worst, spec.strides, strict=False))
    return Aim(element=(mismatch.array, offset))


def _is_expressible(launch: Launch) -> bool:
    arrays = named_arrays(launch).values()
    return all(max(span(spec)[1], math.prod(spec.shape)) <= _LARGEST_SPAN for spec in arrays)
