"""What a missing array library still offers: the names of its types."""

import functools
import importlib
import sys
from types import ModuleType
from typing import NoReturn

from .unknowns import Gap, Unknown, stop_at, unknown_class

ARRAY_LIBRARIES = ("torch", "cupy", "numpy")

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_COMMON = [*_INTEGERS, "float16", "float32", "float64"]
_NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "float4_e2m1fn_x2"]
_DTYPES = {"torch": [*_COMMON, *_NARROW, "bool"], "numpy": [*_COMMON, "bool_"]}
_ALIASES = {
    "torch": {"float": "float32", "int": "int32", "long": "int64"},
    "numpy": {"single": "float32", "intc": "int32", "bool": "bool_"},
}
_SHARED_ALIASES = {"half": "float16", "double": "float64", "short": "int16"}
_CLASSES = ("Tensor", "ndarray", "dtype", "device")


class _TypeName:
    """An element type of a missing library."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


class _MissingLibrary(ModuleType):
    """A module with only the names of types. It is a module, since cuda.tile reads attributes of no other."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        stop_at(vars(self)["__gap__"])


def is_type_name(name: str) -> bool:
    return any(name in names for names in (*_DTYPES.values(), *_ALIASES.values(), _SHARED_ALIASES, _CLASSES))


def stand_in(library: str, gap: Gap) -> object:
    """What an import of the library binds if it fails."""
    if library not in ARRAY_LIBRARIES:
        return Unknown(gap)
    module = _MissingLibrary(library)
    # CuPy's element types are NumPy's.
    vars(module).update(_dtypes("torch" if library == "torch" else "numpy"), __gap__=gap)
    vars(module).update(dict.fromkeys(_CLASSES, unknown_class(gap)))
    return module


@functools.cache
def _dtypes(library: str) -> dict[str, object]:
    from .tile_internals import dtype_name  # needs cuda.tile, which may be missing

    aliases = {**{name: name for name in _DTYPES[library]}, **_ALIASES[library], **_SHARED_ALIASES}
    try:
        real = importlib.import_module(library)
        return {alias: getattr(real, name) for alias, name in aliases.items() if hasattr(real, name)}
    except Exception:
        made = {name: _TypeName(f"{library}.{name}") for name in _DTYPES[library]}
    dtypes: dict[str, object] = {alias: made[name] for alias, name in aliases.items()}
    # cuda.tile learns a library's types once, from its module. Other packages must not find that there.
    sys.modules[library] = module = ModuleType(library)
    vars(module).update(dtypes)
    dtype_name(made["int32"])
    del sys.modules[library]
    return dtypes
