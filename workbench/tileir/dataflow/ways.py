"""The ways by which a block can leave a region, as a tree of conditions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from workbench.tileir.dataflow.algebra import Algebra
from workbench.tileir.dataflow.terms import TermUse, Undecidable

_MOST_ENDS = 2000


@dataclass(frozen=True)
class End:
    """A way that leaves by the terminator `kind`. `state` has the parts of memory, then its values."""

    kind: str
    state: list[TermUse]


@dataclass(frozen=True)
class Branching:
    condition: TermUse
    then: "Ways"
    otherwise: "Ways"


Ways = End | Branching


def _ends(ways: Ways) -> Iterator[End]:
    if isinstance(ways, End):
        yield ways
    else:
        yield from _ends(ways.then)
        yield from _ends(ways.otherwise)


def escapes(ways: Ways) -> bool:
    """Whether some way leaves the enclosing region too."""
    return any(end.kind != "yield" for end in _ends(ways))


def followed_by(ways: Ways, rest: Ways) -> Ways:
    """The ways, with `rest` in place of each that yields."""
    if sum(1 for _ in _ends(ways)) * sum(1 for _ in _ends(rest)) > _MOST_ENDS:
        raise Undecidable("it has too many ways to leave a loop or the kernel")
    if isinstance(ways, End):
        return rest if ways.kind == "yield" else ways
    return Branching(ways.condition, followed_by(ways.then, rest), followed_by(ways.otherwise, rest))


def _merged(graph: Algebra, ways: Ways, pick: Callable[[End], list[TermUse] | None]) -> list[TermUse] | None:
    """The values that `pick` gives for each end, chosen by the conditions that lead there."""
    if isinstance(ways, End):
        return pick(ways)
    then, otherwise = _merged(graph, ways.then, pick), _merged(graph, ways.otherwise, pick)
    if then is None or otherwise is None:
        return otherwise if then is None else then
    return [graph.choose(ways.condition, *pair) for pair in zip(then, otherwise, strict=True)]


def state_at(graph: Algebra, ways: Ways, kind: str) -> list[TermUse] | None:
    """The state of a block that leaves by `kind`; None if none does."""
    return _merged(graph, ways, lambda end: end.state if end.kind == kind else None)


def takes(graph: Algebra, ways: Ways, kind: str, among: Sequence[str]) -> TermUse:
    """Whether a block leaves by `kind`, given that it leaves by one of `among`."""
    found = _merged(
        graph, ways, lambda end: [graph.number(end.kind == kind, "i1")] if end.kind in among else None
    )
    return found[0] if found else graph.number(0, "i1")
