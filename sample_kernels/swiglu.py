"""out = silu(gate) * up: a two-dimensional grid and a helper function."""

import cuda.tile as ct


def silu(x):
    return x / (1.0 + ct.exp(-x))


@ct.kernel
def swiglu_kernel(gate, up, out, TILE: ct.Constant[int]):
    row = ct.bid(0)
    column = ct.bid(1)
    # Half-precision inputs are widened, and rounded once at the end.
    gates = ct.load(gate, index=(row, column), shape=(1, TILE)).astype(ct.float32)
    ups = ct.load(up, index=(row, column), shape=(1, TILE)).astype(ct.float32)
    ct.store(out, index=(row, column), tile=(silu(gates) * ups).astype(out.dtype))


def swiglu(stream, gate, up, out, tile=256):
    rows, columns = out.shape
    ct.launch(stream, (rows, ct.cdiv(columns, tile)), swiglu_kernel, (gate, up, out, tile))
