"""Arrays that are chosen at run time, which become numbers that say which array, and which part of it."""

from collections.abc import Iterable, Iterator, Sequence

from workbench.model.facts import Symbol
from workbench.translate.api import arrays
from workbench.translate.builder import Builder
from workbench.translate.conversions import cast, literal
from workbench.translate.operands import items, tile
from workbench.translate.symbols import I32, I64
from workbench.translate.tree import read
from workbench.translate.values import Array, ArrayList, Picked, Value, const, fresh, parts_of

Source = Array | ArrayList
GET_ATTRIBUTE = Symbol("builtin", "getattr")


def sources_in(value: Value) -> Iterator[Source]:
    """The kernel's parameters that the value is made from."""
    if isinstance(value, Picked):
        yield from value.sources
    elif isinstance(value, Array):
        whole = value.whole or value
        yield whole.item_of[0] if whole.item_of else whole
    elif isinstance(value, ArrayList):
        yield value
    else:
        for part in parts_of(value).values():
            yield from sources_in(part)


def is_sliced(value: Array | Picked) -> bool:
    return bool(value.window if isinstance(value, Picked) else value.whole)


def position(b: Builder, source: Source) -> int:
    return [parameter.name for parameter in b.facts.parameters].index(source.origin)


def common_sources(b: Builder, found: Iterable[Source]) -> tuple[Source, ...] | None:
    """None if they differ in type, which Python refuses too."""
    sources = sorted({each.origin: each for each in found}.values(), key=lambda each: position(b, each))
    for other in sources[1:]:
        if arrays.element(b, other) != arrays.element(b, sources[0]):
            b.variant.tie(arrays.element(b, other), arrays.element(b, sources[0]))
    kinds = {(arrays.element(b, each), arrays.rank_of(b, each)) for each in sources}
    return tuple(sources) if len(kinds) == 1 else None


def as_picked(b: Builder, value: Array | Picked, sources: Sequence[Source], sliced: bool) -> Picked:
    """In the one form that all values of a variable must have."""
    b.differs("cutile cannot carry an array through a branch or a loop, so numbers stand for it")
    item: Value = literal(0, I32) if any(isinstance(each, ArrayList) for each in sources) else None
    if isinstance(value, Picked):
        source = const(position(b, value.sources[0])) if value.source is None else value.source
        item, window = value.item or item, value.window
    else:
        whole, window = value.whole or value, None
        source = const(position(b, whole))
        item = read(whole.item_of[1]) if whole.item_of else item
    if sliced and not window:
        starts = [(axis, read(var)) for axis, var in value.starts] if isinstance(value, Array) else []
        offset = (
            arrays.offset_in(b, value, starts) if isinstance(value, Array) and starts else literal(0, I64)
        )
        extents = items(b.inline(b, GET_ATTRIBUTE, [value, "shape"], {}))
        window = (offset, *(cast(b, tile(b, extent), I32) for extent in extents))
    return Picked(tuple(sources), source if len(sources) > 1 else None, item, window)


def made_from(b: Builder, picked: Picked, source: Source) -> Array:
    """The array, given that `source` is the one that was picked."""
    whole = arrays.list_item(b, source, fresh(picked.item)) if isinstance(source, ArrayList) else source
    if not picked.window:
        return whole
    offset, *extents = items(fresh(picked.window))
    return arrays.window(b, whole, tile(b, offset), extents)
