"""Random changes to a call, and ones that are solved for, to give a number in the code a wanted value."""

import math
import random
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.model.calls import CallArray, CallValue, Fields, Items
from workbench.model.element_types import FLOATS, integer_limits
from workbench.verify.operators.draws import LAYOUTS, Site, laid, shaped, typed
from workbench.verify.operators.paths import GRADIENTS, Absent, Path
from workbench.verify.operators.specimens import MOST_ITEMS, Specimen
from workbench.verify.operators.values import USUAL_FLOATS, USUAL_INTEGERS, Values, Vocabulary
from workbench.verify.operators.variations import ARCHS, SM_COUNTS

_LARGEST, _MOST_ELEMENTS, _MOST_AXES = (1 << 31) + 8, 1 << 32, 5
_FIRST_BUFFER, _MOST_SINGLES = 1000, 6
_FLOATS = (*USUAL_FLOATS, *USUAL_FLOATS, "float64")
_NEAR = (1.0, 1.0, 1.0, -1.0, 0.5, 2.0, 0.96875, 1.03125, -2.0)


class Mutator:
    """`numbers` are the literals of the code. One that is listed twice is drawn twice as often."""

    def __init__(self, words: Vocabulary, numbers: Sequence[float], chooser: random.Random) -> None:
        self._words, self._pick, self._chance, self._chooser = words, chooser.choice, chooser.random, chooser
        self._reals = [0.0, 1.0, *map(float, numbers)]
        self._wholes = [8, *(int(each) for each in numbers if each == int(each) and each > 1)]
        self._others: dict[tuple[Path, type], list[CallValue | Absent]] = {}
        self._buffers: dict[Path, int] = {}
        self._kinds: list[Callable[[Specimen], Specimen]] = [
            *[self._integer] * 8,
            *[self._parameter] * 5,
            *[self._shape] * 3,
            *[self._dtype, self._layout, self._device] * 2,
            *(self._grad, self._alias, self._length),
        ]

    def mutated(self, call: Specimen) -> Specimen:
        for _ in self._kinds:
            if (new := self._pick(self._kinds)(call)) is not call:
                return new
        return call

    def forms(self, call: Specimen) -> Iterator[Specimen]:
        """In each layout and type, singly and together. Also with one more axis, as vectors hide layouts."""
        shapes = {path: array.shape for path, array in call.arrays.items()}
        flat = [*dict.fromkeys(shape for shape in shapes.values() if sum(n > 1 for n in shape) < 2)]
        higher = [
            self._reshaped(call, {path: (3, *own) for path, own in shapes.items() if own == shape})
            for shape in flat[:2]
        ]
        for start in (call, *higher):
            arrays = [*start.arrays.items()]
            for group in (arrays, *([each] for each in arrays[:_MOST_SINGLES])):
                for how in LAYOUTS:
                    yield self._with(start, {path: laid(array, how) for path, array in group})
                for usual in (dict.fromkeys(_FLOATS), USUAL_INTEGERS) if start is call else ():
                    alike = [(path, array) for path, array in group if array.dtype in usual]
                    for dtype in usual if alike else ():
                        yield self._with(start, {path: typed(array, dtype) for path, array in alike})

    def solved(self, call: Specimen, have: float, want: float) -> Specimen:
        """Guesses which of the call's numbers `have` comes from: as it is, as a factor, or as a term."""
        reals = [(path, value) for path, value in call.values.items() if type(value) is float]
        same = [(path, value) for path, value in reals if abs(value) == abs(have)]
        is_whole = have == int(have) and want == int(want)
        if reals and (not is_whole or (same and self._chance() < 0.5)):
            path, value = self._pick(same or reals)
            new = value * (want / have) if have else want
            return call.having({path: new * self._pick(_NEAR)}) if abs(new) < _LARGEST else call
        if have in call.conditions["reads"] and self._chance() < 0.5:
            return self._read(call, call.conditions["reads"].index(have), want)
        lists = [path for path, each in call.lists.items() if len(each.values) == have]
        if lists and 0 <= want <= MOST_ITEMS and self._chance() < 0.4:
            return self._lengthened(call, self._pick(lists), int(want))
        if not call.integers:
            return call
        have, want, sites = int(have), int(want), [*call.integers]
        equal = [site for site in sites if call.integers[site] == have]
        factors = [site for site in sites if have and (n := call.integers[site]) > 0 and have % n == 0]
        if equal and self._chance() < 0.75:
            return self.resized(call, self._tied(call, self._pick(equal)), want)
        if not factors or self._chance() < 0.25:
            site = self._pick(sites)
            return self.resized(
                call, self._tied(call, site), call.integers[site] + (want - have) * self._pick((1, 1, -1))
            )
        site = self._pick(factors)
        tied, rest = self._tied(call, site), have // call.integers[site]
        # The other factors give way until they divide what is wanted.
        for other in factors if want % rest and self._chance() < 0.5 else ():
            if other not in tied and (n := call.integers.get(other, 0)) > 1 and rest % n == 0 and want % rest:
                call = self.resized(call, self._tied(call, other), math.gcd(n, want))
                rest = rest // n * math.gcd(n, want)
        return self.resized(call, tied, self._pick((want // rest, -(-want // rest))))

    def resized(self, call: Specimen, sites: Sequence[Site], number: int) -> Specimen:
        new: dict[Path, CallValue] = {}
        shapes: dict[Path, list[int]] = {}
        for path, axis in sites:
            if axis is None:
                new[path] = number
            else:
                shapes.setdefault(path, [*call.arrays[path].shape])[axis] = number
        if abs(number) > _LARGEST or (shapes and number < 0):
            return call
        reshaped = self._reshaped(call, shapes)
        return call if shapes and reshaped is call else reshaped.having(new)

    def fitted(self, call: Specimen, outputs: Sequence[Mapping[str, object]]) -> Specimen:
        """With gradients that fit what its forward gave."""
        new: dict[Path, CallArray] = {}
        for at, output in enumerate(outputs):
            array, shape = call.arrays.get((GRADIENTS, at)), output.get("shape")
            if (
                array
                and isinstance(shape, list)
                and ([*array.shape], array.dtype) != (shape, output["dtype"])
            ):
                new[GRADIENTS, at] = typed(shaped(array, shape), output["dtype"])
        return self._with(call, new)

    def _with(self, call: Specimen, arrays: Mapping[Path, CallArray]) -> Specimen:
        """Each gets memory of its own."""
        new: dict[Path, CallValue] = {}
        for path, array in arrays.items():
            buffer = self._buffers.setdefault(path, _FIRST_BUFFER + len(self._buffers))
            new[path] = array if array.buffer == buffer else replace(array, buffer=buffer)
        return call.having(new) if new else call

    def _reshaped(self, call: Specimen, shapes: Mapping[Path, Sequence[int]]) -> Specimen:
        if any(
            len(shape) > _MOST_AXES or math.prod(n or 1 for n in shape) > _MOST_ELEMENTS
            for shape in shapes.values()
        ):
            return call
        return self._with(call, {path: shaped(call.arrays[path], shape) for path, shape in shapes.items()})

    def _tied(self, call: Specimen, site: Site) -> list[Site]:
        """Sites that are equal may be one thing, or two by accident."""
        value, how = call.integers[site], self._chance()
        equal = [other for other, n in call.integers.items() if n == value]
        if how < 0.15 or (site[1] is None and (how < 0.65 or value < 2)):
            return [site]
        if site[1] is None or (how > 0.7 and value > 1):
            return equal

        def places(path: Path, axis: int) -> tuple[int, int]:
            return axis, axis - len(call.arrays[path].shape)

        side, own = self._pick((0, 1, 1)), places(site[0], site[1])
        axes = [(path, axis) for path, axis in equal if axis is not None]
        return [
            each for each in axes if places(*each)[side] == own[side] or (each[0] != site[0] and how > 0.5)
        ]

    def _whole(self, call: Specimen, former: int) -> int:
        pick, known = self._pick, [*call.integers.values(), 1]
        match self._chooser.randrange(9):
            case 0 | 1:
                return pick((1, 1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 0))
            case 2:
                return pick((former + 1, former - 1, 2 * former, former // 2 or 1, 3 * former))
            case 3:
                return pick(self._wholes)
            case 4:
                return pick(self._wholes) * pick((1, 1, 2, 3, pick(self._wholes))) + pick((-1, 0, 1))
            case 5:
                return pick(known) + pick((0, 0, 1, -1))
            case 6:
                first, second = pick(known), pick(known)
                return pick((first * second, first + second, abs(first - second), first // (second or 1)))
            case 7:
                return 1 << self._chooser.randrange(pick((8, 18)))
        return self._chooser.randrange(-3, pick((20, 300, 5000)))

    def _integer(self, call: Specimen) -> Specimen:
        if not call.integers:
            return call
        site = self._pick([*call.integers])
        if site[1] is None and self._chance() < 0.1:
            return self.resized(call, [site], self._pick((0, -1, -2, -call.integers[site])))
        return self.resized(call, self._tied(call, site), self._whole(call, call.integers[site]))

    def _parameter(self, call: Specimen) -> Specimen:
        absent: list[Path] = [(name,) for name in self._words.kinds if name not in call.args]
        paths = [path for path in (*call.values, *absent) if path[0] != GRADIENTS]
        if not paths:
            return call
        value = call.values.get(path := self._pick(paths))
        if type(value) is float and self._chance() < 0.7:
            reals = [each for each in call.values.values() if type(each) is float]
            return call.having({path: self._pick(self._pick((self._reals, reals))) * self._pick(_NEAR)})
        if (key := (path, type(value))) not in self._others:
            others = Values(self._words, [*map(vars, call.arrays.values())]).instead_of(path, value)
            is_whole = isinstance(value, Items | Fields)
            self._others[key] = [each for each in others if not (is_whole and isinstance(each, Items))]
        if not self._others[key] or (new := self._pick(self._others[key])) == value:
            return call
        if not isinstance(new, CallArray):
            return call.having({path: new})
        if call.arrays and self._chance() < 0.7:
            model = self._pick([*call.arrays.values()])
            new = shaped(model if self._chance() < 0.6 else new, self._akin(model.shape))
        return self._with(call, {path: new})

    def _akin(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape itself, or one with the same elements, or one that broadcasts with it."""
        at = self._chooser.randrange(len(shape) + 1)
        head, tail = shape[:at], shape[at:]
        return self._pick(
            (
                *(shape, shape, tail, head or shape[-1:], (*head, *tail[1:]), (*tail, *head), shape[::-1]),
                *((*head, 1, *tail), (*head, 1, *tail[1:]), (*shape[1:-1], 1), (*head, math.prod(tail))),
                *((math.prod(head), *tail), (self._pick((1, 2, 3)), *shape), (*head, 2, *tail)),
            )
        )

    def _group(self, call: Specimen, key: Callable[[CallArray], object]) -> dict[Path, CallArray]:
        """One array, or all that are like it, or most of those."""
        if not call.arrays:
            return {}
        chosen, share = self._pick([*call.arrays]), self._pick((0.0, 0.0, 0.6, 1.0, 1.0))
        own = key(call.arrays[chosen])
        return {
            path: array
            for path, array in call.arrays.items()
            if path == chosen or (key(array) == own and self._chance() < share)
        }

    def _shape(self, call: Specimen) -> Specimen:
        if not (group := self._group(call, lambda array: array.shape)):
            return call
        model = self._pick([*self._pick((group, call.arrays)).values()])
        return self._reshaped(call, dict.fromkeys(group, self._akin(model.shape)))

    def _dtype(self, call: Specimen) -> Specimen:
        group = self._group(call, lambda array: array.dtype)
        usual = _FLOATS if any(array.dtype in FLOATS for array in group.values()) else USUAL_INTEGERS
        dtype = self._pick((*usual, *usual, *self._words.constants.dtypes, "int32", "float32"))
        return self._with(call, {path: typed(array, dtype) for path, array in group.items()})

    def _layout(self, call: Specimen) -> Specimen:
        """Besides the usual layouts: the axes in any order, with room after one of them."""
        group = self._group(call, lambda array: array.shape)
        if not group or self._chance() < 0.4:
            how = self._pick(LAYOUTS)
            return self._with(call, {path: laid(array, how) for path, array in group.items()})
        shape = next(iter(group.values())).shape
        order, strides, step = [*reversed(range(len(shape)))], [0] * len(shape), 1
        if self._chance() < 0.3:
            self._chooser.shuffle(order)
        wide, room = self._pick(order or [0]), self._pick((0, 1, 2, 4, 8, 16))
        for axis in order:
            strides[axis] = step = (step + room if room else 2 * step) if axis == wide else step
            step *= max(shape[axis], 1)
        offset = self._pick((0, 0, 0, 1, 4, 8))
        plain = {path: laid(array, "plain") for path, array in group.items()}
        return self._with(
            call, {path: replace(each, strides=tuple(strides), offset=offset) for path, each in plain.items()}
        )

    def _grad(self, call: Specimen) -> Specimen:
        if call.origin.experiment.call.library != "torch":
            return call
        group = self._group(call, lambda array: array.requires_grad).items()
        floats = [(path, array) for path, array in group if array.dtype in FLOATS and path[0] != GRADIENTS]
        return self._with(
            call, {path: replace(each, requires_grad=not each.requires_grad) for path, each in floats}
        )

    def _alias(self, call: Specimen) -> Specimen:
        group = [*self._group(call, lambda array: (array.shape, array.dtype)).items()]
        group = [each for each in group if each[0][0] != GRADIENTS]
        if len(group) < 2:
            return call
        (_, array), (path, _) = self._chooser.sample(group, 2)
        return call.having({path: array})

    def _length(self, call: Specimen) -> Specimen:
        if not (lists := call.lists):
            return call
        chosen = self._pick([*lists])
        return self._lengthened(call, chosen, len(lists[chosen].values) + self._pick((-1, -1, 1, 1, 2)))

    def _lengthened(self, call: Specimen, chosen: Path, length: int) -> Specimen:
        """Most often with the other lists that are as long."""
        lists, is_alone = call.lists, self._chance() < 0.25
        count = len(lists[chosen].values)
        new = {
            path: Items(each.kind, (each.values * length)[:length])
            for path, each in lists.items()
            if path == chosen or (not is_alone and len(each.values) == count and len(path) == len(chosen))
        }
        call = call.having(new)
        return self._with(call, {path: array for path, array in call.arrays.items() if path[:-1] in new})

    def _device(self, call: Specimen) -> Specimen:
        reads, how = call.conditions["reads"], self._chance()
        if reads and how < 0.5:
            at = self._chooser.randrange(len(reads))
            is_real = isinstance(reads[at], float)
            return self._read(
                call, at, self._pick(self._reals) * self._pick(_NEAR) if is_real else self._whole(call, 1)
            )
        if how > 0.75 and any(event["op"] == "choice" for event in call.origin.trace.events):
            return call.under(choices=(self._chooser.randrange(64),))
        return call.under(sm_count=self._pick(SM_COUNTS)) if how > 0.8 else call.under(arch=self._pick(ARCHS))

    def _read(self, call: Specimen, at: int, number: float) -> Specimen:
        """With the nearest number that the array which is read can hold."""
        reads = [*call.conditions["reads"]]
        dtype = [event["input"]["dtype"] for event in call.origin.trace.events if event["op"] == "read"][at]
        if isinstance(reads[at], bool):
            reads[at] = not reads[at]
        elif isinstance(reads[at], int):
            least, most = integer_limits(dtype)
            reads[at] = min(max(int(number), least, -_LARGEST), most, _LARGEST)
        elif dtype in ("float32", "float64"):
            reads[at] = struct.unpack("f", struct.pack("f", min(max(number, -_LARGEST), _LARGEST)))[0]
        else:
            reads[at] = min(max(round(number * 8) / 8, -2.0), 2.0)
        return call.under(reads=tuple(reads))
