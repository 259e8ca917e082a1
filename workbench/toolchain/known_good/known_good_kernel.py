"""The original of `rust/known_good.rs`. Only the loader's child process imports it."""

from typing import Any

import cuda.tile as ct


@ct.kernel  # type: ignore[untyped-decorator]
def add(a: Any, b: Any, out: Any, TILE: ct.Constant[int]) -> None:
    block = ct.bid(0)
    left = ct.load(a, (block,), (TILE,), padding_mode=ct.PaddingMode.ZERO)
    right = ct.load(b, (block,), (TILE,), padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, (block,), left + right)
