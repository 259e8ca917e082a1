"""Wrappers that choose element types in several ways. None is called, so they need no torch."""

import cuda.tile as ct

torch = None


def scale_row(x, weight, out, sums):
    row = ct.load(x, (ct.bid(0), 0), (1, 8)).astype(ct.float32)
    scaled = row * ct.load(weight, (0,), (8,)).astype(ct.float32)
    ct.store(out, (ct.bid(0), 0), scaled.astype(out.dtype))
    ct.store(sums, (ct.bid(0),), ct.sum(scaled, axis=1).astype(sums.dtype))


@ct.kernel
def passed_on(x, weight, out, sums):
    scale_row(x, weight, out, sums)


def pass_on(stream, x, weight, out, sums):
    ct.launch(stream, (x.shape[0],), passed_on, (x, weight, out, sums))


def example(stream):
    x, weight = torch.randn(4, 8, dtype=torch.float32), torch.randn(8, dtype=torch.float32)
    ct.launch(stream, (4,), passed_on, (x, weight, torch.empty_like(x), torch.empty(4, dtype=torch.float32)))


@ct.kernel
def allocated(x, weight, out, sums):
    scale_row(x, weight, out, sums)


def allocate(stream, x, weight):
    sums = torch.empty(x.shape[0], dtype=torch.float32)
    ct.launch(stream, (x.shape[0],), allocated, (x, weight.to(x.dtype), torch.empty_like(x), sums))


@ct.kernel
def chosen(x, weight, out, sums):
    scale_row(x, weight, out, sums)


def choose(stream, x, weight, sums, out_dtype=None):
    assert x.dtype == weight.dtype
    out = torch.empty(x.shape, dtype=out_dtype or x.dtype)
    ct.launch(stream, (x.shape[0],), chosen, (x, weight, out, sums))


@ct.kernel
def ranked(x, weight, out, sums):
    scale_row(x, weight, out, sums)


def rank(stream, x, weight, out, sums):
    ct.launch(stream, (x.shape[0],), ranked, (torch.sort(x.float()).values, weight, out, sums))


@ct.kernel
def biased(bias, x, out, HAS_BIAS: ct.Constant[bool]):
    row = ct.load(x, (ct.bid(0), 0), (1, 8))
    if HAS_BIAS:
        row = row + ct.load(bias, (0,), (8,))
    ct.store(out, (ct.bid(0), 0), row)


@ct.kernel
def saved(x, weight, out, sums):
    scale_row(x, weight, out, sums)


class Saving:
    @staticmethod
    def forward(ctx, x, weight):
        sums = torch.empty(x.shape[0], dtype=torch.float32)
        ctx.save_for_backward(weight, sums)
        ct.launch(None, (x.shape[0],), allocated, (x, weight.to(x.dtype), torch.empty_like(x), sums))

    @staticmethod
    def backward(ctx, grad):
        weight, sums = ctx.saved_tensors
        ct.launch(None, (grad.shape[0],), saved, (grad, weight, torch.empty_like(grad), sums))
