"""Under `tileport run`: has each ported operator, and each ported autograd pass, run its Rust."""

import contextlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ..operators.hooking import intercept
from .caches import Caches
from .library import Library
from .operator import DIFFERS, Declined, PortedOperator, has_setup, needs_gradient, signature_of

_SAVED = "_tileport_saved"
_NO_BACKWARD = "its result may need a gradient, and no backward pass is ported"

Python = Callable[[], Any]


class _Thread(threading.local):
    def __init__(self) -> None:
        # The operators whose Python is running so that autograd can follow it, until they launch.
        self.followed: list[str] = []
        # What a forward pass has left for `setup_context`.
        self.saved: tuple[PortedOperator, Any] | None = None


_thread, _caches = _Thread(), Caches()


class Calls:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._ports = [PortedOperator(library, each) for each in library.settings["operators"]]

    def on_operator(self, scope: dict[str, Any], name: str) -> None:
        cls = name.rpartition(".")[0]
        if not cls:
            if (ports := self._namesakes(scope, name)).ports:
                signature = inspect.signature(scope[name])
                intercept(scope[name], _Function(self._library, ports, signature).call, outermost=True)
            return
        owner, both = (
            scope[cls],
            [self._namesakes(scope, f"{cls}.{each}") for each in ("forward", "backward")],
        )
        if any(each.ports for each in both):
            passes = _Passes(self._library, owner, *both)
            intercept(owner.forward, passes.forward, outermost=True)
            intercept(owner.backward, passes.backward, outermost=True)
            if has_setup(owner):
                intercept(owner.setup_context, passes.setup, outermost=True)

    def note_launch(self) -> None:
        """One that is made from Python."""
        while _thread.followed:
            self._library.count("calls", _thread.followed.pop(), _NO_BACKWARD)

    def _namesakes(self, scope: dict[str, Any], name: str) -> "_Namesakes":
        return _Namesakes(scope, name, [each for each in self._ports if each.name.partition(":")[2] == name])


@dataclass
class _Namesakes:
    """The ports that an operator may have. Its module may be `__main__` here, or another copy."""

    scope: dict[str, Any]
    name: str
    ports: Sequence[PortedOperator]

    def port(self, library: Library) -> PortedOperator | None:
        """At each call, since the program may change a value that the operator reads."""
        module = ModuleType("")
        vars(module).update(self.scope)
        if found := next(
            (each for each in self.ports if each.is_port_of(module, _caches.foreign_entries)), None
        ):
            return found
        if own := self.own:
            library.count("calls", own.name, DIFFERS)
        return None

    @property
    def own(self) -> PortedOperator | None:
        spec = self.scope.get("__spec__")
        name = f"{spec.name if spec else self.scope['__name__']}:{self.name}"
        return next((each for each in self.ports if each.name == name), None)


def _bound(
    signature: inspect.Signature, args: Any, keywords: dict[str, Any]
) -> inspect.BoundArguments | None:
    """None where the Python has to go on: to raise for these arguments, or for torch's compiler."""
    torch = sys.modules.get("torch")
    with contextlib.suppress(TypeError):
        return None if torch and torch.compiler.is_compiling() else signature.bind(*args, **keywords)
    return None


def _either(library: Library, name: str, rust: Python, python: Python) -> Any:
    try:
        result = rust()
    except Declined as declined:
        reason, cause = str(declined), declined.__cause__
        has_raised = cause is not None and not isinstance(cause, library.module.LaunchError)
    except library.module.LaunchError as error:
        with contextlib.suppress(RuntimeError):  # that of --strict says less
            library.count("calls", name, "it failed too late for that")
        advice = "Leave it out of `tileport run` with --operator, or with --kernel '*'."
        raise RuntimeError(f"tileport run: {name} cannot fall back to Python: {error}. {advice}") from None
    else:
        library.count("calls", name)
        return result
    if not has_raised:
        library.count("calls", name, reason)
        return python()
    # The Python should raise too, and the program may expect that very exception.
    result = python()
    library.count("calls", name, f"{reason}, and the Python does not")
    return result


@contextlib.contextmanager
def _followed(name: str) -> Iterator[None]:
    _thread.followed.append(name)
    try:
        yield
    finally:
        del _thread.followed[-1:]


@dataclass
class _Function:
    library: Library
    namesakes: _Namesakes
    signature: inspect.Signature

    def call(self, python: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
        bound, python = _bound(self.signature, args, keywords), _caches.filling(python)
        if not (bound and (port := self.namesakes.port(self.library))):
            return python(*args, **keywords)
        if needs_gradient([*bound.arguments.values()]) and sys.modules["torch"].is_grad_enabled():
            # The passes of the autograd functions that it applies are replaced in their turn.
            with _followed(port.name):
                return python(*args, **keywords)

        def rust() -> Any:
            arguments = port.arguments(bound)
            return port.result(port.run(port.functions[0], arguments))

        return _either(self.library, port.name, rust, lambda: python(*args, **keywords))


class _Passes:
    """An autograd function. A backward pass runs in the language in which its forward pass did."""

    def __init__(self, library: Library, owner: Any, forward: _Namesakes, backward: _Namesakes) -> None:
        self._library, self._forward, self._backward = library, forward, backward
        self._signature, self._has_context = signature_of(owner), not has_setup(owner)

    def forward(self, python: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
        _thread.saved, context = None, args[0] if self._has_context and args else None
        bound, python = _bound(self._signature, args[self._has_context :], keywords), _caches.filling(python)
        is_marked = bool(bound and needs_gradient([*bound.arguments.values()]))
        is_whole = self._backward.ports and (is_marked or not self._forward.ports)
        if not (bound and (port := (self._backward if is_whole else self._forward).port(self._library))):
            return python(*args, **keywords)

        def rust() -> Any:
            if is_marked and not port.is_backward:
                raise Declined(_NO_BACKWARD)
            arguments = port.arguments(bound)
            result = port.run(port.functions[0], arguments)
            saved = result[1] if port.is_backward else None
            if context is not None:
                _keep(context, port, saved)
            _thread.saved = None if self._has_context else (port, saved)
            return port.result(result[0] if port.is_backward else result)

        name = f"{port.name.rpartition('.')[0]}.forward"
        return _either(self._library, name, rust, lambda: python(*args, **keywords))

    def setup(self, python: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
        left, _thread.saved = _thread.saved, None
        return _keep(args[0], *left) if left else python(*args, **keywords)

    def backward(self, python: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
        port, saved = getattr(args[0], _SAVED, (None, None))
        if port is None or saved is None:
            return _caches.filling(python)(*args, **keywords)

        def rust() -> Any:
            whole = saved._replace(arrays=args[0].saved_tensors)
            try:
                return port.gradients(port.run(port.functions[1], [whole, *args[1:]]))
            except Declined as declined:
                raise declined.__cause__ or declined from None

        return _either(self._library, port.name, rust, lambda: None)


def _keep(context: Any, port: PortedOperator, saved: Any) -> None:
    """Autograd holds the arrays, so that it frees them, notices writes to them, and applies its hooks."""
    if saved is not None:
        context.save_for_backward(*saved.arrays)
        setattr(context, _SAVED, (port, saved._replace(arrays=())))
