"""What a kernel promises the compiler, and its assertions."""

from typing import Any

import numpy as np

from workbench.tileir.dtypes import BITS, Array, byte_size, integers
from workbench.tileir.ir import Operation, Predicate, TensorView, Tile
from workbench.tileir.ops.integers import ARITHMETIC
from workbench.tileir.ops.registry import OperationBuilder, Promise, promise, step, unchanged
from workbench.tileir.ops.shapes import full
from workbench.tileir.state import BlockFrame, Step


@promise("assume")
def assumed(operation: Operation) -> Promise:
    predicate: Predicate = operation.attributes["predicate"]
    if isinstance(operation.result.type, TensorView):
        divisor = np.int64(predicate.numbers[0] or 1)
        return lambda view: view[:, 0] % divisor != 0, f"a view's address is divisible by {divisor}"
    tile = operation.result.tile
    if predicate.kind == "div_by":
        return _divisible(tile, *predicate.numbers)
    if predicate.kind == "same_elements":
        return _same_elements(tile, [size or 1 for size in predicate.numbers])
    low, high = predicate.numbers
    least, most = (-(1 << 63) if low is None else low), ((1 << 63) - 1 if high is None else high)
    bounds = [f"at {word} {bound}" for word, bound in (("least", low), ("most", high)) if bound is not None]

    def broken(values: Array) -> Array:
        numbers = integers(values, tile.element, signed=True)
        return (numbers < least) | (numbers > most)

    return broken, f"a value is {' and '.join(bounds)}"


def _divisible(tile: Tile, divisor: int | None, every: int | None, along: int | None) -> Promise:
    modulus = np.int64(divisor or 1)
    words = f"{'an address' if tile.pointee else 'a value'} is divisible by {modulus}"
    if every is None or along is None:
        return lambda values: values % modulus != 0, words
    unit = byte_size(tile.pointee) if tile.pointee else 1
    positions = np.arange(tile.shape[along])

    def broken(values: Array) -> Array:
        rows = np.moveaxis(full(values, tile.shape), along + 1, -1)
        firsts = rows[..., positions - positions % every]
        wrong: Array = (firsts % modulus != 0) | (rows - firsts != positions % every * unit)
        return wrong

    return broken, f"{words} at the start of each run of {every} consecutive ones"


def _same_elements(tile: Tile, sizes: list[int]) -> Promise:
    firsts: tuple[Any, ...] = np.ix_(
        *(np.arange(n) // size * size for n, size in zip(tile.shape, sizes, strict=True))
    )

    def broken(values: Array) -> Array:
        values = full(values, tile.shape)
        wrong: Array = values != values[:, *firsts]
        return wrong

    return broken, f"each group of {sizes} elements holds one value"


@promise("addi", "subi", "muli", "negi", "shli", "trunci")
def no_wrap(operation: Operation) -> Promise | None:
    overflow = operation.attributes.get("overflow", "none")
    if overflow == "none":
        return None
    source, bits = operation.operands[0].tile.element, BITS[operation.result.tile.element]
    compute = ARITHMETIC.get(operation.name, unchanged)
    # A 64-bit significand holds every result that is near the limits exactly.
    wide = np.longdouble if source == "i64" else np.float64

    def wraps(operands: tuple[Array, ...], signed: bool) -> Array:
        numbers: list[Array] = [integers(operand, source, signed).astype(wide) for operand in operands]
        exact = numbers[0] * 2 ** numbers[1] if operation.name == "shli" else compute(*numbers)
        least = -(1 << bits - 1) if signed else 0
        outside: Array = (exact < wide(least)) | (exact >= wide(least + (1 << bits)))
        return outside

    def broken(*operands: Array) -> Array:
        if overflow == "nw":
            return wraps(operands, True) | wraps(operands, False)
        return wraps(operands, overflow == "nsw")

    return broken, f"`{operation.name}` does not wrap around"


@step("assert")
def assertion(operation: Operation, builder: OperationBuilder) -> Step:
    slot, message = operation.operands[0].slot, operation.attributes["message"]

    def check(frame: BlockFrame) -> None:
        holds = frame.values[slot]
        if not holds.all():
            deed = f"fails an assertion: {message.rstrip('. ')}" if message else "fails an assertion"
            frame.run.report("assert", operation, frame.first_block(~holds), deed)

    return check
