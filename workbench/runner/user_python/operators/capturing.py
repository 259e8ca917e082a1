"""Inside a program under `tileport capture`: records each new kind of call of an operator that returns."""

import contextlib
import inspect
import json
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cuda.tile as ct

from .. import journal
from ..arrays import DescribedArray, as_array, assign_buffers, fill_of, is_torch
from ..repeats import layout_of
from .hooking import ModuleWatch, intercept
from .values import record_of

MAX_CALLS = 100

_FORWARD = "_tileport_forward"
_ALIGNMENT = 16

AreReal = Callable[[list[DescribedArray]], bool]


@dataclass(eq=False)
class _Arguments:
    """The `record` of some arguments, and as `kind` the same without their contents."""

    record: Any
    kind: str
    library: str
    buffers: int
    is_real: bool
    searches: list[dict[str, Any]] = field(default_factory=list)
    is_kept: bool = False


class _Running(threading.local):
    """The operators that a thread is in, each with its arguments if the call is to be recorded."""

    def __init__(self) -> None:
        self.calls: dict[object, _Arguments | None] = {}


_running = _Running()


def install(are_real: AreReal = lambda arrays: True) -> None:
    def on_operator(scope: dict[str, Any], name: str) -> None:
        cls, _, method = name.rpartition(".")
        if not cls:
            intercept(scope[name], _Operator(scope, name, scope[name], are_real).call)
            return
        owner, forward = scope[cls], _Operator(scope, f"{cls}.forward", scope[cls].forward, are_real)
        has_setup = "setup_context" in vars(owner)
        if method == "backward":
            intercept(owner.backward, _Operator(scope, name, owner.backward, are_real).backward)
            if has_setup:
                intercept(owner.setup_context, _Operator(scope, name, owner.forward, are_real).setup)
        # A forward that is an operator itself is reported first, and a function is intercepted only once.
        forward.is_recorded, forward.has_context = method == "forward", not has_setup
        if forward.is_recorded or not has_setup:
            intercept(owner.forward, forward.call)

    ModuleWatch(on_operator).start()


def note_search(search: dict[str, Any]) -> None:
    for arguments in filter(None, _running.calls.values()):
        arguments.searches.append(search)


class _Operator:
    """The calls of one function. None of our failures may reach the program."""

    def __init__(self, scope: dict[str, Any], name: str, function: Any, are_real: AreReal) -> None:
        spec, self._are_real = scope.get("__spec__"), are_real
        file = str(Path(scope["__file__"]).absolute())
        self._home = {"module": spec.name if spec else scope["__name__"], "name": name, "file": file}
        self._signature, self._is_pass = inspect.signature(function), "." in name
        self._seen: dict[Hashable, _Arguments | None] = {}
        self.is_recorded, self.has_context = True, False

    def call(self, function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
        if self in _running.calls:
            return function(*args, **keywords)
        arguments = self._noted(
            (*args[self.has_context :], *keywords.values()), (*keywords,), self._named, args, keywords
        )
        if self.has_context:
            _leave_in(args[0], arguments)
        return self._run(function, args, keywords, arguments if self.is_recorded else None)

    def setup(self, function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
        _leave_in(args[0], self._noted(args[1], (), self._named, args[1], {}))
        return function(*args, **keywords)

    def backward(self, function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
        forward = getattr(args[0], _FORWARD, None) if args else None
        if forward is None or self in _running.calls:
            return function(*args, **keywords)
        gradients = self._noted(args[1:], forward, list, args[1:])
        return self._run(function, args, keywords, gradients, forward)

    def _named(self, args: Any, keywords: dict[str, Any]) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for name, value in [*self._signature.bind(*args, **keywords).arguments.items()][self.has_context :]:
            is_rest = self._signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            named.update(value if is_rest else {name: value})
        return named

    def _noted(
        self, values: Sequence[Any], context: Hashable, gather: Callable[..., Any], *given: Any
    ) -> _Arguments | None:
        """A repeat gets what the first of its kind got."""
        arrays: list[Any] = []
        addresses: list[int] = []
        try:
            torch = sys.modules.get("torch")
            if torch and torch.compiler.is_compiling():
                return None
            # Inside a pass gradients are always off, and its inputs keep their marks.
            has_grad = bool(torch) and (self._is_pass or sys.modules["torch"].is_grad_enabled())
            layout, first = layout_of(values, arrays, addresses), dict[int, int]()
            places = [(first.setdefault(each, at), each % _ALIGNMENT) for at, each in enumerate(addresses)]
            marks = [(each.is_cuda, has_grad and each.requires_grad) for each in arrays if is_torch(each)]
            key = context, layout, *places, *marks
            if key not in self._seen and len(self._seen) >= MAX_CALLS:
                journal.warn(f"Of {self._home['name']}, a process records only {MAX_CALLS} different calls.")
                return None
            if key not in self._seen:
                self._seen[key] = self._described(gather(*given), has_grad, getattr(context, "buffers", 0))
            return self._seen[key]
        except Exception as error:
            # Arguments that do not bind make the call itself raise.
            if not isinstance(error, TypeError):
                journal.warn(f"A call of {self._home['name']} was not recorded: {error!r}.")
            return None

    def _described(self, values: Any, has_grad: bool, first_buffer: int) -> _Arguments | None:
        """None for a function that takes no array, as a script's driver, or that is given its kernel."""
        arrays: list[DescribedArray] = []

        def array_record(value: Any) -> dict[str, Any] | None:
            array = None if is_torch(value) and not value.is_cuda else as_array(value)
            if array and has_grad and getattr(value, "requires_grad", False):
                array.record["requires_grad"] = True
            arrays.extend(filter(None, [array]))
            return array.record if array else None

        if isinstance(values, dict):
            record: Any = {name: record_of(each, array_record) for name, each in values.items()}
        else:
            record = [record_of(each, array_record) for each in values]
        if not arrays or (isinstance(values, dict) and ct.kernel in map(type, values.values())):
            return None
        assign_buffers(arrays)
        for array in arrays:
            array.record["buffer"] += first_buffer
        library = "torch" if is_torch(arrays[0].value) else "cupy"
        kind, is_real = json.dumps(record), not _is_in_a_graph(library) and self._are_real(arrays)
        for array in arrays if is_real else ():
            array.record["fill"] = fill_of(array)
        return _Arguments(record, kind, library, max(each.record["buffer"] for each in arrays) + 1, is_real)

    def _run(
        self,
        function: Callable[..., Any],
        args: Any,
        keywords: dict[str, Any],
        arguments: _Arguments | None,
        forward: _Arguments | None = None,
    ) -> Any:
        _running.calls[self] = new = None if arguments is None or arguments.is_kept else arguments
        try:
            result = function(*args, **keywords)
        except BaseException:
            # Its contents may be why it failed.
            self._seen = {key: each for key, each in self._seen.items() if each is not new}
            raise
        finally:
            del _running.calls[self]
        if new:
            new.is_kept, parts = True, [*filter(None, [forward]), new]
            record = {
                "library": new.library,
                **dict(zip(("args", "gradients"), (each.record for each in parts), strict=False)),
            }
            about = {
                "kind": "".join(each.kind for each in parts),
                "is_real": all(each.is_real for each in parts),
            }
            journal.write("call", {**self._home, **about, "record": record, "searches": new.searches})
        return result


def _leave_in(context: Any, arguments: _Arguments | None) -> None:
    """For the backward pass. A forward may be called directly, with None for a context."""
    with contextlib.suppress(AttributeError):
        setattr(context, _FORWARD, arguments)


def _is_in_a_graph(library: str) -> bool:
    """While one is captured, no array can be read."""
    cuda = sys.modules[library].cuda
    return bool(
        cuda.is_current_stream_capturing() if library == "torch" else cuda.get_current_stream().is_capturing()
    )
