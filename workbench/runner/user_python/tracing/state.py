"""Puts the user's modules back as they were after their import, so that each call meets empty caches."""

import functools
import sys
from collections import deque
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from ..unknowns import Unknown
from .watching import WATCH

_DEEPEST = 4
_PLAIN = frozenset({int, float, bool, str, bytes, type(None), Unknown})


class ModuleState:
    """The variables of the modules that were `note`d, and the containers and objects that those reach."""

    def __init__(self) -> None:
        self._seen: dict[int, object] = {}
        self._containers: list[tuple[Any, Any]] = []
        self._steps: list[Callable[[], object]] = []

    def note(self, scope: dict[str, Any]) -> None:
        if id(scope) not in self._seen:
            self._seen[id(scope)] = scope
            self._steps.append(functools.partial(scope.update, dict(scope)))
            self._steps.append(functools.partial(_forget_new_names, scope, set(scope)))
            for name, value in list(scope.items()):
                if not name.startswith("__"):
                    self._keep(value, 0, is_package="__path__" in scope)

    def restore(self) -> None:
        for container, contents in self._containers:
            if container or contents:
                container.clear()
                (container.extend if isinstance(container, list | deque) else container.update)(contents)
        for step in self._steps:
            step()

    def _keep(self, value: Any, depth: int, is_package: bool = False) -> None:
        kind = type(value)
        if kind in _PLAIN or id(value) in self._seen or depth > _DEEPEST:
            return
        if issubclass(kind, ModuleType):
            # A package holds all of its modules, and those that run are noted then.
            if not is_package and WATCH.is_users(vars(value).get("__file__") or "<"):
                self.note(vars(value))
            return
        self._seen[id(value)] = value
        for part in self._parts(value, kind):
            self._keep(part, depth + 1)

    def _parts(self, value: Any, kind: type) -> list[Any]:
        if issubclass(kind, dict | list | set | deque):
            self._containers.append((value, dict(value) if isinstance(value, dict) else list(value)))
            return list(value.values() if isinstance(value, dict) else value)
        if kind is tuple:
            return list(value)
        if kind is functools._lru_cache_wrapper:
            self._steps += [value.cache_clear] * _is_users_code(value.__wrapped__)
            return [value.__wrapped__]
        if _is_users_code(value):
            return [vars(value), value.__defaults__, value.__closure__]
        if kind is CellType and value != CellType():
            self._steps.append(functools.partial(setattr, value, "cell_contents", value.cell_contents))
            return [value.cell_contents]
        if issubclass(kind, type) and _is_users_class(value):
            data = {n: v for n, v in vars(value).items() if n[:2] != "__" and not hasattr(type(v), "__get__")}
            self._steps.append(functools.partial(_reset_class, value, data))
            return [
                getattr(each, "__func__", each) if type(each) is staticmethod else each
                for each in vars(value).values()
            ]
        return [getattr(value, "__dict__", None)] if kind is SimpleNamespace or _is_users_class(kind) else []


def _is_users_code(value: object) -> bool:
    return type(value) is FunctionType and WATCH.is_users(value.__code__.co_filename)


def _is_users_class(cls: type) -> bool:
    return WATCH.is_users(getattr(sys.modules.get(cls.__module__), "__file__", None) or "<")


def _forget_new_names(scope: dict[str, Any], old: set[str]) -> None:
    for name in scope.keys() - old:
        if not issubclass(type(scope[name]), ModuleType):
            del scope[name]


def _reset_class(cls: type, data: dict[str, Any]) -> None:
    for name, value in data.items():
        if vars(cls).get(name) is not value:
            setattr(cls, name, value)
