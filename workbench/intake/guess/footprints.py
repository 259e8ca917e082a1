"""Sizes each array to what a rehearsal touched of it, and finds the races and the gaps."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from workbench.intake.guess.notes import Flaw, Notebook, Touch, Weight
from workbench.intake.guess.sketches import Knob, Knobs, Lanes

_USUAL_ELEMENTS, _MAX_ELEMENTS = 1 << 17, 1 << 21
# For an axis whose indices are computed from data.
_ROOMY = 64


@dataclass
class AxisReach:
    """One axis of an array. `grain` is the widest tile on it, and its extent rests on the `knobs`."""

    extent: int = 1
    grain: int = 1
    knobs: Knobs = frozenset()
    is_known: bool = True
    # How far the accesses go that are not checked against the extent.
    unchecked: int = 0


Spans = dict[str, dict[int, AxisReach]]


def measure(notes: Notebook) -> Spans:
    """Adds the flaws that it finds to the notes."""
    by_array = defaultdict(list)
    for touch in notes.touches:
        if touch.valid.any():
            by_array[touch.array].append(touch)
    spans = {
        name: {axis: _span(notes, touches, axis) for axis in sorted(touches[-1].axes)}
        for name, touches in by_array.items()
    }
    for name, touches in by_array.items():
        size = math.prod(span.extent for span in spans[name].values())
        knobs = frozenset[Knob]().union(*(span.knobs for span in spans[name].values()))
        if size > _USUAL_ELEMENTS:
            weight = (size // _USUAL_ELEMENTS).bit_length() * (Weight.INVALID if size > _MAX_ELEMENTS else 3)
            notes.add(Flaw(f"`{name}` would be too large.", touches[0].place, weight, knobs))
        if size <= _MAX_ELEMENTS and any(touch.effect == "write" for touch in touches):
            _check_writes(notes, touches, spans[name], knobs)
        extents = [span.extent for span in spans[name].values() if span.extent > 1]
        if len(set(extents)) < len(extents):
            notes.add(Flaw(f"`{name}` has equal extents.", None, Weight.COINCIDES, knobs))
    _check_idle_blocks(notes)
    if all(touch.effect == "read" for touches in by_array.values() for touch in touches):
        notes.flaw("It writes nothing.", 2 * Weight.INVALID, frozenset([*notes.gates, *notes.fits]))
    return spans


def _check_idle_blocks(notes: Notebook) -> None:
    writers = np.zeros(1, bool)
    for touch in notes.touches:
        if touch.effect != "read":
            writers = writers | touch.valid.reshape(len(touch.valid), -1).any(axis=1)
    if 0 < writers.mean() < 0.5:
        knobs = frozenset(knob for knob in notes.gates if knob.kind != "blocks")
        notes.flaw("Most blocks write nothing.", Weight.DISAGREES, knobs)


def _span(notes: Notebook, touches: list[Touch], axis: int) -> AxisReach:
    name, span, reach, starts, moving = touches[0].array, AxisReach(), 0, set[int](), None
    knob = Knob("extent", name, axis)
    is_inside = True
    for touch in touches:
        if not (along := touch.axes.get(axis)):
            continue
        span.grain, span.knobs = max(span.grain, along.grain), span.knobs | along.index.knobs
        if along.lanes is None:
            span.is_known, reach = False, max(reach, _ROOMY, 3 * along.grain)
            continue
        end = int(np.where(touch.valid, along.lanes, -1).max()) + 1
        reach = max(reach, end)
        span.unchecked = max(span.unchecked, end if touch.outside == "undefined" else 0)
        if touch.outside != "checked":
            is_inside &= end - (along.grain - 1) * (touch.outside == "partly") <= notes.turned.get(knob, end)
            if np.where(touch.valid, along.lanes, 0).min() < 0:
                notes.add(
                    Flaw(f"It goes outside `{name}`.", touch.place, Weight.UNDEFINED, along.index.knobs)
                )
        if along.index.moves:
            firsts = along.lanes.reshape(len(along.lanes), -1)[:, 0]
            runs = np.asarray(touch.valid.reshape(len(touch.valid), -1).any(axis=1))
            starts |= set((firsts[runs] if len(firsts) == len(runs) else firsts).tolist())
            moving = touch.place
    span.unchecked = max(span.unchecked, notes.sliced.get((name, axis), 0))
    span.extent = max(reach, span.unchecked, 1)
    if len(starts) == 1 and span.is_known:
        notes.add(Flaw(f"Axis {axis} of `{name}` has one tile.", moving, Weight.UNTESTED, span.knobs))
    if knob in notes.turned:
        wanted, span.extent = span.extent, int(notes.turned[knob])
        span.knobs |= {knob}
        if wanted != span.extent and span.is_known:
            is_near = 0 < wanted - span.extent < span.grain
            weight = Weight.UNDEFINED if not is_inside else Weight.UNTESTED if is_near else Weight.GAPS
            text = f"Axis {axis} of `{name}` does not end where its accesses do."
            notes.add(Flaw(text, touches[0].place, weight, span.knobs, ((knob, wanted),)))
    return span


def _check_writes(notes: Notebook, touches: list[Touch], spans: dict[int, AxisReach], knobs: Knobs) -> None:
    name = touches[0].array
    placed = [(touch, *found) for touch in touches if (found := _elements(touch, spans))]
    writers = np.full(math.prod(span.extent for span in spans.values()), -1, np.int16)
    for touch, elements, blocks in placed:
        if touch.effect == "write":
            writers[elements] = blocks
    grid = frozenset(knob for knob in notes.turned if knob.kind == "blocks")
    is_locked = any("lock" in usages for usages in notes.usages.values())
    for touch, elements, blocks in placed if not is_locked else ():
        writer = writers[elements]
        if touch.sure and (share := float(np.mean((writer != blocks) & (writer >= 0)))):
            weight = Weight.UNDEFINED + Weight.GAPS * _coarse(share)
            notes.add(Flaw(f"Blocks race for `{name}`.", touch.place, weight, knobs | grid))
            break
    # Elements that are read and left alone are no gaps.
    for _, elements, _ in placed:
        writers[elements] = 0
    if len(placed) == len(touches) and (share := float(np.mean(writers < 0))):
        weight = Weight.GAPS * (0.5 + _coarse(share))
        notes.add(Flaw(f"Parts of `{name}` are not written.", touches[0].place, weight, knobs))


def _coarse(share: float) -> float:
    """In quarters, or the search would make an array ever larger to make a fixed part count for less."""
    return math.ceil(4 * share) / 4


def _elements(touch: Touch, spans: dict[int, AxisReach]) -> tuple[Lanes, Lanes] | None:
    """The number of each element that is touched, and of the block that touches it."""
    flat, valid = np.zeros(1, int), touch.valid
    if touch.axes.keys() != spans.keys():
        return None
    for axis, span in spans.items():
        if (lanes := touch.axes[axis].lanes) is None:
            return None
        flat = flat * span.extent + lanes
        if not (inside := (lanes >= 0) & (lanes < span.extent)).all():
            valid = valid & inside
    blocks = np.arange(len(touch.valid), dtype=np.int16).reshape(-1, *[1] * (touch.valid.ndim - 1))
    flat, valid, blocks = np.broadcast_arrays(flat, valid, blocks)
    return (flat[valid], blocks[valid]) if valid.any() else None
