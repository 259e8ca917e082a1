"""Constants must fold as cuda.tile folds them, also for values that the rules never saw.

TILEPORT_TEST_SEEDS=100:200 tries other random expressions.
"""

import os

import numpy as np
import pytest

from tests.support.arrays import array
from tests.support.random_constants import random_expressions, random_values
from tests.support.tile_kernels import Prepared
from workbench.model.programs import Program
from workbench.source.problems import OriginalFails
from workbench.toolchain.results import Plan

SEEDS = range(*map(int, os.environ.get("TILEPORT_TEST_SEEDS", "0:1").split(":")))
# The flags of one 32-bit constant choose among them.
MOST = 30
SEEN = (8, 2, 1, 0.5, 0.25, True)
NAN = float("nan")
HEAD = """\
import math
import cuda.tile as ct

Int, Float = ct.Constant[int], ct.Constant[float]

@ct.kernel
def fold(out, CHOSEN: Int, A: Int, B: Int, C: Int, R: Float, S: Float, F: ct.Constant[bool]):
    kept = R * A
"""
HARD = [
    *("int(R * A)", "int(0.9 * 100)", "ct.floor(R * A)", "ct.floor(-(R * A))", "ct.static_eval(int(kept))"),
    *("ct.static_eval(sum([int(kept) for _ in (1, 2)]))", "R == 0.9", "bool(S)", "not S", "1.0 // S"),
    *("min(R, S)", "max(A, R)", "A // B", "A % B", "ct.cdiv(A, B)", "A * B > 5", "A * B", "A * B * 1.0"),
    *(
        "A * A * A",
        "A < 2**40",
        "0 < B < A // B",
        "1.0 / B if B else 0.0",
        "ct.sqrt(R - 1)",
        "ct.exp2(C) // 3",
    ),
    *("ct.int32(A) ** 2", "ct.float32(1.0) // S", "ct.int32(A) * B", "ct.int8(ct.bid(0)) + A"),
    *("int(ct.int8(300)) + float(ct.float16(0.9))", "ct.int32(S * A)"),
]
HARD_VALUES = [
    (100, 0, 3, 0.9, 0.1, True),
    (-3, 0, 0, NAN, 1e-60, False),
    (2**24 + 1, 65537, 30, 1.5, NAN, True),
    (-(2**31), 3, 1, 0.25, 2.0, False),
    (-(2**31), -1, 1, 0.0, 0.0, False),
]


class Folding:
    """One port, drafted from a launch that chooses no expression, with a plan for each one and each value."""

    def __init__(self, porting, folder, name, expressions, values):
        arms = [
            f"    if CHOSEN & {1 << at}:\n        ct.scatter(out, {at}, ct.float64({expression}))\n"
            for at, expression in enumerate(expressions)
        ]
        (folder / f"{name}.py").write_text(HEAD + "".join(arms))
        self.expressions, self.values = expressions, values
        self.port = porting(f"{name}:fold", (1, array("float64", MOST), 0, *SEEN), root=folder)
        self.rust = self.port.draft('form = "literal"').rust
        plans = iter(self.build([(each, [at]) for each in values for at in range(len(expressions))]).plans)
        self.plans = [[next(plans) for _ in expressions] for _ in values]

    def launch(self, values, chosen):
        return self.port.launch(1, array("float64", MOST), sum(1 << at for at in chosen), *values)

    def build(self, cases):
        build = self.port.toolchain.build(self.rust, [self.launch(*case) for case in cases])
        assert build.ok, build.diagnostics
        return build

    def original(self, values, chosen):
        return self.port.loader.compile(self.port.facts, self.launch(values, chosen))

    def assert_served_values_are_python_s(self):
        served = [[at for at, plan in enumerate(row) if isinstance(plan, Plan)] for row in self.plans]
        cases = list(zip(self.values, served, strict=True))
        for (values, chosen), port in zip(cases, self.port.toolchain.lower(self.build(cases)), strict=True):
            assert isinstance(port, Program), (values, port)
            sides = [
                Prepared(self.launch(values, chosen), each) for each in (self.original(values, chosen), port)
            ]
            expected, actual = (
                {self.expressions[at]: repr(value) for at, value in zip(chosen, written, strict=True)}
                for written in (side.written("out").view(np.float64) for side in sides)
            )
            assert actual == expected, values

    def refused_needlessly(self):
        """What the launcher refuses although Python computes it, with the reason."""
        for values, row in zip(self.values, self.plans, strict=True):
            for at, plan in enumerate(row):
                if not isinstance(plan, Plan):
                    assert plan.verdict == "unsupported", (self.expressions[at], values, plan)
                    try:
                        self.original(values, [at])
                    except OriginalFails:
                        continue
                    yield self.expressions[at], values[0], plan.message


def test_hard_cases_fold_as_in_python(porting, tmp_path):
    folding = Folding(porting, tmp_path, "hard", HARD, HARD_VALUES)
    folding.assert_served_values_are_python_s()
    assert {(expression, a) for expression, a, _ in folding.refused_needlessly()} == {
        ("A // B", -(2**31)),
        ("A % B", -(2**31)),
        ("ct.cdiv(A, B)", -(2**31)),
        ("A * B > 5", -(2**31)),
        ("A * B > 5", 2**24 + 1),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_random_constants_fold_as_in_python(porting, tmp_path, seed):
    folding = Folding(
        porting, tmp_path, f"folded_{seed}", random_expressions(seed, MOST), random_values(seed, 4)
    )
    folding.assert_served_values_are_python_s()
    assert [each for each in folding.refused_needlessly() if "-bit integer" not in each[-1]] == []


def test_a_given_launch_whose_constants_outgrow_32_bits_is_served(porting, tmp_path):
    body = "    ct.scatter(out, 0, ct.float64(int(R * A) + (2**40 if F else 1) + B**-C))\n"
    (tmp_path / "outgrown.py").write_text(HEAD + body)
    launch = (1, array("float64", 1), 0, 1000, 2, 1, 3e9, 0.0, True)
    porting("outgrown:fold", launch, root=tmp_path).assert_passes()
