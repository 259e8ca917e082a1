"""What a comparison of two data flows says."""

from dataclasses import dataclass
from typing import Literal

from workbench.base.errors import Place

Kind = Literal["value", "memory", "control", "grid", "hint", "token"]


@dataclass(frozen=True)
class Difference:
    kind: Kind
    message: str
    original: Place | None = None
    port: Place | None = None


@dataclass(frozen=True)
class FlowComparison:
    """How the data flow of two programs compares.

    A result of `same` may come with differences that only touch speed: hints, and extra tokens.
    """

    result: Literal["same", "differs", "unknown"]
    differences: tuple[Difference, ...] = ()
