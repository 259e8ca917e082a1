"""Loops whose turns are counted at run time. What a turn leaves different becomes a `let mut`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NoReturn

from workbench.translate.operators import kinds
from workbench.translate.operators.branches import Slot, attempt
from workbench.translate.operators.builder import CACHES, Builder, Heap
from workbench.translate.operators.conversions import loaded, type_of
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.tree import Block, Expression, Statement, Var, code, literal, tuple_of
from workbench.translate.operators.values import ITEMS, MISSING, NOTHING, Dyn, Items, Unusable, Value


@dataclass
class Loop:
    """A loop being translated. `ends` has the block and the heap at each place where a turn ends."""

    b: Builder
    ends: list[tuple[Statement, Heap]] = field(default_factory=list)

    def end_turn(self) -> Value:
        # It gets its assignments once the carried variables are known.
        self.ends.append((self.b.emit(Statement("change", self.b.place, literal("()"))), self.b.snapshot()))
        return NOTHING

    def jump(self, keyword: str) -> NoReturn:
        self.end_turn()
        self.b.leave(replace(literal(keyword), tag=keyword))


def loop(b: Builder, head: Expression | None, binder: Var | None, turn: Callable[[Loop], object]) -> None:
    """`for binder in head`, or `loop`. The turn is translated again until the carried types are settled."""
    b.heap[CACHES] = {}
    before, place = b.snapshot(), b.place
    carried: dict[Slot, Type] = {}
    while True:
        b.heap, start, body, this = {n: dict(slots) for n, slots in before.items()}, Block(), Block(), Loop(b)
        with b.inside(start):
            variables = {slot: _carry(b, slot, type) for slot, type in carried.items()}
        at_start = b.snapshot()
        attempt(b, body, lambda this=this: (turn(this), this.end_turn())[1])  # type: ignore[misc]
        wider = _changed(b, at_start, this.ends, carried)
        if wider == carried:
            break
        carried = wider
    for changes, heap in this.ends:
        altered = {
            slot: var
            for slot, var in variables.items()
            if heap[slot[0]][slot[1]] != at_start[slot[0]][slot[1]]
        }
        news = [b.give(b.freeze(heap[number][key], heap), var.type) for (number, key), var in altered.items()]
        if news:
            targets: list[Expression] = [*altered.values()]
            left, right = (each[0] if len(news) == 1 else tuple_of(each) for each in (targets, news))
            changes.head, changes.alters = code("{} = {}", left, right, tag="="), [*altered.values()]
    b.block.statements += start.statements
    b.emit(Statement("for" if head else "loop", place, head or literal("true"), blocks=[body], binder=binder))
    b.heap = at_start
    for _, heap in this.ends:
        for number, slots in at_start.items():
            for key in heap[number].keys() - slots.keys():
                refusal = b.error(f"a use of `{key}` after the loop that alone sets it")
                slots[key] = Unusable(refusal, site=b.general[-1] if b.general else None)


def _carry(b: Builder, slot: Slot, type: Type) -> Var:
    number, key = slot
    made = b.let(
        type, b.owned_as(b.heap[number][key], type), key if isinstance(key, str) and key[0] != "$" else ""
    )
    assert isinstance(made.code, Var)
    b.heap[number][key] = loaded(made)
    return made.code


def _changed(
    b: Builder, start: Heap, ends: list[tuple[Statement, Heap]], known: dict[Slot, Type]
) -> dict[Slot, Type]:
    carried = dict(known)
    for _, heap in ends:
        for number, slots in start.items():
            for key, old in slots.items():
                new = heap[number].get(key, MISSING)
                if new == old or old == MISSING or isinstance(old, Unusable):
                    continue
                first, last = b.freeze(old, start), b.freeze(new, heap)
                if key == ITEMS and isinstance(old, Items):
                    b.grow_list(b.sites[number], first, last)
                type = kinds.join_all(
                    [carried.get((number, key), kinds.NEVER), type_of(first), type_of(last)]
                )
                if type is None or (isinstance(old, Dyn) and type.has("undecided")):
                    b.need_constant(f"`{key}`, which changes its kind from one turn of this loop to the next")
                carried[number, key] = type
    return carried
