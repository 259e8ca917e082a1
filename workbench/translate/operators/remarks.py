"""The choices and risks of an operator's draft in plain words, for the steps of its plan."""

import re
from collections.abc import Iterator, Mapping, Sequence

from workbench.base.errors import Place
from workbench.model.plans import Remark, listed, quoted
from workbench.translate.operators.entries import Attempt
from workbench.translate.operators.tree import Code, Function, statements_under, walk

# By the runtime's methods that the Rust calls.
_BY_METHOD = {
    r"compute\w*|update|assign|to|cast|astype|asarray|masked_fill|fill_where|contiguous|sum\w*|mean\w*": (
        "Run copies, casts, sums and arithmetic as tileport's own glue kernels.",
        "cutile's host side has none. They are ported and checked like any kernel.",
    ),
    r"item_\w+|equal": (
        "Wait for the GPU where a value is read back.",
        "The Python does, since what follows depends on it.",
    ),
    r"tuned": (
        "Look the tuned choice up in a table, by architecture and shape.",
        "The Python times its candidates at run time; the Rust does not, and has a default.",
    ),
}


def remarks_on(
    attempt: Attempt, functions: Sequence[Function], gaps: Mapping[Place, str]
) -> Iterator[Remark]:
    public = [each for each in functions if each.is_public]
    for function in public:
        typed = [f"`{var.rust}: {attempt.types.borrowed(var.type)}`" for var in function.parameters]
        why = "The types are those of the calls and the annotations." * (function is public[0])
        yield Remark(
            f"`{function.var.rust}` takes {listed(typed) or 'only the device'}.", why, step="arguments"
        )
    if supplied := dict.fromkeys(var.rust for each in public for var in each.ambient[1:]):
        why = "The Python leaves that work to its array library."
        yield Remark(f"Have the caller supply {quoted(supplied)}.", why, step="arguments")
    if attempt.omitted:
        text = f"The Rust takes no {quoted(attempt.omitted)}, and does what the Python does without."
        yield Remark(text, is_risk=True, step="arguments")
    yield from (Remark(note, is_risk=True, step="arguments") for note in attempt.notes)
    if any(each.is_unsafe for each in public):
        yield Remark("Be an `unsafe fn`.", "A kernel that it launches has the literal form.", step="launch")
    else:
        yield Remark("Use no `unsafe`.", "Each kernel that it launches has a safe port.", step="launch")
    for pattern, (text, why) in _BY_METHOD.items():
        if places := _places_of(pattern, functions):
            yield Remark(text, why, places=places)
    for place, cause in gaps.items():
        yield Remark(f"The rules leave out {cause[1:-1].removesuffix('.')}.", is_risk=True, places=(place,))


def _places_of(methods: str, functions: Sequence[Function]) -> tuple[Place, ...]:
    call = re.compile(rf"\.({methods})\(")
    found = (
        statement.place
        for function in functions
        for statement in statements_under(function.body)
        for node in walk(statement.head)
        if isinstance(node, Code) and any(map(call.match, node.texts))
    )
    return tuple(dict.fromkeys(found))
