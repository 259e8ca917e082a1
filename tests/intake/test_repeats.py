"""The quick test for a repeated launch must never hide one that has another record."""

import dataclasses
import json
import math
import random

import cuda.tile as ct
import numpy as np

from workbench.runner.user_python.arguments import Arguments
from workbench.runner.user_python.repeats import SeenLaunches


class Array(np.ndarray):
    __cuda_array_interface__ = property(lambda self: self.__array_interface__)


@dataclasses.dataclass(frozen=True)
class Options:
    value: object


@ct.kernel
def kernel(first, second, other):
    pass


def test_a_launch_is_a_repeat_just_if_its_record_is():
    draw, memory = random.Random(1), np.zeros(4096, "float32").view(Array)

    def array():
        start = draw.choice([0, 1, 64, 128, 1024])
        return draw.choice([memory, memory.view("int32")])[start : start + 100 : draw.choice([1, 1, 2])]

    others = [1, 1.0, True, 0.0, -0.0, None, "1", ct.float16, ct.float32, (1,), Options(1), Options(True)]
    seen, records, repeats = SeenLaunches(), set(), 0
    for round_ in range(4000):
        other = draw.choice([*others, math.inf - math.inf, [memory[:8]], (memory[:8],)]) if round_ % 2 else 1
        grid, args = (draw.choice([1, 2]),), (array(), array() if round_ % 2 == 0 else 1, other)
        arguments = Arguments(kernel, args)
        record = grid, json.dumps(arguments.records), repr(arguments.structured.templates)
        assert seen.has(grid, kernel, args) == (record in records)
        repeats += record in records
        seen.add(grid, kernel, args)
        records.add(record)
    assert 1000 < repeats < 3900 and not seen.has(grid, kernel.replace_hints(occupancy=2), args)
