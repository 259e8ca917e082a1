"""Puts a statement that was split on a condition into the `if` on that condition beside it."""

from copy import copy

from workbench.translate.symbols import negate
from workbench.translate.tree import Block, Comment, Function, If, Statement
from workbench.translate.tree_walks import blocks_of, functions_under


def join_split_statements(entry: Function) -> None:
    for function in list(functions_under(entry)):
        _join_in(function.body)


def _join_in(block: Block) -> None:
    result: Block = []
    for statement in block:
        start = max((at + 1 for at, each in enumerate(result) if not isinstance(each, Comment)), default=0)
        if start and _absorbs(result[start - 1], result[start:], statement):
            del result[start:]
        else:
            result.append(statement)
    block[:] = result
    for inner in (inner for statement in block for inner in blocks_of(statement)):
        _join_in(inner)


def _absorbs(first: Statement, comments: Block, second: Statement) -> bool:
    if not (isinstance(first, If) and isinstance(second, If) and first.constant):
        return False
    if not (first.is_split or second.is_split) or second.constant not in (
        first.constant,
        negate(first.constant),
    ):
        return False
    arms = blocks_of(second) if second.constant == first.constant else blocks_of(second)[::-1]
    for own, added in zip(blocks_of(first), arms, strict=True):
        own += [*map(copy, comments), *added] if added else []
    first.is_split = True
    return True
