"""Arguments that are not numbers, arrays or lists: tuples, dataclasses, strings, dtypes, enums and None.

Such an argument is part of the kernel's name, as a template in which `...` stands for each number, array and
list. Those become parameters of their own, so launch records and launchers stay flat.
"""

import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import tile_internals
from .resolving import Hole, is_frozen_dataclass

_Path = tuple[int | str, ...]


@dataclass(frozen=True)
class Structured:
    """A kernel with the templates of some of its parameters."""

    kernel: Any
    templates: Mapping[str, object] = field(default_factory=dict)

    def flatten(self) -> tuple[list[dict[str, Any]], dict[str, object]]:
        """The flat parameters, and each of the kernel's own with a Hole for them."""
        names = tile_internals.parameter_names(self.kernel)
        flat: list[dict[str, Any]] = []
        taken = set(names)

        def hole(path: _Path) -> Hole:
            name = "_".join(map(str, path))
            while path[1:] and name in taken:
                name += "_"
            taken.add(name)
            flat.append({"name": name, **tile_internals.annotation_at(self.kernel, path)})
            return Hole(name)

        def fill(path: _Path, leaf: object) -> object:
            return hole(path) if leaf is ... else leaf

        return flat, {name: map_leaves(self.templates.get(name, ...), fill, (name,)) for name in names}


def map_leaves(value: Any, change: Callable[[_Path, Any], object], path: _Path = ()) -> Any:
    if isinstance(value, tuple):
        return tuple(map_leaves(item, change, (*path, index)) for index, item in enumerate(value))
    if is_frozen_dataclass(type(value)):
        names = [each.name for each in dataclasses.fields(value)]
        return instance(type(value), {n: map_leaves(getattr(value, n), change, (*path, n)) for n in names})
    return change(path, value)


def instance(cls: type, fields: Mapping[str, object]) -> object:
    """Without running the class's own code, which may not expect a template."""
    if set(fields) != {each.name for each in dataclasses.fields(cls)}:
        raise TypeError(f"not the fields of {cls.__name__}")
    made: object = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(made, name, value)
    return made


def take_apart(kernel: Any, args: Sequence[object]) -> tuple[Structured, list[object]]:
    """The structure of a launch's arguments, and the values of the flat parameters."""
    values: list[object] = []

    def split(_: _Path, leaf: object) -> object:
        is_fixed = leaf is None or (isinstance(leaf, str | enum.Enum) and not isinstance(leaf, int))
        if is_fixed or (not isinstance(leaf, int | float | list) and tile_internals.dtype_name(leaf)):
            return leaf
        values.append(leaf)
        return ...

    names = tile_internals.parameter_names(kernel)
    templates = {name: map_leaves(value, split) for name, value in zip(names, args, strict=False)}
    return Structured(kernel, {name: each for name, each in templates.items() if each is not ...}), values
