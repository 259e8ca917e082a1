"""Walks: the positions that an array's elements have, in row-major order, whatever shape the array has."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

_KEPT = 4096


class Walk(NamedTuple):
    """`axes` has (extent, stride) from the outermost on. None has extent 1, and no two could be one."""

    offset: int
    axes: tuple[tuple[int, int], ...]

    @property
    def length(self) -> int:
        return math.prod(extent for extent, _ in self.axes)

    @property
    def is_plain(self) -> bool:
        """It visits 0, 1, 2 and so on."""
        return self.offset == 0 and all(stride == 1 for _, stride in self.axes) and len(self.axes) < 2


def walk(offset: int, axes: Iterable[tuple[int, int]]) -> Walk:
    merged: list[tuple[int, int]] = []
    for extent, stride in axes:
        if extent == 1:
            continue
        if merged and merged[-1][1] == extent * stride:
            extent *= merged.pop()[0]
        merged.append((extent, stride))
    return Walk(offset, tuple(merged))


def places(extents: Sequence[int]) -> list[int]:
    """The strides of row-major order."""
    return [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]


@lru_cache(_KEPT)
def in_memory_order(visited: Walk) -> tuple[Walk, Walk]:
    """The same positions, rising and each once; and at which step `visited` comes to each of them."""
    steps = places([extent for extent, _ in visited.axes])
    axes = sorted(
        (-stride, extent, step) for (extent, stride), step in zip(visited.axes, steps, strict=True) if stride
    )
    region = walk(visited.offset, ((extent, -stride) for stride, extent, _ in axes))
    return region, walk(0, ((extent, step) for _, extent, step in axes))


@lru_cache(_KEPT)
def along(outer: Walk, steps: Walk) -> Walk | None:
    """The positions that `outer` has at these steps, if they make a walk."""
    own = places([extent for extent, _ in outer.axes])
    digits = [(extent, step, stride) for (extent, stride), step in zip(outer.axes, own, strict=True)]
    return _recounted(steps, digits, outer.offset)


@lru_cache(_KEPT)
def within(region: Walk, visited: Walk) -> Walk | None:
    """The steps at which `region` comes to these positions, if it has them all and they make a walk."""
    own = places([extent for extent, _ in region.axes])
    digits = [(extent, stride, step) for (extent, stride), step in zip(region.axes, own, strict=True)]
    return _recounted(Walk(visited.offset - region.offset, visited.axes), digits, 0)


def _recounted(numbers: Walk, digits: Sequence[tuple[int, int, int]], offset: int) -> Walk | None:
    """Reads each number as digits of (extent, old worth, new worth). None if a digit would overflow."""
    rest, highest = numbers.offset, []
    if rest < 0 or any(old <= 0 for _, old, _ in digits):
        return None
    for _, old, new in digits:
        digit, rest = divmod(rest, old)
        highest.append(digit)
        offset += digit * new
    axes: list[tuple[int, int]] = []
    for count, step in numbers.axes:
        pieces = [] if step else [(count, 0)]
        while step and count > 1:
            at = next((at for at, (_, old, _) in enumerate(digits) if old <= step), None)
            if at is None or step % digits[at][1]:
                return None
            extent, old, new = digits[at]
            times = step // old
            taken = count if times * (count - 1) < extent else extent // times
            if taken < 2 or count % taken:
                return None
            highest[at] += times * (taken - 1)
            pieces.append((taken, times * new))
            count, step = count // taken, step * taken
        axes += reversed(pieces)
    fits = not rest and all(digit < extent for digit, (extent, _, _) in zip(highest, digits, strict=True))
    return walk(offset, axes) if fits else None


@lru_cache(_KEPT)
def are_apart(first: Walk, second: Walk) -> bool:
    """Whether they surely share no position: their spans do not meet, in all memory or in a row of it."""

    def span(visited: Walk, row: int) -> tuple[int, int]:
        reaches = [(extent - 1) * stride for extent, stride in visited.axes if not row or stride % row]
        start = visited.offset % row if row else visited.offset
        return start + sum(each for each in reaches if each < 0), start + sum(
            each for each in reaches if each > 0
        )

    for row in {0, *(abs(stride) for _, stride in first.axes + second.axes)}:
        earlier, later = sorted((span(first, row), span(second, row)))
        if earlier[1] < later[0] and (not row or (earlier[0] >= 0 and later[1] < row)):
            return True
    return False
