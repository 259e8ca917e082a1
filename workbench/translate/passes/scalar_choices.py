"""Gives each number that an `if` on constants chooses an `if` of its own, which Rust can write as a `let`."""

from dataclasses import replace

from workbench.translate.tree import Block, Comment, Function, If, Set, Statement, Type, Var
from workbench.translate.tree_walks import (
    assigned_in,
    blocks_in,
    blocks_of,
    callee,
    functions_under,
    has_effect,
    ops_in,
    statements_in,
    targets_in,
)


def separate_choices(entry: Function) -> None:
    for block in [block for function in functions_under(entry) for block in blocks_in(function.body)]:
        # A branch that ends its block may be an `else if`, whose variables other arms set too.
        for branch in [each for each in block[:-1] if isinstance(each, If) and _only_chooses(each)]:
            at = block.index(branch)
            block[at : at + 1] = [_for_one(branch, var) for var in dict.fromkeys(targets_in([branch]))]


def _only_chooses(branch: If) -> bool:
    """Whether each way through it only sets the same numbers, from pure values that need none of them."""
    chosen = assigned_in([branch])
    if len(chosen) < 2 or any(op.reads() & chosen for op in ops_in([branch])):
        return False
    return all(map(_is_part_of_choice, statements_in([branch])))


def _is_part_of_choice(statement: Statement) -> bool:
    if isinstance(statement, If):
        return bool(statement.constant) and assigned_in(statement.then) == assigned_in(statement.otherwise)
    if not isinstance(statement, Set):
        return isinstance(statement, Comment)
    value = statement.value
    is_number = len(statement.targets) == 1 and value.type == Type(value.dtype)
    return is_number and not any(op.access or callee(op) or has_effect(op) for op in value.walk())


def _for_one(branch: If, var: Var) -> If:
    then, otherwise = (_part_for(arm, var) for arm in blocks_of(branch))
    return replace(branch, condition=branch.condition.copy(), then=then, otherwise=otherwise)


def _part_for(arm: Block, var: Var) -> Block:
    code = [each for each in arm if not isinstance(each, Comment)]
    part: Block = []
    for statement in arm:
        if isinstance(statement, Comment):
            owner = next((each for each in code if each.place.line >= statement.place.line), code[-1])
            part += [statement] * (targets_in([owner])[:1] == [var])
        elif var in assigned_in([statement]):
            part.append(_for_one(statement, var) if isinstance(statement, If) else statement)
    return part
