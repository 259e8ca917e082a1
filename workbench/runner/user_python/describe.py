"""A kernel's facts: the source of each function that it reaches, with every outside name resolved."""

import ast
import builtins
import enum
import functools
import inspect
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from . import tile_internals
from .code_names import outside_names
from .fingerprint import fingerprint, parse_definition
from .origins import is_standard_library
from .refusal import Refusal
from .resolving import Opaque, Resolver, symbol
from .structure import Structured
from .unknowns import Gap, Undetermined, Unknown, gap_of, stop_at_all

_MISSING = object()


def describe_kernel(structured: Structured) -> dict[str, Any]:
    reader, kernel = _FunctionReader(), structured.kernel
    entry = reader.function_key(tile_internals.kernel_function(kernel))
    parameters, filled = structured.flatten()
    description = {
        "entry": entry,
        "parameters": parameters,
        "structure": {name: reader.resolve(filled[name]) for name in structured.templates},
        "functions": reader.functions,
        "hints": tile_internals.hints_by_target(kernel),
        "files": reader.files,
    }
    _require_values(description, reader.read)
    return description | fingerprint(description, reader.read)


def _require_values(description: dict[str, Any], read: dict[str, set[str]]) -> None:
    """Stops at a value that the kernel reads and that is missing. It may never use a class's members."""
    waiting, entered = [description["structure"], symbol("function", description["entry"])], set()
    gaps: list[Gap] = []
    while waiting:
        value = waiting.pop()
        if isinstance(value, Opaque):
            gaps += filter(None, [gap_of(value.value)])
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, dict) and value.get("kind") == "function":
            if (key := value["name"]) not in entered:
                entered.add(key)
                function = description["functions"][key]
                waiting += [
                    *(function["names"][n] for n in sorted(read[key])),
                    *function["defaults"].values(),
                ]
        elif isinstance(value, dict) and value.get("form") != "class":
            waiting += value.values()
    stop_at_all(gaps)


@functools.cache  # `tileport run` describes a kernel at each launch
def _definition(code: CodeType, file: str) -> tuple[str, ast.FunctionDef] | None:
    source = "".join(inspect.getblock(linecache.getlines(file)[code.co_firstlineno - 1 :]))
    try:
        node = parse_definition(source)
    except (SyntaxError, IndexError):
        return None
    return (source, node) if isinstance(node, ast.FunctionDef) else None


def definition(function: FunctionType) -> tuple[str, ast.FunctionDef] | None:
    """The function's own lines and their tree; None if it has no `def` in a file."""
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)[code.co_firstlineno - 1 :]
    if not lines or code.co_name == "<lambda>":
        return None
    return _definition(code, code.co_filename)


def _is_opaque(value: object) -> bool:
    return isinstance(value, dict) and value.get("kind") == "opaque"


def dotted_paths(node: ast.AST) -> Iterator[list[str]]:
    """Each longest chain such as `ct.PaddingMode.ZERO` under the node."""
    attributes, base = [], node
    while isinstance(base, ast.Attribute):
        attributes.append(base.attr)
        base = base.value
    if isinstance(base, ast.Name):
        yield [base.id, *reversed(attributes)]
    else:
        for child in ast.iter_child_nodes(base):
            yield from dotted_paths(child)


class _FunctionReader:
    def __init__(self) -> None:
        self.functions: dict[str, dict[str, Any]] = {}
        self.files: dict[str, str] = {}
        self.read: dict[str, set[str]] = {}
        self._keys: dict[FunctionType, str] = {}

    def function_key(self, function: FunctionType) -> str:
        function = tile_internals.unwrap_function(function)
        if function in self._keys:
            return self._keys[function]
        code = function.__code__
        found = definition(function)
        if found is None:
            cause = f"The source of `{code.co_name}` is not in a file."
            raise Refusal(cause, "Define the kernel with `def` in a .py file.", code.co_filename)
        module = function.__globals__.get("__name__", "")
        key = stem = f"{module}:{function.__qualname__}"
        copies = 1
        while key in self.functions:
            copies += 1
            key = f"{stem}#{copies}"
        self._keys[function] = key
        self.files[code.co_filename] = "".join(linecache.getlines(code.co_filename))
        # Entered before its names are resolved, since they may lead back to it.
        facts = self.functions[key] = {
            "name": code.co_name,
            "module": module,
            "file": code.co_filename,
            "first_line": code.co_firstlineno,
            "source": found[0],
        }
        facts["names"], self.read[key] = self._names(function, found[1])
        facts["defaults"] = self._defaults(function)
        return key

    def _defaults(self, function: FunctionType) -> dict[str, Any]:
        positional = function.__code__.co_varnames[: function.__code__.co_argcount]
        values = function.__defaults__ or ()
        defaults = dict(zip(positional[len(positional) - len(values) :], values, strict=True))
        return {name: self.resolve(v) for name, v in (defaults | (function.__kwdefaults__ or {})).items()}

    def _names(self, function: FunctionType, node: ast.FunctionDef) -> tuple[dict[str, Any], set[str]]:
        scope = {**vars(builtins), **function.__globals__}
        scope.update(closure_values(function))
        outside = outside_names(function.__code__) | set(function.__code__.co_freevars)
        names: dict[str, Any] = {}
        read = set()
        for statement in node.body:
            for path in dotted_paths(statement):
                if path[0] in outside:
                    names.update(found := self._follow(path, scope.get(path[0], _MISSING)))
                    read.add(max(found, key=len))
        return names, read

    def _follow(self, path: list[str], value: object) -> dict[str, Any]:
        """Each start of the path that is a value; if none is, what is wrong with it."""
        found: dict[str, Any] = {}
        for length in range(1, len(path) + 1):
            dotted = ".".join(path[:length])
            if length > 1:
                try:
                    value = getattr(value, path[length - 1])
                except Undetermined as stop:
                    value = Unknown(stop.gap)
                except Exception:
                    value = _MISSING
            if gap_of(value):
                return {dotted: self.resolve(value)}
            if value is _MISSING:
                return found or {dotted: symbol("opaque", f"`{dotted}`, which is not defined")}
            on_the_way = length < len(path) and isinstance(value, ModuleType | enum.EnumMeta)
            if not on_the_way and not _is_opaque(resolved := self.resolve(value)):
                found[dotted] = resolved
        return found or {".".join(path): self.resolve(value)}

    def resolve(self, value: object) -> Any:
        return Resolver(self._function).resolve(value)

    def _function(self, function: FunctionType) -> str | None:
        is_readable = not _is_library_code(function) and definition(tile_internals.unwrap_function(function))
        return self.function_key(function) if is_readable else None


def closure_values(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:
            values[name] = _MISSING
    return values


def _is_library_code(function: FunctionType) -> bool:
    """Following a call into these would describe half of a library that no kernel can use."""
    package = str(function.__module__).partition(".")[0]
    return package in ("cuda", "torch", "numpy", "cupy") or is_standard_library(function.__code__.co_filename)
