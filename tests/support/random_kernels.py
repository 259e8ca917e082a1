"""Writes small kernels at random: typed expressions inside branches, loops and a helper."""

import random

HEAD = """\
import cuda.tile as ct


def blend(left, right, weight=0.25):
    return left * weight + right


@ct.kernel
def generated(x, y, out, n: int, s: float, N: ct.Constant, FLAG: ct.Constant, C: ct.Constant[float]):
    f0 = ct.load(x, ct.bid(0), N, padding_mode=ct.PaddingMode.ZERO).astype(ct.float32)
    f1, h0 = f0 - 1, ct.load(x, 0, N)
    i0, i1 = ct.load(y, ct.bid(0), N, padding_mode=ct.PaddingMode.ZERO), ct.arange(N, dtype=ct.int32)
    m0, k0, r0 = i0 > 0, ct.bid(0) - 1, s
"""
# A capital letter in braces stands for an expression of that kind. Float results stay continuous in their
# operands, and comparisons look at exact values, so that a last bit cannot change a branch.
VARIABLES = {"F": ["f0", "f1"], "H": ["h0"], "I": ["i0", "i1"], "M": ["m0"], "K": ["k0"], "R": ["r0"]}
LEAVES = {"K": ["n", "N", "3", "ct.bid(0)", "x.shape[0]"], "R": ["s", "C", "0.5"], "B": ["FLAG", "(n > 2)"]}
FORMS = {
    "F": [
        *("({F} + {F})", "({F} - {R})", "({F} * {F})", "({I} * {R})", "({F} / (abs({F}) + 1))", "(-{F})"),
        *("ct.tanh({F})", "ct.maximum({F}, {R})", "ct.where({M}, {F}, {R})", "({H} + {F})", "({I} / 7)"),
        *("blend({F}, {F})", "blend({F}, {R}, weight={R})", "({F} - ct.max({F}))", "ct.cumsum({F}, 0)"),
        *(
            "ct.gather(x, {I}).astype(ct.float32)",
            "({F} if {B} else {F})",
            "({M} * {F})",
            "ct.sqrt(abs({F}) + 1)",
        ),
        *("ct.sum({F}[:, None] * {F}[None, :], 1)", "ct.full(N, {R}, ct.float32)", "ct.exp2(-abs({F}))"),
    ],
    "H": ["(-{H})", "ct.minimum({H}, {H})", "ct.where({M}, {H}, 0)", "({I} % 8).astype(x.dtype)", "abs({H})"],
    "I": [
        *(
            "({I} + {K})",
            "({K} - {I})",
            "({I} * {I})",
            "({I} // (abs({K}) % 5 + 1))",
            "({I} % -5)",
            "({I} // -3)",
        ),
        *("({I} & {I})", "({I} ^ {K})", "(~{I})", "({I} >> 1)", "ct.where({M}, {I}, {K})", "ct.cdiv({I}, 4)"),
        *("ct.gather(y, {I}, padding_value=-1)", "{M}.astype(ct.int32)", "ct.minimum({I}, {I})", "(-{I})"),
        *("({I}.astype(ct.int64) * {K}).astype(ct.int32)", "ct.cumsum({I}, 0, reverse=True)"),
    ],
    "M": [
        "({I} < {I})",
        "({I} == {K})",
        "({M} & {M})",
        "({M} | {B})",
        "(~{M})",
        "({M} != {M})",
        "({I} >= 0)",
    ],
    "K": [
        *(
            "({K} + {K})",
            "({K} * {K})",
            "({K} // 3)",
            "({K} % 4)",
            "min({K}, {K})",
            "ct.sum({I})",
            "ct.argmax({I})",
        ),
        *("({K} if {B} else {K})", "ct.cdiv({K}, 2)", "(-{K})", "ct.load(y, 1, ())", "ct.sum({M})"),
    ],
    "R": ["({R} * {R})", "({R} + {K})", "ct.sum({F})", "({K} / 4)", "max({R}, {R})", "({R} if {B} else {R})"],
    "B": ["({K} < {K})", "({B} and {B})", "({B} or {B})", "(not {B})", "({K} % 2 == 0)"],
}
RESULTS = ("f0", "f1", "h0", "i0", "i1", "m0", "ct.full(N, k0, ct.int32)", "ct.full(N, r0, ct.float32)")


def expression(chance, kind, depth):
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(VARIABLES.get(kind, []) * 2 + LEAVES.get(kind, []))
    first, *rest = chance.choice(FORMS[kind]).split("{")
    return first + "".join(expression(chance, part[0], depth - 1) + part[2:] for part in rest)


def statements(chance, count, depth):
    for _ in range(count):
        form = chance.choice(["set"] * 4 + (["if", "for", "while", "store"] if depth else ["store"]))
        inner = (
            [f"    {line}" for line in statements(chance, 2, depth - 1)]
            if form not in ("set", "store")
            else []
        )
        if form == "if":
            yield from [f"if {expression(chance, 'B', 1)}:", *inner]
            yield from ["else:", *(f"    {line}" for line in statements(chance, 1, 0))] * chance.randrange(2)
        elif form == "for":
            yield from [
                f"for step in range({chance.choice(['n', '2', '1, N, 3', 'n, N'])}):",
                "    k0 += step",
                *inner,
            ]
        elif form == "while":
            leave = f"    if {expression(chance, 'B', 1)}: {chance.choice(['break', 'continue'])}"
            yield from [f"left{depth} = n", f"while left{depth} > 0:", f"    left{depth} -= 1", leave, *inner]
        elif form == "store":
            place = f"({len(RESULTS)}, ct.bid(0))"
            yield f"ct.store(out, {place}, ct.load(out, {place}, (1, N)) + {expression(chance, 'F', 1)})"
        else:
            kind = chance.choice("FFFHIIMKR")
            yield f"{chance.choice(VARIABLES[kind])} = {expression(chance, kind, 2)}"


def random_kernel(seed):
    body = list(statements(random.Random(seed), 7, 2))
    body += [
        f"ct.store(out, ({row}, ct.bid(0)), {each}[None, :].astype(ct.float32))"
        for row, each in enumerate(RESULTS)
    ]
    return HEAD + "".join(f"    {line}\n" for line in body)
