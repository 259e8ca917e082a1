"""What the translator hands back."""

from collections.abc import Mapping
from dataclasses import dataclass

from workbench.base.errors import Place
from workbench.model.plans import Remark


@dataclass(frozen=True)
class Draft:
    """A kernel's Rust and its plan. `line_map` goes from Rust line to Python line; both count from 1.

    `plan` is TOML for a person to read and edit: comments describe the port, and keys hold the choices.
    `remarks` are the choices and risks for the plan's numbered steps.
    """

    rust: str
    line_map: Mapping[int, Place]
    plan: str
    not_ported: tuple[Place, ...] = ()
    remarks: tuple[Remark, ...] = ()
