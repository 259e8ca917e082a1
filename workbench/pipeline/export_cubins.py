"""The cubins of an exported port. None is embedded whose bytecode has not run beside the original."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from workbench.base.errors import TileportError
from workbench.export.cubins import PROMISES, Cubin, Wanted, wanted_for
from workbench.export.ports import ExportedPort
from workbench.model.reports import LaunchReport
from workbench.toolchain.lowering import at_once
from workbench.toolchain.results import AssemblerError, Problem
from workbench.verify.cpu_cases import Budget
from workbench.verify.examination import Examination, Trial


class WrongForArch(TileportError):
    """The failure of a port that passed, once it is compiled as the crate needs it."""


def with_cubins(port: ExportedPort, session: Examination, given: Sequence[Trial]) -> ExportedPort:
    """For the session's architecture. A port that was approved without a pass is taken as it is."""
    arch, toolchain, job = session.archs[0], session.toolchain, session.job
    has_passed = port.report.verdict == "passed"
    taken, warnings = [], []
    for trial in sorted(given, key=lambda trial: trial.elements):
        report = trial.report
        if has_passed and report.verdict in ("failed", "compiler-fault"):
            raise _wrong(arch, report.index, report.message)
        if trial.comparable or (trial.port and not has_passed):
            taken.append(report.index)
        else:
            warnings.append(
                f"{port.facts.kernel} has no {arch} cubin for launch {report.index}: {report.message}"
            )

    def assemble(wanted: Wanted) -> bytes | Problem:
        if isinstance(wanted.program, Problem):
            return wanted.program
        try:
            return toolchain.assemble(wanted.program.bytecode, arch, job, wanted.program.opt_level)
        except AssemblerError as error:
            return error.problem

    needs = wanted_for(toolchain.build(port.rust, port.launches, job), taken, arch, toolchain, job)
    cubins, trials = [], {trial.report.index: trial for trial in given}
    with ThreadPoolExecutor(at_once()) as beside:
        for wanted, image in zip(needs, beside.map(assemble, needs), strict=True):
            if isinstance(image, Problem):
                lacking = f"no {arch} cubin that serves {PROMISES[wanted.promises]}"
                warnings.append(
                    f"{port.facts.kernel} has, for launch {wanted.index}, {lacking}: {image.message}"
                )
                continue
            if has_passed:
                _compare(session, trials[wanted.index], wanted)
            cubins.append(Cubin(arch, wanted.instance, image, (wanted.index, wanted.is_auto)))
    return replace(port, cubins=(*port.cubins, *cubins), warnings=(*port.warnings, *warnings))


def _compare(session: Examination, base: Trial, wanted: Wanted) -> None:
    assert not isinstance(wanted.program, Problem)
    if wanted.program != base.port:
        trial = Trial(base.launch, LaunchReport(wanted.index, "unchecked"), base.original, wanted.program)
        if (finding := session.ask_cpu(trial, Budget())).verdict == "failed":
            cause = f"compiled for {PROMISES[wanted.promises]}, {finding.message}"
            raise _wrong(session.archs[0], wanted.index, cause)


def _wrong(arch: str, index: int, cause: str) -> WrongForArch:
    advice = f"See `tileport check --arch {arch}`, or export without that architecture."
    return WrongForArch(f"For {arch} it fails on launch {index}: {cause}", advice)
