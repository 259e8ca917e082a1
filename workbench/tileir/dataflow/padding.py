"""Finds padding that cannot reach memory, since every store that it flows into masks the same lanes."""

from collections.abc import Sequence

from workbench.tileir.dataflow.terms import Term, TermUse
from workbench.tileir.validation import ELEMENTWISE

# The operands of an access through pointers are the memory, then the others by the names of their roles.
_MEMORY, _MASK, _PADDING, _VALUE = 0, 1, 2, 3


def forget_dropped_padding(terms: Sequence[Term]) -> bool:
    """Takes such padding out of its loads, and says whether there was any. Terms follow their operands."""
    # For each term, the loads whose padding it may hold, each with the mask that is true where it does not.
    holds: dict[Term, set[tuple[Term, TermUse]]] = {}
    exposed: set[Term] = set()
    for term in terms:
        name, own = term.label.name, set()
        for position, operand in enumerate(term.operands):
            for load, mask in holds[operand.term]:
                lying = mask.moved(operand.axes)
                if (name == "select" or name in ELEMENTWISE) and term.label.element != "memory":
                    own.add((load, lying))
                elif (name, position) != ("store_ptr_tko", _VALUE) or lying != term.operands[_MASK]:
                    exposed.add(load)
        holds[term] = {(term, term.operands[_MASK])} if name == "load_ptr_tko" else own
    exposed |= {load for term in terms if term.following for load, _ in holds[term.following.term]}
    dropped = [term for term in terms if term.label.name == "load_ptr_tko" and term not in exposed]
    for load in dropped:
        load.operands = (*load.operands[:_PADDING], load.operands[_MEMORY], *load.operands[_PADDING + 1 :])
    return bool(dropped)
