"""What a statement would do if it ran, found by reading it and the user's functions that it can reach."""

import ast
import importlib.util
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from .factories import LAUNCHING, factories_in
from .statements import (
    FUNCTIONS,
    INSIDE,
    CallSite,
    Dotted,
    NameUse,
    SourceFile,
    Statement,
    bound_name,
    dotted,
    use_in_body,
)

_ARRAYS_AND_GPUS = {"cuda", "torch", "cupy", "numpy", "triton", "jax"}
# They are never run statement by statement, and do not change the containers that they are given.
HOST_LIBRARIES = _ARRAYS_AND_GPUS | {"scipy", "pandas", "matplotlib", "pytest"}

CHANGING_METHOD = re.compile(
    r"append|extend|insert|remove|pop\w*|clear|sort|reverse|update|setdefault|add|discard|add_\w+|[a-z]\w*_"
    r"|__set\w+|read\w*"
)
_CHANGING_FUNCTION = re.compile(r"(set|del)(attr|item)|next|shuffle|heap\w+|insort\w*|copyto|fill_diagonal")
_RANDOM = re.compile(
    r"rand(om|n|int|perm|range)?(_like)?|(manual_)?seed|shuffle|choice|normal|uniform|integers"
)
_PREPARING = {"chdir", "addsitedir", "exec", "setrecursionlimit"}
_IMPORT_STATE = {"path", "modules", "meta_path", "argv"}
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")
_ENTRANCES = (*_CONSTRUCTORS, "__call__", "forward", "__enter__", "__exit__")


@dataclass(eq=False)
class Globals:
    """A module of the user's. `origins` has the statements that gave each name its value, wherever."""

    module: ModuleType
    file: SourceFile
    origins: dict[str, list[tuple[Statement, "Globals"]]] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, Any]:
        return vars(self.module)

    def source_of(self, node: ast.ImportFrom) -> ModuleType | None:
        name = "." * node.level + (node.module or "")
        try:
            return sys.modules.get(importlib.util.resolve_name(name, self.values.get("__package__")))
        except ImportError:
            return None

    def imported_packages(self, name: str) -> list[str]:
        return [
            (alias.name if isinstance(node, ast.Import) else node.module or "").partition(".")[0]
            for statement, _ in self.origins.get(name, ())
            for node in statement.use.imports
            for alias in node.names
            if bound_name(alias) == name
        ]


@dataclass
class Effects:
    """What a statement may do besides binding its own names.

    `reads` and `alters` name state of the process: "$NAME" for an environment variable, "$*" for any,
    or a package for its random numbers. A statement `prepares` if it changes what later imports find,
    or binds names that cannot be read off its text.
    """

    changes: list[tuple[Globals, Dotted]] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)
    alters: set[str] = field(default_factory=set)
    prepares: bool = False
    launches: bool = False
    makes_kernels: bool = False
    installed_calls: set[tuple[str, str]] = field(default_factory=set)

    @property
    def may_make_kernels(self) -> bool:
        return self.makes_kernels or any(name in factories_in(each) for each, name in self.installed_calls)


class UserModules:
    """The user's modules that are loaded, with their classes' methods by name.

    `is_free` tells whether importing a package costs nothing.
    """

    def __init__(self, is_free: Callable[[str], bool]) -> None:
        self.is_free = is_free
        self.by_id: dict[int, Globals] = {}
        self.by_globals: dict[int, Globals] = {}
        self.methods: dict[str, list[tuple[Any, Globals]]] = {}

    def add(self, home: Globals) -> None:
        self.by_id[id(home.module)] = self.by_globals[id(home.values)] = home

    def defines(self, cls: type) -> bool:
        return any(home.module.__name__ == cls.__module__ for home in self.by_id.values())

    def follow(self, home: Globals, path: Dotted) -> tuple[Globals, Dotted]:
        """The same path, from the last of the user's modules that it passes through."""
        while path[1:] and (inner := self.by_id.get(id(home.values.get(path[0])))):
            home, path = inner, path[1:]
        return home, path

    def effects(self, statement: Statement, home: Globals) -> Effects:
        reader = _EffectReader(self)
        reader.read(statement.use, home, None)
        return reader.effects


class _EffectReader:
    def __init__(self, modules: UserModules) -> None:
        self._modules = modules
        self.effects = Effects()
        self._changed_parameters: dict[ast.AST, set[Dotted]] = {}

    def read(self, use: NameUse, home: Globals, parameters: list[str] | None) -> set[Dotted]:
        """Returns what a function changes through its `parameters`; a statement has none."""
        local = set() if parameters is None else (use.binds | set(parameters)) - use.declared_global
        scope = _Scope(use, home, local, self._modules)
        changed = set(use.stores)
        self.effects.changes += [(home, (name,)) for name in use.binds & use.declared_global]
        self.effects.prepares |= "*" in use.binds
        self.effects.reads |= {f"${name}" for name in use.variables}
        for call in use.calls:
            changed.update(self._call(call, scope))
        for path in filter(None, use.mentions):
            # A function that is handed to another may be called by it.
            for where, start in scope.outside(path) if use.calls else ():
                for function, its_home in self._functions(where, start, set()):
                    self._enter(function, its_home)
        paths = {each for path in filter(None, changed) for each in scope.spellings(path)}
        for path in paths:
            self._change(scope, path)
        return {path for path in paths if path[0] in (parameters or ())}

    def _change(self, scope: "_Scope", path: Dotted) -> None:
        for home, start in scope.outside(path):
            value = home.values.get(start[0])
            if "environ" in start:
                self.effects.alters |= {f"${name}" for name in scope.use.variables or "*"}
            elif value is sys or value is sys.path or start[0] in ("globals", "locals"):
                self.effects.prepares |= value is not sys or not _IMPORT_STATE.isdisjoint(start)
            else:
                self.effects.changes.append((home, start))

    def _call(self, call: CallSite, scope: "_Scope") -> Iterator[Dotted]:
        """What the call changes, in the caller's terms."""
        if not call.callee:
            return
        effects, receiver, name = self.effects, call.callee[:-1], call.callee[-1]
        starts = scope.outside(call.callee)
        effects.launches |= name in LAUNCHING
        effects.prepares |= name in _PREPARING
        effects.makes_kernels |= name == "replace_hints"
        if name in ("load_dotenv", "putenv"):
            effects.alters.add("$*")
        functions = [found for home, start in starts for found in self._functions(home, start, set())]
        on_object = bool(receiver) and not any(_is_in_module(home, start) for home, start in starts)
        methods = self._modules.methods.get(name, []) if on_object else []
        for function, home in dict.fromkeys([*functions, *methods]):
            given = _arguments(call, function, (function, home) in methods)
            changed = self._enter(function, home)
            yield from ((*given[path[0]], *path[1:]) for path in changed if given.get(path[0]))
        packages = {
            each for home, start in starts if not functions for each in home.imported_packages(start[0])
        }
        if is_random := bool(_RANDOM.fullmatch(name)):
            effects.reads |= packages
            effects.alters |= packages
        if on_object and (is_random or CHANGING_METHOD.fullmatch(name) or (call.bare and not methods)):
            yield (*receiver, INSIDE)
        strangers = packages - HOST_LIBRARIES - sys.stdlib_module_names
        if not call.bare:
            effects.installed_calls |= {(package, name) for package in strangers}
        if _CHANGING_FUNCTION.fullmatch(name):
            yield from ((*path, INSIDE) for path in call.arguments[:1] if path)
        elif call.bare and strangers:
            # Why else would it be called, if its result is thrown away?
            yield from ((*path, INSIDE) for path in call.arguments if path)

    def _enter(self, function: Any, home: Globals) -> set[Dotted]:
        if function not in self._changed_parameters:
            self._changed_parameters[function] = set()
            self._changed_parameters[function] = self.read(use_in_body(function), home, _parameters(function))
        return self._changed_parameters[function]

    def _functions(self, home: Globals, path: Dotted, seen: set[Statement]) -> Iterator[tuple[Any, Globals]]:
        """The user's functions that calling the path may enter."""
        self.effects.makes_kernels |= _is_kernel_class(home, path)
        for statement, where in home.origins.get(path[0], ()):
            node = statement.node
            if statement in seen or isinstance(node, ast.Import | ast.ImportFrom):
                continue
            seen.add(statement)
            if isinstance(node, FUNCTIONS):
                yield node, where
                others = [call.callee for call in statement.use.calls if path[0] not in statement.kernels]
            elif isinstance(node, ast.ClassDef):
                methods = [each for each in node.body if isinstance(each, FUNCTIONS)]
                yield from ((each, where) for each in methods if each.name in _ENTRANCES and not path[1:])
                others = list(map(dotted, node.bases)) if not path[1:] else []
            else:
                yield from ((each, where) for each in ast.walk(node) if isinstance(each, ast.Lambda))
                # What a call returned is not the function that was called.
                called = {call.callee for call in statement.use.calls}
                others = [each for each in statement.use.mentions - called if INSIDE not in each]
                if not _holds_kernel(home, path):  # `tuned = ct.kernel(occupancy=2)` is a decorator
                    self.effects.makes_kernels |= any(
                        _is_kernel_class(where, each) for each in called if each
                    )
            for other in filter(None, others):
                yield from self._functions(*self._modules.follow(where, other), seen)


class _Scope:
    def __init__(self, use: NameUse, home: Globals, local: set[str], modules: UserModules) -> None:
        self.use, self._home, self._local, self._modules = use, home, local, modules

    def spellings(self, path: Dotted, seen: frozenset[str] = frozenset()) -> Iterator[Dotted]:
        """The path, and the same through whatever its first name was taken from."""
        yield path
        for source in filter(None, () if path[0] in seen else self.use.aliases.get(path[0], ())):
            yield from self.spellings((*source, *path[1:]), seen | {path[0]})

    def outside(self, path: Dotted) -> list[tuple[Globals, Dotted]]:
        """Where the path starts, if that is in a module."""
        if path[0] not in self._local:
            return [self._modules.follow(self._home, path)]
        found = []
        for node in self.use.imports:
            for alias in (alias for alias in node.names if bound_name(alias) == path[0]):
                if isinstance(node, ast.ImportFrom):
                    module, rest = self._home.source_of(node), (alias.name, *path[1:])
                else:
                    module, rest = sys.modules.get(alias.name if alias.asname else path[0]), path[1:]
                if rest and (home := self._modules.by_id.get(id(module))):
                    found.append(self._modules.follow(home, rest))
                elif module:
                    # A library, under the name that the function gives it.
                    borrowed = Globals(ModuleType(""), self._home.file)
                    borrowed.values[path[0]] = module
                    found.append((borrowed, (path[0], *rest)))
        return found


def _parameters(function: Any) -> list[str]:
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)]


def _arguments(call: CallSite, function: Any, is_method: bool) -> dict[str | None, Dotted]:
    """What each of the function's parameters is given. A constructor's `self` is a new object."""
    names, name = _parameters(function), getattr(function, "name", "")
    owner = () if name in _CONSTRUCTORS else call.callee[:-1] if name == call.callee[-1] else call.callee
    is_bound = names[:1] in (["self"], ["cls"]) or (is_method and not function.decorator_list)
    positional = (owner,) * is_bound + call.arguments
    return dict([*zip(names, positional, strict=False), *call.keywords])


def _is_in_module(home: Globals, path: Dotted) -> bool:
    return len(path) == 1 or (len(path) == 2 and issubclass(type(home.values.get(path[0])), ModuleType))


def _holds_kernel(home: Globals, path: Dotted) -> bool:
    return type(home.values.get(path[0])) is sys.modules["cuda.tile"].kernel


def _is_kernel_class(home: Globals, path: Dotted) -> bool:
    value = home.values.get(path[0])
    for name in path[1:]:
        value = vars(value).get(name) if issubclass(type(value), ModuleType) else None
    return value is sys.modules["cuda.tile"].kernel or path == ("ct", "kernel")
