"""The name under which a kernel is found in its module, and the way back.

A name is an expression: `softmax_kernel`, `Layer.kernel`, `KERNELS['relu']`, or, for a kernel that is
defined inside a function, `make_kernel.kernel(N=64, dtype=cuda.tile.float16)` with the variables that it
closes over. `cuda.tile.kernel(body)` stands for a function that is decorated only when the program
runs, and `scale(mode='fast', shape=(..., ...))` for a kernel with structured arguments.
Reading a name calls no function of the user's.
"""

import ast
import builtins
import contextlib
import dataclasses
import difflib
import enum
import inspect
import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .describe import closure_values, definition
from .refusal import Refusal
from .resolving import is_frozen_dataclass
from .structure import Structured, instance
from .unknowns import Undetermined, Unknown, gap_of, watching


class Nameless(Exception):
    """A value that no name can stand for."""


@dataclass(frozen=True)
class _Nested:
    """A function that is defined inside another, before it has a closure."""

    code: CodeType
    scope: dict[str, Any]
    qualname: str


def _members(owner: ModuleType | type, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, member in list(vars(owner).items()):
        value: Any = member.__func__ if type(member) is staticmethod else member
        yield prefix + name, value
        if type(value) in (dict, list, tuple) and not name.startswith("__"):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if type(key) in (str, int) and ":" not in str(key):
                    yield f"{prefix}{name}[{key!r}]", item
        elif not prefix and issubclass(type(value), type) and value.__module__ == owner.__name__:
            yield from _members(value, f"{name}.")


def kernels_in(module: ModuleType) -> dict[str, Any]:
    """The kernels that the module defines or has a factory make, each under its best name."""
    best: dict[int, tuple[str, Any]] = {}
    for name, value in _members(module):
        if not issubclass(type(value), ct.kernel):
            continue
        function = tile_internals.kernel_function(value)
        home = function.__globals__
        if home is not vars(module) and any(value is other for other in home.values()):
            continue
        known = best.get(id(value))
        if (
            known is None
            or name == function.__name__
            or (name.isidentifier() and not known[0].isidentifier())
        ):
            best[id(value)] = name, value
    return dict(best.values())


def inner_kernels(module: ModuleType) -> Iterator[tuple[str, CodeType]]:
    """The kernels that the module's functions define when they are called."""
    for name, outer in _members(module):
        outer = _plain_function(outer)
        if outer is None or outer.__globals__ is not vars(module) or outer.__qualname__ != name:
            continue
        for code in outer.__code__.co_consts:
            if isinstance(code, CodeType) and _kernel_decorator(_Nested(code, vars(module), name)):
                yield f"{name}.{code.co_name}", code


def listing(module: ModuleType, is_lost: Callable[[str, object], bool]) -> dict[str, Any]:
    """`kernels` can be loaded by name; `unmade` ones wait for values from their factory.

    A kernel that `is_lost` is listed too, so that loading it says why.
    """
    kernels = kernels_in(module)
    lost = [name for name, value in _members(module) if gap_of(value) and is_lost(name, value)]
    names, unmade = [*kernels, *lost], []
    made = {tile_internals.kernel_function(kernel).__code__ for kernel in kernels.values()}
    for name, code in inner_kernels(module):
        if code not in made and code.co_freevars:
            unmade.append({"name": name, "line": code.co_firstlineno, "needs": code.co_freevars})
        elif code not in made:
            names.append(name)
    folders = list(getattr(module, "__path__", ()))
    return {"kernels": names, "unmade": unmade, "file": vars(module).get("__file__"), "folders": folders}


def find_kernel(module: ModuleType, name: str) -> Structured:
    file = getattr(module, "__file__", None) or ""
    try:
        value = _Evaluator(module).value(ast.parse(name.strip(), mode="eval").body)
    except Refusal:
        raise
    except Exception:
        value = None
    if isinstance(value, ct.kernel | Structured):
        return value if isinstance(value, Structured) else Structured(value)
    known = [*kernels_in(module), *(inner for inner, _ in inner_kernels(module))]
    close = difflib.get_close_matches(name, known, n=1)
    listing = f"Its kernels are: {', '.join(known)}." if known else "Decorate the function with @ct.kernel."
    advice = f"Did you mean `{close[0]}`?" if close else listing
    raise Refusal(f"{module.__name__} has no kernel `{name}`.", advice, file)


def name_of(kernel: Any) -> tuple[ModuleType, str]:
    """A module and a name that lead back to the kernel, or to one that differs only in hints."""
    function = tile_internals.kernel_function(kernel)
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    if module is None or vars(module) is not function.__globals__:
        # Loaded by path, as pytest and runpy do.
        module = ModuleType(function.__globals__.get("__name__", ""))
        vars(module).update(function.__globals__)
    if "<locals>" in function.__qualname__:
        # Not by a variable that holds it: that may be set only when the program runs.
        name = _nested_name(function, function.__globals__, 0)
        decorated = _kernel_decorator(_Nested(function.__code__, function.__globals__, name))
        return module, name if decorated else f"cuda.tile.kernel({name})"
    members = [(n, v) for n, v in _members(module) if issubclass(type(v), ct.kernel)]
    names = [name for name, value in members if tile_internals.kernel_function(value) is function]
    if function.__qualname__ in names:
        return module, function.__qualname__
    return module, names[0] if names else f"cuda.tile.kernel({function.__qualname__})"


def templates_in_name(structured: Structured) -> str:
    """What follows the kernel's own name."""
    scope = tile_internals.kernel_function(structured.kernel).__globals__
    given = ", ".join(f"{name}={_spell(value, scope, 0)}" for name, value in structured.templates.items())
    return given and f"({given})"


def _nested_name(function: FunctionType, scope: dict[str, Any], depth: int) -> str:
    prefix = "" if function.__globals__ is scope else f"{function.__module__}."
    name = prefix + function.__qualname__.replace(".<locals>", "")
    if "<" in name or depth > 4:
        raise Nameless(f"the function {function.__qualname__}")
    closure = closure_values(function) if "<locals>" in function.__qualname__ else {}
    values = ", ".join(f"{key}={_spell(value, scope, depth + 1)}" for key, value in closure.items())
    return f"{name}({values})" if closure else name


def _spell(value: object, scope: dict[str, Any], depth: int) -> str:
    kind: Any = type(value)
    if isinstance(value, enum.Enum):
        return f"{_class_name(kind, scope)}.{value.name}"
    if is_frozen_dataclass(kind):
        names = [each.name for each in dataclasses.fields(kind)]
        fields = ", ".join(f"{name}={_spell(getattr(value, name), scope, depth)}" for name in names)
        return f"{_class_name(kind, scope)}({fields})"
    if value is ...:
        return "..."
    if isinstance(value, float):
        return re.sub("inf|nan", r"math.\g<0>", float.__repr__(value))
    if value is None or type(value) in (bool, int, str):
        return repr(value).replace(":", r"\x3a")
    if type(value) is tuple:
        return f"({', '.join(_spell(item, scope, depth) for item in value)}{',' * (len(value) == 1)})"
    if isinstance(value, ModuleType):
        return value.__name__
    if dtype := tile_internals.dtype_name(value):
        return f"cuda.tile.{dtype}"
    if api := next((name for name in ct.__all__ if getattr(ct, name) is value), None):
        return f"cuda.tile.{api}"
    if isinstance(value, FunctionType):
        return _nested_name(tile_internals.unwrap_function(value), scope, depth)
    if inspect.isbuiltin(value) and value.__module__:
        return f"{value.__module__}.{value.__name__}"
    raise Nameless(f"an object of type {type(value).__name__}")


def _class_name(kind: type, scope: dict[str, Any]) -> str:
    if "<" in kind.__qualname__:
        raise Nameless(f"the class {kind.__qualname__}")
    home = "cuda.tile" if getattr(ct, kind.__name__, None) is kind else kind.__module__
    return f"{'' if home == scope['__name__'] else f'{home}.'}{kind.__qualname__}"


def _plain_function(value: object) -> FunctionType | None:
    """Sees through `functools.cache` and the like."""
    if type(value).__module__ in ("builtins", "functools") and callable(value):
        inner = inspect.unwrap(value)
        return inner if isinstance(inner, FunctionType) else None
    return None


def _empty_function(nested: _Nested, values: dict[str, object]) -> FunctionType:
    cells = tuple(CellType(values.get(name)) for name in nested.code.co_freevars)
    return FunctionType(nested.code, nested.scope, closure=cells)


def _kernel_decorator(nested: _Nested) -> ast.expr | None:
    found = definition(_empty_function(nested, {}))
    for decorator in found[1].decorator_list if found else ():
        called = decorator.func if isinstance(decorator, ast.Call) else decorator
        # Another package's decorator is no reason to import that package.
        with watching(), contextlib.suppress(NameError, AttributeError, Undetermined):
            if isinstance(called, ast.Name | ast.Attribute) and _evaluate(called, nested.scope) is ct.kernel:
                return decorator
    return None


def _evaluate(node: ast.expr, scope: dict[str, Any]) -> Any:
    """Only for expressions in the user's own source."""
    return eval(ast.unparse(node), {"ct": ct, **scope})


def _close(nested: _Nested, values: dict[str, object]) -> object:
    """What the `def` statement would make if its surroundings had these values."""
    code = nested.code
    place = code.co_filename, code.co_firstlineno
    function = _empty_function(nested, values)
    found = definition(function)
    if set(values) != set(code.co_freevars) or found is None:
        example = f"{nested.qualname}({', '.join(f'{name}=...' for name in code.co_freevars)})"
        cause = (
            f"`{nested.qualname}` takes these values from around it: {', '.join(code.co_freevars) or 'none'}."
        )
        raise Refusal(cause, f"Name it `{example}` in a launch record, or use `tileport capture`.", *place)
    scope, arguments = {**nested.scope, **values}, found[1].args
    function.__qualname__ = nested.qualname
    try:
        function.__defaults__ = tuple(_evaluate(node, scope) for node in arguments.defaults) or None
        annotated = [a for a in (*arguments.posonlyargs, *arguments.args) if a.annotation]
        function.__annotations__ = {a.arg: _evaluate(a.annotation, scope) for a in annotated if a.annotation}
    except NameError as error:
        cause = f"The signature of `{nested.qualname}` uses a local variable: {error}."
        raise Refusal(cause, "Define that name at the top of the module.", *place) from None
    decorator = _kernel_decorator(nested)
    if decorator is None:
        return function
    try:
        return _evaluate(decorator, scope)(function)
    except NameError:
        # Hints that came from the factory's arguments are in the launch record.
        return ct.kernel(function)
    except Undetermined as stop:
        hints = [each.arg for each in getattr(decorator, "keywords", ())]
        if not all(hints):
            raise
        return ct.kernel(function, **dict.fromkeys(hints, Unknown(stop.gap)))


class _Evaluator:
    """The reader of a kernel's name. It imports nothing, since a misspelt name must not run a script."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def value(self, node: ast.expr) -> object:
        found = self._find(node)
        return _close(found, {}) if isinstance(found, _Nested) else found

    def _find(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            # `cuda` may also be the module's name for torch.cuda or numba.cuda.
            scope = {**vars(builtins), **vars(self._module), "cuda": sys.modules["cuda"], "math": math}
            return scope[node.id] if node.id in scope else sys.modules[node.id]
        if isinstance(node, ast.Attribute):
            return self._attribute(self._find(node.value), node.attr)
        if isinstance(node, ast.Subscript):
            return self._find(node.value)[ast.literal_eval(node.slice)]
        if isinstance(node, ast.Tuple):
            return tuple(map(self.value, node.elts))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -self._find(node.operand)
        if isinstance(node, ast.Call) and not node.args:
            return self._call(
                self._find(node.func), {str(item.arg): self.value(item.value) for item in node.keywords}
            )
        if isinstance(node, ast.Call) and self._find(node.func) is ct.kernel and not node.keywords:
            [body] = map(self.value, node.args)
            return body if isinstance(body, ct.kernel) else ct.kernel(body)
        return ast.literal_eval(node)

    def _call(self, callee: Any, values: dict[str, object]) -> object:
        if isinstance(callee, _Nested) and (callee.code.co_freevars or not values):
            return _close(callee, values)
        if is_frozen_dataclass(callee):
            return instance(callee, values)
        kernel = _close(callee, {}) if isinstance(callee, _Nested) else callee
        code = tile_internals.kernel_function(kernel).__code__
        if unknown := sorted(values.keys() - set(tile_internals.parameter_names(kernel))):
            cause = f"`{code.co_name}` has no parameter `{unknown[0]}`."
            raise Refusal(
                cause, "Correct the kernel's name in the record.", code.co_filename, code.co_firstlineno
            )
        return Structured(kernel, values)

    def _attribute(self, owner: Any, name: str) -> object:
        if function := _plain_function(owner):
            owner = _Nested(function.__code__, function.__globals__, function.__qualname__)
        if isinstance(owner, _Nested):
            [code] = (c for c in owner.code.co_consts if isinstance(c, CodeType) and c.co_name == name)
            return _Nested(code, owner.scope, f"{owner.qualname}.{name}")
        if isinstance(owner, ModuleType) and not hasattr(owner, name):
            return sys.modules[f"{owner.__name__}.{name}"]
        return getattr(owner, name)
