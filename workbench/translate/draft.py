"""What the translator hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.base.errors import Place
from workbench.model.operators import Slots
from workbench.model.plans import Remark


@dataclass(frozen=True)
class Draft:
    """A kernel's Rust and its plan. `line_map` goes from Rust line to Python line; both count from 1.

    `plan` is TOML for a person to read and edit: comments describe the port, and keys hold the choices.
    `remarks` are the choices and risks for the plan's numbered steps. `supplied` has an operator's
    parameters that are functions.
    """

    rust: str
    line_map: Mapping[int, Place]
    plan: str
    not_ported: tuple[Place, ...] = ()
    remarks: tuple[Remark, ...] = ()
    supplied: Mapping[str, Slots] = field(default_factory=dict)
