"""Has each operator of a running program call us in its place.

A registry may hold the function itself, so it is the function's code that is replaced. That happens as soon
as it is defined, since a script calls it before its module is complete.
"""

import functools
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from .. import journal
from ..origins import GENERATED, is_installed, is_library
from .finding import LIBRARIES, operator_names, outline_of

_HOOK = "_tileport_hook"

# Called with a module's globals and the name of one of its operators, once that exists.
OnOperator = Callable[[dict[str, Any], str], None]


def intercept(
    function: Any, around: Callable[[Callable[..., Any], Any, dict[str, Any]], Any], outermost: bool = False
) -> None:
    """`around` gets the former function and the arguments.

    Unless `outermost`, it also gets those of each function that the user's decorators wrap.
    """
    while function is not None:
        inner = getattr(function, "__wrapped__", None)
        if isinstance(function, FunctionType) and _HOOK in (function.__kwdefaults__ or ()):
            return
        if isinstance(function, FunctionType) and _package_of(function.__globals__) not in LIBRARIES:
            code = function.__code__
            former = FunctionType(
                code, function.__globals__, None, function.__defaults__, function.__closure__
            )
            functools.update_wrapper(former, function)
            former.__kwdefaults__ = function.__kwdefaults__
            vars(former).pop("__wrapped__")
            vars(former).update(vars(function))
            function.__code__ = _diversion(len(code.co_freevars)).replace(co_name=code.co_name)
            function.__defaults__, function.__kwdefaults__ = None, {_HOOK: functools.partial(around, former)}
            vars(function)["__wrapped__"] = former
            inner = None if outermost else inner
        function = inner


def unhooked(function: Any) -> Any:
    """As it was before `intercept`."""
    is_hooked = isinstance(function, FunctionType) and _HOOK in (function.__kwdefaults__ or ())
    return function.__wrapped__ if is_hooked else function


@functools.cache
def _diversion(cells: int) -> CodeType:
    """A function's new code must close over as many variables as the old."""
    names = "".join(f"v{index}, " for index in range(cells))
    source = f"def outer({names}):\n def inner(*args, {_HOOK}, **keywords):\n"
    source += f"  return {_HOOK}(args, keywords)\n  ({names})"
    [outer] = (each for each in compile(source, GENERATED, "exec").co_consts if isinstance(each, CodeType))
    return next(each for each in outer.co_consts if isinstance(each, CodeType))


def _package_of(scope: dict[str, Any]) -> str:
    return str(scope.get("__name__")).partition(".")[0]


class _TopLevel:
    """The statements of one module, as they run."""

    def __init__(self, scope: dict[str, Any], on_operator: OnOperator) -> None:
        self._scope, self._on_operator = scope, on_operator
        definitions = outline_of(scope).definitions
        self.last_line = max(
            (getattr(each, "end_lineno", 0) or 0 for each in definitions.values()), default=0
        )
        self._awaited = {name.partition(".")[0] for name in definitions if "." in name or name[0] != "_"}
        self._names: list[str] | None = None
        self._reported: set[str] = set()

    def report(self, is_complete: bool) -> None:
        """Reading the source takes milliseconds, so it is done at the first function, and at the end."""
        try:
            if self._awaited and (is_complete or (self._names is None and self._has_function())):
                module = ModuleType("")
                vars(module).update(self._scope)
                self._names = operator_names(module)
            for name in self._names or ():
                if name not in self._reported and name.partition(".")[0] in self._scope:
                    self._reported.add(name)
                    self._on_operator(self._scope, name)
        except Exception as error:
            self._awaited, self._names = set(), None
            journal.warn(f"The operators of {self._scope.get('__file__')} are not recorded: {error!r}.")

    def _has_function(self) -> bool:
        return not self._awaited.isdisjoint(self._scope)


class ModuleWatch:
    """It traces a module's top level up to its last definition, and otherwise costs the program nothing."""

    def __init__(self, on_operator: OnOperator) -> None:
        self._on_operator = on_operator
        # The installed packages that use cuda.tile, by their folders.
        self._packages: set[str] = set()
        self._watched: dict[FrameType, _TopLevel] = {}
        self._expected: CodeType | None = None
        self._former_trace: Any = None

    def start(self) -> None:
        frame: FrameType | None = sys._getframe()
        while frame:
            if frame.f_code.co_name == "<module>" and self._may_have_operators(frame.f_code):
                frame.f_trace = self._watch(frame) or frame.f_trace
            frame = frame.f_back
        running = {id(each.f_globals) for each in self._watched}
        for module in list(sys.modules.values()):
            scope = vars(module) if type(module) is ModuleType else {}
            file = scope.get("__file__") or ""
            if file.endswith(".py") and not is_library(file) and id(scope) not in running:
                self._top_level(scope, is_complete=True)
        self._trace_while_needed()
        # Every way to load a module ends in `exec`.
        sys.addaudithook(self._on_audit)

    def _may_have_operators(self, code: CodeType) -> bool:
        file = code.co_filename
        if not is_installed(file):
            return not is_library(file) and not file.startswith("<")
        parts = Path(file).parts
        package = parts[max(at for at, part in enumerate(parts) if part.endswith("-packages")) + 1]
        if package not in LIBRARIES and (
            "cuda.tile" in code.co_names or {"cuda", "tile"} <= {*code.co_names}
        ):
            self._packages.add(package)
        return package in self._packages

    def _top_level(self, scope: dict[str, Any], is_complete: bool = False) -> _TopLevel | None:
        try:
            top = _TopLevel(scope, self._on_operator)
        except (SyntaxError, ValueError, RecursionError):
            return None
        top.report(is_complete)
        return top

    def _on_audit(self, event: str, args: tuple[Any, ...]) -> None:
        is_code = event == "exec" and isinstance(args[0], CodeType)
        if (
            is_code
            and self._may_have_operators(args[0])
            and threading.current_thread() is threading.main_thread()
        ):
            self._expected = args[0]
            self._trace_while_needed()

    def _trace_while_needed(self) -> None:
        is_needed, is_on = bool(self._watched or self._expected), sys.gettrace() == self._on_call
        if is_needed and not is_on:
            self._former_trace = sys.gettrace()
            sys.settrace(self._on_call)
        elif is_on and not is_needed:
            sys.settrace(self._former_trace)

    def _on_call(self, frame: FrameType, event: str, arg: object) -> Any:
        if frame.f_code is not self._expected:
            return None
        self._expected, on_step = None, self._watch(frame)
        self._trace_while_needed()
        return on_step

    def _watch(self, frame: FrameType) -> Any:
        top = self._top_level(frame.f_globals)
        if top is None or not top.last_line:
            return None
        self._watched[frame] = top
        return self._on_step

    def _on_step(self, frame: FrameType, event: str, arg: object) -> Any:
        if top := self._watched.get(frame):
            is_complete = event == "return" or (frame.f_lineno or 0) > top.last_line
            top.report(is_complete)
            if is_complete:
                del self._watched[frame]
                self._trace_while_needed()
        return self._on_step
