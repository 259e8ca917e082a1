"""Replaces an `if` on constants whose arms are the same by one of them.

Python often converts only where the type differs. Rust converts in both arms, since that changes nothing.
"""

from workbench.translate.tree import Block, Comment, Function, If, Op, Set
from workbench.translate.tree_walks import blocks_in, functions_under

# These do not change what an operation computes.
_NOT_COMPARED = ("var", "known", "gaps", "is_idle")


def join_equal_arms(entry: Function) -> None:
    for block in [block for function in functions_under(entry) for block in blocks_in(function.body)]:
        for branch in [each for each in block if isinstance(each, If) and each.constant]:
            then, otherwise = _outline(branch.then), _outline(branch.otherwise)
            if then and then == otherwise:
                position = block.index(branch)
                with_most_comments = max(branch.then, branch.otherwise, key=len)
                block[position : position + 1] = with_most_comments


def _outline(arm: Block) -> list[object] | None:
    """None unless it holds only assignments."""
    outline: list[object] = []
    for statement in (each for each in arm if not isinstance(each, Comment)):
        if not isinstance(statement, Set):
            return None
        outline += [[var.root for var in statement.targets], *map(summary, statement.value.walk())]
    return outline


def summary(op: Op) -> object:
    return op.code, op.type, len(op.args), op.var and op.var.root, options_of(op)


def options_of(op: Op) -> dict[str, object]:
    options = {key: repr(each) if key == "value" else each for key, each in op.options.items()}
    return {key: each for key, each in options.items() if key not in _NOT_COMPARED}
