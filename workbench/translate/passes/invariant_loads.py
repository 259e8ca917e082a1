"""Moves a load that is the same in every round to before its loop.

Python's compiler does this. The assembler moves arithmetic out of a loop, but never a load.
"""

from collections import Counter

from workbench.translate.arithmetic import spelled
from workbench.translate.builder import Findings
from workbench.translate.symbols import TRUE, Sym, all_of
from workbench.translate.tree import Block, For, Function, If, Set, Statement, Var, While
from workbench.translate.tree_walks import (
    accesses_in,
    assigned_in,
    blocks_in,
    blocks_of,
    changed_by,
    functions_under,
    has_effect,
    ops_in,
    statements_in,
    targets_in,
    through_constants,
)

_DIFFERENCE = "this load is the same in every round, so it is made before the loop, as Python's compiler does"


def hoist_loads(entry: Function, findings: Findings) -> None:
    for function in list(functions_under(entry)):
        counts = Counter(targets_in(function.body))
        for branch in filter(_reads_in_place, statements_in(function.body)):
            counts.subtract(set(targets_in(blocks_of(branch)[1])))
        set_once = {var for var, count in counts.items() if count == 1}
        for block in blocks_in(function.body):
            for loop in [each for each in block if isinstance(each, For | While)]:
                _hoist(loop, block, set_once, findings)


def _hoist(loop: For | While, block: Block, set_once: set[Var], findings: Findings) -> None:
    for moved, home, guard in _movable(loop, set_once):
        home.remove(moved)
        guarded = moved if guard == TRUE else If(moved.place, spelled(guard), [moved], [], guard)
        block.insert(block.index(loop), guarded)
        if any(accesses_in([moved])):
            findings.differences[moved.place, _DIFFERENCE] = None


def _movable(loop: For | While, set_once: set[Var]) -> list[tuple[Statement, Block, Sym]]:
    """The loads that do not depend on the round, and what they need, each with its block and its guard."""
    changing, steady = changed_by(loop), []
    for statement, home, path in through_constants(loop.body, is_whole=_reads_in_place):
        if isinstance(statement, Set) or _reads_in_place(statement):
            targets, guard = assigned_in([statement]), all_of(path)
            # Only a tile can be declared ahead of the `if` that sets it.
            can_leave = guard == TRUE or all(var.type.form == "tile" for var in targets)
            is_steady = not _reads(statement) & changing and not any(map(has_effect, ops_in([statement])))
            if can_leave and targets <= set_once and is_steady:
                steady.append((statement, home, guard))
                changing -= targets
    needed: set[Var] = set()
    moved = []
    for statement, home, guard in reversed(steady):
        if any(accesses_in([statement])) or needed & assigned_in([statement]):
            moved.append((statement, home, guard))
            needed |= _reads(statement)
    return moved[::-1]


def _reads_in_place(statement: Statement) -> bool:
    """Such an `if` is one load to Python."""
    return isinstance(statement, If) and bool(statement.constant and statement.constant.op == "in_place")


def _reads(statement: Statement) -> set[Var]:
    own = assigned_in([statement]) if isinstance(statement, If) else set()
    return {op.var.root for op in ops_in([statement]) if op.var} - own
