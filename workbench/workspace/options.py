"""What a command asks of a workspace."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# The tuner's budget for each kernel, unless a command gives another.
TUNE_SECONDS = 30.0

Form = Literal["auto", "safe", "literal"]


@dataclass(frozen=True)
class Intake:
    """The kernels and launches to add. `patterns` narrow both these and the kernels that are run."""

    sources: tuple[str, ...] = ()
    samples: bool = False
    launch_files: tuple[Path, ...] = ()
    patterns: tuple[str, ...] = ()

    @property
    def empty(self) -> bool:
        return not (self.sources or self.samples or self.launch_files)


@dataclass(frozen=True)
class RunOptions:
    """A command's options. For `python`, `archs` and `form` the workspace remembers the last ones.

    `operators` are the patterns of --operator. An operator that they name counts as asked for.
    """

    python: str | None = None
    drafter: Literal["rules", "model"] = "rules"
    archs: tuple[str, ...] = ()
    device: Literal["auto", "cpu", "gpu"] = "auto"
    gpu: int | None = None
    model: str | None = None
    api_base: str | None = None
    widen: float = 1.0
    form: Form | None = None
    operators: tuple[str, ...] = ()
