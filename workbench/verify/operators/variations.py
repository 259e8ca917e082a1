"""The single changes that are worth making to a call."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from workbench.model.calls import CallArray
from workbench.model.element_types import FLOATS
from workbench.model.experiments import Experiment
from workbench.model.launches import Number
from workbench.verify.operators.draws import LAYOUTS, RANKS, Change, Kind, Site, tied_extents
from workbench.verify.operators.paths import GRADIENTS, Path, values_of
from workbench.verify.operators.tried import Tried
from workbench.verify.operators.values import USUAL_FLOATS, USUAL_INTEGERS, Values, Vocabulary
from workbench.verify.operators.views import views_in

# One of each generation comes first.
ARCHS = ("sm_80", "sm_100", "sm_120", "sm_86", "sm_89", "sm_90", "sm_103", "sm_110", "sm_121")
SM_COUNTS = (108, 1, 7, 46, 148)
# How many of the layouts tell something new at each rank.
_LAYOUTS_BY_RANK = (1, 3, 5, 6)
_MOST_READS, _MOST_ITEMS, _MOST_PAIRS, _MOST_TEXTS = 6, 3, 6, 8
_NOT_FINITE = (math.nan, math.inf, -math.inf)


def knobs(experiment: Experiment) -> dict[tuple[Site, ...], int]:
    """Each extent with all that equals it, and each other integer, with its value."""
    values = values_of(experiment.call)
    tied = tied_extents(values)
    found = {sites: n for n, sites in tied.items() if any(path[0] != GRADIENTS for path, _ in sites)}
    for path, value in values.items():
        if type(value) is int and (value < 2 or value not in tied) and _is_early(path):
            found[((path, None),)] = value
    return found


def _each(kind: Kind, target: tuple[Any, ...], values: Iterable[object], but: object = ...) -> list[Change]:
    distinct = {repr(value): value for value in values}
    return [Change(kind, target, value) for text, value in distinct.items() if text != repr(but)]


class Variations:
    """Of one call. Its trace tells of its results and of what it reads from the device."""

    def __init__(self, words: Vocabulary, start: Tried) -> None:
        self._words, self._experiment, self._trace = words, start.experiment, start.trace
        self._values = values_of(start.experiment.call)
        self._arrays = {path: value for path, value in self._values.items() if isinstance(value, CallArray)}
        self._singles = {path: array for path, array in self._arrays.items() if _is_early(path)}

    def steering(self) -> Iterator[Change]:
        """What callers choose on purpose."""
        results = views_in([self._trace.result, self._trace.forward_result])
        values = Values(self._words, [*map(vars, self._arrays.values()), *results])
        # A key of `**kwargs` that the call lacks is like a None.
        absent = {(name,): None for name in self._words.kinds if (name,) not in self._values}
        for path, value in (*self._values.items(), *absent.items()):
            if path[0] != GRADIENTS and _is_early(path):
                yield from _each("value", (path,), values.instead_of(path, value), but=value)
        yield from _each("arch", (), ARCHS, but=self._experiment.arch)
        floats = {
            path: each for path, each in self._arrays.items() if each.dtype in FLOATS and path[0] != GRADIENTS
        }
        if self._experiment.call.library == "torch":
            yield from _each("grad", tuple(floats), (True, False))
            for path in filter(_is_early, floats):
                yield Change("grad", (path,), not floats[path].requires_grad)
        yield from self._reads()

    def oddities(self) -> Iterator[Change]:
        """NaN, the infinities, near misses of the code's texts, and a default of another class."""
        for path, value in self._values.items():
            others: list[object] = []
            if isinstance(value, str):
                texts = (value, *self._words.some(self._words.constants.texts, _MOST_TEXTS, path))
                others = ["", *(form for text in texts for form in _near_misses(text))]
            elif isinstance(value, float) or (type(value) is int and self._words.takes_float(path)):
                others = [*_NOT_FINITE]
            default = self._words.defaults.get(str(path[0])) if len(path) == 1 else None
            if (
                isinstance(default, int)
                and isinstance(value, int | float)
                and type(default) is not type(value)
            ):
                others.append(default)
            yield from _each("value", (path,), others if _is_early(path) else (), but=value)
        reads = [event["value"] for event in self._trace.events if event["op"] == "read"]
        for at, read in enumerate(reads[:_MOST_READS]):
            if isinstance(read, float):
                yield from _each("reads", (), ((*reads[:at], other) for other in _NOT_FINITE))

    def sizes(self) -> Iterator[Change]:
        """Extents, tied and untied, and ranks."""
        for sites, value in knobs(self._experiment).items():
            for part in dict.fromkeys([sites, *_parts(sites)]):
                between = self._words.chooser("extent", part).randrange
                others = [2 * value, max(value // 2, 1), between(5, 100)]
                others += [3 * value, value + 1, 1, 8 * between(3, 40)] * (part == sites)
                yield from _each("extent", part, others, but=value)
        groups = [
            *self._alike(lambda array: array.shape),
            *self._alike(lambda array: array.shape[:1]),
            *self._alike(lambda array: len(array.shape)),
        ]
        for paths in dict.fromkeys(groups):
            yield from _each("rank", paths, RANKS)
        for path in self._singles:
            yield from _each("rank", (path,), ("more", "fewer", "swapped"))
        yield from _each("sm_count", (), SM_COUNTS)

    def forms(self) -> Iterator[Change]:
        """Element types and layouts, together and singly."""
        for paths in self._alike(lambda array: array.dtype):
            own = self._arrays[paths[0]].dtype
            usual = (*USUAL_FLOATS, "float64", "int32") if own in FLOATS else (*USUAL_INTEGERS, "float32")
            yield from _each("dtype", paths, (*usual, *self._words.constants.dtypes), but=own)
        for path, array in self._singles.items():
            if path[0] != GRADIENTS:
                others = USUAL_FLOATS if array.dtype in FLOATS else USUAL_INTEGERS
                yield from _each("dtype", (path,), others, but=array.dtype)
            yield from _each("layout", (path,), LAYOUTS[: _LAYOUTS_BY_RANK[min(len(array.shape), 3)]])
        yield from _each("layout", tuple(self._arrays), LAYOUTS)
        twins = map(itertools.pairwise, self._alike(lambda array: (array.shape, array.dtype)))
        yield from (
            Change("alias", pair, True) for pair in itertools.islice(itertools.chain(*twins), _MOST_PAIRS)
        )

    def beside_thresholds(self, own: tuple[Site, ...]) -> Iterator[Change]:
        """What a threshold on these sites may also depend on."""
        for paths in self._alike(lambda array: array.dtype)[:1]:
            if (dtype := self._arrays[paths[0]].dtype) in FLOATS:
                yield Change("dtype", paths, "float16" if dtype == "float32" else "float32")
        for sites, value in knobs(self._experiment).items():
            if not set(sites) & set(own):
                yield Change("extent", sites, 2 * value)
        yield Change("sm_count", (), SM_COUNTS[0])

    def _alike(self, key: Callable[[CallArray], object]) -> list[tuple[Path, ...]]:
        groups: dict[object, list[Path]] = {}
        for path, array in self._arrays.items():
            groups.setdefault(key(array), []).append(path)
        return [tuple(paths) for paths in groups.values()]

    def _reads(self) -> Iterator[Change]:
        reads = [event["value"] for event in self._trace.events if event["op"] == "read"]
        extents = sorted({extent for array in self._arrays.values() for extent in array.shape})[-4:]
        for at, value in enumerate(reads[:_MOST_READS]):
            others: list[Number] = [0, 1, -1, 2, *extents, *(extent - 1 for extent in extents)]
            if isinstance(value, bool):
                others = [not value]
            elif isinstance(value, float):
                # Every float type holds these exactly.
                others = [0.0, 1.0, -0.75, (1.25, 1.5, 1.75)[at % 3] * 2 ** (at // 3)]
            yield from _each("reads", (), ((*reads[:at], other) for other in others if other != value))
        yield from _each("seed", (), (1, 2, 3) if reads else ())


def _near_misses(text: str) -> tuple[str, ...]:
    return f"{text}_x", f" {text}", text[:-1], text.swapcase()


def _is_early(path: Path) -> bool:
    """The first few items of a list stand for all."""
    return path[0] == GRADIENTS or all(isinstance(key, str) or key < _MOST_ITEMS for key in path)


def _parts(sites: tuple[Site, ...]) -> Iterator[tuple[Site, ...]]:
    """Ways in which sites of one extent may be two things."""
    own = [site for site in sites if site[0][0] != GRADIENTS and _is_early(site[0])]
    for axis in dict.fromkeys(axis for _, axis in sites):
        yield tuple(site for site in sites if site[1] == axis)
    yield from ((site,) for site in own if len(own) > 1)
    yield from itertools.combinations(own, 2) if len(own) == 4 else ()
