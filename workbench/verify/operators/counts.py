"""A literal that an edit brings may count a loop's rounds or a list's items, so calls go past it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from workbench.model.calls import Items
from workbench.verify.operators.constants import rust_literals
from workbench.verify.operators.draws import Change, Draw, Site
from workbench.verify.operators.paths import GRADIENTS, Path, values_of
from workbench.verify.operators.search import misfits
from workbench.verify.operators.trials import Outcome, Trials
from workbench.verify.operators.tried import trace_draws
from workbench.verify.operators.variations import knobs

MOST_COUNT = 512
_MOST_STARTS, _MOST_TRIES, _FEW_ROUNDS = 4, 4, 3
# A helper that is also called outside the loop makes the rounds look more than they are.
_SPARE_ROUNDS = 4


def _lines(outcome: Outcome) -> Counter[int]:
    return Counter(event["line"] for event in outcome.rust.events) if outcome.rust else Counter()


def _succeeds(outcome: Outcome) -> bool:
    return outcome.verdict == "passed" and not outcome.tried.trace.failure


class Counts:
    def __init__(self, trials: Trials, rust: str, draft: str) -> None:
        added = Counter(rust_literals(rust)) - Counter(rust_literals(draft))
        self._counts = sorted(each for each in added if isinstance(each, int) and each > 1)
        self._trials = trials
        self._unpassed: set[int] = set()

    def outcomes(self, known: Sequence[Outcome]) -> Iterator[Outcome]:
        if self._counts:
            usable = [each for each in known if _succeeds(each) and each.tried.draw.is_finite]
            yield from self._long_lists(usable)
            yield from self._long_loops(usable)

    @property
    def warnings(self) -> list[str]:
        """Once the outcomes have been taken."""
        named = ", ".join(map(str, sorted(self._unpassed)))
        return [
            f"the edit has the literal {named}, and no call had more rounds of a loop or items in a list "
            f"than that (the limit is {MOST_COUNT}, or less for long traces)"
        ] * bool(named)

    def _outcome(self, draw: Draw) -> Outcome | None:
        """None if the call is too much for the tracer, or for 64 bits."""
        traced = trace_draws([draw], self._trials.study.trace_whole)
        found = next(self._trials.outcomes([each for each in traced if each.is_traced]), None)
        refusal = found and found.rust and found.rust.refusal
        return None if refusal and refusal.kind == "panic" and "overflow" in refusal.message else found

    def _long_lists(self, known: Sequence[Outcome]) -> Iterator[Outcome]:
        """Lists of one length grow together."""
        starts: dict[tuple[Path, ...], tuple[Draw, dict[Path, Items]]] = {}
        for tried in (each.tried for each in known):
            by_length: dict[int, dict[Path, Items]] = {}
            for path, value in values_of(tried.experiment.call).items():
                is_outer = path[0] != GRADIENTS and all(isinstance(key, str) for key in path)
                if is_outer and isinstance(value, Items) and value.values:
                    by_length.setdefault(len(value.values), {})[path] = value
            for lists in by_length.values():
                starts.setdefault(tuple(lists), (tried.draw, lists))
        for draw, lists in [*starts.values()][:_MOST_STARTS]:
            for count in self._counts:
                length = count + 1 if count <= MOST_COUNT else 2 * _FEW_ROUNDS
                longer = (
                    Change("value", (path,), Items(each.kind, (each.values * length)[:length]))
                    for path, each in lists.items()
                )
                found = self._outcome(draw.then(*longer))
                if found and found.rust and not misfits(found.tried):
                    yield found
                if not found or (count > MOST_COUNT and _succeeds(found)):
                    self._unpassed.update(each for each in self._counts if each >= count)
                if not found or count > MOST_COUNT:
                    break

    def _long_loops(self, known: Sequence[Outcome]) -> Iterator[Outcome]:
        """From the shortest call that repeats each set of the Rust's lines."""
        counted = sorted(((each, _lines(each)) for each in known), key=lambda pair: pair[1].total())
        starts: dict[frozenset[int], tuple[Outcome, Counter[int]]] = {}
        for outcome, lines in counted:
            if repeated := frozenset(line for line, count in lines.items() if count > _FEW_ROUNDS):
                starts.setdefault(repeated, (outcome, lines))
        done: set[tuple[Site, ...]] = set()
        for start, lines in [*starts.values()][:_MOST_STARTS]:
            for sites, value in knobs(start.tried.experiment).items():
                if sites in done or value < 1:
                    continue
                doubled = self._outcome(start.tried.draw.then(Change("extent", sites, 2 * value)))
                if doubled and doubled.verdict == "failed":
                    yield doubled
                if not doubled or not _succeeds(doubled):
                    continue
                # A round may run a line several times, and then all its counts differ by multiples of that.
                alike = [_lines(doubled), *(each for _, each in counted if each.keys() == lines.keys())]
                grown = lines.keys() & (alike[0] - lines).keys()
                if units := {n: math.gcd(*(each[n] - lines[n] for each in alike)) for n in grown}:
                    done.add(sites)
                    yield from self._grown(start.tried.draw, sites, 2 * value, doubled, units)

    def _grown(
        self, draw: Draw, sites: tuple[Site, ...], value: int, last: Outcome, units: dict[int, int]
    ) -> Iterator[Outcome]:
        """Until the Python refuses, or the rounds no longer follow the value."""

        def rounds(outcome: Outcome) -> int:
            lines = _lines(outcome)
            return max(min(lines[line] // unit for line, unit in units.items()), 1)

        self._unpassed.update(each for each in self._counts if each > MOST_COUNT)
        reachable = [each for each in self._counts if each <= MOST_COUNT]
        for wanted in sorted({count + more for count in reachable for more in (1, _SPARE_ROUNDS)}):
            for _ in range(_MOST_TRIES):
                if (had := rounds(last)) >= wanted:
                    break
                value = -(-value * wanted // had)
                if not (found := self._outcome(draw.then(Change("extent", sites, value)))):
                    self._unpassed.update(each for each in reachable if each >= had)
                    return
                yield (last := found)
                if not _succeeds(last) or rounds(last) < had:
                    return
