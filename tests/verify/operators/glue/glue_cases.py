"""Operators that are all glue. Each has results that a missed rounding, wrap or temporary would change."""

import torch


def rounding(x, y):
    whole = (x + 256.0) - 256.0
    return whole * y, torch.where(x > y, whole, (y * 0.3).abs().sqrt()), x == 0.3


def long_chain(x, y):
    z = (x * 1.5 + y).tanh() / (y.abs() + 2.5) - x.sigmoid()
    return (z.exp() + 3.5).log() * (x * x + 4.5).rsqrt() + torch.maximum(-x, y) ** 2 + (y.abs() + 0.5) ** 1.7


def pairs(counts, x, y):
    x -= y
    y.copy_(x[0] / y)
    return 2.5 - x, y / x, x**2, counts * 3, 7 - counts, counts / 4


def longest_program(x):
    return 0.5 * x * (1 + 0.75 * (x - 0.0625 * x * x * x).abs())


def mixed_types(counts, x):
    wrapped = (counts * 100_000 * 100_000 - 7) >= 0
    return wrapped * x, ~((counts != 3) & (x <= 0.25) | (counts < -50)), (x * 10).to(torch.int32) + counts


def overlaps(x):
    x[1:] = x[:-1] * 2
    x *= x
    x[:, 2:6] = x[:, :4] + x[:, 2:6]
    x[0].fill_(-2.5)


def layouts(x):
    out = torch.zeros((4, 3, 5, 4, 6), dtype=torch.float16, device=x.device)
    out[::2, 1:, 1:4, :2, 1:].copy_(x.permute(4, 1, 2, 0, 3))
    return out, x.permute(3, 1, 4, 0, 2).contiguous()


def reductions(x, counts):
    return x.sum(), x.mean(0), x.amax((0, 2)), counts.sum(1), counts.min(), (counts > 0).sum()
