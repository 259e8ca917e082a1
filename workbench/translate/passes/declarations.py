"""Decides where each variable is declared, and gives a `let` to what the tile compiler types only there."""

from collections.abc import Callable, Iterator

from workbench.base.errors import Place
from workbench.translate.opcodes import CONSTANTS, INDICES, LOGICAL, Opcode
from workbench.translate.symbols import I32, ZERO, Sym
from workbench.translate.tree import (
    NOTHING,
    Block,
    Comment,
    For,
    Function,
    If,
    Op,
    Set,
    Statement,
    Var,
    While,
    move_out,
    read,
)
from workbench.translate.tree_walks import (
    ahead_of,
    assigned_in,
    blocks_of,
    functions_under,
    insert_before,
    mentioned_in,
    operands_of,
    rename,
    targets_in,
)

_NAMES = {
    **{Opcode.IOTA: "indices", Opcode.PERMUTE: "permuted", Opcode.EXTRACT: "part"},
    **{Opcode.CAT: "joined", Opcode.JOIN: "ready", Opcode.ATOMIC: "updated", Opcode.HOW: "how"},
    **{Opcode.NEW_TOKEN: "ready", Opcode.TOKEN_OF: "ready", Opcode.CUMSUM: "running_sums"},
    **{
        Opcode.NUM_TILES: "tile_count",
        Opcode.LOAD: "loaded",
        Opcode.RAW_LOAD: "loaded",
        Opcode.MMA: "product",
    },
}
_ON_FLAGS = (*CONSTANTS, *LOGICAL, Opcode.INVERT, Opcode.EQ, Opcode.NE)


def hoist(entry: Function, needs_let: Callable[[Op], bool]) -> None:
    def lifted(op: Op, place: Place, is_declared: bool = False) -> Iterator[Set]:
        for arg in op.args:
            yield from lifted(arg, place)
        for each in [*_untyped_operands(op), *([op] if not is_declared and needs_let(op) else [])]:
            yield move_out(each, _NAMES.get(each.code, "value"), place)

    def lets(statement: Statement) -> Block:
        is_declared = isinstance(statement, Set) and not any(var.root.escapes for var in statement.targets)
        return [let for op in operands_of(statement) for let in lifted(op, statement.place, is_declared)]

    insert_before(entry, lets)


def _untyped_operands(op: Op) -> list[Op]:
    """The tile compiler infers nothing inside a call on a tensor that the kernel made."""
    if not any(arg.type.form in ("tensor", "view") for arg in op.args):
        return []
    parts = [part for arg in op.args for part in (arg.args if arg.code in INDICES else [arg])]
    return [part for part in parts if _is_computed(part)]


def _is_computed(op: Op) -> bool:
    if op.code == Opcode.HOW:
        return op.options["sym"] != ZERO or any(flag.options.get("value") is not True for flag in op.args)
    return op.type.form in ("tile", "token") and not _is_name_or_number(op)


def _is_name_or_number(op: Op) -> bool:
    return op.code == Opcode.VAR or (op.code in CONSTANTS and op.dtype == I32)


def declare(entry: Function) -> None:
    for function in list(functions_under(entry)):
        _declare_in(function.body, {param.root for param in function.params}, set())


def _declare_in(block: Block, declared: set[Var], outlive: set[Var]) -> None:
    """Each variable goes in the innermost block that holds all its mentions."""
    mentions = [mentioned_in(statement) for statement in block]
    declared = set(declared)
    result: Block = []
    for position, statement in enumerate(block):
        later = outlive.union(*mentions[position + 1 :])
        if isinstance(statement, Set):
            statement.declares = any(var.root not in declared for var in statement.targets)
            declared |= {var.root for var in statement.targets}
        elif not isinstance(statement, Comment):
            assigned = dict.fromkeys(targets_in([statement]))
            needed = [var for var in assigned if var in later and var not in declared]
            if isinstance(statement, If) and len(needed) == 1 and _ends_by_setting(statement, needed[0]):
                statement.yields = tuple(needed)
            elif isinstance(statement, If) and needed and _can_give(statement, needed):
                _give(statement, needed)
            else:
                unset = [Set(statement.place, [var], Op(Opcode.UNSET, [], var.type), True) for var in needed]
                at = ahead_of(result, len(result))
                result[at:at] = unset
            declared |= set(needed)
            _declare_inside(statement, declared)
        result.append(statement)
    block[:] = result


def _declare_inside(statement: If | For | While, declared: set[Var]) -> None:
    if isinstance(statement, If):
        for arm in blocks_of(statement):
            _declare_in(arm, declared, set())
            last = arm[-1] if arm else None
            if statement.yields and isinstance(last, If):
                _pass_on(last, statement.yields)
    elif isinstance(statement, For):
        _declare_in(statement.body, declared | {statement.index}, set())
    else:
        _declare_in(statement.test, declared, statement.condition.reads())
        _declare_in(statement.body, declared | assigned_in(statement.test), set())


def _pass_on(branch: If, given: tuple[Var, ...]) -> None:
    branch.yields = given
    for arm in blocks_of(branch):
        if isinstance(last := arm[-1], If):
            _pass_on(last, given)


def _ends_by_setting(branch: If, var: Var) -> bool:
    """Whether the `if` can be an expression: `var` is mentioned only as the last thing that each arm sets."""
    for arm in blocks_of(branch):
        if not arm or any(var in mentioned_in(each) for each in arm[:-1]):
            return False
        last = arm[-1]
        sets_it = isinstance(last, Set) and [each.root for each in last.targets] == [var]
        if not (sets_it or (isinstance(last, If) and _ends_by_setting(last, var))):
            return False
    return True


def _can_give(branch: If, needed: list[Var]) -> bool:
    """Whether the `if` can give them. The tile compiler allows a tuple only where it knows the arm."""
    is_known = all(op.code in _ON_FLAGS for op in branch.condition.walk())
    if needed[1:] and not (is_known and branch.constant and _tests_flags(branch.constant)):
        return False
    return all(var.type.form == "tile" and _always_sets([branch], var) for var in needed)


def _tests_flags(condition: Sym) -> bool:
    """A proof must fix what a tuple's `if` tests, which would leave most values of a size unproved."""
    if condition.op in ("not", "and", "or"):
        return all(map(_tests_flags, condition.args))
    is_mode = condition.op in ("eq", "ne") and condition.args[0].op == "param" and condition.args[1].known
    return is_mode or all(part.kind != "int" or part.known for part in condition.walk())


def _always_sets(block: Block, var: Var) -> bool:
    """Before anything reads it."""
    first = next((each for each in block if var in mentioned_in(each)), None)
    if isinstance(first, If):
        return var not in first.condition.reads() and all(_always_sets(arm, var) for arm in blocks_of(first))
    return isinstance(first, Set) and var not in first.value.reads()


def _give(branch: If, needed: list[Var]) -> None:
    """Each arm gets variables of its own, and ends with them."""
    branch.yields = tuple(needed)
    for arm in blocks_of(branch):
        if len(arm) == 1 and isinstance(arm[0], If) and _can_give(arm[0], needed):
            _give(arm[0], needed)
            continue
        own = [Var(var.name, var.type, escapes=True) for var in needed]
        for old, new in zip(needed, own, strict=True):
            rename(arm, old, new)
        arm.append(Set(arm[-1].place, [], Op(Opcode.RETURN, list(map(read, own)), NOTHING)))
        for var in own:
            _drop_alias(arm, var)


def _drop_alias(arm: Block, var: Var) -> None:
    """If the variable is only another name for one that no longer changes."""
    at, first = next((at, each) for at, each in enumerate(arm) if var in mentioned_in(each))
    source = first.value.var if isinstance(first, Set) else None
    if source and not {var, source.root} & assigned_in(arm[at + 1 :]):
        del arm[at]
        rename(arm, var, source.root)
