"""Gives each number that an `if` on constants chooses an `if` of its own, which Rust can write as a `let`."""

from dataclasses import replace

from workbench.translate.tree import Block, Comment, Function, If, Set, Type, Var
from workbench.translate.tree_walks import blocks_in, callee, functions_under, has_effect


def separate_choices(entry: Function) -> None:
    for block in [block for function in functions_under(entry) for block in blocks_in(function.body)]:
        # A branch that ends its block may be an `else if`, whose variables other arms set too.
        for branch in [each for each in block[:-1] if isinstance(each, If) and each.constant]:
            then, otherwise = _by_variable(branch.then), _by_variable(branch.otherwise)
            if len(then) > 1 and then.keys() == otherwise.keys() and not branch.condition.reads() & set(then):
                at = block.index(branch)
                block[at : at + 1] = [
                    replace(
                        branch, condition=branch.condition.copy(), then=then[var], otherwise=otherwise[var]
                    )
                    for var in then
                ]


def _by_variable(arm: Block) -> dict[Var, Block]:
    """Empty unless the arm only sets numbers, once each, from pure values that need none of them."""
    sets = [each for each in arm if isinstance(each, Set) and _is_pure_number(each)]
    targets = {each.targets[0].root for each in sets}
    if not sets or len(targets) != sum(not isinstance(each, Comment) for each in arm):
        return {}
    if any(each.value.reads() & targets for each in sets):
        return {}
    parts: dict[Var, Block] = {each.targets[0].root: [] for each in sets}
    for statement in arm:
        owner = next((each for each in sets if each.place.line >= statement.place.line), sets[-1])
        parts[(statement if isinstance(statement, Set) else owner).targets[0].root].append(statement)
    return parts


def _is_pure_number(statement: Set) -> bool:
    value = statement.value
    is_number = len(statement.targets) == 1 and value.type == Type(value.dtype)
    return is_number and not any(op.access or callee(op) or has_effect(op) for op in value.walk())
