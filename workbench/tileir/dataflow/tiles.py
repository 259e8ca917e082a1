"""The terms for operations that have no regions: on tiles, on views and on memory."""

from collections import defaultdict
from collections.abc import Sequence

from workbench.tileir.dataflow.algebra import Algebra
from workbench.tileir.dataflow.parameters import Memories
from workbench.tileir.dataflow.terms import Label, Term, TermUse, Undecidable, long_axes, squeezed
from workbench.tileir.dtypes import from_constant
from workbench.tileir.ir import ACCESSES, LOADS, Operation, TensorView, Tile, Token, Value
from workbench.tileir.validation import ELEMENTWISE

_PASSING = ("assume", "make_partition_view", "make_strided_view", "make_gather_scatter_view")
_WHOLE_TILE = ("cat", "extract", "insert", "pack", "unpack", "mmaf", "mmai", "mmaf_scaled")
_PROMISES = ("hints", "inbounds")


def element_name(tile: Tile) -> str:
    return f"ptr<{tile.pointee}>" if tile.pointee else tile.element


def rank(value: Value) -> int:
    return len(squeezed(value.type.shape)) if isinstance(value.type, Tile) else 0


def data(values: Sequence[Value]) -> list[Value]:
    return [value for value in values if not isinstance(value.type, Token)]


class TileTerms:
    """The terms so far: in `uses` for each value, and in `accesses` for each load, store and atomic."""

    def __init__(self, memories: Memories) -> None:
        self.graph = Algebra()
        self.uses: dict[Value, TermUse] = {}
        self.accesses: defaultdict[Operation, set[Term]] = defaultdict(set)
        self._memories = memories

    def evaluate(self, operation: Operation, memory: list[TermUse]) -> None:
        """Changes `memory`, which has the state of each part."""
        name, results = operation.name, data(operation.results)
        operands = [self.uses[value] for value in data(operation.operands)]
        if name in ACCESSES:
            self._access(operation, memory)
        elif name in ("assert", "print_tko"):
            if name != "assert" or not operands[0].is_number(1):
                details = (operation.attributes["format"],) if name == "print_tko" else ()
                memory[0] = self.graph.make(Label(name, "memory", details), [memory[0], *operands])
        elif name in ("get_tile_block_id", "get_num_tile_blocks"):
            for axis, result in enumerate(results):
                self.uses[result] = self.graph.make(Label(name, "i32", (axis,)))
        elif name in ("get_tensor_shape", "get_index_space_shape"):
            self._extents(operation, operands[0])
        elif results:
            self.uses[operation.result] = self._single(operation, operands)

    def _single(self, operation: Operation, operands: list[TermUse]) -> TermUse:
        name, graph = operation.name, self.graph
        if name in _PASSING:
            return operands[0]
        if name == "make_tensor_view":
            return self._view(operation, operands)
        tile = operation.result.tile
        element, result_rank = element_name(tile), rank(operation.result)
        if name == "select":
            return graph.choose(*operands)
        if name in ELEMENTWISE:
            return graph.apply(name, element, operands, **operation.attributes)
        if name == "constant":
            values = from_constant(operation.attributes["data"], tile)
            if values.size == 1:
                return graph.constant(values, element)
            return graph.make(
                Label("constants", element, (values.tobytes(), squeezed(tile.shape))), (), result_rank
            )
        if name == "iota":
            return (
                graph.make(Label(name, element, (tile.size,)), (), 1)
                if result_rank
                else graph.number(0, element)
            )
        if name in ("broadcast", "permute", "reshape"):
            return self._laid_out(operation, operands[0])
        if name in _WHOLE_TILE:
            shapes = tuple(value.tile.shape for value in (*operation.operands, operation.result))
            settings = sorted(item for item in operation.attributes.items() if item != ("fast", False))
            return graph.make(Label(name, element, (*settings, ("shapes", shapes))), operands, result_rank)
        raise Undecidable(f"it does not follow `{name}`")

    def _laid_out(self, operation: Operation, source: TermUse) -> TermUse:
        before, after = operation.operands[0].tile.shape, operation.result.tile.shape
        if operation.name == "reshape":
            if squeezed(before) == squeezed(after) or not source.axes:
                return source
            shapes = squeezed(before), squeezed(after)
            if source.name == "reshape" and source.axes == tuple(range(len(shapes[0]))):
                inner, reshaped = source.term.label.details
                if reshaped == shapes[0]:
                    source, shapes = source.term.operands[0], (inner, shapes[1])  # type: ignore[assignment]
            if shapes[0] == shapes[1]:
                return source
            return self.graph.make(Label("reshape", source.element, shapes), [source], len(shapes[1]))
        sources = operation.attributes.get("axes", range(len(after)))
        landing = [sources[axis] for axis in long_axes(after)]
        return source.moved([landing.index(axis) for axis in long_axes(before)])

    def _wide(self, use: TermUse) -> TermUse:
        return self.graph.apply("exti", "i64", [use], signed=True)

    def _view(self, operation: Operation, operands: list[TermUse]) -> TermUse:
        view = operation.result.type
        assert isinstance(view, TensorView)
        base, *dynamic = operands
        numbers = [
            self._wide(dynamic.pop(0)) if number is None else self.graph.number(number, "i64")
            for number in (*view.shape, *view.strides)
        ]
        # Python makes up a stride for an axis of one element, along which nothing ever steps.
        for axis, extent in enumerate(numbers[: len(view.shape)]):
            if extent.is_number(1):
                numbers[len(view.shape) + axis] = self.graph.number(0, "i64")
        return self.graph.make(Label("view", "view", (view.element,)), [base, *numbers])

    def _extents(self, operation: Operation, view: TermUse) -> None:
        tiled = operation.operands[0].view if operation.name == "get_index_space_shape" else None
        for axis, result in enumerate(operation.results):
            source, element = (tiled.axes[axis] if tiled else axis), result.tile.element
            if view.name == "view":
                extent = self.graph.apply("trunci", element, [view.term.operands[1 + source]])
            else:
                extent = self.graph.make(Label("extent", element, (source,)), [view])
            step = self.graph.number(tiled.steps[axis] if tiled else 1, element)
            self.uses[result] = self.graph.apply("divi", element, [extent, step], signed=True, rounding="up")

    def _access(self, operation: Operation, memory: list[TermUse]) -> None:
        graph, is_load = self.graph, operation.name in LOADS
        settings = {key: value for key, value in operation.attributes.items() if key not in _PROMISES}
        if settings["order"] == "weak":
            settings.pop("scope", None)
        operands = {
            role: [self.uses[value] for value in data(group)] for role, group in operation.groups.items()
        }
        if view := operation.optional("view"):
            tiled = view.view
            settings |= {"tile": tiled.tile_shape, "axes": tiled.axes, "steps": tiled.steps}
            settings |= {"sparse_axis": tiled.sparse_axis, "padding": tiled.padding if is_load else None}
            operands["index"] = [self._wide(use) for use in operands["index"]]
        else:
            settings["tile"] = squeezed(operation.operand("pointers").tile.shape)
            mask = operands.setdefault("mask", [graph.number(1, "i1")])[0]
            if is_load and (mask.is_number(1) or "padding" not in operands):
                operands["padding"] = [graph.make(Label("undetermined", operation.result.tile.element))]
        part = self._memories.of.get(operation)
        before = graph.make(Label("unwritten", "memory")) if part is None else memory[part]
        inputs = [before, *(use for role in sorted(operands) for use in operands[role])]
        details = tuple(sorted(settings.items()))
        if is_load:
            label = Label(operation.name, element_name(operation.result.tile), details)
            done = self.uses[operation.result] = graph.make(label, inputs, rank(operation.result))
            if part is not None and settings["order"] != "weak":
                memory[part] = graph.make(Label("acquire", "memory"), [before, done])
        else:
            assert part is not None
            done = memory[part] = graph.make(Label(operation.name, "memory", details), inputs)
            for result in data(operation.results):
                self.uses[result] = graph.make(Label("previous", result.tile.element), [done], rank(result))
        self.accesses[operation].add(done.term)
