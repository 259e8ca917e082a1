"""Runs a port beyond its recorded launches, on the CPU: inputs that bite, and derived launches.

Only a wrong result or a hazard in the port counts against it. What the original rejects is dropped,
and what the port declines is listed.
"""

import itertools
from collections.abc import Iterator, Sequence

from workbench.kernels.records import Launch
from workbench.toolchain.results import Problem
from workbench.verify.biting import biting_inputs
from workbench.verify.choosing import BUDGET, CHEAP_WORK, choose_launches
from workbench.verify.compiling import lower_plans
from workbench.verify.report import LaunchReport
from workbench.verify.session import Session, Trial

_MOST_BITTEN = 4


def probe(session: Session, given: Sequence[Trial]) -> list[Trial]:
    """Stops at the first failure."""
    passed = sorted(
        (trial for trial in given if trial.report.verdict == "passed"), key=lambda trial: trial.work
    )
    if not passed:
        return []
    derived = _derived(session, passed, [trial.launch for trial in given])
    done: list[Trial] = []
    for trial in itertools.chain(_bite_cheapest(session, passed), derived):
        done.append(trial)
        if trial.report.verdict == "failed":
            break
    return done


def _bite_cheapest(session: Session, trials: Sequence[Trial]) -> Iterator[Trial]:
    """The first always, and those after it while one run of each adds up to little."""
    spent = itertools.accumulate(trial.work for trial in trials[1:_MOST_BITTEN])
    for base in trials[: 1 + sum(total <= CHEAP_WORK for total in spent)]:
        assert base.profile is not None
        for description, launch in biting_inputs(base.launch, base.profile.read, session.options.seed):
            derivation = " and ".join(filter(None, (base.report.derivation, description)))
            report = LaunchReport(base.report.index, "unchecked", derivation=derivation)
            yield from _compare(session, Trial(launch, report, base.original, base.port))


def _derived(session: Session, passed: Sequence[Trial], given: Sequence[Launch]) -> Iterator[Trial]:
    trials = choose_launches(session, passed, given)
    if not trials:
        return
    # With the given launches alongside, the element types are those that cargo has built for already.
    launches = [*given, *(trial.launch for trial in trials)]
    plans = session.toolchain.build(session.rust, launches, session.silent_job).plans[len(given) :]
    ports = lower_plans(session, plans, session.archs[0])
    recorded_grids = {trial.report.index: trial.port.grid for trial in passed if trial.port}
    for trial, port in zip(trials, ports, strict=False):
        if isinstance(port, Problem):
            trial.conclude("unsupported", port.message)
            if port.verdict != "unsupported":
                message = (
                    f"with {trial.report.derivation}, the port does not compile or launch: {port.message}"
                )
                session.warn("lower", message, session.line_map.get(port.rust_line or 0))
            yield trial
            continue
        # A launcher may work out its own grid. It then owes nothing to a launch that is left half done.
        twins = [each.port.grid for each in trials if each.port and each.launch.args == trial.launch.args]
        own_grid = twins[0] if twins else recorded_grids.get(trial.report.index)
        if not (trial.partial and port.grid == own_grid != trial.launch.grid):
            trial.port = port
            yield from _compare(session, trial)
    # Padding shows only on a ragged size, and wrong padding often only on some data.
    passing = [trial for trial in trials if trial.report.verdict == "passed" and trial.work <= CHEAP_WORK]
    ragged = [trial for trial in passing if "ragged" in trial.report.derivation]
    yield from _bite_cheapest(
        session, list({id(trial): trial for trial in ragged[:1] + ragged[-1:]}.values())
    )


def _compare(session: Session, trial: Trial) -> Iterator[Trial]:
    finding = session.ask_cpu(trial, BUDGET)
    if finding.verdict in ("passed", "failed"):
        session.take_finding(trial, finding)
        yield trial
