"""Gives each variable one value after an `if`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from workbench.base.errors import Place
from workbench.translate import symbols
from workbench.translate.builder import Builder
from workbench.translate.conditions import resolved
from workbench.translate.conversions import Operand, cast, conform, dtype_of, is_float, shape_of
from workbench.translate.evaluate import picked_arrays
from workbench.translate.evaluate.arm_types import common_type, eithers_in, narrowed, relabelled, type_outside
from workbench.translate.evaluate.frames import CallFrame
from workbench.translate.evaluate.jumps import RESULT, is_jump_flag
from workbench.translate.operands import tile
from workbench.translate.symbols import I32, Sym
from workbench.translate.tree import Block, Op, Set, Type, Var, read
from workbench.translate.tree_walks import assigned_in, callee, ops_in, statements_in
from workbench.translate.typed_constants import after_branch, known_of, with_typed_parts
from workbench.translate.values import (
    NO,
    Array,
    Const,
    Either,
    Picked,
    Unusable,
    Value,
    are_alike,
    is_number,
    map_parts,
    parts_of,
)
from workbench.translate.variants import Split


@dataclass
class ArmOutcome:
    block: Block
    env: dict[str, Value]
    condition: Sym | None
    end: Place


def share_variable(b: Builder, frame: CallFrame, name: str, value: Operand, target: Var, since: int) -> None:
    """Leaves `value` in `target` at the end of the block, by making them one variable if possible."""
    own = frame.own_var(name, value)
    if own and own.root is target.root:
        return
    own = frame.own_var(name, value, since)
    if not own or own.type != target.type:
        value = value.copy() if isinstance(value, Op) else value
        converted = conform(b, value, target.type)
        b.emit(converted or cast(b, value, target.type.dtype), target)
        return
    own.escapes = True
    own.root.merged_into = target
    if (name, target) in frame.defined[:since]:
        for each_name, var in frame.defined[since:]:
            if each_name == name and var.type == target.type and var.root is not target.root:
                var.root.merged_into = target


def require_same_layout(first: Value, second: Value) -> None:
    """A loop or a run-time branch copies both sides of an `Either`, so it cannot convert one of them."""
    if _layout(first) != _layout(second):
        for either in (each for each in (first, second) if isinstance(each, Either)):
            raise Split(either.condition, either.reason)


def _are_unlike(first: Value, second: Value) -> bool:
    return _layout(first) != _layout(second) and not any(picked_arrays.sources_in((first, second)))


def _layout(value: Value) -> object:
    if is_number(value):
        return dtype_of(value), shape_of(value)
    return map_parts(value, lambda *_: None), [_layout(part) for part in parts_of(value).values()]


@dataclass
class ArmMerge:
    b: Builder
    frame: CallFrame
    arms: list[ArmOutcome]
    mark: int
    changes_several: bool = False

    def variables(self, before: dict[str, Value], live: Collection[str]) -> None:
        envs = [arm.env for arm in self.arms]
        self.frame.env = envs[0] | envs[1]
        self.changes_several = sum(envs[0].get(name) is not envs[1].get(name) for name in live) > 1
        for name in [name for name in self.frame.env if name in live]:
            setting = [arm for arm in self.arms if name in arm.env]
            if len(setting) == 2 and _are_unlike(*(env[name] for env in envs)):
                setting = [arm for arm in setting if not self._has_left(arm, name, live)] or setting
                self.frame.env[name] = setting[0].env[name]
            if len(setting) == 2:
                self.frame.env[name] = self.values(name, before.get(name), [env[name] for env in envs])
                if self._rejoins(name, live):
                    self.frame.env[name] = with_typed_parts(self.frame.env[name])
            elif condition := setting[0].condition:
                value = self._outliving(setting[0], name, self.frame.env[name])
                if isinstance(value, Op):
                    value = value.copy()
                    value.options["gaps"] = (*value.options.get("gaps", ()), (tuple(self.b.path), condition))
                self.frame.env[name] = value

    def _rejoins(self, name: str, live: Collection[str]) -> bool:
        """Whether Python's code joins two values here. It has no join after a first arm that leaves."""
        then, otherwise = self.arms
        is_changed = then.env[name] is not otherwise.env[name]
        return then.condition is None and is_changed and not self._has_left(then, name, live)

    def _has_left(self, arm: ArmOutcome, name: str, live: Collection[str]) -> bool:
        """Whether the arm ends in a jump, after which nothing reads its value of the variable."""
        flags = (each for each in live if is_jump_flag(each) and arm.env.get(each) == NO)
        return name[0] != "$" and name not in self.frame.carried and any(flags)

    def values(self, name: str, before: Value, values: list[Value]) -> Value:
        if values[0] is values[1]:
            return values[0]
        condition = self.arms[0].condition
        first, second = values = [self._narrowed(*pair) for pair in zip(self.arms, values, strict=True)]
        if isinstance(first, Either) or isinstance(second, Either):
            if condition and _layout(first) != _layout(second):
                return self._conflict(name, values)
            require_same_layout(first, second)
        if isinstance(first, Array | Picked) and isinstance(second, Array | Picked):
            if first == second:
                return first
            has_one_source = len(set(picked_arrays.sources_in((first, second)))) == 1
            if (condition and not has_one_source) or not (picked := self._picked([first, second])):
                return self._conflict(name, values)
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
        return first if first == second else self._conflict(name, values)

    def _narrowed(self, arm: ArmOutcome, value: Value) -> Value:
        if not any(eithers_in(value)):
            return value
        with self.b.into(arm.block, arm.condition):
            return narrowed(self.b, value)

    def _picked(self, values: list[Array | Picked]) -> list[Picked]:
        sources = picked_arrays.common_sources(self.b, picked_arrays.sources_in(tuple(values)))
        sliced, picked = any(map(picked_arrays.is_sliced, values)), []
        for arm, value in zip(self.arms, values, strict=True) if sources else ():
            with self.b.into(arm.block, arm.condition):
                picked.append(picked_arrays.as_picked(self.b, value, sources or (), sliced))
        return picked

    def _constants(self, name: str, before: Value, first: Const, second: Const) -> Value:
        condition = self.arms[0].condition
        if first.sym != second.sym:
            if condition is None:
                return self._operands(name, before, [first, second])
            if first.sym.kind == "int" and {dtype_of(first), dtype_of(second)} != {I32}:
                return self._conflict(name, [first, second])
        sym = symbols.choose(condition or symbols.TRUE, first.sym, second.sym)
        if name[0] != "$" and not sym.known:
            self.b.findings.names.setdefault(sym, name)
        # The tile compiler would not see a constant in what a run-time branch gives.
        if sym.kind == "dtype" or condition is None:
            return Const(sym)
        return Const(sym, self._share(name, before, [first, second], Type(dtype_of(first))))

    def _operands(self, name: str, before: Value, values: list[Operand]) -> Value:
        condition, has_constant = self.arms[0].condition, any(isinstance(each, Const) for each in values)
        if not all(map(is_number, values)) or (has_constant and condition in self.b.variant.apart):
            return self._conflict(name, values)
        type, other = (Type(dtype_of(value), shape_of(value)) for value in values)
        found = after_branch(condition, *map(known_of, values))
        operations = [value for value in values if isinstance(value, Op)]
        if type != other and condition is None:
            if conform(self.b, values[1], type) is None or not self._are_equal_anyway(name, type, other):
                return self._conflict(name, values)
        elif type != other and condition:
            follows_dtypes = all(part.op != "param" for part in condition.walk())
            if (
                follows_dtypes
                and is_float(type.dtype)
                and is_float(other.dtype)
                and type.shape == other.shape
            ):
                type = Type(_either_dtype(condition, type.dtype, other.dtype), type.shape)
                if type.dtype.op == "if":
                    self.b.findings.names.setdefault(type.dtype, f"{name.lstrip('$')}_value")
            else:
                earlier = before.type if isinstance(before, Op) else None
                common = None if has_constant else common_type(self.b, condition, [type, other], earlier)
                if common is None:
                    return self._conflict(name, values)
                type = self._joined(name, common)
                if (
                    self.changes_several
                    and operations[1] is before
                    and _is_rearranged(before.type, type, condition)
                ):
                    return self._in_first_arm(name, operations[0], before, type)
                values = [self._as(*pair, name, type) for pair in zip(self.arms, operations, strict=True)]
        merged = self._share(name, before, values, type)
        if found:
            merged.options["known"] = found
        if condition:
            inherited = (value.loose_when for value in operations if value.loose_when)
            merged.loose_when = condition if has_constant else next(inherited, None)
            merged.options["gaps"] = tuple(gap for each in operations for gap in each.options.get("gaps", ()))
        return merged

    def _are_equal_anyway(self, name: str, first: Type, second: Type) -> bool:
        """Python demands it of a run-time branch, but not of one that only stands for a jump."""
        if not any(map(is_jump_flag, self.frame.env)):
            return True
        pairs = zip((first.dtype, *first.shape), (second.dtype, *second.shape), strict=True)
        same = symbols.all_of([symbols.apply("eq", *pair) for pair in pairs if pair[0] != pair[1]])
        return self.b.keeps(same, f"{_shown(name)} must have one type after line {self.b.place.line}")

    def _in_first_arm(self, name: str, value: Op, before: Op, type: Type) -> Op:
        """Starting from the earlier value spares a placeholder and an `else`."""
        arm, target = self.arms[0], self.frame.new_var(name, type)
        target.escapes = True
        self.b.block.insert(-1, Set(self.b.place, [target], relabelled(before.copy(), type)))
        with self.b.into(arm.block, arm.condition):
            self.b.place = arm.end
            share_variable(self.b, self.frame, name, self._as(arm, value, name, type), target, self.mark)
        return read(target)

    def _joined(self, name: str, type: Type) -> Type:
        """Names the choices in the type, and notes that one entry serves both arms."""
        stem = self.frame.function.name if name == RESULT else name.lstrip("$")
        sizes = ((size, f"{stem}_size_{axis}") for axis, size in enumerate(type.shape))
        for part, word in ((type.dtype, f"{stem}_value"), *sizes):
            if part.op == "if":
                self.b.findings.names.setdefault(part, word)
        self.b.join(self.arms[0].condition or symbols.TRUE, self._reason(name))
        return type

    def _as(self, arm: ArmOutcome, value: Op, name: str, type: Type) -> Op:
        """A variable that the arm only sets takes the type itself."""
        own = self.frame.own_var(name, value, self.mark)
        if own is None or any(op.var and op.var.root is own.root for op in ops_in(arm.block)):
            return relabelled(value, type)
        assignments = (each for each in statements_in(arm.block) if isinstance(each, Set))
        setting = [each for each in assignments if own.root in assigned_in([each])]
        if any(callee(each.value) for each in setting):
            return relabelled(value, type)
        for each in setting:
            each.value, each.targets[0].type = relabelled(each.value, type), type
        own.root.type = type
        return read(own.root)

    def _outliving(self, arm: ArmOutcome, name: str, value: Value) -> Value:
        """What one arm alone has made, in a form that can be read after the `if`."""
        if isinstance(value, Array) and value.var in assigned_in(arm.block):
            self.b.join(arm.condition or symbols.TRUE, self._reason(name))
            with self.b.into(arm.block, arm.condition):
                sources = list(picked_arrays.sources_in(value))
                picked = picked_arrays.as_picked(self.b, value, sources, picked_arrays.is_sliced(value))
                return self.frame.hold(self.b, name, picked)
        if not isinstance(value, Op):
            return map_parts(value, lambda key, part: self._outliving(arm, name + key, part))
        type = type_outside(self.b, arm.condition or symbols.TRUE, value.type)
        if type == value.type or not value.reads() & assigned_in(arm.block):
            return value
        with self.b.into(arm.block, arm.condition):
            self.b.place = arm.end
            resized = self._as(arm, value, name, type)
            resized = resized if resized.var else tile(self.b, self.frame.hold(self.b, name, resized.copy()))
        self._joined(name, type)
        return resized

    def _share(self, name: str, before: Value, values: list[Operand], type: Type) -> Op:
        earlier = self.frame.own_var(name, before)
        target = earlier.root if earlier and earlier.type == type else self.frame.new_var(name, type)
        target.escapes = True
        for arm, value in zip(self.arms, values, strict=True):
            with self.b.into(arm.block, arm.condition):
                self.b.place = arm.end
                share_variable(self.b, self.frame, name, value, target, self.mark)
        return read(target)

    def _conflict(self, name: str, values: Sequence[Value]) -> Unusable | Either:
        if not (condition := self.arms[0].condition):
            return Unusable(self.b.refuse(f"the type of {_shown(name)} depends on a run-time condition"))
        self.b.join(condition, self._reason(name))
        yes, no = (
            self._outliving(arm, name, _unspelled(each)) for arm, each in zip(self.arms, values, strict=True)
        )
        return Either(condition, yes, no, self._reason(name))

    def _reason(self, name: str) -> str:
        return f"line {self.b.place.line}: {_shown(name)} has a different type in each arm"


def _either_dtype(condition: Sym, yes: Sym, no: Sym) -> Sym:
    """Where one arm is taken only if the two are equal, the other arm's serves both."""
    if condition.op in ("eq", "ne") and set(condition.args) == {yes, no}:
        return no if condition.op == "eq" else yes
    return symbols.choose(condition, yes, no)


def _is_rearranged(old: Type, new: Type, condition: Sym) -> bool:
    """Whether `new` has as many elements also where the condition holds."""
    sizes = [resolved(size, (condition,)) for size in new.shape]
    return old.dtype == new.dtype and symbols.product(old.shape) == symbols.product(sizes)


def _shown(name: str) -> str:
    return "the value" if name[0] == "$" else f"`{name}`"


def _unspelled(value: Value) -> Value:
    """A constant needs no variable."""
    return (
        Const(value.sym) if isinstance(value, Const) else map_parts(value, lambda _, part: _unspelled(part))
    )
