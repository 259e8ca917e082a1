"""What can go wrong with one kernel or source while the others go on."""

import difflib
from collections.abc import Iterable

from workbench.base.errors import TileportError


class OriginalFails(TileportError):
    """A launch of the Python kernel that cuda.tile itself refuses."""

    exit_status = 1


def suggestion(word: str, known: Iterable[str]) -> str:
    """The next step after a name that is not among the `known` ones."""
    by_lower_case = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1):
        return f"Did you mean `{by_lower_case[close[0]]}`?"
    return f"Use one of: {', '.join(by_lower_case.values())}." if by_lower_case else "Remove it."
