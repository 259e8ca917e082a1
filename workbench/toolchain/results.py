"""What the toolchain hands back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench.base.errors import TileportError
from workbench.base.jobs import Diagnostic
from workbench.model.launches import Grid
from workbench.model.programs import Binding

# What diagnostics and the bytecode's locations call the kernel file.
RUST_FILE = "src/lib.rs"


@dataclass(frozen=True)
class Problem:
    """Why a launch got no further. `detail` is the tool's own text; `reproducer` a folder."""

    verdict: Literal["unsupported", "failed", "compiler-fault"]
    message: str
    rust_line: int | None = None
    detail: str = ""
    reproducer: str | None = None

    @property
    def misfit(self) -> str | None:
        """The output, if the launcher cuts it into other pieces than the entry declares."""
        found = re.match(r"the entry declares the tile of (\w+)", self.message)
        return found[1] if found else None


@dataclass(frozen=True)
class Plan:
    """What a launcher asked for.

    `named` has the entry's generics and its own scalar arguments by name, as text.
    `request` is the same plan as the lowerer reads it. `by_arch` has what the launcher asks for instead on
    each architecture that it names in `runs_on`.
    """

    entry: str
    grid: Grid
    generics: tuple[str, ...]
    arguments: tuple[Binding, ...]
    hints: Mapping[str, int]
    named: Mapping[str, str]
    request: Mapping[str, Any] = field(repr=False, compare=False)
    by_arch: Mapping[str, "Plan | Problem"] = field(default_factory=dict)


@dataclass(frozen=True)
class Build:
    """A kernel file after cargo. If it is `ok`, there is a plan or a problem for each launch."""

    rust: str
    ok: bool
    diagnostics: tuple[Diagnostic, ...]
    safe: bool
    plans: tuple[Plan | Problem, ...] = ()
    auto_plans: tuple[Plan | Problem, ...] | None = None


class AssemblerError(TileportError):
    """Bytecode on which a working assembler fails."""

    exit_status = 1

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem
