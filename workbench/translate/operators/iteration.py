"""What a `for` or a comprehension goes through: items known one by one, or the head of a Rust loop."""

from collections.abc import Callable
from dataclasses import replace

from workbench.translate.operators import containers, kinds
from workbench.translate.operators.arithmetic import arithmetic
from workbench.translate.operators.branches import is_natural, unwrap
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.conversions import loaded
from workbench.translate.operators.kinds import INT
from workbench.translate.operators.loops import Loop, loop
from workbench.translate.operators.tree import Binding, Code, Expression, Var, code, is_loose, listed
from workbench.translate.operators.values import NOTHING, Dyn, Items, Known, Library, Struct, Value

_MOST_WRITTEN_OUT = 256


def _parts(value: Value) -> tuple[str, tuple[Value, ...]]:
    is_lazy = isinstance(value, Library) and value.name in ("range", "zip", "enumerate")
    receiver = getattr(value, "receiver", None)
    return (
        (getattr(value, "name", ""), receiver.values) if is_lazy and isinstance(receiver, Items) else ("", ())
    )


def known_items(b: Builder, value: Value) -> tuple[Value, ...] | None:
    """None if their number is known only at run time."""
    kind, parts = _parts(value)
    if kind == "range":
        bounds = [each.value for each in parts if isinstance(each, Known) and isinstance(each.value, int)]
        is_short = (
            len(bounds) == 3
            and bounds[2]
            and len(range(*bounds)[: _MOST_WRITTEN_OUT + 1]) <= _MOST_WRITTEN_OUT
        )
        return tuple(map(Known, range(*bounds))) if is_short else None
    if not kind:
        found = containers.sequence(b, value)
        return found.values if isinstance(found, Items) else None
    columns = [items for each in parts[1:] if (items := known_items(b, each)) is not None]
    if len(columns) < len(parts) - 1:
        return None
    if kind == "enumerate":
        return tuple(
            Items((arithmetic(b, parts[0], "+", Known(at)), each)) for at, each in enumerate(columns[0])
        )
    if parts[0] == Known(True) and len(set(map(len, columns))) > 1:
        b.fail("the arguments of zip() differ in length")
    return tuple(map(Items, zip(*columns, strict=False)))


def is_plain_data(value: Value) -> bool:
    """Whether a Rust loop can go through such items as well as copies of its body can."""
    if isinstance(value, Items | Struct):
        return all(map(is_plain_data, value.values if isinstance(value, Items) else value.fields.values()))
    return isinstance(value, Known) and not isinstance(value.value, str)


def _typed(bound: Expression) -> Expression:
    """Rust would take a loop over bare literals for one over `i32`."""
    if isinstance(bound, Code) and is_loose(bound):
        return (
            code("i64::from({})", bound)
            if bound.args
            else replace(bound, texts=(f"{bound.texts[0]}_i64",), loose=False)
        )
    return bound


def _head(b: Builder, value: Value) -> tuple[Expression, Var, Value]:
    """The iterator, its variable, and the Python's item."""
    head: Expression
    kind, parts = _parts(value)
    if kind == "range":
        start, stop, step = map(b.integer, parts)
        head = replace(code("{}..{}", _typed(start) if is_loose(stop) else start, stop), binding=Binding.OPEN)
        head = head if parts[2] == Known(1) else code("range({}, {}, {})?", start, stop, step)
        return head, (var := Var(INT)), Dyn(INT, var, natural=is_natural(parts[0]) and is_natural(parts[2]))
    if kind:
        if parts[0] == Known(True) and kind == "zip":
            lengths = [b.integer(containers.length(b, each)) for each in parts[1:]]
            b.do(code("same_lengths({})?", listed("&[", lengths, "]")))
        counter = [Library("range", Items((parts[0], Known(2**62), Known(1))))] * (kind == "enumerate")
        return _zipped([_head(b, each) for each in (*counter, *parts[1:])], is_counted=bool(counter))
    found = containers.sequence(b, value)
    if isinstance(found, Items) and found.values and all(b.type_of(each) == INT for each in found.values):
        first, *rest = map(b.integer, found.values)
        return listed("[", [_typed(first), *rest], "]"), (var := Var(INT)), Dyn(INT, var)
    found = containers.as_run_time(b, found)
    head, var = containers.iterated(b, found)
    return head, var, loaded(Dyn(var.type, var, var.is_ref, natural=found.natural))


def _zipped(heads: list[tuple[Expression, Var, Value]], is_counted: bool) -> tuple[Expression, Var, Value]:
    (head, var, item), *others = heads
    if is_counted and isinstance(head, Code):
        head = replace(code("{}..", _typed(head.args[0])), binding=head.binding)
    items = [item]
    for other, second, each in others:
        head, var = code("std::iter::zip({}, {})", head, other), Var(kinds.Type("tuple"), bases=(var, second))
        items.append(each)
    return head, var, Items(tuple(items))


def run_time_loop(b: Builder, value: Value, turn: Callable[[Value, Loop], object]) -> None:
    head, var, item = _head(b, value)
    loop(b, head, var, lambda this: turn(item, this))


def repeat(b: Builder, value: Value, turn: Callable[[Value], object]) -> None:
    items = known_items(b, value)
    if items is None:
        return run_time_loop(b, value, lambda item, _: turn(item))
    for item in items:
        key, entry = item.values if isinstance(item, Items) and len(item.values) == 2 else (NOTHING, NOTHING)
        if isinstance(entry, Dyn) and entry.type.kind == "maybe":
            unwrap(b, entry, lambda there, key=key: (turn(Items((key, there))), NOTHING)[1], lambda: NOTHING)  # type: ignore[misc]
        else:
            turn(item)
    return None
