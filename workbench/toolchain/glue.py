"""The kernels for operators' copies, arithmetic and reductions, and the launches to port them with."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from workbench.model.element_types import FLOATS
from workbench.model.launches import ArraySpec, Launch, Number, contiguous_strides

MODULE = "tileport_glue"
FOLDER = Path(__file__).with_name("operator_python")
SOURCE = FOLDER / f"{MODULE}.py"
# The runtime of operators, with the lowering to these kernels.
RUST = Path(__file__).with_name("operator_rust")
# By their fields in `GlueKernels`.
KERNELS = {field: f"{MODULE}:{field}_kernel" for field in ("copy", "combine", "compute", "reduce")}

# Only rows are aligned, and no tile is whole. So the fastest cubin serves all aligned rows.
_SOURCE, _OUT, _GRID = (3, 3, 3, 19, 80), (27, 19, 80), (2, 2, 27)
_PAIRS = ("B OUT ADD", "OUT B MUL", "A K0 SUB", "A K0 DIV")
_COMMON = (
    "B A LT OUT K0 MINIMUM C TOP MUL WHERE B K1 MAXIMUM NEG SUB A ABS ADD NEG",
    "B C LE A K2 EQ ADD A K3 NE ADD B TO_BOOL ADD NEG",
)
_FOR_FLOATS = "B TANH TO_F16 EXP A SIGMOID TO_BF16 POW C ABS SQRT DIV K0 RSQRT K1 LOG MUL ADD NEG"
_FOR_INTEGERS = "B K0 MUL TO_I8 A K1 MUL TO_I16 OR C K3 MUL TO_I32 AND NEG"


def is_glue(kernel: str) -> bool:
    return kernel in KERNELS.values()


def usual_launches(made: Iterable[Launch]) -> list[Launch]:
    """The launches to port the glue with, for those that operators made.

    Only their element types count, and the result reaches every line that those types can.
    """
    kinds = {
        (launch.kernel, tuple(each.dtype for each in launch.args.values() if isinstance(each, ArraySpec)))
        for launch in made
    }
    # At other sizes a reduction goes in two stages, and with other strides it is packed first.
    for source, out in [dtypes for kernel, dtypes in kinds if kernel == KERNELS["reduce"]]:
        work = source if source == "float64" else "float32" if source in FLOATS else "int64"
        kinds |= {(KERNELS["reduce"], (source, work)), (KERNELS["reduce"], (work, out))}
        if any(kernel == KERNELS["copy"] for kernel, _ in kinds):
            kinds.add((KERNELS["copy"], (source, source)))
    return [launch for kernel, dtypes in sorted(kinds) for launch in launches_for(kernel, dtypes)]


def launches_for(kernel: str, dtypes: tuple[str, ...]) -> Iterator[Launch]:
    """`dtypes` are those of the kernel's arrays, in order."""

    def launch(
        grid: tuple[int, int, int], shapes: Mapping[str, tuple[int, ...]], **numbers: Number
    ) -> Launch:
        arrays = {
            name: ArraySpec(dtype, shape, contiguous_strides(shape), buffer)
            for buffer, ((name, shape), dtype) in enumerate(zip(shapes.items(), dtypes, strict=True))
        }
        return Launch(kernel, grid, {**arrays, **numbers})

    if kernel == KERNELS["copy"]:
        for fills in (False, True) if dtypes[0] == dtypes[1] else (False,):
            yield launch(_GRID, {"source": _SOURCE, "out": _OUT}, fills=fills, bits=_bits(3, dtypes[1]))
    elif kernel == KERNELS["combine"]:
        for program in _PAIRS[: 4 if dtypes[0] in FLOATS else 3]:
            steps = dict(zip(("left", "right", "code"), _codes(program), strict=True))
            yield launch(_GRID, {"a": _SOURCE, "b": _SOURCE, "out": _OUT}, **steps, k0=_bits(3, dtypes[0]))
    elif kernel == KERNELS["compute"]:
        shapes = {"a": _SOURCE, "b": _SOURCE, "c": _SOURCE, "out": _OUT}
        numbers = {f"k{index}": _bits(value, dtypes[0]) for index, value in enumerate((3, 5, 7, 99_991))}
        for program in (*_COMMON, _FOR_FLOATS if dtypes[0] in FLOATS else _FOR_INTEGERS):
            yield launch(_GRID, shapes, **_encoded(program), **numbers)
    else:
        for kind in range(3):
            shapes = {"source": (3, 19, 272), "out": (2, 3, 19)}
            yield launch((2, 2, 3), shapes, kind=kind, span=3, divisor=3)


def _bits(value: int, dtype: str) -> int:
    """Odd, so that the compiler is promised nothing of it."""
    return int.from_bytes(struct.pack("<d", value), "little") | 1 if dtype in FLOATS else value


def _codes(program: str) -> list[int]:
    from workbench.toolchain.operator_python import tileport_glue  # cuda.tile is slow to import

    return [getattr(tileport_glue, name) for name in program.split()]


def _encoded(program: str) -> dict[str, Number]:
    """It is made long enough to reach the last word. Every number is odd, as in `_bits`."""
    codes = _codes(program + " B ADD" * ((21 - len(program.split())) // 2))
    words = {
        name: sum(code << 6 * at for at, code in enumerate(codes[start : start + 10]))
        for name, start in (("first_ten", 0), ("second_ten", 10), ("last_ten", 20))
    }
    return {"reads_out": "OUT" in program, "steps": len(codes), **words}
