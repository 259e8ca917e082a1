"""Moves `total = total + term` into the arms that make `term` as a product, so that each has a `mul_add`."""

from workbench.translate.opcodes import Opcode
from workbench.translate.passes.product_uses import factors_in
from workbench.translate.tree import Block, Comment, Function, If, Set, Var
from workbench.translate.tree_walks import blocks_in, blocks_of, functions_under, mentioned_in


def move_sums_into_arms(entry: Function) -> None:
    for block in [block for function in functions_under(entry) for block in blocks_in(function.body)]:
        for statement in [each for each in block if isinstance(each, Set)]:
            if term := _term_of(statement):
                _move(statement, term, block)


def _term_of(update: Set) -> Var | None:
    value, totals = update.value, [var.root for var in update.targets]
    is_plain_sum = value.code in (Opcode.ADD, Opcode.SUB) and all(arg.var for arg in value.args)
    terms = value.reads() - set(totals)
    return terms.pop() if is_plain_sum and len(terms) == len(totals) == 1 < len(value.reads()) else None


def _move(update: Set, term: Var, block: Block) -> None:
    before, involved = block[: block.index(update)], update.value.reads()
    branch = next((each for each in reversed(before) if mentioned_in(each) & involved), None)
    if not isinstance(branch, If) or not (arms := _arms_that_end_with(term, [branch])):
        return
    notes = [each for each in before if isinstance(each, Comment) and each.place == update.place]
    arms[0] += [each for each in notes if each.text is not None]
    for arm in arms:
        arm.append(Set(update.place, list(update.targets), update.value.copy()))
    block[:] = [each for each in block if each is not update and each not in notes]


def _arms_that_end_with(product: Var, block: Block) -> list[Block]:
    """None unless all do."""
    last = next((each for each in reversed(block) if not isinstance(each, Comment)), None)
    if isinstance(last, If) and last.constant:
        then, otherwise = (_arms_that_end_with(product, arm) for arm in blocks_of(last))
        return then + otherwise if then and otherwise else []
    is_product = isinstance(last, Set) and [var.root for var in last.targets] == [product]
    return [block] if is_product and isinstance(last, Set) and factors_in(last.value) else []
