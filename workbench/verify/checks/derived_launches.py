"""Runs a port beyond its recorded launches, on the CPU: inputs that bite, and derived launches.

Only a wrong result or a hazard in the port counts against it. What the original rejects is dropped,
and what the port declines is listed.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.model.reports import LaunchReport
from workbench.toolchain.results import Build, Problem
from workbench.verify.array_contents import biting_inputs
from workbench.verify.checks.auto_launcher import judge_auto_on_other_sizes
from workbench.verify.checks.compiling import lowering_ahead
from workbench.verify.derived.selection import BUDGET, CHEAP_WORK, choose_launches
from workbench.verify.examination import Examination, Trial

_MOST_BITTEN = 4


def probe(session: Examination, given: Sequence[Trial]) -> list[Trial]:
    """Stops at the first failure."""
    passed = sorted(
        (trial for trial in given if trial.report.verdict == "passed"), key=lambda trial: trial.work
    )
    if not passed:
        return []
    recorded = [trial.launch for trial in given]
    trials = choose_launches(session, passed, recorded)
    build_for = functools.partial(_build_beside, session, recorded)
    done: list[Trial] = []
    with lowering_ahead(session, build_for([trial.launch for trial in trials]).plans) as ports:
        for trial in itertools.chain(
            _bite_cheapest(session, passed),
            _derived(session, passed, trials, ports),
            judge_auto_on_other_sizes(session, trials, build_for),
        ):
            done.append(trial)
            if trial.report.verdict == "failed":
                break
    return done


def _build_beside(session: Examination, given: Sequence[Launch], launches: Sequence[Launch]) -> Build:
    """The plans for `launches`. With the given ones alongside, cargo has built for their types already."""
    build = session.toolchain.build(session.rust, [*given, *launches], session.silent_job)
    auto_plans = build.auto_plans and build.auto_plans[len(given) :]
    return replace(build, plans=build.plans[len(given) :], auto_plans=auto_plans)


def _bite_cheapest(session: Examination, trials: Sequence[Trial]) -> Iterator[Trial]:
    """The first always, and those after it while one run of each adds up to little."""
    spent = itertools.accumulate(trial.work for trial in trials[1:_MOST_BITTEN])
    for base in trials[: 1 + sum(total <= CHEAP_WORK for total in spent)]:
        assert base.profile is not None
        for description, launch in biting_inputs(base.launch, base.profile.read, session.options.seed):
            derivation = " and ".join(filter(None, (base.report.derivation, description)))
            report = LaunchReport(base.report.index, "unchecked", derivation=derivation)
            yield from session.compare_derived(Trial(launch, report, base.original, base.port), BUDGET)


def _derived(
    session: Examination, passed: Sequence[Trial], trials: Sequence[Trial], ports: Iterable[Program | Problem]
) -> Iterator[Trial]:
    recorded_grids = {trial.report.index: trial.port.grid for trial in passed if trial.port}
    for trial, port in zip(trials, ports, strict=False):
        if isinstance(port, Problem):
            session.decline(trial, port)
            yield trial
            continue
        # A launcher may work out its own grid. It then owes nothing to a launch that is left half done.
        twins = [each.port.grid for each in trials if each.port and each.launch.args == trial.launch.args]
        own_grid = twins[0] if twins else recorded_grids.get(trial.report.index)
        if not (trial.partial and port.grid == own_grid != trial.launch.grid):
            trial.port = port
            yield from session.compare_derived(trial, BUDGET)
    # Padding shows only on a ragged size, and wrong padding often only on some data.
    passing = [trial for trial in trials if trial.report.verdict == "passed" and trial.work <= CHEAP_WORK]
    ragged = [trial for trial in passing if "ragged" in trial.report.derivation]
    yield from _bite_cheapest(
        session, list({id(trial): trial for trial in ragged[:1] + ragged[-1:]}.values())
    )
