"""Terms against NumPy: what a term says that an array holds must be what it holds."""

import random

import numpy as np
import pytest

from workbench.verify.operators.meaning import Meaning
from workbench.verify.operators.terms import Terms

SIZE = 48
SHAPES = [(48,), (6, 8), (8, 6), (2, 3, 8), (4, 2, 6), (2, 2, 3, 4)]


def view_of(number, array, memory):
    strides = [stride // 8 for stride in array.strides]
    offset = (array.ctypes.data - memory.ctypes.data) // 8
    return {
        "buffer": number,
        "dtype": "int64",
        "shape": list(array.shape),
        "strides": strides,
        "offset": offset,
    }


def some_view(chooser, memory):
    array = memory.reshape(chooser.choice(SHAPES))
    array = array.transpose(chooser.sample(range(array.ndim), array.ndim))
    cuts = [slice(None)] * 4 + [slice(1, None), slice(2), slice(None, None, 2), slice(1, 2)]
    return array[tuple(chooser.choice(cuts) for _ in array.shape)]


def value_at(terms, term, position):
    def positions(walk):
        found = np.array([walk.offset])
        for extent, stride in walk.axes:
            found = (found[:, None] + np.arange(extent) * stride).ravel()
        return found.tolist()

    kind, *parts = terms.nodes[term]
    if kind == "at":
        return value_at(terms, parts[0], positions(parts[1])[position])
    if kind == "apply":
        return value_at(terms, parts[2][0], position) - value_at(terms, parts[2][1], position)
    if kind == "reduce":
        return sum(value_at(terms, parts[2], position * parts[3] + at) for at in range(parts[3]))
    if kind == "patched":
        for region, value in reversed(parts[1]):
            if position in positions(region):
                return value_at(terms, value, positions(region).index(position))
        return value_at(terms, parts[0], position)
    return parts[0] if kind == "number" else (parts[0] * SIZE + position) ** 2


@pytest.mark.parametrize("seed", range(60))
def test_terms_say_what_numpy_computes(seed):
    chooser, terms = random.Random(seed), Terms()
    memories = [np.arange(number * SIZE, (number + 1) * SIZE) ** 2 for number in range(3)]
    meaning = Meaning(terms, (), range(3), lambda _: ())

    def drawn(fits=lambda array: True):
        for _ in range(200):
            number = chooser.randrange(3)
            if fits(array := some_view(chooser, memories[number])):
                return array, view_of(number, array, memories[number])
        return 7, 7

    for index in range(5):
        out, out_view = drawn()
        source, source_view = drawn(lambda array, out=out: array.shape[1:] == out.shape)
        if source_view != 7:
            event = {"op": "reduce", "kind": "sum", "out": out_view, "input": source_view, "axes": [0]}
            out[...] = source.sum(0)
        else:
            (a, first), (b, second) = (
                drawn(lambda array, out=out: array.shape in (out.shape, out.shape[1:], (*out.shape[:-1], 1)))
                for _ in range(2)
            )
            event = {
                "op": "write",
                "out": out_view,
                "value": {"op": "sub", "dtype": "int64", "args": [first, second]},
            }
            out[...] = a - b
        meaning.take(index, event)
        for array, view in ((out, out_view), drawn()):
            term = meaning.held(view).contents
            assert [value_at(terms, term, at) for at in range(array.size)] == array.ravel().tolist()
