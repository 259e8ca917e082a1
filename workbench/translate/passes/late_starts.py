"""Moves what the translator sets for itself, tokens and flags, down to where it is needed."""

from itertools import takewhile

from workbench.translate.opcodes import Opcode
from workbench.translate.tree import TOKEN, Block, Function, Set
from workbench.translate.tree_walks import (
    ahead_of,
    assigned_in,
    blocks_in,
    functions_under,
    mentioned_in,
)


def start_late(entry: Function) -> None:
    for block in [block for function in functions_under(entry) for block in blocks_in(function.body)]:
        for made in [each for each in block if isinstance(each, Set) and _is_own(each)]:
            _sink(made, block)


def _is_own(statement: Set) -> bool:
    value = statement.value
    if value.type == TOKEN:
        return value.code in (Opcode.NEW_TOKEN, Opcode.JOIN, Opcode.TOKEN_OF, Opcode.VAR)
    return value.code == Opcode.LITERAL and statement.targets[0].is_invented


def _sink(made: Set, block: Block) -> None:
    """To just above its first user, and at least out of the middle of a Python line."""
    start, target, sources = block.index(made), made.targets[0].root, made.value.reads()
    later = block[start + 1 :]
    user = next((each for each in later if target in mentioned_in(each)), None)
    ahead = later[: later.index(user)] if user else takewhile(lambda each: each.place == made.place, later)
    passed = list(takewhile(lambda each: not sources & assigned_in([each]), ahead))
    count = ahead_of(passed, len(passed))
    block[start : start + count + 1] = [*passed[:count], made]
    made.place = user.place if user else made.place
