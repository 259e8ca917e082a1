"""Views. One is held as a row for each block: the base address, the extents, then the strides."""

from collections.abc import Sequence

import numpy as np

from workbench.tileir.dtypes import Array, byte_size, wrapped
from workbench.tileir.ir import Operation, TensorView, TiledView
from workbench.tileir.lanes import Boxes
from workbench.tileir.ops.registry import Function, OperationBuilder, function, step
from workbench.tileir.state import BlockFrame, Step

# No array reaches this far, so such a tile takes the long way, to be reported.
_FAR = 1 << 62


@function("make_tensor_view")
def tensor_view(operation: Operation) -> Function:
    view = operation.result.type
    assert isinstance(view, TensorView)
    fields = [None, *view.shape, *view.strides]
    template = np.array([[field or 0 for field in fields]], np.int64)
    dynamic = [column for column, field in enumerate(fields) if field is None]

    def compute(*operands: Array) -> Array:
        rows = template.repeat(max(map(len, operands)), axis=0)
        for column, operand in zip(dynamic, operands, strict=True):
            rows[:, column] = operand
        return rows

    return compute


@step("get_tensor_shape", "get_index_space_shape")
def view_shape(operation: Operation, builder: OperationBuilder) -> Step:
    source, rank = operation.operands[0], len(operation.results)
    tiled = operation.name == "get_index_space_shape"
    axes, steps = (source.view.axes, source.view.steps) if tiled else (tuple(range(rank)), (1,) * rank)

    def run(frame: BlockFrame) -> None:
        rows = frame.values[source.slot]
        for result, axis, stride in zip(operation.results, axes, steps, strict=True):
            frame.values[result.slot] = wrapped(-(-rows[:, 1 + axis] // stride), result.tile.element)

    return run


class Addressing:
    """Where the elements of a view's tile lie."""

    def __init__(self, view: TiledView) -> None:
        self._view = view
        self._size = byte_size(view.tensor.element)
        self._rank = len(view.tile_shape)
        self._within = [np.arange(extent) for extent in view.tile_shape]

    def positions(self, axis: int, index: Array) -> Array:
        """Along one tile axis, the tensor's positions: a row for each block."""
        index = index.astype(np.int64)
        if axis == self._view.sparse_axis:
            return index
        positions: Array = index[:, None] * self._view.steps[axis] + self._within[axis]
        return positions

    def boxes(self, rows: Array, index: Sequence[Array]) -> Boxes | None:
        """The tiles, if all blocks use one view and each tile is wholly within it."""
        view = self._view
        if len(rows) > 1 or view.sparse_axis is not None:
            return None
        base, *numbers = rows[0].tolist()
        strides = tuple(numbers[self._rank + tensor_axis] for tensor_axis in view.axes)
        starts = np.array([base])
        lowest, end = base, base + self._size
        for axis, along in enumerate(index):
            step, extent, stride = view.steps[axis], view.tile_shape[axis], strides[axis] * self._size
            least, most = (int(along[0]),) * 2 if len(along) == 1 else (int(along.min()), int(along.max()))
            if least < 0 or stride < 0 or most * step + extent > numbers[view.axes[axis]]:
                return None
            lowest += least * step * stride
            end += (most * step + extent - 1) * stride
            if most and step * stride < _FAR:
                starts = starts + np.multiply(along, step * stride, dtype=np.int64)
        return Boxes(view.tensor.element, starts, view.tile_shape, strides, lowest, end)

    def locate(self, rows: Array, index: Sequence[Array]) -> tuple[Array, list[Array | None]]:
        """The addresses, and for each axis which positions are within the tensor, or None if all are."""
        addresses = rows[:, 0].reshape(-1, *[1] * self._rank)
        masks: list[Array | None] = []
        for axis, tensor_axis in enumerate(self._view.axes):
            positions = self.positions(axis, index[axis])
            shape = [-1] + [positions.shape[1] if other == axis else 1 for other in range(self._rank)]
            inside = (positions >= 0) & (positions < rows[:, 1 + tensor_axis, None])
            masks.append(None if inside.all() else inside.reshape(shape))
            strides = rows[:, 1 + self._rank + tensor_axis, None] * self._size
            addresses = addresses + (positions * strides).reshape(shape)
        return addresses, masks
