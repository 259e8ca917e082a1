import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tests.support.tile_kernels import array, line_of
from workbench.base.jobs import Cancelled, Job
from workbench.model.programs import Scalar
from workbench.tileir.errors import MalformedBytecode, OutOfTime
from workbench.tileir.inputs import Inputs
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.state import Limits

line = partial(line_of, "faulty_kernels")
i32, f32 = partial(array, "int32"), partial(array, "float32")


@pytest.fixture
def padded(prepare):
    return prepare("padded_sum", 1, x=f32(5, constant=1), y=f32(3, constant=10), out=f32(1), flag=False)


def test_undetermined_padding_is_zero_unless_poisoned(padded):
    summed, masked = line("padding that is summed"), line("padding that is masked")
    assert padded.run().undetermined == {summed, masked}
    assert padded.written("out") == padded.written("out", poison={masked}) == [35]
    assert np.isnan(padded.written("out", poison={summed}))
    assert np.isnan(padded.written("out", poison=True))


def test_whole_tiles_have_no_undetermined_padding(prepare):
    assert not prepare("padded_sum", 1, x=f32(8), y=f32(8), out=f32(1), flag=False).run().undetermined


def test_reached_lines_include_helpers_and_leave_out_a_branch_not_taken(padded):
    reached = padded.run().reached
    assert {line("in a helper"), line("calls the helper")} <= reached
    assert padded.interpreter.lines - reached == {line("only with the flag")}


def test_arrays_are_told_apart_by_what_the_kernel_does_with_them(prepare, padded):
    assert (padded.interpreter.read_arrays, padded.interpreter.written_arrays) == ({"x", "y"}, {"out"})
    lists = prepare("fill_lists", 4, outs=(i32(8), i32(8))).interpreter
    assert (lists.read_arrays, lists.written_arrays) == (set(), {"outs"})


def test_chosen_blocks_report_what_each_wrote_and_where(prepare):
    rows = prepare("strided_rows", 4, x=f32(7, 3), out=f32(7, 3), SIZE=4)
    writes = rows.run([3, 1]).writes[1]
    assert writes.elements.tolist() == [3, 4, 5, 9, 10, 11, 15, 16, 17]
    assert writes.blocks.tolist() == [1, 1, 1, 3, 3, 3, 1, 1, 1]
    assert np.array_equal(writes.values, rows.before("x")[1::2].ravel() * 2)
    assert (writes.place(9), writes.place(8)) == (line("doubles a row"), None)


def test_only_the_touched_part_of_a_huge_buffer_is_made(prepare):
    rows = prepare("strided_rows", 1 << 20, x=f32(1 << 20, 1000), out=f32(1 << 20, 1000), SIZE=1024)
    asked = []

    def contents(buffer, elements):
        asked.append(elements.size)
        return (elements % 1000).astype(np.float32)

    tracemalloc.start()
    writes = rows.interpreter.run(Inputs(rows.launch.args, contents), [0, (1 << 20) - 1]).writes[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert writes.values.tolist() == list(range(0, 2000, 2)) * 2
    assert writes.elements[-1] == (1000 << 20) - 1
    assert sum(asked) < 4000
    assert peak < 30 << 20


ROUTES = (5, 0, 9, 2, 14, 7, 1, 3, 11, 4, 6, 8)


@pytest.mark.parametrize(
    ("kernel", "grid", "args"),
    [
        ("strided_rows", 4, {"x": f32(9, 5), "out": f32(9, 5, strides=(1, 9)), "SIZE": 8}),
        ("swizzled_tiles", (5, 2), {"out": i32(13, 18)}),
        ("interleaved", 11, {"out": i32(88)}),
        ("routed", 3, {"places": i32(12, data=ROUTES), "out": i32(15)}),
        ("routed_by_largest", 3, {"places": i32(12, data=ROUTES), "out": i32(15)}),
        ("fill_lists", 4, {"outs": (i32(8), i32(6))}),
    ],
)
def test_the_search_for_writers_agrees_with_a_whole_run(prepare, kernel, grid, args):
    prepared = prepare(kernel, grid, **args)
    outcome = prepared.run()
    assert outcome.writes
    for number, writes in outcome.writes.items():
        for start in range(0, int(writes.elements[-1]) + 3, 7):
            wanted = np.array([start, start + 2])
            found = prepared.interpreter.blocks_writing(prepared.memory.inputs, {number: wanted})
            assert set(found) == set(writes.blocks[np.isin(writes.elements, wanted)])


def test_the_search_for_writers_reads_no_values_and_does_little_work(prepare):
    rows = prepare("strided_rows", 1 << 18, x=f32(1 << 18, 4096), out=f32(1 << 18, 4096), SIZE=4096)
    inputs = Inputs(rows.launch.args, lambda *_: pytest.fail("values were read"))
    wanted = {1: np.array([4095, 4096 * 77777])}
    assert rows.interpreter.blocks_writing(inputs, wanted, limits=Limits(work=10**8)).tolist() == [0, 77777]


def test_writers_cannot_be_found_where_addresses_come_from_written_memory(prepare):
    routed = prepare("routed", 3, places=i32(12, buffer=0, data=ROUTES), out=i32(15, buffer=0))
    assert routed.interpreter.blocks_writing(routed.memory.inputs, {0: np.array([1])}) is None


@pytest.mark.parametrize("limits", [Limits(work=1_000_000), Limits(seconds=0.05)])
def test_a_kernel_that_never_ends_is_stopped_at_its_loop(prepare, limits):
    with pytest.raises(OutOfTime) as stopped:
        prepare("endless", 1, x=i32(1, constant=1)).run(limits=limits)
    assert stopped.value.place == line("never ends")


def test_cancelling_stops_a_run_in_the_middle(prepare):
    endless, job = prepare("endless", 1, x=i32(1)), Job()

    def cancel_at_first_read(buffer, elements):
        job.cancel()
        return np.ones(elements.size, np.int32)

    with pytest.raises(Cancelled):
        endless.interpreter.run(Inputs(endless.launch.args, cancel_at_first_read), job=job)


def test_a_trace_leads_from_a_store_back_to_its_loads(padded):
    trace = padded.interpreter.trace(padded.memory.inputs, 0)
    store = trace[-1]
    assert (store.operation, store.value.tolist(), store.elements[0]) == ("store_view_tko", [35], 2)
    behind, pending = set(), list(store.operands)
    while pending:
        behind.add(position := pending.pop())
        pending += trace[position].operands
    loads = [trace[position] for position in sorted(behind) if trace[position].operation == "load_view_tko"]
    assert [load.place for load in loads] == [line("padding that is summed"), line("padding that is masked")]
    assert loads[1].elements[1].tolist() == [0, 1, 2, -1, -1, -1, -1, -1]
    (total,) = [step for step in trace if step.operation == "reduce"]
    assert total.place == line("in a helper")


def test_a_trace_ends_at_its_size(prepare):
    endless = prepare("endless", 1, x=i32(1, constant=1))
    assert 0 < len(endless.interpreter.trace(endless.memory.inputs, 0, max_elements=5000)) <= 50


def test_arguments_that_do_not_fit_the_entry_are_refused(padded):
    program = padded.program
    for arguments in (program.arguments[1:], (Scalar("float32", 1.0), *program.arguments[1:])):
        with pytest.raises(MalformedBytecode, match="its launch gives"):
            Interpreter(replace(program, arguments=arguments))


def test_four_bit_floats_round_to_even_saturate_and_pack_low_first(prepare):
    x = f32(8, data=(0.25, 0.75, 1.25, -2.5, 3.5, 5.0, 100.0, -0.4))
    nibbles = prepare("nibbles", 1, "sm_100", x=x, data=array("uint8", 4), out=f32(8))
    assert nibbles.written("out").tolist() == [0, 1, 1, -2, 4, 4, 6, -0.5]
    assert nibbles.written("data").tolist() == [0x20, 0xC2, 0x66, 0x97]


def test_a_scaled_product_scales_each_group_along_the_sum(prepare):
    scale = partial(array, "float8_e8m0fnu")
    args = {"a": f32(16, 64, constant=1.5), "a_scale": scale(16, 2, data=(2.0, 0.25) * 16)}
    args |= {"b": f32(64, 16, constant=-3), "b_scale": scale(2, 16, data=(1.0,) * 16 + (16.0,) * 16)}
    product = prepare("scaled_product", 1, "sm_100", **args, out=f32(16, 16))
    assert set(product.written("out")) == {1 + 32 * 1.5 * -3 * (2 * 1 + 0.25 * 16)}


@pytest.mark.parametrize(("limit", "found"), [(8, 1), (9, 0)])
def test_truth_values_can_be_reduced(prepare, limit, found):
    x = array("int32", 4, data=(1, 9, 2, 3))
    assert prepare("any_above", 1, x=x, out=array("int32", 1), limit=limit).written("out").tolist() == [found]
