"""What an operation promises the compiler. None is a promise that the proof does not follow."""

from workbench.tileir import ir
from workbench.tileir.dtypes import BITS
from workbench.verify.proof.kernels.memory import View
from workbench.verify.proof.kernels.side import ProofSide
from workbench.verify.proof.kernels.tiles import Shape, SymbolicTile
from workbench.verify.proof.symbolic.terms import Formula, integer_range


def piece_index(side: ProofSide, operation: ir.Operation, whole: Shape, piece: Shape) -> list[Formula]:
    index = [side.number(operation, value) for value in operation.groups["index"]]
    inside = (i.within(0, n // size - 1) for i, n, size in zip(index, whole, piece, strict=True))
    side.promise(side.terms.all(inside), operation, "a piece is within its tile")
    return index


def does_not_wrap(side: ProofSide, operation: ir.Operation) -> Formula | None:
    source, target = operation.operands[0].tile.element, operation.result.tile.element
    if operation.name == "shli" or "i1" in (source, target):
        return None
    arithmetic, claims = side.arithmetic(operation), []
    for signed in {"nsw": [True], "nuw": [False], "nw": [True, False]}[operation.attributes["overflow"]]:
        exact = [arithmetic.read(side.values[v].anywhere, source, signed) for v in operation.operands]
        claims.append(arithmetic.apply(operation, exact).within(*integer_range(BITS[target], signed)))
    return side.terms.all(claims)


def assumed(side: ProofSide, operation: ir.Operation) -> Formula | None:
    predicate, value = operation.attributes["predicate"], side.values[operation.operands[0]]
    tile: SymbolicTile = value.base if isinstance(value, View) else value
    if predicate.kind == "same_elements" or any(predicate.numbers[1:] if predicate.kind == "div_by" else ()):
        return None
    if tile.element == "ptr":
        divisor = predicate.numbers[0] or 1
        if predicate.kind != "div_by" or (tile.array is None and divisor > 1) or 16 % divisor:
            return None
        address = (tile.array.offset + tile.anywhere) * tile.array.item_bytes if tile.array else tile.anywhere
        return (address % divisor).equals(0)
    number = side.arithmetic(operation).read(tile.anywhere, tile.element)
    if predicate.kind == "div_by":
        return (number % (predicate.numbers[0] or 1)).equals(0)
    low, high = predicate.numbers
    return number.within(number if low is None else low, number if high is None else high)
