"""The same kernels from cuda.tile and, by way of the translator, from cutile."""

import numpy as np
import pytest

from tests.support import tile_kernels
from tests.support.tile_kernels import FOLDER, Prepared, array, compiled
from tests.tileir import kernel_cases
from workbench.model.facts import KernelRef
from workbench.source.signature import check_launch
from workbench.tileir.dataflow.compare import compare
from workbench.tileir.reader import read_entry
from workbench.toolchain.results import RUST_FILE
from workbench.translate.translator import translate

LAUNCHES = {
    "pointers": kernel_cases.CASES["gather_and_scatter"][0],
    "loops": tile_kernels.launch("faulty_kernels:running_total", 3, x=array("int32", 12), rounds=5),
}


@pytest.fixture(scope="module", params=LAUNCHES)
def sides(request, tile_loader, toolchain):
    launch = LAUNCHES[request.param]
    facts = tile_loader.facts(KernelRef(launch.kernel, str(FOLDER)))
    launch = check_launch(facts, launch)
    rust = translate(facts, [launch], 'form = "literal"').rust
    (port,) = toolchain.lower(toolchain.build(rust, [launch]))
    return Prepared(launch, compiled(tile_loader, launch)), Prepared(launch, port)


def test_the_port_has_the_original_s_results_and_data_flow(sides):
    original, port = sides
    assert port.hazards() == []
    (expected,), (actual,) = (side.run().writes.values() for side in sides)
    assert np.array_equal(expected.elements, actual.elements)
    assert np.array_equal(expected.values, actual.values)
    assert compare(original.program, port.program, original.launch.args).result == "same"


def test_a_store_inlined_from_the_support_crate_has_its_line_in_the_kernel_file(sides):
    program = sides[1].program
    stores = [
        op for op in read_entry(program.bytecode, program.symbol).body.walk() if op.name.startswith("store")
    ]
    assert stores
    for store in stores:
        assert store.place.file == RUST_FILE != store.places[0].file
