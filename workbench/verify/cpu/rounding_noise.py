"""How far the original's results move when its operations round otherwise, as a right port's may."""

import functools
import itertools
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from workbench.model.element_types import BY_RUST_NAME
from workbench.tileir.analysis import Node
from workbench.tileir.compiler import Compiler
from workbench.tileir.dtypes import Array, is_float, unsigned
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.ir import Entry, Operation, Tile, Value
from workbench.tileir.outcome import RunOutcome
from workbench.tileir.rounding import nearest
from workbench.tileir.state import BlockFrame, Step
from workbench.verify.cpu.sampling import SideRun

_SUMS = frozenset({"reduce", "scan", "mmaf", "mmaf_scaled"})
_ROUNDED = frozenset(
    {"addf", "subf", "mulf", "divf", "fma", "sqrt", "rsqrt", "pow", "fpowi", "atan2", "ftof"}
    | {"exp", "exp2", "log", "log2", "sin", "cos", "tan", "sinh", "cosh", "tanh"}
)
# In the last place. Narrow types are the rounded end of a wider computation, so they move by one.
_WIDE_UNITS, _NARROW_UNITS = 6.0, 0.75
_SALTS = (0x9E3779B1, 0x85EBCA6B)


def nudged_runs(run: SideRun) -> Iterator[RunOutcome]:
    """Each value that is rounded moves up in some of the runs and down in the others."""
    for salt, sign in itertools.product(_SALTS, (1, -1)):
        compiler = functools.partial(_Nudging, salt, sign)
        yield run.again(interpreter=Interpreter(run.side.interpreter.program, compiler))


class _Nudging(Compiler):
    """A compiler that moves the result of each rounded operation, and the terms of each sum."""

    def __init__(
        self, salt: int, sign: int, entry: Entry, known: Mapping[Value, Array], used: Collection[Node]
    ) -> None:
        self._salt, self._sign = salt, sign
        super().__init__(entry, known, used)

    def steps(self, operation: Operation) -> list[Step]:
        steps, result = super().steps(operation), next(iter(operation.results), None)
        if not (steps and result and isinstance(result.type, Tile) and is_float(result.tile.element)):
            return steps
        element, source = result.tile.element, next(iter(operation.operands), result)
        inner = [each.name for region in operation.regions for each in region.operations]

        def move_result(frame: BlockFrame) -> None:
            frame.values[result.slot] = self._nudged(frame.values[result.slot], element)

        def sum_moved_terms(frame: BlockFrame) -> None:
            exact = frame.values[source.slot]
            frame.values[source.slot] = self._nudged(exact, element)
            for step in steps:
                step(frame)
            frame.values[source.slot] = exact

        if operation.name in _SUMS and (not inner or _ROUNDED.intersection(inner)):
            return [sum_moved_terms, move_result]
        widens = operation.name == "ftof" and _epsilon(element) <= _epsilon(source.tile.element)
        return [*steps, move_result] if operation.name in _ROUNDED and not widens else steps

    def _nudged(self, values: Array, element: str) -> Array:
        """The way goes by the value, so that equal values stay equal."""
        units = _WIDE_UNITS if element in ("f32", "f64") else _NARROW_UNITS
        mixed = unsigned(values.astype(np.float32)) * np.uint32(self._salt)
        mixed = (mixed ^ mixed >> np.uint32(15)) * np.uint32(0xC2B2AE35)
        ways = np.where(mixed >> np.uint32(31), self._sign, -self._sign)
        return nearest(element)(values * (1 + ways * units * _epsilon(element)).astype(values.dtype))


def _epsilon(element: str) -> float:
    form = BY_RUST_NAME[element].format
    return form.epsilon if form else 0.5
