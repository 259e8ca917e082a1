"""Runs a port beyond its recorded launches, on the CPU: inputs that bite, and derived launches.

Only a wrong result or a hazard in the port counts against it. What the original rejects is dropped,
and what the port declines is listed.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.kernels.records import Launch
from workbench.toolchain.results import Problem
from workbench.verify.biting import biting_inputs, varied
from workbench.verify.cases import Budget, Finding
from workbench.verify.compiling import lower_plans
from workbench.verify.derived import Proposal, fewer_blocks, other_flags, other_scalars, other_sizes
from workbench.verify.report import LaunchReport
from workbench.verify.session import Session, Trial

_BUDGET = Budget(whole=60_000_000, sample=10_000_000, block=400_000_000)
_MOST_BITTEN = 4
_MOST_DERIVED = 12
# Beyond its cheapest launch, a kernel gets biting inputs while the work of one run of each stays under this.
_BITTEN_WORK = 30_000_000


def probe(session: Session, given: Sequence[Trial]) -> list[Trial]:
    """Stops at the first failure."""
    passed = [trial for trial in given if trial.report.verdict == "passed" and trial.profile]
    passed.sort(key=_work)
    done: list[Trial] = []
    for trial in _trials(session, passed, [trial.launch for trial in given]) if passed else ():
        done.append(trial)
        if trial.report.verdict == "failed":
            break
    return done


def _trials(session: Session, passed: Sequence[Trial], given: Sequence[Launch]) -> Iterator[Trial]:
    spent = itertools.accumulate(map(_work, passed[1:_MOST_BITTEN]))
    for base in passed[: 1 + sum(total <= _BITTEN_WORK for total in spent)]:
        yield from _bitten(session, base)
    bitten_ragged = False
    for trial in _derived(session, passed, given):
        yield trial
        # Padding shows only on a ragged size, and wrong padding often only on some data.
        if (
            not bitten_ragged
            and trial.report.verdict == "passed"
            and trial.report.derivation.startswith("extents")
        ):
            bitten_ragged = True
            yield from _bitten(session, trial) if _work(trial) <= _BITTEN_WORK else ()


def _bitten(session: Session, base: Trial) -> Iterator[Trial]:
    assert base.profile is not None
    for description, launch in biting_inputs(base.launch, base.profile.read, session.options.seed):
        derivation = " and ".join(filter(None, (base.report.derivation, description)))
        report = LaunchReport(base.report.index, "unchecked", derivation=derivation)
        trial = Trial(launch, report, base.original, base.port)
        if _counts(finding := session.ask_cpu(trial, _BUDGET)):
            session.take_finding(trial, finding)
            yield trial


def _derived(session: Session, passed: Sequence[Trial], given: Sequence[Launch]) -> Iterator[Trial]:
    base = _base(passed)
    assert base.profile is not None and base.port is not None
    start = varied(base.launch, base.profile.read)
    proposals = itertools.chain(
        fewer_blocks(start),
        other_scalars(start),
        other_flags(session.facts, start, given),
        other_sizes(session.facts, start),
    )
    sound = filter(None, (_first_sound(session, base, proposal) for proposal in proposals))
    trials = list(itertools.islice(sound, _MOST_DERIVED))
    if start.grid == (1, 1, 1) and (grown := [each for each in trials if max(each.launch.grid) > 1]):
        (fewer,) = fewer_blocks(grown[0].launch)
        fewer = replace(fewer, derivation=f"{grown[0].report.derivation} and {fewer.derivation}")
        trials += filter(None, [_first_sound(session, base, fewer)])
    if not trials:
        return
    # With the given launches alongside, the element types are those that cargo has built for already.
    launches = [*given, *(trial.launch for trial in trials)]
    plans = session.toolchain.build(session.rust, launches, session.silent_job).plans[len(given) :]
    own_grids = {base.port.grid}
    for trial, port in zip(trials, lower_plans(session, plans, session.archs[0]), strict=False):
        if isinstance(port, Problem):
            trial.conclude("unsupported", port.message)
            if port.verdict != "unsupported":
                message = (
                    f"with {trial.report.derivation}, the port does not compile or launch: {port.message}"
                )
                session.warn("lower", message, session.line_map.get(port.rust_line or 0))
            yield trial
            continue
        trial.port = port
        finding = session.ask_cpu(trial, _BUDGET)
        # A launcher may work out its own grid. It then owes nothing to a launch that is left half done.
        half_done = not base.profile.complete <= finding.profile.complete
        if _counts(finding) and not (half_done and port.grid != trial.launch.grid and port.grid in own_grids):
            own_grids.add(port.grid)
            session.take_finding(trial, finding)
            yield trial


def _base(passed: Sequence[Trial]) -> Trial:
    """The cheapest launch with several blocks, unless that costs far more than the cheapest of all."""
    affordable = [trial for trial in passed if _work(trial) <= max(_BITTEN_WORK // 4, _work(passed[0]))]
    return min(affordable, key=lambda trial: trial.launch.grid == (1, 1, 1))


def _first_sound(session: Session, base: Trial, proposal: Proposal) -> Trial | None:
    assert base.profile is not None
    if proposal.keeps_outputs and _work(base) > _BUDGET.whole:
        return None
    for launch in proposal.readings:
        report = LaunchReport(base.report.index, "unchecked", derivation=proposal.derivation)
        trial = Trial(replace(launch, origin=None), report)
        session.compile_original(trial)
        if trial.original is None:
            continue
        finding = session.ask_cpu(trial, _BUDGET, with_port=False)
        ran_cleanly = finding.verdict != "original-fails" and finding.profile.work > 0
        if ran_cleanly and (not proposal.keeps_outputs or base.profile.complete <= finding.profile.complete):
            return trial
    return None


def _counts(finding: Finding) -> bool:
    return finding.verdict in ("passed", "failed")


def _work(trial: Trial) -> int:
    return trial.profile.work if trial.profile else 0
