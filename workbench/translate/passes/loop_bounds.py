"""Hides the constant ends of a loop whose index leads both to a load and to a store.

cutile promises the assembler bounds on such an index, which Python does not. The assembler starts loads many
rounds early. It works out a plain index again for the store, but keeps a promised one in registers.
"""

from workbench.translate.opcodes import CONSTANTS, Opcode
from workbench.translate.tree import For, Function, Op, Set
from workbench.translate.tree_walks import accesses_in, assigned_in, functions_under, statements_in


def hide_bounds(entry: Function) -> None:
    """For a literal entry. A safe one limits the index, and keeps that instead."""
    for function in functions_under(entry):
        for loop in (each for each in statements_in(function.body) if isinstance(each, For)):
            if _loads_and_stores_by_index(loop):
                loop.start, loop.stop = _hidden(loop.start), _hidden(loop.stop)


def _hidden(bound: Op) -> Op:
    return Op(Opcode.LOOP_END, [bound], bound.type) if bound.code in CONSTANTS else bound


def _loads_and_stores_by_index(loop: For) -> bool:
    indices, kinds = {loop.index}, set[bool]()
    for statement in statements_in(loop.body):
        if isinstance(statement, Set) and statement.value.reads() & indices:
            accesses = list(accesses_in([statement]))
            kinds |= {access.writes for access in accesses}
            if not accesses:
                indices |= assigned_in([statement])
    return len(kinds) == 2
