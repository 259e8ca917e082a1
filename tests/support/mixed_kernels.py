"""Writes kernels at random that mix helpers, hints, slices, early returns, flags and closures."""

import random
import re

from tests.support.arrays import array, floats
from workbench.model.launches import Launch

HEAD = "import cuda.tile as ct\n\nZERO = ct.PaddingMode.ZERO\n"
KERNEL = """
@ct.kernel
def mixed(x, y, out, n: int, N: ct.Constant[int], MODE: ct.Constant[int], FLAG: ct.Constant[bool]):
"""
SHARED = "x, y, out, n, N, MODE, FLAG"
# `t` is a float32 tile of N elements, and `k` a run-time integer from 0 to 2. Braces are drawn from here.
PARTS = {
    "constant": [
        "FLAG",
        "not FLAG",
        "MODE == 1",
        "MODE == 2",
        "MODE != 4",
        "MODE > 1",
        "FLAG and MODE < 4",
        "N > 4",
    ],
    "condition": ["{constant}", "{constant}", "n > 2", "k == 1", "{constant} or n < k"],
    "hints": [
        *("", "", ", latency=2", ", latency=MODE", ", allow_tma=False", ", latency=3, allow_tma=FLAG"),
        ", latency=(1 if FLAG else 4)",
    ],
    "latency": ["", ", latency=2", ", latency=MODE"],
    "array": [
        *("x", "x", "y", "x.slice(0, 1, 1 + 4 * N)", "y.slice(0, k, 40)", "(x if {condition} else y)"),
        "x.slice(0, 2, 44).slice(0, k, 40)",
    ],
    "output": ["out", "out", "out.slice(1, 0, N)", "out.slice(0, 0, n + 2)"],
    "tile": [
        *("t", "t * 0.5 + {load}", "t + {load}", "ct.maximum(t, {load})", "{load} - k", "t * {load}"),
        *(
            "t + ct.gather({array}, ct.arange(N, dtype=ct.int32) + k{latency})",
            "(-t if {condition} else {load})",
        ),
    ],
    "load": ["ct.load({array}, (k,), (N,), padding_mode=ZERO{hints}).astype(ct.float32)"],
}
# The lines of a statement. `{block}` is more statements, and `{v}` a new name.
STATEMENTS = [
    *["t = {tile}"] * 3,
    "k = (k + n) % 3",
    "ct.store({output}, (k + 1, 0), ({tile})[None, :]{hints})",
    "ct.scatter({output}, (k, ct.arange(N, dtype=ct.int32)), t{latency})",
    "{v} = x.slice(0, MODE, MODE + N)\nct.static_assert({v}.shape[0] == N)\n"
    "t += ct.load({v}, 0, {v}.shape{hints})",
    "{v} = 2 if {condition} else ct.int32(2)\nt += ct.sum(ct.load(y, (k,), ({v} * 2,){hints}))",
    "{v} = lambda a, by=k + 1, base=t: a * by - base\nt = {tile}\nt = {v}({v}(t), 0.5)",
    "{v} = {load} if FLAG else None\nt = {tile}\nif {v} is not None:\n    t += {v}",
    "{v} = ct.max(t) if {constant} else {load}\nt = {tile}\nt -= {v}",
    "{v} = ct.load(x, (k,), (N,){hints})\nif {constant}:\n    {v} = {v}.astype(ct.float32)\nt += {v} * {v}",
    "{v} = t.reshape((2, N // 2))\nif FLAG:\n    {v} = {v}.transpose()\n{v} = {v} * 2 - ct.sum({v}, 0)\n"
    "if FLAG:\n    {v} = {v}.transpose()\nt = {v}.reshape((N,))",
    "if MODE == 1:\n    {v} = {load}\nelif MODE == 2:\n    {v} = ct.cat(({load}, t), 0)\nelif MODE == 4:\n"
    "    {v} = ct.load(y, 0, 4 * N{hints}).astype(ct.float32)\nt += ct.sum({v}.reshape((MODE, N)), 0)",
    "if {constant}:\n    {v} = ct.load({array}, 0, N // 2)\nelse:\n"
    "    {v} = ct.load(x, 1, 2)\nt *= ct.max({v})",
]
NESTED = [
    "if {condition}:\n{block}",
    "if {condition}:\n{block}\nelse:\n{block}",
    "for {v} in range(n):\n    k = {v} % 3\n{block}",
    "for {v} in range(n):\n    if {condition}:\n        continue\n{block}",
    "def {v}(t, k=k):\n{block}\n    return t\nt = {v}({tile})",
    *["{helper}"] * 3,
]
_DRAWN = re.compile(r"\{(\w+)\}")


class _Writer:
    def __init__(self, seed):
        self.chance, self.helpers, self.names = random.Random(seed), [], 0

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def filled(self, text, depth, name=""):
        def part(match):
            if match[1] == "v":
                return name
            if match[1] == "block":
                return self.block(self.chance.randint(1, 2), depth - 1)
            if match[1] == "helper":
                return self.call(depth - 1)
            return self.filled(self.chance.choice(PARTS[match[1]]), depth)

        return _DRAWN.sub(part, text)

    def block(self, count, depth, leave=None):
        forms = [
            self.chance.choice(NESTED if self.chance.random() < 0.3 * depth else STATEMENTS)
            for _ in range(count)
        ]
        if leave and self.chance.random() < 0.5:
            forms.insert(self.chance.randrange(count), f"if {{condition}}:\n    {leave}")
        lines = "\n".join(self.filled(form, depth, self.name()) for form in forms)
        return "\n".join(f"    {line}" for line in lines.split("\n"))

    def call(self, depth):
        name, gives = self.name(), self.chance.choice(["t", "t, k", ""])
        body = self.block(2, depth, leave=f"return {gives}")
        last = f"return {gives}" if gives else self.filled("ct.store({output}, (3, 0), t[None, :]{hints})", 0)
        self.helpers.append(f"\ndef {name}({SHARED}, t, k):\n{body}\n    {last}\n")
        return f"{gives}{' = ' * bool(gives)}{name}({SHARED}, t, k)"


def mixed_kernel(seed):
    writer = _Writer(seed)
    first = "    t, k = ct.load(x, 0, N).astype(ct.float32), n % 3\n    ct.store(out, (5, 0), t[None, :])\n"
    body = writer.block(2, 2, leave="return")
    return (
        HEAD + "".join(writer.helpers) + KERNEL + first + body + "\n    ct.store(out, (0, 0), t[None, :])\n"
    )


def mixed_launches(seed):
    """Two launches of `mixed_{seed}.py`, which take different arms."""
    dtype, modes = ("float32", "float16", "bfloat16")[seed % 3], (1, 2, 4, 1)[seed // 3 % 3 :]
    arrays = {"x": array(dtype, 48)(0), "y": array(dtype, 48)(1), "out": floats(6, 8)(2)}
    numbers = [
        {"n": 2 + seed % 2, "N": 8, "MODE": modes[0], "FLAG": True},
        {"n": 3, "N": 4, "MODE": modes[1], "FLAG": False},
    ]
    return [Launch(f"mixed_{seed}:mixed", (1, 1, 1), arrays | each) for each in numbers]
