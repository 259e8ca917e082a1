"""The table of what a kernel may call, from which the docs' support table is generated too."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TypeVar

from workbench.translate.builder import Builder
from workbench.translate.values import Value

Handler = TypeVar("Handler", bound=Callable[..., Value])

HANDLERS: dict[str, Callable[..., Value]] = {}
# Where the port is narrower or slower than the original.
LIMITS: dict[str, str] = {}

_MULTICAST = "launch records and cutile's tensors cannot describe a multicast array"
REFUSED = {
    "MulticastArray": _MULTICAST,
    "multicast_array_from_torch_symmetric_memory": _MULTICAST,
    "multicast_store": _MULTICAST,
    **{f"multicast_atomic_store_{name}": _MULTICAST for name in ("add", "max", "min", "and", "or", "xor")},
    **dict.fromkeys(
        ("foreign_pointer_dtype", "Array.foreign_pointer", "Array.from_foreign"),
        "cutile has no tile of foreign pointers",
    ),
}


def handles(*names: str, limit: str = "") -> Callable[[Handler], Handler]:
    """A handler takes the builder, then the arguments of the Python function under their own names."""

    def register(handler: Handler) -> Handler:
        for name in names:
            HANDLERS[name] = handler
            if limit:
                LIMITS[name] = limit
        return handler

    return register


def handles_each(variants: Mapping[str, object], limit: str = "") -> Callable[[Handler], Handler]:
    """For a family of functions: the handler's first argument says which."""

    def register(handler: Handler) -> Handler:
        for name, variant in variants.items():
            handles(name, limit=limit)(partial(handler, variant))
        return handler

    return register


def call(b: Builder, name: str, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    shown = name.removeprefix("builtins.") if "." in name else f"ct.{name}"
    if name not in HANDLERS:
        raise b.refuse(f"`{shown}` cannot be ported: {REFUSED.get(name, 'it is not a function for kernels')}")
    try:
        _signature(name).bind(b, *args, **keywords)
    except TypeError as error:
        raise b.refuse(f"`{shown}`: {error}") from None
    return HANDLERS[name](b, *args, **keywords)


@cache
def _signature(name: str) -> inspect.Signature:
    return inspect.signature(HANDLERS[name])
