"""Decides, before anything is built, whether a model's Rust keeps to a kernel and its launcher."""

from collections import Counter

from workbench.base import rust_guard, rust_syntax
from workbench.base.rust_guard import Allowed
from workbench.base.rust_guard import GuardFinding as GuardFinding
from workbench.toolchain.operators import guard as operator_guard
from workbench.toolchain.operators import own_kernels

LIBRARIES = (
    "cutile::core::",
    "cutile::tileir::",
    "cutile::half::",
    "tileport_support::device::",
    "tileport_support::launcher::",
    "std::cmp::",
    "std::iter::",
    "std::f32::",
    "std::f64::",
)
MODE_MODULES = {
    *("allocation", "atomic", "cmp_ordering", "dim_map", "fast_acc", "ftz", "nan", "ordering"),
    *("overflow", "padding", "predicate", "reverse", "rounding", "saturating", "scope", "signedness", "tma"),
}
MACROS = {
    *("shape", "const_shape", "const_array", "cuda_tile_assert", "cuda_tile_print"),
    *("format", "matches", "vec", "assert", "assert_eq", "debug_assert", "unreachable"),
}
# Each attribute with the keys that it may set. The compiler has others, which name folders to write to.
ATTRIBUTES = {
    "cutile::module": (),
    "cutile::entry": ("unchecked_accesses", "deny_in_kernel_checks", "optimization_hints", "preconditions"),
    "cuda_tile::variadic_op": ("N", "M"),
    "allow": ("reason",),
    "expect": ("reason",),
    "derive": (),
    "inline": (),
    "must_use": (),
    "rustfmt::skip": (),
}
_ALLOWED = Allowed("a kernel file", LIBRARIES, MACROS, ATTRIBUTES, MODE_MODULES)


def refusals(rust: str, before: str = "") -> list[GuardFinding]:
    """Why `rust` must not be built; empty if it may be. `before` is the text that it would replace."""
    return rust_guard.refusals(_ALLOWED, rust, before)


def operator_refusals(rust: str, before: str = "") -> list[GuardFinding]:
    """The same for an operator's file. Each of its own kernels is held to the rules of a kernel's."""
    if odd := rust_guard.odd_characters(rust):  # the comments above a kernel are in neither part
        return odd
    host, kernels = own_kernels.split(rust)
    inside = (found for kernel in kernels for found in refusals(kernel.rust, before))
    return sorted([*operator_guard.refusals(host, before), *inside])


def new_unsafe(before: str, after: str) -> tuple[GuardFinding, ...]:
    """The lines of `after` that say `unsafe`, less those that `before` had too."""
    had = Counter(use.text for use in _unsafe_lines(before))
    new = []
    for use in _unsafe_lines(after):
        had[use.text] -= 1
        if had[use.text] < 0:
            new.append(use)
    return tuple(new)


def _unsafe_lines(rust: str) -> list[GuardFinding]:
    lines = rust.split("\n")
    return [GuardFinding(number, lines[number - 1].strip()) for number in rust_syntax.unsafe_lines(rust)]
