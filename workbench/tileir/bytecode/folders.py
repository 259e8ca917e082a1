"""Takes the folders of this machine out of the source locations in bytecode."""

import itertools
import posixpath

from workbench.tileir.bytecode.cursor import Cursor

_HEADER_BYTES, _STRINGS, _ALIGNED, _OFFSET_BYTES = 12, 1, 0x80, 4
_PADDING = b"\xcb"


def without_folders(bytecode: bytes) -> bytes:
    """The same program, in which each source file goes by its bare name."""
    cursor = Cursor(bytecode)
    result = bytes(cursor.take(_HEADER_BYTES))
    while header := cursor.byte():
        length = cursor.varint()
        alignment = cursor.varint() if header & _ALIGNED else 1
        cursor.align(alignment)
        section = cursor.take(length)
        if header & ~_ALIGNED == _STRINGS:
            section = _table(_bare_names(Cursor(section).table(_OFFSET_BYTES)))
        result += bytes([header]) + _varint(len(section)) + (_varint(alignment) if header & _ALIGNED else b"")
        result = _aligned(result, alignment) + section
    return result + b"\0"


def _bare_names(strings: list[bytes]) -> list[bytes]:
    """A source file is in the table three times: as its path, its folder and its name."""
    known = set(strings)
    renamed: dict[bytes, bytes] = {}
    for path in strings:
        folder, name = posixpath.split(path)
        if folder and name and {folder, name} <= known:
            renamed |= {path: name, folder: b""}
    return [renamed.get(string, string) for string in strings]


def _table(items: list[bytes]) -> bytes:
    starts = list(itertools.accumulate(map(len, items), initial=0))[:-1]
    offsets = b"".join(start.to_bytes(_OFFSET_BYTES, "little") for start in starts)
    return _aligned(_varint(len(items)), _OFFSET_BYTES) + offsets + b"".join(items)


def _aligned(data: bytes, alignment: int) -> bytes:
    return data + _PADDING * (-len(data) % alignment)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
