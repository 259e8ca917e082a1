"""Judges `launch_auto`, which works out the grid and the constants by itself."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.agents.rust_syntax import descendants, parse, text_of
from workbench.kernels.records import Argument, Launch, Number
from workbench.toolchain.results import Build, Plan, Problem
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
            trial.launch = _as_planned(session.rust, base.launch, plan, auto)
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
    found = re.search(r"\bfn launch_auto\b", session.rust)
    line = session.rust.count("\n", 0, found.start()) + 1 if found else None
    session.take_problem(trial, "cpu", Problem("failed", fault, line))


def _as_planned(rust: str, launch: Launch, plan: Plan, auto: Plan) -> Launch:
    """The Python launch that has the grid and the values of `auto`, where `plan` is that of `launch`."""
    before, after = (_entry_values(rust, each) for each in (plan, auto))
    arguments: dict[str, Argument] = dict(launch.args)
    for name, value in launch.args.items():
        key = _plain(name)
        if isinstance(value, bool | int | float) and key in after and after[key] != before.get(key):
            arguments[name] = type(value)(after[key])
    # A safe port's grid need not be the original's. The recorded launch then stands for the whole work.
    return replace(launch, grid=auto.grid, args=arguments) if plan.grid == launch.grid else launch


def _entry_values(rust: str, plan: Plan) -> Mapping[str, Number]:
    """The entry's const generics and scalar parameters, by name."""
    values: dict[str, Number] = {}
    for node in descendants(parse(rust)):
        if node.type != "function_item" or text_of(node.child_by_field_name("name")) != plan.entry:
            continue
        generics, parameters = (node.child_by_field_name(part) for part in ("type_parameters", "parameters"))
        declared = [
            each for each in (generics.named_children if generics else ()) if "comment" not in each.type
        ]
        for generic, text in zip(declared, plan.generics, strict=False):
            if generic.type == "const_parameter":
                name = _plain(text_of(generic.child_by_field_name("name")))
                values[name] = text == "true" if text in ("true", "false") else int(text)
        types = {
            each: each.child_by_field_name("type")
            for each in (parameters.named_children if parameters else ())
        }
        scalars = [
            each
            for each, kind in types.items()
            if kind and "Tensor" not in text_of(kind) and "Partition" not in text_of(kind)
        ]
        for parameter, scalar in zip(scalars, plan.scalars, strict=False):
            values[_plain(text_of(parameter.child_by_field_name("pattern")))] = scalar.value
        break
    return values


def _plain(name: str) -> str:
    return name.removeprefix("r#").strip("_").lower()
