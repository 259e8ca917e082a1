"""The Rust names of an operator's parameters, and of the fields of its structs."""

from collections.abc import Iterable

from workbench.translate.rust import names

# The device, and the runtime's functions, which a variable would hide.
RESERVED = frozenset(
    """
    gpu max min ensure not_ported raise bit_length ceil_div div float_max float_min floor_div floor_mod
    gcd log log2 mul pow range shl shr sqrt to_int list_text py repr tuple_text same_lengths value_at
    """.split()  # noqa: SIM905
)


def rust_names(python_names: Iterable[str]) -> dict[str, str]:
    result: dict[str, str] = {}
    for name in python_names:
        result[name] = result.get(name) or names.unique(names.variable(name, RESERVED), list(result.values()))
    return result
