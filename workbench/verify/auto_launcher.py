"""Judges `launch_auto`, which works out the grid and the constants by itself."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.kernels.records import Argument, Launch
from workbench.toolchain.results import Build, Plan, Problem
from workbench.verify.blame import line_with
from workbench.verify.cases import Budget
from workbench.verify.compiling import run_lowerer
from workbench.verify.report import LaunchReport
from workbench.verify.session import Session, Trial

_DERIVATION = "the plan of launch_auto"


def judge_auto(session: Session, given: Sequence[Trial], build: Build) -> Iterator[Trial]:
    """A plan that equals the one of `launch` has been judged with it."""
    for base, plan, auto in zip(given, build.plans, build.auto_plans or (), strict=False):
        if base.report.verdict != "passed" or not isinstance(plan, Plan) or auto == plan:
            continue
        report = LaunchReport(base.report.index, "unchecked", derivation=_DERIVATION)
        trial = Trial(base.launch, report)
        if isinstance(auto, Problem) and auto.verdict == "unsupported":
            trial.conclude("unsupported", auto.message)
        else:
            run_lowerer(session, [(trial, auto)])
        if isinstance(auto, Plan) and trial.port:
            trial.launch = _as_planned(base.launch, plan, auto)
            _compare(session, base, trial)
        yield trial


def _compare(session: Session, base: Trial, trial: Trial) -> None:
    session.compile_original(trial)
    finding = session.ask_cpu(trial, Budget()) if trial.original else None
    whole = base.profile.complete if base.profile else frozenset()
    if finding is None or finding.verdict == "original-fails":
        why = finding.message if finding else trial.report.message
        fault = f"launch_auto plans a launch on which the original fails too: {why}"
    elif finding.verdict == "passed" and not finding.sampled and (left := whole - finding.profile.complete):
        fault = f"launch_auto plans the grid {trial.launch.grid}, which leaves part of {min(left)} unwritten"
    else:
        session.take_finding(trial, finding)
        return
    line = line_with("fn launch_auto", session.rust)
    session.take_problem(trial, "cpu", Problem("failed", fault, line))


def _as_planned(launch: Launch, plan: Plan, auto: Plan) -> Launch:
    """The Python launch that has the grid and the values of `auto`, where `plan` is that of `launch`."""
    if plan.grid != launch.grid:
        # A safe port's grid need not be the original's. The recorded launch then stands for the whole work.
        return launch
    changed = {_plain(name): text for name, text in auto.named.items() if plan.named.get(name) != text}
    arguments: dict[str, Argument] = dict(launch.args)
    for name, value in launch.args.items():
        if isinstance(value, int | float) and (text := changed.get(_plain(name))):
            with contextlib.suppress(ValueError):
                arguments[name] = type(value)(json.loads(text.lower()))
    return replace(launch, grid=auto.grid, args=arguments)


def _plain(name: str) -> str:
    return name.removeprefix("r#").strip("_").lower()
