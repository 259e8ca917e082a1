"""Chooses the values that get a `let` in a launcher: the repeated ones, and long ones that have a name."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from workbench.translate.rust import names
from workbench.translate.rust.host_spelling import HostSpeller
from workbench.translate.simplifying import computed_by
from workbench.translate.spans import operands, steps_of
from workbench.translate.symbols import Sym

# In characters of Rust.
_WORTH_SHARING, _LONG = 30, 48
_LONGEST_NAME = 24
_MEASURES = ("extent_of", "stride_of")


def name_values(
    host: HostSpeller,
    conditions: Collection[Sym],
    values: Sequence[Sym],
    suggested: Mapping[Sym, str],
    ranks: Mapping[str, int],
) -> dict[Sym, str]:
    """`values` are worked out in any case. `ranks` has the arrays whose rank is checked first."""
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
        is_long = len(text) > (_LONG if sym.kind == "bool" else _WORTH_SHARING) or "?" in text
        if (count > 1 and (name or (is_long and sym.op not in _MEASURES))) or (name and len(text) > _LONG):
            chosen[sym] = name or _name_for(sym, ranks)
    return chosen


def _name_for(sym: Sym, ranks: Mapping[str, int]) -> str:
    if not sym.args:
        return f"{sym.name}_{sym.op.removesuffix('_of')}"
    length = sym.args[0]
    if sym.op == "cdiv" and length.op == "extent_of":
        axis = length.args[0].value
        along = ("row", "column")[axis] if ranks.get(length.name) == 2 and axis < 2 else f"axis{axis}"
        return f"{length.name}_{along}_tiles"
    if sym.op == "cdiv" and length.op == "param":
        return f"{length.name}_tiles"
    if len(words := names.described(sym)) <= _LONGEST_NAME:
        return words
    return {"int": "tiles" if sym.op == "cdiv" else "length", "bool": "applies"}.get(sym.kind, "value")
