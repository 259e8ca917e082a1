"""Removes the conversions that only join the arms of an `if` on constants, and those that repeat."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.translate.conditions import Given, resolved, terms_of
from workbench.translate.conversions import broadcast, is_float, literal
from workbench.translate.dtypes import COMMON_FLOATS, held_in
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import Sym, negate, possible
from workbench.translate.tree import Block, For, Function, If, Op, Set, Statement, Var, While
from workbench.translate.tree_walks import (
    blocks_of,
    functions_under,
    ops_in,
    ops_of,
    statements_in,
    targets_in,
)

# A conversion gives the same before these as after them.
_MOVES = (Opcode.VAR, Opcode.UNSET, Opcode.RESHAPE, Opcode.BROADCAST, Opcode.PERMUTE)


def simplify_casts(entry: Function) -> None:
    for function in list(functions_under(entry)):
        for choice in dict.fromkeys(op.dtype for op in ops_in(function.body) if op.dtype.op == "if"):
            _convert_in_the_arms(function, choice)
        for op, given in reversed(list(_ops_with_paths(function.body))):
            if _is_plain_cast(op):
                _shorten(op, given)
        for statement in [each for each in statements_in(function.body) if isinstance(each, Set)]:
            _promote_once(function, statement)


def _ops_with_paths(block: Block, given: Given = ()) -> Iterator[tuple[Op, Given]]:
    for statement in block:
        yield from ((op, given) for op in ops_of(statement))
        if isinstance(statement, If) and statement.constant:
            yield from _ops_with_paths(statement.then, (*given, statement.constant))
            yield from _ops_with_paths(statement.otherwise, (*given, negate(statement.constant)))
        else:
            yield from (each for inner in blocks_of(statement) for each in _ops_with_paths(inner, given))


def _is_plain_cast(op: Op) -> bool:
    """From one float to another, with the default rounding."""
    is_cast = op.code == Opcode.CAST and not op.options.get("rounding")
    return is_cast and is_float(op.dtype) and is_float(op.args[0].dtype)


def _is_idle(cast: Op, given: Given) -> bool:
    """Whether its two types are the same wherever it runs."""
    equalities = (term.args for term in terms_of(given) if term.op == "eq")
    fixed = {subject: value for subject, value in equalities if value.known}
    source, target = (resolved(op.dtype, given) for op in (cast.args[0], cast))
    return fixed.get(source, source) == fixed.get(target, target)


def _shorten(cast: Op, given: Given) -> None:
    inner, cast.options = cast.args[0], {}
    if _is_plain_cast(inner) and (_is_idle(cast, given) or _is_idle(inner, given)):
        cast.args = [inner.args[0]]
    source = cast.args[0]
    number = source.args[0] if source.code == Opcode.BROADCAST else source
    if source.dtype == cast.dtype:
        cast.become(source)
    elif number.code == Opcode.LITERAL and _is_common(cast.dtype) and _is_idle(cast, given):
        value = number.options["value"]
        if held_in(value, "f16") == value == held_in(value, "bf16"):
            cast.become(broadcast(literal(value, cast.dtype), cast.shape))


def _is_common(dtype: Sym) -> bool:
    return possible(dtype) <= set(COMMON_FLOATS)


def _convert_in_the_arms(function: Function, choice: Sym) -> None:
    """A value whose type depends on the arm, and which is only ever converted to one type, gets that type."""
    ops = list(_ops_with_paths(function.body))
    sets = [each for each in statements_in(function.body) if isinstance(each, Set)]
    holding = [(op, given) for op, given in ops if op.dtype == choice]
    users = [op for op, _ in ops if op.dtype != choice and any(arg.dtype == choice for arg in op.args)]
    targets = [(var, each.value) for each in sets for var in each.targets if var.type.dtype == choice]
    if not all(op.code in _MOVES or (_is_plain_cast(op) and _is_idle(op, given)) for op, given in holding):
        return
    comes_from_outside = any(param.type.dtype == choice for param in function.params)
    if comes_from_outside or any(value.dtype != choice for _, value in targets):
        return
    wanted = {op.dtype for op in users}
    if len(wanted) != 1 or not all(map(_is_plain_cast, users)) or not _is_common(dtype := wanted.pop()):
        return
    variables = [*(var for var, _ in targets), *(op.var for op, _ in holding if op.var)]
    holders: list[Op | Var] = [*(op for op, _ in holding), *variables, *(var.root for var in variables)]
    for holder in holders:
        holder.type = replace(holder.type, dtype=dtype)


def _promote_once(function: Function, definition: Set) -> None:
    """A variable that Python promotes alike at each use is converted where it is set."""
    var = definition.targets[0].root if len(definition.targets) == 1 else None
    if not var or var.escapes or var in function.params or targets_in(function.body).count(var) > 1:
        return
    reads = [op for op in ops_in(function.body) if op.var and op.var.root is var]
    # A wider copy that lives through a loop could cost registers.
    casts = [
        op
        for statement in _beside(definition, function.body)
        for op in ops_of(statement)
        if _is_plain_cast(op) and op.dtype.op == "promote"
        if (op.args[0].args[0] if op.args[0].code == Opcode.BROADCAST else op.args[0]) in reads
    ]
    if len(casts) != len(reads) or len(casts) < 2 or len({op.dtype for op in casts}) > 1:
        return
    type = replace(var.type, dtype=casts[0].dtype)
    definition.value = Op(Opcode.CAST, [replace(definition.value, type=var.type)], type)
    var.type = definition.targets[0].type = type
    for cast in casts:
        for op in cast.args[0].walk():
            op.type = replace(op.type, dtype=type.dtype)
        cast.become(cast.args[0])


def _beside(statement: Statement, body: Block) -> list[Statement]:
    """The statements that are inside no other loops than this one is."""
    loops = (each for each in statements_in(body) if isinstance(each, For | While))
    inside = (list(statements_in([loop])) for loop in loops)
    apart = {each for members in inside if statement not in members for each in members}
    return [each for each in statements_in(body) if each not in apart]
