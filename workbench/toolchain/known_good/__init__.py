"""A kernel and its port that are known to be right, to tell a broken set-up from a broken kernel."""

from pathlib import Path

from workbench.model.facts import KernelRef
from workbench.model.launches import ArraySpec, Launch

_A, _B, _OUT = (ArraySpec("float32", (1000,), (1,), buffer) for buffer in range(3))

KERNEL = KernelRef("known_good_kernel:add", str(Path(__file__).parent))
LAUNCH = Launch(KERNEL.kernel, (4, 1, 1), {"a": _A, "b": _B, "out": _OUT, "TILE": 256})
