"""Stands in for a value that was not computed, and lets nothing be concluded from it."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

from .refusal import Refusal

# They look at a field's default only to declare the field.
_DECLARERS = ("dataclasses", "inspect")
_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or"
_USES = (
    "bool int float complex index round trunc floor ceil neg pos abs invert str bytes format hash "
    "eq ne lt le gt ge len iter next reversed contains getitem setitem delitem call enter exit fspath "
    "setattr delattr dir instancecheck subclasscheck"
)
# The special methods through which a value is used.
PROTOCOLS = [
    f"__{name}__" for name in (*_USES.split(), *(side + n for n in _OPERATORS.split() for side in ("", "r")))
]


@dataclass(eq=False)
class Gap:
    """Why a value is missing: the `pending` statements were not run, or else `failure` happened.

    `imported_at` is set where the failure is an import that nothing has used yet.
    """

    pending: set[Any] = field(default_factory=set)
    failure: Refusal | None = None
    imported_at: str = ""


class Undetermined(BaseException):
    """A use of an Unknown. It is no Exception, so that the user's code does not take a fallback for it."""

    def __init__(self, gap: Gap) -> None:
        self.gap = gap


_met: list[Gap] = []


@contextlib.contextmanager
def watching() -> Iterator[list[Gap]]:
    """Collects the gaps that are met, even under a bare `except`."""
    global _met
    outer, _met = _met, []
    try:
        yield _met
    finally:
        _met = outer


def note(gap: Gap) -> None:
    _met.append(gap)


def stop_at(gap: Gap) -> NoReturn:
    note(gap)
    raise Undetermined(gap)


def stop_at_all(gaps: list[Gap]) -> None:
    """If there are any. One more pass then serves them all."""
    _met.extend(gaps)
    if gaps:
        stop_at(gaps[0])


class Unknown:
    """A value that can be stored and passed on. Any other use raises."""

    def __init__(self, gap: Gap) -> None:
        object.__setattr__(self, "gap", gap)

    def __getattribute__(self, name: str) -> Any:
        gap = object.__getattribute__(self, "gap")
        if name == "__mro_entries__":
            return lambda _: (unknown_class(gap),)
        if _is_declaring():
            return object.__getattribute__(self, name)
        stop_at(gap)

    def __repr__(self) -> str:
        return "..." if _is_declaring() else _refuse(self)


def _is_declaring() -> bool:
    return sys._getframe(2).f_globals.get("__name__") in _DECLARERS


def _refuse(unknown: Unknown, *_: object, **__: object) -> NoReturn:
    stop_at(object.__getattribute__(unknown, "gap"))


for _name in PROTOCOLS:
    setattr(Unknown, _name, _refuse)


def gap_of(value: object) -> Gap | None:
    return object.__getattribute__(value, "gap") if type(value) is Unknown else None


def known(value: object) -> object:
    """Wraps what `is`, `type`, `callable` and `match` look at, since no method can intercept them."""
    if gap := gap_of(value):
        stop_at(gap)
    return value


def unknown_class(gap: Gap) -> type:
    """A class that can be named and derived from, but has no instances and no attributes."""

    class Silent(type):
        def __getattr__(cls, name: str) -> NoReturn:
            if name.startswith("_"):
                raise AttributeError(name)
            stop_at(gap)

        def __call__(cls, *_: object, **__: object) -> NoReturn:
            stop_at(gap)

    return Silent("Missing", (), {})
