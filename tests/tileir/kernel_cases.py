"""The launches of `recorded_kernels`, by name, each with the error that it is allowed."""

import itertools
import math

from tests.support.tile_kernels import array, launch

CASES = {}


def add(kernel, variant, grid, allowed=0.0, **args):
    """`allowed` is relative to the largest result, for sums whose order the GPU chooses."""
    CASES[f"{kernel}-{variant}".rstrip("-")] = launch(f"recorded_kernels:{kernel}", grid, **args), allowed


def i32(*shape, **settings):
    return array("int32", *shape, **settings)


def f32(*shape, **settings):
    return array("float32", *shape, **settings)


for mode in range(5):
    add(
        "padded_copy",
        mode,
        (2, 2),
        x=array("float16", 6, 11, strides=(1, 7)),
        out=array("float16", 7, 13),
        MODE=mode,
    )
add("permuted_views", "", (2, 2, 1), x=i32(5, 7, 3), out=i32(7, 4, 6))
for (rows, columns, tma), (where, (row, column)) in itertools.product(
    [(1, 16, False), (4, 1, False), (1, 1, False), (4, 16, False), (16, 64, True), (1, 64, True)],
    {"below": (32, 0), "right": (0, 64), "above": (-16, 0)}.items(),
):
    if rows * columns == 1 and where == "above":
        continue  # the GPU checks no tile of one element, and this one would be an illegal address
    inner = array("float16", 32, 64, strides=(128, 1), buffer=9, offset=2048, range=(1, 2))
    sizes = {"row": row // rows, "column": column // columns, "ROWS": rows, "COLUMNS": columns, "TMA": tma}
    for mode in (0, 4):
        add(
            "tile_at",
            f"{where}-{rows}x{columns}-{mode}",
            1,
            x=inner,
            out=array("float16", rows, columns),
            MODE=mode,
            **sizes,
        )
    around = array("float16", 8320, buffer=9, constant=0)
    inner = array("float16", 32, 64, strides=(128, 1), buffer=9, offset=2048, constant=0)
    add("store_at", f"{where}-{rows}x{columns}", 1, around=around, out=inner, **sizes)
add("sliding_windows", "", 7, x=i32(20), out=i32(56))
add("sliced_rows", "", 3, x=i32(6, 7), out=i32(12, 8))
add("chosen_rows", "", 1, x=f32(10, 17), rows=i32(8, data=(9, 0, 4, 10, 2, -1, 7, 11)), out=f32(11, 15))
add("gather_and_scatter", "", 3, x=array("int64", 20), picks=i32(37, range=(-3, 23)), out=array("int64", 38))
add("add_lists", "", 2, xs=(i32(3, 5), i32(8, 7)), outs=(i32(4, 5), i32(7, 8)))
add("flags", "", 1, x=array("bool", 32), out=array("bool", 32))
add("rearrange", "", 8, x=i32(8, 16), out=i32(64, 16))
add("repack", "", 1, x=array("bfloat16", 16), data=array("uint8", 32), out=i32(8))
for axis in (0, 1):
    for dtype, allowed in {
        "int32": 0,
        "uint32": 0,
        "float32": 1e-6,
        "float16": 4e-3,
        "bfloat16": 3e-2,
    }.items():
        x = array(dtype, 16, 16, range=(-2, 2) if "float" in dtype else (1, 2**31 - 1))
        add("reductions", f"{dtype}-{axis}", 1, allowed, x=x, out=array(dtype, 64), places=i32(32), AXIS=axis)
    for (dtype, allowed), reverse in itertools.product({"int32": 0, "float32": 1e-6}.items(), (False, True)):
        x, out = array(dtype, 8, 16), array(dtype, 16, 16)
        add("scans", f"{dtype}-{axis}-{reverse}", 1, allowed, x=x, out=out, AXIS=axis, REVERSE=reverse)
AWKWARD = (
    [math.nan] * 16
    + [-0.0] * 16
    + [-math.inf] * 16
    + [1.0, math.nan] * 8
    + [0.0, -0.0] * 8
    + [2.0, -1.0] * 88
)
add("reductions", "special", 1, x=f32(16, 16, data=tuple(AWKWARD)), out=f32(64), places=i32(32), AXIS=1)
for reverse in (False, True):
    add("linear_recurrence", reverse, 1, x=i32(64), out=i32(32), REVERSE=reverse)
for left, right, total, allowed in [
    ("float16", "float16", "float32", 1e-6),
    ("float16", "float16", "float16", 2e-3),
    ("bfloat16", "bfloat16", "float32", 1e-6),
    ("float32", "float32", "float32", 1e-6),
    ("float64", "float64", "float64", 1e-15),
    ("float8_e4m3fn", "float8_e4m3fn", "float32", 1e-6),
    ("float8_e5m2", "float8_e5m2", "float32", 1e-6),
    ("int8", "int8", "int32", 0),
    ("uint8", "int8", "int32", 0),
]:
    a, b, out = array(left, 16, 32), array(right, 32, 16), array(total, 16, 16)
    add("product", f"{left}-{total}", 1, allowed, a=a, b=b, out=out, TF32=False)
add("product", "tf32", 1, 1e-6, a=f32(16, 32), b=f32(32, 16), out=f32(16, 16), TF32=True)
a, b = array("int8", 16, 32, range=(1, 100)), array("int8", 32, 16, range=(1, 100))
add("product", "overflow", 1, a=a, b=b, out=i32(16, 16, constant=2**31 - 80000), TF32=False)
add(
    "batched_product",
    "",
    1,
    1e-6,
    a=array("float16", 2, 8, 16),
    b=array("float16", 2, 16, 8),
    out=f32(2, 8, 8),
)
add("diverging", "", 12, x=i32(48), out=i32(48))
for dtype, values in {
    "int32": (-(2**31), 2**31 - 1),
    "uint32": (0, 2**32 - 1),
    "int64": (-(2**60), 2**60),
}.items():
    add("integer_atomics", dtype, 3, x=array(dtype, 96, range=values), out=array(dtype, 6, 30, range=values))
add("exchanges", "", 1, x=i32(16, range=(0, 1)), out=i32(32, range=(0, 1)), seen=i32(48))
for dtype in ("float16", "bfloat16", "float32", "float64"):
    add("float_atomics", dtype, 1, x=array(dtype, 16), out=array(dtype, 14))
add("float_atomics", "subnormal", 1, x=f32(16, range=(-2e-38, 2e-38)), out=f32(16, range=(-2e-38, 2e-38)))
add("view_atomics", "int32", 5, x=i32(80), out=i32(27))
add("view_atomics", "float32", 2, x=f32(32), out=f32(27))
add("locked_sum", "", 6, lock=i32(1, constant=0), out=i32(4))
