"""What makes a safe form slower than the literal one. The measurements are in docs/safety.md."""

from collections.abc import Collection, Mapping, Sequence

from workbench.translate.opcodes import Opcode
from workbench.translate.ownership.scopes import Unproved
from workbench.translate.ownership.survey import OperationSite
from workbench.translate.symbols import ONE, ZERO, Sym, known
from workbench.translate.tree import Op

WITHOUT_HINT = "`latency=1` is left out, since it slows a gather that has gained a mask"
_Sites = Mapping[Op, OperationSite]


def drop_lowest_latency(accesses: Sequence[Op]) -> list[Op]:
    """If `latency=1` is the unchecked gathers' only hint, all gathers and scatters lose it. Gives those."""
    if {_latency(op) for op in accesses if _is_hinted_and_unchecked(op)} != {ONE}:
        return []
    hinted = [op for op in accesses if op.code in (Opcode.GATHER, Opcode.SCATTER) and _latency(op) == ONE]
    for op in hinted:
        op.args[-1].options["sym"] = ZERO
    return hinted


def of_masks(sites: _Sites, written: Collection[str], has_all_registers: bool) -> Unproved | None:
    """Asked before the gathers are made safe."""
    for op, site in sites.items():
        is_unchecked_output = (
            op.code == Opcode.GATHER
            and op.args[0].code == Opcode.MASKED
            and op.options["access"].array in written
            and op.args[0].args[2].options.get("value") is not True
        )
        if is_unchecked_output or (_is_hinted_and_unchecked(op) and not has_all_registers):
            return Unproved("the mask that this unchecked gather would need costs 5% or more", site.place)
    return None


def of_addresses(sites: _Sites, pieces: Mapping[str, Sequence[Sym]]) -> Unproved | None:
    """Each cut axis takes a 64-bit product and a test of its own, and a load cannot start without them."""
    for op, site in sites.items():
        piece = pieces.get(op.options["access"].array, ()) if op.code == Opcode.GATHER and op.access else ()
        if sum(size != known(-1) for size in piece) == 3:
            return Unproved("this gather would wait for its address along three axes of pieces", site.place)
    return None


def _latency(access: Op) -> Sym:
    hint: Sym = access.args[-1].options["sym"]
    return hint


def _is_hinted_and_unchecked(op: Op) -> bool:
    if op.code != Opcode.GATHER or op.args[0].code == Opcode.MASKED:
        return False
    return _latency(op) != ZERO and op.args[-1].args[1].options.get("value") is not True
