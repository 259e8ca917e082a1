"""Removes the variables that only pass a value on, where the Python has no such line."""

from collections.abc import Callable

from workbench.translate.opcodes import Opcode
from workbench.translate.tree import Block, Comment, Function, If, Op, Set, Var, read
from workbench.translate.tree_walks import (
    assigned_in,
    blocks_in,
    callee,
    functions_under,
    mentioned_in,
    ops_in,
    statements_in,
    targets_in,
)


def remove_aliases(entry: Function) -> None:
    for function in list(functions_under(entry)):
        if function is not entry:
            _assign_to_parameters(function)
        for block in blocks_in(function.body):
            for statement in [each for each in block if isinstance(each, Set) and len(each.targets) == 1]:
                var = statement.targets[0].root
                if _is_local(var, statement, block, function):
                    _bypass(var, statement, block)
                source = statement.value.var
                if source and source.root.temporary and not var.temporary and statement in block:
                    # cutile cannot assign to a tuple, so such a copy stays. It is named after its target.
                    source.root.name = var.name


def _uses(var: Var, block: Block) -> list[Op]:
    return [op for op in ops_in(block) if op.var and op.var.root is var]


def _is_local(var: Var, statement: Set, block: Block, function: Function) -> bool:
    """Whether only this statement sets the variable, and only the rest of its block reads it."""
    if var.escapes or var.type.form != "tile" or targets_in(function.body).count(var) > 1:
        return False
    is_parameter = any(param.root is var for param in function.params)
    return not is_parameter and _uses(var, block[block.index(statement) + 1 :]) == _uses(var, function.body)


def _bypass(alias: Var, statement: Set, block: Block) -> None:
    """`let pair_0 = row; f(pair_0)` is `f(row)`."""
    source, rest = statement.value.var, block[block.index(statement) + 1 :]
    if not source or source.root in assigned_in(rest):
        return
    if alias.is_invented or alias.temporary or alias.name == source.root.name:
        for use in _uses(alias, rest):
            use.become(read(source))
        block.remove(statement)


def _assign_to_parameters(helper: Function) -> None:
    """`fn f(a) { let mut a = a;` is `fn f(mut a) {`."""
    for statement in [each for each in helper.body if isinstance(each, Set) and len(each.targets) == 1]:
        param, var = statement.value.var, statement.targets[0].root
        if param in helper.params and param and param.name == var.name and var.type.form == "tile":
            position = helper.body.index(statement)
            is_first = not any(var in mentioned_in(each) for each in helper.body[:position])
            if is_first and not _uses(param, helper.body[position + 1 :]):
                var.merged_into, param.escapes = param, var.escapes
                helper.body.remove(statement)


def return_directly(entry: Function, needs_let: Callable[[Op], bool]) -> None:
    """`let a = f(); a` is `f()`."""
    for helper in functions_under(entry):
        *_, last, end = [None, None, *(each for each in helper.body if not isinstance(each, Comment))]
        if not (isinstance(last, Set) and isinstance(end, Set) and end.value.code == Opcode.RETURN):
            continue
        results = [result.var and result.var.root for result in helper.results]
        if len(results) == 1 and results == [var.root for var in last.targets] and not needs_let(last.value):
            if callee(last.value):
                last.value.type = last.targets[0].type
            helper.results[0], end.place = last.value, last.place
            helper.body.remove(last)


def reuse_outer_variables(entry: Function, needs_let: Callable[[Op], bool]) -> None:
    """Once declared: `let a2 = f(); a = g(a2);` is `a = f(); a = g(a);`, if Python calls both `a`."""
    for function in functions_under(entry):
        branches = (each for each in statements_in(function.body) if isinstance(each, If))
        yielded = {var for branch in branches for var in branch.yields}
        for block in blocks_in(function.body):
            sets = [each for each in block if isinstance(each, Set) and len(each.targets) == 1]
            for position, first in reversed(list(enumerate(sets))):
                name = first.targets[0].root.name
                second = next(
                    (each for each in sets[position + 1 :] if each.targets[0].root.name == name), None
                )
                if not second or second.targets[0].root in yielded or needs_let(first.value):
                    continue
                if _can_reuse(first, second, block):
                    first.targets[0].root.merged_into, first.declares = second.targets[0].root, False
                    if second.value.var and second.value.var.root is second.targets[0].root:
                        block.remove(second)


def _can_reuse(first: Set, second: Set, block: Block) -> bool:
    inner, outer = first.targets[0].root, second.targets[0].root
    start, end = block.index(first), block.index(second)
    declaring: Block = [each for each in block if isinstance(each, Set) and each.declares]
    is_declared_here = outer in assigned_in(declaring)
    if not first.declares or first.value.code == Opcode.UNSET or is_declared_here or inner.type != outer.type:
        return False
    if _uses(outer, block[start + 1 : end + 1]) or outer in assigned_in(block[start:end]):
        return False
    return not any(inner in mentioned_in(each) for each in block[end + 1 :])
