"""Writes small Tile IR programs operation by operation, with NVIDIA's encoder and not our tables."""

from contextlib import contextmanager

from cuda.tile import _bytecode as bc
from cuda.tile._bytecode.type_base import PtrAttr

from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.model.programs import Pointer, Program

WEAK = bc.MemoryOrderingSemantics.WEAK
FILE = "kernel.tile"


class Builder:
    """`builder.AddIOp(type, ...)` encodes that operation. Each has the line that `at` last named."""

    def __init__(self, writer, function, scope):
        self.writer, self.code, self.scope = writer, function.code_builder, scope
        self.parameters = function.parameters
        self.types = writer.type_table

    def __getattr__(self, name):
        return lambda *arguments: getattr(bc, f"encode_{name}")(self.code, *arguments)

    def at(self, line):
        self.code.cur_debug_attr = self.writer.debug_attr_table.loc(self.scope, FILE, line, 0)
        return self

    def tile(self, element, *shape):
        return _tile(self.types, element, shape)

    def constant(self, value, element="i32", *shape):
        size = max(int(element[1:]) // 8, 1)
        return self.ConstantOp(self.tile(element, *shape), (value % (1 << 8 * size)).to_bytes(size, "little"))

    def block_id(self):
        return self.GetTileBlockIdOp(*[self.tile("i32")] * 3)[0]

    def spread(self, scalar, element, lanes):
        return self.BroadcastOp(self.tile(element, lanes), self.ReshapeOp(self.tile(element, 1), scalar))

    def pointers(self, base, element, lanes, offsets=None):
        offsets = offsets or self.IotaOp(self.tile("i32", lanes))
        return self.OffsetOp(
            self.tile(f"*{element}", lanes), self.spread(base, f"*{element}", lanes), offsets
        )

    def load(self, base, element, lanes, token=None):
        pointers, tile = self.pointers(base, element, lanes), self.tile(element, lanes)
        return self.LoadPtrTkoOp(tile, self.types.Token, pointers, None, None, token, WEAK, None, None)[0]

    def store(self, base, element, lanes, value, token=None):
        pointers = self.pointers(base, element, lanes)
        return self.StorePtrTkoOp(self.types.Token, pointers, value, None, token, WEAK, None, None)

    @contextmanager
    def counting(self, stop, carried=(), types=()):
        """Gives the loop, whose `done()` has the results, and its body's arguments."""
        loop = self.ForOp(types, self.constant(0), self.constant(stop), self.constant(1), carried, False)
        with loop.new_block([self.tile("i32"), *types]) as arguments:
            yield loop, arguments


def _tile(types, element, shape):
    simple = types.simple(bc.SimpleType[element.lstrip("*").upper()])
    return types.tile(types.pointer(simple, PtrAttr.Missing) if element[0] == "*" else simple, shape)


def element(dtype):
    return dtype.replace("uint", "i").replace("int", "i").replace("float", "f")


def array(number, dtype, data):
    """`data` is the elements, or their count for an array of zeros."""
    fill = Fill(constant=0) if isinstance(data, int) else Fill(data=tuple(data))
    return ArraySpec(dtype, (data if isinstance(data, int) else len(data),), (1,), number, fill=fill)


def build(emit, *arrays, blocks=1, version="V_13_5"):
    """The launch and program in which `emit(builder, *pointers)` gets a pointer for each (dtype, data)."""
    args = {f"a{number}": array(number, *spec) for number, spec in enumerate(arrays)}
    bytecode = bytearray()
    with bc.write_bytecode(1, bytecode, bc.BytecodeVersion[version]) as writer:
        debug = writer.debug_attr_table
        file = debug.file(FILE, "")
        scope = debug.subprogram(file, 1, "kernel", "kernel", debug.compile_unit(file), 1)
        types = [_tile(writer.type_table, f"*{element(spec.dtype)}", ()) for spec in args.values()]
        with writer.function("kernel", types, (), True, {}, debug.loc(scope, FILE, 1, 0)) as function:
            builder = Builder(writer, function, scope).at(1)
            emit(builder, *builder.parameters)
            builder.ReturnOp(())
    grid = (blocks, 1, 1)
    return Launch("built:kernel", grid, args), Program(
        bytes(bytecode), "kernel", grid, tuple(map(Pointer, args))
    )
