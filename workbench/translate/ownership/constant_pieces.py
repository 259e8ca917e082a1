"""Sizes a piece by a constant of the kernel, where an extent would be a second generic for it."""

from collections.abc import Mapping
from dataclasses import replace

from workbench.translate.builder import Builder
from workbench.translate.conditions import follows
from workbench.translate.ownership.proof import Ownership
from workbench.translate.symbols import Sym, any_of, apply, holds
from workbench.translate.tree import Function
from workbench.translate.tree_walks import functions_under


def size_by_constants(entry: Function, ownership: Ownership, b: Builder, equal: Mapping[Sym, Sym]) -> None:
    """`equal` has what the wrapper does. The launches must agree, and the launcher holds callers to it."""
    constants = {}
    for size in (size for output in ownership.outputs.values() for size in output.piece if size in equal):
        constant = b.variant.pinned(equal[size])
        is_equal = apply("eq", size, constant)
        is_always_used = follows(any_of(b.findings.uses[size.name]), ())
        if is_always_used and all(holds(is_equal, launch) for launch in b.variant.launches):
            b.findings.requirements.setdefault(is_equal, f"{size} must be {constant}")
            constants[size] = constant

    def sized(sizes: tuple[Sym, ...]) -> tuple[Sym, ...]:
        return tuple(constants.get(size, size) for size in sizes)

    for name, output in ownership.outputs.items():
        ownership.outputs[name] = replace(output, piece=sized(output.piece))
    for param in (param for function in functions_under(entry) for param in function.params):
        if param.type.form == "output":
            param.type = replace(param.type, shape=sized(param.type.shape))
