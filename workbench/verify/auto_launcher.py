"""Judges `launch_auto`, which works out the grid and the constants by itself."""

import contextlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from workbench.kernels.records import Argument, Launch
from workbench.toolchain.results import Build, Plan, Problem
from workbench.verify.blame import line_with
from workbench.verify.cases import Budget
from workbench.verify.choosing import BUDGET
from workbench.verify.compiling import lower_plans, take_port
from workbench.verify.report import LaunchReport
from workbench.verify.session import Session, Trial

_DERIVATION = "the plan of launch_auto"


def judge_auto(session: Session, given: Sequence[Trial], build: Build) -> Iterator[Trial]:
    """A plan that equals the one of `launch` has been judged with it."""
    for base, plan, auto in zip(given, build.plans, build.auto_plans or (), strict=False):
        if base.report.verdict != "passed" or not isinstance(plan, Plan) or auto == plan:
            continue
        trial = Trial(base.launch, LaunchReport(base.report.index, "unchecked", derivation=_DERIVATION))
        if isinstance(auto, Problem) and auto.verdict == "unsupported":
            trial.conclude("unsupported", auto.message)
        else:
            take_port(session, trial, lower_plans(session, [auto], session.archs[0])[0])
        if isinstance(auto, Plan) and trial.port:
            trial.launch = _as_planned(session, base.launch, plan, auto)
            if fault := _unsound(session, base, trial, Budget()):
                session.take_problem(trial, "cpu", Problem("failed", fault, _line(session)))
            else:
                session.compare(trial)
        yield trial


def judge_auto_on_other_sizes(
    session: Session, derived: Sequence[Trial], build_for: Callable[[Sequence[Launch]], Build]
) -> Iterator[Trial]:
    """The host code may rule out a size on which the original goes wrong too, so too few blocks only warn."""
    bases = [trial for trial in derived if trial.resized and trial.report.verdict == "passed"]
    build = build_for([base.launch for base in bases])
    sound: list[tuple[Trial, Plan, bool]] = []
    for base, plan, auto in zip(bases, build.plans, build.auto_plans or (), strict=False):
        if not isinstance(plan, Plan) or auto == plan:
            continue
        derivation = f"{base.report.derivation} and {_DERIVATION}"
        trial = Trial(base.launch, LaunchReport(base.report.index, "unchecked", derivation=derivation))
        if isinstance(auto, Problem):
            session.decline(trial, auto)
            yield trial
            continue
        planned = _as_planned(session, base.launch, plan, auto)
        # Only if `launch` makes the same plan of it is this the launch that `launch_auto` means.
        if is_known := build_for([planned]).plans == (auto,):
            trial.launch = planned
        if not (fault := _unsound(session, base, trial, BUDGET)):
            sound.append((trial, auto, is_known))
        elif math.prod(trial.launch.grid) < math.prod(base.launch.grid):
            _warn(session, f"with {base.report.derivation}, {fault}. Let it return an Err for such sizes")
    # Each may need a compilation of its own. The first is ragged, and the last has grown or shrunk.
    for trial, auto, is_known in sound[:1] + sound[1:][-1:]:
        yield from _compare_on_other_size(session, trial, auto, is_known)


def _compare_on_other_size(session: Session, trial: Trial, auto: Plan, is_known: bool) -> Iterator[Trial]:
    (port,) = lower_plans(session, [auto], session.archs[0])
    if isinstance(port, Problem):
        session.decline(trial, port)
        yield trial
        return
    trial.port = port
    if not is_known and (finding := session.ask_cpu(trial, BUDGET)).verdict == "failed":
        # Partial sums, for one, rightly change with the grid.
        _warn(session, f"with {trial.report.derivation}, results differ from `launch`'s: {finding.message}")
    else:
        yield from session.compare_derived(trial, BUDGET)


def _warn(session: Session, message: str) -> None:
    session.warn("cpu", f"Rust line {_line(session)}: {message}")


def _unsound(session: Session, base: Trial, trial: Trial, budget: Budget) -> str | None:
    """What goes wrong when the original is launched as `launch_auto` plans."""
    session.compile_original(trial)
    finding = session.ask_cpu(trial, budget, with_port=False) if trial.original else None
    if finding is None or finding.verdict == "original-fails":
        why = finding.message if finding else trial.report.message
        return f"launch_auto plans a launch on which the original fails too: {why.removesuffix('.')}"
    left = (base.profile.complete if base.profile else frozenset()) - finding.profile.complete
    if left and finding.profile.work and not finding.sampled:
        return f"launch_auto plans the grid {trial.launch.grid}, which leaves part of {min(left)} unwritten"
    return None


def _line(session: Session) -> int | None:
    return line_with("fn launch_auto", session.rust)


def _as_planned(session: Session, launch: Launch, plan: Plan, auto: Plan) -> Launch:
    """The Python launch that has the grid and the values of `auto`, where `plan` is that of `launch`."""
    if plan.grid != launch.grid:
        # A safe port's grid need not be the original's. The recorded launch then stands for the whole work.
        return launch
    changed = {_plain(name): text for name, text in auto.named.items() if plan.named.get(name) != text}
    # What `launch_auto` is given, it must pass on as it is.
    signature = session.toolchain.tools(session.job).outline(session.rust)["launchers"]["launch_auto"]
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
