"""The values inside a call, each by its path."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.model.calls import Call, CallArray, CallValue, Fields, Items

# A parameter's name, then keys and indices. The gradients of a backward pass are a list under GRADIENTS.
Path = tuple[str | int, ...]
GRADIENTS = "the gradients"


class Absent:
    """In place of a value, to take a key or an item out."""

    def __repr__(self) -> str:
        return "absent"


def path_text(path: Path) -> str:
    if path[0] == GRADIENTS:
        return f"gradient {path[1]}"
    return str(path[0]) + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path[1:])


def values_under(path: Path, value: CallValue) -> Iterator[tuple[Path, CallValue]]:
    yield path, value
    if isinstance(value, Items | Fields):
        for key, part in enumerate(value.values) if isinstance(value, Items) else value.values.items():
            yield from values_under((*path, key), part)


def values_of(call: Call) -> dict[Path, CallValue]:
    """Lists and dictionaries come before what they hold."""
    tops: list[tuple[Path, CallValue]] = [((name,), value) for name, value in call.args.items()]
    tops += [((GRADIENTS, index), value) for index, value in enumerate(call.gradients)]
    return dict(pair for top in tops for pair in values_under(*top))


def arrays_by_path(call: Call) -> dict[Path, CallArray]:
    return {path: value for path, value in values_of(call).items() if isinstance(value, CallArray)}


def put(whole: CallValue, path: Path, value: CallValue | Absent) -> CallValue:
    key, rest = path[0], path[1:]
    if isinstance(whole, Items) and isinstance(key, int) and key < len(whole.values):
        part = put(whole.values[key], rest, value) if rest else value
        middle = () if isinstance(part, Absent) else (part,)
        return Items(whole.kind, (*whole.values[:key], *middle, *whole.values[key + 1 :]))
    if isinstance(whole, Fields) and isinstance(key, str) and (key in whole.values or not rest):
        part = put(whole.values[key], rest, value) if rest else value
        if isinstance(part, Absent):
            return Fields(whole.cls, {name: each for name, each in whole.values.items() if name != key})
        return Fields(whole.cls, {**whole.values, key: part})
    return whole


def with_values(call: Call, new: dict[Path, CallValue | Absent]) -> Call:
    """A path that leads nowhere is passed over, but a dictionary may get a new key."""
    whole: CallValue = Fields("", {**call.args, GRADIENTS: Items("tuple", call.gradients)})
    for path, value in new.items():
        whole = put(whole, path, value)
    assert isinstance(whole, Fields)
    args = dict(whole.values)
    gradients = args.pop(GRADIENTS)
    assert isinstance(gradients, Items)
    return replace(call, args=args, gradients=gradients.values)
