"""Which module-level names a piece of compiled code uses."""

import dis
from collections.abc import Iterator
from types import CodeType


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of all functions, classes and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def names_used_by(code: CodeType, *operations: str) -> set[str]:
    return {step.argval for step in dis.get_instructions(code) if step.opname in operations}


def outside_names(code: CodeType) -> set[str]:
    return {name for part in nested_code(code) for name in names_used_by(part, "LOAD_GLOBAL", "LOAD_NAME")}
