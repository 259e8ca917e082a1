"""Decodes the debug section into a chain of source lines for each operation."""

from collections.abc import Iterator, Sequence

from workbench.base.errors import Place
from workbench.tileir.bytecode.cursor import Cursor, malformed

_LOCATION, _CALL_SITE = 4, 6
_DEEPEST_CALL = 200

Chain = tuple[Place, ...]


class Locations:
    def __init__(self, section: bytes | None, strings: Sequence[str]) -> None:
        self._strings = strings
        self._starts: tuple[int, ...] = ()
        self._numbers: tuple[int, ...] = ()
        self._attributes: list[bytes] = []
        self._chains: dict[int, Chain] = {0: ()}
        if section is not None:
            cursor = Cursor(section)
            functions = cursor.count()
            cursor.align(4)
            self._starts = cursor.fixed(functions, 4)
            operations = cursor.count()
            cursor.align(8)
            self._numbers = cursor.fixed(operations, 8)
            self._attributes = cursor.table(4)

    def of_function(self, number: int) -> Iterator[Chain]:
        """The function's own chain, then those of its operations in order. Functions count from 1."""
        if 0 < number <= len(self._starts):
            for attribute in self._numbers[self._starts[number - 1] :]:
                yield self._chain(attribute, 0)
        while True:
            yield ()

    def _chain(self, number: int, depth: int) -> Chain:
        if number not in self._chains:
            if not 0 < number <= len(self._attributes) or depth > _DEEPEST_CALL:
                raise malformed("a source location leads nowhere")
            cursor = Cursor(self._attributes[number - 1])
            tag = cursor.byte()
            chain: Chain = ()
            if tag == _LOCATION:
                cursor.varint()  # the scope
                chain = (Place(cursor.pick(self._strings, "string"), cursor.varint()),)
            elif tag == _CALL_SITE:
                chain = self._chain(cursor.varint(), depth + 1) + self._chain(cursor.varint(), depth + 1)
            self._chains[number] = chain[-_DEEPEST_CALL:]
        return self._chains[number]
