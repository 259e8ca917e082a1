"""What the last check says of each step of a plan, and the step that is the check itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.model.plans import PlanStep, StepProgress, place_ranges
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.plan.operator_steps import LAUNCH
from workbench.workspace.status import KernelStatus

CHECK = "check"

_OF_A_KERNEL = (
    "Compile both sides, run them on the same inputs and on random ones, "
    "and try to prove them equal for all sizes and data. The output pane lists the types and constants."
)
_OF_AN_OPERATOR = (
    "Run both sides without data, on the given calls and on drawn ones, and compare what each asks "
    "of the GPU. Small calls also run to the end on numbers."
)


def with_findings(steps: Sequence[PlanStep], status: KernelStatus) -> Iterator[PlanStep]:
    report, refused = status.report, status.refused_place
    errors = [each for each in report.diagnostics if each.severity == "error"]
    for step in steps:
        places = set(step.python)
        faults = [
            each.message for each in errors if each.python_place in places or each.rust_line in step.rust
        ]
        faults += [status.message.replace(f"{refused}: ", "")] * (refused in places)
        findings = [_first_line(fault) for fault in faults]
        if gaps := places.intersection(status.not_ported):
            findings.append(f"Not ported, so a call that gets there is an `Err`: {place_ranges(gaps)}.")
        if idle := places.intersection(report.not_run):
            findings.append(f"No {status.snapshot.layout.example} reaches {place_ranges(idle)}.")
        findings += _of_its_kernels(status) if step.key == LAUNCH else ()
        progress: StepProgress = "checked" if report.verdict == "passed" else "drafted"
        progress = "to do" if status.snapshot.rust is None else "partly ported" if gaps else progress
        yield replace(
            step, findings=tuple(dict.fromkeys(findings)), progress="failing" if faults else progress
        )


def check_step(status: KernelStatus) -> PlanStep:
    report, is_operator = status.report, isinstance(status, OperatorStatus)
    findings = [*report.warnings]
    progress: StepProgress = "to do"
    if report.verdict == "passed":
        obstacle, progress = report.proof.obstacle, "checked"
        findings += [f"It is tested, not proved: {obstacle.message}"] if obstacle else []
        findings += ["So far it has had only a quick check."] * report.quick
        findings += ["No GPU has run it."] * (report.checks["gpu"] != "passed")
    elif status.finding or status.known_failure:
        findings.insert(0, f"The verdict is {report.verdict}: {report.message}")
        progress = "to do" if status.snapshot.rust is None or report.verdict == "unchecked" else "failing"
    return PlanStep(
        CHECK,
        "Check the Rust against the Python",
        _OF_AN_OPERATOR if is_operator else _OF_A_KERNEL,
        findings=tuple(status.without_paths(_first_line(each)) for each in findings),
        progress=progress,
    )


def _of_its_kernels(status: KernelStatus) -> list[str]:
    lacking = (each for each in status.kernels.values() if each.finding and each.verdict != "passed")
    return [f"Its kernel {each.kernel} has the verdict {each.verdict}." for each in lacking]


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]
