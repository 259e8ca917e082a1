"""Names the parameters of both entries by what the launch binds to them, so that the two can be matched."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from workbench.model.launches import Argument, ArraySpec
from workbench.model.programs import Pointer, Program, Scalar, Table
from workbench.tileir.analysis import ValueOrigins
from workbench.tileir.bindings import arrays_behind, bind, scalar_value
from workbench.tileir.ir import ACCESSES, WRITES, Operation, Value
from workbench.tileir.reader import read_entry

Symbol = tuple[Hashable, ...]


class FlowSide:
    def __init__(self, program: Program, args: Mapping[str, Argument]) -> None:
        self.entry = read_entry(program.bytecode, program.symbol)
        self.flow = ValueOrigins(self.entry)
        self.used = self.flow.slice([*self.flow.effects(), *self.flow.named(["loop"])])
        self.bindings = bind(self.entry, program)
        self.symbols = _symbols(self, args)
        self.buffers = {
            operation: frozenset(
                spec.buffer
                for name in arrays_behind(self.flow, self.bindings, [operation])
                for spec in _specs(args.get(name, 0))
            )
            for operation in self.flow.named(ACCESSES)
            if operation in self.used
        }


def _specs(argument: Argument) -> tuple[ArraySpec, ...]:
    return argument if isinstance(argument, tuple) else (argument,) if isinstance(argument, ArraySpec) else ()


def _symbols(side: FlowSide, args: Mapping[str, Argument]) -> dict[Value, Symbol]:
    """An array's extents and strides follow its pointer. Other scalars are known only by their values."""
    symbols: dict[Value, Symbol] = {}
    expected: list[tuple[Symbol, int]] = []
    idle_strides: set[Symbol] = set()
    for parameter, binding in side.bindings.items():
        if isinstance(binding, Table):
            symbols[parameter] = ("the list", binding.arrays)
            expected = [(("the length of", binding.arrays), len(_specs(args.get(binding.arrays, 0))))]
        elif isinstance(binding, Pointer):
            symbols[parameter] = ("the array", binding.array, *[binding.offset] * bool(binding.offset))
            expected = [
                ((f"{kind} {axis} of", binding.array), number)
                for spec in _specs(args.get(binding.array, 0))
                for kind, numbers in (("extent", spec.shape), ("stride", spec.strides))
                for axis, number in enumerate(numbers)
            ]
            idle_strides = {
                (f"stride {axis} of", binding.array)
                for spec in _specs(args.get(binding.array, 0))
                for axis, extent in enumerate(spec.shape)
                if extent == 1
            }
        elif expected and expected[0][1] == binding.value and parameter.tile.element in ("i32", "i64"):
            symbols[parameter] = expected.pop(0)[0]
        elif expected and expected[0][0] in idle_strides:
            # A launcher may make up the stride of an axis of one element. No view ever steps along it.
            symbol = expected.pop(0)[0]
            symbols[parameter] = symbol if _only_in_views(side, parameter) else ("the made-up", *symbol)
        else:
            expected = []
            symbols[parameter] = (
                "the argument",
                repr(scalar_value(binding, parameter.tile.element)[0].item()),
            )
    return symbols


def _only_in_views(side: FlowSide, value: Value) -> bool:
    users = (each for each in side.flow.operations if each in side.used and value in each.operands)
    return all(
        user.name == "make_tensor_view"
        or (user.name in ("assume", "reshape") and _only_in_views(side, user.result))
        for user in users
    )


def match_parameters(original: FlowSide, port: FlowSide) -> None:
    """Tells equal arguments apart by their order, and leaves without a symbol each scalar that the original
    was compiled for and so never reads: those count as constants, on both sides."""
    counts = [Counter(side.symbols.values()) for side in (original, port)]
    for side in (original, port):
        seen: Counter[Symbol] = Counter()
        for parameter, symbol in side.symbols.items():
            seen[symbol] += 1
            if symbol[0] == "the argument" and counts[0][symbol] == counts[1][symbol] > 1:
                side.symbols[parameter] = (*symbol, f"(number {seen[symbol]} of that value)")
    variable = {symbol for parameter, symbol in original.symbols.items() if parameter in original.used}
    for side in (original, port):
        for parameter, binding in side.bindings.items():
            if isinstance(binding, Scalar) and side.symbols[parameter] not in variable:
                del side.symbols[parameter]


@dataclass(frozen=True)
class Memories:
    """Written memory, in parts that no access spans. `of` lacks loads that no write can reach."""

    count: int
    of: Mapping[Operation, int]


def split_memory(original: FlowSide, port: FlowSide) -> Memories:
    """Part 0 is for assertions and output. An access that acquires or releases orders all other memory."""
    reach = {**original.buffers, **port.buffers}
    written = {
        number for operation, numbers in reach.items() if operation.name in WRITES for number in numbers
    }
    unplaced = any(operation.name in WRITES and not numbers for operation, numbers in reach.items())
    if unplaced or any(operation.attributes["order"] not in ("weak", "relaxed") for operation in reach):
        exposed = (op for op, numbers in reach.items() if unplaced or numbers & written)
        return Memories(2, dict.fromkeys(exposed, 1))
    parts = [{number} for number in sorted(written)]
    for numbers in reach.values():
        joined = set[int]().union(*(part for part in parts if part & numbers))
        parts = [part for part in parts if not part & numbers] + ([joined] if joined else [])
    numbered = list(enumerate(parts, 1))
    return Memories(len(parts) + 1, {op: n for op in reach for n, part in numbered if part & reach[op]})
