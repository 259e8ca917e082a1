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
    """How two data flows compare. `same` allows differences that only touch speed: hints, extra tokens."""

    result: Literal["same", "differs", "unknown"]
    differences: tuple[Difference, ...] = ()
