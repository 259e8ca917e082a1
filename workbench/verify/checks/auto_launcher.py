"""Judges `launch_auto`, which works out the grid and the constants by itself."""

import contextlib
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.model.launches import Argument, Launch
from workbench.model.reports import LaunchReport
from workbench.toolchain.results import Build, Plan, Problem
from workbench.verify.blame.lines import line_with
from workbench.verify.checks.compiling import take_port
from workbench.verify.cpu_cases import Budget, CpuAnswer
from workbench.verify.examination import Examination, Trial
from workbench.verify.search.domain import BUDGET, Domain
from workbench.verify.search.instances import starts_of
from workbench.verify.search.sizes import dimensions, tile_sizes

_DERIVATION = "the plan of launch_auto"
_ADVICE = "Let it return an Err for such sizes, as a condition in `requires` under the plan's [host] does"


def judge_auto(session: Examination, given: Sequence[Trial], build: Build) -> Iterator[Trial]:
    """A plan that equals the one of `launch` has been judged with it."""
    for base, plan, auto in zip(given, build.plans, build.auto_plans or (), strict=False):
        if base.report.verdict != "passed" or base.is_drawn or not isinstance(plan, Plan) or auto == plan:
            continue
        trial = Trial(base.launch, LaunchReport(base.report.index, "unchecked", derivation=_DERIVATION))
        if isinstance(auto, Problem) and auto.verdict == "unsupported":
            trial.conclude("unsupported", auto.message)
        else:
            take_port(session, trial, session.lower([auto], session.archs[0])[0])
        if isinstance(auto, Plan) and trial.port:
            trial.launch = _as_planned(session, base.launch, plan, auto)
            finding = _as_original(session, trial, Budget())
            if fault := _breakdown(trial, finding) or _unwritten(base, auto, finding):
                _fail(session, trial, fault)
            else:
                # Against the launch as it was given: the original is as wrong as the port on a wrong plan.
                trial.launch, trial.original = base.launch, base.original
                session.compare(trial)
        if trial.report.verdict == "failed":
            session.witness = base.launch
        yield trial


def judge_auto_on_other_sizes(domain: Domain) -> Iterator[Trial]:
    """No host launched these sizes, so the original is launched as `launch_auto` plans."""
    session = domain.session
    sound: list[tuple[Trial, Trial, Plan, bool]] = []
    for base, plan, auto in _other_sizes(domain):
        derivation = f"{base.report.derivation} and {_DERIVATION}"
        trial = Trial(base.launch, LaunchReport(base.report.index, "unchecked", derivation=derivation))
        if isinstance(auto, Problem):
            session.decline(trial, auto)
            yield trial
            continue
        planned = _as_planned(session, base.launch, plan, auto)
        # Only if `launch` makes the same plan of it is this the launch that `launch_auto` means.
        if is_known := domain.build([planned]).plans == (auto,):
            trial.launch = planned
        finding = _as_original(session, trial, BUDGET)
        if fault := _breakdown(trial, finding):
            if math.prod(trial.launch.grid) < math.prod(base.launch.grid):
                _warn(session, f"with {base.report.derivation}, {fault}. {_ADVICE}")
        elif fault := _unwritten(base, auto, finding):
            session.witness = base.launch
            yield _fail(session, trial, f"{fault}. {_ADVICE}")
            return
        else:
            sound.append((base, trial, auto, is_known))
    # Each may need a compilation of its own. The first is ragged, and the last has grown or shrunk.
    for base, trial, auto, is_known in sound[:1] + sound[1:][-1:]:
        yield from _compare_on_other_size(session, base, trial, auto, is_known)
        if session.has_failed:
            session.witness = base.launch
            return


def _other_sizes(domain: Domain) -> Iterator[tuple[Trial, Plan, Plan | Problem]]:
    """Launches with one size changed wherever it occurs, for which `launch_auto` has a plan of its own."""
    start = starts_of(domain)[0]
    tile = max(tile_sizes(start.launch).values(), default=0)
    found = dimensions(start.launch, domain.recorded, domain.chooser("auto"), apart=False)[:3]
    changes = [each.at(each.size - 3) for each in found if each.size > 4]
    changes += [each.at(tile + 1) for each in found[:1] if tile > 1]
    changes += [each.at(each.size + max(2 * each.size, tile)) for each in found]
    groups = [domain.readings(start, [change]) for change in changes]
    build = domain.build([launch for group in groups for launch in group], with_auto=True)
    answers = zip(build.plans, build.auto_plans or (), strict=False)
    for group in groups:
        planned = [
            (launch, plan, auto)
            for launch, (plan, auto) in zip(group, answers, strict=False)
            if isinstance(plan, Plan)
        ]
        if planned and planned[0][1] != planned[0][2]:
            for base in itertools.islice(domain.sound(start, [each[:2] for each in planned]), 1):
                _, plan, auto = next(each for each in planned if each[0] is base.launch)
                if auto != plan and base.work <= BUDGET.whole:
                    yield base, plan, auto


def _compare_on_other_size(
    session: Examination, base: Trial, trial: Trial, auto: Plan, is_known: bool
) -> Iterator[Trial]:
    (port,) = session.lower([auto], session.archs[0])
    if isinstance(port, Problem):
        session.decline(trial, port)
        yield trial
        return
    trial.port = port
    if is_known or (finding := session.ask_cpu(trial, BUDGET)).verdict != "failed":
        yield from session.compare_derived(trial, BUDGET)
    elif fault := _unwritten(base, auto, session.ask_cpu(replace(trial, original=port), BUDGET, False)):
        yield _fail(session, trial, f"{fault}. {_ADVICE}")
    else:
        # Partial sums, for one, rightly change with the grid.
        _warn(session, f"with {trial.report.derivation}, results differ from `launch`'s: {finding.message}")


def _warn(session: Examination, message: str) -> None:
    session.warn("cpu", f"Rust line {_line(session)}: {message}")


def _fail(session: Examination, trial: Trial, message: str) -> Trial:
    session.take_problem(trial, "cpu", Problem("failed", message, _line(session)))
    return trial


def _as_original(session: Examination, trial: Trial, budget: Budget) -> CpuAnswer | None:
    """None if the original does not compile for the trial's launch."""
    session.compile_original(trial)
    return session.ask_cpu(trial, budget, with_port=False) if trial.original else None


def _breakdown(trial: Trial, finding: CpuAnswer | None) -> str | None:
    if finding and finding.verdict != "original-fails":
        return None
    why = finding.message if finding else trial.report.message
    return f"launch_auto plans a launch on which the original fails too: {why.removesuffix('.')}"


def _unwritten(base: Trial, auto: Plan, finding: CpuAnswer | None) -> str | None:
    if not (finding and base.profile and finding.profile.work) or finding.sampled or base.report.sampled:
        return None
    left = base.profile.complete - finding.profile.complete
    return (
        f"launch_auto plans the grid {auto.grid}, which leaves part of {min(left)} unwritten"
        if left
        else None
    )


def _line(session: Examination) -> int | None:
    return line_with("fn launch_auto", session.rust)


def _as_planned(session: Examination, launch: Launch, plan: Plan, auto: Plan) -> Launch:
    """The Python launch that has the grid and the values of `auto`, where `plan` is that of `launch`."""
    if plan.grid != launch.grid:
        # A safe port's grid need not be the original's. The recorded launch then stands for the whole work.
        return launch
    changed = {_plain(name): text for name, text in auto.named.items() if plan.named.get(name) != text}
    # What `launch_auto` is given, it must pass on as it is.
    signature = session.tools.outline(session.rust)["launchers"]["launch_auto"]
    for parameter in signature["parameters"]:
        changed.pop(_plain(parameter["name"]), None)
    arguments: dict[str, Argument] = dict(launch.args)
    for name, value in launch.args.items():
        if isinstance(value, int | float) and (text := changed.get(_plain(name))):
            with contextlib.suppress(ValueError):
                arguments[name] = type(value)(json.loads(text.lower()))
    return replace(launch, grid=auto.grid, args=arguments)


def _plain(name: str) -> str:
    return name.removeprefix("r#").strip("_").lower()
