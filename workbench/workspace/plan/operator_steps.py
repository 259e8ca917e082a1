"""The rules' words for the steps of an operator's port. A refused operator has them too."""

import ast

from workbench.model.operators import SUPPLIED, OperatorFacts
from workbench.model.plans import PlanStep, quoted
from workbench.workspace.plan.kernel_outline import Part
from workbench.workspace.plan.statements import Statement, called_name, definition_of

LAUNCH = "launch"

_LAUNCHING = ("launch", "exhaustive_search")
_ALLOCATING = ("empty", "zeros", "ones", "full", "tensor", "arange")
_ON_ARRAYS = (
    *("view", "reshape", "permute", "transpose", "squeeze", "unsqueeze", "flatten", "expand", "t"),
    *("contiguous", "ascontiguousarray", "to", "astype", "clone", "copy", "copy_", "zero_", "fill_"),
    *("cat", "pad", "sum", "mean", "item", *SUPPLIED),
)


def operator_steps(facts: OperatorFacts, is_safe: bool | None) -> list[PlanStep]:
    """`is_safe` is None without any Rust."""
    parts = {key: Part() for key in ("arguments", "refuse", "sizes", "arrays", LAUNCH)}
    for function in facts.functions.values():
        definition = definition_of(function)
        parts["arguments"].places.update(dict.fromkeys(definition.signature))
        for statement in definition.statements:
            key, names = _kind_of(statement)
            parts[key].places.update(dict.fromkeys(statement.places))
            parts[key].functions.update(dict.fromkeys(names))
    names = [each.rpartition(":")[2] for each in facts.kernels]
    kernels = quoted(names) if 0 < len(names) < 3 else f"{len(names) or 'its'} kernels"
    safety = {None: "", True: " in safe Rust", False: " in unsafe Rust"}[is_safe]
    passes = "Write `forward`, which saves what `backward` needs, and `backward`"
    words = {
        "arguments": (
            "Take the arguments",
            f"{passes if facts.is_backward else 'Write one Rust function'}, with the Python's parameters "
            "after the device. Rust has no defaults, so a caller passes them all.",
        ),
        "refuse": (
            "Refuse what the Python refuses",
            "Each `raise` and `assert` becomes an `Err` with the same class and message.",
        ),
        "sizes": (
            "Work out the sizes and the result",
            "Translate the host's arithmetic and branches from the source, not from recorded calls.",
        ),
        "arrays": (
            "Allocate and arrange the arrays",
            f"Give the same shapes and strides as the Python's {quoted(parts['arrays'].functions)}.",
        ),
        LAUNCH: (
            f"Launch {kernels}{safety}",
            "Launch each kernel's port with the Python's grid, hints and arguments. "
            "A kernel has its own plan and its own approval.",
        ),
    }
    return [
        PlanStep(key, *words[key], python=tuple(part.places)) for key, part in parts.items() if part.places
    ]


def _kind_of(statement: Statement) -> tuple[str, list[str]]:
    node, names = statement.node, [called_name(call) for call in statement.calls]
    if any(name in _LAUNCHING for name in names):
        return LAUNCH, []
    is_guard = isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise)
    if is_guard or isinstance(node, ast.Raise | ast.Assert):
        return "refuse", []
    on_arrays = [name for name in names if name in _ON_ARRAYS or set(name.split("_")) & set(_ALLOCATING)]
    return ("arrays", on_arrays) if on_arrays else ("sizes", [])
