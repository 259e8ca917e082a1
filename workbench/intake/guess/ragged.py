"""Shortens a launch of whole tiles, so that its last tiles are partial."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from workbench.intake.guess.footprints import AxisReach, Spans
from workbench.intake.guess.host import worked_out
from workbench.intake.guess.notes import Weight
from workbench.intake.guess.outline import KernelOutline
from workbench.intake.guess.search import SettingSearch, Tryout
from workbench.intake.guess.sketches import Knob
from workbench.intake.guess.wording import sounds_like_a_stride
from workbench.model.launches import Number

_MOST_TRIES = 5


def ragged_versions(outline: KernelOutline, search: SettingSearch, even: Tryout) -> Iterator[Tryout]:
    """With all lengths ragged first, then those that several tiles cover, then one at a time."""
    notes = even.notes
    lengths = [
        (span.extent, span.grain) for axes in even.spans.values() for span in axes.values() if _is_tiled(span)
    ]
    lengths += [(int(even.setting[knob]), grain) for knob, grain in notes.limits.items()]
    lengths += [
        (int(even.setting[knob]), unit) for knob, unit in notes.units.items() if knob.kind == "contents"
    ]
    # A kernel that only rounds a size down is meant for sizes that its tiles divide.
    exact = {
        even.setting[knob]
        for knob in notes.units.keys() - notes.rounded_up - notes.limits.keys() - notes.tile_sizes
    }
    lengths = [each for each in lengths if each[0] not in exact]
    # Lengths that are equal stay equal.
    grains = {
        length: min(length, grain)
        for length, grain in sorted(lengths, reverse=True)
        if min(length, grain) > 2
    }
    tiled = tuple(length for length, grain in grains.items() if length > grain)
    choices = dict.fromkeys([tuple(grains), tiled, *((each,) for each in (*tiled, *grains))])
    for chosen in [each for each in choices if each][:_MOST_TRIES]:
        cuts = {length: length - grains[length] // 3 for length in chosen}
        if tryout := _shortened(outline, search, even, cuts):
            yield tryout


def _is_tiled(span: AxisReach) -> bool:
    """An axis that loaded indices reach into keeps all that they name."""
    return span.grain > 2 and span.is_known and all(knob.kind != "contents" for knob in span.knobs)


def _shortened(
    outline: KernelOutline, search: SettingSearch, even: Tryout, cuts: Mapping[int, int]
) -> Tryout | None:
    """The numbers that equalled a length follow it, and so does what the host works out from them."""
    setting, whole = _first_cut(outline, even, cuts), outline.launch(even.setting, even.spans, outline.dtypes)
    formulas = {
        knob: sym
        for knob, sym in outline.formulas.items()
        if worked_out(sym, whole) == even.setting.get(knob, "")
    }
    for _ in range(3):
        tryout = search.tryout(setting)
        tryout = replace(tryout, spans=_cut_spans(tryout, even.spans, cuts))
        launch = outline.launch(setting, tryout.spans, outline.dtypes)
        told = {knob: type(setting[knob])(worked_out(sym, launch) or 0) for knob, sym in formulas.items()}
        if told.items() <= setting.items():
            break
        setting = setting | told
    else:
        return None
    spans = [span for axes in tryout.spans.values() for span in axes.values()]
    is_harmed = (
        any(worked_out(each, whole) and not worked_out(each, launch) for each in outline.host.requires)
        or any(span.unchecked > span.extent for span in spans)
        or any(flaw.weight >= Weight.IDLE and flaw.key not in even.notes.flaws for flaw in tryout.flaws)
    )
    return None if is_harmed or all(span.extent % span.grain == 0 for span in spans) else tryout


def _first_cut(outline: KernelOutline, even: Tryout, cuts: Mapping[int, int]) -> dict[Knob, Number]:
    setting = dict(even.setting)
    for knob, value in even.setting.items():
        if knob.kind == "blocks" or knob in even.notes.tile_sizes or not outline.is_size(knob):
            continue
        if knob.kind == "number" and knob not in outline.formulas and sounds_like_a_stride(knob.name):
            # Rows with gaps between them, so that the strides differ from each other and from the lengths.
            unused = (each for each in itertools.count(int(value)) if each not in setting.values())
            setting[knob] = next(unused) if value > 1 else value
        else:
            setting[knob] = cuts.get(int(value), value)
    return setting


def _cut_spans(tryout: Tryout, even: Spans, cuts: Mapping[int, int]) -> Spans:
    """Cuts the axes that have not followed a number."""

    def cut(name: str, axis: int, span: AxisReach) -> AxisReach:
        is_as_before = span.extent == even.get(name, {}).get(axis, span).extent
        if is_as_before and _is_tiled(span) and Knob("extent", name, axis) not in tryout.setting:
            return replace(span, extent=cuts.get(span.extent, span.extent))
        return span

    return {
        name: {axis: cut(name, axis, span) for axis, span in axes.items()}
        for name, axes in tryout.spans.items()
    }
