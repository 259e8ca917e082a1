"""Where an operator stands. Its verdict and its approval also rest on those of its kernels."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from workbench.base import rust_syntax
from workbench.base.errors import BadInput
from workbench.model.launches import Launch
from workbench.model.operators import KernelUse, OperatorFacts, is_own_kernel
from workbench.model.reports import LaunchReport, Report, Verdict, leading_verdict
from workbench.source.launch_records import launch_from_json
from workbench.toolchain.glue import is_glue
from workbench.workspace.files import digest
from workbench.workspace.launch_lists import stored_examples
from workbench.workspace.records import Finding, Step
from workbench.workspace.status import KernelStatus, Progress, StepStatus

_PLACE = re.compile(r"\.py:\d+")
_SHARED_KEYS = ("verdict", "message", "warnings", "rust", "safe", "drafted_by")
_FURTHER_KEYS = ("checks", "witness", "not_ported", "not_run", "speedup", "timing", "seconds", "tokens")


@dataclass(frozen=True)
class OperatorStatus(KernelStatus):
    """`kernels` are those of the workspace that it launches or names, with its glue.

    `is_named` says that the command's --operator matches it.
    """

    facts: OperatorFacts | None
    is_named: bool = False

    @cached_property
    def has_only_guesses(self) -> bool:
        try:
            examples = stored_examples(self.snapshot)
        except BadInput:
            return False
        kept = self.snapshot.witness_lines
        given = (each for each in examples if not (each.origin and each.origin.line in kept))
        return self.snapshot.exists and all(each.guessed for each in given)

    @property
    def is_only_found(self) -> bool:
        """Whether it has no recorded call, and was not named."""
        return self.has_only_guesses and not self.is_named

    @property
    def is_incidental(self) -> bool:
        return self.is_only_found and self.is_untouched

    @property
    def is_in_the_way(self) -> bool:
        return super().is_in_the_way and not (self.is_only_found and self.verdict == "unsupported")

    @cached_property
    def uses(self) -> Mapping[str, KernelUse]:
        """The ports that its Rust can name."""
        return {
            name: KernelUse(kernel.snapshot.layout.name.upper(), not rust_syntax.unsafe_lines(rust))
            for name, kernel in self.kernels.items()
            if (rust := kernel.snapshot.rust) is not None and not is_glue(name)
        }

    @property
    def drafted_from(self) -> str:
        return self.snapshot.given_launches + repr(sorted(self.uses.items()))

    @cached_property
    def launches(self) -> tuple[Launch, ...]:
        """Those that its given calls made in the last check, the glue's too, but for `own_launches`."""
        return tuple(each for each in self._made if not is_own_kernel(each.kernel))

    @property
    def own_launches(self) -> tuple[Launch, ...]:
        """Those of the kernels in its own file."""
        return tuple(each for each in self._made if is_own_kernel(each.kernel))

    @cached_property
    def _made(self) -> tuple[Launch, ...]:
        records = self.last_finding.reliance.launches if self.last_finding else ()
        return tuple(launch_from_json(dict(record)) for record in records)

    @cached_property
    def needed(self) -> tuple[str, ...]:
        """The kernels of `launches`."""
        records = self.last_finding.reliance.launches if self.last_finding else ()
        return tuple(
            dict.fromkeys(record["kernel"] for record in records if not is_own_kernel(record["kernel"]))
        )

    @property
    def awaited_kernels(self) -> list[str]:
        """One that did not pass, in a branch that no given call takes, is only a gap of the port."""
        kernels = self.kernels.items()
        return [
            name for name, each in kernels if name in self.needed or each.verdict in ("passed", "unchecked")
        ]

    @cached_property
    def finding(self) -> Finding | None:
        last = self.last_finding
        if last and last.basis == self.basis:
            return last if last.reliance.kernels == kernels_digest(self.kernels, self.needed) else None
        return None

    @cached_property
    def report(self) -> Report:
        report = super().report
        if report.verdict == "passed" or not self.is_incidental:
            return report
        message = report.message
        if self.facts and not _PLACE.search(message):
            places = (each.python_place for each in report.diagnostics if each.severity == "error")
            message = f"{next(filter(None, places), self.facts.place)}: {message}"
        launches = (replace(each, verdict="unsupported") for each in report.launches)
        return replace(report, verdict="unsupported", message=message, launches=tuple(launches))

    def to_json(self) -> dict[str, object]:
        entry, report = super().to_json(), self.report
        calls = report.launches or [LaunchReport(n, report.verdict) for n in range(len(self.launch_list))]
        return {
            "operator": self.kernel,
            **{key: entry[key] for key in _SHARED_KEYS},
            "kernels": list(self.kernels),
            "calls": [
                {"index": each.index, "verdict": each.verdict, "message": each.message} for each in calls
            ],
            "only_found": self.is_only_found,
            **{key: entry[key] for key in (*_FURTHER_KEYS, "cost", "approved")},
        }

    def _found_report(self) -> Report:
        if self.finding is None and self.last_finding and self.last_finding.basis == self.basis:
            return Report(self.kernel, "unchecked", "It is not checked against its kernels as they are now.")
        report = super()._found_report()
        if report.verdict != "passed":
            return report
        gaps = tuple(
            f"Its kernel {name}, which no given call launches, is {kernel.verdict}."
            for name, kernel in self.kernels.items()
            if name not in self.needed and kernel.finding and kernel.verdict != "passed"
        )
        verdict, message = self._obstacle()
        if verdict == "passed":
            return replace(report, warnings=(*report.warnings, *gaps))
        launches = tuple(replace(each, verdict=verdict) for each in report.launches)
        return replace(report, verdict=verdict, message=message, launches=launches)

    def _obstacle(self) -> tuple[Verdict, str]:
        """What its kernels hold against a pass of its own."""
        assert self.finding is not None
        kernels = [self.kernels[name] for name in self.needed if name in self.kernels]
        if lacking := [kernel for kernel in kernels if kernel.verdict != "passed"]:
            verdict = leading_verdict(kernel.verdict for kernel in lacking)
            worst = next(kernel for kernel in lacking if kernel.verdict == verdict)
            named = f"{worst.kernel} ({worst.facts.place})" if worst.facts else worst.kernel
            return verdict, f"Its kernel {named} has the verdict {verdict}: {worst.message}"
        return self.finding.reliance.verdict, self.finding.reliance.message

    def _progress(self, step: Step) -> Progress:
        progress = super()._progress(step)
        if step != "verify" or progress != "passed" or (verdict := self._obstacle()[0]) == "passed":
            return progress
        return "waiting" if verdict == "unchecked" else "stopped"

    def _step(self, step: Step) -> StepStatus:
        found = super()._step(step)
        if step != "verify" or not found.approved:
            return found
        lacking = [name for name in self.awaited_kernels if not self.kernels[name].approved]
        return replace(found, waits=f"waits for that of {', '.join(lacking)}") if lacking else found


def kernels_digest(kernels: Mapping[str, KernelStatus], needed: Collection[str]) -> str:
    """Only a kernel that had passed was held against the operator's launches."""
    counted = [
        (name, each.basis.source, each.basis.rust, name in needed and each.verdict == "passed")
        for name, each in sorted(kernels.items())
        if name in needed or not is_glue(name)
    ]
    return digest(repr(counted))
