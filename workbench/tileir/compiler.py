"""Turns an entry into closures, and computes what depends only on constants and scalar arguments."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

import workbench.tileir.ops  # noqa: F401  (registers the operations)
from workbench.base.errors import TileportError
from workbench.tileir.analysis import Node
from workbench.tileir.dtypes import Array, wrapped
from workbench.tileir.errors import MISFITS, MalformedBytecode, UnknownOperation
from workbench.tileir.ir import ACCESSES, Entry, Operation, Region, Tile, Value
from workbench.tileir.ops.registry import FUNCTIONS, PROMISES, STEPS, Function, Promise
from workbench.tileir.state import BlockFrame, Body, Exit, Step

_WORTH_FREEING = 256
_ACCESS_WORK = 8
_ACCESS_STEPS = 30
_PRODUCTS_PER_STEP = 32
# What Python spends on a step, whatever its size, in the time of so many elements.
_STEP_WORK = 2000


def _blame(error: Exception, operation: Operation) -> Exception:
    if not isinstance(error, TileportError):
        return MalformedBytecode(
            f"The operands of `{operation.name}` do not fit it ({error}).", place=operation.place
        )
    if error.place is None:
        error.place = operation.place
        error.args = (error.cause, error.next_step, error.place)
    return error


def tile_size(operation: Operation) -> int:
    values = (*operation.operands, *operation.results)
    return max((value.type.size for value in values if isinstance(value.type, Tile)), default=1)


class Compiler:
    """An entry, turned into closures.

    `known` has the values of the scalar parameters, and `used` all that any effect depends on.
    Subclasses change what an operation does, or watch it, by overriding `steps`.
    """

    def __init__(self, entry: Entry, known: Mapping[Value, Array], used: Collection[Node]) -> None:
        self.entry = entry
        self.used = used
        self.constants: list[Any] = [None] * entry.slots
        for value, array in known.items():
            self.constants[value.slot] = array
        self._receivers: dict[str, tuple[Value, ...]] = {}
        self._counting = True
        with np.errstate(all="ignore"):
            self.run = self.body(entry.body, {})

    def is_live(self, value: Value) -> bool:
        return value in self.used

    def work(self, operation: Operation) -> int:
        """What the operation costs for each block."""
        if operation.name in ("broadcast", "reshape", "assume", "for", "loop", "if"):
            return 0
        if operation.name.startswith("mma"):
            depth = math.prod(operation.operands[0].tile.shape[-1:])
            return tile_size(operation) + operation.result.tile.size * depth // _PRODUCTS_PER_STEP
        return tile_size(operation) * (_ACCESS_WORK if operation.name in ACCESSES else 1)

    def steps(self, operation: Operation) -> list[Step]:
        if operation.name in STEPS:
            return [STEPS[operation.name](operation, self)]
        if operation.name not in FUNCTIONS:
            raise UnknownOperation(f"The CPU check does not know the operation `{operation.name}`.")
        operands = [self.constants[value.slot] for value in operation.operands]
        is_constant = all(operand is not None for operand in operands)
        steps = []
        promise = PROMISES[operation.name](operation) if operation.name in PROMISES else None
        if promise and (not is_constant or promise[0](*operands).any()):
            steps.append(_checking(operation, promise))
        function = FUNCTIONS[operation.name](operation)
        if operation.name in ("divi", "remi") and (operands[1] is None or not operands[1].all()):
            return [_dividing(operation, function)]
        if is_constant:
            self.constants[operation.result.slot] = function(*operands)
            return steps
        return [*steps, _applying(operation, function)]

    def body(self, region: Region, receivers: dict[str, tuple[Value, ...]]) -> Body:
        """A region without receivers is the entry's or a reduction's, and passes all its values on."""
        outer, counting = self._receivers, self._counting
        self._receivers = {**outer, **receivers} if receivers else {}
        self._counting = counting and (bool(receivers) or region.terminator.name != "yield")
        plan = self._plan(region)
        end = region.terminator
        targets = self._receivers.get(end.name)
        slots = [
            value.slot if targets is None or self.is_live(targets[position]) else None
            for position, value in enumerate(end.operands)
        ]
        self._receivers, self._counting = outer, counting

        def run(frame: BlockFrame) -> list[Exit]:
            exits: list[Exit] = []
            for operation, step in plan:
                try:
                    escape = step(frame)
                except (*MISFITS, UnknownOperation, MalformedBytecode) as error:
                    raise _blame(error, operation) from error
                if escape is not None:
                    exits += escape[1]
                    if escape[0] is None:
                        return exits
                    frame = escape[0]
            values = frame.values
            exits.append(Exit(end.name, frame.blocks, [None if s is None else values[s] for s in slots]))
            return exits

        return run

    def _plan(self, region: Region) -> list[tuple[Operation, Step]]:
        last_uses = _last_uses(region)
        plan: list[tuple[Operation, Step]] = []
        for stretch in _stretches(region.operations):
            start, work, overhead = len(plan), 0, 0
            for operation in stretch:
                if operation is region.terminator or operation not in self.used:
                    continue
                try:
                    steps = self.steps(operation)
                except (*MISFITS, UnknownOperation, MalformedBytecode) as error:
                    raise _blame(error, operation) from error
                work += self.work(operation) if steps else 0
                overhead += _ACCESS_STEPS * _STEP_WORK if operation.name in ACCESSES else 0
                dead = [v.slot for v in last_uses.get(operation, ()) if self.constants[v.slot] is None]
                plan += [(operation, step) for step in steps + ([_freeing(dead)] if dead else [])]
            overhead += _STEP_WORK * (len(plan) - start + 1)
            plan.insert(start, (stretch[0], _arriving(stretch, work if self._counting else 0, overhead)))
        return plan


def _stretches(operations: Sequence[Operation]) -> list[list[Operation]]:
    """Runs of operations that no block can leave before the last."""
    stretches: list[list[Operation]] = [[]]
    for operation in operations:
        stretches[-1].append(operation)
        if operation.name in ("if", "loop"):
            stretches.append([])
    return stretches


def _last_uses(region: Region) -> dict[Operation, list[Value]]:
    """The large tiles of the region itself that each operation is the last to use."""
    last: dict[Value, Operation] = {}
    for operation in region.operations:
        captured = (value for inner in operation.regions for value in inner.captures)
        last.update((value, operation) for value in (*operation.operands, *captured) if value in last)
        large = (v for v in operation.results if isinstance(v.type, Tile) and v.type.size >= _WORTH_FREEING)
        last.update(dict.fromkeys(large, operation))
    uses: dict[Operation, list[Value]] = {}
    for value, operation in last.items():
        uses.setdefault(operation, []).append(value)
    return uses


def _arriving(stretch: list[Operation], work: int, overhead: int) -> Step:
    places = frozenset(place for operation in stretch for place in operation.places)

    def arrive(frame: BlockFrame) -> None:
        frame.run.reached.add(places)
        frame.run.work += work * len(frame.blocks) + overhead

    return arrive


def _freeing(slots: list[int]) -> Step:
    def free(frame: BlockFrame) -> None:
        for slot in slots:
            frame.values[slot] = None

    return free


def _checking(operation: Operation, promise: Promise) -> Step:
    broken, words = promise

    def check(frame: BlockFrame) -> None:
        lanes = broken(*(frame.values[value.slot] for value in operation.operands))
        if lanes.any():
            frame.run.report(
                "promise", operation, frame.first_block(lanes), f"breaks the promise that {words}"
            )

    return check


def _dividing(operation: Operation, function: Function) -> Step:
    (left, right), result = operation.operands, operation.result

    def divide(frame: BlockFrame) -> None:
        divisors = frame.values[right.slot]
        values = function(frame.values[left.slot], divisors)
        if not divisors.all():
            frame.run.report("division", operation, frame.first_block(divisors == 0), "divides by zero")
            stand_in = np.array([frame.run.quotients.get(operation.place, 0)])
            values = np.where(divisors == 0, wrapped(stand_in, result.tile.element)[0], values)
        frame.values[result.slot] = values

    return divide


def _applying(operation: Operation, function: Function) -> Callable[[BlockFrame], None]:
    result, slots = operation.result.slot, [value.slot for value in operation.operands]

    def apply(frame: BlockFrame) -> None:
        values = frame.values
        values[result] = function(*[values[slot] for slot in slots])

    return apply
