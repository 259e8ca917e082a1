"""Gives an entry's parameters the values that a program binds to them."""

from collections.abc import Iterable, Mapping

import numpy as np

from workbench.model.programs import Binding, Pointer, Program, Scalar, Table
from workbench.tileir.analysis import ValueOrigins
from workbench.tileir.dtypes import BITS, Array, element_of, is_float, wrapped
from workbench.tileir.errors import MalformedBytecode
from workbench.tileir.ir import Entry, Operation, Tile, Value
from workbench.tileir.rounding import rounded


def bind(entry: Entry, program: Program) -> dict[Value, Binding]:
    parameters = entry.body.arguments
    if len(parameters) != len(program.arguments):
        raise MalformedBytecode(
            f"The entry takes {len(parameters)} arguments, but its launch gives {len(program.arguments)}.",
            "Pass one argument for each parameter, in the entry's order.",
            entry.place,
        )
    for position, (parameter, binding) in enumerate(zip(parameters, program.arguments, strict=True)):
        element = element_of(binding.dtype) if isinstance(binding, Scalar) else "ptr"
        kind = parameter.type
        if not isinstance(kind, Tile) or kind.shape or not _fits(element, kind.element):
            raise MalformedBytecode(
                f"Argument {position} of the entry has the type {kind}, but its launch gives {binding}.",
                "Pass one argument for each parameter, in the entry's order.",
                entry.place,
            )
    return dict(zip(parameters, program.arguments, strict=True))


def _fits(given: str, wanted: str) -> bool:
    """A truth value may travel in an integer of any width."""
    return given == wanted or ("i1" in (given, wanted) and given[0] == wanted[0] == "i")


def arrays_behind(
    flow: ValueOrigins, bindings: Mapping[Value, Binding], operations: Iterable[Operation]
) -> frozenset[str]:
    """The launch's arrays and lists that these accesses can reach. Reading a list's table is not that."""
    names = set()
    for parameter, indirect in flow.parameters_behind(operations):
        binding = bindings[parameter]
        if isinstance(binding, Pointer):
            names.add(binding.array)
        elif isinstance(binding, Table) and indirect:
            names.add(binding.arrays)
    return frozenset(names)


def scalar_value(scalar: Scalar, element: str) -> Array:
    if is_float(element):
        with np.errstate(all="ignore"):
            return rounded(np.array([scalar.value], np.float64), element, "nearest")
    return wrapped(np.array([int(scalar.value) % (1 << BITS[element])], np.uint64), element)
