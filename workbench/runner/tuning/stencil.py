"""Bytecode with holes for its hints, which can be filled without either tile compiler.

This travels in bundles: it may import no other library.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from workbench.model.sections import FUNCTIONS, Section, join_sections, varint

ENTRY_HINTS = {
    "occupancy": "occupancy",
    "num_ctas": "num_cta_in_cga",
    "num_worker_warps": "num_worker_warps_per_cta",
}
LATENCY, ALLOW_TMA = "latency", "allow_tma"
ENTRY_HAS_HINTS = 4
ACCESS_HAS_HINTS = 2

_INTEGER, _BOOL, _DICTIONARY, _HINTS = b"\x01", b"\x03", b"\x0a", b"\x0b"


@dataclass(frozen=True)
class Hints:
    """The hints to fill in. None leaves a hint as the kernel has it. `latency` is for every load."""

    occupancy: int | None = None
    num_ctas: int | None = None
    num_worker_warps: int | None = None
    latency: int | None = None
    load_tma: bool | None = None
    store_tma: bool | None = None


@dataclass(frozen=True)
class HintHole:
    """The flags of a load or store, the fields `between` them and its hints, and those hints."""

    is_load: bool
    tma_settable: bool
    flags: int
    between: bytes
    hints: Mapping[str, int]

    @property
    def allows_tma(self) -> bool:
        return bool(self.hints.get(ALLOW_TMA, True))


@dataclass(frozen=True)
class Stencil:
    """Bytecode with holes for its hints.

    The section of functions is `before`, the entry's hints, `attributes`, the entry's `code` and `after`.
    `strings` and `integer_type` are positions in the tables.
    """

    arch: str
    header: bytes
    sections: tuple[Section, ...]
    before: bytes
    hints: Mapping[str, int]
    attributes: bytes
    code: tuple[bytes | HintHole, ...]
    after: bytes
    strings: Mapping[str, int]
    integer_type: int

    @property
    def holes(self) -> list[HintHole]:
        return [piece for piece in self.code if isinstance(piece, HintHole)]

    @property
    def entry_hints(self) -> Hints:
        return Hints(*(self.hints.get(name) for name in ENTRY_HINTS.values()))  # type: ignore[arg-type]

    def fill(self, hints: Hints) -> bytes:
        chosen = {name: value for ours, name in ENTRY_HINTS.items() if (value := getattr(hints, ours))}
        code = b"".join(each if isinstance(each, bytes) else self._access(each, hints) for each in self.code)
        entry = _HINTS + self._for_arch({**self.hints, **chosen}) + self.attributes + varint(len(code)) + code
        data = self.before + entry + self.after
        filled = (replace(each, data=data) if each.number == FUNCTIONS else each for each in self.sections)
        return join_sections(self.header, filled)

    def _access(self, hole: HintHole, hints: Hints) -> bytes:
        chosen = dict(hole.hints)
        if hole.is_load and hints.latency:
            chosen[LATENCY] = hints.latency
        tma = hints.load_tma if hole.is_load else hints.store_tma
        if hole.tma_settable and tma is not None:
            chosen.pop(ALLOW_TMA, None)
            chosen |= {} if tma else {ALLOW_TMA: False}
        if not chosen:
            return varint(hole.flags & ~ACCESS_HAS_HINTS) + hole.between
        return varint(hole.flags | ACCESS_HAS_HINTS) + hole.between + self._for_arch(chosen)

    def _for_arch(self, hints: Mapping[str, int]) -> bytes:
        if not hints:
            return varint(0)
        data = varint(1) + varint(self.strings[self.arch]) + _DICTIONARY + varint(len(hints))
        for name, value in sorted(hints.items()):
            kind = _BOOL if isinstance(value, bool) else _INTEGER + varint(self.integer_type)
            data += varint(self.strings[name]) + kind + varint(value)
        return data
