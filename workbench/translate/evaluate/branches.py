"""`if`: evaluating both arms, and giving each variable one value afterwards."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from workbench.base.errors import Place, Unsupported
from workbench.translate import symbols
from workbench.translate.builder import Builder, Rejected
from workbench.translate.conversions import Operand, cast, conform, dtype_of, in_kernel, is_float, shape_of
from workbench.translate.evaluate import picked_arrays
from workbench.translate.evaluate.frames import CallFrame
from workbench.translate.symbols import I32, Sym, negate
from workbench.translate.tree import Block, If, Op, Type, Var, read
from workbench.translate.typed_constants import after_branch, known_of
from workbench.translate.values import (
    Array,
    Const,
    Picked,
    Unusable,
    Value,
    are_alike,
    is_number,
    map_parts,
    parts_of,
)
from workbench.translate.variants import Split

Thunk = Callable[[], Value]
_CHOICE = "$choice"


@dataclass(frozen=True)
class Arm:
    run: Callable[[], object]
    lines: frozenset[Place] = frozenset()


@dataclass
class _ArmOutcome:
    block: Block
    env: dict[str, Value]
    condition: Sym | None
    end: Place


def branch(
    b: Builder, frame: CallFrame, condition: Operand, then: Arm, otherwise: Arm, live: Collection[str]
) -> None:
    if shape_of(condition):
        raise b.refuse("a condition must be a scalar", "Use ct.where to choose element by element.")
    constant = condition.sym if isinstance(condition, Const) else None
    if constant and (decided := b.decide(constant)) is not None:
        b.findings.elsewhere |= (otherwise if decided else then).lines
        (then if decided else otherwise).run()
        return
    before, mark = frame.env, len(frame.defined)
    outcomes = [
        _evaluate(b, frame, before, then, constant),
        _evaluate(b, frame, before, otherwise, constant and negate(constant)),
    ]
    kept = [outcome for outcome in outcomes if isinstance(outcome, _ArmOutcome)]
    if not kept:
        raise next(error for error in outcomes if isinstance(error, Unsupported))
    if len(kept) == 1:
        b.block += kept[0].block
        frame.env = kept[0].env
        return
    b.block.append(If(b.place, in_kernel(condition), kept[0].block, kept[1].block, constant))
    frame.env = {**kept[0].env, **kept[1].env}
    for name in sorted((kept[0].env.keys() ^ kept[1].env.keys()) & set(live)):
        if constant and _holds_derived_array(frame.env[name]):
            raise Split(constant, f"line {b.place.line}: only one arm makes the array `{name}`")
    for name in [name for name in kept[0].env if name in kept[1].env and name in live]:
        values = [outcome.env[name] for outcome in kept]
        frame.env[name] = _ArmMerge(b, frame, kept, mark).values(name, before.get(name), values)


def _holds_derived_array(value: Value) -> bool:
    is_derived = isinstance(value, Array) and value.derived
    return is_derived or any(map(_holds_derived_array, parts_of(value).values()))


def choose(b: Builder, frame: CallFrame, condition: Operand, yes: Thunk, no: Thunk) -> Value:
    """`yes() if condition else no()`"""

    def arm(thunk: Thunk) -> Arm:
        def run() -> None:
            frame.env[_CHOICE] = thunk()

        return Arm(run)

    branch(b, frame, condition, arm(yes), arm(no), [_CHOICE])
    chosen = frame.env.pop(_CHOICE)
    if isinstance(chosen, Unusable):
        raise chosen.error
    return chosen


def _evaluate(
    b: Builder, frame: CallFrame, before: dict[str, Value], arm: Arm, condition: Sym | None
) -> _ArmOutcome | Unsupported:
    """An arm that cannot be translated is left out of the port's domain, if no launch takes it."""
    frame.env = dict(before)
    block: Block = []
    translated = set(b.findings.translated)
    try:
        with b.into(block, condition):
            arm.run()
            return _ArmOutcome(block, frame.env, condition, b.place)
    except Unsupported as error:
        if condition is None:
            raise
        reached = symbols.all_of([*b.path, condition])
        if any(symbols.holds(reached, launch) for launch in b.variant.launches):
            raise
        b.findings.translated = translated
        where = f"line {error.place.line}" if error.place else "a branch"
        if isinstance(error, Rejected):
            b.require(negate(condition), f"the original rejects {condition} at {where}")
        else:
            b.require(negate(condition), f"{where} is not ported, and {condition} needs it: {error.cause}")
            b.findings.left_out |= arm.lines or {b.place}
        return error


def share_variable(b: Builder, frame: CallFrame, name: str, value: Operand, target: Var, since: int) -> None:
    """Leaves `value` in `target` at the end of the block, by making them one variable if possible."""
    own = frame.own_var(name, value)
    if own and own.root is target.root:
        return
    own = frame.own_var(name, value, since)
    if not own or own.type != target.type:
        converted = conform(b, value, target.type)
        b.emit(converted or cast(b, value, target.type.dtype), target)
        return
    own.escapes = True
    own.root.merged_into = target
    if (name, target) in frame.defined[:since]:
        for each_name, var in frame.defined[since:]:
            if each_name == name and var.type == target.type and var.root is not target.root:
                var.root.merged_into = target


@dataclass
class _ArmMerge:
    b: Builder
    frame: CallFrame
    arms: list[_ArmOutcome]
    mark: int

    def values(self, name: str, before: Value, values: list[Value]) -> Value:
        first, second = values
        if first is second:
            return first
        if isinstance(first, Array | Picked) and isinstance(second, Array | Picked):
            if first == second:
                return first
            if self.arms[0].condition or not (picked := self._picked([first, second])):
                return self._conflict(name)
            first, second = picked
        if are_alike(first, second):
            earlier, others = parts_of(before), parts_of(second)
            return map_parts(
                first, lambda key, part: self.values(name + key, earlier.get(key), [part, others[key]])
            )
        if isinstance(first, Const) and isinstance(second, Const) and first.sym.kind == second.sym.kind:
            return self._constants(name, before, first, second)
        if isinstance(first, Const | Op) and isinstance(second, Const | Op):
            return self._operands(name, before, [first, second])
        if isinstance(first, Unusable) or isinstance(second, Unusable):
            return first if isinstance(first, Unusable) else second
        return first if first == second else self._conflict(name)

    def _picked(self, values: list[Array | Picked]) -> list[Picked]:
        sources = picked_arrays.common_sources(self.b, picked_arrays.sources_in(tuple(values)))
        sliced, picked = any(map(picked_arrays.is_sliced, values)), []
        for arm, value in zip(self.arms, values, strict=True) if sources else ():
            with self.b.into(arm.block):
                picked.append(picked_arrays.as_picked(self.b, value, sources or (), sliced))
        return picked

    def _constants(self, name: str, before: Value, first: Const, second: Const) -> Value:
        condition = self.arms[0].condition
        if first.sym != second.sym:
            if condition is None:
                return self._operands(name, before, [first, second])
            if first.sym.kind == "int" and {dtype_of(first), dtype_of(second)} != {I32}:
                return self._conflict(name)
        sym = symbols.choose(condition or symbols.TRUE, first.sym, second.sym)
        if name[0] != "$" and not sym.known:
            self.b.findings.names.setdefault(sym, name)
        if sym.kind == "dtype":
            return Const(sym)
        return Const(sym, self._share(name, before, [first, second], Type(dtype_of(first))))

    def _operands(self, name: str, before: Value, values: list[Operand]) -> Value:
        if not all(map(is_number, values)):
            return self._conflict(name)
        first, second = (Type(dtype_of(value), shape_of(value)) for value in values)
        condition = self.arms[0].condition
        if first != second and condition is None:
            if conform(self.b, values[1], first) is None:
                return self._conflict(name)
        elif first != second and condition:
            follows_dtypes = all(part.op != "param" for part in condition.walk())
            are_floats = is_float(first.dtype) and is_float(second.dtype)
            if not (follows_dtypes and are_floats and first.shape == second.shape):
                return self._conflict(name)
            first = Type(symbols.choose(condition, first.dtype, second.dtype), first.shape)
            self.b.findings.names.setdefault(first.dtype, name.lstrip("$"))
        merged = self._share(name, before, values, first)
        if found := after_branch(condition, *map(known_of, values)):
            merged.options["known"] = found
        if condition:
            inherited = (value.loose_when for value in values if isinstance(value, Op) and value.loose_when)
            has_constant = any(isinstance(value, Const) for value in values)
            merged.loose_when = condition if has_constant else next(inherited, None)
        return merged

    def _share(self, name: str, before: Value, values: list[Operand], type: Type) -> Op:
        earlier = self.frame.own_var(name, before)
        target = earlier.root if earlier and earlier.type == type else self.frame.new_var(name, type)
        target.escapes = True
        for arm, value in zip(self.arms, values, strict=True):
            with self.b.into(arm.block, arm.condition):
                self.b.place = arm.end
                share_variable(self.b, self.frame, name, value, target, self.mark)
        return read(target)

    def _conflict(self, name: str) -> Unusable:
        shown = "the value" if name[0] == "$" else f"`{name}`"
        if condition := self.arms[0].condition:
            raise Split(condition, f"line {self.b.place.line}: {shown} has a different type in each arm")
        return Unusable(self.b.refuse(f"the type of {shown} depends on a run-time condition"))
