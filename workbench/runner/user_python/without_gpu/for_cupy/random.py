"""`cupy.random`: NumPy's numbers, with CuPy's `dtype` arguments."""

from typing import Any

import numpy as np

from .arrays import from_numpy

# Where CuPy takes a `dtype` by position.
_DTYPE_POSITIONS = {"random": 1, "random_sample": 1, "standard_normal": 1, "normal": 3, "uniform": 3}


class _Draws:
    """A source of random arrays, around one of NumPy's."""

    _source: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = from_numpy(getattr(self._source, name))
        if name in ("randint", "integers"):
            return method

        def draw(*args: Any, dtype: Any = None, **keywords: Any) -> Any:
            position = _DTYPE_POSITIONS.get(name, len(args))
            if len(args) > position:
                dtype = args[position]
            values = method(*args[:position], **keywords)
            return values if dtype is None else from_numpy(np.asarray)(values, dtype)

        return draw


class RandomState(_Draws):
    """`cupy.random.RandomState`."""

    def __init__(self, seed: Any = None) -> None:
        self._source = np.random.RandomState(seed)


class CupyGenerator(_Draws):
    """`cupy.random.Generator`."""

    def __init__(self, seed: Any = None) -> None:
        self._source = np.random.default_rng(seed)


_STATE = RandomState()

RANDOM: dict[str, Any] = {
    **{name: getattr(_STATE, name) for name in dir(np.random.RandomState) if not name.startswith("_")},
    "RandomState": RandomState,
    "Generator": CupyGenerator,
    "default_rng": CupyGenerator,
    "get_random_state": lambda: _STATE,
}
