"""Fuses a float product into the sum that is its only use, as Python's compiler does and Rust's does not."""

from collections.abc import Sequence

from workbench.base.errors import Place
from workbench.model.launches import Launch
from workbench.translate.arithmetic import spelled
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.guards import Guard, condition_for
from workbench.translate.passes.product_uses import (
    CONVERSIONS,
    DEFINITIONS,
    Definition,
    Products,
    Sum,
    definitions_of,
    factors_in,
)
from workbench.translate.passes.summands import SAME_FORMULA, as_summand, can_travel, carry_summands
from workbench.translate.passes.sums_in_arms import move_sums_into_arms
from workbench.translate.symbols import FALSE, TRUE, Sym, negate
from workbench.translate.tree import Block, Comment, Function, If, Op, Set, Statement, Var, move_out, read
from workbench.translate.tree_walks import callee, functions_under, insert_before, ops_under, statements_in

# A sum whose fusion depends on more constants than this is left as it is.
_MAX_CONDITIONS = 8
_Factors = tuple[Op, Op]
# A factor with more operations than this keeps a line of its own.
_SHORT_FACTOR = 3


def fuse_products(entry: Function, launches: Sequence[Launch]) -> None:
    """Products that nothing needs afterwards go with the dead code."""
    move_sums_into_arms(entry)
    statements = [each for function in functions_under(entry) for each in statements_in(function.body)]
    commented = {each.place for each in statements if isinstance(each, Comment) and each.text}
    fusion = _Fusion(Products(entry, launches), commented)
    for each in fusion.products.sums:
        fusion.fuse(each)
    insert_before(entry, lambda statement: fusion.before.get(statement, []))
    carry_summands(entry, fusion.products.definitions)
    for op in ops_under(entry.body):
        op.options.pop(DEFINITIONS, None)


def _fused_side(sum: Sum, known: Guard) -> int | None:
    """Python looks at the right operand only if the left one is no product at all."""
    for side, origins in enumerate(sum.sides):
        for origin in origins:
            if origin.guard <= known and not origin.hidden:
                is_only_use = [use <= known for use in origin.product.uses].count(True) == 1
                return side if is_only_use and origin.product.modes == sum.op.options else None
    return None


def _undecided(sum: Sum) -> list[Sym]:
    origins = [origin for side in sum.sides for origin in side if not origin.hidden]
    guards = [guard for origin in origins for guard in (origin.guard, *origin.product.uses)]
    undecided = {min(each, negate(each), key=str) for guard in guards for each in guard}
    return sorted(undecided - {*sum.path, *map(negate, sum.path)}, key=str)


def _conditions(sum: Sum) -> list[Sym]:
    """When the left operand is fused, when the right one, and when neither."""
    if len(undecided := _undecided(sum)) > _MAX_CONDITIONS:
        return [FALSE, FALSE, TRUE]

    def when(side: int | None) -> Sym:
        return condition_for(lambda known: _fused_side(sum, known) == side, sum.path, undecided)

    return [when(0), when(1), when(None)]


def _summand(sum: Sum, side: int) -> Op:
    """The Rust fuses the first summand that is a product, so only the exceptions need a condition."""

    def is_fused(known: Guard) -> bool | None:
        fused = _fused_side(sum, known)
        is_product = any(each.guard <= known and not each.hidden for each in sum.sides[side])
        return fused == side if is_product and (fused, side) != (0, 1) else None

    summand, when = as_summand(sum.op.args[side]), condition_for(is_fused, sum.path, _undecided(sum))
    return summand if when == TRUE else Op(Opcode.FUSED_IF, [summand, spelled(when)], summand.type)


def _sum_of_summands(sum: Sum, sides: list[int]) -> Op:
    op = sum.op
    args = [_summand(sum, side) if side in sides else arg for side, arg in enumerate(op.args)]
    method = "plus" if op.code == Opcode.ADD else "minus" if 0 in sides else "subtracted_from"
    return Op(Opcode.FUSED_SUM, args if 0 in sides else args[::-1], op.type, {"method": method})


def _is_name_or_number(op: Op) -> bool:
    return _is_name_or_number(op.args[0]) if op.code in (*CONVERSIONS, Opcode.NEG) else not op.args


def _only_assignment(operand: Op) -> Definition | None:
    """The one statement of this function that gives `operand` its value, if that is a product."""
    found = definitions_of(operand)
    is_only = len(found) == 1 and not callee(found[0].statement.value) and factors_in(found[0].value)
    return found[0] if is_only else None


def _without_conversions(op: Op, conversions: Sequence[Opcode] = CONVERSIONS) -> Op:
    return _without_conversions(op.args[0], conversions) if op.code in conversions else op


class _Fusion:
    def __init__(self, products: Products, commented: set[Place]) -> None:
        self.products, self.commented = products, commented
        self.held_factors: set[Var] = set()
        self.before: dict[Statement, Block] = {}
        # Where no summand can hold a product: the factors that travel beside its variable, and who sets them.
        self.companions: dict[Var, tuple[Var, Var]] = {}
        self.accompanied: set[Definition] = set()

    def fuse(self, sum: Sum) -> None:
        *conditions, unfused = _conditions(sum)
        sides = [side for side, when in enumerate(conditions) if when != FALSE]
        operands = [sum.op.args[side] for side in sides]
        is_plain = all(not each.var or _only_assignment(each) for each in operands)
        if sides and not is_plain and all(map(can_travel, operands)):
            sum.op.become(_sum_of_summands(sum, sides))
        elif TRUE in conditions:
            sum.op.become(self._fma(sum.op, conditions.index(TRUE)))
        elif unfused != TRUE:
            self._fuse_in_some_cases(sum, conditions, is_always_fused=unfused == FALSE)

    def _fuse_in_some_cases(self, sum: Sum, conditions: list[Sym], is_always_fused: bool) -> None:
        op, place = sum.op, sum.statement.place
        before = self.before.setdefault(sum.statement, [])
        for operand, condition in zip(op.args, conditions, strict=True):
            while condition != FALSE and operand.code in CONVERSIONS:
                operand = operand.args[0]
            parts = operand.args if condition != FALSE else [operand]
            for part, name in zip(parts, ("multiplicand", "multiplier"), strict=False):
                if part.args:
                    before.append(move_out(part, "addend" if condition == FALSE else name, place))
        total = Var("total", op.type, temporary=True)
        if isinstance(sum.statement, Set) and sum.statement.value is op:
            total = sum.statement.targets[0]
        total.root.escapes = True
        cases = [(when, self._fma(op, side)) for side, when in enumerate(conditions) if when != FALSE]
        choice: Statement = Set(place, [total], cases.pop()[1] if is_always_fused else op.copy())
        for when, fused in reversed(cases):
            choice = If(place, spelled(when), [Set(place, [total], fused)], [choice], when)
        before += [Comment(place, SAME_FORMULA), choice]
        op.become(read(total))

    def _fma(self, op: Op, side: int) -> Op:
        (left, right), addend = self._factors(op.args[side]), op.args[1 - side].copy()
        if op.code == Opcode.SUB and side == 0:
            addend = Op(Opcode.NEG, [addend], addend.type)
        elif op.code == Opcode.SUB:
            left = Op(Opcode.NEG, [left], left.type)
        return Op(Opcode.FMA, [left, right, addend], op.type, op.options)

    def _factors(self, op: Op) -> _Factors:
        if op.code == Opcode.MUL:
            return op.args[0].copy(), op.args[1].copy()
        if op.var is None:
            left, right = (Op(op.code, [each], op.type, op.options) for each in self._factors(op.args[0]))
            return left, right
        definitions = [each for each in definitions_of(op) if each.products]
        if only := _only_assignment(op):
            self._hold_factors(only, is_current=op in self.products.repeatable)
            return self._factors(only.value)
        var = op.var.root
        if var not in self.companions:
            first, second = (Var(f"{var.name}_{side}", op.type, True, None, var.escapes) for side in "ab")
            self.companions[var] = first, second
        for definition in definitions:
            if definition not in self.accompanied:
                self.accompanied.add(definition)
                self._accompany(definition, self.companions[var])
        return read(self.companions[var][0]), read(self.companions[var][1])

    def _hold_factors(self, definition: Definition, is_current: bool) -> None:
        """Sets them where the product stands. Short ones are temporaries, which move on into the sum."""
        var, statement = definition.var.root, definition.statement
        factors = _without_conversions(definition.value).args
        keeps_line = statement.place in self.commented and not var.temporary
        for factor, other in zip(factors, factors[::-1], strict=True):
            is_simple = _is_name_or_number(factor)
            if is_simple and (is_current or factor.reads() <= self.held_factors):
                continue
            factor = _without_conversions(factor, CONVERSIONS if is_simple else [Opcode.BROADCAST])
            steps = sum(bool(op.args) and op.code not in CONVERSIONS for op in factor.walk())
            is_scaled = not _without_conversions(other).shape and not is_simple
            name = f"unscaled_{var.name}" if is_scaled else f"{var.name}_factor"
            setting = move_out(factor, name, statement.place)
            held = setting.targets[0]
            held.temporary = var.temporary or is_simple or not (keeps_line or steps > _SHORT_FACTOR)
            held.escapes = var.escapes and bool(definition.path)
            keeps_line &= is_simple
            self.held_factors.add(held)
            self.before.setdefault(statement, []).append(setting)

    def _accompany(self, definition: Definition, companions: tuple[Var, Var]) -> None:
        statement, value = definition.statement, definition.value
        factors, helper = self._factors(value), callee(statement.value)
        if helper is None:
            pairs = zip(companions, factors, strict=True)
            self.before.setdefault(statement, []).extend(Set(statement.place, [v], f) for v, f in pairs)
            if value.code == Opcode.MUL:
                value.args = [read(var) for var in companions]
        elif definition.var in helper.params:
            helper.params += companions
            statement.value.args += factors
        else:
            helper.name = f"{helper.name.removesuffix('_factors')}_factors"
            helper.results.extend(factors)
            statement.targets += companions
