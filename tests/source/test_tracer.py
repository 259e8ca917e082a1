"""What an operator's Python asks of the GPU, with real torch and with the stand-in for CuPy."""

import functools
import sys
from pathlib import Path

import numpy as np
import pytest

from workbench.base.errors import BadInput
from workbench.model.calls import CallArray
from workbench.model.experiments import Experiment
from workbench.model.facts import KernelRef
from workbench.model.launches import ArraySpec
from workbench.source import tracer as tracing
from workbench.source.call_records import call_from_json
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer, launch_of

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("programs")
X = {"dtype": "float32", "shape": [2, 3]}
IDS = {"dtype": "int32", "shape": [4], "fill": {"data": [0, 2, 3, 5]}}
VALUES = np.array([[1.5, -2, 0.25], [3, 0.5, -1]], "float32")


class Program:
    def __init__(self, python, module, folder=PROGRAMS):
        self.module, self.file = module, str(folder / f"{module}.py")
        self.loader, self.tracer, self.root = KernelLoader(python), Tracer(python), str(folder)

    def experiment(self, name, args, gradients=(), **settings):
        record = {"operator": f"{self.module}:{name}", "args": args, "gradients": list(gradients)}
        return Experiment(call_from_json(record), **settings)

    def facts(self, name):
        return self.loader.operator_facts(KernelRef(f"{self.module}:{name}", self.root))

    def trace(self, name, args, **settings):
        return self.tracer.trace(self.facts(name), [self.experiment(name, args, **settings)])[0]

    def run(self, name):
        memory = {0: bytearray(VALUES.tobytes()), 1: bytearray(np.int32(IDS["fill"]["data"]).tobytes())}
        experiment = self.experiment(name, {"x": X, "ids": IDS})
        before = {number: bytearray(data) for number, data in memory.items()}
        return self.tracer.run(self.facts(name), experiment, memory, scale), before, memory

    def text_at(self, line):
        return Path(self.file).read_text().splitlines()[line - 1].strip()

    def close(self):
        self.loader.close()
        self.tracer.close()


@pytest.fixture(scope="module")
def torch(torch_python):
    yield (program := Program(torch_python, "with_torch"))
    program.close()


@pytest.fixture(scope="module")
def cupy():
    yield (program := Program(sys.executable, "with_cupy"))
    program.close()


@pytest.fixture(params=["torch", "cupy"])
def program(request):
    return request.getfixturevalue(request.param)


def array(view, memory):
    size = np.dtype(view["dtype"]).itemsize
    data = memory.setdefault(view["buffer"], bytearray(1024))
    strides = [stride * size for stride in view["strides"]]
    return np.ndarray(view["shape"], view["dtype"], data, view["offset"] * size, strides)


def scale(event, memory):
    x, out, factor, _ = event["args"]
    array(out, memory)[...] = array(x, memory) * factor


FUNCTIONS = {"sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power", "cast": "asarray"}
FUNCTIONS |= {"eq": "equal", "gt": "greater", "lt": "less", "and": "bitwise_and", "not": "invert"}


def replay(events, memory):
    def value(expr):
        if not isinstance(expr, dict) or "buffer" in expr:
            return array(expr, memory) if isinstance(expr, dict) else expr
        function = getattr(np, FUNCTIONS.get(expr["op"], expr["op"]))
        return np.asarray(function(*map(value, expr["args"])), expr["dtype"])

    for event in events:
        out = array(event["out"], memory)
        if event["op"] == "write":
            out[...] = value(event["value"])
        else:
            out[...] = getattr(np, event["kind"])(value(event["input"]), tuple(event["axes"])).reshape(
                out.shape
            )


def ops(trace):
    assert trace.failure is None
    return [event["op"] for event in trace.events]


def test_a_launch_on_a_view_of_gigabytes(program):
    huge = {
        "dtype": "float16",
        "shape": [1 << 20, 1 << 14],
        "strides": [1, 1 << 20],
        "offset": 8,
        "buffer": 5,
    }
    trace = program.trace("scaled", {"x": huge, "unused": "text"})
    assert ops(trace) == ["write", "launch"]
    copy, launch = trace.events
    assert (copy["value"], copy["out"]["strides"]) == (huge, [1 << 14, 1])
    assert launch["file"] == program.file and program.text_at(launch["line"]).startswith("ct.launch")
    record = launch_of(launch)
    assert (record.kernel, record.grid, record.hints) == (
        f"{program.module}:scale",
        (132, 1, 1),
        {"occupancy": 2},
    )
    flat = functools.partial(ArraySpec, "float16", (1 << 34,), (1,))
    assert record.args == {"x": flat(0), "out": flat(1), "factor": 2.0, "TILE": 128}
    assert trace.result == copy["out"] | {"buffer": launch["args"][1]["buffer"]}
    assert trace.defaults == {"factor": 2.0, "tile": None}


def test_each_experiment_has_its_own_gpu(program):
    gpus = [("sm_100", 7), ("sm_90", 5), ("sm_100", 3), ("sm_80", 9)]
    args = {"x": X | {"shape": [99, 99]}}
    experiments = [program.experiment("scaled", args, arch=arch, sm_count=count) for arch, count in gpus]
    launches = [each.events[0] for each in program.tracer.trace(program.facts("scaled"), experiments)]
    assert [(each["grid"][0], each["args"][3]) for each in launches] == [
        (7, 256),
        (5, 128),
        (3, 256),
        (9, 128),
    ]


def test_the_users_errors_are_told_from_the_librarys(program):
    raised = program.trace("scaled", {"x": X | {"shape": [1, 2, 3]}}).failure
    assert (raised.kind, raised.cls, raised.message) == ("raised", "ValueError", "3 axes in …")
    assert program.text_at(raised.place.line).startswith("raise")
    for shape, cls in (([3], "IndexError"), ([0, 3], "RuntimeError")):
        refused = program.trace("scaled", {"x": X | {"shape": shape}}).failure
        assert (refused.kind, refused.cls) == ("refused", cls)
    assert program.trace("scaled", {}).failure.kind == "unfit"
    assert program.trace("glue", {"x": X, "ids": IDS, "more": 1}).failure.kind == "unfit"


def test_coverage_tells_the_arms_of_an_expression_apart(program):
    first, second = (program.trace("scaled", {"x": X, "tile": tile}) for tile in (None, 64))
    assert first.lines == second.lines and first.turns != second.turns
    assert {file for file, _ in first.lines} == {program.file}
    assert not any(program.text_at(line).startswith("raise") for _, line in first.lines)


def test_the_events_compute_what_the_library_does(program):
    real, replayed, memory = program.run("glue")
    assert real.events == program.trace("glue", {"x": X, "ids": IDS}).events
    assert set(ops(real)) == {"write", "reduce"}
    replay(real.events, replayed)
    for view in real.result:
        np.testing.assert_allclose(array(view, replayed), array(view, memory), rtol=1e-6)
    expected = np.exp(2 - VALUES.T).clip(0.5, 3) / (VALUES.sum(1) + 10)
    np.testing.assert_allclose(array(real.result[0], memory), expected, rtol=1e-6)


def test_reads(program):
    def reads(trace):
        return [event["value"] for event in trace.events if event["op"] == "read"]

    args = {"x": X, "ids": IDS}
    assert reads(program.trace("with_reads", args)) == [True, False, 2, 3]
    assert program.trace("with_reads", args, reads=(True, False, 9, 16)).events[-1]["args"][2:] == [9.0, 16]
    failed = program.trace("with_reads", args, reads=(False,))
    assert (reads(failed), failed.failure.kind, failed.failure.message) == (
        [False],
        "raised",
        "… is too large",
    )
    drawn = [[*reads(program.trace("with_reads", args, seed=seed))] for seed in (*range(1, 9), 1)]
    assert drawn[0] == drawn[-1] and len(set(map(tuple, drawn))) > 2
    real, _, memory = program.run("with_reads")
    assert reads(real) == [True, False, 2, 3] and (array(real.result, memory) == 2 * VALUES).all()


def test_supplied_functions(program):
    real, _, memory = program.run("with_supplied")
    product = next(event for event in real.events if event["op"] == "supplied")
    assert (product["name"], product["args"][1]["strides"]) == ("matmul", [1, 3])
    assert product["data"] == (2 * VALUES @ VALUES.T).tobytes()
    supplied = [(e["name"], e["args"][1:], e["out"]["shape"]) for e in real.events if e["op"] == "supplied"]
    if program.module == "with_torch":
        assert supplied[1:3] == [("softmax", [-1], [2, 2]), ("sort", [True], [2, 2])]
        assert (supplied[4][0], supplied[4][1][1:], supplied[4][2]) == ("conv1d", [None, 1], [1, 1, 4])
        assert array(real.result[1], memory).tolist() == [2, 3, 5]
    else:
        assert supplied[1:] == [("sort", [0], [2, 2]), ("cumsum", [], [4]), ("argmax", [1], [2])]
        assert array(real.result[1], memory).tolist() == [0, 2, 5, 10]


@pytest.mark.parametrize("how", ["arange", "index", "indices", "numpy", "call"])
def test_what_has_no_event_ends_the_trace(program, how):
    trace = program.trace("misbehaving", {"x": {"foreign": "a function"} if how == "call" else X, "how": how})
    assert (trace.failure.kind, trace.events[-1]["op"]) == ("outside", "outside")
    assert program.text_at(trace.failure.place.line).startswith(f'"{how}"')


def test_searches_are_choices_and_caches_start_empty(torch):
    for choice, hints in ((3, {"occupancy": 2, "num_ctas": 2}), (0, {"occupancy": 2, "num_ctas": 1})):
        trace = torch.trace("tuned", {"x": X}, choices=(choice,), repeat=True)
        assert (ops(trace), trace.events[0]["choice"]) == (["choice", "launch"], choice % 2)
        assert (trace.events[1]["hints"], trace.keeps_state) == (hints, False)
    for _ in range(2):
        trace = torch.trace("counted", {"x": X}, repeat=True)
        assert (trace.events[0]["args"][2], trace.keeps_state) == (1.0, True)


def test_objects_as_arguments_and_results(torch):
    args = {
        "pair": {"dict": {"x": X}},
        "options": {"object": "with_torch:Options", "fields": {"factor": 4.0}},
    }
    args |= {
        "dtype": {"element_type": "bf16"},
        "stream": {"gpu": "stream"},
        "hook": {"foreign": "a function"},
    }
    trace = torch.trace("with_objects", args)
    y, same, n = trace.result["fields"].values()
    assert (y["dtype"], same["buffer"], n, trace.events[1]["args"][2]) == ("bfloat16", 0, 1.5, 8.0)


def test_autograd(torch):
    args = {"x": X | {"requires_grad": True}, "bias": X | {"shape": [3]}}
    assert torch.trace("through_autograd", args).result is True
    trace = torch.trace("Scale.backward", args, gradients=[X | {"shape": [9]}])
    assert ops(trace) == ["launch", "write", "launch"] and trace.result[1:] == [None, None]
    [gradient, none] = trace.gradients
    assert (gradient.shape, gradient.buffer, none) == ((2, 3), trace.events[2]["args"][0]["buffer"], None)
    args["bias"]["requires_grad"] = True
    trace = torch.trace("Scale.backward", args, gradients=[X | {"strides": [1, 2]}])
    assert trace.gradients[0] == CallArray("float32", (2, 3), (1, 2), 2)
    assert ops(trace)[2:] == ["write", "launch", "reduce"] and trace.forward_result[1] == 3.0


def test_endless_work_is_cut_short(torch):
    kinds = [torch.trace("misbehaving", {"x": X, "how": how}).failure.kind for how in ("spin", "work")]
    assert kinds == ["limit", "limit"]


SCRIPT = """
import os, time
import cuda.tile as ct
import cupy

def operator(how):
    if how == "sleep":
        time.sleep(600)
    return os._exit(3) if how == "die" else how
"""


def test_a_crash_or_a_hang_costs_one_experiment_and_an_edit_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(tracing, "EXPERIMENT_SECONDS", 3)
    (tmp_path / "script.py").write_text(SCRIPT)
    program = Program(sys.executable, "script", tmp_path)
    facts = program.facts("operator")
    experiments = [program.experiment("operator", {"how": how}) for how in ("a", "die", "b", "sleep", "c")]
    traces = program.tracer.trace(facts, experiments)
    assert [each.result or each.failure.kind for each in traces] == ["a", "crashed", "b", "limit", "c"]
    (tmp_path / "script.py").write_text(SCRIPT.replace("else how", "else how * 2"))
    assert program.tracer.trace(facts, experiments[:1])[0].result == "aa"
    (tmp_path / "script.py").write_text("")
    with pytest.raises(BadInput, match="no operator"):
        program.tracer.trace(facts, experiments[:1])
    program.close()
