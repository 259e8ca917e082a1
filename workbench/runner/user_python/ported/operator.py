"""One operator's port, called with the Python's arguments and giving the Python's results.

`export/stand_ins.py` says what its settings hold.
"""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

from ..arrays import is_torch
from ..describe import describe_kernel
from ..launching import stream_handle
from ..naming import find_kernel
from ..operators.describing import describe_now
from ..operators.values import fields_of, record_of
from ..refusal import Refusal
from .caches import Cache
from .library import Library

DIFFERS = "its code, or a value that it reads, differs from what was ported"


class Declined(Exception):
    """The port has done nothing that the program could notice, so the Python can take the call."""


class PortedOperator:
    def __init__(self, library: Library, settings: dict[str, Any]) -> None:
        self._library, self._settings = library, settings
        self.name: str = settings["operator"]
        self.is_backward = self.name.endswith(".backward")

    @property
    def functions(self) -> Sequence[Any]:
        """The module's, for the operator or for its two passes."""
        port = self._library.ops.OPERATORS[self._settings["function"]]
        return (port.forward, port.backward) if self.is_backward else (port,)

    def is_port_of(self, module: ModuleType, foreign: Callable[[Cache], Cache]) -> bool:
        """Of the module's operator of this name, with its kernels, as they are now.

        `foreign` gives the entries of a cache that the operator did not make itself.
        """

        def entries(number: int, dictionary: Cache) -> Cache:
            return foreign(dictionary) if number in self._settings["caches"] else dictionary

        def has_kernel(name: str, fingerprint: str) -> bool:
            own = name.partition(":")[2]
            homes = (each for each in now["kernels"] if re.match(rf"{re.escape(each['name'])}(?!\w)", own))
            modules = (
                module if home["module"] == _name_of(module) else sys.modules.get(home["module"])
                for home in homes
            )
            return any(
                describe_kernel(find_kernel(each, own))["fingerprint"] == fingerprint
                for each in filter(None, modules)
            )

        try:
            now = describe_now(module, self.name.partition(":")[2], entries)
            return now["fingerprint"] == self._settings["fingerprint"] and all(
                has_kernel(*each) for each in self._settings["kernels"].items()
            )
        except Refusal:
            return False

    def arguments(self, bound: inspect.BoundArguments) -> list[Any]:
        """The Rust's, for a call that it serves as the Python would. Raises Declined."""
        settings, given = self._settings, dict[str, Any]()
        if settings["obstacle"]:
            raise Declined(settings["obstacle"])
        for variable, value in settings["environment"].items():
            if os.getenv(variable) != value:
                raise Declined(f"{variable} is not as it was when the operator was ported")
        for name, value in bound.arguments.items():
            kind = bound.signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_POSITIONAL:
                raise Declined(f"the port has no parameter for *{name}")
            given |= value if kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        defaults = {name: each.default for name, each in bound.signature.parameters.items()}
        taken = [(defaults | given).get(name) for name in settings["parameters"]]
        gpu = self._gpu_of(taken)
        if (
            settings["grad_mode"]
            and "." not in self.name.partition(":")[2]
            and _needs_grad_mode(settings, taken)
        ):
            raise Declined("it asks whether gradients are on, and the port takes them to be")
        for name, value in given.items():
            if name not in settings["parameters"]:
                self._require_unused(name, value, defaults.get(name, inspect.Parameter.empty), gpu)
            elif value is None and name not in defaults and None not in settings["recorded"].get(name, ()):
                raise Declined(f"the port cannot tell {name}=None from a call without it")
        for name in settings["recorded"].keys() & defaults.keys() - given.keys() - {*settings["parameters"]}:
            self._require_unused(name, defaults[name], defaults[name], gpu)
        return taken

    def run(self, function: Any, arguments: Sequence[Any]) -> Any:
        """An error that has left the arguments as they were is raised as the cause of a Declined."""
        values = iter(arguments)
        supplied = (type(kind) is dict and "function" in kind for kind in function.parameters.values())
        try:
            return function(*(None if is_supplied else next(values, None) for is_supplied in supplied))
        except Exception as error:
            is_own = isinstance(error, self._library.module.LaunchError)
            if getattr(error, "has_written", not is_own):
                raise
            first_line = str(error).partition("\n")[0]
            raise Declined(first_line if is_own else f"the port raises {type(error).__name__}") from error

    def result(self, rust: Any) -> Any:
        """The checks flatten tuples and drop any last None, so the Python's traces say what it returns."""
        values, result = trimmed(leaves(rust)), rust
        for form in self._settings["forms"]:
            if [each is None for each in trimmed(leaves(form))] == [each is None for each in values]:
                result = _filled(form, iter(values))
        if not isinstance(result, tuple | list):
            return result
        return [*result] if self._settings["returns_list"] else (*result,)

    def gradients(self, rust: Any) -> tuple[Any, ...]:
        """One for each of the forward's parameters."""
        fields = self._settings["gradients"]
        values = map(rust.get, fields) if isinstance(rust, dict) else leaves(rust)
        return (*values, *[None] * len(fields))[: len(fields)]

    def _gpu_of(self, taken: Sequence[Any]) -> int | None:
        """Raises Declined unless the arrays and objects among these are of the kinds that were ported."""
        gpu = None
        for value in parts_of(taken):
            fields = value if isinstance(value, dict) else fields_of(value) or {}
            if strange := fields.keys() - {*self._settings["fields"]}:
                raise Declined(f"no recorded call has the key or attribute {min(map(str, strange))}")
            if is_torch(value) or type(value).__module__.startswith("cupy"):
                library = "torch" if is_torch(value) else "cupy"
                if library not in self._settings["libraries"]:
                    raise Declined(f"it was not ported for the arrays of {library}")
                if is_torch(value) and (reason := _lack_for_torch(value)):
                    raise Declined(reason)
                gpu = value.get_device() if is_torch(value) else getattr(value, "device", gpu)
        return getattr(gpu, "id", gpu)

    def _require_unused(self, name: str, value: Any, default: Any, gpu: int | None) -> None:
        """The Rust has no parameter for it, and does what the Python did in the recorded calls."""
        record, recorded = record_of(value, lambda _: None), self._settings["recorded"]
        if name not in recorded:
            if (words := self._settings["words"]) is None or name in words:
                raise Declined(f"the port has no parameter for {name}")
            return
        is_default = default is not inspect.Parameter.empty and record == record_of(default, lambda _: None)
        if record not in recorded[name] and not (is_default and {"default": True} in recorded[name]):
            raise Declined(f"the port has no parameter for {name}, and no record has this value")
        if gpu is None or gpu < 0:
            return
        if record == {"gpu": "stream"}:
            library = self._library.ops._Torch if hasattr(value, "cuda_stream") else self._library.ops._Cupy
            if stream_handle(value) != library.stream(gpu):
                raise Declined(f"{name} is not the current stream")
        if record == {"gpu": "device"} and getattr(value, "index", getattr(value, "id", None)) not in (
            None,
            gpu,
        ):
            raise Declined(f"{name} is not the arrays' device")


def _needs_grad_mode(settings: dict[str, Any], taken: Sequence[Any]) -> bool:
    """With gradients off. A line that also asks for `requires_grad` has its answer if no array is marked."""
    is_asked_alone = any("requires_grad" not in line for line in settings["grad_mode"])
    return not sys.modules["torch"].is_grad_enabled() and (is_asked_alone or needs_gradient(taken))


def needs_gradient(values: Sequence[Any]) -> bool:
    return any(is_torch(each) and each.requires_grad for each in parts_of(values))


def _name_of(module: ModuleType) -> str:
    spec = vars(module).get("__spec__")
    return str(spec.name if spec else module.__name__)


def _lack_for_torch(tensor: Any) -> str:
    """What torch would do otherwise than it did in the checks."""
    torch = sys.modules["torch"]
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.is_neg():
        return f"the port takes plain tensors, and no {type(tensor).__name__}"
    if torch.is_autocast_enabled():
        return "autocast is on"
    return "" if torch.get_default_dtype() is torch.float32 else "torch's default type is not float32"


def parts_of(value: Any, depth: int = 0) -> Iterator[Any]:
    """The value and all that it holds, as deep as a record goes."""
    yield value
    is_array = is_torch(value) or hasattr(type(value), "__cuda_array_interface__")
    fields = value if isinstance(value, dict) else None if is_array else fields_of(value)
    parts = fields.values() if fields else value if isinstance(value, tuple | list) else ()
    for part in parts if depth < 8 else ():
        yield from parts_of(part, depth + 1)


def leaves(value: Any) -> list[Any]:
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, tuple | list) else [value]


def trimmed(values: list[Any]) -> list[Any]:
    return values[: max((at + 1 for at, each in enumerate(values) if each is not None), default=0)]


def _filled(form: Any, values: Iterator[Any]) -> Any:
    return tuple(_filled(each, values) for each in form) if isinstance(form, list) else next(values, None)


def signature_of(owner: Any) -> inspect.Signature:
    """That of an autograd function's forward pass, without its context."""
    signature = inspect.signature(owner.forward)
    return signature.replace(parameters=[*signature.parameters.values()][not has_setup(owner) :])


def has_setup(owner: Any) -> bool:
    return any("setup_context" in vars(each) for each in owner.__mro__ if each.__module__[:6] != "torch.")
