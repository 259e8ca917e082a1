"""Values for a parameter, by its type."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from workbench.model.calls import CallArray, CallValue, DtypeValue, Fields, Items
from workbench.model.element_types import FLOATS
from workbench.model.launches import Fill, contiguous_strides
from workbench.toolchain.operators.signature import Type
from workbench.translate.operators.parameters import rust_names
from workbench.verify.operators.constants import Constants
from workbench.verify.operators.paths import Absent, Path
from workbench.verify.operators.views import View

_Item = TypeVar("_Item")
USUAL_FLOATS = ("float16", "bfloat16", "float32")
USUAL_INTEGERS = ("int32", "int64", "bool")
_OWN_KINDS = {bool: Type("bool"), float: Type("float"), str: Type("text"), DtypeValue: Type("dtype")}
_MOST_NUMBERS, _MOST_TEXTS, _MOST_SHAPES = 6, 40, 10


@dataclass(frozen=True)
class Vocabulary:
    """What values are drawn from: the code's constants, the parameters' types and the given calls."""

    constants: Constants
    declared: Sequence[str]
    kinds: Mapping[str, Sequence[Type]]
    given: Mapping[Path, Sequence[CallValue]]
    seed: int = 0
    defaults: Mapping[str, CallValue] = field(default_factory=dict)

    def takes_float(self, path: Path) -> bool:
        kinds = self.kinds.get(str(path[0]), ()) if len(path) == 1 else ()
        return any((kind.parts[0] if kind.kind == "option" else kind).kind == "float" for kind in kinds)

    def chooser(self, *purpose: object) -> random.Random:
        """One purpose always gets the same values, and two get different ones."""
        return random.Random(repr((self.seed, purpose)))

    def some(self, items: Sequence[_Item], most: int, *purpose: object) -> list[_Item]:
        return list(items) if len(items) <= most else self.chooser(*purpose).sample(items, most)


@dataclass(frozen=True)
class Values:
    """For one call. `models` are its arrays and its results, whose shapes an optional array may need."""

    words: Vocabulary
    models: Sequence[View]

    def instead_of(self, path: Path, value: CallValue) -> Iterator[CallValue | Absent]:
        """Integers and arrays get only None here. They have changes of their own."""
        given = self.words.given.get(path, ())
        yield from (each for each in given if value is None or not isinstance(each, CallArray | int))
        kinds = self.words.kinds.get(str(path[0]), ())
        for key in path[1:]:
            kinds = [part for kind in kinds if (part := _part(kind, key))]
        for kind in kinds:
            if kind.kind == "option" and value is not None:
                # The Rust's None stands for a key that is not given, in a dictionary and in `**kwargs`.
                is_key = isinstance(path[-1], str) and (len(path) > 1 or path[0] not in self.words.declared)
                yield Absent() if is_key else None
            bare = kind.parts[0] if kind.kind == "option" else kind
            if value is None or (bare.kind == "float" and isinstance(value, int)):
                yield from self._of(bare, path)
            elif isinstance(value, Fields) and not value.cls and bare.kind == "struct":
                more = (
                    item for item in self._filled(bare, path, True).items() if item[0] not in value.values
                )
                yield from (Fields("", {**value.values, key: part}) for key, part in more)
        if own := _OWN_KINDS.get(type(value)):
            yield from self._of(own, path)
        if isinstance(value, Items) and value.values:
            yield Items(value.kind, value.values[:-1])
            yield Items(value.kind, value.values + value.values[:1])

    def _of(self, kind: Type, path: Path) -> Sequence[CallValue]:
        """The first is the likeliest to be taken."""
        words, constants = self.words, self.words.constants
        chooser = words.chooser("value", path)
        match kind.kind:
            case "option":
                return self._of(kind.parts[0], path)
            case "bool":
                return [True, False]
            case "int":
                return [1 << chooser.randrange(4, 8), 2, 0, chooser.randrange(3, 100), 256]
            case "float":
                drawn = [round(chooser.uniform(*ends), 4) for ends in ((0.05, 0.95), (1.1, 40), (-3, -0.1))]
                named = map(float, words.some(constants.numbers, _MOST_NUMBERS, path))
                return [*drawn, 0.0, 1.0, 3e-9, *named]
            case "text":
                return [*words.some(constants.texts, _MOST_TEXTS, path), "something else"]
            case "dtype":
                return [DtypeValue(name) for name in dict.fromkeys((*USUAL_FLOATS, *constants.dtypes))]
            case "tensor":
                return self._arrays()
            case "list" | "tuple":
                fixed = len(kind.parts) if kind.kind == "tuple" else kind.length
                lengths = [2, 1, 3] if fixed is None else [fixed]
                items = [
                    self._of(kind.parts[at % len(kind.parts)], (*path, at)) for at in range(max(lengths))
                ]
                return [Items("tuple", tuple(each[0] for each in items[:n])) for n in lengths if all(items)]
            case "struct":
                return [Fields("", self._filled(kind, path, everything)) for everything in (True, False)]
        return []

    def _filled(self, struct: Type, path: Path, everything: bool) -> dict[str, CallValue]:
        keys = {rust_names([text])[text]: text for text in self.words.constants.texts}
        filled = {}
        for name, part in zip(struct.fields, struct.parts, strict=True):
            key = keys.get(name, name)
            if (everything or part.kind != "option") and (values := self._of(part, (*path, key))):
                filled[key] = values[0]
        return filled

    def _arrays(self) -> list[CallValue]:
        """A bias is as long as the first array's rows, and a mask or a label as its first axis."""
        whole = list(dict.fromkeys(tuple(model["shape"]) for model in self.models)) or [(1,)]
        cuts = (slice(None), slice(-1, None), slice(1), slice(-1), slice(1, 2), slice(2))
        shapes = list(dict.fromkeys(shape[cut] for cut in cuts for shape in whole))[:_MOST_SHAPES]
        usual = next((model["dtype"] for model in self.models if model["dtype"] in FLOATS), "float32")
        arrays = [(usual, shape, Fill()) for shape in (whole[0][-1:], *shapes, whole[0][:1])]
        for shape in (whole[0][:1], whole[0], whole[0][-1:]):
            arrays += [(dtype, shape, Fill(range=(0, 1))) for dtype in USUAL_INTEGERS]
        return [
            CallArray(dtype, shape, contiguous_strides(shape), 0, 0, fill) for dtype, shape, fill in arrays
        ]


def _part(kind: Type, key: str | int) -> Type | None:
    if kind.kind == "option":
        return _part(kind.parts[0], key)
    if isinstance(key, str):
        return dict(zip(kind.fields, kind.parts, strict=False)).get(rust_names([key])[key])
    return kind.parts[key % len(kind.parts)] if kind.kind in ("list", "tuple") and kind.parts else None
