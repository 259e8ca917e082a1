"""A user's script, written for a GPU. It runs there, and must run under `capture` with none."""

import cuda.tile as ct
import cupy as cp
import kernels
import numpy as np
from cupy.cuda import runtime

assert runtime.getDeviceCount() >= 1 and runtime.getDeviceProperties(0)["major"] >= 8
device = cp.cuda.Device(0)
assert device.attributes["MultiProcessorCount"] > 1 and int(device.compute_capability) >= 80

# The host and the GPU share no memory.
host = np.arange(20, dtype="float32")
x = cp.asarray(host)
host[:] = 0
x.get()[:] = 0
assert isinstance(x, cp.ndarray) and cp.asarray(x) is x and x.device == device and x.data.ptr % 16 == 0
assert type(cp.asnumpy(x)) is np.ndarray and cp.get_array_module(x) is cp and cp.get_array_module(host) is np
assert (x.sum().get(), x[3].get(), x.argmax().get(), float(cp.linalg.norm(x[3:5]))) == (190, 3, 19, 5)
assert cp.allclose(x.std(), x.var() ** 0.5).item() and x.argsort().get()[0] == 0

# One kernel's indices are real for the next.
indices, out = cp.zeros(20, cp.int32), cp.zeros_like(x)
start, end = cp.cuda.Event(), cp.cuda.Event()
device.synchronize()
with device, cp.cuda.Stream(non_blocking=True) as stream:
    assert cp.cuda.get_current_stream() == stream
    start.record()
    ct.launch(stream, (2,), kernels.reversed_indices, (indices, 16))
    ct.launch(stream.ptr, (2,), kernels.pick, (x, indices, out, 16))
    end.record()
stream.synchronize()
cp.testing.assert_array_equal(out, x[::-1])
assert cp.cuda.get_elapsed_time(start, end) > 0

# Views and lists of them are written in place.
matrix = cp.ones((8, 3), "float32")
ct.launch(cp.cuda.Stream.null, (1,), kernels.scale, (matrix[:, 0], matrix[:, 2], 5.0, 8))
ct.launch(cp.cuda.Stream.null, (2,), kernels.add_one_to_each, ([matrix[1], matrix[4, :2]], 4))
assert cp.sum(matrix, axis=1).tolist() == [7, 10, 7, 7, 9, 7, 7, 7]

cp.random.seed(1)
a = cp.random.randn(40, 24, dtype=cp.float32).astype(cp.float16)
b = cp.random.default_rng(2).random((32, 24), dtype=cp.float32).astype(cp.float16).T
c = cp.zeros((40, 32), cp.float16)
assert cp.random.uniform(0, 1, 3, cp.float32).dtype == cp.float32 and cp.random.randint(0, 5, 3).max() < 5
ct.launch(cp.cuda.get_current_stream(), (3, 2), kernels.product, (a, b, c, 16))
runtime.deviceSynchronize()
assert (a @ b).dtype == cp.float16 and cp.allclose(c, cp.matmul(a, b), atol=1e-2)
np.testing.assert_allclose(c.get(), a.get().astype("float32") @ cp.asnumpy(b), atol=1e-2, rtol=1e-2)

# A graph runs at each launch, and not before.
with stream:
    ct.launch(stream, (2,), kernels.scale, (out, out, 2.0, 16))
    stream.begin_capture()
    ct.launch(stream, (2,), kernels.scale, (out, out, 2.0, 16))
    graph = stream.end_capture()
    assert out[0] == 38
    graph.launch()
    graph.launch()
    assert out[0] == 152
