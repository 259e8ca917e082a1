"""The outer form of Tile IR bytecode, and how to write it: a header, then numbered sections."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

HEADER_BYTES = 12
STRINGS, FUNCTIONS, DEBUG, CONSTANTS, TYPES, GLOBALS = range(1, 7)
IS_ALIGNED = 0x80
_PADDING = b"\xcb"


@dataclass(frozen=True)
class Section:
    """A section of bytecode. An `alignment` of 0 means that the section asks for none."""

    number: int
    alignment: int
    data: bytes


def join_sections(header: bytes, sections: Iterable[Section]) -> bytes:
    bytecode = header
    for section in sections:
        bytecode += bytes([section.number | IS_ALIGNED * bool(section.alignment)]) + varint(len(section.data))
        if section.alignment:
            bytecode = _aligned(bytecode + varint(section.alignment), section.alignment)
        bytecode += section.data
    return bytecode + b"\0"


def join_table(items: Sequence[bytes]) -> bytes:
    """The section of strings or of types: a count, an offset for each item, and the items."""
    starts = list(itertools.accumulate(map(len, items), initial=0))[:-1]
    offsets = b"".join(start.to_bytes(4, "little") for start in starts)
    return _aligned(varint(len(items)), 4) + offsets + b"".join(items)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def _aligned(data: bytes, alignment: int) -> bytes:
    return data + _PADDING * (-len(data) % alignment)
