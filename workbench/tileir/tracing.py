"""Records the values of one block, for finding where two programs part."""

from collections.abc import Collection, Mapping

import numpy as np

from workbench.tileir.analysis import Node
from workbench.tileir.compiler import Compiler
from workbench.tileir.dtypes import Array, Indices
from workbench.tileir.ir import ACCESSES, WRITES, Entry, Operation, Tile, Token, Value
from workbench.tileir.memory import lane_elements
from workbench.tileir.ops.accesses import accessor
from workbench.tileir.outcome import Traced
from workbench.tileir.state import BlockFrame, Step

# A value costs its Python objects, however few elements it has.
_LEAST_COST = 100


class TraceFull(Exception):
    """The end of a run whose trace has reached its size."""


class Tracer(Compiler):
    def __init__(
        self, entry: Entry, known: Mapping[Value, Array], used: Collection[Node], max_elements: int
    ) -> None:
        self.values: list[Traced] = []
        self._room = max_elements
        self._origins: dict[int, tuple[Array, tuple[int, ...]]] = {}
        reductions = (op for op in entry.body.walk() if op.name in ("reduce", "scan"))
        self._hidden = {inner for operation in reductions for inner in operation.regions[0].walk()}
        super().__init__(entry, known, used)

    def steps(self, operation: Operation) -> list[Step]:
        steps = super().steps(operation)
        if operation in self._hidden or operation.name in ("if", "for", "loop", "assume"):
            return steps
        return [*steps, self._recording(operation)]

    def _recording(self, operation: Operation) -> Step:
        prepare = accessor(operation) if operation.name in ACCESSES else None
        results = [value for value in operation.results if not isinstance(value.type, Token)]
        written = operation.operand("value") if operation.name in WRITES else None

        def record(frame: BlockFrame) -> None:
            held = (frame.values[value.slot] for value in operation.operands)
            sources = tuple(n for array in held for n in self._origins.get(id(array), (None, ()))[1])
            found = lane_elements(prepare(frame), frame.run.memory) if prepare else None
            elements = (found[0], found[1][0, ...]) if found else None
            for value in [written] if written else results:
                if isinstance(value.type, Tile):
                    self._add(operation, value.type, frame.values[value.slot], elements, sources)
                if value is not written or results:
                    target = results[0] if written else value
                    own = (len(self.values) - 1,) if isinstance(value.type, Tile) else sources
                    # Loops and branches pass on the array itself, so a new one can stand for this value.
                    array = frame.values[target.slot] = frame.values[target.slot].view()
                    self._origins[id(array)] = array, own

        return record

    def _add(
        self,
        operation: Operation,
        tile: Tile,
        held: Array,
        elements: tuple[int, Indices] | None,
        sources: tuple[int, ...],
    ) -> None:
        if self._room <= 0:
            raise TraceFull
        self._room -= max(held.size, _LEAST_COST) + (2 * tile.size if elements else 0)
        value = np.broadcast_to(held[0, ...], tile.shape)
        self.values.append(Traced(operation.name, operation.place, tile.element, value, elements, sources))
