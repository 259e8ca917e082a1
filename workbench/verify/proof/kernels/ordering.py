"""Holds the order that the port's tokens give its accesses against the original's."""

from collections.abc import Callable, Collection, Iterator, Mapping

from workbench.tileir.dataflow.ordering import OrderingAnalysis
from workbench.tileir.ir import Entry, Operation
from workbench.verify.proof.kernels.memory import is_effect
from workbench.verify.proof.kernels.side import site_of
from workbench.verify.proof.results import NoProof


def check_order(
    original: Entry,
    port: Entry,
    accesses: Mapping[Operation, Operation],
    exclude_each_other: Callable[[Operation, Operation], bool],
) -> None:
    """Accesses that may race in the port must do so in the original too, which is then not defined.

    `accesses` has the original's for each of the port's.
    """
    allowed = set(_unordered(original, dict.fromkeys(accesses.values())))
    for earlier, later, runs_ago in _unordered(port, accesses):
        is_new = (accesses[earlier], accesses[later], runs_ago) not in allowed
        if is_new and (is_effect(earlier) or is_effect(later)) and not exclude_each_other(earlier, later):
            line = f" in Rust line {earlier.place.line}" if earlier.place else ""
            reason = f"only in the original does a token make this access wait for the one{line}"
            raise NoProof(reason, site_of(accesses[later]), site_of(later))


def _unordered(entry: Entry, accesses: Collection[Operation]) -> Iterator[tuple[Operation, Operation, int]]:
    """An access, one that may not wait for it, and 0 for its last run or 1 for those before."""
    analysis = OrderingAnalysis(list(accesses))
    analysis.region(entry.body, {None: 0})
    for later, missed in analysis.missed.items():
        for earlier, latest in analysis.bits.items():
            yield from ((earlier, later, runs_ago) for runs_ago in (0, 1) if missed & latest << runs_ago)
