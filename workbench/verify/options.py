"""How a port is to be judged."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Device = Literal["auto", "cpu", "gpu"]


@dataclass(frozen=True)
class Options:
    """How a port is to be judged.

    `quick` is for a save: only small launches run. `results` is the file that a bundle wrote.
    `widen` multiplies every floating-point bound. Only a person may set it, and the verdict then says so.
    `reproducers` is the folder for input on which one of NVIDIA's tools broke.
    Without `derive` only the given launches run: that is for the first verdict after a save, and for
    timing a port which has passed in full.
    """

    device: Device = "auto"
    gpu: int | None = None
    archs: tuple[str, ...] = ()
    quick: bool = False
    timing: bool = False
    results: Path | None = None
    seed: int = 0
    widen: float = 1.0
    reproducers: Path | None = None
    derive: bool = True

    @property
    def is_first_look(self) -> bool:
        """Only the small given launches run, and only on the CPU. A pass is not assembled yet."""
        return self.quick and not self.derive
