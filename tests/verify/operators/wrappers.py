"""Operators for the tests of their check. Their ports, written by hand, lie beside this file."""

import math
from types import SimpleNamespace

import cuda.tile as ct
import torch
import torch.nn.functional as F
from cuda.tile.tune import exhaustive_search

WIDE = 4096
CONFIGS = [SimpleNamespace(occupancy=occupancy) for occupancy in (1, 2, 4, 8, 12)]
GAINS = {"plain": 0, "shifted": 1, "doubled": 2}
_tuned = {}


@ct.kernel(occupancy=2)
def scale_kernel(x, weight, out, totals, eps: float, gain: ct.Constant[int], TILE: ct.Constant[int]):
    row = ct.bid(0)
    values = ct.load(x, (row, 0), (1, TILE), padding_mode=ct.PaddingMode.ZERO)
    weights = ct.load(weight, (0,), (TILE,), padding_mode=ct.PaddingMode.ZERO)
    scaled = values.astype(ct.float32) * (weights.astype(ct.float32) + gain + eps)
    ct.store(out, (row, 0), scaled.astype(out.dtype))
    ct.store(totals, (row,), ct.load(totals, (row,), (1,)) + ct.sum(scaled, axis=1))


@ct.kernel
def wide_kernel(x, weight, out, TILE: ct.Constant[int]):
    row, column = ct.bid(0), ct.bid(1)
    values = ct.load(x, (row, column), (1, TILE))
    ct.store(out, (row, column), (values * ct.load(weight, (column,), (TILE,))).astype(out.dtype))


def next_power_of_2(n):
    return 1 << (n - 1).bit_length()


def scale_rows(x, weight, bias=None, eps=1e-6, mode="plain"):
    if mode not in GAINS:
        raise ValueError(f"unknown mode {mode}")
    assert weight.shape[0] == x.shape[-1], "the weight does not fit"
    rows = x.reshape(-1, x.shape[-1]).contiguous()
    count, width = rows.shape
    out = torch.empty_like(rows)
    totals = torch.zeros(count, dtype=torch.float32, device=x.device)
    stream = torch.cuda.current_stream()
    if width * x.element_size() > 4 * WIDE:
        tile = 2048 if torch.cuda.get_device_capability()[0] >= 10 else 1024
        ct.launch(
            stream, (count, math.ceil(width / tile)), wide_kernel, (rows, weight.contiguous(), out, tile)
        )
    else:
        args = (rows, weight.contiguous(), out, totals, eps, GAINS[mode], next_power_of_2(width))
        if width not in _tuned:
            trial = (*args[:3], totals.clone(), *args[4:])
            found = exhaustive_search(CONFIGS, stream, lambda _: (count,), scale_kernel, lambda _: trial)
            _tuned[width] = scale_kernel.replace_hints(occupancy=found.best.config.occupancy)
        ct.launch(stream, (count,), _tuned[width], args)
    if bias is not None:
        out = (out.float() * 0.5 + bias).to(x.dtype)
    return out.view(x.shape), totals.sum() / count


class Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, matrix, weight, keep, limit=None):
        kept = (keep != 0).sum().item()
        product = x @ matrix
        padded = F.pad(product, (0, 0, 0, -product.shape[0] % 8))
        out = torch.empty_like(padded)
        grid = (padded.shape[0], ct.cdiv(padded.shape[1], 16))
        ct.launch(torch.cuda.current_stream(), grid, wide_kernel, (padded, weight, out, 16))
        ctx.save_for_backward(product, weight)
        ctx.scale, ctx.limit = 1.0 / max(kept, 1), limit
        return out[: x.shape[0]]

    @staticmethod
    def backward(ctx, dy):
        if ctx.limit is not None:
            raise NotImplementedError("no gradient with a limit")
        product, weight = ctx.saved_tensors
        both = torch.cat([dy * weight, product], dim=1)
        both[:, -1] = 0
        dweight = (dy * product).sum(0) * ctx.scale if ctx.needs_input_grad[2] else None
        return both, None, dweight, None, None


_calls = []


def counting(x):
    _calls.append(None)
    out = torch.empty_like(x)
    ct.launch(torch.cuda.current_stream(), (len(_calls),), wide_kernel, (x, x[0], out, 16))
    return out


def configured(xs, config, order=None, **kwargs):
    tile = config["TILE"] * kwargs.get("factor", 1)
    outs = [torch.empty_like(x, dtype=config.get("dtype", x.dtype)) for x in xs]
    for index in order or range(len(xs)):
        ct.launch(torch.cuda.current_stream(), (1,), wide_kernel, (xs[index], xs[0][0], outs[index], tile))
    return {"outs": outs, "tile": tile}


def heads(x, queries, keys, size):
    if x.shape[1] != (queries + 2 * keys) * size:
        raise ValueError("the width does not fit")
    out = torch.empty_like(x)
    tile = 128 if size >= 128 and keys == 1 and x.shape[0] > 16 else 16
    ct.launch(torch.cuda.current_stream(), (1,), wide_kernel, (x, x, out, tile))
    return out


@ct.kernel
def fill_kernel(out, gain: float, SHIFT: ct.Constant[float]):
    ct.store(out, (0,), ct.full((16,), gain + SHIFT, out.dtype))


def pieces(x, extras, gain):
    if math.isnan(x.sum().item()):
        return torch.zeros_like(x)
    for start in range(0, x.shape[0], 16):
        ct.launch(torch.cuda.current_stream(), (1,), fill_kernel, (x[start:], gain, gain))
    for extra in extras:
        ct.launch(torch.cuda.current_stream(), (1,), fill_kernel, (extra, gain, gain))
    return x
