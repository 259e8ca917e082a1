"""Operators on torch tensors, for the tracer's tests."""

import functools
from dataclasses import dataclass
from types import SimpleNamespace

import cuda.tile as ct
import torch
import torch.nn.functional as F

TUNED = {}
CALLS = 0


@ct.kernel(occupancy=2)
def scale(x, out, factor, TILE: ct.Constant[int]):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), TILE) * factor)


def scaled(x, factor=2.0, *, tile=None, **kwargs):
    if x.dim() > 2:
        raise ValueError(f"{x.dim()} axes in {x}")
    assert x.is_cuda and x.device.type == "cuda"
    tile = tile or (256 if torch.cuda.get_device_capability(x.device)[0] >= 10 else 128)
    flat = x.contiguous().view(-1)
    out = torch.empty_like(flat)
    blocks = min(ct.cdiv(x.shape[0] * x.shape[1], tile), _multiprocessors())
    ct.launch(torch.cuda.current_stream(), (blocks,), scale, (flat, out, factor, tile))
    return out.view(x.shape)


@functools.cache
def _multiprocessors():
    return torch.cuda.get_device_properties("cuda").multi_processor_count


def tuned(x):
    stream = torch.cuda.current_stream()
    if x.shape not in TUNED:
        space = [SimpleNamespace(tile=tile, ctas=ctas) for tile, ctas in ((64, 1), (128, 2))]
        TUNED[x.shape] = ct.tune.exhaustive_search(space, stream, None, scale, None).best.config
    best = TUNED[x.shape]
    ct.launch(stream, (1,), scale.replace_hints(num_ctas=best.ctas), (x, x, 1.0, best.tile))


def counted(x):
    global CALLS
    CALLS += 1
    return scaled(x, float(CALLS))


def glue(x, ids):
    a = (2 - x.t()).exp().clamp(0.5, 3) / (x.sum(1) + 10)
    b = F.pad(a.reshape(2, -1), (1, 2, 0, 1), value=0.1)
    b[0, 1:3] = 7
    b[1].mul_(2 / b[0]).add_(b[2], alpha=3)
    c = torch.cat([x.half(), torch.ones(2, 1, device="cuda")], dim=1).repeat_interleave(2, dim=0)
    d = torch.where((ids > 1) & ~(ids == 3), ids, 0.5).masked_fill(ids < 1, -1)
    e = torch.stack([torch.tensor([0.1, 2, 3], device=x.device), x.max(0).values, x.double().mean(0).float()])
    with torch.inference_mode():
        f = x.t().contiguous().to(torch.int32).sum(dtype=torch.float32)
    return a, b, c, d, e, f, (ids > 2).any(), ids.min(), x.new_zeros(2, dtype=torch.int8)


def with_reads(x, ids):
    assert ids.max() < 10, f"{ids.max()} is too large"
    if torch.equal(x, x.abs()):
        return None
    return scaled(x, float(ids[1].item()), tile=int((ids != 0).sum()))


def with_supplied(x, ids):
    product = scaled(x) @ x.t()
    ranked = torch.sort(F.softmax(product, dim=-1), descending=True).values
    return ranked, ids.masked_select(ids > 1), F.conv1d(x[None], x[None, :, :2], None, padding=1)


@dataclass(frozen=True)
class Options:
    factor: float

    @property
    def doubled(self):
        return 2 * self.factor


def with_objects(pair, options, dtype, stream, hook=None):
    with torch.cuda.stream(stream):
        return {"y": scaled(pair["x"].to(dtype), options.doubled), "same": pair["x"], "n": 1.5}


def misbehaving(x, how):
    try:
        {
            "arange": lambda: torch.arange(0.5, 3, device="cuda"),
            "index": lambda: x[:, [0, 1]],
            "indices": lambda: x.sort().indices + 1,
            "numpy": lambda: x.numpy(),
            "call": lambda: x(),
            "spin": lambda: [None for _ in iter(int, 1)],
            "work": lambda: [x.zero_() for _ in range(10**4)],
        }.get(how, list)()
    except BaseException:
        return None
    return scaled(x)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bias, factor=3.0):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return scaled(x, factor).add_(bias), factor

    @staticmethod
    def backward(ctx, dy, _):
        (x,) = ctx.saved_tensors
        return scaled(dy, ctx.factor).view_as(x), dy.sum(0) if ctx.needs_input_grad[1] else None, None


def through_autograd(x, bias):
    return Scale.apply(x.zero_(), bias)[0].requires_grad


raise SystemExit("This is the script's own work.")
