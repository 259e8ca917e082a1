"""What is known of one integer or condition, given what is known of its operands."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from workbench.translate import symbols
from workbench.translate.opcodes import OPPOSITE, Opcode
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import ZERO, Atom, Poly, on_host
from workbench.translate.ownership.scopes import Unproved
from workbench.translate.symbols import BOOL, I32, I64, Sym, known
from workbench.translate.tree import Op, Var

Dropped = frozenset[Atom]
# Each round of an unrolled hash can double a polynomial's length. No index comes near this.
_LONGEST = 400
_MOVES = (Opcode.BROADCAST, Opcode.RESHAPE, Opcode.PERMUTE)
# For `a OP b`: the factor and the number for which `factor * (b - a) + number` is at least zero.
_FACTS = {
    **{Opcode.LT: [(1, -1)], Opcode.LE: [(1, 0)], Opcode.GT: [(-1, -1)], Opcode.GE: [(-1, 0)]},
    **{Opcode.EQ: [(1, 0), (-1, 0)], Opcode.NE: []},
}


@dataclass(frozen=True)
class Number:
    """What is known of a value.

    `without` computes it again with some atoms set to zero; it is asked only where that changes it and leaves
    something. For a condition, `if_true` and `if_false` hold polynomials that are then at least zero.
    """

    poly: Poly
    without: Callable[[Dropped], Op] | None = None
    if_true: tuple[Poly, ...] = ()
    if_false: tuple[Poly, ...] = ()

    def part(self, op: Op, dropped: Collection[Atom]) -> Op | None:
        """`op`, which has this value, with `dropped` set to zero. None stands for zero."""
        if not self.poly.without(dropped):
            return None
        if not (changing := frozenset(self.poly.atoms.intersection(dropped))):
            return op.copy()
        if self.without is None:
            raise Unproved("the block's share of an index cannot be taken out of it")
        return self.without(changing)

    def rest(self, op: Op, dropped: Dropped) -> Op:
        """As `part`, where something is known to be left."""
        part = self.part(op, dropped)
        assert part is not None
        return part


def anything(op: Op | Var) -> Number:
    return Number(Poly.of(ranges.unknown(kind="lanes" if op.type.shape else "value")))


def result_of(op: Op, args: list[Number]) -> Number | None:
    """None if nothing is known of it."""
    if op.type.form == "tile" and op.dtype == BOOL:
        return _condition(op, args)
    number = _integer(op, args) if op.type.form == "tile" and op.dtype in (I32, I64) else None
    return number if number and number.poly.length <= _LONGEST else None


def _move_of(op: Op) -> tuple[object, ...]:
    return op.code, op.args[0].shape, op.shape, str(op.options.get("axes"))


def _condition(op: Op, args: list[Number]) -> Number:
    facts: list[list[Poly]] = [[], []]
    if op.code in _FACTS and op.args[0].dtype in (I32, I64):
        gap = args[1].poly - args[0].poly
        sides = op.code, OPPOSITE[op.code]
        facts = [[gap * factor + number for factor, number in _FACTS[side]] for side in sides]
    elif op.code in (Opcode.AND, Opcode.BITAND):
        facts[0] = [fact for arg in args for fact in arg.if_true]
    elif op.code in (Opcode.OR, Opcode.BITOR):
        facts[1] = [fact for arg in args for fact in arg.if_false]
    elif op.code == Opcode.INVERT:
        facts = [list(args[0].if_false), list(args[0].if_true)]
    elif op.code in _MOVES:
        facts = [
            [ranges.moved(f, _move_of(op)) for f in side] for side in (args[0].if_true, args[0].if_false)
        ]
    return replace(anything(op), if_true=tuple(facts[0]), if_false=tuple(facts[1]))


def measure(op: Op) -> Sym | None:
    """The value of an operation that only measures a parameter."""
    if op.code not in (Opcode.EXTENT, Opcode.STRIDE, Opcode.NUM_TILES) or op.args[0].type.form != "array":
        return None
    axis, kind = op.options["axis"], "stride_of" if op.code == Opcode.STRIDE else "extent_of"
    sym = Sym(kind, "int", (known(axis),), op.args[0].dtype.name)
    return symbols.apply("cdiv", sym, op.options["sizes"][axis]) if op.code == Opcode.NUM_TILES else sym


def _integer(op: Op, args: list[Number]) -> Number | None:
    if sym := measure(op):
        return Number(Poly.of(sym))
    match op.code, [arg.poly for arg in args]:
        case Opcode.EXTENT, _ if op.args[0].type.form == "list":
            return Number(Poly.of(Sym("length_of", "int", name=op.args[0].dtype.name)))
        case Opcode.LITERAL | Opcode.NAMED, _:
            return Number(Poly.of(int(op.options["value"])))
        case Opcode.GENERIC, _ if op.options["sym"].kind == "int":
            return Number(Poly.of(op.options["sym"]))
        case Opcode.BID, _:
            return Number(Poly.of(ranges.block_id(op.options["axis"])))
        case Opcode.NUM_BLOCKS, _:
            return Number(ranges.blocks(op.options["axis"]))
        case Opcode.IOTA, _:
            return Number(
                Poly.of(ranges.unknown(lows=[ZERO], highs=[Poly.of(op.shape[0]) - 1], kind="lanes"))
            )
        case Opcode.LOOP_END | Opcode.ASSUME, [only]:
            return Number(only, partial(args[0].rest, op.args[0]))
        case Opcode.CAST, [only] if op.args[0].dtype in (I32, I64):
            poly = only
        case Opcode.BROADCAST | Opcode.RESHAPE | Opcode.PERMUTE, [only]:
            poly = ranges.moved(only, _move_of(op))
        case Opcode.ADD, [left, right]:
            poly = left + right
        case Opcode.SUB, [left, right] if rest := ranges.as_remainder(left, right):
            return Number(rest)
        case Opcode.SUB, [left, right]:
            poly = left - right
        case Opcode.NEG, [only]:
            poly = only * -1
        case Opcode.MUL, [left, right] if left.on_host or right.on_host:
            poly = left * right
        case Opcode.SHL, [left, right] if right.number in range(31):
            poly = left * (1 << int(right.sym.value))
        case code, [left, right]:
            return _nonlinear(code, left, right)
        case _:
            return None
    return Number(poly, lambda dropped: _rebuilt(op, args, dropped))


def _nonlinear(code: Opcode, left: Poly, right: Poly) -> Number | None:
    if code == Opcode.SHR and right.number in range(31):
        code, right = Opcode.FLOORDIV, Poly.of(1 << int(right.sym.value))
    elif code == Opcode.BITAND and right.number and symbols.FUNCTIONS["is_power_of_2"](right.number + 1):
        code, right = Opcode.MOD, right + 1
    if code == Opcode.CDIV and right:
        both_known = left.on_host and right.on_host
        return Number(
            on_host("cdiv", left, right) if both_known else ranges.quotient(left + right - 1, right)
        )
    if code in (Opcode.MIN, Opcode.MAX):
        return Number(ranges.extreme(code.value, left, right))
    if code in (Opcode.FLOORDIV, Opcode.MOD):
        return Number((ranges.quotient if code == Opcode.FLOORDIV else ranges.remainder)(left, right))
    return None


def _rebuilt(op: Op, args: list[Number], dropped: Dropped) -> Op:
    parts = [number.part(arg, dropped) for number, arg in zip(args, op.args, strict=True)]
    kept = [part for part in parts if part is not None]
    if len(kept) == len(parts):
        return Op(op.code, kept, op.type, dict(op.options))
    return Op(Opcode.NEG, kept, op.type) if op.code == Opcode.SUB and parts[0] is None else kept[0]
