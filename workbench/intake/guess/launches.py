"""Proposes launches, and keeps those that the original runs cleanly."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from workbench.base.errors import Place, TileportError
from workbench.base.jobs import Job
from workbench.intake.guess.contents import fill_for, steers
from workbench.intake.guess.expressions import MISREAD
from workbench.intake.guess.footprints import measure
from workbench.intake.guess.host import worked_out
from workbench.intake.guess.outline import KernelOutline, Typing
from workbench.intake.guess.ragged import ragged_versions
from workbench.intake.guess.search import SettingSearch, Tryout
from workbench.intake.guess.sketches import Knob
from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Launch
from workbench.source.loader import KernelLoader
from workbench.source.problems import OriginalFails
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.state import Limits
from workbench.verify.cpu.seeded_memory import SeededMemory

_MAX_ELEMENTS = 1 << 21
_MOST_SINGLE_SWITCHES = 4
_LIMITS = Limits(seconds=10, work=200_000_000)
# It has every element type. Whether the user's GPU has them is for the checks to say.
_ARCH = "sm_100"


class NoGuess(Exception):
    """The failure to guess any launch. The text says what stopped the furthest attempt, and where."""


@dataclass(frozen=True)
class _Obstacle:
    text: str
    place: Place | None
    compiles: bool = True

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


def guess_launches(loader: KernelLoader, facts: KernelFacts, job: Job) -> list[Launch]:
    """One launch of whole tiles, a ragged one, and one with the flags flipped: those that run cleanly.

    Raises NoGuess if none does.
    """
    try:
        guesser = _Guesser(loader, facts, job)
        launches = guesser.launches()
    except MISREAD as error:
        raise NoGuess(f"{facts.place}: Its use of its parameters is not understood.") from error
    if not launches:
        raise NoGuess(str(guesser.furthest_obstacle()))
    return launches


class _Guesser:
    def __init__(self, loader: KernelLoader, facts: KernelFacts, job: Job) -> None:
        self._loader, self._facts, self._job = loader, facts, job
        self._outline = KernelOutline(facts)
        self._search = SettingSearch(self._outline, job)
        self.obstacles: list[_Obstacle] = []

    def launches(self) -> list[Launch]:
        outline = self._outline
        base = self._search.improved(outline.first)
        found = self._versions(base, outline.typings(base.notes))
        switches = outline.switches
        singles = [{knob: value} for knob, value in switches.items()][:_MOST_SINGLE_SWITCHES]
        for change in [switches] * bool(switches) + singles * (len(switches) > 1):
            flipped = self._search.improved({**base.setting, **change}, effort=0.3)
            versions = self._versions(flipped, outline.typings(flipped.notes))
            found += versions[-1:] if found else versions
            if versions and change is switches:
                break
        if found and outline.notes.compares_types:
            # It has other code for float32.
            plain = list(outline.typings(base.notes))[1]
            found += self._versions(base, [plain])[-1:]
        return [each for at, each in enumerate(found) if each not in found[:at]]

    def furthest_obstacle(self) -> _Obstacle:
        """An attempt with the wrong types is stopped early, by something that the right ones get past."""
        order: dict[Place | None, int] = {place: at for at, place in enumerate(self._outline.notes.lines)}
        ran = (each for each in self.obstacles if each.compiles)
        return next(ran, max(self.obstacles, key=lambda each: order.get(each.place, -1)))

    def _versions(self, even: Tryout, typings: Iterable[Typing]) -> list[Launch]:
        """The launch of whole tiles and a ragged one, with the first types that cuda.tile takes."""
        tried = []
        for dtypes in typings:
            if dtypes in tried:
                continue
            tried.append(dtypes)
            launch = self._launch(even, dtypes)
            if obstacle := self._obstacle(launch, even):
                self.obstacles.append(obstacle)
                if obstacle.compiles:
                    break
                continue
            for tryout in ragged_versions(self._outline, self._search, even):
                if not self._obstacle(ragged := self._launch(tryout, dtypes), tryout):
                    return [launch, ragged]
            return [launch]
        return []

    def _launch(self, tryout: Tryout, dtypes: Typing) -> Launch:
        outline = self._outline
        # An array that these flags leave alone is sized for the code that others lead to.
        spans = measure(outline.survey(tryout.setting)) | tryout.spans
        launch = outline.launch(tryout.setting, spans, dtypes)
        args = {name: self._filled(name, value, tryout) for name, value in launch.args.items()}
        for name, formula in outline.host.numbers.items():
            if outline.kinds[name] == "float" and not formula.known and formula.op != "param":
                args[name] = float(worked_out(formula, launch) or tryout.setting[Knob("number", name)])
        return replace(launch, args=args)

    def _filled(self, name: str, value: Argument, tryout: Tryout) -> Argument:
        usages = self._outline.notes.usages[name]
        scale = int(self._outline.value(tryout.setting, Knob("contents", name))) if steers(usages) else None

        def filled(array: ArraySpec) -> ArraySpec:
            return replace(array, fill=fill_for(array.dtype, math.prod(array.shape), usages, scale))

        if isinstance(value, ArraySpec):
            return filled(value)
        return tuple(map(filled, value)) if isinstance(value, tuple) else value

    def _obstacle(self, launch: Launch, tryout: Tryout) -> _Obstacle | None:
        """None if the original compiles, runs without any hazard, and writes something."""
        for name, value in launch.args.items():
            if isinstance(value, ArraySpec) and math.prod(value.shape) > _MAX_ELEMENTS:
                place = next((each.place for each in tryout.notes.touches if each.array == name), None)
                return _Obstacle(f"`{name}` would need over {_MAX_ELEMENTS:,} elements.", place)
        inputs = SeededMemory(launch, seed=0).inputs
        try:
            interpreter = Interpreter(self._loader.compile(self._facts, launch, _ARCH, self._job))
            outcome = interpreter.run(inputs, limits=_LIMITS, job=self._job)
            if outcome.hazards:
                return _Obstacle(outcome.hazards[0].message, outcome.hazards[0].place)
            if outcome.undetermined:
                poisoned = interpreter.run(inputs, poison=True, limits=_LIMITS, job=self._job).writes
                for buffer, writes in outcome.writes.items():
                    if buffer not in poisoned or poisoned[buffer].values.tobytes() != writes.values.tobytes():
                        return _Obstacle("Undetermined padding reaches an output.", min(outcome.undetermined))
        except TileportError as error:
            return _Obstacle(
                error.cause.partition("\n")[0], error.place, not isinstance(error, OriginalFails)
            )
        if outcome.writes:
            return None
        stores = [each.place for each in self._outline.notes.touches if each.effect != "read"]
        if not stores:
            return _Obstacle("It stores nothing.", self._facts.place)
        return _Obstacle("No values were found with which this line writes anything.", stores[0])
