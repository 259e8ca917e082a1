"""An operator's facts: the source of each function that it reaches, and what their outside names stand for.

A value is a JSON scalar, or an object with a `form`. `translate/operators/outside.py` reads them.
"""

import ast
import builtins
import dataclasses
import enum
import functools
import hashlib
import importlib
import inspect
import json
import linecache
import os
import re
import sys
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import cuda.tile as ct

from .. import naming, tile_internals
from ..code_names import outside_names
from ..describe import closure_values, definition, dotted_paths
from ..fingerprint import code_text
from ..launching import home_of
from ..refusal import Refusal
from ..structure import Structured
from ..unknowns import Gap, Undetermined, gap_of, stop_at_all
from .changers import Read
from .finding import LIBRARIES, imported_names, operator_names, outline_of
from .hooking import unhooked
from .state import Use, mark_state

_MOST_ITEMS = 4096
_DEEPEST = 12
_PASSES = ("forward", "backward")
_CHANCE = re.compile(r"\b((random|secrets|time|uuid)\.\w+|initial_seed|rand(int|om)?|urandom|getpid)\(")

# What counts of a dictionary, which has a number in the order of reading.
Entries = Callable[[int, dict[Any, Any]], dict[Any, Any]]


def _opaque(why: str) -> dict[str, Any]:
    return {"form": "opaque", "why": why}


def _is_of_a_library(value: object) -> bool:
    home = value.__globals__.get("__name__") if isinstance(value, FunctionType) else None
    return str(home or getattr(value, "__module__", "")).partition(".")[0] in LIBRARIES


def find_operator(module: ModuleType, name: str) -> Any:
    try:
        function: Any = functools.reduce(getattr, name.split("."), module)
        inspect.signature(function)
    except (AttributeError, TypeError, ValueError):
        known = ", ".join(operator_names(module))
        advice = (
            f"Its operators are: {known}." if known else "An operator is a function that calls ct.launch."
        )
        raise Refusal(f"{module.__name__} has no operator `{name}`.", advice, module.__file__ or "") from None
    return function


def describe_operator(module: ModuleType, name: str) -> dict[str, Any]:
    """`scopes[""]` has the operator's own functions as values. A kernel's value indexes `kernels`.

    That scope also has what `mark_state` gives, and the `fingerprint` of `describe_now`. The operator's
    own adds which values other code changes, and what the environment holds.
    """
    reader = _Reader(lambda _, entries: entries)
    description, uses = _described(module, name, reader), [*reader.uses.values()]
    plain, described = description["fingerprint"], [use.table[use.name] for use in uses]
    found = mark_state([*reader.keys], uses)
    more = [
        *(use.name for use, old in zip(uses, described, strict=True) if use.table[use.name] is not old),
        *found["names"],
        *((each, os.environ[each]) for each in found["variables"] if each in os.environ),
    ]
    description["changers"] = found.pop("changers")
    description["scopes"][""] |= found | {"fingerprint": plain}
    return description | {"fingerprint": _digest([plain, more]) if more else plain}


def describe_now(module: ModuleType, name: str, entries: Entries) -> dict[str, Any]:
    """For a running program, in which only the present values count."""
    return _described(module, name, _Reader(entries))


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def _described(module: ModuleType, name: str, reader: "_Reader") -> dict[str, Any]:
    function = find_operator(module, name)
    cls, _, method = name.rpartition(".")
    owner = getattr(module, cls) if cls and method in _PASSES else None
    roots = reader.autograd(owner, with_backward=method == "backward") if owner else {}
    roots["operator"] = reader.value(function)
    roots["declared"] = reader.value(inspect.unwrap(owner.forward if owner else function))
    entry = reader.value(inspect.unwrap(function))
    stop_at_all(reader.gaps)
    if "key" not in entry:
        raise Refusal(
            f"The source of `{name}` is not in a file.", "Define it with `def`.", module.__file__ or ""
        )
    scopes, has_context = reader.scopes | {"": roots}, bool(owner) and "setup_context" not in roots
    code = [code_text(each["source"]) for each in reader.functions.values()]
    whole = [code, [*scopes.values()], [each["name"] for each in reader.kernels]]
    return {
        "entry": entry["key"],
        "parameters": _declared(owner.forward if owner else function)[has_context:],
        "gradients": _declared(function)[1:] if owner and method == "backward" else [],
        **{"functions": reader.functions, "files": reader.files, "scopes": scopes, "kernels": reader.kernels},
        "fingerprint": _digest(whole),
    }


def _declared(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _drawn_by_chance(node: ast.FunctionDef) -> set[str]:
    """The parameters whose defaults come from a random source or a clock."""
    declared = node.args
    pairs = (
        *zip([*declared.posonlyargs, *declared.args][::-1], declared.defaults[::-1], strict=False),
        *zip(declared.kwonlyargs, declared.kw_defaults, strict=True),
    )
    return {each.arg for each, default in pairs if default and _CHANCE.search(ast.unparse(default))}


class _Reader:
    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self.functions: dict[str, dict[str, Any]] = {}
        self.scopes: dict[str, Any] = {}
        self.files: dict[str, str] = {}
        self.kernels: list[dict[str, str]] = []
        self.gaps: list[Gap] = []
        self.keys: dict[FunctionType, str] = {}
        self.uses: dict[tuple[int, str], Use] = {}
        self._dictionaries: dict[int, int] = {}

    def autograd(self, cls: Any, with_backward: bool = False) -> dict[str, Any]:
        names = ("forward", "setup_context", *["backward"] * with_backward)
        return {
            name: self.value(getattr(cls, name))
            for name in names
            if not _is_of_a_library(inspect.unwrap(getattr(cls, name)))
        }

    def value(self, value: Any, depth: int = 0) -> Any:
        if gap := gap_of(value):
            self.gaps += [gap] * bool(gap.pending)
            return _opaque(
                f"a value that cannot be computed here. {gap.failure.reply['cause'] if gap.failure else ''}"
            )
        if isinstance(value, enum.Enum) and not isinstance(value, int | str):
            return f"{type(value).__name__}.{value.name}"
        for kind in (bool, int, float, str):
            if isinstance(value, kind):
                return kind(getattr(value, "value", value))
        if value is None or depth > _DEEPEST:
            return None if value is None else _opaque("a value that is nested too deeply")
        return self._callable(unhooked(value)) if callable(value) else self._data(value, depth + 1)

    def _data(self, value: Any, depth: int) -> Any:
        def each(items: Any) -> list[Any]:
            return [self.value(item, depth) for item in items]

        kind = type(value)
        if isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(value) or hasattr(kind, "_asdict"):
            fields = value._asdict() if hasattr(kind, "_asdict") else getattr(value, "__dict__", {})
            return {"form": "object", "keys": list(fields), "values": each(fields.values())}
        if isinstance(value, dict) and len(value) <= _MOST_ITEMS:
            number = self._dictionaries.setdefault(id(value), len(self._dictionaries))
            value = self._entries(number, value)
            return {"form": "dict", "keys": each(value), "values": each(value.values()), "number": number}
        if isinstance(value, set | frozenset) and len(value) <= _MOST_ITEMS:
            return {"form": "tuple", "values": sorted(each(value), key=json.dumps)}
        if isinstance(value, tuple | list | range) and len(value) <= _MOST_ITEMS:
            return {"form": "list" if isinstance(value, list) else "tuple", "values": each(value)}
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in LIBRARIES:
            return {"form": "library", "name": value.__name__}
        if "Logger" in kind.__name__:
            return {"form": "library", "name": "logging"}
        if (kind.__module__, kind.__name__) == ("torch", "device") and value.type == "cuda":
            return "cuda"
        return self._dtype(value) or _opaque(f"an object of the class {kind.__name__}") | _plain_fields(value)

    def _dtype(self, value: object) -> dict[str, Any] | None:
        name = tile_internals.dtype_name(value)
        return {"form": "dtype", "name": name.removesuffix("_")} if name else None

    def _callable(self, value: Any) -> Any:
        if isinstance(value, ct.kernel):
            return self._kernel(value)
        if isinstance(value, MethodType) and value.__name__ == "apply" and isinstance(value.__self__, type):
            return {"form": "apply", **self.autograd(value.__self__)}
        if isinstance(value, functools.partial):
            bound = {"args": self.value(value.args), "keywords": self.value(value.keywords)}
            return {"form": "partial", "function": self.value(value.func), **bound}
        if isinstance(value, FunctionType) and not _is_of_a_library(value) and (found := definition(value)):
            return {"form": "function", "key": self.keys.get(value) or self._function(value, *found)}
        if (
            not isinstance(value, type)
            and hasattr(value, "__wrapped__")
            and not _is_of_a_library(inspect.unwrap(value))
        ):
            return self.value(value.__wrapped__)
        if isinstance(value, type) and (dataclasses.is_dataclass(value) or hasattr(value, "_fields")):
            parameters = inspect.signature(value).parameters.values()
            defaults = {p.name: self.value(p.default) for p in parameters if p.default is not p.empty}
            return {"form": "class", "fields": [p.name for p in parameters], "defaults": defaults}
        name = getattr(value, "__name__", type(value).__name__)
        if _is_of_a_library(value):
            return self._dtype(value) or {"form": "library", "name": f"{value.__module__.lstrip('_')}.{name}"}
        return _opaque(f"`{name}`, which is no plain function") | _plain_fields(value)

    def _kernel(self, kernel: Any) -> dict[str, Any]:
        try:
            home = home_of(Structured(kernel))
            module, name = naming.name_of(kernel)
            named = tile_internals.hints_by_target(naming.find_kernel(module, name).kernel)
        except (naming.Nameless, Refusal):
            return _opaque("a kernel that has no name")
        self.kernels += [home] * (home not in self.kernels)
        hints = tile_internals.hints_by_target(kernel)
        return {"form": "kernel", "index": self.kernels.index(home), "hints": {} if hints == named else hints}

    def _function(self, function: FunctionType, source: str, node: ast.FunctionDef) -> str:
        code, module = function.__code__, function.__globals__.get("__name__", "")
        key = self.keys[function] = f"{code.co_name}#{len(self.keys)}"
        self.files[code.co_filename] = "".join(linecache.getlines(code.co_filename))
        self.functions[key] = {
            **{"name": code.co_name, "module": module, "file": code.co_filename},
            **{"first_line": code.co_firstlineno, "source": source},
        }
        # Entered before its names are resolved, since they may lead back to it.
        scope = self.scopes[key] = {}
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
        defaults = scope["defaults"] = dict[str, Any]()
        for each in (p for p in parameters if p.default is not p.empty):
            self._enter(Use(defaults, each.name, code.co_filename, Read((), each.default)))
        for name in _drawn_by_chance(node) & defaults.keys():
            # Its value would make each verdict stale at once, and no port may hold it.
            defaults[name] = _opaque("a default that is drawn anew in each process")
            self.uses.pop((id(defaults), name))
        scope["names"] = self._names(function, node)
        return key

    def _names(self, function: FunctionType, node: ast.FunctionDef) -> dict[str, Any]:
        """By the longest start of each dotted path that leads through modules and classes."""
        outline, closure = outline_of(function.__globals__), closure_values(function)
        own, outside = imported_names(node.body, outline.package), outside_names(function.__code__)
        names: dict[str, Any] = {}
        file = function.__code__.co_filename
        for first, *rest in (path for statement in node.body for path in dotted_paths(statement)):
            imported = own.get(first) or (outline.imports.get(first, "") if first in outside else "")
            if imported.partition(".")[0] in LIBRARIES:
                names[first] = {"form": "library", "name": imported}
            elif imported and first in own:
                home, _, last = imported.rpartition(".")
                value = _imported(home, last)
                self._follow(Use(names, first, file, Read([(sys.modules.get(home), last)], value)), rest)
            elif first in closure or (first in outside and first in function.__globals__):
                owner = file if first in closure else function.__globals__
                value = (closure if first in closure else function.__globals__)[first]
                self._follow(Use(names, first, file, Read([(owner, first)], value)), rest)
            elif first in outside and hasattr(builtins, first):
                names[first] = {"form": "library", "name": f"builtins.{first}"}
        return names

    def _follow(self, use: Use, rest: list[str]) -> None:
        try:
            for name in rest:
                owner = use.read.value
                if not (issubclass(type(owner), type | ModuleType) and hasattr(owner, name)):
                    break
                read = Read([*use.read.links, (owner, name)], getattr(owner, name))
                use = Use(use.table, f"{use.name}.{name}", use.file, read)
            self._enter(use)
        except Undetermined as stop:
            self.gaps += [stop.gap] * bool(stop.gap.pending)
            use.table[use.name] = _opaque("a value that cannot be computed here")

    def _enter(self, use: Use) -> None:
        use.table[use.name] = self.value(use.read.value)
        self.uses[id(use.table), use.name] = use


def _plain_fields(value: object) -> dict[str, Any]:
    """Of an object of the user's that the rules cannot read, but that a port by hand may have copied."""
    if _is_of_a_library(value):
        return {}
    fields = {**vars(type(value)), **getattr(value, "__dict__", {})}
    plain = {k: v for k, v in fields.items() if k[:2] != "__" and type(v) in (bool, int, float, str)}
    return {"keys": [*plain], "values": [*plain.values()]} if plain else {}


def _imported(home: str, name: str) -> object:
    try:
        return getattr(importlib.import_module(home), name) if home else importlib.import_module(name)
    except (ImportError, AttributeError):
        return NotImplemented
