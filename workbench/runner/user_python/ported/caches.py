"""Tells what an operator's Python has put in its cache from what other code has.

The Rust works the first out again. It knows nothing of the second.
"""

from collections.abc import Callable
from typing import Any

Cache = dict[Any, Any]


class Caches:
    def __init__(self) -> None:
        # Each cache that was met, with the operators' own entries.
        self._known: dict[int, tuple[Cache, Cache]] = {}

    def foreign_entries(self, cache: Cache) -> Cache:
        return _beyond(cache, self._known.setdefault(id(cache), (cache, {}))[1])

    def filling(self, python: Callable[..., Any]) -> Callable[..., Any]:
        """An operator's Python, whose entries count as its own."""

        def call(*args: Any, **keywords: Any) -> Any:
            before = [(cache, own, cache.copy()) for cache, own in [*self._known.values()]]
            try:
                return python(*args, **keywords)
            finally:
                for cache, own, old in before:
                    own |= _beyond(cache, old)
                    for key in own.keys() - cache.keys():
                        own.pop(key, None)

        return call


def _beyond(cache: Cache, known: Cache) -> Cache:
    return {key: value for key, value in cache.copy().items() if known.get(key, known) is not value}
