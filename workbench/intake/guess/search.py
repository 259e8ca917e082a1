"""Searches for numbers that agree with each other, with the arrays and with the host code."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from workbench.base.jobs import Job
from workbench.intake.guess.contents import steers
from workbench.intake.guess.footprints import Spans, measure
from workbench.intake.guess.host import worked_out
from workbench.intake.guess.notes import Flaw, Notebook, Weight
from workbench.intake.guess.outline import KernelOutline
from workbench.intake.guess.rehearsal import rehearse
from workbench.intake.guess.sketches import Knob, Knobs, Setting
from workbench.model.launches import Number
from workbench.translate.symbols import Sym

# In a rehearsal's steps, of which a second has about 100,000. They count the same on every machine.
_BUDGET, _STEPS_FOR_NOTES = 120_000, 150
_USUAL_TRAFFIC, _NARROWEST_TILE = 1 << 19, 4
_MOVES_FOR_A_FLAW = 30
_TILE_COUNTS = (3, 2, 5)


@dataclass(frozen=True, eq=False)
class Tryout:
    """A setting and what came of it."""

    setting: Setting
    notes: Notebook
    spans: Spans

    @property
    def badness(self) -> float:
        return sum(flaw.weight for flaw in self.notes.flaws.values())

    @property
    def flaws(self) -> list[Flaw]:
        return sorted(self.notes.flaws.values(), key=lambda flaw: -flaw.weight)


class SettingSearch:
    """A search that takes the worst flaw first, and turns the knobs that bear on it until things improve."""

    def __init__(self, outline: KernelOutline, job: Job) -> None:
        self._outline, self._job = outline, job
        self._tried: dict[frozenset[tuple[Knob, Number]], Tryout] = {}
        self._shapes: dict[str, dict[int, int]] = {}
        self._spent = 0
        # The flaws that no move has helped with.
        self._lasting: set[object] = set()

    def improved(self, setting: Setting, effort: float = 1) -> Tryout:
        self._spent, self._lasting = 0, set()
        best = self._settled(self.tryout(setting), rounds=6)
        while flaw := next((each for each in best.flaws if each.key not in self._lasting), None):
            # Some of the budget is kept for the flaws that stop a launch, and for those that cost least.
            share = 3 if flaw.weight >= Weight.UNDEFINED else 1.3 if flaw.weight == Weight.COINCIDES else 1
            if better := self._better(best, flaw, _BUDGET * effort * share):
                best = better
            else:
                self._lasting.add(flaw.key)
        return best

    def _better(self, tryout: Tryout, flaw: Flaw, budget: float) -> Tryout | None:
        for knob, value in itertools.islice(
            self._moves(flaw, tryout), min(int(4 * flaw.weight), _MOVES_FOR_A_FLAW)
        ):
            if self._spent > budget:
                break
            moved = self._settled(self.tryout({**tryout.setting, knob: value}), rounds=3, moved=knob)
            if moved.badness < tryout.badness:
                return moved
        return None

    def tryout(self, setting: Setting) -> Tryout:
        if (key := frozenset(setting.items())) not in self._tried:
            self._job.raise_if_cancelled()
            self._tried[key] = tryout = self._rehearsed(setting)
            for flaw in (*self._disagreements(tryout), *self._unlike_the_host(tryout)):
                tryout.notes.add(flaw)
        return self._tried[key]

    def _rehearsed(self, setting: Setting) -> Tryout:
        outline = self._outline
        # The integers in an array depend on its shape, which may depend on those of another.
        for _ in range(4):
            notes = rehearse(
                outline.facts, lambda knob: outline.value(setting, knob), outline.notes, self._shapes
            )
            spans = measure(notes)
            shapes = {
                name: {axis: span.extent for axis, span in axes.items()} for name, axes in spans.items()
            }
            self._spent += notes.steps + _STEPS_FOR_NOTES + 5 * len(notes.touches)
            steering = {name: shape for name, shape in shapes.items() if steers(outline.notes.usages[name])}
            if steering == self._shapes:
                break
            self._shapes = steering
        return Tryout({**setting, **notes.turned}, notes, spans)

    def _settled(self, tryout: Tryout, rounds: int, moved: Knob | None = None) -> Tryout:
        """Lets the knobs follow whose right values are known."""
        best = tryout
        for _ in range(rounds):
            flaws = [flaw for flaw in reversed(tryout.flaws) if flaw.key not in self._lasting]
            wants = {knob: value for flaw in flaws for knob, value in flaw.wants if knob != moved}
            if not wants:
                break
            # A tile that followed a size which has yet to settle would lead it astray.
            tiles = tryout.notes.tile_sizes
            wants = {knob: value for knob, value in wants.items() if knob not in tiles} or wants
            tryout = self.tryout({**tryout.setting, **wants})
            best = min(best, tryout, key=lambda each: each.badness)
        return best

    def _moves(self, flaw: Flaw, tryout: Tryout) -> Iterator[tuple[Knob, Number]]:
        yield from flaw.wants
        setting, tiles = tryout.setting, tryout.notes.tile_sizes
        knobs = [knob for knob in sorted(flaw.knobs) if knob in setting and self._outline.is_size(knob)]
        # Tile sizes are changed last, since much follows from them, and more blocks make no loop longer.
        knobs.sort(key=lambda knob: (knob in tiles, knob.kind == "blocks" and flaw.weight > Weight.GAPS))
        columns = []
        for knob in knobs:
            now = int(setting[knob])
            values = [now * flaw.factor, now // flaw.factor, *flaw.hints]
            if knob in tiles:
                values += [
                    now * 2,
                    now // 2,
                    *(int(setting[each]) for each in knobs if each in tiles),
                    now // 4,
                ]
            else:
                unit = tryout.notes.units.get(knob, 1)
                unused = (each for each in itertools.count(2 * unit, unit) if each not in setting.values())
                values += [next(unused)] if flaw.weight == Weight.COINCIDES else []
                others = [int(setting[each]) for each in knobs[::-1] if each != knob]
                values += [now * 2, *(2 * each for each in others if 2 * each > now), now + unit, now - unit]
                values += [now * 3, *others, now // 2, 1, now * 8]
                values += [now * 67] if flaw.weight == Weight.ONE_STRIDE else []
            columns.append(
                [(knob, value) for value in dict.fromkeys(values) if value != now and 0 < value < 1 << 30]
            )
        yield from (move for row in itertools.zip_longest(*columns) for move in row if move)

    def _disagreements(self, tryout: Tryout) -> Iterator[Flaw]:
        notes, setting, outline = tryout.notes, tryout.setting, self._outline
        wanted = dict(notes.fits)
        rows = [
            axes[max(axes)].extent for axes in sorted(tryout.spans.values(), key=len, reverse=True) if axes
        ]
        for name in outline.kinds:
            if outline.notes.usages[name] == {"divisor"} and rows:
                # A sum is divided by the length of a row.
                wanted.setdefault(Knob("number", name), rows[0])
        for (knob, unit), count in zip(notes.units.items(), itertools.cycle(_TILE_COUNTS)):
            tiles = -(-int(setting[knob]) // unit)
            if outline.is_size(knob) and (tiles < 2 or setting[knob] % unit):
                want = unit * (tiles if tiles > 1 else 2 if knob in notes.tile_sizes else count)
                yield _wish(f"{knob} is not several whole tiles.", Weight.DISAGREES, knob, want)
        for knob, want in wanted.items():
            if outline.is_size(knob) and setting[knob] != want:
                yield _wish(f"{knob} does not fit the indices.", Weight.DISAGREES - 1, knob, want)
        sizes = [knob for knob in setting if knob.kind in ("number", "blocks") and outline.is_size(knob)]
        for first, second in itertools.combinations([knob for knob in sizes if knob not in wanted], 2):
            if setting[first] == setting[second] and outline.formulas.get(
                first, first
            ) != outline.formulas.get(second):
                free = [
                    each for each in (first, second) if outline.host.literals.get(each.name) != setting[each]
                ]
                yield Flaw(f"{first} equals {second}.", None, Weight.COINCIDES, frozenset(free))
        for knob in sorted(notes.tile_sizes):
            if setting.get(knob, _NARROWEST_TILE) < _NARROWEST_TILE and outline.is_size(knob):
                weight = Weight.DISAGREES / max(setting[knob], 1)
                yield Flaw(f"{knob} makes narrow tiles.", None, weight, frozenset([knob]))
        if excess := (notes.traffic // _USUAL_TRAFFIC).bit_length():
            yield Flaw("It is slow to check.", None, Weight.UNTESTED * excess**2, frozenset(setting))

    def _unlike_the_host(self, tryout: Tryout) -> Iterator[Flaw]:
        outline = self._outline
        launch = outline.launch(tryout.setting, tryout.spans, outline.dtypes)
        for knob, sym in outline.formulas.items():
            is_decided = outline.is_size(knob) if sym.known else outline.kinds.get(knob.name) != "float"
            now, want = tryout.setting.get(knob), worked_out(sym, launch)
            if is_decided and now is not None and want is not None and want != now:
                is_sound = sym.known or want >= (knob.kind == "blocks")
                wants = ((knob, type(now)(want)),) if is_sound else ()
                knobs = _knobs_behind(sym, tryout.spans)
                yield Flaw(f"The host would not pass this {knob}.", None, Weight.UNLIKE_HOST, knobs, wants)
        for condition in outline.host.requires:
            if not worked_out(condition, launch):
                hints = tuple(each.value for each in condition.walk() if each.known and each.kind == "int")
                hints += tuple(each * 3 for each in hints)
                knobs = _knobs_behind(condition, tryout.spans)
                yield Flaw(f"The host needs {condition}.", None, Weight.DISAGREES, knobs, hints=hints)


def _wish(text: str, weight: int, knob: Knob, want: Number) -> Flaw:
    return Flaw(text, None, weight, frozenset(), ((knob, want),))


def _knobs_behind(formula: Sym, spans: Spans) -> Knobs:
    knobs: set[Knob] = set()
    for part in formula.walk():
        axes = spans.get(part.name, {})
        if part.op == "param":
            knobs.add(Knob("number", part.name))
        elif part.op == "extent_of" and part.args[0].value in axes:
            knobs |= axes[part.args[0].value].knobs
        elif part.op in ("size_of", "stride_of"):
            knobs.update(*(span.knobs for span in axes.values()))
    return frozenset(knobs)
