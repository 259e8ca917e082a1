import json
import random
import subprocess
import sys

import pytest

from workbench.base.errors import BadInput, Place
from workbench.model.element_types import item_size
from workbench.model.facts import KernelRef
from workbench.model.launches import ArraySpec, Launch, contiguous_strides
from workbench.model.programs import Pointer, Scalar, Table
from workbench.source.problems import OriginalFails
from workbench.source.signature import check_launch, specialise

SOURCE = """
from typing import Annotated
import cuda.tile as ct

@ct.kernel
def many(
    plain,
    items,
    wide: ct.IndexedWithInt64,
    shaped: Annotated[ct.Array, ct.ArrayAnnotation(static_shape_dims=(-1,))],
    strided: Annotated[ct.Array, ct.ArrayAnnotation(static_stride_dims=(0,))],
    number,
    big: ct.ScalarInt64,
    FLAG: ct.Constant,
):
    pass
"""

# cuda.tile's dispatcher wants a driver even to describe arguments; one whose calls do nothing will do.
ASK_THE_DISPATCHER = """
import ctypes, json, sys, types

@ctypes.CFUNCTYPE(ctypes.c_int)
def succeed():
    return 0

@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int))
def version(out):
    out[0] = 13000
    return 0

@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p))
def look_up(name, out):
    out[0] = ctypes.cast(version if name == b"cuDriverGetVersion" else succeed, ctypes.c_void_p).value
    return 0

sys.modules["cuda.tile._load_libcuda"] = driver = types.ModuleType("driver")
driver.cuGetProcAddress_v2_ptrptr = ctypes.addressof(look_up)

from cuda.tile.compilation import CallingConvention, KernelSignature
from signatures import many
from workbench.runner.user_python.compiler import constraint

class Array:
    def __init__(self, interface):
        self.__cuda_array_interface__ = {k: tuple(v) if type(v) is list else v for k, v in interface.items()}

def revive(value):
    return Array(value) if type(value) is dict else list(map(revive, value)) if type(value) is list else value

for arguments, ours in (cases := json.load(sys.stdin)):
    theirs = KernelSignature.from_kernel_args(many, revive(arguments), CallingConvention.cutile_python_v2())
    for left, right in zip(theirs.parameters, map(constraint, ours), strict=True):
        assert left == right, (arguments, left, right)
print(len(cases))
"""
TYPESTRS = {"uint8": "|u1", "float16": "<f2", "float32": "<f4", "int64": "<i8"}
ROW = ArraySpec("float32", (5,), (1,), 0)
ARGS = {
    "plain": ROW,
    "items": (ROW, ROW),
    "wide": ROW,
    "shaped": ROW,
    "strided": ROW,
    "number": 0.5,
    "big": 2**40,
    "FLAG": 3,
}


@pytest.fixture
def facts(loader, write):
    return loader.facts(KernelRef("signatures:many", str(write("signatures.py", SOURCE).parent)))


def random_array(chance, dtype, rank):
    shape = tuple(chance.choice([0, 1, 1, 2, 5, 8, 16, 32]) for _ in range(rank))
    scattered = tuple(chance.choice([0, 1, 2, 4, 8, 16, 100, 512]) for _ in range(rank))
    strides = chance.choice([contiguous_strides(shape), scattered])
    return ArraySpec(dtype, shape, strides, chance.randrange(2), chance.choice([0, 0, 1, 4, 8, 16]))


def interface(value):
    if not isinstance(value, ArraySpec):
        return [interface(item) for item in value] if isinstance(value, tuple) else value
    size = item_size(value.dtype)
    address = 256 * (1 + value.buffer) + value.offset * size
    strides = [stride * size for stride in value.strides]
    return {
        "typestr": TYPESTRS[value.dtype],
        "shape": value.shape,
        "strides": strides,
        "data": [address, False],
    }


def test_specialises_exactly_as_cuda_tile_does(facts):
    chance, cases = random.Random(0), []
    for _ in range(300):
        dtype, rank = chance.choice(list(TYPESTRS)), chance.randint(1, 6)
        args = {name: random_array(chance, dtype, rank) for name in ("wide", "shaped", "strided")}
        args["plain"] = random_array(chance, dtype, rank - 1)
        args["items"] = tuple(random_array(chance, dtype, rank) for _ in range(2))
        args |= {
            "number": chance.choice([1, 16, 2.0, True]),
            "big": 16,
            "FLAG": chance.choice([1, 1.0, True]),
        }
        launch = check_launch(facts, Launch(facts.kernel, (1, 1, 1), args))
        cases.append([interface(tuple(launch.args.values())), specialise(facts, launch)[0]])
    script = f"import sys; sys.path.append({facts.root!r})\n{ASK_THE_DISPATCHER}"
    done = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(cases), text=True, capture_output=True
    )
    assert done.stdout == "300\n", done.stderr


def test_binds_arrays_lists_and_scalars_but_no_constants(facts):
    def row(name, dtype="int32"):
        return [Pointer(name), Scalar(dtype, 5), Scalar(dtype, 1)]

    assert list(specialise(facts, Launch(facts.kernel, (1, 1, 1), ARGS))[1]) == [
        *row("plain"),
        *(Table("items"), Scalar("int32", 2)),
        *row("wide", "int64"),
        *row("shaped"),
        *row("strided"),
        *(Scalar("float32", 0.5), Scalar("int64", 2**40)),
    ]


@pytest.mark.parametrize(
    ("change", "error", "expected"),
    [
        ({"FLAG": None, "flag": 1}, BadInput, "no parameter `flag`.\nDid you mean `FLAG`"),
        ({"big": None}, BadInput, "no value for `big`"),
        ({"FLAG": ROW}, BadInput, "`FLAG` is a constant"),
        ({"number": 2**31}, OriginalFails, "does not fit int32"),
        ({"items": (ROW, ArraySpec("int8", (5,), (1,), 1))}, OriginalFails, "differ in dtype or rank"),
    ],
)
def test_a_launch_that_does_not_fit(loader, facts, change, error, expected):
    args = {name: value for name, value in (ARGS | change).items() if value is not None}
    with pytest.raises(error, match=expected) as caught:
        loader.compile(facts, Launch(facts.kernel, (1, 1, 1), args, origin=Place("l.jsonl", 3)))
    assert caught.value.place == (Place("l.jsonl", 3) if error is BadInput else facts.place)
