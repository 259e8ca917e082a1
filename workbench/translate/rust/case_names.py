"""Names the copies of a function after the conditions that tell them apart."""

from collections.abc import Sequence

from workbench.translate.rust import names
from workbench.translate.symbols import Sym
from workbench.translate.variants import Variant


def entry_cases(variants: Sequence[Variant]) -> list[str]:
    """For each entry, such as `i32`, `in_place` or `no_bias`. What all assume is left out."""
    shared = set.intersection(*(set(variant.assumed) for variant in variants))
    return [
        case_name([each for each in variant.assumed if each not in shared], variant) for variant in variants
    ]


def case_name(conditions: Sequence[Sym], variant: Variant) -> str:
    fixed = {each.args[0] for each in conditions if each.op == "eq"}
    telling = [each for each in conditions if not (each.op == "ne" and each.args[0] in fixed)]
    words = dict.fromkeys(filter(None, (_words(each, variant) for each in telling)))
    return names.shortened("_".join(words))


def _words(condition: Sym, variant: Variant) -> str:
    subject = condition.args[0] if condition.args else condition
    if "in_place" in (condition.op, subject.op):
        return "in_place" * (condition.op == "in_place")
    if condition.op == "not":
        return f"{'no' if subject.op == 'param' else 'not'}_{_words(subject, variant)}"
    if condition.op not in ("eq", "ne") or not condition.args[1].known:
        return names.snake(names.described(condition))
    value = condition.args[1].value
    if subject.op == "dtype_of" and condition.op == "ne":
        dtype = variant.dtypes.get(subject.name)
        return f"{names.snake(subject.name)}_{dtype.value if dtype and dtype.known else 'float'}"
    if subject.op == "rank_of":
        rank = value if condition.op == "eq" else variant.ranks.get(subject.name, "other")
        return f"{names.snake(subject.name)}_rank_{rank}"
    relation = "_not" if condition.op == "ne" else ""
    return names.snake(f"{names.described(subject)}{relation}_{names.described(condition.args[1])}")
