"""Tokens, which Python always gets right, in programs that are written by hand."""

import pytest

from tests.support.tile_builder import build
from workbench.tileir.reader import read_entry
from workbench.verify.proof.kernels.ordering import check_order
from workbench.verify.proof.results import NoProof


def accesses(emit):
    _, program = build(emit, ("float32", 8))
    entry = read_entry(program.bytecode, program.symbol)
    return entry, [operation for operation in entry.body.walk() if operation.name.endswith("_tko")]


def check(original, port):
    (first, theirs), (second, mine) = accesses(original), accesses(port)
    check_order(first, second, dict(zip(mine, theirs, strict=True)), lambda *_: False)


def store_then_load(waits):
    def emit(b, out):
        done = b.at(2).store(out, "f32", 8, b.constant(0, "f32", 8))
        b.at(3).load(out, "f32", 8, done if waits else None)

    return emit


def stores_in_a_loop(waits):
    def emit(b, out):
        start = b.MakeTokenOp(b.types.Token)
        with b.counting(3, [start], [b.types.Token]) as (loop, (_, earlier)):
            b.ContinueOp([b.at(3).store(out, "f32", 8, b.constant(0, "f32", 8), earlier if waits else start)])
        loop.done()

    return emit


@pytest.mark.parametrize("program", [store_then_load, stores_in_a_loop])
def test_a_port_may_add_a_token_and_not_drop_one(program):
    check(program(False), program(True))
    with pytest.raises(NoProof, match="only in the original does a token") as failure:
        check(program(True), program(False))
    assert failure.value.port.place.line == 3
