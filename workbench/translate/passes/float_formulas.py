"""Has the kernel work out formulas of float constants, which then need no generic of their own.

Python folds `1.0 - beta` in f64 and rounds the result to f32. For one `+`, `-`, `*` or `/` of f32 values,
that gives the bits that the f32 operation gives. The pass comes after fusion, which leaves these out.
"""

from itertools import takewhile

from workbench.translate.conversions import in_kernel, literal
from workbench.translate.dtypes import to_f32
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import F32, Sym
from workbench.translate.tree import Function, Op, Set, Type, Var, read
from workbench.translate.tree_walks import functions_under, ops_in, targets_in
from workbench.translate.values import Const

_EXACT = ("add", "sub", "mul", "truediv")


def spell_out_floats(entry: Function) -> None:
    for function in list(functions_under(entry)):
        held = _held_constants(function)
        for op in [op for op in ops_in(function.body) if op.code == Opcode.GENERIC and op.dtype == F32]:
            if _is_exact(sym := op.options["sym"]):
                op.become(_spelled(sym, function, held))


def _held_constants(function: Function) -> dict[Sym, Var]:
    """The variables that the function's first lines make of the kernel's constants."""
    lines = takewhile(lambda each: isinstance(each, Set) and not each.value.args, function.body)
    sets, held = targets_in(function.body), {}
    for each in (each for each in lines if isinstance(each, Set)):
        is_constant = each.value.code == Opcode.GENERIC and each.value.dtype == F32
        if is_constant and each.targets and sets.count(each.targets[0].root) == 1:
            held[each.value.options["sym"]] = each.targets[0]
    return held


def _is_exact(formula: Sym) -> bool:
    return formula.op in _EXACT and all(map(_is_f32, formula.args))


def _is_f32(operand: Sym) -> bool:
    """An integer constant is not, since it may be beyond 2^24."""
    if operand.known:
        return bool(to_f32(operand.value) == operand.value)
    if operand.op != "as_f32":
        return False
    rounded = operand.args[0]
    return (rounded.op, rounded.kind) == ("param", "float") or _is_exact(rounded)


def _spelled(sym: Sym, function: Function, held: dict[Sym, Var]) -> Op:
    if sym.known:
        return literal(sym.value, F32)
    if sym.op == "as_f32":
        return _spelled(sym.args[0], function, held)
    if sym.op != "param":
        return Op(Opcode(sym.op), [_spelled(arg, function, held) for arg in sym.args], Type(F32))
    if sym not in held:
        held[sym] = Var(sym.name, Type(F32))
        function.body.insert(0, Set(function.place, [held[sym]], in_kernel(Const(sym))))
    return read(held[sym])
