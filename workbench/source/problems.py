"""What can go wrong with one kernel or source while the others go on."""

import difflib
from collections.abc import Iterable, Sequence

from workbench.base.errors import BadInput, TileportError


class OriginalFails(TileportError):
    """A launch of the Python kernel that cuda.tile itself refuses.

    `needed_arch` is a newer architecture for which it does compile. `trail` has the line and column of each
    call that leads to the error. `category` is "syntax" for what no types make valid,
    "attribute", "assertion" for the kernel's own, or empty.
    """

    exit_status = 1
    needed_arch = ""
    trail: Sequence[Sequence[int]] = ()
    category = ""


class MissingValue(BadInput):
    """Something that a kernel depends on and that cannot be had here. One cause has one `root`."""

    root = ""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The next step after a name that is not among the `known` ones."""
    by_lower_case = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1):
        return f"Did you mean `{by_lower_case[close[0]]}`?"
    return f"Use one of: {', '.join(by_lower_case.values())}." if by_lower_case else "Remove it."
