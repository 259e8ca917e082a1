"""Finds the loads and stores of a port that take an `Access`, and so can have a latency and a use of TMA."""

from collections.abc import Callable

from workbench.base.rust_syntax import descendants, field_of, line_of, parse, text_of, tokens
from workbench.tileir.ir import LOADS, Operation
from workbench.tune.stencils import Reach

# The short forms, which a draft spells in full once they have a hint.
_WITH_DEFAULTS = (
    *("load_at", "store_piece", "store_in_piece"),
    *("gather", "gather_or", "gather_after", "scatter", "scatter_after"),
)


def reach_in(rust: str) -> Callable[[Operation], Reach]:
    """Rust that uses cutile's own accesses reaches none."""
    sites: dict[tuple[int, bool], Reach] = {}
    for call in (node for node in descendants(parse(rust)) if node.type == "call_expression"):
        arguments = field_of(call, "arguments").named_children
        firsts = (text_of(word) for argument in arguments for word in tokens(argument)[:1])
        name = text_of(field_of(call, "function")).rpartition(".")[2]
        if name in _WITH_DEFAULTS or any(
            first in ("PLAIN", "UNPADDED") or first.startswith("PAD_") for first in firsts
        ):
            is_load = any(word in name for word in ("load", "gather", "read"))
            for line in range(line_of(call), call.end_point[0] + 2):
                if "gather" in name or "scatter" in name:
                    sites.setdefault((line, is_load), "latency")
                else:
                    sites[line, is_load] = "all"
    return lambda access: sites.get((access.place.line if access.place else 0, access.name in LOADS), "none")
