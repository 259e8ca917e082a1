"""The single changes that are worth making to a call."""

import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from workbench.model.calls import CallArray, CallValue, DtypeValue, Fields, Items
from workbench.model.element_types import FLOATS
from workbench.model.experiments import Experiment, Trace
from workbench.model.launches import Fill, Number, contiguous_strides
from workbench.toolchain.operators.signature import Type
from workbench.translate.operators.parameters import rust_names
from workbench.verify.operators.constants import Constants
from workbench.verify.operators.draws import LAYOUTS, RANKS, Change, Site, tied_extents
from workbench.verify.operators.meaning import views_in
from workbench.verify.operators.paths import GRADIENTS, Absent, Path, values_of

_Item = TypeVar("_Item")
_ARCHS = ("sm_80", "sm_100", "sm_120", "sm_86", "sm_89", "sm_90", "sm_103", "sm_110", "sm_121")
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_INTEGERS = ("int32", "int64", "bool")
_OWN_KINDS: Mapping[type, Type] = {
    bool: Type("bool"),
    float: Type("float"),
    str: Type("text"),
    DtypeValue: Type("dtype"),
}
_MOST_CONSTANTS, _MOST_TEXTS, _MOST_SHAPES, _MOST_READS, _MOST_ITEMS, _MOST_PAIRS = 12, 40, 10, 6, 3, 6


@dataclass(frozen=True)
class Vocabulary:
    """What values are drawn from: the code's constants, the parameters' types and the given calls."""

    constants: Constants
    kinds: Mapping[str, Sequence[Type]]
    given: Mapping[Path, Sequence[CallValue]]
    seed: int = 0

    def chooser(self, *purpose: object) -> random.Random:
        """One purpose always gets the same values, and two get different ones."""
        return random.Random(repr((self.seed, purpose)))

    def some(self, items: Sequence[_Item], most: int, *purpose: object) -> list[_Item]:
        return list(items) if len(items) <= most else self.chooser(*purpose).sample(items, most)


def knobs(experiment: Experiment) -> dict[tuple[Site, ...], int]:
    """Each extent with all that equals it, and each other integer, with its value."""
    values = values_of(experiment.call)
    tied = tied_extents(values)
    numbers = [
        (path, value)
        for path, value in values.items()
        if type(value) is int and (value < 2 or value not in tied)
    ]
    found = {
        sites: extent for extent, sites in tied.items() if any(path[0] != GRADIENTS for path, _ in sites)
    }
    return found | {((path, None),): value for path, value in numbers}


def ladder(words: Vocabulary, sites: tuple[Site, ...], is_fine: bool) -> list[int]:
    """Values for a knob from the smallest to the very large, between which thresholds are then sought."""
    chooser = words.chooser("ladder", sites)
    if not is_fine:
        return [
            1,
            chooser.randrange(17, 64),
            chooser.randrange(1025, 2048),
            1 << 13,
            (1 << 17) + chooser.randrange(64),
        ]
    rungs = [0, 3, *(1 << power for power in range(18)), 1 << 20, 1 << 24, (1 << 31) + 5, 192, 3 << 10]
    rungs += [chooser.randrange((1 << power) + 1, 2 << power) for power in (2, 3, 5, 6, 8, 10, 12, 14, 22)]
    whole = [number for number in words.constants.numbers if isinstance(number, int) and number not in rungs]
    rungs += words.some(whole, _MOST_CONSTANTS, sites)
    return rungs + [-1, -2, -100] * all(axis is None for _, axis in sites)


class Variations:
    """Of one call. Its trace tells of its results and of what it reads from the device."""

    def __init__(self, words: Vocabulary, experiment: Experiment, trace: Trace) -> None:
        self._words, self._experiment, self._trace = words, experiment, trace
        values = values_of(experiment.call)
        self._values = {path: value for path, value in values.items() if _is_early(path)}
        self._arrays = {path: value for path, value in values.items() if isinstance(value, CallArray)}

    def steering(self) -> Iterator[Change]:
        """What callers choose on purpose."""
        for path, value in self._values.items():
            if path[0] != GRADIENTS:
                others = {
                    repr(other): other for other in self._others(path, value) if repr(other) != repr(value)
                }
                yield from (Change("value", (path,), other) for other in others.values())
        for name, kinds in self._words.kinds.items():
            if (name,) not in self._values:
                yield from (
                    Change("value", ((name,),), other) for kind in kinds for other in self._of(kind, (name,))
                )
        yield from (Change("arch", (), arch) for arch in _ARCHS if arch != self._experiment.arch)
        floats = tuple(
            path for path, array in self._arrays.items() if array.dtype in FLOATS and path[0] != GRADIENTS
        )
        if self._experiment.call.library == "torch":
            yield from (Change("grad", floats, marked) for marked in (True, False))
            yield from (
                Change("grad", (path,), not self._arrays[path].requires_grad)
                for path in floats
                if _is_early(path)
            )
        yield from self._reads()

    def sizes(self) -> Iterator[Change]:
        """Extents, tied and untied, and ranks."""
        for sites, value in knobs(self._experiment).items():
            for part in dict.fromkeys([sites, *_parts(sites)]):
                chooser = self._words.chooser("extent", part)
                others = [2 * value, value // 2, chooser.randrange(5, 100)]
                others += [3 * value, value + 1, 1, 8 * chooser.randrange(3, 40)] * (part == sites)
                yield from (
                    Change("extent", part, other)
                    for other in dict.fromkeys(others)
                    if other not in (0, value)
                )
        groups = self._alike(lambda array: array.shape), self._alike(lambda array: array.shape[:1])
        for paths in dict.fromkeys([*groups[0], *groups[1], *self._alike(lambda array: len(array.shape))]):
            yield from (Change("rank", paths, how) for how in RANKS)
        for path in self._singles():
            yield from (Change("rank", (path,), how) for how in ("more", "fewer", "swapped"))
        yield from (Change("sm_count", (), count) for count in (1, 7, 46, 108, 148))

    def forms(self) -> Iterator[Change]:
        """Element types and layouts, together and singly."""
        named = self._words.constants.dtypes
        for paths in self._alike(lambda array: array.dtype):
            own = self._arrays[paths[0]].dtype
            usual = (*_FLOATS, "int32") if own in FLOATS else (*_INTEGERS, "float32")
            yield from (
                Change("dtype", paths, dtype) for dtype in dict.fromkeys((*usual, *named)) if dtype != own
            )
        for path in self._singles():
            own = self._arrays[path].dtype
            others = [dtype for dtype in (_FLOATS[:3] if own in FLOATS else _INTEGERS) if dtype != own]
            yield from (Change("dtype", (path,), dtype) for dtype in others if path[0] != GRADIENTS)
            rank = len(self._arrays[path].shape)
            layouts = ("offset", "stepped", "repeated", "transposed", "padded", "reversed")[
                : (1, 3, 5, 6)[min(rank, 3)]
            ]
            yield from (Change("layout", (path,), how) for how in layouts)
        yield from (Change("layout", tuple(self._arrays), how) for how in LAYOUTS)
        pairs = (
            pair
            for paths in self._alike(lambda array: (array.shape, array.dtype))
            for pair in itertools.pairwise(paths)
        )
        yield from (Change("alias", pair, True) for pair in itertools.islice(pairs, _MOST_PAIRS))

    def beside_thresholds(self, own: tuple[Site, ...]) -> Iterator[Change]:
        """What a threshold on these sites may also depend on."""
        for paths in self._alike(lambda array: array.dtype)[:1]:
            if (dtype := self._arrays[paths[0]].dtype) in FLOATS:
                yield Change("dtype", paths, "float16" if dtype == "float32" else "float32")
        for sites, value in knobs(self._experiment).items():
            if not set(sites) & set(own):
                yield Change("extent", sites, 2 * value)
        yield Change("sm_count", (), 108)

    def _singles(self) -> list[Path]:
        return [path for path in self._arrays if _is_early(path)]

    def _alike(self, key: Callable[[CallArray], object]) -> list[tuple[Path, ...]]:
        groups: dict[object, list[Path]] = {}
        for path, array in self._arrays.items():
            groups.setdefault(key(array), []).append(path)
        return [tuple(paths) for paths in groups.values()]

    def _reads(self) -> Iterator[Change]:
        reads = [event["value"] for event in self._trace.events if event["op"] == "read"]
        extents = sorted({extent for array in self._arrays.values() for extent in array.shape})
        for at, value in enumerate(reads[:_MOST_READS]):
            others: list[Number] = [
                0,
                1,
                -1,
                2,
                *(extent - less for extent in extents[-4:] for less in (1, 0)),
            ]
            if not isinstance(value, bool | int):
                others = [0.0, 1.0, -0.75, round(self._words.chooser("read", at).uniform(1.1, 9), 3)]
            others = [not value] if isinstance(value, bool) else others
            yield from (
                Change("reads", (), (*reads[:at], other)) for other in dict.fromkeys(others) if other != value
            )
        yield from (Change("seed", (), seed) for seed in (1, 2, 3) if reads)

    def _kinds(self, path: Path) -> Sequence[Type]:
        kinds = self._words.kinds.get(str(path[0]), ())
        for key in path[1:]:
            kinds = [part for kind in kinds if (part := _part(kind, key))]
        return kinds

    def _others(self, path: Path, value: CallValue) -> Iterator[CallValue | Absent]:
        is_field = len(path) > 1 and isinstance(path[-1], str)
        yield from (
            each
            for each in self._words.given.get(path, ())
            if value is None or not isinstance(each, CallArray | int)
        )
        for kind in self._kinds(path):
            if kind.kind == "option" and value is not None:
                yield Absent() if is_field else None
            bare = kind.parts[0] if kind.kind == "option" else kind
            if value is None or (bare.kind == "float" and isinstance(value, int)):
                yield from self._of(bare, path)
            elif isinstance(value, Fields) and not value.cls and bare.kind == "struct":
                lacking = self._filled(bare, path, everything=True)
                keys = [key for key in lacking if key not in value.values]
                yield from (Fields("", {**value.values, key: lacking[key]}) for key in keys)
        if type(value) in _OWN_KINDS:
            yield from self._of(_OWN_KINDS[type(value)], path)
        if isinstance(value, Items) and value.values:
            yield from (
                Items(value.kind, items) for items in (value.values[:-1], value.values + value.values[:1])
            )

    def _of(self, kind: Type, path: Path) -> Sequence[CallValue]:
        """Values of a type. The first is the likeliest to be taken."""
        words = self._words
        chooser = words.chooser("value", path)
        match kind.kind:
            case "option":
                return self._of(kind.parts[0], path)
            case "bool":
                return [True, False]
            case "int":
                return [1 << chooser.randrange(4, 8), 2, 0, chooser.randrange(3, 100), 256]
            case "float":
                named = words.some(words.constants.numbers, _MOST_CONSTANTS // 2, path)
                drawn = [round(chooser.uniform(*ends), 4) for ends in ((0.05, 0.95), (1.1, 40), (-3, -0.1))]
                return [*drawn, 0.0, 1.0, 3e-9, *(float(number) for number in named)]
            case "text":
                return [*words.some(words.constants.texts, _MOST_TEXTS, path), "something else"]
            case "dtype":
                return [DtypeValue(name) for name in dict.fromkeys((*_FLOATS, *words.constants.dtypes))]
            case "tensor":
                return self._new_arrays()
            case "list" | "tuple":
                lengths = (
                    [len(kind.parts)] if kind.kind == "tuple" else [kind.length] if kind.length else [2, 1, 3]
                )
                items = [
                    self._of(kind.parts[at % len(kind.parts)], (*path, at)) for at in range(max(lengths))
                ]
                return [
                    Items("tuple", tuple(each[0] for each in items[:count]))
                    for count in lengths
                    if all(items)
                ]
            case "struct":
                return [Fields("", self._filled(kind, path, everything)) for everything in (True, False)]
        return []

    def _filled(self, struct: Type, path: Path, everything: bool) -> dict[str, CallValue]:
        keys = {name: text for text in self._words.constants.texts for name in rust_names([text]).values()}
        wanted = [
            (keys.get(name, name), part) for name, part in zip(struct.fields, struct.parts, strict=True)
        ]
        values = {
            key: self._of(part, (*path, key)) for key, part in wanted if everything or part.kind != "option"
        }
        return {key: each[0] for key, each in values.items() if each}

    def _new_arrays(self) -> list[CallValue]:
        """With shapes that the other arrays suggest."""
        models = [
            *map(vars, self._arrays.values()),
            *views_in([self._trace.result, self._trace.forward_result]),
        ]
        whole = list(dict.fromkeys(tuple(model["shape"]) for model in models))
        cuts = (slice(None), slice(-1, None), slice(1), slice(-1), slice(1, 2), slice(2))
        shapes = list(dict.fromkeys(shape[cut] for cut in cuts for shape in whole))
        shapes = list(
            dict.fromkeys(
                [
                    *(shape[-1:] for shape in whole[:1]),
                    *shapes[:_MOST_SHAPES],
                    *(shape[:1] for shape in whole[:1]),
                ]
            )
        )
        usual = next((model["dtype"] for model in models if model["dtype"] in FLOATS), "float32")
        arrays = [(usual, shape, Fill()) for shape in shapes]
        arrays += [
            (dtype, shape, Fill(range=(0, 1)))
            for dtype in _INTEGERS
            for shape in dict.fromkeys(shapes[:2] + shapes[-1:])
        ]
        return [
            CallArray(dtype, shape, contiguous_strides(shape), 0, fill=fill) for dtype, shape, fill in arrays
        ]


def _is_early(path: Path) -> bool:
    """The first few items of a list stand for all."""
    return path[0] == GRADIENTS or all(isinstance(key, str) or key < _MOST_ITEMS for key in path)


def _part(kind: Type, key: str | int) -> Type | None:
    if kind.kind == "option":
        return _part(kind.parts[0], key)
    if isinstance(key, str):
        return dict(zip(kind.fields, kind.parts, strict=False)).get(rust_names([key])[key])
    return kind.parts[key % len(kind.parts)] if kind.kind in ("list", "tuple") and kind.parts else None


def _parts(sites: tuple[Site, ...]) -> Iterator[tuple[Site, ...]]:
    """Ways in which sites of one extent may be two things."""
    own = [site for site in sites if site[0][0] != GRADIENTS and _is_early(site[0])]
    for axis in dict.fromkeys(axis for _, axis in sites):
        yield tuple(site for site in sites if site[1] == axis)
    yield from ((site,) for site in own if len(own) > 1)
    yield from itertools.combinations(own, 2) if 3 < len(own) <= 4 else ()
