"""The checks that need a GPU, here or through a bundle's results: the numbers, the launcher and the times."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.base.errors import ToolchainError
from workbench.base.jobs import Diagnostic
from workbench.gpu.interface import Gpu
from workbench.gpu.local import find_gpu
from workbench.gpu.results import read_results
from workbench.model.reports import Timing
from workbench.runner.device.cases import Device, GpuCase, GpuOutcome
from workbench.tileir.census import products, take_census
from workbench.toolchain.results import AssemblerError
from workbench.verify.array_contents import VARIED, poisoned
from workbench.verify.cpu.seeded_memory import SeededMemory
from workbench.verify.examination import LEFT_OUT, Examination, Trial
from workbench.verify.options import Options
from workbench.verify.render import describe_launch, launch_name, mismatch_headline, render_mismatch

Work = list[tuple[Trial, GpuCase]]


def choose_gpu(options: Options) -> Gpu | None:
    if options.results:
        return read_results(options.results)
    if options.device == "cpu":
        return None
    found = find_gpu(options.gpu)
    if not isinstance(found, str):
        return found
    if options.device == "gpu":
        raise no_gpu(found)
    return None


def no_gpu(reason: str) -> ToolchainError:
    advice = "Use --device cpu, set gpu_prefix, or take the GPU work to another host with `tileport bundle`."
    return ToolchainError(f"No GPU can be used: {reason}.", advice)


def prepare(
    session: Examination, given: Sequence[Trial], derived: Sequence[Trial], timed: bool, assemble: bool = True
) -> Work:
    """The given launches, and the first that varies their constant inputs, with poison in the outputs."""
    chosen = sorted((trial for trial in given if trial.comparable), key=lambda trial: trial.elements)
    chosen = [trial for trial in chosen if trial.report.message != LEFT_OUT and not trial.is_drawn]
    varied = [trial for trial in derived if trial.report.derivation == VARIED and trial.report.bit_equal]
    options, arch = session.options, session.archs[0]
    work: Work = []
    for trial in (*varied[:1], *chosen):
        assert trial.original and trial.port
        try:
            cubins = [
                session.toolchain.assemble(side.bytecode, arch, session.job, side.opt_level)
                if assemble
                else b""
                for side in (trial.original, trial.port)
            ]
        except AssemblerError as error:
            session.warn(
                "gpu", f"{launch_name(trial.report)} cannot run on a GPU: for the original, {error.cause}"
            )
            continue
        case = GpuCase(trial.launch, trial.original, trial.port, cubins[0], cubins[1], arch)
        case = replace(case, seed=options.seed, widen=options.widen, launcher=not trial.report.derivation)
        if (profile := trial.profile) and profile.written:
            launch = poisoned(trial.launch, profile.read, profile.written)
            case = replace(
                case, launch=launch, written=profile.written, order_dependent=profile.order_dependent
            )
        if timed and trial is chosen[-1]:
            case = replace(case, timed=True, multiplies=bool(products(trial.original)))
        work.append((trial, case))
    return work


def run_on_gpu(session: Examination, gpu: Gpu, work: Work) -> None:
    session.begin("gpu")
    outcomes = gpu.compare([case for _, case in work], session.job)
    agreeing = [
        pair for pair, outcome in zip(work, outcomes, strict=True) if _take(session, "gpu", pair[0], outcome)
    ]
    session.settle("gpu", "passed" if agreeing else "skipped")
    for (trial, case), outcome in zip(work, outcomes, strict=True):
        session.timing = _timing(trial, case, outcome, gpu.device) or session.timing
    agreeing = [(trial, case) for trial, case in agreeing if case.launcher]
    if session.options.quick:
        session.left_out = True
    elif agreeing and not session.has_failed:
        session.begin("launcher")
        outcomes = gpu.launcher(session.rust, [case for _, case in agreeing], session.toolchain, session.job)
        pairs = list(zip(agreeing, outcomes, strict=True))
        passed = [_take(session, "launcher", trial, outcome) for (trial, _), outcome in pairs]
        session.settle("launcher", "passed" if any(passed) else "skipped")
        if not any(passed) and not session.has_failed:
            session.warn("launcher", f"the launcher did not run on the GPU: {outcomes[0].message}")
        if session.timing and (costs := [outcome.host_us for outcome in outcomes if outcome.host_us]):
            session.timing = replace(session.timing, host_us=min(costs))


def _take(session: Examination, check: str, trial: Trial, outcome: GpuOutcome) -> bool:
    """Records the outcome, and says whether the numbers agreed."""
    name, mismatch = launch_name(trial.report), outcome.mismatch
    if mismatch:
        mismatch = replace(mismatch, launch=describe_launch(trial.launch), device="GPU")
    message = mismatch_headline(mismatch) if mismatch else outcome.message
    session.job.say(check, f"{name}: {outcome.state}" + (f" ({message})" if message else ""))
    if outcome.state == "passed":
        report = trial.report
        exact = outcome.bit_equal and (report.bit_equal or report.verdict != "passed")
        trial.report = replace(report, bit_equal=exact if check == "gpu" else report.bit_equal)
        trial.conclude("passed", "")
        return True
    if mismatch and trial.profile and mismatch.array in trial.profile.tainted:
        session.warn(
            check, f"{name} cannot be compared on a GPU: {mismatch.array} takes in undetermined padding"
        )
    elif outcome.state == "failed":
        message = f"through the Rust launcher, {message}" if check == "launcher" else message
        trial.conclude("failed", message)
        trial.report = replace(trial.report, mismatch=mismatch, bit_equal=False)
        detail = render_mismatch(mismatch) if mismatch else ""
        session.diagnose(Diagnostic(check, "error", f"{name}: {message}", detail=detail))
        session.settle(check, "failed")
    elif check == "gpu" and not trial.report.derivation:
        if outcome.state == "original-fails":
            trial.conclude("original-fails", message)
        else:
            session.warn(check, f"{name} did not run on the GPU: {message}")
    return False


def _timing(trial: Trial, case: GpuCase, outcome: GpuOutcome, device: Device) -> Timing | None:
    if (times := outcome.timing) is None:
        return None
    python, rust, speedup = times.python_ms, times.rust_ms, times.speedup
    census = (
        take_census(case.original, SeededMemory(case.launch, case.seed).inputs) if case.multiplies else None
    )
    return Timing(
        index=trial.report.index,
        python_ms=python.median,
        rust_ms=rust.median,
        python_interval=(python.low, python.high),
        rust_interval=(rust.low, rust.high),
        speedup_interval=(speedup.low, speedup.high),
        bytes=times.bytes,
        copy_gb_s=device.copy_gb_s,
        other_processes=device.other_processes,
        flops=census.flops if census else 0,
        cublas_tflops=device.cublas_tflops if census else None,
    )
