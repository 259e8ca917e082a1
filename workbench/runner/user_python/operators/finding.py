"""Which functions of a module are operators. It reads the source, and runs none of it."""

import ast
import functools
import importlib.util
import linecache
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

LIBRARIES = frozenset({"torch", "cupy", "cupyx", "numpy", "cuda", *sys.stdlib_module_names})

_LAUNCH = "cuda.tile.launch"
_DRIVERS = ("main", "test", "bench", "benchmark")


def imported_names(nodes: list[ast.stmt], package: str) -> dict[str, str]:
    """What each import among these statements binds, outside functions and classes, as a dotted name."""
    names: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            tops = [(alias, alias.name.partition(".")[0]) for alias in node.names]
            names |= {alias.asname or top: alias.name if alias.asname else top for alias, top in tops}
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names |= {alias.asname or alias.name: f"{source}.{alias.name}" for alias in node.names}
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
            inner = [each for each in ast.walk(node) if isinstance(each, ast.Import | ast.ImportFrom)]
            names |= imported_names([each for each in inner if each is not node], package)
    return names


class Outline:
    """A module's top level. `definitions` has functions, aliases, and methods as `Class.name`."""

    def __init__(self, source: str, package: str) -> None:
        body = ast.parse(source).body
        self.package, self.imports = package, imported_names(body, package)
        self.definitions: dict[str, ast.AST] = {}
        self.autograd: list[str] = []
        for node in body:
            if isinstance(node, ast.FunctionDef):
                self.definitions[node.name] = node
            elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute):
                self.definitions[ast.unparse(node.targets[0])] = ast.Call(node.value, [], [])
            elif isinstance(node, ast.ClassDef):
                methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
                self.definitions |= {f"{node.name}.{name}": method for name, method in methods.items()}
                if "forward" in methods and any(
                    ast.unparse(base).endswith("Function") for base in node.bases
                ):
                    self.autograd.append(node.name)
                    self.definitions[f"{node.name}.apply"] = methods["forward"]


_outline = functools.lru_cache(256)(Outline)


def outline_of(scope: dict[str, Any]) -> Outline:
    """Of the module with these globals."""
    source = "".join(linecache.getlines(scope.get("__file__") or "", scope))
    return _outline(source, scope.get("__package__") or "")


def _reached(outline: Outline, name: str, seen: set[ast.AST]) -> Iterator[ast.AST | str]:
    """The definitions that a call of the dotted name leads to, and the libraries' functions."""
    node = outline.definitions.get(name)
    if node is None:
        yield from _imported(outline.imports, name, seen)
    elif node not in seen:
        seen.add(node)
        yield node
        own = imported_names(getattr(node, "body", []), outline.package)
        for call in (each for each in ast.walk(node) if isinstance(each, ast.Call)):
            callee = ast.unparse(call.func)
            is_own = callee.partition(".")[0] in own
            yield from _imported(own, callee, seen) if is_own else _reached(outline, callee, seen)


def _imported(imports: dict[str, str], name: str, seen: set[ast.AST]) -> Iterator[ast.AST | str]:
    first, *rest = name.split(".")
    path = [*imports[first].split("."), *rest] if first in imports else []
    if path and path[0] in LIBRARIES:
        yield ".".join(path)
    elif cuts := [at for at in range(1, len(path)) if ".".join(path[:at]) in sys.modules]:
        outline, inside = (
            outline_of(vars(sys.modules[".".join(path[: cuts[-1]])])),
            ".".join(path[cuts[-1] :]),
        )
        if outline.imports is not imports:
            yield from _reached(outline, inside, seen)


def _may_be_operator(node: ast.AST) -> bool:
    if not isinstance(node, ast.FunctionDef) or node.name.partition("_")[0] in ("", *_DRIVERS):
        return False
    inner = {each.name for each in ast.walk(node) if isinstance(each, ast.FunctionDef | ast.ClassDef)}
    returned = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
    is_factory = any(isinstance(value, ast.Name) and value.id in inner for value in returned)
    return not is_factory and bool(node.args.posonlyargs or node.args.args or node.args.kwonlyargs)


def operator_names(module: ModuleType) -> list[str]:
    """Public functions that lead to a launch, and autograd passes that no such function stands for."""
    outline = outline_of(vars(module))
    plain = [name for name, node in outline.definitions.items() if "." not in name and _may_be_operator(node)]
    reached = {name: set(_reached(outline, name, set())) for name in plain}
    names = [name for name in plain if _LAUNCH in reached[name]]
    for cls in outline.autograd:
        forward, backward = (outline.definitions.get(f"{cls}.{name}") for name in ("forward", "backward"))
        if _LAUNCH in _reached(outline, f"{cls}.forward", set()):
            names += [f"{cls}.forward"] * all(forward not in each for each in reached.values())
            if isinstance(backward, ast.FunctionDef) and not isinstance(backward.body[-1], ast.Raise):
                names.append(f"{cls}.backward")
    return names


def operators_in(module: ModuleType) -> dict[str, Any]:
    """Each with its function, in a module that was imported whole."""
    return {name: functools.reduce(getattr, name.split("."), module) for name in operator_names(module)}
