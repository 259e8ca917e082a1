"""Operators that each use a few constructs of Python or torch."""

import enum
import functools
import math
import os
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import cuda.tile as ct
import torch
import torch.nn.functional as F
from cuda.tile.tune import exhaustive_search

LONGEST = 4096
MODES = {"plain": 1.0, "half": 0.5, "double": 2.0}
_winners = {}
_scratch = {}
_gain = 1.0
_chosen = {}
_limits = {"tile": 64}


@ct.kernel
def scale_kernel(x, out, factor: float, TILE: ct.Constant[int]):
    at = (ct.bid(0),)
    ct.store(out, at, (ct.load(x, at, (TILE,)) * factor).astype(out.dtype))


@ct.kernel(occupancy=2)
def shift_kernel(x, out, amount: float, TILE: ct.Constant[int], NEGATE: ct.Constant[bool]):
    at = (ct.bid(0),)
    ct.store(out, at, (ct.load(x, at, (TILE,)) + (-amount if NEGATE else amount)).astype(out.dtype))


roomy_kernel = scale_kernel.replace_hints(occupancy=ct.ByTarget(sm_100=8, default=4))


def _scaled(x, factor=1.0, tile=256, kernel=scale_kernel):
    flat = x.reshape(-1)
    out = torch.empty_like(flat)
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(flat.numel(), tile),), kernel, (flat, out, factor, tile))
    return out.view(x.shape)


def integers(x, a: int, b: int):
    """Python's arithmetic, with signs."""
    # Rounds towards minus infinity.
    quotient, remainder = divmod(a, b)
    bits = (a // -3) + (a % 7) + (a >> 2) + abs(b) + (~a & 15) + (1 << (b % 5)) + round(a / 4) + int(a / 3)
    mixed = (a * 2654435761) & 0xFFFF
    return _scaled(x, float(quotient - remainder + bits + mixed + math.floor(a / b) + 2 ** (a % 3)))


def branches(x, mode="plain", bias=None, scale=None, *, strict=False):
    if mode not in MODES:
        raise ValueError(f"unknown mode {mode!r} for {x.shape} of {x.dtype}, with {{scale}} {scale}")
    assert x.dim() in (1, 2) or not strict, "only vectors and matrices"
    if scale is None:
        scale = x.shape[-1] ** -0.5
    has_bias = bias is not None
    if has_bias and bias.shape != x.shape[-1:]:
        raise ValueError(f"{tuple(bias.shape)} does not fit {list(x.shape)}")
    out = _scaled(x, scale * MODES[mode], kernel=roomy_kernel if x.numel() > LONGEST else scale_kernel)
    if has_bias:
        out += bias
    return out, (out.sum() if strict else None)


def loops(x, rounds: int):
    tile = 16
    while tile < x.shape[-1] and tile < LONGEST:
        tile *= 2
    pieces, total = [], 0
    for turn in range(1, min(rounds, 6), 2):
        if turn == 3:
            continue
        if total > 4:
            break
        total += turn
        x = _scaled(x, total, tile)
        pieces.append(x)
    for at, (piece, factor) in enumerate(zip(pieces, (2.0, 3.0, 4.0), strict=False)):
        piece.mul_(factor + at)
    return torch.cat(pieces, dim=-1) if pieces else x, sum(n * n for n in x.shape if n % 2)


def views(x):
    *batch, rows, columns = x.shape
    corner = x[..., 1:, : columns // 2].transpose(-1, -2)
    spaced = x.flatten(0, -2)[::2, None, -1]
    first, second = x.chunk(2, dim=-1)
    wide = x[..., :1].expand(*batch, rows, 3)
    return _scaled(corner), spaced.squeeze(1).clone(), second.mT, wide.contiguous(), first.unsqueeze(0)


def glue(x, weight):
    padded = F.pad(x, (1, 2), value=0.5)
    padded[0] = 1
    counts = torch.full((2,), x.shape[0], dtype=torch.int32, device=x.device)
    gated = torch.sigmoid(x.float() * 2 - weight).clamp(max=0.75)
    result = torch.where(x > 0, 1 - gated, -gated).to(x.dtype)
    both = torch.stack([_scaled(result), torch.ones_like(x)]).repeat_interleave(2, dim=1)
    return padded, counts, both, x.amax(-1, keepdim=True), x.mean(0)


def reads(x, ids):
    kept = (ids >= 0).sum().item()
    if kept == 0 or not (ids < x.shape[0]).all():
        return x.new_zeros(())
    return _scaled(x, x.abs().max().item() / kept)


def supplied(x, weight):
    ordered = torch.sort(x, dim=-1, descending=True).values
    return _scaled(ordered @ weight.t())


def products(x, weight):
    total = x.new_zeros(x.shape[0], weight.shape[0])
    total.addmm_(x, weight.t(), alpha=2.0).addmm_(x, weight.t(), beta=2.0)
    best, at = torch.topk(_scaled(total), 2, dim=-1)
    return best, at, torch.einsum("ik,jk->ij", x, weight), x.max(-1).values, x.sort(0)[0].logsumexp(0)


def convolved(x, weight):
    gradients = torch.ops.aten.convolution_backward(
        x, _scaled(x), weight, None, [1], [0], [1], False, [0], 1, [True, True, False]
    )
    return gradients[0], gradients[1]


def indexing(x, ids):
    rows = torch.arange(ids.shape[0], device=x.device)
    out = _scaled(x)
    picked = out[rows, ids]
    out[ids == 0] = torch.finfo(out.dtype).min
    out[ids] += 1
    odd = torch.arange(x.shape[-1], -2, -2, dtype=torch.int32, device=x.device)
    return out, picked, x[ids > 1], odd, x.masked_fill(torch.logical_and(x > 0, x).logical_not(), 0.5)


def parts(x):
    first, second = x.unflatten(-1, (2, -1)).unbind(-2)
    wide, narrow = x.split([x.shape[-1] - 1, 1], dim=-1)
    out = _scaled(F.silu(first) * second.relu()).clamp_(max=2).neg_()
    return out, wide.movedim(-1, 0), narrow.squeeze(), x.split(3)[-1], torch.square(x).reciprocal()


def forking(x, other=False):
    if x.numel() > LONGEST:
        bias, steps = 0.5, [lambda each: _scaled(each, 2.0)]
    else:
        bias, steps = x.sum(), []
    if other:
        steps.append(_scaled)
    for step in steps:
        x = step(x)
    tile, amount = Pair(next((each for each in (64, 256) if each >= x.numel()), 1024), 1.5)
    return _scaled(x + bias, amount, tile)


def choosing(x, mode="Mean", stream=None):
    stream = stream or torch.cuda.current_stream()
    kind = mode.lower()
    match kind:
        case "mean" | "sum":
            factor = min((1.0, 4.0, 16.0), key=lambda each: abs(each - x.shape[0]))
        case _:
            factor = float(max((each for each in x.shape if each % 2), default=math.gcd(x.numel(), 12)))
    for tile in (512, 128):
        if x.numel() % tile == 0:
            break
    else:
        tile = 64 if x.storage_offset() % 8 else 32
    flat = x.clone(memory_format=torch.contiguous_format).view(-1)
    try:
        ct.launch(stream, (ct.cdiv(flat.numel(), tile),), scale_kernel, (flat, flat, factor, tile))
        return flat
    finally:
        torch.cuda.synchronize()


def reordering(x):
    order = list(range(x.ndim))
    order.insert(0, order.pop())
    shape = list(x.shape)
    shape.insert(1, shape.pop(0))
    for tile in (512, 128):
        if x.numel() > tile:
            break
    out = _scaled(x.permute(order), tile=tile).permute([order.index(axis) for axis in range(x.ndim)])
    ones = x.new_ones((1,) * (x.ndim - 1) + (sorted(x.shape, reverse=True)[0],))
    return out, ones, x.reshape(shape=x.shape[::-1]), x.reshape(shape)


class Kind(enum.IntEnum):
    SCALE = 0
    SHIFT = 1


@dataclass
class Setting:
    tile: int
    negate: bool = False


class Pair(NamedTuple):
    tile: int
    amount: float


def _contiguous(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        args = [each.contiguous() if isinstance(each, torch.Tensor) else each for each in args]
        return function(*args, **keywords)

    return wrapper


@_contiguous
@torch.no_grad()
def objects(x, kind: int, settings, **options):
    own = Setting(settings["tile"], negate=options.get("negate", False))
    pair = Pair(own.tile * 2, settings["amount"])
    out, launches = torch.empty(x.numel(), dtype=x.dtype, device="cuda"), 0

    def arguments():
        nonlocal launches
        launches += 1
        common = (x.view(-1), out, pair.amount, pair.tile)
        if kind == Kind.SCALE:
            return common
        return (*common, own.negate)

    kernel = scale_kernel if kind == Kind.SCALE else shift_kernel
    allocate = torch.zeros if kind else torch.ones
    ct.launch(torch.cuda.current_stream(), (math.ceil(x.numel() / pair.tile), 1), kernel, arguments())
    return out, allocate(launches, device=x.device)


def _space(count):
    for tile in (128, 512, 2048):
        if tile > 128 and tile > count:
            return
        yield SimpleNamespace(tile=tile, occupancy=None)
        if torch.cuda.get_device_capability() >= (9, 0):
            yield SimpleNamespace(tile=tile, occupancy=4)


def tuned(x):
    if os.getenv("TILEPORT_TEST_NEVER_SET"):
        return x
    flat, stream = x.view(-1), torch.cuda.current_stream()
    out = torch.empty_like(flat)
    key = (flat.numel(), x.dtype, str(x.device))
    if key not in _winners:
        spare = torch.zeros_like(flat)
        _winners[key] = exhaustive_search(
            list(_space(flat.numel())),
            stream,
            lambda each: (ct.cdiv(flat.numel(), each.tile),),
            scale_kernel,
            lambda each: (flat, spare, 2.0, each.tile),
        ).best.config
    best = _winners[key]
    kernel = scale_kernel.replace_hints(occupancy=best.occupancy) if best.occupancy else scale_kernel
    ct.launch(stream, (ct.cdiv(flat.numel(), best.tile),), kernel, (flat, out, 2.0, best.tile))
    return out


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, factor):
        ctx.save_for_backward(x, weight)
        ctx.factor, ctx.unread = factor, 3
        return _scaled(x * weight, factor)

    @staticmethod
    def backward(ctx, gradient):
        x, weight = ctx.saved_tensors
        scaled = _scaled(gradient, ctx.factor)
        return scaled * weight, (scaled * x).sum(0) if ctx.needs_input_grad[1] else None, None


@_contiguous
def either_pass(x, weight):
    return Scale.apply(x, weight, 2.0) if x.requires_grad else _scaled(x)


def chunked(x):
    for start in range(0, x.shape[0], 2):
        x[start : start + 2] = _scaled(x[start : start + 2])


def late_launch(x):
    out = _scaled(x)
    if x.shape[0] > 1 << 21:
        ct.launch(torch.cuda.current_stream(), (1,), shift_kernel, (x, out, 1.0, x.shape[0], False))
    return out


def by_class(x, level=8, bias=None, gain=0):
    if isinstance(level, torch.Tensor):
        level = level.item()
    elif isinstance(level, int):
        level = level / 16
    if torch.is_autocast_enabled():
        x = x.half()
    if not isinstance(x, torch.Tensor):
        raise TypeError("not an array")
    return _scaled(x if bias is None else x - bias, level + float(gain))


def screened(x):
    first, second = x
    return {"odd": torch.isnan(first) | second.isinf(), "fine": torch.isfinite(_scaled(first))}


def at_the_edges(x, rate=0.5, mode="linear"):
    if not 0 < rate < 4 or not mode.startswith("lin") or not math.isfinite(x[0].item()):
        raise ValueError("outside the range")
    for start in range(0, x.shape[0], 1500):
        _scaled(x[start : start + 1500], rate)


def by_promotion(x, gain, spec, amount=0.5, count=1, rounds=2):
    """Of its numbers, only `amount` and `rounds` may as well be of a narrower class."""
    start = torch.full((4,), spec["start"], device=x.device)
    return _scaled(x * gain, amount + rounds), start, 7 if count is True else 8


def configure(gain, tile):
    global _gain
    _gain, _limits["tile"] = gain, tile
    _chosen["gain"], os.environ["TILEPORT_TEST_GAIN"] = gain, str(gain)


def with_a_filled_table(x):
    return _scaled(x, _chosen.get("gain", 2.0))


def with_a_set_variable(x):
    return _scaled(x, float(os.getenv("TILEPORT_TEST_GAIN", "2")))


def with_a_rebound_global(x):
    return _scaled(x, _gain)


def with_an_altered_table(x):
    return _scaled(x, tile=_limits["tile"])


def with_a_gap(x, invert=False):
    if invert:
        x = torch.linalg.inv(x)
    return _scaled(x)


def with_a_second_stream(x):
    ct.launch(torch.cuda.Stream(), (1,), scale_kernel, (x, x, 1.0, 256))


def with_a_kept_array(x):
    if "out" not in _scratch:
        _scratch["out"] = torch.zeros_like(x)
    return _scaled(_scratch["out"])


def with_a_handler(x):
    try:
        return _scaled(x)
    except RuntimeError:
        return x


def with_recursion(x, depth: int):
    return _scaled(with_recursion(x, 0) if depth is not None else x)


def with_a_made_kernel(x):
    @ct.kernel
    def made(x):
        ct.store(x, (0,), ct.zeros((1,), x.dtype))

    ct.launch(torch.cuda.current_stream(), (1,), made, (x,))


def main(x):
    return _scaled(x)


def make_operator(factor):
    def operator(x):
        return _scaled(x, factor)

    return operator


def without_a_launch(x):
    return x + 1
