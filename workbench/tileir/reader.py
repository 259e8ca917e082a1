"""Reads one entry of Tile IR bytecode, from either compiler."""

from functools import lru_cache
from typing import Any

from workbench.base.errors import Place
from workbench.tileir.bytecode.cursor import Cursor, malformed
from workbench.tileir.bytecode.layouts import ENUMS, FOREIGN, LAYOUTS, LayoutField
from workbench.tileir.bytecode.module import BytecodeModule
from workbench.tileir.bytecode.types import FunctionType
from workbench.tileir.errors import MalformedBytecode, UnknownOperation
from workbench.tileir.ir import TERMINATORS, Entry, Operation, Region, Type, Value
from workbench.tileir.validation import validate

_IS_ENTRY, _HAS_HINTS = 2, 4
_DEEPEST_REGION = 64


@lru_cache(maxsize=32)
def read_entry(bytecode: bytes, symbol: str) -> Entry:
    """Raises `MalformedBytecode` or `UnknownOperation`, and nothing else, whatever the bytes."""
    module = BytecodeModule(bytecode)
    cursor = module.functions
    names = []
    for _ in range(cursor.count()):
        name = module.string(cursor)
        signature = module.types.read(cursor, FunctionType)
        flags = cursor.byte()
        debug_number = cursor.varint()
        hints = {}
        if flags & _IS_ENTRY and (flags & _HAS_HINTS or module.minor >= 5):
            cursor.varint()  # the tag of hints
            hints = module.hints(cursor)
        if module.minor >= 5:
            module.attribute(cursor)  # the parameters' attributes
        code = cursor.take(cursor.varint())
        if name == symbol:
            reader = _BodyReader(module, Cursor(code), debug_number)
            body = reader.body(signature.parameters)
            entry = Entry(body, reader.slots, hints, reader.place, module.globals)
            validate(entry)
            return entry
        names.append(name)
    raise MalformedBytecode(f"The bytecode has no entry {symbol!r}; it has {names}.")


class _BodyReader:
    def __init__(self, module: BytecodeModule, cursor: Cursor, debug_number: int) -> None:
        self._module = module
        self._cursor = cursor
        self._chains = module.locations.of_function(debug_number)
        self._visible: list[Value] = []
        self._depth = 0
        self.slots = 0
        self.place = next(iter(next(self._chains)), None)

    def body(self, parameters: tuple[Type, ...]) -> Region:
        arguments = self._define(parameters)
        operations = []
        while self._cursor.remaining:
            operations.append(self._operation())
        return _ended(arguments, operations, "return")

    def _define(self, types: tuple[Type, ...]) -> tuple[Value, ...]:
        values = tuple(Value(kind, slot) for slot, kind in enumerate(types, self.slots))
        self.slots += len(values)
        self._visible += values
        return values

    def _types(self, count: int) -> tuple[Type, ...]:
        return tuple(self._module.types.read_value_type(self._cursor) for _ in range(count))

    def _region(self, default_end: str) -> Region:
        cursor = self._cursor
        blocks = cursor.varint()
        self._depth += 1
        if blocks > 1 or self._depth > _DEEPEST_REGION:
            raise malformed("a region has several blocks or nests too deeply")
        outer = len(self._visible)
        arguments = self._define(self._types(cursor.count() if blocks else 0))
        operations = [self._operation() for _ in range(cursor.count() if blocks else 0)]
        del self._visible[outer:]
        self._depth -= 1
        return _ended(arguments, operations, default_end)

    def _own_place(self, chain: tuple[Place, ...]) -> Place | None:
        if not chain:
            return None
        own_file = (self.place or chain[-1]).file
        return next((place for place in chain if place.file == own_file), chain[-1])

    def _operation(self) -> Operation:
        cursor = self._cursor
        chain = next(self._chains)
        place = self._own_place(chain)
        offset, opcode = cursor.position, cursor.varint()
        if opcode not in LAYOUTS:
            what = FOREIGN.get(opcode, f"Tile IR operation number {opcode}")
            raise UnknownOperation(f"The CPU check cannot run {what}.", place=place)
        name, fields = LAYOUTS[opcode]
        types: tuple[Type, ...] = ()
        groups: dict[str, tuple[Value, ...]] = {}
        attributes: dict[str, Any] = {}
        regions: tuple[Region, ...] = ()
        flags = announced = 0
        for field in fields:
            if field.since > self._module.minor:
                continue
            if field.sigil == "+" or field.suffix == "?":
                flags, present = flags >> 1, bool(flags & 1)
                if field.sigil == "+":
                    attributes[field.name] = present
                if field.sigil == "+" or not present:
                    continue
            if field.sigil == "%":
                count = cursor.count() if field.suffix == "*" else announced if field.suffix == "..." else 1
                groups[field.name] = tuple(cursor.pick(self._visible, "value") for _ in range(count))
                announced -= count
            elif field.kind:
                attributes[field.name] = self._attribute(field)
            elif field.name == "T":
                types += self._types(cursor.count() if field.suffix else 1)
            elif field.name == "flags":
                flags = cursor.varint()
            elif field.name == "count":
                announced = cursor.count()
            else:
                end = "continue" if name in ("for", "loop") else "yield"
                regions = tuple(self._region(end) for _ in range(cursor.count()))
        if flags:
            raise UnknownOperation(f"`{name}` has a flag that tileport does not know.", place=place)
        return Operation(name, self._define(types), groups, attributes, regions, chain, place, offset)

    def _attribute(self, field: LayoutField) -> Any:
        cursor, module = self._cursor, self._module
        match field.kind:
            case "bool":
                return cursor.pick((False, True), "truth value")
            case "int":
                return cursor.varint()
            case "bytes" | "words":
                return cursor.integers(1 if field.kind == "bytes" else 4)
            case "string":
                return module.string(cursor)
            case "constant":
                return module.constant(cursor)
            case "tagged":
                return module.attribute(cursor)
            case "list":
                return tuple(module.attribute(cursor) for _ in range(cursor.count()))
            case "hints":
                return module.hints(cursor)
            case _:
                return cursor.pick(ENUMS[field.kind], f"{field.kind} mode")


def _ended(arguments: tuple[Value, ...], operations: list[Operation], default_end: str) -> Region:
    if not operations or operations[-1].name not in TERMINATORS:
        operations.append(Operation(default_end, (), {"values": ()}, {}))
    return Region(arguments, tuple(operations))
