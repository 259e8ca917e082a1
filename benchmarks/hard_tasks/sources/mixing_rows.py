import cuda.tile as ct
import cupy as cp


@ct.kernel
def mix_kernel(a, b, out, alpha: float, beta: float):
    index = (ct.bid(0), ct.bid(1))
    left = ct.load(a, index=index, shape=(4, 32))
    right = ct.load(b, index=index, shape=(4, 32))
    ct.store(out, index=index, tile=left * alpha + right * beta)


def _mix(a, b, out, alpha, beta):
    grid = (ct.cdiv(out.shape[0], 4), ct.cdiv(out.shape[1], 32))
    ct.launch(cp.cuda.get_current_stream(), grid, mix_kernel, (a, b, out, alpha, beta))
