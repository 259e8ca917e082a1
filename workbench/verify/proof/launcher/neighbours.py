"""Launches that differ from a known one in one way. Trying them costs far less than asking the solver."""

from collections.abc import Iterator

from workbench.model.element_types import RECORD_TYPES, RUST_NAMES
from workbench.verify.proof.launcher.arguments import code_of
from workbench.verify.proof.symbolic.evaluating import Values

_LARGE_CONSTANT = 32


def neighbours(values: Values, name: str) -> Iterator[Values]:
    """With another value of the variable `name`, and of those that usually go with it."""
    value, (array, _, part) = values[name], name.partition(".")
    if part == "dtype":
        alike = [other for other in values if other.endswith(".dtype") and values[other] == value]
        for code in (code_of(RUST_NAMES[dtype]) for dtype in RECORD_TYPES):
            yield from ({**values, **dict.fromkeys(names, code)} for names in ([name], alike))
    elif part.startswith("strides"):
        yield from (with_gaps(values), with_gaps(values, array))
        yield from map(with_gaps, grown(values, array, int(part.removeprefix("strides[")[:-1])))
    elif isinstance(value, float):
        yield from ({**values, name: other} for other in (value * 0.5 + 0.25, 0.0, 1.0, 2.0, -1.0))
    elif not part and name.isidentifier():
        near = [value // 2, value * 2] if value >= _LARGE_CONSTANT else [value * 2, value // 2]
        yield from ({**values, name: other} for other in (*near, value + 1) if other != value)


def with_gaps(values: Values, array: str = "") -> Values:
    """Each stride of the array, or of all, is doubled. Axes that could be folded into one still can."""
    return {name: 2 * value if f"{array}.strides[" in name else value for name, value in values.items()}


def grown(values: Values, array: str, axis: int) -> Iterator[Values]:
    """An extent of 1 becomes 2: in every array that has one along this axis, and then in this array alone."""
    arrays = [
        name.removesuffix(".ndim") for name, rank in values.items() if name.endswith(".ndim") and axis < rank
    ]
    single = [name for name in arrays if values[f"{name}.shape[{axis}]"] == 1]
    for chosen in (single, [array]) if array in single else ():
        outer = (f"{name}.strides[{before}]" for name in chosen for before in range(axis))
        yield {
            **values,
            **{f"{name}.shape[{axis}]": 2 for name in chosen},
            **{stride: 2 * values[stride] for stride in outer},
        }


def with_kinds_of(values: Values, other: Values) -> Values:
    """With the other's element types, and its numbers that may be flags."""
    kinds = (
        name for name, n in other.items() if name.endswith(".dtype") or (name.isidentifier() and n in (0, 1))
    )
    return {**values, **{name: other[name] for name in kinds}}
