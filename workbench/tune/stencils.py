"""Cuts a stencil from the bytecode of either compiler."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from workbench.model.programs import Program
from workbench.runner.tuning.stencil import (
    ACCESS_HAS_HINTS,
    ALLOW_TMA,
    ENTRY_HAS_HINTS,
    ENTRY_HINTS,
    FUNCTION_SECTION,
    LATENCY,
    PADDING,
    HintHole,
    Section,
    Stencil,
    varint,
)
from workbench.tileir.bytecode.cursor import Cursor
from workbench.tileir.bytecode.module import BytecodeModule
from workbench.tileir.ir import LOADS, STORES, Operation
from workbench.tileir.reader import read_entry

# Which hints of an access its source can express: none, the latency, or TMA as well.
Reach = Literal["none", "latency", "all"]

_HEADER_BYTES = 12
_STRING_SECTION, _TYPE_SECTION = 1, 5
_I32 = b"\x03"
_IS_ENTRY = 2
_HAS_SCOPE = 1


def cut_stencil(
    program: Program, arch: str, reach: Callable[[Operation], Reach] = lambda _: "all"
) -> Stencil:
    module = BytecodeModule(program.bytecode)
    cursor, data = module.functions, module.functions.data
    for _ in range(cursor.count()):
        name, _signature, flags_at = module.string(cursor), cursor.varint(), cursor.position
        flags, _debug_number, hints_at = cursor.byte(), cursor.varint(), cursor.position
        hints = {}
        if flags & _IS_ENTRY and (flags & ENTRY_HAS_HINTS or module.minor >= 5):
            cursor.varint()
            hints = _in_force(module.hints(cursor), arch)
        attributes_at = cursor.position
        if module.minor >= 5:
            module.attribute(cursor)
        attributes = data[attributes_at : cursor.position]
        code = cursor.take(cursor.varint())
        if name == program.symbol:
            break
    operations = read_entry(program.bytecode, program.symbol).body.walk()
    accesses = [each for each in operations if each.name in LOADS | STORES and reach(each) != "none"]
    pieces = tuple(_pieces(module, code, accesses, arch, reach))
    in_holes = (name for piece in pieces if isinstance(piece, HintHole) for name in piece.hints)
    names = list(dict.fromkeys([arch, LATENCY, ALLOW_TMA, *ENTRY_HINTS.values(), *hints, *in_holes]))
    sections = {section.number: section for section in _sections(program.bytecode)}
    sections[_STRING_SECTION], first = _extended(sections[_STRING_SECTION], [each.encode() for each in names])
    sections[_TYPE_SECTION], integer_type = _extended(sections[_TYPE_SECTION], [_I32])
    sections[FUNCTION_SECTION] = Section(FUNCTION_SECTION, sections[FUNCTION_SECTION].alignment, b"")
    flags |= ENTRY_HAS_HINTS if module.minor < 5 else 0
    return Stencil(
        arch=arch,
        header=program.bytecode[:_HEADER_BYTES],
        sections=tuple(sections.values()),
        before=data[:flags_at] + bytes([flags]) + data[flags_at + 1 : hints_at],
        hints=hints,
        attributes=attributes,
        code=pieces,
        after=data[cursor.position :],
        strings={name: position for position, name in enumerate(names, first)},
        integer_type=integer_type,
    )


def _in_force(by_target: Mapping[str, Mapping[str, int]], arch: str) -> dict[str, int]:
    return {**by_target.get("default", {}), **by_target.get(arch, {})}


def _pieces(
    module: BytecodeModule,
    code: bytes,
    accesses: Sequence[Operation],
    arch: str,
    reach: Callable[[Operation], Reach],
) -> Iterator[bytes | HintHole]:
    cursor = Cursor(code)
    for access in accesses:
        start, cursor.position = cursor.position, access.offset
        is_view = "view" in access.groups
        # The opcode, for a view the number of results, and their types.
        for _ in range(1 + is_view + len(access.results)):
            cursor.varint()
        yield code[start : cursor.position]
        flags = cursor.varint()
        between = cursor.take(2 if flags & _HAS_SCOPE else 1)
        hints = _in_force(module.hints(cursor), arch) if flags & ACCESS_HAS_HINTS else {}
        yield HintHole(access.name in LOADS, is_view and reach(access) == "all", flags, between, hints)
    yield code[cursor.position :]


def _sections(bytecode: bytes) -> Iterator[Section]:
    cursor = Cursor(bytecode)
    cursor.take(_HEADER_BYTES)
    while header := cursor.byte():
        length = cursor.varint()
        alignment = cursor.varint() if header & 0x80 else 0
        cursor.align(alignment)
        yield Section(header & 0x7F, alignment, cursor.take(length))


def _extended(table: Section, added: Sequence[bytes]) -> tuple[Section, int]:
    """The table with more items, and the position of the first of those."""
    items = [*Cursor(table.data).table(4), *added]
    count = varint(len(items))
    starts = itertools.accumulate(map(len, items[:-1]), initial=0)
    offsets = b"".join(start.to_bytes(4, "little") for start in starts)
    data = count + PADDING * (-len(count) % 4) + offsets + b"".join(items)
    return Section(table.number, table.alignment, data), len(items) - len(added)
