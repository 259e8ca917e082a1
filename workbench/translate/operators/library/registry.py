"""The handlers of library functions. Each takes the builder and the Python function's own arguments.

`array.NAME` serves a method of an array, and that function of torch, CuPy and NumPy. The other methods are
under `list`, `dict`, `text`, `int`, `float`, `kernel` and `context`.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from workbench.translate.operators.builder import Builder
from workbench.translate.operators.values import Library, Value

Handler = TypeVar("Handler", bound=Callable[..., Value])

HANDLERS: dict[str, Callable[..., Value]] = {}
_ARRAY_HOMES = ("torch", "torch.nn.functional", "torch.Tensor", "torch.special", "cupy", "numpy")


def handles(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def call_library(
    b: Builder, function: Library, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    home, _, last = function.name.rpartition(".")
    handler = HANDLERS.get(function.name) or (HANDLERS.get(f"array.{last}") if home in _ARRAY_HOMES else None)
    shown = f".{last}" if function.receiver is not None else function.name.removeprefix("builtins.")
    if handler is None:
        b.refuse(f"`{shown}`")
    args = [*([] if function.receiver is None else [function.receiver]), *args]
    try:
        inspect.signature(handler).bind(b, *args, **keywords)
    except TypeError:
        b.refuse(f"`{shown}` with these arguments")
    return handler(b, *args, **keywords)
