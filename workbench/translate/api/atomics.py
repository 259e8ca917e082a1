"""Atomic updates, and the other operations that order memory."""

from workbench.model.facts import Symbol
from workbench.translate import dtypes
from workbench.translate.api.arrays import element, rank_of
from workbench.translate.api.gathers import Lanes, at_indices, at_offsets
from workbench.translate.api.loads_and_stores import tile_index, view_of
from workbench.translate.api.registry import handles, handles_each
from workbench.translate.builder import Builder
from workbench.translate.conversions import broadcast, is_float
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import flag, member, stored
from workbench.translate.symbols import ONE, Sym
from workbench.translate.tree import NOTHING, Access, Op, Type
from workbench.translate.values import YES, RawMemory, TiledViewValue, Value

_ACQ_REL = Symbol("enum", "MemoryOrder.ACQ_REL")
_DEVICE = Symbol("enum", "MemoryScope.DEVICE")
_UPDATES = ("add", "max", "min", "and", "or", "xor")


def _mode(name: str, dtype: Sym) -> str:
    if name == "add" and is_float(dtype):
        return "AddF"
    return f"U{name}" if name in ("max", "min") and dtype.value in dtypes.UNSIGNED else name.capitalize()


def _atomic(b: Builder, name: str, lanes: Lanes, values: list[Value], order: Value, scope: Value) -> Value:
    options = {
        "access": Access(lanes.array.origin, True, member(b, order, "MemoryOrder")),
        "scope": member(b, scope, "MemoryScope"),
        "mode": _mode(name, lanes.op.dtype),
        "masked": flag(b, lanes.is_masked, "check_bounds"),
    }
    args = [b.bind(lanes.op, "lanes"), *(lanes.spread(b, value) for value in values)]
    return b.bind(Op(Opcode.ATOMIC, args, Type(lanes.op.dtype, lanes.op.shape), options), "old")


@handles_each({f"atomic_{name}": name for name in (*_UPDATES, "xchg")})
def _update(
    name: str,
    b: Builder,
    array: Value,
    indices: Value,
    update: Value,
    /,
    *,
    check_bounds: Value = YES,
    memory_order: Value = _ACQ_REL,
    memory_scope: Value = _DEVICE,
) -> Value:
    return _atomic(
        b, name, at_indices(b, array, indices, None, check_bounds), [update], memory_order, memory_scope
    )


@handles("atomic_cas")
def _exchange(
    b: Builder,
    array: Value,
    indices: Value,
    expected: Value,
    desired: Value,
    /,
    *,
    check_bounds: Value = YES,
    memory_order: Value = _ACQ_REL,
    memory_scope: Value = _DEVICE,
) -> Value:
    lanes = at_indices(b, array, indices, None, check_bounds)
    return _atomic(b, "cas", lanes, [expected, desired], memory_order, memory_scope)


@handles_each({f"RawArrayMemory.atomic_{name}_offset": name for name in (*_UPDATES, "xchg")})
def _update_offset(
    name: str,
    b: Builder,
    self: RawMemory,
    offset: Value,
    update: Value,
    /,
    *,
    mask: Value = None,
    memory_order: Value = _ACQ_REL,
    memory_scope: Value = _DEVICE,
) -> Value:
    return _atomic(b, name, at_offsets(b, self, offset, mask), [update], memory_order, memory_scope)


@handles("RawArrayMemory.atomic_cas_offset")
def _exchange_offset(
    b: Builder,
    self: RawMemory,
    offset: Value,
    expected: Value,
    desired: Value,
    /,
    *,
    mask: Value = None,
    memory_order: Value = _ACQ_REL,
    memory_scope: Value = _DEVICE,
) -> Value:
    return _atomic(
        b, "cas", at_offsets(b, self, offset, mask), [expected, desired], memory_order, memory_scope
    )


@handles_each({f"TiledView.atomic_store_{name}": name for name in _UPDATES})
def _update_tile(name: str, b: Builder, self: TiledViewValue, index: Value, update: Value, /) -> None:
    dtype, shape = element(b, self.array), self.shape or (ONE,) * rank_of(b, self.array)
    view = view_of(b, self.array, shape, padding="UNDETERMINED", axes=None, steps=self.steps)
    args = [view, tile_index(b, index), broadcast(stored(b, update, dtype), shape)]
    options = {
        "access": Access(self.array.origin, True, "RELAXED"),
        "scope": "DEVICE",
        "mode": _mode(name, dtype),
    }
    b.emit(Op(Opcode.ATOMIC_TILE, args, NOTHING, options))


@handles_each(
    {"grid_dependency_control_wait": "wait", "grid_dependency_control_launch_dependents": "launch_dependents"}
)
def _dependency(name: str, b: Builder) -> None:
    b.emit(Op(Opcode.DEPENDENCY, [], NOTHING, {"access": Access(None, True, "ACQ_REL"), "kind": name}))
