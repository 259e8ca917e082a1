"""Many harmless changes at once, so that each meets each and no two values are equal by accident."""

import random
from collections.abc import Iterable

from workbench.verify.operators.draws import Change, Draw

STACKS = 8
# Any count of configurations up to 6 divides it.
_CHOICES = 720


def stacks(start: Draw, harmless: Iterable[Change], chooser: random.Random) -> list[Draw]:
    """They keep the start's own changes. Every second one leaves flags alone, and so stays in its branch."""
    pinned = {change.knob for change in start.changes}
    options: dict[str, list[Change]] = {}
    for change in harmless:
        if change.knob not in pinned:
            options.setdefault(change.knob, []).append(change)
    draws = []
    for turn in range(STACKS):
        picks = (chooser.choice(changes) for changes in options.values())
        taken = [change for change in picks if chooser.random() < _chance(change, turn)]
        draws.append(start.then(*taken, Change("choices", (), (chooser.randrange(_CHOICES),))))
    return draws


def _chance(change: Change, turn: int) -> float:
    steers, mostly_strided, mixes_types = (bool(turn >> bit & 1) for bit in range(3))
    match change.kind:
        case "extent":
            return 0.2 if len(change.target) == 1 and change.target[0][1] is not None else 0.5
        case "layout":
            return 0.7 if mostly_strided else 0.2
        case "dtype":
            return 0.4 * mixes_types
        case "sm_count":
            return 0.5
        case "rank" | "alias":
            return 0.02
    return 0.8 if isinstance(change.value, float) and change.value not in (0, 1) else 0.4 * steers
