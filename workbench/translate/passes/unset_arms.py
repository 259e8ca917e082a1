"""A variable that some arms of an `if` leave unset. Python never reads it then, but Rust wants a value."""

from workbench.translate.conversions import broadcast, literal
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.equal_arms import summary
from workbench.translate.tree import Block, Comment, If, Op, Set, Type, Var, read
from workbench.translate.tree_walks import blocks_of, has_effect, mentioned_in, targets_in

_FILLED = (Opcode.LITERAL, Opcode.NAMED, Opcode.BROADCAST)


def placeholder(type: Type) -> Op:
    zeros = broadcast(literal(0, type.dtype), type.shape)
    return Op(Opcode.SUMMAND, [zeros], type) if type.form == "summand" else zeros


def set_ahead(branch: If, unset: list[Var]) -> Block:
    """What replaces the branch, if some of these variables can as well get their value without it."""
    ahead = _shared_value(branch, unset) or [
        each
        for each in (*branch.then, *branch.otherwise)
        if isinstance(each, Set) and each.targets and (var := each.targets[0].root) in unset
        if targets_in([branch]).count(var) == 1 and all(op.code in _FILLED for op in each.value.walk())
    ]
    if not ahead:
        return []
    for arm in blocks_of(branch):
        arm[:] = [each for each in arm if each not in ahead]
    left = [*branch.then, *branch.otherwise]
    return [*left, *ahead] if all(isinstance(each, Comment) for each in left) else [*ahead, branch]


def _shared_value(branch: If, unset: list[Var]) -> list[Set]:
    """One arm sets a variable to a value, and the other sets another to a conversion of that value."""
    code = [[each for each in arm if not isinstance(each, Comment)] for arm in blocks_of(branch)]
    sets = [arm[0] for arm in code if len(arm) == 1 and isinstance(arm[0], Set) and len(arm[0].targets) == 1]
    if not branch.constant or len(sets) != 2 or len(unset) != 2:
        return []
    for plain, converted in (sets, sets[::-1]):
        value = converted.value
        is_converted = value.code == Opcode.CAST and not any(map(has_effect, value.walk()))
        if is_converted and [*map(summary, value.args[0].walk())] == [*map(summary, plain.value.walk())]:
            value.args[0] = read(plain.targets[0])
            return [plain, converted]
    return []


def can_complete(block: Block, var: Var) -> bool:
    """Whether each way through the block sets the variable before it reads it, or does neither."""
    first = next((each for each in block if var in mentioned_in(each)), None)
    if isinstance(first, If):
        return var not in first.condition.reads() and all(can_complete(arm, var) for arm in blocks_of(first))
    return first is None or (isinstance(first, Set) and var not in first.value.reads())


def complete(branch: If, var: Var) -> None:
    """Afterwards each way through the branch sets the variable."""
    for arm in blocks_of(branch):
        first = next((each for each in arm if var in mentioned_in(each)), None)
        if isinstance(first, If):
            complete(first, var)
        elif first is None:
            note = Comment(branch.place, " never read", is_trailing=True)
            arm += [note, Set(branch.place, [var], placeholder(var.type))]
