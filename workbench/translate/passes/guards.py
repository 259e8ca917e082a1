"""Conditions on constants, for the passes that do what Python's compiler does to one specialisation."""

from collections.abc import Callable, Sequence
from functools import reduce

from workbench.translate import symbols
from workbench.translate.arithmetic import inverted
from workbench.translate.conversions import in_kernel
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import BOOL, COMPARISONS, Sym, negate
from workbench.translate.tree import Op, Type
from workbench.translate.values import Const

# All of its conditions hold.
Guard = frozenset[Sym]
ALWAYS: Guard = frozenset()


def can_hold(guard: Guard) -> bool:
    return not any(negate(condition) in guard for condition in guard)


def condition_for(outcome: Callable[[Guard], bool], known: Guard, undecided: Sequence[Sym]) -> Sym:
    """When `outcome` is true, found by trying each of the `undecided` conditions both ways."""
    if not undecided:
        return symbols.known(outcome(known))
    first, rest = undecided[0], undecided[1:]
    yes, no = (condition_for(outcome, known | {side}, rest) for side in (first, negate(first)))
    if symbols.TRUE in (yes, no) and not (yes.known and no.known):
        return symbols.any_of([first, no] if yes.known else [negate(first), yes])
    if yes == no:
        return yes
    return symbols.any_of([symbols.all_of([first, yes]), symbols.all_of([negate(first), no])])


def spelled(condition: Sym) -> Op:
    """Over the kernel's own generics where the tile compiler can fold it, else as a generic of its own."""
    if condition.op == "not":
        return inverted(spelled(condition.args[0]))
    if condition.op in ("and", "or"):
        code = Opcode(condition.op)
        return reduce(lambda left, right: Op(code, [left, right], Type(BOOL)), map(spelled, condition.args))
    if condition.op in COMPARISONS and all(
        arg.kind == "int" and arg.op in ("param", "value") for arg in condition.args
    ):
        return Op(Opcode(condition.op), [in_kernel(Const(arg)) for arg in condition.args], Type(BOOL))
    return in_kernel(Const(condition))
