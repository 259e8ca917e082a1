"""A constant takes a tile's type, unless a join of paths has given it one of its own."""

import pytest

from tests.support.arrays import array, floats


@pytest.mark.parametrize("kernel", ["typed_by_early_returns", "typed_by_branches_and_loops", "still_loose"])
def test_a_constant_has_the_type_that_python_gives_it(porting, kernel):
    launches = [(1, array("float16", 8), floats(24), 2, flag) for flag in (True, False)]
    port = porting(f"joined_constants:{kernel}", *launches)
    assert all(launch.bit_equal for launch in port.assert_passes(port.draft()).launches)
