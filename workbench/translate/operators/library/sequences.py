"""Python's ways to search, order and rearrange a sequence."""

from collections.abc import Callable
from dataclasses import replace

from workbench.translate.operators import containers, kinds
from workbench.translate.operators.branches import branch
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.comparisons import first_match, ordered, truth
from workbench.translate.operators.containers import Slice, item_at, sequence, sliced
from workbench.translate.operators.kinds import INT
from workbench.translate.operators.library.registry import HANDLERS, handles
from workbench.translate.operators.tree import code
from workbench.translate.operators.values import ITEMS, NOTHING, Dyn, Items, Known, Library, Value

_FIRST, _LAST = Known(0), Known(-1)


@handles("list.pop")
def popped(b: Builder, target: Value, index: Value = _LAST) -> Value:
    ref, items = containers.mutable_list(b, target)
    item = b.named(item_at(b, items, index), "")
    after = [] if index == _LAST else [sliced(b, sliced(b, items, Slice(index)), Slice(Known(1)))]
    b.slots(ref)[ITEMS] = containers.concatenated(b, [sliced(b, items, Slice(stop=index)), *after], "list")
    return item


@handles("list.insert")
def insert(b: Builder, target: Value, index: Value, item: Value) -> Value:
    ref, items = containers.mutable_list(b, target)
    parts = sliced(b, items, Slice(stop=index)), Items((item,)), sliced(b, items, Slice(index))
    b.slots(ref)[ITEMS] = containers.concatenated(b, parts, "list")
    return NOTHING


@handles("list.index")
def position(b: Builder, values: Value, item: Value) -> Value:
    found = sequence(b, values)
    if isinstance(found, Items):
        return first_match(b, item, [(each, Known(at)) for at, each in enumerate(found.values)], None)
    search = code(
        "{}.iter().position(|&item| item == {}).given()? as i64", b.integers(found), b.integer(item)
    )
    return b.result(INT, search, natural=True)


def repeated(b: Builder, values: Value, count: Value) -> Value:
    """`values * count`."""
    if isinstance(count, Known) and isinstance(count.value, int):
        return containers.concatenated(b, [values] * count.value or [Items(())])
    found, type = sequence(b, values), kinds.list_of(INT)
    if not b.fits(found, type):
        b.need_constant("a repetition whose count is known only at run time")
    flavour = found.flavour if isinstance(found, Items) else found.type.flavour
    copies = code("<[i64]>::repeat({}, max({}, 0) as usize)", b.lent_as(found, type), b.integer(count))
    return b.let(replace(type, flavour=flavour), copies)


def _extreme(name: str) -> Callable[..., Value]:
    def by_key(b: Builder, found: Items | Dyn, key: Value) -> Value:
        first = item_at(b, found, _FIRST)
        box = b.new("object", {"best": first, "score": b.named(b.call(key, [first], {}), "")})

        def turn(item: Value) -> None:
            score = b.named(b.call(key, [item], {}), "")
            is_better = ordered(b, score, "<" if name == "min" else ">", b.slots(box)["score"])
            branch(
                b, is_better, lambda: b.slots(box).update(best=item, score=score) or NOTHING, lambda: NOTHING
            )

        b.repeat(sliced(b, found, Slice(Known(1))), turn)
        return b.slots(box)["best"]

    def extreme(b: Builder, *values: Value, key: Value = NOTHING, default: Value | None = None) -> Value:
        found = sequence(b, values[0] if len(values) == 1 else Items(values))

        def best() -> Value:
            return (
                b.call(Library(f"numbers.{name}"), [found], {}) if key == NOTHING else by_key(b, found, key)
            )

        return branch(b, default is None or truth(b, found), best, lambda: default or NOTHING)

    return extreme


HANDLERS.update({f"builtins.{name}": _extreme(name) for name in ("min", "max")})
