"""The patterns of --kernel and --operator."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from workbench.model.facts import KernelRef


def matches(kernel: str, patterns: Sequence[str]) -> bool:
    """A pattern with no `:` may also match the module or the name alone. No pattern matches all."""
    ref = KernelRef(kernel)
    return not patterns or any(
        pattern == text or fnmatchcase(text, pattern)
        for pattern in patterns
        for text in ((kernel,) if ":" in pattern else (kernel, ref.module, ref.name))
    )
