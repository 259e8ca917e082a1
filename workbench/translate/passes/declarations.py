"""Decides where each variable is declared, and gives a `let` to what the tile compiler types only there."""

from collections.abc import Callable, Iterator

from workbench.base.errors import Place
from workbench.translate.opcodes import COMPARISONS, CONSTANTS, INDICES, LOGICAL, Opcode
from workbench.translate.passes.unset_arms import can_complete, complete, set_ahead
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
    ops_under,
    rename,
    statements_in,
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
_ON_FLAGS = (*CONSTANTS, *LOGICAL, *COMPARISONS, Opcode.INVERT)
_PLACEHOLDERS = (
    " Never read: cutile has no `let` without a value, and gives no tuple out of a run-time branch."
)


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
    sizes = {size for op in ops_under(entry.body) for size in op.shape}
    for function in list(functions_under(entry)):
        _declare_in(function.body, {param.root for param in function.params}, set(), sizes)


def _declare_in(block: Block, declared: set[Var], outlive: set[Var], sizes: set[Sym]) -> None:
    """Each variable goes in the innermost block that holds all its mentions."""
    pending = [(statement, mentioned_in(statement)) for statement in block]
    declared = set(declared)
    result: Block = []
    while pending:
        statement, _ = pending.pop(0)
        if isinstance(statement, Set):
            statement.declares = any(var.root not in declared for var in statement.targets)
            declared |= {var.root for var in statement.targets}
        elif not isinstance(statement, Comment):
            later = outlive.union(*(mentions for _, mentions in pending))
            assigned = dict.fromkeys(targets_in([statement]))
            needed = [var for var in assigned if var in later and var not in declared]
            if isinstance(statement, If) and (instead := set_ahead(statement, needed)):
                pending[:0] = [(each, mentioned_in(each)) for each in instead]
                continue
            if isinstance(statement, If) and needed and _can_give(statement, needed, sizes):
                _as_expression(statement, needed, sizes)
            elif needed:
                unset = [Set(statement.place, [var], Op(Opcode.UNSET, [], var.type), True) for var in needed]
                at = ahead_of(result, len(result))
                result[at:at] = [Comment(statement.place, _PLACEHOLDERS), *unset]
            declared |= set(needed)
            _declare_inside(statement, declared, sizes)
        result.append(statement)
    block[:] = result


def _declare_inside(statement: If | For | While, declared: set[Var], sizes: set[Sym]) -> None:
    if isinstance(statement, If):
        for arm in blocks_of(statement):
            _declare_in(arm, declared, set(), sizes)
            last = arm[-1] if arm else None
            if statement.yields and isinstance(last, If):
                _pass_on(last, statement.yields)
    elif isinstance(statement, For):
        _declare_in(statement.body, declared | {statement.index}, set(), sizes)
    else:
        _declare_in(statement.test, declared, statement.condition.reads(), sizes)
        _declare_in(statement.body, declared | assigned_in(statement.test), set(), sizes)


def _as_expression(branch: If, needed: list[Var], sizes: set[Sym]) -> None:
    for var in needed:
        complete(branch, var)
    if needed[1:] or not _ends_by_setting(branch, needed[0]):
        _give(branch, needed, sizes)
        return
    branch.yields = tuple(needed)
    for each in statements_in([branch]):
        if isinstance(each, Set) and each.value.var and needed[0] in assigned_in([each]):
            _name_after(each.value.var, needed[0])


def _name_after(source: Var, var: Var) -> None:
    if source.root.temporary and not var.temporary:
        source.root.name = var.name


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


def _can_give(branch: If, needed: list[Var], sizes: set[Sym]) -> bool:
    """Whether the `if` can give them. The tile compiler allows a tuple only where it knows the arm."""
    if not needed[1:] and _ends_by_setting(branch, needed[0]):
        return True
    is_known = all(op.code in _ON_FLAGS for op in branch.condition.walk())
    if needed[1:] and not (is_known and branch.constant and _tests_flags(branch.constant, sizes)):
        return False
    return all(var.type.form in ("tile", "summand") and can_complete([branch], var) for var in needed)


def _tests_flags(condition: Sym, sizes: set[Sym]) -> bool:
    """A proof must fix what a tuple's `if` tests. It fixes the sizes of tiles anyway, but no others."""
    if condition.op in ("not", "and", "or"):
        return all(_tests_flags(each, sizes) for each in condition.args)
    is_mode = condition.op in ("eq", "ne") and condition.args[0].op == "param" and condition.args[1].known
    return is_mode or all(part.kind != "int" or part.known or part in sizes for part in condition.walk())


def _give(branch: If, needed: list[Var], sizes: set[Sym]) -> None:
    """Each arm gets variables of its own, and ends with them."""
    branch.yields = tuple(needed)
    for arm in blocks_of(branch):
        if len(arm) == 1 and isinstance(arm[0], If) and _can_give(arm[0], needed, sizes):
            _give(arm[0], needed, sizes)
            continue
        own = [Var(var.name, var.type, var.temporary, escapes=True) for var in needed]
        for old, new in zip(needed, own, strict=True):
            rename(arm, old, new)
        arm.append(Set(arm[-1].place, [], Op(Opcode.RETURN, list(map(read, own)), NOTHING)))
        for var in own:
            _drop_alias(arm, var)
        if not own[1:]:
            _end_with_value(arm, own[0])


def _end_with_value(arm: Block, var: Var) -> None:
    """`let a = f(); a` is `f()`."""
    users = [each for each in arm if var in mentioned_in(each)]
    if users == arm[-2:] and isinstance(last := users[0], Set) and last.targets == [var]:
        last.value.type = var.type
        arm[-2:] = [Set(last.place, [], Op(Opcode.RETURN, [last.value], NOTHING))]


def _drop_alias(arm: Block, var: Var) -> None:
    """If the variable is only another name for one that no longer changes."""
    at, first = next((at, each) for at, each in enumerate(arm) if var in mentioned_in(each))
    source = first.value.var if isinstance(first, Set) else None
    if source and not {var, source.root} & assigned_in(arm[at + 1 :]):
        del arm[at]
        rename(arm, var, source.root)
        _name_after(source, var)
