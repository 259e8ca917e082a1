"""Splits bytecode into its sections, and decodes the tables and attributes that functions refer to."""

from typing import Any

from workbench.model import sections
from workbench.tileir.bytecode.cursor import Cursor, malformed
from workbench.tileir.bytecode.locations import Locations
from workbench.tileir.bytecode.types import Element, TypeTable
from workbench.tileir.dtypes import BITS
from workbench.tileir.errors import MalformedBytecode, UnknownOperation
from workbench.tileir.ir import Bits, Global, Predicate, Tile

_MAGIC = b"\x7fTileIR\x00"
_MAJOR, _NEWEST_MINOR = 13, 5
_INTEGER, _FLOAT, _BOOL, _TYPE, _STRING, _LIST, _DENSE = range(1, 8)
_DIV_BY, _SAME_ELEMENTS, _DICTIONARY, _HINTS, _BOUNDED = range(8, 13)


class BytecodeModule:
    def __init__(self, bytecode: bytes) -> None:
        if not bytecode.startswith(_MAGIC):
            raise MalformedBytecode("This is not Tile IR bytecode.")
        major, self.minor = Cursor(bytecode).take(sections.HEADER_BYTES)[-4:-2]
        if major != _MAJOR or not 1 <= self.minor <= _NEWEST_MINOR:
            raise UnknownOperation(
                f"The bytecode is Tile IR {major}.{self.minor}; tileport reads 13.1 to 13.{_NEWEST_MINOR}.",
                "Use the versions of cuda-tile and cutile that `tileport doctor` names.",
            )
        data = {number: section.data for number, section in read_sections(bytecode).items()}

        def table(section: int, width: int) -> list[bytes]:
            return Cursor(data[section]).table(width) if section in data else []

        self.strings = [item.decode(errors="replace") for item in table(sections.STRINGS, 4)]
        self.types = TypeTable(table(sections.TYPES, 4), self.minor)
        self.locations = Locations(data.get(sections.DEBUG), self.strings)
        self.functions = Cursor(data.get(sections.FUNCTIONS, b"\0"))
        self._constants = table(sections.CONSTANTS, 8)
        self.globals = self._globals(Cursor(data.get(sections.GLOBALS, b"\0")))

    def string(self, cursor: Cursor) -> str:
        return cursor.pick(self.strings, "string")

    def constant(self, cursor: Cursor) -> bytes:
        item = Cursor(cursor.pick(self._constants, "constant"))
        return item.take(item.varint())

    def attribute(self, cursor: Cursor, depth: int = 0) -> Any:
        """An attribute that starts with the tag of its kind."""
        if depth > 8:
            raise malformed("attributes nest too deeply")
        tag = cursor.varint()
        if tag in (_INTEGER, _FLOAT):
            element = self.types.read(cursor, Element).name
            if tag == _INTEGER:
                bits = cursor.varint()
            else:
                bits = cursor.byte() if BITS[element] <= 8 else cursor.signed_varint()
            return Bits(element, bits % (1 << BITS[element]))
        if tag == _BOOL:
            return bool(cursor.byte())
        if tag == _TYPE:
            return self.types.read_any(cursor)
        if tag == _STRING:
            return self.string(cursor)
        if tag == _LIST:
            return tuple(self.attribute(cursor, depth + 1) for _ in range(cursor.count()))
        if tag == _DENSE:
            return self.types.read_any(cursor), self.constant(cursor)
        if tag in (_DICTIONARY, _HINTS):
            return self._dictionary(cursor, depth)
        if tag == _DIV_BY:
            return Predicate("div_by", (cursor.varint(), *_optional_pair(cursor)))
        if tag == _BOUNDED:
            return Predicate("bounded", _optional_pair(cursor))
        if tag == _SAME_ELEMENTS:
            return Predicate("same_elements", cursor.integers(8))
        raise UnknownOperation(f"The Tile IR has an attribute that tileport does not know (tag {tag}).")

    def hints(self, cursor: Cursor) -> dict[str, dict[str, int]]:
        """For each target that has hints, their values."""
        targets = self._dictionary(cursor, 0)
        if not all(isinstance(hints, dict) for hints in targets.values()):
            raise malformed("a target's hints are no dictionary")
        return {
            target: {
                name: hint.bits if isinstance(hint, Bits) else bool(hint) for name, hint in hints.items()
            }
            for target, hints in targets.items()
            if hints
        }

    def _dictionary(self, cursor: Cursor, depth: int) -> dict[str, Any]:
        return {self.string(cursor): self.attribute(cursor, depth + 1) for _ in range(cursor.count())}

    def _globals(self, cursor: Cursor) -> dict[str, Global]:
        found = {}
        for _ in range(cursor.count()):
            name = self.string(cursor)
            found[name] = Global(self.types.read(cursor, Tile), self.constant(cursor))
            for _ in range(3 if self.minor >= 3 else 1):  # alignment, visibility, constancy
                cursor.varint()
        return found


def read_sections(bytecode: bytes) -> dict[int, sections.Section]:
    cursor, found = Cursor(bytecode), {}
    cursor.take(sections.HEADER_BYTES)
    while header := cursor.byte():
        number, length = header & ~sections.IS_ALIGNED, cursor.varint()
        alignment = cursor.varint() if header & sections.IS_ALIGNED else 0
        cursor.align(alignment)
        found[number] = sections.Section(number, alignment, cursor.take(length))
    return found


def _optional_pair(cursor: Cursor) -> tuple[int | None, ...]:
    present = cursor.byte()
    return tuple(cursor.signed_varint() if present & bit else None for bit in (1, 2))
