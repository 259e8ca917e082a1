"""Folds temporaries into their uses, so that one Python statement becomes one Rust statement."""

from collections import Counter

from workbench.translate.opcodes import Opcode
from workbench.translate.tree import NOTHING, Block, Comment, Function, Op, Set, Statement, Var, While
from workbench.translate.tree_walks import (
    accesses_in,
    assigned_in,
    blocks_in,
    callee,
    functions_under,
    has_effect,
    is_plain_addition,
    operands_of,
    ops_in,
    ops_of,
    targets_in,
)


def fold_temporaries(entry: Function) -> None:
    for function in list(functions_under(entry)):
        uses = Counter(op.var.root for op in ops_in(function.body) if op.var)
        sets = Counter(targets_in(function.body))
        for block in blocks_in(function.body):
            _fold_block(block, uses, sets)


def _fold_block(block: Block, uses: Counter[Var], sets: Counter[Var]) -> None:
    for position in reversed(range(len(block))):
        statement = block[position]
        if not isinstance(statement, Set):
            continue
        single = [var.root for var in statement.targets if var.root.temporary and uses[var.root] == 1]
        can_move = len(single) == len(statement.targets) == 1 and sets[single[0]] == 1
        if can_move and _move_into_use(block, position, single[0]):
            del block[position]
        else:
            for var in single:
                _take_name(block, position, var, uses, sets)
    block[:] = [each for each in block if not (isinstance(each, Set) and _is_idle(each))]
    _name_merged(block, uses, sets)


def _is_idle(copy: Set) -> bool:
    return bool(copy.targets and copy.value.var and copy.targets[0].root is copy.value.var.root)


def _user(block: Block, position: int, var: Var) -> tuple[int, Op] | None:
    for later in range(position + 1, len(block)):
        for op in ops_of(block[later]):
            if op.var and op.var.root is var:
                return later, op
    return None


def _move_into_use(block: Block, position: int, var: Var) -> bool:
    definition = block[position]
    found = _user(block, position, var)
    if not found or not isinstance(definition, Set) or var.type.form in ("tensor", "view"):
        return False
    later, use = found
    value, user, between = definition.value, block[later], block[position + 1 : later]
    if isinstance(user, While) or value.reads() & assigned_in(between):
        return False
    if any(op.code == Opcode.TOKEN_OF and op.args[0] is use for op in ops_of(user)):
        return False
    # cutile's own atomics take the lanes twice: for their pointers, and for their mask.
    atomics = (op for op in ops_of(user) if op.code == Opcode.ATOMIC and op.args[0] is use)
    if not all(map(is_plain_addition, atomics)):
        return False
    # An output that is lent to one call cannot be lent again among its arguments.
    outputs = {each for each in value.reads() if each.type.form == "output"}
    if any(outputs & operand.reads() for operand in operands_of(user)):
        return False
    # With no token to hold it, a load could pass a store to its output.
    if outputs and any(access.writes for access in accesses_in(between)):
        return False
    is_whole = isinstance(user, Set) and user.value is use
    if any(map(has_effect, value.walk())) and not (
        is_whole and all(isinstance(each, Comment) for each in between)
    ):
        return False
    if value.type == NOTHING and callee(value):
        value.type = var.type
    use.become(value)
    return True


def _take_name(block: Block, position: int, var: Var, uses: Counter[Var], sets: Counter[Var]) -> None:
    """`let (t, u) = f(); let a = t;` is `let (a, u) = f();`."""
    found = _user(block, position, var)
    if found and isinstance(user := block[found[0]], Set) and user.value is found[1] and user.targets:
        target = user.targets[0].root
        if sets[target] == 1 and _can_set(block[position], target, block, uses):
            var.merged_into = target


def _can_set(statement: Statement, target: Var, block: Block, uses: Counter[Var]) -> bool:
    """cutile cannot assign to a tuple, so a variable in one must not outlive its block."""
    if not isinstance(statement, Set) or len(statement.targets) == 1:
        return True
    return sum(op.var.root is target for op in ops_in(block) if op.var) == uses[target]


def _name_merged(block: Block, uses: Counter[Var], sets: Counter[Var]) -> None:
    """The result of a conditional expression takes the name of the variable that it is copied to."""
    for position in reversed(range(1, len(block))):
        copy = block[position]
        if not isinstance(copy, Set) or not copy.value.var or not copy.targets:
            continue
        source, target = copy.value.var.root, copy.targets[0].root
        if (
            source.temporary
            and uses[source] == 1
            and sets[target] == 1
            and source in assigned_in([block[position - 1]])
            and _can_set(block[position - 1], target, block, uses)
        ):
            source.merged_into = target
            sets[target] = sets[source]
            del block[position]
