import random
import re
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.tile_builder import FILE, bc, build
from tests.support.tile_kernels import Prepared, compiled
from tests.tileir import kernel_cases
from workbench.base.errors import Place
from workbench.tileir.dataflow.compare import compare
from workbench.tileir.errors import MalformedBytecode, OutOfTime, UnknownOperation
from workbench.tileir.reader import read_entry
from workbench.tileir.state import Limits

VARIED = ["diverging", "rearrange", "chosen_rows", "exchanges", "linear_recurrence-True", "add_lists"]


@pytest.fixture(scope="module")
def varied(tile_loader):
    launches = [kernel_cases.CASES[name][0] for name in VARIED]
    return [(launch, compiled(tile_loader, launch)) for launch in launches]


def test_the_operations_are_those_that_nvidia_s_disassembler_prints(varied, toolchain):
    for _, program in varied:
        text = toolchain.disassemble(program.bytecode, locations=False)
        names = Counter(
            op.name for op in read_entry(program.bytecode, program.symbol).body.walk() if op.results
        )
        assert names == Counter(re.findall(r"^\s*%[^=]* = (\w+)", text, re.MULTILINE))


@pytest.mark.parametrize("version", ["V_13_1", "V_13_2", "V_13_3", "V_13_4", "V_13_5"])
def test_every_released_version_of_the_format_is_read(version):
    def emit(builder, x, out):
        types, floats = builder.types, builder.tile("f32", 4)
        tensor = types.tensor_view(types.F32, [3], [1], bc.PtrAttr.Missing)
        kind = types.partition_view([4], tensor, [0], bc.PaddingValue.NegInf)
        view = builder.MakePartitionViewOp(kind, builder.MakeTensorViewOp(tensor, x, [], []))
        weak, index = bc.MemoryOrderingSemantics.WEAK, [builder.constant(0)]
        tile, _ = builder.LoadViewTkoOp(floats, types.Token, view, index, None, weak, None, None, [False])
        tile = builder.TanHOp(floats, builder.ExpOp(floats, tile, bc.RoundingMode.FULL), bc.RoundingMode.FULL)
        with builder.counting(2) as (loop, _):
            builder.store(out, "f32", 4, tile)
            builder.ContinueOp([])
        loop.done()

    prepared = Prepared(*build(emit, ("float32", [9, 0, 9]), ("float32", 4), version=version))
    assert prepared.written("a1") == pytest.approx([1, 0.761594, 1, 0])


def test_an_inlined_operation_has_its_line_in_the_kernel_s_own_file():
    def emit(builder, out):
        debug, caller = builder.writer.debug_attr_table, builder.at(12).code.cur_debug_attr
        library = debug.loc(builder.scope, "library.rs", 400, 0)
        builder.code.cur_debug_attr = debug.call_site(library, caller)
        builder.IotaOp(builder.tile("i32", 4))

    _, program = build(emit, ("int32", 4))
    iota = read_entry(program.bytecode, "kernel").body.operations[0]
    assert (iota.place, iota.places) == (Place(FILE, 12), (Place("library.rs", 400), Place(FILE, 12)))


def test_an_unknown_operation_is_its_own_error_with_its_line():
    def emit(builder, out):
        builder.at(9).code.buf.append(33)
        builder.code.new_op(0)

    with pytest.raises(UnknownOperation, match="number 33") as refused:
        Prepared(*build(emit, ("int32", 4)))
    assert refused.value.place == Place(FILE, 9)


def test_a_newer_format_another_file_and_another_entry_are_refused(varied):
    program = varied[0][1]
    with pytest.raises(UnknownOperation, match=r"Tile IR 13\.6"):
        read_entry(program.bytecode[:9] + b"\x06" + program.bytecode[10:], program.symbol)
    with pytest.raises(MalformedBytecode, match="not Tile IR"):
        read_entry(b"\x7fELF", program.symbol)
    with pytest.raises(MalformedBytecode, match="no entry 'other'"):
        read_entry(program.bytecode, "other")


def test_operands_of_the_wrong_type_are_refused_with_the_line():
    def emit(builder, out):
        builder.at(4).AndIOp(
            builder.tile("i32", 4), builder.constant(1, "i32", 4), builder.constant(1, "i32", 8)
        )

    with pytest.raises(MalformedBytecode, match=f"{FILE}:4: .*`andi`"):
        Prepared(*build(emit, ("int32", 4)))


def damaged(bytecode, rng):
    data, position = bytearray(bytecode), rng.randrange(8, len(bytecode))
    match rng.randrange(6):
        case 0:
            del data[position:]
        case 1:
            data[position:position] = rng.randbytes(rng.randint(1, 12))
        case 2:
            data[position : position + 4] = b"\xff" * 4
        case 3:
            data[position] = rng.randrange(128)
        case _:
            data[position] = (data[position] + rng.choice((-2, -1, 1, 2))) % 256
    return bytes(data)


def outcomes_of_damage(launch, program, seeds):
    for seed in seeds:
        broken = replace(program, bytecode=damaged(program.bytecode, random.Random(seed)))
        try:
            prepared = Prepared(launch, broken)
            compare(program, broken, launch.args)
            prepared.run(limits=Limits(work=3_000_000))
        except (MalformedBytecode, UnknownOperation, OutOfTime) as error:
            assert error.cause.endswith(".")
            yield type(error)
        else:
            yield None


def test_damaged_bytecode_ends_only_in_clear_errors(varied):
    seen = {outcome for pair in varied for outcome in outcomes_of_damage(*pair, range(120))}
    assert seen >= {MalformedBytecode, UnknownOperation, None}
