"""What a run needs of torch or CuPy."""

import functools
import importlib
from contextlib import AbstractContextManager
from typing import Any, Protocol

from .recording import View


class Library(Protocol):
    """The module `library` of `for_torch` or `for_cupy`."""

    def view_of(self, value: object) -> View | None:
        """None for anything but an array on the GPU."""

    def array(self, view: View, requires_grad: bool) -> Any: ...

    def element_type(self, name: str) -> Any: ...

    def item_bytes(self, name: str) -> int: ...

    def size(self, extents: list[int]) -> Any: ...

    def ambient(self, kind: str) -> Any:
        """The `stream` or the `device`."""

    def gradients(self, enabled: bool) -> AbstractContextManager[object]: ...


LOADED: list[Library] = []


@functools.cache
def library_named(name: str) -> Library:
    library: Any = importlib.import_module(f".for_{name}.library", __package__)
    library.install()
    LOADED.append(library)
    return LOADED[-1]


def view_of(value: object) -> View | None:
    for library in LOADED:
        if view := library.view_of(value):
            return view
    return None
