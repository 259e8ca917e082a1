"""A Python object that a kernel refers to, as the data that `facts.Resolved` is read from."""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable, Mapping
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .unknowns import gap_of

_API = {id(getattr(ct, name)): name for name in ct.__all__}
_MAX_ITEMS = 4096
_MAX_DEPTH = 8
_LIBRARY_FUNCTIONS = ("dataclasses.replace",)


class Hole:
    """The place of the flat parameter `name` inside a tuple or a dataclass."""

    def __init__(self, name: str) -> None:
        self.name = name


class Opaque(dict[str, Any]):
    """The symbol of an object that the rules cannot read. `value` is for the fingerprint alone."""

    def __init__(self, description: str, value: object) -> None:
        super().__init__(symbol("opaque", description))
        self.value = value


def symbol(kind: str, name: str) -> dict[str, Any]:
    return {"kind": kind, "name": name}


def is_frozen_dataclass(kind: object) -> bool:
    return isinstance(kind, type) and getattr(vars(kind).get("__dataclass_params__"), "frozen", False)


class Resolver:
    """A converter of objects to data. `key_of` describes a function of the user's and gives its key."""

    def __init__(self, key_of: Callable[[FunctionType], str | None]) -> None:
        self._key_of = key_of
        self._open: list[object] = []

    def resolve(self, value: Any) -> Any:
        if gap_of(value):
            return Opaque("a value that could not be computed", value)
        if len(self._open) > _MAX_DEPTH or any(value is outer for outer in self._open):
            return Opaque(f"an object of type {type(value).__name__}, nested too deeply", value)
        self._open.append(value)
        try:
            return self._resolve(value)
        finally:
            self._open.pop()

    def _resolve(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, enum.Enum) and not isinstance(value, int):
            if id(kind) in _API:
                return symbol("enum", f"{kind.__name__}.{value.name}")
            name = f"{kind.__module__}.{kind.__name__}.{value.name}"
            return {"form": "member", **symbol("enum", name), "value": self.resolve(value.value)}
        if kind.__module__ == "numpy" and (dtype := tile_internals.dtype_name(kind)):
            return {"form": "number", "dtype": dtype, "value": value.item()}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple | list | range) and len(value) <= _MAX_ITEMS:
            return [self.resolve(item) for item in value]
        if isinstance(value, dict) and len(value) <= _MAX_ITEMS:
            return self._instance(None, value)
        if is_frozen_dataclass(kind):
            cls = self.resolve(kind)
            fields = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
            return self._instance(cls, fields) if "form" in cls else cls
        if isinstance(value, MethodType):
            parts = {"receiver": self.resolve(value.__self__), "function": self.resolve(value.__func__)}
            return {"form": "method", **parts}
        return self._named(value)

    def _instance(self, cls: object, items: dict[Any, Any]) -> dict[str, Any]:
        keys, values = ([self.resolve(each) for each in part] for part in (items, items.values()))
        return {"form": "instance", "cls": cls, "keys": keys, "values": values}

    def _named(self, value: Any) -> dict[str, Any]:
        if isinstance(value, Hole):
            return symbol("parameter", value.name)
        if value is NotImplemented or value is Ellipsis:
            return symbol("builtin", str(value))
        if isinstance(value, BuiltinFunctionType | type) and value.__module__ == "builtins":
            return symbol("builtin", value.__name__)
        if dtype := tile_internals.dtype_name(value):
            return symbol("dtype", dtype)
        if id(value) in _API:
            return symbol("api", _API[id(value)])
        if isinstance(value, BuiltinFunctionType) and value.__module__:
            return symbol("builtin", f"{value.__module__.lstrip('_')}.{value.__name__}")
        if isinstance(value, type) and value.__module__ == "itertools":
            return symbol("builtin", f"itertools.{value.__name__}")
        if type(value).__name__ == "ufunc":
            return symbol("builtin", f"numpy.{value.__name__}")
        if isinstance(value, functools._lru_cache_wrapper):
            return self._named(value.__wrapped__)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, enum.EnumMeta):
            named: Mapping[str, object] = value.__members__
            members = {name: self.resolve(member) for name, member in named.items()}
            return {"form": "class", "name": _class_name(value), "is_enum": True, "members": members}
        if is_frozen_dataclass(value):
            return self._dataclass(value)
        if isinstance(value, ModuleType | type):
            return Opaque(f"the {'class' if isinstance(value, type) else 'module'} {value.__name__}", value)
        return Opaque(f"an object of type {type(value).__name__}", value)

    def _function(self, function: FunctionType) -> dict[str, Any]:
        name, inner = f"{function.__module__}.{function.__qualname__}", vars(function).get("__wrapped__")
        if name in _LIBRARY_FUNCTIONS:
            return symbol("builtin", name)
        is_manager = function.__globals__.get("__name__") == "contextlib" and inspect.isgeneratorfunction(
            inner
        )
        key = self._key_of(inner if inner and is_manager else function)
        return symbol("function", key) if key else Opaque(f"the function {name}", function)

    def _dataclass(self, cls: type) -> dict[str, Any]:
        fields = dataclasses.fields(cls)
        members, properties = {}, {}
        for name, member in {k: v for base in cls.__mro__[-2::-1] for k, v in vars(base).items()}.items():
            if gap_of(member):
                members[name] = self.resolve(member)
            elif isinstance(member, property):
                properties[name] = self.resolve(member.fget)
            elif isinstance(member, classmethod):
                # Its receiver is the class that is being described.
                members[name] = {
                    "form": "method",
                    "receiver": None,
                    "function": self.resolve(member.__func__),
                }
            elif isinstance(member, FunctionType):
                # The methods that `dataclass` generates have no source.
                if key := self._key_of(member):
                    members[name] = symbol("function", key)
            elif not name.startswith("__"):
                members[name] = self.resolve(getattr(cls, name))
        return {
            "form": "class",
            "name": _class_name(cls),
            "fields": [each.name for each in fields],
            "keyword_only": [each.name for each in fields if each.kw_only],
            "defaults": {
                f.name: self.resolve(f.default) for f in fields if f.default is not dataclasses.MISSING
            },
            "members": members,
            "properties": properties,
        }


def _class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
