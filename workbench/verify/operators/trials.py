"""Gives traced calls to the Rust, and says what came of each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from workbench.base.errors import Place
from workbench.model.reports import Verdict
from workbench.toolchain.operators.recording import Recording
from workbench.verify.operators.binding import Binding
from workbench.verify.operators.comparing import Parting, first_difference
from workbench.verify.operators.study import Study
from workbench.verify.operators.tried import Tried
from workbench.verify.operators.wording import failure_text, refusal_text
from workbench.verify.render import short_place

_KEEPS_STATE = "the Python keeps state between calls: a second run of this call does something else"


@dataclass(frozen=True)
class Outcome:
    """What came of one call. `rust` is None if the Rust could not be given it."""

    tried: Tried
    verdict: Verdict
    message: str = ""
    rust: Recording | None = None
    parting: Parting | None = None


def _is_vast(tried: Tried) -> bool:
    """Python's integers have no limit, so a product of such a value can leave 64 bits in a right port."""
    return any(change.kind == "extent" and change.value > 1 << 32 for change in tried.draw.changes)


@dataclass(frozen=True)
class Trials:
    study: Study
    binding: Binding
    line_map: Mapping[int, Place]

    def outcomes(self, all_tried: Sequence[Tried], glue: bool = False) -> Iterator[Outcome]:
        """In no fixed order. With `glue`, the Rust's writes and reductions are lowered to launches."""
        for tried in (each for each in all_tried if not each.is_traced and each.trace.failure):
            assert tried.trace.failure
            verdict: Verdict = "original-fails" if tried.trace.failure.kind == "unfit" else "unchecked"
            yield Outcome(tried, verdict, f"the Python {failure_text(tried.trace.failure)}")
        for tried, rust in self.binding.record(
            (each for each in all_tried if each.is_traced), self.study.job, glue
        ):
            self.study.job.raise_if_cancelled()
            yield (
                Outcome(tried, "unsupported", rust) if isinstance(rust, str) else self._compared(tried, rust)
            )

    def _compared(self, tried: Tried, rust: Recording) -> Outcome:
        if tried.trace.keeps_state:
            where = short_place(tried.trace.state_place or self.study.facts.place)
            return Outcome(tried, "unsupported", f"{where}: {_KEEPS_STATE}", rust)
        if rust.refusal and rust.refusal.kind == "not-ported":
            place = self.line_map.get(rust.refusal.line or 0)
            where = f"{short_place(place)}: " if place else ""
            return Outcome(tried, "unsupported", f"{where}the Rust {refusal_text(rust.refusal)}", rust)
        if rust.refusal and rust.refusal.kind == "panic" and _is_vast(tried) and not tried.trace.failure:
            message = f"with an integer beyond 32 bits the Rust {refusal_text(rust.refusal)}"
            return Outcome(tried, "unsupported", message, rust)
        # Python has results such as `(-inf) ** 0.5`, where it refuses all finite neighbours.
        if (
            rust.refusal
            and rust.refusal.kind == "invalid"
            and not (tried.draw.is_finite or tried.trace.failure)
        ):
            message = f"with a NaN or an infinity the Rust {refusal_text(rust.refusal)}"
            return Outcome(tried, "unsupported", message, rust)
        if parting := first_difference(
            tried.experiment, tried.trace, rust, self.binding.results, self.study.kernels
        ):
            return Outcome(tried, "failed", parting.message, rust, parting)
        failure = tried.trace.failure
        if failure and failure.kind == "refused":
            return Outcome(tried, "original-fails", f"the Python {failure_text(failure)}", rust)
        return Outcome(tried, "passed", f"both raise {failure.cls}" if failure else "", rust)
