"""Exported operators against their Python on a GPU: the results of each recorded call, and the host's time.

python -m benchmarks.operator_cost build DIR CRATE_DIR WORK
python -m benchmarks.operator_cost run WORK      # on the GPU's host, where the operators can be imported

The port runs through the crate's Python module for its results, and through its C function for its time.
"""

import ctypes
import functools
import importlib
import inspect
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median

from workbench.model.calls import Ambient, CallArray, DtypeValue, Fields, Items, arrays_of
from workbench.model.element_types import FLOATS, item_size
from workbench.model.launches import Launch
from workbench.runner.numbers.seeded_data import buffers

BATCH, ROUNDS, POOL_BYTES = 50, 15, 1 << 30
# Calls an operator's C function so many times, with blocks from the start of a pool.
LOOP = """
#include <stddef.h>
struct call { int device; void *stream, *(*allocate)(void *, size_t), *user, *results; size_t count; };
static void *next(void *user, size_t bytes) {
    char **free = user, *block = *free;
    return *free += (bytes + 255) & ~(size_t)255, block;
}
int loop(int (*function)(struct call *, void *, size_t), void *values, size_t count, char *pool, int times) {
    for (char *free; times--;) {
        struct call call = {0, NULL, next, (free = pool, &free)};
        if (function(&call, values, count)) return 1;
    }
    return 0;
}
"""


def build(directory, crate, work):
    from workbench.source.launch_files import parse_calls

    name, flags = crate.resolve().name, ["--release", "--lib", "--features", "c", "--crate-type", "cdylib"]
    subprocess.run(
        ["cargo", "rustc", *flags, "--target-dir", work.resolve() / "target"], cwd=crate, check=True
    )
    shutil.copytree(crate / "python" / name, work / name, dirs_exist_ok=True)
    shutil.copy(work / f"target/release/lib{name}.so", work / name / "_library.so")
    compiler = ["cc", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", work / "loop.so"]
    subprocess.run(compiler, input=LOOP, text=True, check=True)
    files = sorted(directory.glob("calls/*.jsonl"))
    calls = [call for file in files for call in parse_calls(file.read_text(), str(file)) if not call.guessed]
    (work / "calls.pickle").write_bytes(pickle.dumps((name, calls)))


def arguments_of(call):
    """On the GPU, with seeded contents. Also gives the arrays."""
    import numpy

    library, arrays = importlib.import_module(call.library), []
    specs = {str(at): spec for at, spec in enumerate(arrays_of(call))}
    memory = {
        number: library.asarray(
            each.contents(numpy, 0), **({"device": "cuda"} if call.library == "torch" else {})
        )
        for number, each in buffers(Launch("", (1, 1, 1), specs)).items()
    }

    def array(spec):
        if call.library == "torch":
            typed = memory[spec.buffer].view(getattr(library, spec.dtype))
            return typed.as_strided(spec.shape, spec.strides, spec.offset)
        size, start = item_size(spec.dtype), memory[spec.buffer].data
        strides = tuple(stride * size for stride in spec.strides)
        return library.ndarray(spec.shape, spec.dtype, start + spec.offset * size, strides)

    def value(given):
        match given:
            case CallArray():
                arrays.append(array(given))
                return arrays[-1]
            case Items(kind, values):
                return (list if kind == "list" else tuple)(map(value, values))
            case Fields("", values):
                return {key: value(each) for key, each in values.items()}
            case DtypeValue(name):
                return getattr(library, name)
            case Ambient("stream") if call.library == "torch":
                return library.cuda.current_stream()
            case Ambient("stream"):
                return library.cuda.get_current_stream()
        return given

    return {name: value(given) for name, given in call.args.items()}, arrays


def leaves(result):
    return (
        [leaf for each in result for leaf in leaves(each)] if isinstance(result, tuple | list) else [result]
    )


def difference(expected, actual):
    """As a share of what the type allows: four of its steps at the largest value, and none for integers."""
    if not hasattr(expected, "dtype"):
        return 0.0 if expected == actual else float("inf")
    if (expected.dtype, tuple(expected.shape)) != (actual.dtype, tuple(actual.shape)):
        return float("inf")
    wide = [
        each.double() if hasattr(each, "double") else each.astype("float64") for each in (expected, actual)
    ]
    if (same := (wide[0] == wide[1]) | (wide[0] != wide[0]) & (wide[1] != wide[1])).all():
        return 0.0
    format = FLOATS.get(str(expected.dtype).removeprefix("torch."))
    scale = 4 * format.epsilon * float(abs(wide[0][abs(wide[0]) < float("inf")]).max()) if format else 0
    return float(abs(wide[0] - wide[1])[~same].max()) / scale if scale else float("inf")


def examine(call, ops, port, loop, pool):
    import cupy

    module, _, name = call.operator.partition(":")
    original = functools.reduce(getattr, name.split("."), importlib.import_module(module))
    try:
        theirs, their_arrays = arguments_of(call)
        expected = original(**theirs)
    except Exception as error:  # as it may on a witness
        print(f"{call.operator}: left out, since the Python raises {type(error).__name__}")
        return None
    ours, our_arrays = arguments_of(call)
    defaults = {each.name: each.default for each in inspect.signature(original).parameters.values()}
    given = [ops._member(dict.fromkeys(port.parameters) | defaults | ours, each) for each in port.parameters]
    sides = [*leaves(expected), *their_arrays], [*leaves(port(*given)), *our_arrays]
    worst = max(difference(*pair) for pair in zip(*sides, strict=True))

    packed = ops._Call()
    for kind, value in zip(port.parameters.values(), given, strict=True):
        packed.add(kind, value)
    function = getattr(ops._library(), f"{ops.__package__}_call_{port.__name__}")
    values = (function, b"".join(packed.values), ctypes.c_size_t(len(packed.values)), ctypes.c_void_p(pool))

    def timed(batch):
        def once():
            cupy.cuda.Device().synchronize()
            start = time.perf_counter()
            batch()
            return (time.perf_counter() - start) * 1e6 / BATCH

        return median(once() for _ in range(ROUNDS))

    def in_rust():
        assert loop(*values, BATCH) == 0

    def repeated(work):
        return lambda: all(work() is not ... for _ in range(BATCH))

    return (
        worst,
        timed(repeated(lambda: original(**theirs))),
        timed(in_rust),
        timed(repeated(lambda: port(*given))),
    )


def run(work):
    import cupy

    sys.path.insert(0, str(work))
    name, calls = pickle.loads((work / "calls.pickle").read_bytes())
    ops, loop = importlib.import_module(f"{name}.ops"), ctypes.CDLL(str(work.resolve() / "loop.so")).loop
    ports = {port.original: port for port in ops.OPERATORS.values()}
    pool, ratios, wrong = cupy.empty(POOL_BYTES, "uint8"), {}, 0
    for call in (each for each in calls if each.operator in ports):
        try:
            found = examine(call, ops, ports[call.operator], loop, pool.data.ptr)
        except ops.Unsupported as error:
            found = print(f"{call.operator}: left out, since the port declines: {error}")
        if found is None:
            continue
        worst, python, rust, module = found
        agreement = "equal" if worst == 0 else f"{worst:.2f} of the bound"
        print(
            f"{call.operator}: {agreement}; Python {python:.1f} µs, Rust {rust:.1f}, the module {module:.1f}"
        )
        ratios.setdefault(call.operator, rust / python)
        wrong += not worst <= 1
    print(f"{wrong} calls disagree")
    print(f"Rust / Python over {len(ratios)} operators' first calls: {geometric_mean(ratios.values()):.3f}")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    {"build": build, "run": run}[sys.argv[1]](*map(Path, sys.argv[2:]))
