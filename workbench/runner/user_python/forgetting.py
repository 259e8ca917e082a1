"""Makes unknown whatever a statement would have changed, had it run to its end."""

import ast
import contextlib
import enum
import itertools
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from .effects import Globals, UserModules
from .statements import FUNCTIONS, INSIDE, Dotted, use_in_body
from .unknowns import Gap, Unknown, gap_of

_FIXED = (int, float, complex, str, bytes, range, type(None), enum.Enum, Unknown)
_CODE = (ModuleType, FunctionType, BuiltinFunctionType)
_INERT_MODULES = ("cuda.", "logging", __package__ or "")
_DEPTH, _ITEMS = 3, 256


class Forgetter:
    """The remover of values that are out of date."""

    def __init__(self, modules: UserModules) -> None:
        self._modules = modules
        self._of_changed_objects: set[Gap] = set()

    def forget(self, home: Globals, path: Dotted, gap: Gap, depth: int = 0) -> None:
        """`path` is what would be stored to."""
        if len(path) == 1:
            home.values[path[0]] = Unknown(gap)
            return
        value, rest = home.values.get(path[0]), path[1:]
        while rest[1:] and rest[0] in _attributes(value):
            value, rest = _attributes(value)[rest[0]], rest[1:]
        is_cached = hasattr(type(value), "cache_info")
        if (earlier := gap_of(value)) in self._of_changed_objects:
            # One more pass then settles a whole run of changes.
            earlier.pending |= gap.pending if earlier.pending else set()
        elif earlier or (rest[0] == INSIDE and (is_cached or issubclass(type(value), FunctionType | type))):
            for where, source in self._sources(home, path) if depth < _DEPTH else ():
                self.forget(where, source, gap, depth + 1)
            if is_cached:
                self._forget_object(value, gap)
        elif len(rest) > 1 and type(value) in (dict, list, tuple, set):
            self._forget_object(value, gap, only_items=True)  # or a copy of it is changed
        elif len(rest) > 1 or not self._forget_attribute(value, rest[0], gap):
            self._forget_object(value, gap)

    def _sources(self, home: Globals, path: Dotted) -> Iterator[tuple[Globals, Dotted]]:
        """The same path through what its first name was taken from, or what that function returns."""
        for statement, where in home.origins.get(path[0], ()):
            if isinstance(statement.node, FUNCTIONS) and path[1] == INSIDE and path[2:]:
                use = use_in_body(statement.node)
                local = use.binds - use.declared_global
                local |= {each.arg for each in ast.walk(statement.node.args) if isinstance(each, ast.arg)}
                sources = [(*p, *path[2:]) for p in use.aliases.get("return", ()) if p and p[0] not in local]
            else:
                sources = [(*p, *path[1:]) for p in statement.use.aliases.get(path[0], ()) if p]
            yield from (self._modules.follow(where, source) for source in sources)

    def _forget_attribute(self, owner: Any, name: str, gap: Gap) -> bool:
        if (
            name == INSIDE
            or not self._is_changeable(owner)
            or hasattr(getattr(type(owner), name, 0), "__set__")
        ):
            return False
        with contextlib.suppress(AttributeError, TypeError):
            (type if isinstance(owner, type) else object).__setattr__(owner, name, Unknown(gap))
            return True
        return False

    def _forget_object(self, value: object, gap: Gap, only_items: bool = False) -> None:
        """Under each name, with all that holds it or is a part of it."""
        if not (parts := set(self._parts(value, _DEPTH)) - ({id(value)} if only_items else set())):
            return
        own = Gap(set(gap.pending), gap.failure)
        self._of_changed_objects.add(own)
        for home in self._modules.by_id.values():
            for name, other in list(home.values.items()):
                if name != "__builtins__" and not parts.isdisjoint(self._parts(other, _DEPTH)):
                    home.values[name] = Unknown(own)

    def _parts(self, value: Any, depth: int) -> Iterator[int]:
        """The ids of the changeable objects in it."""
        kind = type(value)
        if not self._is_changeable(value):
            return
        if not issubclass(kind, tuple | frozenset) and not _is_frozen(kind):
            yield id(value)
        if issubclass(kind, dict | list | tuple):
            items = value.values() if issubclass(kind, dict) else value
        else:
            items = [item for name, item in _attributes(value).items() if not name.startswith("__")]
        for item in itertools.islice(items, _ITEMS if depth else 0):
            yield from self._parts(item, depth - 1)

    def _is_changeable(self, value: Any) -> bool:
        kind = type(value)
        if issubclass(kind, _FIXED + _CODE) or str(kind.__module__).startswith(_INERT_MODULES):
            return False
        if issubclass(kind, type):
            return self._modules.defines(value)
        return kind.__name__ != "dtype" and kind.__module__ != "typing"


def _is_frozen(kind: type) -> bool:
    return bool(getattr(vars(kind).get("__dataclass_params__"), "frozen", False))


def _attributes(value: Any) -> Any:
    return {} if issubclass(type(value), _FIXED + _CODE) else getattr(value, "__dict__", {})
