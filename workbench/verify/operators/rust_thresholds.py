"""Finds the neighbouring values of a knob between which the Rust changes its mind.

Those that it shares with the Python have been found by then, so a right port seldom needs another call.
"""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence

from workbench.toolchain.operators.recording import Recording
from workbench.verify.operators.draws import Draw
from workbench.verify.operators.thresholds import FIRST_COUNTS, Ladder, between
from workbench.verify.operators.trials import Outcome, Trials
from workbench.verify.operators.tried import trace_draws

_MOST_TURNS = 24


def bisected(ladders: Sequence[Ladder], known: Sequence[Outcome], trials: Trials) -> Iterator[Outcome]:
    """Further calls on these ladders. `known` has what came of their rungs."""
    recordings = {each.tried.draw.key: each.rust for each in known}
    asked = {ladder: set(ladder.asked) for ladder in ladders}
    for turn in range(_MOST_TURNS):
        draws: list[Draw] = []
        for ladder, values in asked.items():
            rungs = {value: rust for value in values if (rust := recordings.get(ladder.at(value).key))}
            new = {value for gap in _narrowest_gaps(rungs) for value in between(*gap, turn)} - values
            values.update(new)
            draws += map(ladder.at, sorted(new))
        if not draws:
            return
        for outcome in trials.outcomes(trace_draws(draws, trials.study.trace)):
            recordings[outcome.tried.draw.key] = outcome.rust
            yield outcome


def _narrowest_gaps(rungs: Mapping[int, Recording]) -> list[tuple[int, int]]:
    """One for each pair of paths, and for each of the first counts of events."""
    paths = {
        value: (frozenset(event["line"] for event in rust.events), rust.refusal and rust.refusal.line)
        for value, rust in rungs.items()
        if not rust.refusal or rust.refusal.kind in ("raised", "not-ported")
    }
    counts = sorted({len(rungs[value].events) for value in paths})[:FIRST_COUNTS]
    gaps: dict[Hashable, list[tuple[int, int]]] = {}
    for low, high in itertools.pairwise(sorted(paths)):
        if paths[low] != paths[high]:
            gaps.setdefault(frozenset((paths[low], paths[high])), []).append((low, high))
        elif (count := len(rungs[low].events)) in counts and count != len(rungs[high].events):
            gaps.setdefault(count, []).append((low, high))
    return [min(each, key=lambda gap: gap[1] - gap[0]) for each in gaps.values()]
