"""Finds out whether two entries are one generic function at two element types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.translate import dtypes
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import Sym
from workbench.translate.tree import Comment, For, Function, If, Op, Set, Var
from workbench.translate.tree_walks import blocks_of, functions_under, ops_of, statements_in
from workbench.translate.variants import Variant

# Rust spells these alike for integers and floats.
_FOR_ANY_NUMBER = {
    *(Opcode.VAR, Opcode.LITERAL, Opcode.CALL, Opcode.RETURN, Opcode.TILE_OF, Opcode.TOKEN_OF),
    *(Opcode.LOAD, Opcode.STORE, Opcode.GATHER, Opcode.SCATTER, Opcode.MASKED),
    *(Opcode.AT, Opcode.OWN_AT, Opcode.OWN_ROW, Opcode.BROADCAST, Opcode.RESHAPE, Opcode.PERMUTE, Opcode.CAT),
    *(
        Opcode.ADD,
        Opcode.SUB,
        Opcode.MUL,
        Opcode.MIN,
        Opcode.MAX,
        Opcode.REDUCE,
        Opcode.CUMSUM,
        Opcode.SELECT,
    ),
    *(Opcode.EQ, Opcode.LT, Opcode.LE, Opcode.GT, Opcode.GE, Opcode.EXTRACT),
}
_NUMBERS = {*dtypes.COMMON_FLOATS, "f64", "i32", "i64", "u32", "u64"}
_FLOATS = {*dtypes.COMMON_FLOATS, "f64", "f8e4m3fn", "f8e5m2"}
# What only the evaluator reads, and what the outline has in another form.
_NOT_COMPARED = ("var", "function", "known", "gaps")
_EXACT_IN_ALL = range(256)


def make_generic(
    subject: Sym, functions: tuple[Function, Function], variants: tuple[Variant, Variant]
) -> Variant | None:
    """If the two differ only in `subject`, an array's element type, the second is changed to serve both."""
    first, second = variants
    pair = first.dtypes.get(subject.name), second.dtypes.get(subject.name)
    if pair[0] is None or pair[1] is None or first.ranks != second.ranks:
        return None
    generic = subject if pair[1].known else pair[1]
    served = (*second.types_for(pair[1]), *first.types_for(pair[0]))
    (outline, holders), (other_outline, others) = map(_flattened, functions)
    if outline != other_outline or first.dtypes.keys() != second.dtypes.keys():
        return None
    if not (set(served) <= _NUMBERS or set(served) <= _FLOATS):
        return None
    changing = {b: a for a, b in zip(holders, others, strict=True) if a.type.dtype != b.type.dtype}
    differences = {(a.type.dtype, b.type.dtype) for b, a in changing.items()}
    differences |= {
        (first.dtypes[name], each) for name, each in second.dtypes.items() if each != first.dtypes[name]
    }
    if differences != {pair} or generic in first.dtypes.values():
        return None
    if first.served != {sym: types for sym, types in second.served.items() if sym != generic}:
        return None
    are_floats = _are_floats(served)
    touched = [op for op in others if isinstance(op, Op) and changing.keys() & {op, *op.args}]
    if not all(are_floats or _is_for_any_number(op, op in changing, second) for op in touched):
        return None
    for holder in changing:
        holder.type = replace(holder.type, dtype=generic)
        if isinstance(holder, Op) and holder.code == Opcode.LITERAL and not are_floats:
            holder.options["value"] = int(holder.options["value"])
    return replace(
        second,
        launches=[*first.launches, *second.launches],
        assumed=second.assumed[: len(first.assumed) - 1],
        dtypes={
            name: each if each == first.dtypes[name] else generic for name, each in second.dtypes.items()
        },
        served=second.served | {generic: served},
    )


def _are_floats(types: Sequence[str]) -> bool:
    return all(dtypes.category(each) == dtypes.FLOAT for each in types)


def _is_for_any_number(op: Op, has_the_type: bool, variant: Variant) -> bool:
    if op.code == Opcode.CAST:
        other = op.args[0].dtype if has_the_type else op.dtype
        return _are_floats(variant.types_for(other)) and not op.options.get("rounding")
    if op.code == Opcode.LITERAL:
        return op.options["value"] in _EXACT_IN_ALL
    return op.code in _FOR_ANY_NUMBER and not any(op.options.get(mode) for mode in ("rounding", "ftz", "nan"))


def _flattened(entry: Function) -> tuple[list[object], list[Op | Var]]:
    """All of the tree but its element types, and the parts that have one."""
    outline: list[object] = []
    holders: list[Op | Var] = []
    numbers: dict[Var, int] = {}
    for part in (part for function in functions_under(entry) for part in _parts(function)):
        if isinstance(part, Op | Var):
            holders.append(part)
            outline.append((part.type.shape, part.type.form))
        if isinstance(part, Op):
            options = {key: value for key, value in part.options.items() if key not in _NOT_COMPARED}
            outline.append((part.code, len(part.args), options))
        else:
            outline.append(numbers.setdefault(part.root, len(numbers)) if isinstance(part, Var) else part)
    return outline, holders


def _parts(function: Function) -> Iterator[object]:
    yield from (function.place, *function.params)
    for statement in statements_in(function.body):
        yield type(statement), statement.place, [len(block) for block in blocks_of(statement)]
        match statement:
            case Set(targets=targets):
                yield from (each for var in targets for each in (var, var.root))
            case For(index=index):
                yield index
            case If(constant=detail) | Comment(text=detail):
                yield detail
        for op in ops_of(statement):
            yield from (op, op.var) if op.var else (op,)
