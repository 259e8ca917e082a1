"""Moves a load that is the same in every round to before its loop.

Python's compiler does this. The assembler moves arithmetic out of a loop, but never a load.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from workbench.translate.builder import Findings
from workbench.translate.passes.guards import spelled
from workbench.translate.symbols import TRUE, Sym, all_of, negate
from workbench.translate.tree import Block, For, Function, If, Set, Var, While
from workbench.translate.tree_walks import (
    accesses_in,
    assigned_in,
    blocks_of,
    functions_under,
    has_effect,
    statements_in,
    targets_in,
)

_DIFFERENCE = "this load is the same in every round, so it is made before the loop, as Python's compiler does"


@dataclass(frozen=True, eq=False)
class _LoopStatement:
    """A statement that every round runs, if the constants meet `guard`."""

    statement: Set
    block: Block
    guard: Sym


def hoist_loads(entry: Function, findings: Findings) -> None:
    for function in list(functions_under(entry)):
        counts = Counter(targets_in(function.body))
        _hoist_in(function.body, {var for var, count in counts.items() if count == 1}, findings)


def _hoist_in(block: Block, set_once: set[Var], findings: Findings) -> None:
    for statement in list(block):
        for inner in blocks_of(statement):
            _hoist_in(inner, set_once, findings)
        if isinstance(statement, For | While):
            for member in _movable(statement, set_once):
                moved, guard = member.statement, member.guard
                member.block.remove(moved)
                guarded = moved if guard == TRUE else If(moved.place, spelled(guard), [moved], [], guard)
                block.insert(block.index(statement), guarded)
                if any(accesses_in([moved])):
                    findings.differences[moved.place, _DIFFERENCE] = None


def _members(block: Block, path: list[Sym]) -> Iterator[_LoopStatement]:
    for statement in block:
        if isinstance(statement, Set):
            yield _LoopStatement(statement, block, all_of(path))
        elif isinstance(statement, If) and statement.constant:
            yield from _members(statement.then, [*path, statement.constant])
            yield from _members(statement.otherwise, [*path, negate(statement.constant)])


def _movable(loop: For | While, set_once: set[Var]) -> list[_LoopStatement]:
    """The loads that do not depend on the round, with what they need."""
    changing = assigned_in([loop]) | {each.index for each in statements_in([loop]) if isinstance(each, For)}
    steady = []
    for member in _members(loop.body, []):
        value, targets = member.statement.value, {var.root for var in member.statement.targets}
        # Only a tile can be declared ahead of the `if` that sets it.
        can_leave = member.guard == TRUE or all(var.type.form == "tile" for var in targets)
        if can_leave and targets <= set_once and not value.reads() & changing and not has_effect(value):
            steady.append(member)
            changing -= targets
    needed: set[Var] = set()
    moved: list[_LoopStatement] = []
    for member in reversed(steady):
        if any(accesses_in([member.statement])) or needed & assigned_in([member.statement]):
            moved.insert(0, member)
            needed |= member.statement.value.reads()
    return moved
