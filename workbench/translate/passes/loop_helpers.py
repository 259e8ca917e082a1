"""Moves a loop into a helper, so that two runs of it need its body only once."""

import copy

from workbench.translate.opcodes import Opcode
from workbench.translate.passes.dead_code import remove_dead_code
from workbench.translate.tree import NOTHING, Block, For, Function, Op, Set, Var, read
from workbench.translate.tree_walks import (
    assigned_in,
    changed_by,
    mentioned_in,
    ops_in,
    ops_of,
    rename,
    statements_in,
)

# Below this many operations, the helper's signature and calls are longer than a second body.
_LONG_BODY = 60
_PASSABLE = ("tile", "token", "array", "list", "output")


def is_worth_a_helper(loop: For) -> bool:
    taken = {op.var.root for op in ops_in(loop.body) if op.var} - changed_by(loop)
    return len(list(ops_in(loop.body))) >= _LONG_BODY and all(var.type.form in _PASSABLE for var in taken)


class LoopHelper:
    """A helper that runs `loop` of `function`. Its first parameters are `leading`, which the loop reads."""

    def __init__(self, function: Function, loop: For, leading: list[Var]) -> None:
        self.function, self.place = function, loop.place
        outside = _mentions(function.body, apart_from=[loop])
        self.carried = [var for var in outside if var in assigned_in([loop])]
        results = Set(loop.place, [], Op(Opcode.RETURN, list(map(read, self.carried)), NOTHING))
        name = f"loop_over_{loop.index.name}"
        self.helper = Function(name, loop.place, [], [], [loop, results], function.cases, keeps_results=True)
        remove_dead_code(self.helper)
        taken = mentioned_in(loop) - changed_by(loop)
        self.fixed = [var for var in dict.fromkeys([*function.params, *outside]) if var in taken]
        self.helper.params = [*leading, *self.carried, *self.fixed]

    def run(self, leading: list[Op]) -> Block:
        """The call, and the assignments of what it gives back. cutile cannot assign to a tuple."""
        args = [*leading, *map(read, self.carried), *map(read, self.fixed)]
        targets = [Var(f"new_{var.name}", var.type, temporary=True) for var in self.carried]
        call = Op(Opcode.CALL, args, NOTHING, {"function": copy.deepcopy(self.helper)})
        pairs = zip(self.carried, targets, strict=True)
        return [Set(self.place, targets, call), *(Set(self.place, [var], read(new)) for var, new in pairs)]

    def bind_anew(self, block: Block, run: Block) -> None:
        """Where nothing outside `block` sees a carried variable, the `run` in it declares a new one."""
        call, *assignments = run
        assert isinstance(call, Set)
        outside = _mentions(self.function.body, apart_from=block)
        for position, assignment in enumerate(assignments):
            assert isinstance(assignment, Set)
            if (old := assignment.targets[0].root) not in outside:
                call.targets[position] = new = Var(old.name, old.type, escapes=True)
                rename(block[block.index(assignment) + 1 :], old, new)
                block.remove(assignment)


def _mentions(block: Block, apart_from: Block) -> dict[Var, None]:
    """In the order in which they appear."""
    skipped, found = set(statements_in(apart_from)), list[Var]()
    for statement in (each for each in statements_in(block) if each not in skipped):
        found += [op.var for op in ops_of(statement) if op.var]
        found += statement.targets if isinstance(statement, Set) else []
        found += [statement.index] if isinstance(statement, For) else []
    return dict.fromkeys(var.root for var in found)
