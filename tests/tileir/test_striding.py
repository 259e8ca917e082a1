import pytest

from tests.support.tile_kernels import array
from workbench.tileir.reader import read_entry
from workbench.tileir.striding import strides_over


@pytest.mark.parametrize(
    "fault", range(5), ids=["plain", "other step", "carried sum", "number as data", "write after the loop"]
)
def test_only_a_plain_grid_stride_loop_is_free_of_its_grid(prepare, fault):
    program = prepare("grid_stride", 2, out=array("int32", 8), FAULT=fault).program
    entry = read_entry(program.bytecode, program.symbol)
    assert [strides_over(entry, axis) for axis in range(2)] == [fault == 0, False]
