"""Removes the conversions that only join the arms of an `if` on constants, and those that repeat."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.translate.conditions import Given, resolved, terms_of
from workbench.translate.conversions import broadcast, is_float, literal
from workbench.translate.dtypes import COMMON_FLOATS, held_in
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.equal_arms import summary
from workbench.translate.symbols import F32, Sym, negate, possible
from workbench.translate.tree import Block, For, Function, If, Op, Set, Statement, Type, Var, While, read
from workbench.translate.tree_walks import (
    blocks_in,
    blocks_of,
    functions_under,
    ops_in,
    ops_of,
    statements_in,
    targets_in,
)

# A conversion gives the same before these as after them.
_MOVES = (Opcode.VAR, Opcode.UNSET, Opcode.RESHAPE, Opcode.BROADCAST, Opcode.PERMUTE)
_ARITHMETIC = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.FMA)
_OFTEN = 3


def simplify_casts(entry: Function) -> None:
    for function in list(functions_under(entry)):
        for choice in dict.fromkeys(op.dtype for op in ops_in(function.body) if op.dtype.op == "if"):
            _convert_in_the_arms(function, choice)
        for op, given in reversed(list(_ops_with_paths(function.body))):
            if _is_plain_cast(op):
                _shorten(op, given)
        for block in blocks_in(function.body):
            for branch in [each for each in block if isinstance(each, If)]:
                _join_arms(block, branch)
        for statement in [each for each in statements_in(function.body) if isinstance(each, Set)]:
            _promote_once(function, statement)
        for block in blocks_in(function.body):
            for statement in [each for each in block if isinstance(each, Set)]:
                _widen_once(function, block, statement)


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


def _join_arms(block: Block, branch: If) -> None:
    """Arms that compute one formula, each in the type that the result has there, need no `if`."""
    arms = [
        [each for each in arm if isinstance(each, Set) and len(each.targets) == 1]
        for arm in blocks_of(branch)
    ]
    if not branch.constant or not all(arms) or arms != blocks_of(branch):
        return
    result, other = (arm[-1].targets[0].root for arm in arms)
    steps = {each.targets[0].root for arm in arms for each in arm[:-1]}
    is_pure = all(
        op.var or op.code in _ARITHMETIC or _is_plain_cast(op)
        for arm in blocks_of(branch)
        for op in ops_in(arm)
    )
    if (
        result is not other
        or result.type.dtype.op != "if"
        or any(var.escapes for var in steps)
        or not is_pure
    ):
        return
    then, otherwise = (
        _computed_in(result.type.dtype, _as_one_formula(arm), (side,))
        for arm, side in zip(arms, (branch.constant, negate(branch.constant)), strict=True)
    )
    if list(map(summary, then.walk())) != list(map(summary, otherwise.walk())):
        return
    casts = [(op, var.root) for op in then.walk() if op.code == Opcode.CAST and (var := op.args[0].var)]
    place, joined = arms[0][-1].place, list[Statement]()
    for var, dtype in dict.fromkeys((var, op.dtype) for op, var in casts):
        if len(alike := [op for op, source in casts if source is var and op.dtype == dtype]) > 1:
            joined.append(
                Set(place, [promoted := Var(f"{var.name}_promoted", alike[0].type)], alike[0].copy())
            )
            for op in alike:
                op.become(read(promoted))
    block[block.index(branch) : block.index(branch) + 1] = [*joined, Set(place, [result], then)]


def _as_one_formula(steps: list[Set]) -> Op:
    values: dict[Var, Op] = {}
    for step in steps:
        value = step.value.copy()
        for op in list(value.walk()):
            if op.var and op.var.root in values:
                op.become(values[op.var.root].copy())
        values[step.targets[0].root] = value
    return value


def _computed_in(dtype: Sym, op: Op, given: Given) -> Op:
    """`op` converted to `dtype`. Arithmetic in a type that is `dtype` under `given` is done in `dtype`."""
    converted = Op(Opcode.CAST, [op], replace(op.type, dtype=dtype))
    if op.args and _is_idle(converted, given):
        args = [_computed_in(dtype, arg, given) for arg in op.args]
        return args[0] if op.code == Opcode.CAST else Op(op.code, args, converted.type, op.options)
    return op if op.dtype == dtype else converted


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


def _widen_once(function: Function, block: Block, definition: Set) -> None:
    """A scalar that is converted to `f32` again and again gets a second name for that."""
    var = definition.targets[0].root if len(definition.targets) == 1 else None
    if not var or var.type.shape or var.escapes or var.temporary or var in function.params:
        return
    casts = [op for op in ops_in(function.body) if _is_plain_cast(op) and op.dtype == F32]
    sources = {op: op.args[0].args[0] if op.args[0].code == Opcode.BROADCAST else op.args[0] for op in casts}
    casts = [op for op, source in sources.items() if source.var and source.var.root is var]
    if len(casts) >= _OFTEN and targets_in(function.body).count(var) == 1:
        wide = Var(f"{var.name}_f32", Type(F32))
        setting = Set(definition.place, [wide], Op(Opcode.CAST, [read(var)], wide.type))
        block.insert(block.index(definition) + 1, setting)
        for cast in casts:
            cast.become(broadcast(read(wide), cast.shape))


def _beside(statement: Statement, body: Block) -> list[Statement]:
    """The statements that are inside no other loops than this one is."""
    loops = (each for each in statements_in(body) if isinstance(each, For | While))
    inside = (list(statements_in([loop])) for loop in loops)
    apart = {each for members in inside if statement not in members for each in members}
    return [each for each in statements_in(body) if each not in apart]
