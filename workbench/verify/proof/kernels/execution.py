"""Runs one block of a kernel on terms. An `if` becomes a guard."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from workbench.tileir import ir
from workbench.tileir.dtypes import byte_size, from_constant
from workbench.tileir.validation import ELEMENTWISE
from workbench.verify.proof.kernels.accesses import access_of, view_of
from workbench.verify.proof.kernels.combinations import combined
from workbench.verify.proof.kernels.elementwise import number_of
from workbench.verify.proof.kernels.instance import Passed
from workbench.verify.proof.kernels.promises import assumed, does_not_wrap, piece_index
from workbench.verify.proof.kernels.side import ProofSide, RegionExit, Value
from workbench.verify.proof.kernels.tiles import Lane, SymbolicTile, flat_index, kind_of, unknown
from workbench.verify.proof.launcher.arguments import SymbolicArray
from workbench.verify.proof.symbolic.terms import Formula

_WHOLE_TILES = frozenset({"reduce", "scan", "mmaf", "mmai", "mmaf_scaled", "pack", "unpack"})
_VIEWS = frozenset({"make_partition_view", "make_strided_view", "make_gather_scatter_view"})
_FROM_NUMBERS = frozenset({"int_to_ptr", "ptr_to_int", "ptr_to_ptr"})


class Execution(ProofSide):
    """A side that can run its operations."""

    def run(self) -> None:
        body = self.block.entry.body
        for parameter, passed in zip(body.arguments, self.block.arguments, strict=True):
            self.values[parameter] = self._argument(parameter.tile, passed)
        self.region(body)

    def _argument(self, kind: ir.Tile, passed: Passed) -> SymbolicTile:
        if not isinstance(passed, Formula):
            fits = (
                isinstance(passed, SymbolicArray)
                and kind.pointee
                and byte_size(kind.pointee) == passed.item_bytes
            )
            return replace(self.uniform("ptr", (), self.terms.of(0)), array=passed if fits else None)
        while passed.op == "if" and self.solver.glance(~passed.args[0], self.guard):
            passed = passed.args[2]
        sort = kind_of(kind.element)[0]
        if passed.sort != sort:
            passed = passed.equals(1) if sort == "Bool" else passed.choose(1, 0)
        return self.uniform(kind.element, (), passed)

    def region(self, region: ir.Region) -> list[RegionExit]:
        exits: list[RegionExit] = []
        for operation in region.operations:
            if operation.name in ir.TERMINATORS:
                exits.append(
                    RegionExit(operation.name, self.guard, [self.values.get(v) for v in operation.operands])
                )
            elif operation.name == "if" and operation in self.live:
                exits += self._branch(operation)
                if self.guard is self.terms.false:
                    break
            elif operation in self.live:
                self.step(operation)
        return exits

    def _branch(self, operation: ir.Operation) -> list[RegionExit]:
        test, before = self.values[operation.operand("condition")].at(()), self.guard
        if self.solver.glance(test, before) or self.solver.glance(~test, before):
            test = self.terms.of(self.solver.glance(test, before))
        exits: list[RegionExit] = []
        for case, region in zip((test, ~test), operation.regions, strict=True):
            self.guard = before & case
            exits += self.region(region) if self.guard is not self.terms.false else []
        going_on, leaving = (
            [each for each in exits if (each.kind == "yield") is stays] for stays in (True, False)
        )
        self.guard = self.terms.any(each.guard for each in going_on) & before if leaving else before
        self.values.update(
            zip(operation.results, self.merged(operation, going_on, operation.results), strict=True)
        )
        return leaving

    def merged(
        self, operation: ir.Operation, exits: Sequence[RegionExit], targets: Sequence[ir.Value]
    ) -> list[Value]:
        """The values that the targets get, by whichever of the exits is taken."""
        merged: list[Value] = []
        for position, target in enumerate(targets):
            result = exits[-1].values[position] if exits and target in self.live else None
            for number, each in enumerate(exits[:-1] if result else ()):
                shared = set.intersection(*(set(other.guard.conjuncts) for other in exits))
                test = self.terms.all(part for part in each.guard.conjuncts if part not in shared)
                result = self._either(operation, test, exits[number].values[position], result)
            merged.append(result)
        return merged

    def _either(self, operation: ir.Operation, test: Formula, yes: Value, no: Value) -> Value:
        if yes is no:
            return yes
        if not isinstance(yes, SymbolicTile) or not isinstance(no, SymbolicTile) or yes.array is not no.array:
            raise self.unproved("the proof does not follow a choice between arrays", operation)
        return replace(yes, compute=lambda lane: test.choose(yes.at(lane), no.at(lane)))

    def step(self, operation: ir.Operation) -> None:
        results = self._results(operation)
        self.values.update(zip(operation.results, results, strict=False))
        for result in results:
            # Working each tile out now keeps later calls shallow, and states its facts early.
            if isinstance(result, SymbolicTile):
                self.origins.setdefault(result.anywhere, operation)

    def _results(self, operation: ir.Operation) -> Sequence[Value]:
        name, operands = operation.name, [self.values.get(value) for value in operation.operands]
        if name in ("for", "loop"):
            return self.loop(operation)
        if name in ("make_token", "join_tokens", "print_tko"):
            return []
        if name in ir.ACCESSES:
            return [self.access(access_of(self, operation))]
        if name in _WHOLE_TILES:
            return combined(self, operation)
        if name in ("get_tile_block_id", "get_num_tile_blocks"):
            numbers = self.block.ids if name == "get_tile_block_id" else self.block.grid
            return [self.uniform("i32", (), number) for number in numbers]
        if name == "assert":
            self.promise(self.values[operation.operands[0]].anywhere, operation, "an assertion holds")
            return []
        if name == "assume":
            self.promise(assumed(self, operation), operation, "what it tells the compiler to assume is true")
        if name == "assume" or name in _VIEWS:
            return operands[:1]
        if name == "make_tensor_view":
            return [view_of(self, operation)]
        if name in ("get_tensor_shape", "get_index_space_shape"):
            shape = self.values[operation.operands[0]].shape
            if isinstance(view := operation.operands[0].type, ir.TiledView):
                shape = [(shape[axis] + n - 1) // n for axis, n in zip(view.axes, view.steps, strict=True)]
            return [
                self.uniform(v.tile.element, (), n) for v, n in zip(operation.results, shape, strict=True)
            ]
        return [self._tile(operation, operands)]

    def _tile(self, operation: ir.Operation, operands: Sequence[Any]) -> SymbolicTile:
        name, terms, attributes = operation.name, self.terms, operation.attributes
        arrays = [each.array for each in operands if isinstance(each, SymbolicTile) and each.element == "ptr"]
        gives_tile = len(operation.results) == 1 and isinstance(operation.result.type, ir.Tile)
        if name in _FROM_NUMBERS or not gives_tile or any(array is not arrays[0] for array in arrays):
            raise self.unproved(f"the proof does not follow this `{name}`", operation)
        element, shape = operation.result.tile.element, operation.result.tile.shape
        if name in ELEMENTWISE and (bool(arrays) == (element == "ptr")):
            arithmetic = self.arithmetic(operation)
            if attributes.get("overflow", "none") != "none":
                self.promise(does_not_wrap(self, operation), operation, f"`{name}` does not wrap around")

            def compute(lane: Lane) -> Formula:
                term = arithmetic.apply(operation, [each.at(lane) for each in operands])
                self.origins.setdefault(term, operation)
                return term

            return SymbolicTile(terms, element, shape, compute, arrays[0] if arrays else None)
        if name == "constant":
            data = from_constant(attributes["data"], operation.result.tile)
            if data.size > 1:
                return unknown(terms, (element, shape, data.tobytes()), element, shape)
            return self.uniform(element, shape, number_of(terms, data, element))
        if name == "iota" and element != "i1":
            return SymbolicTile(terms, element, shape, lambda lane: flat_index(terms, lane, shape))
        moves: dict[str, Callable[[SymbolicTile], SymbolicTile]] = {
            "broadcast": lambda tile: tile.broadcast(shape),
            "reshape": lambda tile: tile.reshaped(shape),
            "permute": lambda tile: tile.permuted(list(attributes["axes"])),
            "cat": lambda tile: tile.joined(operands[1], attributes["axis"], shape),
            "extract": lambda tile: tile.piece(piece_index(self, operation, tile.shape, shape), shape),
            "insert": lambda tile: operands[1].with_piece(
                piece_index(self, operation, shape, tile.shape), tile
            ),
        }
        if name not in moves:
            raise self.unproved(f"the proof does not follow this `{name}`", operation)
        return moves[name](operands[0])
