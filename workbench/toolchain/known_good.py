"""The launch of `rust/known_good.rs`."""

from workbench.kernels.records import ArraySpec, Launch

_A, _B, _OUT = (ArraySpec("float32", (1000,), (1,), buffer) for buffer in range(3))

LAUNCH = Launch("known_good:add", (4, 1, 1), {"a": _A, "b": _B, "out": _OUT, "TILE": 256})
