"""Holds the prover against the interpreter, on random kernels and small changes to them."""

import os
import random
import re

import cuda.tile as ct

from tests.support.proofs import Pair, compile_text
from tests.support.random_kernels import HEAD, RESULTS, random_kernel
from tests.support.tile_kernels import array, launch
from workbench.verify.proof.results import Proved

SEEDS = range(*map(int, os.environ.get("TILEPORT_TEST_SEEDS", "0:4").split(":")))
# Some change nothing, and many only code that no result depends on.
CHANGES = [
    *(
        (r" \+ ", " - "),
        (r" - ", " + "),
        (r" \* ", " + "),
        (" < ", " <= "),
        (" >= ", " > "),
        (" == ", " != "),
    ),
    *((r"\bn\b(?!:)", "3"), (r"\bs\b(?!:)", "0.5"), (r"\bf0\b", "f1"), (r"\bi0\b", "i1"), (" & ", " | ")),
    *((r"x\.shape\[0\]", "y.shape[0]"), (r"ct\.bid\(0\)", "min(ct.bid(0), 2)"), ("minimum", "maximum")),
    *(
        (r"\b3\b", "4"),
        (r"-1\b", "0"),
        (r"\bn\b(?!:)", "(n + 1 - 1)"),
        (r" > 0", " >= 1"),
        ("break", "continue"),
    ),
    *(
        (r"// -3", "// 3"),
        (r"% 4", "% -4"),
        (r"\bk0\b(?! [+]?=)", "(k0 * 2 // 2)"),
        (r"\bk0\b(?! [+]?=)", "(k0 + 0)"),
    ),
]


def changed(source, chance):
    start = len(HEAD)
    sites = [(match, new) for old, new in CHANGES for match in re.compile(old).finditer(source, start)]
    match, new = chance.choice(sites)
    return source[: match.start()] + new + source[match.end() :]


def drawn(chance, blocks, n, s):
    """All of one instance: no extent or stride is 1 or a multiple of 4, and no integer is even."""
    x, y, width = (chance.randrange(2, 14) * 4 + 1 for _ in range(3))
    return launch(
        "generated",
        blocks,
        x=array("float16", x, strides=(chance.choice([3, 5]),)),
        y=array("int32", y, range=chance.choice([(-9, 9), (-(2**31), 2**31 - 1)])),
        out=array("float32", len(RESULTS) + 1, width),
        n=n,
        s=s,
        N=8,
        FLAG=True,
        C=1.5,
    )


def test_the_interpreter_agrees_with_every_proof(tmp_path):
    proved = refused = 0
    for seed in SEEDS:
        chance, source = random.Random(seed), random_kernel(seed)
        given = drawn(chance, 3, 3, 0.5)
        original = compile_text(source, given, tmp_path / f"original{seed}.py")
        assert isinstance(Pair(given, original, original).prove(), Proved), seed
        for number in range(4):
            try:
                port = compile_text(changed(source, chance), given, tmp_path / f"port{seed}_{number}.py")
            except ct.TileError:
                continue
            pair = Pair(given, original, port)
            if not isinstance(pair.prove(), Proved):
                refused += 1
                continue
            proved += 1
            for _ in range(6):
                other = drawn(
                    chance, chance.randrange(1, 8), chance.randrange(-3, 12, 2), chance.uniform(-3, 3)
                )
                assert not pair.differs_on(other), (seed, number, other)
    assert proved and refused
