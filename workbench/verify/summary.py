"""From what each launch showed to the kernel's verdict, its warnings and its evidence."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.base.errors import Place
from workbench.model.reports import IrDifference, IrVerdict, Report, Verdict, leading_verdict
from workbench.source.launch_records import launch_to_json
from workbench.toolchain.results import Build
from workbench.verify.branches import lines_not_run
from workbench.verify.checks.compiling import cargo_message
from workbench.verify.cpu.worker_pool import run_flow
from workbench.verify.cpu_cases import FlowCase
from workbench.verify.examination import LEFT_OUT, Examination, Trial
from workbench.verify.render import launch_name, short_place


def summarise(session: Examination, build: Build, given: Sequence[Trial], derived: Sequence[Trial]) -> Report:
    counted = [
        trial for trial in (*given, *derived) if not trial.is_drawn or trial.report.verdict == "failed"
    ]
    verdict, message = _verdict(session, build, counted)
    _warn(session, verdict, given, derived)
    ir, differences = _data_flow(session, counted)
    return Report(
        kernel=session.facts.kernel,
        verdict=verdict,
        message=message,
        warnings=tuple(session.warnings),
        safe=build.ok and build.safe,
        checks=dict(session.checks),
        launches=tuple(trial.report for trial in given),
        derived=tuple(trial.report for trial in derived),
        not_run=_not_run(session, [*given, *derived]),
        ir=ir,
        ir_differences=differences,
        diagnostics=tuple(session.diagnostics),
        timing=session.timing,
        cpu_seconds=session.cpu_seconds,
        quick=session.left_out,
        witness=_witness(session, counted),
        proof=session.proof,
    )


def _verdict(session: Examination, build: Build, trials: Sequence[Trial]) -> tuple[Verdict, str]:
    if not build.ok:
        return "failed", cargo_message(build)
    if not trials:
        advice = "Record one with `tileport capture`, or write one and give it with --launches."
        return "unchecked", f"The kernel has no launch, so no numbers were compared. {advice}"
    verdict = leading_verdict(trial.report.verdict for trial in trials)
    if verdict == "passed":
        widen, reserves = session.options.widen, []
        if widen > 1:
            reserves.append(f"passed with bounds that a person widened {widen:g} times")
        if aside := [
            str(each.report.index)
            for each in trials
            if each.report.verdict != verdict and each.report.message != LEFT_OUT
        ]:
            reserves.append(f"nothing could compare launch {', '.join(aside)} of the {len(trials)} given")
        return verdict, "; ".join(reserves)
    deciding = min(
        (trial for trial in trials if trial.report.verdict == verdict), key=lambda each: each.elements
    )
    return verdict, f"{launch_name(deciding.report)}: {deciding.report.message}"


def _witness(session: Examination, trials: Sequence[Trial]) -> dict[str, object] | None:
    """A launch on which the port was run and failed; one for which it does not compile is none."""
    failed = [
        each for each in trials if each.report.verdict == "failed" and (each.profile or each.report.mismatch)
    ]
    launch = session.witness or next(
        (each.launch for each in sorted(failed, key=lambda each: each.elements)), None
    )
    return launch_to_json(replace(launch, source=None)) if launch else None


def _warn(session: Examination, verdict: Verdict, given: Sequence[Trial], derived: Sequence[Trial]) -> None:
    for trial in (trial for trial in given if not trial.is_drawn):
        report = trial.report
        set_aside = report.verdict in ("original-fails", "unchecked") and report.verdict != verdict
        if set_aside and report.message != LEFT_OUT:
            session.warn("cpu", f"{launch_name(report)} is set aside: {report.message}")
        for place in trial.profile.padding if trial.profile else ():
            warning = (
                f"{short_place(place)}: undetermined padding from this load reaches an output of the original"
            )
            session.warn("cpu", warning, place)
    if verdict != "passed":
        return
    if session.options.widen > 1:
        session.warn("cpu", f"a person widened the bounds {session.options.widen:g} times")
    profiles = [trial.profile for trial in (*given, *derived) if trial.profile and trial.report.share]
    if profiles and not any(profile.lively for profile in profiles):
        session.warn(
            "cpu", "every result that was compared is zero, infinite or NaN, so the pass says little"
        )


def _data_flow(session: Examination, trials: Sequence[Trial]) -> tuple[IrVerdict, tuple[IrDifference, ...]]:
    flows = [
        run_flow(FlowCase(trial.launch, trial.original, trial.port), session.job)
        for trial in trials
        if trial.original and trial.port
    ]
    results = {flow.result for flow in flows}
    if any(trial.port is None and trial.report.verdict == "failed" for trial in trials):
        results.add("unknown")
    differences = tuple(dict.fromkeys(difference for flow in flows for difference in flow.differences))
    return "differs" if "differs" in results else "same" if results == {"same"} else "unknown", differences


def _not_run(session: Examination, trials: Sequence[Trial]) -> tuple[Place, ...]:
    compared = [trial for trial in trials if trial.report.share or trial.report.verdict == "failed"]
    profiles = [trial.profile for trial in compared if trial.profile]
    if not profiles:
        return ()
    compiled = frozenset().union(*(profile.lines for profile in profiles))
    reached = frozenset().union(*(profile.reached for profile in profiles))
    reached |= compiled if session.proof.is_proved else frozenset()
    return lines_not_run(session.facts, [trial.launch for trial in compared], compiled, reached)
