"""What an operator's file may use, whoever wrote it: the runtime, its kernels, and the pure parts of std.

The checks run it, and a trace must depend on the call alone.
"""

import itertools

from workbench.base import rust_guard, rust_syntax
from workbench.base.rust_guard import Allowed, GuardFinding
from workbench.base.rust_syntax import line_of, text_of

ALLOWED = Allowed(
    "an operator's file",
    libraries=(
        *("tileport_support::ops::", "tileport_support::kernels::"),
        *(
            "std::array::",
            "std::cmp::",
            "std::collections::BTree",
            "std::convert::",
            "std::f32::",
            "std::f64::",
        ),
        *("std::iter::", "std::mem::swap", "std::mem::take", "std::ops::", "std::slice::from_ref"),
    ),
    macros={"format", "matches", "vec", "assert", "assert_eq", "assert_ne", "panic", "unreachable"},
    attributes={
        **dict.fromkeys(("allow", "expect"), ("reason",)),
        **dict.fromkeys(("derive", "inline", "must_use", "track_caller", "rustfmt::skip"), ()),
    },
    items={"impl"},
)
# These go round the runtime's checks, or tell one device from another.
FOR_DEVICES = {
    "from_storage",
    "storage",
    "address",
    "allocate",
    "enqueue",
    "enqueue_write",
    "enqueue_reduction",
    "fetch",
}


def refusals(rust: str, before: str = "") -> list[GuardFinding]:
    """Why `rust` must not be built; empty if it may be. Doc comments that `before` had are let through."""
    found = set(rust_guard.refusals(ALLOWED, rust, before))
    for earlier, token in itertools.pairwise(rust_syntax.tokens(rust_syntax.parse(rust))):
        word = text_of(token).removeprefix("r#")
        if word == "KernelPort":
            found.add(GuardFinding(line_of(token), "a kernel must be one of `tileport_support::kernels`"))
        elif word in FOR_DEVICES and text_of(earlier) in (".", "::"):
            found.add(GuardFinding(line_of(token), f"`{word}` is for a device's own code, not for operators"))
    return sorted(found)
