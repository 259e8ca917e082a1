"""Each kernel is drafted, built and held against its original."""

import pytest

from tests.support.arrays import array, floats, ints

INTEGER_TYPES = {
    "int32": (-50, 50),
    "int16": (-50, 50),
    "int64": (-50, 50),
    "uint32": (0, 90),
    "uint8": (0, 90),
}
CASES = {
    "numbers_in_tiles:integer_operators": [
        (1, *[array(dtype, 16, range=span)] * 2, array("float64", 28, 16), 16)
        for dtype, span in INTEGER_TYPES.items()
    ],
    "numbers_in_tiles:scalar_operators": [(16, ints(16), floats(28, 16), 5, 0.3, True)],
    "numbers_in_tiles:float_functions": [
        (1, *[array(dtype, 16)] * 2, array(dtype, 24, 16), 16) for dtype in ("float32", "bfloat16", "float64")
    ],
    "numbers_in_tiles:special_values": [(1, floats(16), floats(16), floats(17, 16), 16)],
    "numbers_in_tiles:rounding_modes": [(1, floats(16), floats(16), floats(11, 16), 16)],
    "numbers_in_tiles:conversions": [(1, floats(16), ints(16), array("float64", 27, 16), 16)],
    "numbers_in_tiles:compared_masks": [(1, floats(16), floats(16), floats(7, 16))],
    "numbers_in_tiles:overwritten_factor": [(1, floats(32), floats(8), 4)],
    "tile_shapes:reductions": [
        (1, array(dtype, 4, 8, range=(-3, 3)), floats(14, 32), 4, 8) for dtype in ("float32", "int32")
    ],
    "tile_shapes:custom_reductions": [(1, ints(4, 8, range=(-3, 3)), ints(4, 8), ints(3, 32))],
    "tile_shapes:running_moments": [(1, floats(70), floats(1))],
    "tile_shapes:rearrangements": [(1, floats(2, 4, 4), floats(7, 32), 4)],
    "tile_shapes:products": [(1, array("float16", 2, 16, 16), array("float16", 16, 16), floats(5, 256))],
    "tile_shapes:narrow_products": [
        (1, array("int8", 32, 32, range=(-50, 50)), array("uint8", 32, 32, range=(0, 255)), floats(3, 1024))
    ],
    "memory_access:loads": [(1, floats(6, 7, strides=(8, 1)), floats(9, 16))],
    "memory_access:hopping_windows": [(3, floats(10), floats(12), 3)],
    "memory_access:stores": [(1, floats(4, 4), *[floats(6, 7)] * 4)],
    "memory_access:gathers": [(1, floats(6, 7), ints(16, range=(-3, 9)), floats(6, 16), ints(20))],
    "memory_access:atomics": [(1, ints(8), ints(11, 8), floats(12), ints(10, 8))],
    "memory_access:reads_what_it_wrote": [(1, floats(24), 4)],
    "memory_access:list_items": [(1, [floats(8), floats(5), floats(3, strides=(2,))], floats(8))],
    "memory_access:annotated": [(1, ints(5), array("int64", 8), 2**40)],
    "memory_access:checks_and_prints": [(1, floats(8), floats(8), 8)],
    "memory_access:picked_arrays": [(1, floats(8), floats(8), [floats(9), floats(12)], floats(8), 3)],
    "memory_access:rank_zero": [(1, array("int16", range=(2, 9)), array("int8", 8, range=(-9, 9)), ints())],
    "python_objects:dataclasses": [(1, floats(4, 8), floats(4, 8), 2)],
    "python_objects:other_objects": [(1, floats(6), floats(5, 8), 3, 1, -2)],
    "python_objects:python_at_compile_time": [(1, floats(8), floats(4, 8), 5, 77)],
    "known_values:slice_from_a_passed_constant": [(1, floats(32), floats(8), 8)],
    "known_values:slice_extents": [(1, floats(32), floats(5, 8), n, 8) for n in (1, 3)],
    "known_values:through_branches": [(1, floats(6, 16), 3, 8, flag) for flag in (True, False)],
    "known_values:mixed_arithmetic": [(1, floats(6, 16), 8)],
    "known_values:closures": [(1, floats(8), floats(3, 8), n) for n in (1, 3)],
    "memory_access:hinted_slices": [(1, floats(32), ints(8, range=(-2, 20)), floats(16), 20, 3, False)],
    "python_forms:calls": [(3, floats(8), floats(12, 8), 1)],
    "python_forms:jumps": [(3, floats(16), floats(3, 2), n) for n in (2, 12)],
    "python_forms:awkward_names": [(1, floats(8), floats(8), floats(8), 3, 8, 2, 0.5)],
    "python_forms:decays": [(1, array("float64", 8), 0.9999)],
    "python_forms:made_by_factory": [(1, floats(8), floats(8), 8)],
    "python_forms:compile_time": [(1, floats(8), floats(2, 8), 8, 3)],
}
BLACKWELL_CASES = {
    "numbers_in_tiles:narrow_floats": [(1, floats(32), floats(2, 32), 32)],
    "tile_shapes:scaled_product": [
        (1, floats(128, 128), array("uint8", 128, 4, range=(125, 129)), floats(128, 128))
    ],
}


@pytest.mark.parametrize("kernel", [*CASES, *BLACKWELL_CASES])
def test_port_matches_its_original(porting, kernel):
    launches = (CASES | BLACKWELL_CASES)[kernel]
    report = porting(kernel, *launches).assert_passes(arch="sm_90" if kernel in CASES else "sm_100")
    assert report.checks["cpu"] == "passed"


def test_structured_arguments_give_flat_parameters(porting):
    scaling = "Scaling(weights=..., factor=..., activation=Activation.TANH)"
    templates = f"bias=None, scaling={scaling}, shape=(..., ...), mode='negated', dtype=cuda.tile.float16"
    port = porting(
        f"python_objects:structured({templates})", (1, floats(4, 8), floats(4, 8), floats(8), 0.5, 4, 8)
    )
    draft = port.draft()
    assert "const SHAPE_1: i32" in draft.rust
    port.assert_passes(draft)
