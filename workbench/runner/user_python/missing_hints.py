"""Hints of `ct.kernel` that could not be computed. Launch records may carry them instead."""

import contextlib
import functools
import weakref
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .refusal import Refusal
from .unknowns import Undetermined, watching

_BY_FUNCTION: weakref.WeakKeyDictionary[object, dict[str, Refusal]] = weakref.WeakKeyDictionary()


def _nothing() -> None:
    """A kernel on which to try one hint."""


@functools.cache
def install() -> None:
    """`ct.kernel` then leaves out such a hint, where it would fail."""
    real_init = ct.kernel.__init__

    def failure_of(**hint: Any) -> Refusal | None:
        with watching() as met, contextlib.suppress(Undetermined):
            real_init(ct.kernel.__new__(ct.kernel, _nothing), _nothing, **hint)
        return met[0].failure if met and not met[0].pending else None

    def init(kernel: Any, function: Any = None, /, **hints: Any) -> None:
        missing = {name: why for name, value in hints.items() if (why := failure_of(**{name: value}))}
        real_init(kernel, function, **{name: hints[name] for name in hints.keys() - missing.keys()})
        _BY_FUNCTION.setdefault(function, {}).update(missing)

    ct.kernel.__init__ = init


def require(missing: dict[str, Refusal], given: dict[str, int]) -> None:
    for name in sorted(missing.keys() - given.keys()):
        why = missing[name].reply
        advice = f"Use launches that carry the hint `{name}`, as those of `tileport capture` do."
        raise Refusal(why["cause"], advice, why["file"], why["line"], why["kind"], **why["details"])


def missing_hints(kernel: Any) -> dict[str, Refusal]:
    return _BY_FUNCTION.get(tile_internals.kernel_function(kernel), {})
