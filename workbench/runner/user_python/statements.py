"""A module's top-level statements, and what each names, calls and stores, by its syntax alone."""

import __future__

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

# `a.b[i].c` is ("a", "b", INSIDE, "c"), and so is `a.b(i).c`.
Dotted = tuple[str, ...]
INSIDE = "[]"
TEST, KNOWN = "__tileport_test__", "__tileport_known__"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_IMPORTS = (ast.Import, ast.ImportFrom)
_VIEWS = ("enumerate", "zip", "reversed", "sorted", "list", "tuple", "vars", "getattr")


def dotted(node: ast.AST) -> Dotted:
    """Empty unless the expression starts from a name."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute):
        return (base := dotted(node.value)) and (*base, node.attr)
    if isinstance(node, ast.Subscript):
        return (base := dotted(node.value)) and (*base, INSIDE)
    if isinstance(node, ast.Call):
        viewed = isinstance(node.func, ast.Name) and node.func.id in _VIEWS and node.args
        return (base := dotted(node.args[0] if viewed else node.func)) and (*base, INSIDE)
    return ()


@dataclass(frozen=True)
class CallSite:
    """A call or a decorator. The result of a `bare` one is thrown away."""

    callee: Dotted
    arguments: tuple[Dotted, ...] = ()
    keywords: tuple[tuple[str | None, Dotted], ...] = ()
    bare: bool = False


@dataclass
class NameUse:
    """What some code does with names. `aliases` has what a name may be a part of, or `return` may give.

    `variables` are those of the environment, with "*" for any that is not spelt out.
    """

    mentions: set[Dotted] = field(default_factory=set)
    calls: list[CallSite] = field(default_factory=list)
    stores: set[Dotted] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    declared_global: set[str] = field(default_factory=set)
    aliases: dict[str, set[Dotted]] = field(default_factory=dict)
    imports: list[ast.Import | ast.ImportFrom] = field(default_factory=list)
    variables: set[str] = field(default_factory=set)
    loops: bool = False


class _UseReader:
    def __init__(self, into_functions: bool) -> None:
        self.use = NameUse()
        self._into_functions = into_functions
        self._keyed: set[ast.AST] = set()

    def read(self, nodes: Iterable[ast.AST | None], binds: bool = True, bare: bool = False) -> None:
        for node in filter(None, nodes):
            self._note(node, binds, bare)
            self._note_variable(node)
            if isinstance(node, (*FUNCTIONS, ast.Lambda)) and not self._into_functions:
                self.read([node.args, *getattr(node, "decorator_list", ())])
            elif not (isinstance(node, ast.Attribute) and (path := dotted(node)) and INSIDE not in path):
                is_scope = isinstance(node, ast.ClassDef | ast.comprehension) and not self._into_functions
                self.read(ast.iter_child_nodes(node), binds and not is_scope, isinstance(node, ast.Expr))

    def _note(self, node: ast.AST, binds: bool, bare: bool) -> None:
        use = self.use
        if dotted(getattr(node, "func", node)) == (KNOWN,):
            return
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            if isinstance(node.ctx, ast.Load):
                use.mentions.add(dotted(node))
            elif not isinstance(node, ast.Name):
                use.stores.add(dotted(node))
            elif binds:
                use.binds.add(node.id)
        elif isinstance(node, ast.Call):
            keywords = tuple((each.arg, dotted(each.value)) for each in node.keywords)
            use.calls.append(CallSite(dotted(node.func), tuple(map(dotted, node.args)), keywords, bare))
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            use.binds.update([node.name] * binds)
            use.calls += [CallSite(dotted(d)) for d in node.decorator_list if not isinstance(d, ast.Call)]
        elif isinstance(node, _IMPORTS):
            use.imports.append(node)
            use.binds.update(bound_name(alias) for alias in node.names if binds)
        elif isinstance(node, ast.Global):
            use.declared_global.update(node.names)
        elif isinstance(node, ast.AugAssign):
            use.stores.add((path := dotted(node.target)) and (*path, INSIDE))
        elif isinstance(node, ast.Return) and node.value:
            use.aliases.setdefault("return", set()).add(dotted(node.value))
        elif isinstance(node, ast.Assign):
            self._alias(node.targets, dotted(node.value))
        elif isinstance(node, ast.AnnAssign) and node.value:
            self._alias([node.target], dotted(node.value))
        elif isinstance(node, ast.For | ast.comprehension):
            self._alias([node.target], (path := dotted(node.iter)) and (*path, INSIDE))
            for item in getattr(node.iter, "elts", ()):
                self._alias([node.target], dotted(item))
        elif isinstance(node, ast.MatchAs | ast.MatchStar) and node.name and binds:
            use.binds.add(node.name)
        use.loops |= isinstance(node, ast.For | ast.While | ast.With)

    def _note_variable(self, node: ast.AST) -> None:
        owner = key = None
        if isinstance(node, ast.Subscript):
            owner, key = node.value, node.slice
        elif isinstance(node, ast.Call) and node.args:
            owner, key = node.func, node.args[0]
        elif isinstance(node, ast.Compare):
            owner, key = node.comparators[0], node.left
        elif isinstance(node, ast.Name | ast.Attribute) and node not in self._keyed and _is_environment(node):
            self.use.variables.add("*")
        if owner and isinstance(key, ast.Constant) and _is_environment(owner):
            self._keyed.add(owner)
            self.use.variables.add(str(key.value))

    def _alias(self, targets: Iterable[ast.expr], path: Dotted) -> None:
        for target in targets:
            if isinstance(target, ast.Name):
                self.use.aliases.setdefault(target.id, set()).add(path)
            self._alias(getattr(target, "elts", ()), path and (*path, INSIDE))


def _is_environment(node: ast.AST) -> bool:
    return INSIDE not in (path := dotted(node)) and not {"environ", "getenv"}.isdisjoint(path)


@functools.cache
def use_in_body(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> NameUse:
    reader = _UseReader(into_functions=True)
    reader.read(function.body if isinstance(function.body, list) else [function.body])
    return reader.use


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A file that is run statement by statement. `flags` are those of its `__future__` imports."""

    path: str
    lines: list[bytes]
    tree: ast.Module
    flags: int

    @functools.cached_property
    def statements(self) -> list["Statement"]:
        return self.block(self.tree.body)

    @functools.cached_property
    def undefined_names(self) -> set[str]:
        """What the file reads and no top-level statement of it binds."""
        read = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}
        return read.difference(*(statement.use.binds for statement in self.statements))

    @functools.cached_property
    def functions_by_line(self) -> dict[int, list[ast.AST]]:
        found: dict[int, list[ast.AST]] = {}
        for node in _functions_in(self.tree):
            found.setdefault(_first_line(node), []).append(node)
        return found

    @functools.cached_property
    def _tile_names(self) -> set[str]:
        aliases = re.findall(rb"\btile as (\w+)", b" ".join(self.lines))
        return {"ct", "tile", *(alias.decode() for alias in aliases)}

    def is_kernel_decorator(self, node: ast.expr) -> bool:
        """Other packages have a `kernel` too."""
        path = dotted(node.func if isinstance(node, ast.Call) else node)
        return path[-1:] == ("kernel",) and self._tile_names.issuperset(path[-2:-1])

    def block(self, nodes: Iterable[ast.stmt]) -> list["Statement"]:
        return [Statement(part, self) for node in nodes for part in _single_imports(node)]


@functools.cache
def source_file(path: str, source: bytes) -> SourceFile:
    try:
        tree = ast.parse(source, path)
    except ValueError as error:
        raise SyntaxError(str(error), (path, 0, 0, "")) from None
    except SyntaxError as error:
        error.filename = path
        raise
    futures = [n for n in tree.body if isinstance(n, ast.ImportFrom) and n.module == "__future__"]
    is_postponed = any(alias.name == "annotations" for node in futures for alias in node.names)
    return SourceFile(path, source.splitlines(), tree, __future__.annotations.compiler_flag * is_postponed)


def _single_imports(node: ast.stmt) -> Iterator[ast.stmt]:
    """So that one missing name does not take the others with it."""
    if isinstance(node, ast.Import):
        yield from (located(ast.Import([alias]), node) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (located(ast.ImportFrom(node.module, [alias], node.level), node) for alias in node.names)
    elif (
        isinstance(node, ast.Assign)
        and isinstance(target := node.targets[0], ast.Name)
        and isinstance(call := node.value, ast.Call)
        and dotted(call.func)[-1:] == ("importorskip",)
        and isinstance(name := getattr(next(iter(call.args), None), "value", None), str)
    ):
        yield located(ast.Import([ast.alias(name, target.id)]), node)
    else:
        yield node


def located(node: Any, like: ast.AST) -> Any:
    return ast.fix_missing_locations(ast.copy_location(node, like))


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement that runs when its module is imported."""

    node: ast.stmt
    file: SourceFile

    @functools.cached_property
    def use(self) -> NameUse:
        """Without the bodies of the functions that it defines."""
        reader = _UseReader(into_functions=False)
        reader.read([self.node])
        return reader.use

    @functools.cached_property
    def blocks(self) -> dict[str, list["Statement"]]:
        """The parts of an `if` or a `try`. Running the `test` sets the name TEST."""
        node = self.node
        parts = {name: getattr(node, name, []) for name in ("body", "orelse", "finalbody")}
        parts["handlers"] = [part for handler in getattr(node, "handlers", ()) for part in handler.body]
        if isinstance(node, ast.If):
            truth = ast.IfExp(node.test, ast.Constant(True), ast.Constant(False))
            parts["test"] = [located(ast.Assign([ast.Name(TEST, ast.Store())], truth), node.test)]
        return {name: self.file.block(nodes) for name, nodes in parts.items()}

    @functools.cached_property
    def functions(self) -> list[ast.AST]:
        return _functions_in(self.node)

    @functools.cached_property
    def inner_imports(self) -> list["Statement"]:
        return self.file.block(self.use.imports)

    @functools.cached_property
    def kernels(self) -> list[str]:
        """The dotted names of the functions in it that are decorated as kernels."""
        return list(_kernel_names(self.node, "", self.file)) if self.has_text(b"kernel") else []

    @property
    def is_main_guard(self) -> bool:
        parts = ast.walk(self.node.test) if isinstance(self.node, ast.If) else ()
        return any(isinstance(part, ast.Constant) and part.value == "__main__" for part in parts)

    def has_text(self, pattern: bytes) -> bool:
        """A quick test that spares most statements a walk."""
        text = b" ".join(self.file.lines[_first_line(self.node) - 1 : self.node.end_lineno])
        return bool(re.search(pattern, text))


def _first_line(node: Any) -> int:
    return min(int(part.lineno) for part in (node, *getattr(node, "decorator_list", ())))


def _functions_in(node: ast.AST) -> list[ast.AST]:
    return [each for each in ast.walk(node) if isinstance(each, (*FUNCTIONS, ast.Lambda))]


def _kernel_names(node: ast.AST, prefix: str, file: SourceFile) -> Iterator[str]:
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        if any(map(file.is_kernel_decorator, node.decorator_list)):
            yield prefix + node.name
        prefix += f"{node.name}."
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _kernel_names(child, prefix, file)
