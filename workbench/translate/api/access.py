"""What all memory operations share: their hints, and their place among the statements."""

from dataclasses import dataclass

from workbench.translate import arithmetic, symbols
from workbench.translate.builder import Builder
from workbench.translate.conversions import in_kernel
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import constant
from workbench.translate.symbols import FALSE, TRUE, ZERO, Sym
from workbench.translate.tree import NOTHING, Op
from workbench.translate.values import YES, Const, Value


def setting(b: Builder, value: Value, purpose: str) -> Const:
    """A constant flag, which may stay a generic."""
    sym = constant(b, value, purpose)
    flag = arithmetic.truth(b, value if isinstance(value, Const) else Const(sym))
    assert isinstance(flag, Const)
    decided = b.decide(flag.sym)
    return flag if decided is None else Const(TRUE if decided else FALSE)


def how(
    b: Builder,
    *,
    padding: str = "UNDETERMINED",
    check_bounds: Value = YES,
    latency: Value = None,
    allow_tma: Value = None,
) -> Op:
    """The support module's `Access` value. Its operands are the flags for TMA and for bounds checks."""
    tma = setting(b, YES if allow_tma is None else allow_tma, "allow_tma")
    checked = setting(b, check_bounds, "check_bounds")
    hint = ZERO if latency is None else constant(b, latency, "latency")
    return Op(Opcode.HOW, [in_kernel(tma), in_kernel(checked)], NOTHING, {"padding": padding, "sym": hint})


@dataclass(frozen=True)
class FixedHints:
    """The hints of an operation that cutile offers only with literal ones."""

    tma: bool
    checked: bool
    latency: int


def fixed_hints(b: Builder, check_bounds: Value, latency: Value, allow_tma: Value) -> FixedHints:
    def fixed(value: Value, default: Sym, purpose: str) -> int:
        return int(b.concrete(default if value is None else constant(b, value, purpose), purpose).value)

    return FixedHints(
        bool(fixed(allow_tma, TRUE, "allow_tma")),
        bool(fixed(check_bounds, TRUE, "check_bounds")),
        fixed(latency, symbols.ZERO, "latency"),
    )


def perform(b: Builder, op: Op, name: str = "loaded") -> Op:
    """Memory operations keep their order, so each is a statement until the tokens are threaded."""
    if op.type == NOTHING:
        b.emit(op)
        return op
    return b.bind(op, name)
