"""Cuts a stencil from the bytecode of either compiler."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from workbench.model.programs import Program
from workbench.model.sections import FUNCTIONS, HEADER_BYTES, STRINGS, TYPES, Section, join_table
from workbench.runner.tuning.stencil import (
    ACCESS_HAS_HINTS,
    ALLOW_TMA,
    ENTRY_HAS_HINTS,
    ENTRY_HINTS,
    LATENCY,
    HintHole,
    Stencil,
)
from workbench.tileir.bytecode.cursor import Cursor
from workbench.tileir.bytecode.module import BytecodeModule, read_sections
from workbench.tileir.ir import LOADS, STORES, Operation
from workbench.tileir.reader import read_entry

# Which hints of an access its source can express: none, the latency, or TMA as well.
Reach = Literal["none", "latency", "all"]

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
    sections = read_sections(program.bytecode)
    sections[STRINGS], first = _extended(sections[STRINGS], [each.encode() for each in names])
    sections[TYPES], integer_type = _extended(sections[TYPES], [_I32])
    sections[FUNCTIONS] = replace(sections[FUNCTIONS], data=b"")
    flags |= ENTRY_HAS_HINTS if module.minor < 5 else 0
    return Stencil(
        arch=arch,
        header=program.bytecode[:HEADER_BYTES],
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


def _extended(table: Section, added: Sequence[bytes]) -> tuple[Section, int]:
    """The table with more items, and the position of the first of those."""
    items = Cursor(table.data).table(4)
    return replace(table, data=join_table([*items, *added])), len(items)
