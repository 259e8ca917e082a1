"""Reads the primitive fields of bytecode, and never past its end."""

from collections.abc import Sequence
from typing import TypeVar

from workbench.tileir.errors import MalformedBytecode

Item = TypeVar("Item")


def malformed(what: str) -> MalformedBytecode:
    return MalformedBytecode(f"The Tile IR bytecode is damaged: {what}.")


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    @property
    def remaining(self) -> int:
        return len(self.data) - self.position

    def take(self, count: int) -> bytes:
        if count > self.remaining:
            raise malformed("it ends too early")
        self.position += count
        return self.data[self.position - count : self.position]

    def byte(self) -> int:
        if self.position >= len(self.data):
            raise malformed("it ends too early")
        self.position += 1
        return self.data[self.position - 1]

    def varint(self) -> int:
        value = self.byte()
        if value < 0x80:
            return value
        value &= 0x7F
        for shift in range(7, 70, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise malformed("a number is too long")

    def signed_varint(self) -> int:
        zigzag = self.varint()
        return ~(zigzag >> 1) if zigzag & 1 else zigzag >> 1

    def count(self) -> int:
        """The length of a list whose items take at least a byte each."""
        count = self.varint()
        if count > self.remaining:
            raise malformed("a list is longer than the file")
        return count

    def fixed(self, count: int, width: int) -> tuple[int, ...]:
        data = self.take(count * width)
        return tuple(
            int.from_bytes(data[start : start + width], "little", signed=True)
            for start in range(0, len(data), width)
        )

    def integers(self, width: int) -> tuple[int, ...]:
        return self.fixed(self.count(), width)

    def align(self, alignment: int) -> None:
        self.take(-self.position % max(alignment, 1))

    def pick(self, items: Sequence[Item], what: str) -> Item:
        """The item whose number comes next."""
        number = self.varint()
        if number >= len(items):
            raise malformed(f"there is no {what} number {number}")
        return items[number]

    def table(self, width: int) -> list[bytes]:
        """A list of offsets, then the items that they cut the rest of the section into."""
        count = self.count()
        self.align(width)
        starts = self.fixed(count, width)
        data = self.take(self.remaining)
        spans = list(zip(starts, [*starts[1:], len(data)], strict=False))
        if any(not 0 <= start <= end <= len(data) for start, end in spans):
            raise malformed("a table's offsets are out of order")
        return [data[start:end] for start, end in spans]
