"""What Python's compiler rewrites, and cutile does not."""

import cuda.tile as ct

Flag = ct.Constant[bool]


def gated(value):
    return value * ct.tanh(value)


def shifted(value, by):
    return value + by


@ct.kernel
def fused(x, out, FIRST: Flag, SECOND: Flag):
    a, b = ct.load(x, 0, 8), ct.load(x, 1, 8)
    wide = a.astype(ct.float32)
    ct.store(out, 0, gated(wide) + 1)
    ct.store(out, 1, shifted(wide * 3, wide))
    ct.store(out, 2, (a * b).astype(ct.float32) - wide)
    term = wide * b
    if FIRST:
        term = ct.exp(term)
    other = wide * 5
    ct.store(out, 3, term + other)
    if SECOND:
        ct.store(out, 4, other)


@ct.kernel
def looped(x, out, turn: int, count: int, MASKED: Flag):
    total = ct.zeros(8, ct.float32)
    for index in range(count):
        value = ct.load(x, index, 8) / ct.load(x, 0, 8)
        if MASKED and index > turn + ct.bid(0):
            value = ct.maximum(value, 0)
        total += value
    ct.store(out, ct.bid(0), total)
