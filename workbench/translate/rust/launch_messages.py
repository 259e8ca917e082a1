"""The sentence with which a launcher refuses its arguments."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.translate.builder import NotPorted, OwnWords
from workbench.translate.conditions import terms_of
from workbench.translate.host.conditions import opposite
from workbench.translate.ownership.pieces import NO_OVERLAP
from workbench.translate.symbols import INFIX, Sym, factors

_LONGEST_QUOTE = 60
_RELATIONS = {
    **{"eq": "must be", "ne": "must not be", "lt": "must be less than", "le": "must be at most"},
    **{"gt": "must be more than", "ge": "must be at least"},
}


def in_callers_terms(text: str, names: Mapping[str, str]) -> str:
    """With the Rust name of each parameter. One that may be a plain word, such as `type`, stays."""
    if isinstance(text, OwnWords):
        return text
    renamed = {name: rust for name, rust in names.items() if rust != f"{name}_"} | {"cdiv": "ceil_div"}
    return re.sub(r"(?<![.\w])\w+", lambda word: renamed.get(word[0], word[0]), text)


def message(condition: Sym, reason: str = "") -> str:
    """`reason` is the rules' own wording. It is kept unless it only repeats a formula."""
    claim = condition.args[-1] if condition.op == "or" else condition
    if isinstance(reason, NotPorted):
        return f"{' with '.join(map(_case, terms_of([opposite(condition)])))} is not supported"
    if reason.startswith(NO_OVERLAP):
        terms = [
            each
            for each in (condition.args if condition.op == "or" else [condition])
            if each.op in _RELATIONS
        ]
        bounds = [each for each in terms if any(part.op == "blocks" for part in each.walk())]
        bounds = bounds or [each for each in terms if each.args[0].op == "mod"] or terms[-1:]
        return f"{_relation(bounds[0])}, or {reason.replace('must not', 'would', 1)}" if bounds else reason
    match claim.op:
        case "is_power_of_2":
            return f"{_subject(claim.args[0])} must be a power of two"
        case "fits" if not reason.startswith("an index"):
            return f"{_subject(claim.args[0])} must fit an i32"
        case "can_divide":
            return f"the kernel cannot divide by {_subject(claim.args[1])}"
        case "eq" if condition is claim and reason.startswith("cdiv("):
            reason = ""
        case "ne" if reason.endswith("must be a 32-bit integer"):
            reason = ""
    return reason or _relation(condition) or f"the kernel is not meant for this {_of(condition)}"


def _case(condition: Sym) -> str:
    is_set = condition.op == "ne" and condition.args[0].op == "param" and condition.args[1].value == 0
    return str(condition.args[0] if is_set else condition)


def _relation(condition: Sym) -> str | None:
    if condition.op == "param" or (condition.op == "not" and condition.args[0].op == "param"):
        return f"{_inputs(condition)[0]} must be {'true' if condition.op == 'param' else 'false'}"
    if condition.op == "or" and len(condition.args) == 2:
        first, second = map(_relation, condition.args)
        return first and second and f"{first}, or {second}"
    if condition.op not in _RELATIONS:
        return None
    left, right = condition.args
    if condition.op == "gt" and right.value == 0:
        return f"{_subject(left)} must be positive"
    if condition.op == "eq" and left.op == right.op == "size_of":
        return f"{left.name} must have as many elements as {right.name}"
    if condition.op == "eq" and left.op == right.op == "cdiv" and left.args[1] == right.args[1]:
        return f"{_subject(right.args[0])} must take as many tiles as {_subject(left.args[0])}"
    if condition.op == "eq" and left.op == right.op == "dtype_of":
        return f"{left.name} must have the element type of {right.name}"
    if condition.op == "eq" and left.op == "size_of" and right.op in ("param", "value"):
        return f"{left.name} must have {right} elements"
    if condition.op in ("eq", "ne") and left.op == "mod" and right.value == 0:
        return f"{_subject(left.args[0])} {_RELATIONS[condition.op]} a multiple of {_subject(left.args[1])}"
    return f"{_subject(left)} {_RELATIONS[condition.op]} {_subject(right)}"


def shape_message(array: str, sizes: Sequence[Sym], names: Mapping[Sym, str]) -> str:
    """`names` has the launcher's variables."""

    def named(sym: Sym) -> Sym:
        if sym in names:
            return Sym("param", sym.kind, name=names[sym])
        return sym if sym.name else replace(sym, args=tuple(map(named, sym.args)))

    return f"{array} must have the shape [{', '.join(_subject(named(size)) for size in sizes)}]"


def _subject(sym: Sym) -> str:
    text = " * ".join(map(_factor, factors(sym))) if sym.op == "mul" and sym.kind == "int" else str(sym)
    return text if len(text) <= _LONGEST_QUOTE else f"the value computed from {_of(sym)}"


def _factor(sym: Sym) -> str:
    return f"({sym})" if sym.op in (*INFIX, "if") else str(sym)


def _of(sym: Sym) -> str:
    return listed(_inputs(sym))


def _inputs(sym: Sym) -> list[str]:
    return list(dict.fromkeys(part.name for part in sym.walk() if part.name and not part.known)) or [
        "the GPU"
    ]


def listed(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
