"""A list's table lives until its kernel has ended. `run` goes through the Python module and the C library."""

import json
import sys

import pytest

KERNEL = """
import cuda.tile as ct


@ct.kernel
def total(items, out):
    tile = ct.zeros((64,), ct.float32)
    for index in range(len(items)):
        tile += ct.load(items[index], (0,), (64,), padding_mode=ct.PaddingMode.ZERO)
    ct.store(out, (0,), tile)
"""
VECTOR = {"dtype": "float32", "shape": [64]}
LAUNCH = {"kernel": "lists:total", "grid": [1], "args": {"items": [VECTOR, VECTOR], "out": VECTOR}}
SET_UP = """
import cupy
import numpy
import cuda.tile as ct
import lists

items = [cupy.full(64, number, "float32") for number in range(100)]
outs = cupy.zeros((100, 64), "float32")


def launch(stream, number):
    ct.launch(stream, (1,), lists.total, ([items[number], items[1]], outs[number]))


launch(cupy.cuda.Stream.null, 0)
cupy.cuda.Device().synchronize()
"""
# While the launches wait in their stream, another stream takes all memory that is free and keeps clearing it.
BEHIND_OTHER_WORK = """
source = '''extern "C" __global__ void clear(volatile long long **tables, int words, long long cycles) {
    volatile long long *table = tables[blockIdx.x * blockDim.x + threadIdx.x];
    for (auto start = clock64(); clock64() - start < cycles;)
        for (int word = 0; word < words; word++) table[word] = 0;
}'''
clear, tables = cupy.RawKernel(source, "clear"), cupy.zeros(256, "uint64")
stream, other = cupy.cuda.Stream.ptds, cupy.cuda.Stream(non_blocking=True)
clear((1,), (1,), (tables, cupy.int32(0), 10**9), stream=stream)
for number in range(100):
    launch(stream, number)
tables.set(numpy.array([cupy.cuda.runtime.mallocAsync(48, other.ptr) for _ in range(256)], "uint64"), other)
clear((8,), (32,), (tables, cupy.int32(6), 2 * 10**9), stream=other)
cupy.cuda.Device().synchronize()
print(outs[:, 0].tolist() == list(range(1, 101)))
"""
WHILE_CAPTURING = """
with cupy.cuda.Stream(non_blocking=True) as stream:
    stream.begin_capture()
    outs[7] = 3
    try:
        launch(stream, 5)
    except Exception:
        print("refused")
    stream.end_capture().launch(stream)
    stream.synchronize()
print(outs[5, 0], outs[7, 0])
"""

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def run(toolchain, tileport, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    (folder / "lists.py").write_text(KERNEL)
    (folder / "lists.launches.jsonl").write_text(json.dumps(LAUNCH))
    ported = tileport("port", "lists.py", "--out", "ports", "--device", "cpu", cwd=folder)
    assert ported.returncode == 0, ported.stderr

    def run(program):
        (folder / "program.py").write_text(SET_UP + program)
        return tileport("run", "ports", "--", sys.executable, "program.py", cwd=folder)

    return run


def test_each_launch_on_a_per_thread_stream_finds_its_own_table(run):
    done = run(BEHIND_OTHER_WORK)
    assert done.stdout.split() == ["True"], done.stderr
    assert "101 launches ran in Rust" in done.stderr


def test_a_caller_s_capture_refuses_a_list_and_stays_whole(run):
    done = run(WHILE_CAPTURING)
    assert done.stdout.split() == ["refused", "0.0", "3.0"], done.stderr
    assert "cannot be part of a CUDA graph" in done.stderr
