"""Chooses the values that get a `let` in a launcher: the repeated ones, and long ones that have a name."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from workbench.translate.rust import names
from workbench.translate.rust.host_spelling import HostSpeller
from workbench.translate.simplifying import computed_by
from workbench.translate.spans import operands, steps_of
from workbench.translate.symbols import ONE, Sym

# In characters of Rust.
_WORTH_SHARING, _LONG = 28, 48
_LONGEST_NAME = 24
_MEASURES = ("extent_of", "stride_of")


def name_values(
    host: HostSpeller,
    conditions: Collection[Sym],
    values: Sequence[Sym],
    suggested: Mapping[Sym, str],
    ranks: Mapping[str, int],
    generics: Collection[Sym] = (),
) -> dict[Sym, str]:
    """`values` are worked out in any case. `ranks` has the arrays whose rank is checked first.

    `generics` are passed by position, so only a name shows which is which.
    """
    certain = computed_by(conditions, values)

    def is_movable(sym: Sym) -> bool:
        """Whether it can neither refuse nor panic where it was not computed before."""
        return not any(
            host.spans.can_overflow(step)
            or step.op in ("shl", "shr")
            or (step.op in _MEASURES and step.name not in ranks)
            for step in steps_of(sym)
            if step not in certain
        )

    counts = Counter[Sym]()

    def visit(sym: Sym) -> None:
        inner = sym.args[0] if sym.op == "as_f32" else sym
        is_candidate = sym.kind != "dtype" and inner.op not in ("value", "param", "blocks", "in_place")
        counts[sym] += is_candidate and is_movable(sym)
        for arg, _ in operands(sym) if counts[sym] <= 1 else ():
            visit(arg)

    for sym in [*(arg for each in conditions for arg, _ in operands(each)), *values]:
        visit(sym)
    chosen = {}
    for sym, count in counts.items():
        text, name = host.spell(sym).text if count else "", suggested.get(sym)
        is_long = len(text) > (_LONG if sym.kind == "bool" else _WORTH_SHARING)
        is_shared = count > 1 and (name or (is_long and sym.op not in _MEASURES))
        if is_shared or (name and text and (len(text) > _LONG or sym in generics)):
            chosen[sym] = name or _name_for(sym, ranks, counts)
    return chosen


def _name_for(sym: Sym, ranks: Mapping[str, int], others: Collection[Sym]) -> str:
    if not sym.args:
        return f"{sym.name}_{sym.op.removesuffix('_of')}"
    length = sym.args[0]
    if sym.op == "cdiv" and length.op == "extent_of":
        axis = length.args[0].value
        is_only = sum(each.op == "cdiv" and each.args[0].name == length.name for each in others) == 1
        along = ("_row", "_column")[axis] if ranks.get(length.name) == 2 and axis < 2 else f"_axis{axis}"
        return f"{length.name}{'' if is_only and 'axis' in along else along}_tiles"
    if sym.op == "cdiv" and length.op == "param":
        return f"{length.name}_tiles"
    if sym.op == "sub" and length.op == "add" and sym.args[1] == ONE:
        return names.shortened(f"padded_{names.described(length.args[0])}")
    if len(words := names.described(sym)) <= _LONGEST_NAME:
        return words
    return {"int": "tiles" if sym.op == "cdiv" else "length", "bool": "applies"}.get(sym.kind, "value")
