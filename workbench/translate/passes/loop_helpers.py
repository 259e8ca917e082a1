"""Moves a loop into a helper, so that two runs of it need its body only once."""

import copy

from workbench.translate.opcodes import CONSTANTS, Opcode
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
_CHEAP = (*CONSTANTS, Opcode.IOTA, Opcode.EXTENT, Opcode.RESHAPE)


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
        name, purpose = _described(loop, self.carried)
        rounds = f"Runs once for each `{loop.index.name}` in `{ends[0].name}..{ends[1].name}`."
        notes = [purpose, "", rounds, note]
        self.helper = Function(name, loop.place, notes, [], [loop, results], function.cases)
        self.helper.keeps_results = True
        remove_dead_code(self.helper)
        taken = mentioned_in(loop) - changed_by(loop)
        self.fixed = [var for var in dict.fromkeys([*function.params, *outside]) if var in taken]
        for var in list(self.fixed):
            if recipe := self._recipe(var):
                self.fixed.remove(var)
                self.helper.body.insert(-2, Set(loop.place, [var], recipe))
        self.helper.params = [*ends, *self.carried, *self.fixed]

    def _recipe(self, var: Var) -> Op | None:
        """How the helper can make `var` itself, if that takes only constants and the shapes of its arrays."""
        sets = [each for each in statements_in(self.function.body) if isinstance(each, Set)]
        sets = [each for each in sets if var in assigned_in([each])]
        if len(sets) != 1 or var.escapes or var in self.function.params:
            return None
        value = sets[0].value.copy()
        for op in list(value.walk()):
            if op.var and op.var.type.form == "array" and op.var.root in self.function.params:
                if op.var.root not in self.fixed or op.var.root in assigned_in(self.function.body):
                    return None
            elif op.var and (part := self._recipe(op.var.root)):
                op.become(part)
            elif op.code not in _CHEAP:
                return None
        return value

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


def _described(loop: For, carried: list[Var]) -> tuple[str, str]:
    """A name, and a sentence that say what it does with the arrays that it reads."""
    loads = [each for each in accesses_in([loop]) if not each.writes]
    arrays = list(dict.fromkeys(each.array for each in loads if each.array))
    subject = "_".join(arrays) if 0 < len(arrays) <= 3 else loop.index.name
    tiles = f" with tiles of {_listed(arrays)}" if arrays else ""
    if not carried:
        return f"loop_over_{subject}", f"A loop{tiles}."
    update = f"the running {_listed([var.name for var in carried])}{tiles}."
    if _is_online_softmax(loop, carried):
        return f"online_softmax_over_{subject}", f"Online softmax: updates {update}"
    return f"accumulate_over_{subject}", f"Updates {update}"


def _listed(names: list[str]) -> str:
    *others, last = (f"`{name.lower()}`" for name in names)
    return f"{', '.join(others)} and {last}" if others else last


def _is_online_softmax(loop: For, carried: list[Var]) -> bool:
    """Whether it takes `exp(peak - new_peak)`, where `new_peak` is a maximum with the carried `peak`."""
    values = {var.root: each.value for each in loop.body if isinstance(each, Set) for var in each.targets}

    def behind(op: Op) -> Op:
        return values.get(op.var.root, op) if op.var else op

    powers = (behind(op.args[0]) for op in ops_in(loop.body) if op.code in (Opcode.EXP, Opcode.EXP2))
    for peak, new_peak in (op.args for op in powers if op.code == Opcode.SUB):
        if peak.var and peak.var.root in carried and behind(new_peak).code == Opcode.MAX:
            return peak.var.root in behind(new_peak).reads()
    return False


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
