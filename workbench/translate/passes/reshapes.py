"""Joins a reshape to the one before it, across conversions. A safe store adds one to Python's own."""

from collections import Counter
from itertools import pairwise

from workbench.translate.conversions import reshape
from workbench.translate.opcodes import Opcode
from workbench.translate.tree import Block, Function, Op, Set, Shape, Type, Var, read
from workbench.translate.tree_walks import blocks_in, functions_under, ops_in, statements_in, targets_in


def join_reshapes(entry: Function) -> None:
    for function in list(functions_under(entry)):
        ops = list(ops_in(function.body))
        mentions = Counter([*targets_in(function.body), *(op.var.root for op in ops if op.var)])
        sets = (each for each in statements_in(function.body) if isinstance(each, Set))
        single = {
            var: each.value
            for each in sets
            for var in each.targets
            if mentions[var] == 2 and not var.escapes and var not in function.params
        }
        stored = {op.args[2] for op in ops if op.code == Opcode.STORE}
        for op in reversed(ops):
            # Elsewhere a variable keeps the shape that the Python gave it.
            through = single if op in stored else {}
            if op.code == Opcode.RESHAPE and (joined := _reshaped(op.args[0], op.shape, through)):
                op.become(joined)
        for block in blocks_in(function.body):
            _scatter_scalars(block, single)


def _scatter_scalars(block: Block, single: dict[Var, Op]) -> None:
    """A safe scatter takes a scalar, so one that was made a tile on the line before stays as it is."""
    for made, statement in list(pairwise(block)):
        if isinstance(made, Set) and isinstance(statement, Set) and statement.value.code == Opcode.SCATTER:
            values, is_safe = statement.value.args[1], statement.value.options.get("safe")
            is_spread = made.value.code in (Opcode.BROADCAST, Opcode.RESHAPE) and not made.value.args[0].shape
            if is_safe and is_spread and values.var in single and [values.var] == made.targets:
                values.become(made.value)
                block.remove(made)


def _reshaped(op: Op, shape: Shape, through: dict[Var, Op]) -> Op | None:
    """`op` with this shape, if it ends in a reshape. Changes the variables in `through` that it passes."""
    if op.code == Opcode.RESHAPE and shape and op.args[0].shape:
        return reshape(op.args[0], shape)
    if op.code == Opcode.CAST and (inner := _reshaped(op.args[0], shape, through)):
        return Op(op.code, [inner], Type(op.dtype, shape), op.options)
    if op.var and op.var in through and (value := _reshaped(through[op.var], shape, through)):
        through[op.var].become(value)
        through[op.var].type = op.var.type = value.type
        return read(op.var)
    return None
