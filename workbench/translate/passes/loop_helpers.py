"""Moves a loop into a helper, so that two runs of it need its body only once."""

import copy

from workbench.translate.opcodes import Opcode
from workbench.translate.passes.dead_code import remove_dead_code
from workbench.translate.symbols import Sym
from workbench.translate.tree import NOTHING, Block, For, Function, If, Op, Set, Var, read
from workbench.translate.tree_walks import (
    accesses_in,
    assigned_in,
    blocks_in,
    callee,
    changed_by,
    functions_under,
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
    """A helper that runs `loop` of `function`. Its first parameters are the `ends` of the range."""

    def __init__(self, function: Function, loop: For, ends: list[Var], note: str) -> None:
        self.function, self.place = function, loop.place
        outside = _mentions(function.body, apart_from=[loop])
        self.carried = [var for var in outside if var in assigned_in([loop])]
        results = Set(loop.place, [], Op(Opcode.RETURN, list(map(read, self.carried)), NOTHING))
        start, stop = (end.name for end in ends)
        notes = [
            f"The caller's loop over `{loop.index.name}`, for the rounds `{start}..{stop}`.",
            note,
        ]
        if self.carried:
            updated = ", ".join(f"`{var.name}`" for var in self.carried)
            notes += ["", f"Gives back what the loop updates: {updated}."]
        self.helper = Function(_name(loop), loop.place, notes, [], [loop, results], function.cases)
        self.helper.keeps_results = True
        remove_dead_code(self.helper)
        taken = mentioned_in(loop) - changed_by(loop)
        self.fixed = [var for var in dict.fromkeys([*function.params, *outside]) if var in taken]
        self.helper.params = [*ends, *self.carried, *self.fixed]

    def run(self, ends: list[Op], generics: dict[Sym, Sym]) -> Block:
        """The call, and the assignments of what it gives back. cutile cannot assign to a tuple."""
        args = [*ends, *map(read, self.carried), *map(read, self.fixed)]
        targets = [Var(f"new_{var.name}", var.type, temporary=True) for var in self.carried]
        call = Op(Opcode.CALL, args, NOTHING, {"function": copy.deepcopy(self.helper), "generics": generics})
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


def _name(loop: For) -> str:
    """After the arrays that it reads, if they are few."""
    loads = [each for each in accesses_in([loop]) if not each.writes]
    arrays = dict.fromkeys(each.array for each in loads if each.array)
    return f"loop_over_{'_'.join(arrays)}_tiles" if 0 < len(arrays) <= 3 else f"loop_over_{loop.index.name}"


def give_guarded_runs(entry: Function) -> None:
    """Once declared: `if FLAG { let (new_a, ..) = run(a, ..); a = new_a; }` becomes an expression."""
    for block in [block for function in functions_under(entry) for block in blocks_in(function.body)]:
        for branch in [each for each in block if isinstance(each, If) and not each.otherwise]:
            # cutile gives a tuple only out of an `if` that it folds, and a proof can fix only flags for that.
            on_flags = branch.constant and all(part.kind == "bool" for part in branch.constant.walk())
            if on_flags and branch.then and isinstance(call := branch.then[0], Set) and call.targets[1:]:
                _give(branch, call, block)


def _give(branch: If, call: Set, block: Block) -> None:
    position, helper = block.index(branch), callee(call.value)
    carried = call.value.args[2 : 2 + len(call.targets)]
    declared: Block = [each for each in block[:position] if isinstance(each, Set) and each.declares]
    olds = [op.var.root for op in carried if op.var and op.var.root in assigned_in(declared)]
    rest = branch.then[1:]
    copies = all(isinstance(each, Set) and each.value.var for each in rest) and assigned_in(rest) <= set(olds)
    if helper and helper.keeps_results and copies and len(olds) == len(call.targets):
        branch.yields = tuple(Var(old.name, old.type) for old in olds)
        for old, new in zip(olds, branch.yields, strict=True):
            rename(block[position + 1 :], old, new)
        branch.then = [Set(call.place, [], Op(Opcode.RETURN, [call.value], NOTHING))]
        branch.otherwise = [Set(call.place, [], Op(Opcode.RETURN, list(map(read, olds)), NOTHING))]


def _mentions(block: Block, apart_from: Block) -> dict[Var, None]:
    """In the order in which they appear."""
    skipped, found = set(statements_in(apart_from)), list[Var]()
    for statement in (each for each in statements_in(block) if each not in skipped):
        found += [op.var for op in ops_of(statement) if op.var]
        found += statement.targets if isinstance(statement, Set) else []
        found += [statement.index] if isinstance(statement, For) else []
    return dict.fromkeys(var.root for var in found)
