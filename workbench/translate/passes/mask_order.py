"""Orders the operands of `&`, `|` and `^` on masks so that the tile compiler can type them.

It takes a comparison of tiles for a scalar unless it expects a type there. It expects one in an assignment,
and on the right of an operator it expects that of the left.
"""

from workbench.translate.conversions import is_float
from workbench.translate.opcodes import BITWISE, COMPARISONS, Opcode
from workbench.translate.symbols import BOOL
from workbench.translate.tree import Function, Op, Set
from workbench.translate.tree_walks import functions_under, operands_of, statements_in

_OPERATORS = (*BITWISE, Opcode.INVERT)


def order_masks(entry: Function) -> None:
    for statement in (each for function in functions_under(entry) for each in statements_in(function.body)):
        for operand in operands_of(statement):
            _order(operand, is_expected=isinstance(statement, Set))


def _order(op: Op, is_expected: bool) -> None:
    is_operator = _is_mask(op) and op.code in _OPERATORS
    if is_operator and not is_expected and _is_untyped(op.args[0]) and not _is_untyped(op.args[-1]):
        op.args.reverse()
    for position, arg in enumerate(op.args):
        _order(arg, is_operator and (is_expected or (position > 0 and not _is_untyped(op.args[0]))))


def _is_mask(op: Op) -> bool:
    return op.dtype == BOOL and bool(op.shape)


def _is_untyped(op: Op) -> bool:
    if not _is_mask(op):
        return False
    if op.code in _OPERATORS:
        return all(map(_is_untyped, op.args))
    # That one is a function of the support crate.
    return op.code in COMPARISONS and not (op.code == Opcode.NE and is_float(op.args[0].dtype))
