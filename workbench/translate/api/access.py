"""What all memory operations share: their hints.

They keep their order, so each is a statement until the tokens are threaded.
"""

from workbench.translate import arithmetic
from workbench.translate.builder import Builder
from workbench.translate.conversions import in_kernel
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import constant, integer
from workbench.translate.symbols import FALSE, TRUE, ZERO
from workbench.translate.tree import HOW, Op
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
    options: dict[str, object] = {"padding": padding, "sym": hint}
    if isinstance(latency, Const) and latency.spelled and latency.spelled.code == Opcode.NAMED:
        options["names"] = {hint: latency.spelled.options["name"]}
    return Op(Opcode.HOW, [in_kernel(tma), in_kernel(checked)], HOW, options)


def fixed_hints(b: Builder, check_bounds: Value, latency: Value, allow_tma: Value) -> dict[str, int]:
    """The options of an operation that cutile offers only with literal hints."""

    def fixed(value: Value, default: int, purpose: str) -> int:
        return default if value is None else integer(b, value, purpose)

    return {
        "tma": fixed(allow_tma, True, "allow_tma"),
        "checked": fixed(check_bounds, True, "check_bounds"),
        "latency": fixed(latency, 0, "latency"),
    }
