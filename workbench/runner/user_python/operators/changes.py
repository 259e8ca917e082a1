"""What a file's code changes, but for its functions' own variables. None of the code is run."""

import ast
import contextlib
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass

# In the place of an attribute's name: an item, and an attribute that is named only when the program runs.
ITEM, ANY = "[]", "*"
# The first word of a path that starts at a variable of an enclosing function.
ENCLOSING = "<enclosing>"

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ADDING = ("update", "setdefault", "append", "appendleft", "extend", "insert", "add", "sort", "reverse")
_REMOVING = ("pop", "popitem", "popleft", "remove", "discard", "clear")

Path = tuple[str, ...]


@dataclass(frozen=True)
class Change:
    """`holder` leads from the file's module to what has `part`. At the top level `function` is empty."""

    holder: Path
    part: str
    only_removes: bool
    function: str
    line: int
    follows_a_search: bool
    # The text that names the item, if it is written out.
    key: str | None = None


class Changes:
    """`imports` has the dotted name behind each imported name, and `modules` all that imports name."""

    def __init__(self, source: str, package: str) -> None:
        tree = ast.parse(source)
        self.imports: dict[str, str] = {}
        self.modules: set[str] = set()
        for node in ast.walk(tree):
            with contextlib.suppress(ImportError):
                self._note_import(node, package)
        self.changes = [*_Scope(tree, None).changes()]

    def _note_import(self, node: ast.AST, package: str) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self.imports[alias.asname or top] = alias.name if alias.asname else top
                self.modules.add(alias.name)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            self.imports |= {alias.asname or alias.name: f"{source}.{alias.name}" for alias in node.names}
            self.modules |= {f"{source}.{alias.name}" for alias in node.names}


class _Scope:
    """A module's top level or a function, without the functions in it. `cls` is a method's class."""

    def __init__(self, root: ast.AST, outer: "_Scope | None", cls: str = "") -> None:
        self._outer, self._name = outer, getattr(root, "name", "")
        self._inner: list[tuple[ast.AST, str]] = []
        self._nodes = nodes = [*self._walk(root, "")]
        self._declared = {
            name: type(node)
            for node in nodes
            if isinstance(node, ast.Global | ast.Nonlocal)
            for name in node.names
        }
        parameters = [node.arg for node in nodes if isinstance(node, ast.arg)]
        bound = {node.id for node in nodes if isinstance(node, ast.Name) and _is_set(node)}
        self._own = {*bound, *parameters} - self._declared.keys() if outer else set()
        self._searches = any(getattr(n, "attr", getattr(n, "id", "")) == "exhaustive_search" for n in nodes)
        self._aliases: dict[str, list[Path]] = {}
        decorators = [*map(ast.unparse, getattr(root, "decorator_list", ()))]
        if cls and parameters and "staticmethod" not in decorators and not self._name.endswith("init__"):
            self._aliases[parameters[0]] = [(cls,)]
        for node in nodes:
            if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
                self._aliases[name.id] = [*{*self._aliases.get(name.id, ()), *self._paths(node.value)}]

    def changes(self) -> Iterator[Change]:
        # A module's `__getattr__` only binds what is imported late.
        for node in self._nodes if self._name != "__getattr__" else ():
            yield from self._changes_by(node)
        for function, cls in self._inner:
            yield from _Scope(function, self, cls).changes()

    def _walk(self, node: ast.AST, cls: str) -> Iterator[ast.AST]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, _FUNCTIONS):
                self._inner.append((child, cls))
            else:
                yield child
                yield from self._walk(child, child.name if isinstance(child, ast.ClassDef) else cls)

    def _changes_by(self, node: ast.AST) -> Iterator[Change]:
        def made(holders: list[Path], part: str, removes: bool = False, key: object = None) -> list[Change]:
            line, text = getattr(node, "lineno", 0), _text(key)
            return [
                Change(holder, part, removes, self._name, line, self._searches, text) for holder in holders
            ]

        match node:
            case ast.Name(name) if _is_set(node) and name in self._declared:
                yield from made([(ENCLOSING,) * (self._declared[name] is ast.Nonlocal)], name)
            case ast.Attribute(holder, name) if _is_set(node):
                yield from made(self._paths(holder), name)
            case ast.Subscript(holder, key, context) if _is_set(node):
                yield from made(self._paths(holder), ITEM, isinstance(context, ast.Del), key)
            case ast.Call(ast.Attribute(holder, method), args) if method in (*_ADDING, *_REMOVING):
                yield from made(self._paths(holder), ITEM, method in _REMOVING, next(iter(args), None))
            case ast.Call(ast.Name("setattr" | "delattr"), [holder, name, *_]):
                yield from made(self._paths(holder), _text(name) or ANY)

    def _paths(self, node: ast.AST) -> list[Path]:
        """What the expression may be, or be a part of."""
        match node:
            case ast.Name(name):
                return [*self._aliases.get(name, ()), *([] if name in self._own else self._outside(name))]
            case ast.Attribute(holder, "__dict__" | "__class__") | ast.Call(
                ast.Name("vars" | "type"), [holder]
            ):
                return self._paths(holder)
            case ast.Attribute(holder, name):
                return [path if ITEM in path else (*path, name) for path in self._paths(holder)]
            case ast.Subscript(holder) | ast.Call(ast.Attribute(holder, "get" | "setdefault")):
                return [path if ITEM in path else (*path, ITEM) for path in self._paths(holder)]
            case ast.Call(ast.Name("globals")):
                return [()]
        return []

    def _outside(self, name: str) -> list[Path]:
        if not self._outer or self._declared.get(name) is ast.Global:
            return [(name,)]
        return [(ENCLOSING, name)] if name in self._outer._own else self._outer._paths(ast.Name(name))


def _is_set(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _text(node: object) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
