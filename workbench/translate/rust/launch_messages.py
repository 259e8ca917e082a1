"""The sentence with which a launcher refuses its arguments."""

from collections.abc import Mapping, Sequence

from workbench.translate.ownership.pieces import NO_OVERLAP
from workbench.translate.symbols import Sym

_LONGEST_QUOTE = 60
_RELATIONS = {
    **{"eq": "must be", "ne": "must not be", "lt": "must be less than", "le": "must be at most"},
    **{"gt": "must be more than", "ge": "must be at least"},
}


def message(condition: Sym, reason: str = "") -> str:
    """`reason` is the rules' own wording. It is kept unless it only repeats a formula."""
    claim = condition.args[-1] if condition.op == "or" else condition
    if reason.startswith(NO_OVERLAP):
        terms = [
            each
            for each in (condition.args if condition.op == "or" else [condition])
            if each.op in _RELATIONS
        ]
        bounds = [each for each in terms if any(part.op == "blocks" for part in each.walk())] or terms[-1:]
        return f"{_relation(bounds[0])}, or {reason.replace('must not', 'would', 1)}" if bounds else reason
    match claim.op:
        case "is_power_of_2":
            return f"{_subject(claim.args[0])} must be a power of two"
        case "fits":
            inputs = _inputs(claim)
            return f"{listed(inputs)} {'are' if inputs[1:] else 'is'} too large for 32-bit arithmetic"
        case "can_divide":
            return f"the kernel cannot divide by {_subject(claim.args[1])}"
        case "eq" if condition is claim and reason.startswith("cdiv("):
            reason = ""
        case "ne" if reason.endswith("must be a 32-bit integer"):
            reason = ""
    return reason or _relation(condition) or f"the host code launches no kernel for this {_of(condition)}"


def _relation(condition: Sym) -> str | None:
    if condition.op == "param" or (condition.op == "not" and condition.args[0].op == "param"):
        return f"{_inputs(condition)[0]} must be {'true' if condition.op == 'param' else 'false'}"
    if condition.op not in _RELATIONS:
        return None
    left, right = condition.args
    if condition.op == "eq" and left.op == right.op == "size_of":
        return f"{left.name} must have as many elements as {right.name}"
    if condition.op == "eq" and left.op == right.op == "dtype_of":
        return f"{left.name} must have the element type of {right.name}"
    if condition.op == "eq" and left.op == "size_of" and right.op in ("param", "value"):
        return f"{left.name} must have {right} elements"
    if condition.op in ("eq", "ne") and left.op == "mod" and right.value == 0:
        return f"{_subject(left.args[0])} {_RELATIONS[condition.op]} a multiple of {_subject(left.args[1])}"
    return f"{_subject(left)} {_RELATIONS[condition.op]} {_subject(right)}"


def shape_message(array: str, sizes: Sequence[Sym], names: Mapping[Sym, str]) -> str:
    return f"{array} must have the shape [{', '.join(names.get(size) or _subject(size) for size in sizes)}]"


def _subject(sym: Sym) -> str:
    return str(sym) if len(str(sym)) <= _LONGEST_QUOTE else f"the value computed from {_of(sym)}"


def _of(sym: Sym) -> str:
    return listed(_inputs(sym))


def _inputs(sym: Sym) -> list[str]:
    return list(dict.fromkeys(part.name for part in sym.walk() if part.name and not part.known)) or [
        "the GPU"
    ]


def listed(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
