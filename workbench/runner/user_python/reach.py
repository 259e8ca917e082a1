"""All the state that a statement could get at, found by following live objects and the code of functions."""

import ast
import enum
import gc
import re
import sys
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from types import BuiltinMethodType, CellType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from .effects import CHANGING_METHOD, Globals, UserModules
from .factories import LAUNCHING
from .statements import INSIDE, Dotted, NameUse, Statement, bound_name, use_in_body
from .type_names import is_type_name
from .unknowns import Gap, gap_of

# A piece of state is an object's id, a Variable, a package's name, or one of these.
FILES, ENVIRONMENT, UNREAD_MODULES = "the files", "the environment", "what modules not yet loaded may set"
ANY_NAME = "any name"

_GPU_PACKAGES = {"torch", "cupy", "cupyx", "triton", "jax", "numba"}
_FILE_PACKAGES = {"os", "posixpath", "pathlib", "io", "glob", "shutil", "subprocess", "configparser"}
_STATELESS = {"cuda", "math", "typing", "dataclasses", "functools", "enum", "logging", "warnings", "sys"}
_NEVER_OWN = sys.stdlib_module_names | {"cuda"}
_USES_FILES = re.compile(r"open|load(txt)?|fromfile|read_\w+|save(z|txt)?|tofile")
_WRITES_FILES = re.compile(r"write\w*|dump|save(z|txt)?|tofile")
_SETS_OPTION = re.compile(r"set(?!.*device)\w*|configure")
_REBINDS = {"globals", "vars", "exec", "modules"}
_IMPORTS = {"__import__", "import_module", "run_path", "exec_module"}
# No value of a kernel comes from a change to one of these, or to an object of these packages.
_INERT = (int, float, complex, str, bytes, range, type(None), enum.Enum, CodeType, FrameType, ModuleType)
_INERT_PACKAGES = {"cuda", "typing", "logging", "os", "_abc", "_io", "re", __name__.partition(".")[0]}


class Variable(NamedTuple):
    home: Globals
    name: str


class Attribute(NamedTuple):
    owner: int
    name: str


@dataclass(eq=False)
class Step:
    """A statement as it was met: `seen` has the values of its names just before, `gap` why it did not end."""

    statement: Statement
    home: Globals
    seen: dict[str, Any]
    gap: Gap | None = None


@dataclass
class Reach:
    """The state that some code `reads`, what it `may_change`, and what its text shows that it `changes`.

    `changes` may also hold an Attribute. `words` has the names in its text.
    """

    reads: set[Hashable] = field(default_factory=set)
    may_change: set[Hashable] = field(default_factory=set)
    changes: set[Hashable] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    uses_gpu: bool = False


class Tracer:
    """The finder of reaches, while no statement runs. `steps` has those that an Unknown may wait for."""

    def __init__(self, modules: UserModules, steps: Mapping[Statement, Step]) -> None:
        self._modules, self._steps = modules, steps
        self._links: dict[int, _Link] = {}
        self._reaches: dict[int, Reach] = {}

    def trace(self, start: object) -> Reach:
        if id(start) not in self._reaches:
            reach = self._reaches[id(start)] = Reach()
            waiting, met = [start], {id(start)}
            while waiting:
                link = self._link(waiting.pop())
                for name, part in vars(link.reach).items():
                    vars(reach)[name] |= part
                waiting += [link.onward[key] for key in link.onward.keys() - met]
                met.update(link.onward)
        return self._reaches[id(start)]

    def _link(self, value: object) -> "_Link":
        if id(value) not in self._links:
            self._links[id(value)] = _Link(value, self._modules, self._steps)
        return self._links[id(value)]


class _Link:
    """One object or step: what it reaches by itself, and the objects that lead `onward`, by their ids."""

    def __init__(self, value: Any, modules: UserModules, steps: Mapping[Statement, Step]) -> None:
        self._value, self._modules = value, modules  # held, so that its id stays its own
        self.reach = Reach()
        self.onward: dict[int, Any] = {}
        kind = type(value)
        if gap := gap_of(value):
            self._lead_to(map(steps.get, gap.pending))
        elif kind is Step:
            self._code(value.statement.use, value.home, value.seen, is_statement=True)
            # These have no objects yet.
            for node in value.statement.functions if value.gap else ():
                self._body(node, value.home, {})
        elif kind is FunctionType:
            self._function(value)
        elif issubclass(kind, type):
            if modules.defines(value) and not issubclass(kind, enum.EnumMeta):
                self._share(id(value))
                self._lead_to(v for n, v in vars(value).items() if n[:2] != "__" or type(v) is FunctionType)
                self._lead_to(value.__bases__)
        elif str(kind.__module__).partition(".")[0] not in _INERT_PACKAGES:
            if kind is BuiltinMethodType and CHANGING_METHOD.fullmatch(value.__name__):
                self.reach.changes.add(id(value.__self__))
            if kind not in (tuple, frozenset, BuiltinMethodType) and kind.__name__ != "dtype":
                self._share(id(value))
            self._lead_to([value.base] if kind.__name__ == "ndarray" else gc.get_referents(value))

    def _lead_to(self, values: Iterable[Any]) -> None:
        self.onward.update((id(each), each) for each in values if not issubclass(type(each), _INERT))

    def _share(self, state: Hashable) -> None:
        self.reach.reads.add(state)
        self.reach.may_change.add(state)

    def _function(self, function: FunctionType) -> None:
        code = function.__code__
        own: dict[str, Any] = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        defaults = function.__defaults__ or ()
        own |= zip(code.co_varnames[: code.co_argcount][::-1], defaults[::-1], strict=False)
        own |= function.__kwdefaults__ or {}
        self._lead_to(vars(function).values())
        if any(not name.startswith("_") for name in vars(function)):
            self._share(id(function))
        home = self._modules.by_globals.get(id(function.__globals__))
        if home and code.co_filename == home.file.path:
            self._lead_to(own.values())
            for node in home.file.functions_by_line.get(code.co_firstlineno, ()):
                self._body(node, home, own)
        else:
            self._lead_to(map(_contents, own.values()))

    def _body(self, node: Any, home: Globals, own: dict[str, Any]) -> None:
        use = use_in_body(node)
        parameters = {each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)}
        self.reach.changes |= {id(own[name]) for name in use.binds if type(own.get(name)) is CellType}
        self.reach.changes |= {Variable(home, name) for name in use.binds & use.declared_global}
        local = dict.fromkeys(use.binds - use.declared_global | parameters)
        self._code(use, home, local | {name: _contents(value) for name, value in own.items()}, False)

    def _code(self, use: NameUse, home: Globals, own: dict[str, Any], is_statement: bool) -> None:
        """`own` goes before the module's variables."""
        own = own | self._imports(use, home, is_statement)

        def follow(path: Dotted) -> tuple[Any, Dotted]:
            """The value at the start of the path, past the user's modules, and the rest of the path."""
            value = own.get(path[0], home.values.get(path[0]))
            if is_statement or path[0] not in own:
                self._read(home, path[0], value)
            while path[1:] and (inner := self._modules.by_id.get(id(value))):
                path, value = path[1:], inner.values.get(path[1])
                self._read(inner, path[0], value)
            return value, path[1:]

        for path in filter(None, use.mentions):
            self._mention(path, follow(path)[0], home)
        for path in filter(None, use.stores):
            value, rest = follow(path[:-1])
            self._lead_to([value])
            if package := self._package(value, home, path[0]):
                self.reach.changes.update([package] * ("environ" not in path))
            elif not is_statement:  # `effects.py` is exact about a statement's own text
                self._change(value, rest, path[-1])
        for call in (call for call in use.calls if call.callee):
            (value, rest), name = follow(call.callee), call.callee[-1]
            self.reach.changes.update([FILES] * bool(_WRITES_FILES.fullmatch(name)))
            sets_option = bool(_SETS_OPTION.fullmatch(name))
            if (call.bare or sets_option) and (package := self._package(value, home, call.callee[0])):
                self.reach.may_change.add(ENVIRONMENT if "environ" in call.callee else package)
                self.reach.changes.update([package] * sets_option)
            elif rest and not is_statement and CHANGING_METHOD.fullmatch(name):
                self._change(value, rest[:-1], INSIDE)

    def _read(self, home: Globals, name: str, value: object) -> None:
        self.reach.reads.add(Variable(home, name))
        is_code = callable(value) or issubclass(type(value), ModuleType)
        if name in home.values and not is_code:
            self.reach.reads.add(Variable(home, ANY_NAME))

    def _imports(self, use: NameUse, home: Globals, is_statement: bool) -> dict[str, Any]:
        found = {}
        for node in use.imports:
            for alias in node.names:
                if isinstance(node, ast.ImportFrom):
                    name, module = "" if node.level else str(node.module), home.source_of(node)
                    value = getattr(module, "__dict__", {}).get(alias.name)
                    if source := self._modules.by_id.get(id(module)):
                        self._read(source, alias.name, value)
                else:
                    name, module = alias.name, sys.modules.get(alias.name)
                    value = module and (module if alias.asname else sys.modules.get(bound_name(alias)))
                package = name.partition(".")[0]
                self.reach.uses_gpu |= package in _GPU_PACKAGES and not is_statement
                is_unread = module is None or (value is None and alias.name != "*")
                if is_unread and package not in _NEVER_OWN and (not name or self._modules.is_free(name)):
                    self.reach.may_change.add(UNREAD_MODULES)
                found[bound_name(alias)] = value
        return found

    def _mention(self, path: Dotted, value: Any, home: Globals) -> None:
        reach, package = self.reach, "" if is_type_name(path[-1]) else self._package(value, home, path[0])
        self._lead_to([value])
        reach.words.update(path)
        reach.uses_gpu |= path[-1] in LAUNCHING or package in _GPU_PACKAGES
        if changed := self._modules.by_id.get(id(value)) or (not _REBINDS.isdisjoint(path) and home):
            reach.may_change.add(Variable(changed, ANY_NAME))
        if path[-1] in _IMPORTS:
            reach.may_change.add(UNREAD_MODULES)
        if not {"environ", "getenv"}.isdisjoint(path):
            return  # `effects.py` follows each variable
        if package in _FILE_PACKAGES or (_USES_FILES.fullmatch(path[-1]) and package != "cuda"):
            self._share(FILES)
        elif package and package not in _STATELESS:
            reach.reads.update([package] if package in sys.stdlib_module_names else [package, ENVIRONMENT])

    def _package(self, value: Any, home: Globals, name: str) -> str:
        """The package that is none of the user's, if the value is a module of it or was imported from it."""
        if issubclass(type(value), ModuleType):
            package = str(value.__name__).partition(".")[0]
        else:
            package = next(iter(home.imported_packages(name)), "") if value is not None else ""
        return "" if self._modules.by_id.keys() & {id(value), id(sys.modules.get(package))} else package

    def _change(self, value: Any, rest: Dotted, name: str) -> None:
        if module := self._modules.by_id.get(id(value)):
            self.reach.changes.add(Variable(module, name))
            return
        owners = [value]
        for step in rest:
            owners = [part for owner in owners if not gap_of(owner) for part in _parts(owner, step)]
        self.reach.changes.update(
            id(each) if name == INSIDE else Attribute(id(each), name) for each in owners
        )


def _parts(owner: Any, step: str) -> list[Any]:
    """What one step of a path may lead to. Where that cannot be told, the owner stands for it."""
    if step == INSIDE and issubclass(type(owner), dict | list | tuple):
        return gc.get_referents(owner)
    return [getattr(owner, "__dict__", {}).get(step, owner)]


def _contents(value: Any) -> Any:
    return next(iter(gc.get_referents(value)), None) if type(value) is CellType else value
