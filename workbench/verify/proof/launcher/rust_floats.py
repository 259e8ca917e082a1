"""The functions on `f64` that a launcher may call. The solver knows nothing of them but their arguments."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.verify.proof.launcher.rust_numbers import RustNumber, Unread


def _from_libm(name: str) -> Callable[..., Any]:
    """`math` rounds as Rust does, but raises where Rust gives NaN or infinity."""

    def compute(*values: float) -> Any:
        try:
            return getattr(math, name)(*values)
        except (ValueError, OverflowError):
            return getattr(np, name)(*values)

    return compute


def _is_defined(result: float, *arguments: float) -> bool:
    excuses = (math.isnan(each) if math.isnan(result) else not math.isfinite(each) for each in arguments)
    return math.isfinite(result) or any(excuses)


_LIBM = ("sqrt", "exp", "exp2", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan2")
METHODS: dict[str, Callable[..., Any]] = {
    **{name: _from_libm(name) for name in _LIBM},
    **{"ln": _from_libm("log"), "powf": _from_libm("pow"), "abs": abs, "is_nan": math.isnan},
    **{"floor": np.floor, "ceil": np.ceil},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "wide_mul": lambda a, b: a * b + 0.0,
    "float_mod": np.mod,
    "float_floor_div": np.floor_divide,
    "float_min": min,
    "float_max": max,
    "is_defined": _is_defined,
}


def applied(name: str, *args: Any) -> RustNumber:
    """A slice counts as its items."""
    flat = [each.typed("f64") for arg in args for each in (arg if isinstance(arg, tuple) else [arg])]
    if any(each.type != "f64" for each in flat):
        raise Unread
    is_test, terms = name.startswith("is_"), [each.term for each in flat]
    how = functools.partial(_quietly, (METHODS | FUNCTIONS)[name], bool if is_test else float)
    term = terms[0].terms.computed(f"{name} of {len(terms)}", how, "Bool" if is_test else "Float", terms)
    return RustNumber(term, "bool" if is_test else "f64")


def _quietly(compute: Callable[..., Any], kind: type, *values: float) -> Any:
    with np.errstate(all="ignore"):
        return kind(compute(*values))
