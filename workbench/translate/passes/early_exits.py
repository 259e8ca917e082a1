"""Turns the flag that stands for one `return` or `continue` under nested `if`s into a plain condition.

`running = true; if a { x; if b { y; running = false } } if running { z }` becomes
`let skip = if a { x; b } else { false }; if skip { y } else { z }`.
"""

from collections.abc import Iterator

from workbench.translate.arithmetic import inverted
from workbench.translate.conversions import literal
from workbench.translate.evaluate.jumps import RUNNING, is_jump_flag
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.workarounds import CUTILE
from workbench.translate.symbols import BOOL, all_of
from workbench.translate.tree import Block, Comment, Function, If, Set, Statement, Type, Var, read
from workbench.translate.tree_walks import (
    ahead_of,
    assigned_in,
    blocks_in,
    functions_under,
    mentioned_in,
    ops_in,
    targets_in,
)

_OF_RETURN = f" `{{}}` stands for a `return`, which {CUTILE} refuses inside an `if`."
_OF_CONTINUE = f" `{{}}` stands for a `continue`, which {CUTILE} can give the wrong variables inside an `if`."


def name_exits(entry: Function) -> None:
    for function in list(functions_under(entry)):
        for block in blocks_in(function.body):
            for start in [each for each in block if isinstance(each, Set) and _sets_flag(each, True)]:
                flag = start.targets[0].root
                reads = sum(op.var.root is flag for op in ops_in(function.body) if op.var)
                if reads == 1 and targets_in(function.body).count(flag) == 2:
                    _replace_flag(start, block)


def _sets_flag(statement: Statement, value: bool) -> bool:
    if not isinstance(statement, Set) or statement.value.code != Opcode.LITERAL or not statement.targets:
        return False
    var = statement.targets[0].root
    return var.is_invented and is_jump_flag(f"${var.name}") and statement.value.options["value"] is value


def _replace_flag(start: Set, block: Block) -> None:
    flag = start.targets[0].root
    users = [each for each in block[block.index(start) + 1 :] if flag in mentioned_in(each)]
    if len(users) != 2 or not isinstance(first := users[0], If) or not isinstance(rest := users[1], If):
        return
    *outer, last = nest = list(_nest(first, flag))
    leaving = [each for each in last.then if _sets_flag(each, False) and flag in assigned_in([each])]
    if not (outer and leaving and rest.condition.var) or any(each.otherwise for each in (*nest, rest)):
        return
    between = block[block.index(first) + 1 : block.index(rest)]
    steps = [each for each in last.then if each not in leaving]
    local = assigned_in([each for branch in outer for each in branch.then[:-1]])
    if any(local & mentioned_in(each) for each in steps) or not all(
        _can_pass(each, steps) for each in between
    ):
        return

    has_steps = any(not isinstance(each, Comment) for each in steps)
    choice = Var("skip" if has_steps else "proceed", Type(BOOL), escapes=True)
    outer[-1].then[-1] = Set(last.place, [choice], last.condition if has_steps else inverted(last.condition))
    for branch in outer:
        branch.otherwise = [Set(branch.place, [choice], literal(not has_steps, BOOL))]
    rest.condition = read(choice)
    # The comments above the Python's next line go with that line.
    notes: Block = [each for each in between if isinstance(each, Comment) and each.text is not None]
    block[:] = [each for each in block if each is not start and each not in notes]
    rest.then[:0] = notes
    if has_steps:
        rest.then, rest.otherwise, rest.place = steps, rest.then, last.place
        rest.only_if = all_of([each.constant for each in nest if each.constant])
    else:
        outer[-1].then[-1:-1] = steps
    why = _OF_RETURN if f"${flag.name}" == RUNNING else _OF_CONTINUE
    block.insert(ahead_of(block, block.index(first)), Comment(first.place, why.format(choice.name)))


def _nest(branch: If, flag: Var) -> Iterator[If]:
    """The branch, and each that ends the one before it and sets the flag."""
    yield branch
    if branch.then and isinstance(inner := branch.then[-1], If) and flag in assigned_in([inner]):
        yield from _nest(inner, flag)


def _can_pass(statement: Statement, steps: Block) -> bool:
    if isinstance(statement, Set) and statement.value.code == Opcode.NEW_TOKEN:
        return not any(mentioned_in(statement) & mentioned_in(each) for each in steps)
    return isinstance(statement, Comment)
