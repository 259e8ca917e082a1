"""Decodes the table of types."""

from dataclasses import dataclass
from typing import Literal, TypeVar

from workbench.tileir.bytecode.cursor import Cursor, malformed
from workbench.tileir.errors import UnknownOperation
from workbench.tileir.ir import TensorView, Tile, TiledView, Token, Type

LARGEST_TILE = 1 << 24
_LARGEST_RANK = 16
_DYNAMIC = -(1 << 63)
_ELEMENTS = {
    **dict(enumerate(["i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "tf32", "f64"])),
    10: "f8e4m3fn",
    11: "f8e5m2",
    18: "f8e8m0fnu",
    19: "f4e2m1fn",
    22: "i4",
    130: "f8e5m3fnu",
}
_Padding = Literal["zero", "neg_zero", "nan", "pos_inf", "neg_inf"]
_PADDINGS: tuple[_Padding, ...] = ("zero", "neg_zero", "nan", "pos_inf", "neg_inf")
_POINTER, _TILE, _TENSOR, _PARTITION, _FUNCTION, _TOKEN = range(12, 18)
_GATHER, _STRIDED = 20, 21


@dataclass(frozen=True)
class Element:
    name: str
    pointee: str = ""


@dataclass(frozen=True)
class FunctionType:
    parameters: tuple[Type, ...]


Decoded = Type | Element | FunctionType
Kind = TypeVar("Kind")


class TypeTable:
    def __init__(self, items: list[bytes], minor: int) -> None:
        self._items = items
        self._minor = minor
        self._decoded: dict[int, Decoded] = {}
        self._depth = 0

    def read(self, cursor: Cursor, kind: type[Kind]) -> Kind:
        decoded = self.read_any(cursor)
        if not isinstance(decoded, kind):
            raise malformed(f"a type is no {kind.__name__}")
        return decoded

    def read_value_type(self, cursor: Cursor) -> Type:
        decoded = self.read_any(cursor)
        if isinstance(decoded, Element | FunctionType):
            raise malformed("a value is neither a tile, a view nor a token")
        return decoded

    def read_any(self, cursor: Cursor) -> Decoded:
        number = cursor.pick(range(len(self._items)), "type")
        if number not in self._decoded:
            self._depth += 1
            if self._depth > 8:
                raise malformed("a type contains itself")
            self._decoded[number] = self._decode(Cursor(self._items[number]))
            self._depth -= 1
        return self._decoded[number]

    def _decode(self, cursor: Cursor) -> Decoded:
        tag = cursor.varint()
        if tag in _ELEMENTS:
            return Element(_ELEMENTS[tag])
        if tag == _TOKEN:
            return Token()
        if tag == _FUNCTION:
            return FunctionType(tuple(self.read_value_type(cursor) for _ in range(cursor.count())))
        if tag == _TILE:
            element = self.read(cursor, Element)
            return _checked(Tile(element.name, cursor.integers(8), element.pointee))
        if tag in (_POINTER, _TENSOR):
            if self._minor >= 4:
                cursor.varint()  # says whether the memory is multicast, which only multimem operations mind
            name = self.read(cursor, Element).name
            return Element("ptr", name) if tag == _POINTER else self._tensor(name, cursor)
        if tag in (_PARTITION, _GATHER, _STRIDED):
            return self._tiled(tag, cursor)
        raise UnknownOperation(f"The Tile IR has a type that tileport does not know (tag {tag}).")

    def _tensor(self, element: str, cursor: Cursor) -> TensorView:
        shape, strides = (tuple(None if n == _DYNAMIC else n for n in cursor.integers(8)) for _ in range(2))
        if len(shape) != len(strides):
            raise malformed("a view's shape and strides differ in length")
        return TensorView(element, shape, strides)

    def _tiled(self, tag: int, cursor: Cursor) -> TiledView:
        padded = cursor.varint() if self._minor >= 3 else 0
        tile_shape = cursor.integers(4)
        steps = cursor.integers(4) if tag == _STRIDED else tile_shape
        tensor = self.read(cursor, TensorView)
        rank = len(tensor.shape)
        sparse_axis = None
        if tag == _GATHER:
            sparse_axis, axes, steps = cursor.pick(range(rank), "axis"), tuple(range(rank)), (1,) * rank
        else:
            axes = cursor.integers(4)
        if self._minor < 3:
            padded = cursor.varint()
        if sorted(axes) != list(range(rank)) or not len(tile_shape) == len(steps) == rank:
            raise malformed("a view's tile does not have the axes of its tensor")
        _checked(Tile(tensor.element, tile_shape))
        if min(steps, default=1) < 1:
            raise malformed("a view's step is not positive")
        padding = cursor.pick(_PADDINGS, "padding") if padded & 1 else None
        return TiledView(tensor, tile_shape, axes, steps, padding, sparse_axis)


def _is_power_of_two(extent: int) -> bool:
    return extent > 0 and extent.bit_count() == 1


def _checked(tile: Tile) -> Tile:
    if (
        len(tile.shape) > _LARGEST_RANK
        or not all(map(_is_power_of_two, tile.shape))
        or tile.size > LARGEST_TILE
    ):
        raise malformed(f"no tile can have the shape {list(tile.shape[:_LARGEST_RANK])}")
    return tile
