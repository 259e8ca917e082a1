"""Pairs operators with their recorded calls. Those that have none get guessed ones when they are drafted."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from workbench.base.errors import BadInput, TileportError
from workbench.base.jobs import Job, Progress
from workbench.intake.patterns import matches
from workbench.model.calls import Call
from workbench.model.facts import KernelRef
from workbench.source.children import UnfitPython
from workbench.source.loader import KernelLoader
from workbench.source.problems import MissingValue


@dataclass(frozen=True)
class FoundOperator:
    """`kernels` are those that its code names."""

    ref: KernelRef
    calls: tuple[Call, ...]
    kernels: tuple[str, ...] = ()


def named_by(named: Iterable[str], kernels: Collection[str]) -> list[str]:
    """Those of `kernels` that code with these names can launch, as with structured arguments."""
    found = (each for name in named for each in kernels if each == name or each.startswith(f"{name}("))
    return list(dict.fromkeys(found))


def load_operators(
    loader: KernelLoader,
    refs: Sequence[KernelRef],
    calls: Mapping[str, Sequence[Call]],
    patterns: Sequence[str],
    job: Job,
) -> tuple[list[FoundOperator], list[BadInput]]:
    """Those that match, and the problems. One that was only found makes none: its verdict says why."""
    chosen = [ref for ref in refs if matches(ref.kernel, patterns)]
    operators, problems = [], []
    if patterns and not chosen:
        example = f", such as {refs[0].kernel}" if refs else ""
        advice = f"--operator takes a glob over `module:function`{example}."
        problems.append(BadInput(f"No operator matches {' or '.join(patterns)}.", advice))
    for done, ref in enumerate(chosen):
        job.emit(Progress("Loading operators", done, len(chosen)))
        own, kernels = tuple(calls.get(ref.kernel, ())), tuple[str, ...]()
        try:
            kernels = tuple(loader.operator_facts(ref, job).kernels)
        except UnfitPython:
            raise
        except TileportError as error:
            if own and isinstance(error, BadInput) and not isinstance(error, MissingValue):
                place = error.place if error.place and error.place.line else own[0].origin
                problems.append(BadInput(error.cause, error.next_step, place))
                continue
        operators.append(FoundOperator(ref, own, kernels))
    job.emit(Progress("Loading operators", len(chosen), len(chosen)))
    return operators, problems
