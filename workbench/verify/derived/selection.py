"""Chooses the derived launches: the proposals that the original runs cleanly."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from workbench.model.launches import Launch
from workbench.model.reports import LaunchReport
from workbench.verify.array_contents import varied
from workbench.verify.cpu_cases import Budget
from workbench.verify.derived.arguments import (
    Derivation,
    fewer_blocks,
    met_sentinels,
    nested_flags,
    other_flag_pairs,
    other_flags,
    other_offsets,
    other_scalars,
    separate_arrays,
)
from workbench.verify.derived.branches import flag_values
from workbench.verify.derived.sizes import (
    can_be_shorter,
    filled_placeholders,
    larger_sizes,
    one_past_a_tile,
    ragged_sizes,
    scant_indices,
    shorter_inputs,
    smaller_size,
    unshared_inputs,
)
from workbench.verify.examination import Examination, Trial

BUDGET = Budget(whole=60_000_000, sample=10_000_000, block=400_000_000)
CHEAP_WORK = 30_000_000
_MOST_OF_A_KIND = 4
_MOST_STARTS = 3


def choose_launches(session: Examination, passed: Sequence[Trial], given: Sequence[Launch]) -> list[Trial]:
    """`passed` holds the given launches that passed, cheapest first."""
    cheap = [_start(trial) for trial in passed if trial.work <= max(CHEAP_WORK, passed[0].work)]
    base = min(cheap, key=lambda trial: (trial.work > CHEAP_WORK // 4, trial.launch.grid == (1, 1, 1)))
    facts, launch = session.facts, base.launch
    flipped = _sound(session, base, other_flags(facts, launch, given), most=2 * _MOST_OF_A_KIND)
    larger = _sound(session, base, larger_sizes(facts, launch))
    crowded = next((trial for trial in (base, *larger) if max(trial.launch.grid) > 1), base)
    trials = [
        *_sound(session, base, ragged_sizes(facts, launch)),
        *_sound(session, base, other_scalars(launch)),
        *_sound(session, base, other_offsets(facts, launch)),
        *_sound(session, base, met_sentinels(facts, launch)),
        *flipped,
        *larger,
        *_sound(session, crowded, fewer_blocks(crowded.launch)),
        *_sound(session, base, smaller_size(facts, launch)),
        *_sound(session, base, scant_indices(launch, _inputs(base))),
    ]
    # Other flags or another entry mean other code, with masks of its own. Some code needs several flags.
    steering = flag_values(facts)

    def code_of(trial: Trial) -> str:
        flags = [
            value for name, value in trial.launch.args.items() if name in steering and isinstance(value, int)
        ]
        return repr((trial.port and trial.port.symbol, flags))

    def unseen(launch: Launch) -> Iterable[Derivation]:
        return itertools.chain(
            other_flags(facts, launch, given), other_scalars(launch), met_sentinels(facts, launch)
        )

    ragged, grown = (functools.partial(propose, facts) for propose in (ragged_sizes, larger_sizes))

    def roomier(start: Trial) -> Trial:
        return _all_at_once(session, start, grown) if start.work <= CHEAP_WORK // 8 else start

    other_code = itertools.chain(other_flag_pairs(facts, launch, given), separate_arrays(launch, given))
    for trial in _sound(session, base, other_code):
        shifted = _all_at_once(session, trial, functools.partial(other_offsets, facts))
        # One size at a time, since a port may decline any of them.
        trials += [shifted, *_sound(session, shifted, ragged(shifted.launch))]
    starts = {code_of(trial): trial for trial in (*cheap[::-1], base)}
    for start in sorted(starts.values(), key=lambda trial: trial is not base)[:_MOST_STARTS]:
        if start is not base:
            uneven = _all_at_once(session, roomier(start), ragged)
            trials += [uneven, *_sound(session, uneven, fewer_blocks(uneven.launch))]
        if flipped:
            other = _all_at_once(session, start, unseen)
            trials.append(_all_at_once(session, other, ragged))
            trials += _with_shorter_inputs(session, other, both_ways=False) if other is not start else []
        if start is not base:
            trials += _with_shorter_inputs(session, start, both_ways=False)
    # What a flag adds to a loop shows its faults only from the second round on.
    if flipped:
        trials.append(_all_at_once(session, roomier(_all_at_once(session, base, unseen)), ragged))
    tried = [trial.launch for trial in (*passed, *trials)]
    trials += _sound(session, base, nested_flags(facts, launch, tried))
    # One launch may promise that it needs no bounds checks, where the next has them.
    shortened = (_with_shorter_inputs(session, start, both_ways=True) for start in (base, *cheap))
    overhanging = (
        _sound(session, each, one_past_a_tile(facts, each.launch)) for each in (base, *cheap, *flipped)
    )
    unshared = (_sound(session, each, unshared_inputs(each.launch, _inputs(each))) for each in (base, *cheap))
    for attempts in (shortened, overhanging, unshared):
        trials += next(filter(None, attempts), [])
    distinct = {repr(trial.launch): trial for trial in trials if trial.report.derivation}
    return list(distinct.values())


def _start(given: Trial) -> Trial:
    assert given.profile is not None
    return replace(given, launch=replace(varied(given.launch, given.profile.read), origin=None))


def _inputs(trial: Trial) -> frozenset[str]:
    assert trial.profile is not None
    return trial.profile.read - trial.profile.written


def _with_shorter_inputs(session: Examination, start: Trial, both_ways: bool) -> list[Trial]:
    """One array's padding may show only where another has not ended, so they end in either order."""
    if start.work > BUDGET.whole:
        return []
    names = can_be_shorter(start.launch, _inputs(start))

    def shortened(names: Sequence[str]) -> list[Trial]:
        return _sound(session, start, [shorter_inputs(start.launch, names)]) if names else []

    if not (trials := shortened(names)) and len(names) > 1:
        # Some are read without a bounds check.
        trials = shortened(names := [name for name in names if shortened([name])])
    return trials + (shortened(names[::-1]) if both_ways and len(names) > 1 else [])


def _all_at_once(
    session: Examination, start: Trial, propose: Callable[[Launch], Iterable[Derivation]]
) -> Trial:
    """Makes the proposed changes one on top of another, leaving out those that are not sound."""
    trial = start
    for wanted in propose(start.launch):
        proposals = (each for each in propose(trial.launch) if each.derivation == wanted.derivation)
        trial = next((each for each in _sound(session, trial, proposals) if each.work <= CHEAP_WORK), trial)
    return trial


def _sound(
    session: Examination, base: Trial, proposals: Iterable[Derivation], most: int = _MOST_OF_A_KIND
) -> list[Trial]:
    return list(
        itertools.islice(filter(None, (_first_sound(session, base, each) for each in proposals)), most)
    )


def _first_sound(session: Examination, base: Trial, proposal: Derivation) -> Trial | None:
    before = base.profile
    assert before is not None
    if proposal.keeps_outputs and base.work > BUDGET.whole:
        return None
    derivation = " and ".join(filter(None, (base.report.derivation, proposal.derivation)))

    def run(launch: Launch) -> tuple[Trial, bool]:
        """With whether it is sound."""
        trial = Trial(launch, LaunchReport(base.report.index, "unchecked", derivation=derivation))
        session.compile_original(trial)
        if trial.original is None:
            return trial, False
        finding = session.ask_cpu(trial, BUDGET, with_port=False)
        trial.profile = finding.profile
        new_inputs = any(launch.args[name] != base.launch.args[name] for name in before.read)
        trial.resized = proposal.keeps_outputs and not base.partial and (new_inputs or base.resized)
        trial.partial = not before.complete <= finding.profile.complete
        is_short = proposal.keeps_outputs and trial.partial
        return trial, finding.verdict != "original-fails" and trial.work > 0 and not is_short

    for launch in proposal.readings:
        trial, is_sound = run(launch)
        now = trial.profile or before
        fuller = map(
            run, filled_placeholders(launch, (now.read | now.written) - before.read - before.written)
        )
        if found := next((each for each, works in fuller if works), trial if is_sound else None):
            return found
    return None
