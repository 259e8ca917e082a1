import os
from pathlib import Path

import platformdirs
import pytest

from workbench.model.facts import KernelRef
from workbench.model.operators import KernelUse
from workbench.source.call_records import call_from_json
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.verify.operators.exploring import explore
from workbench.verify.operators.judge import judge_operator

FOLDER = Path(__file__).parent
KERNELS = {
    "wrappers:scale_kernel": KernelUse("SCALE", True),
    "wrappers:wide_kernel": KernelUse("WIDE", True),
    "wrappers:fill_kernel": KernelUse("FILL", True),
}


def array(*shape, dtype="float32", **more):
    return {"dtype": dtype, "shape": list(shape), **more}


# Square, contiguous, of one type and with the defaults: the calls that hide most.
CALLS = {
    "scale_rows": {"operator": "wrappers:scale_rows", "args": {"x": array(32, 32), "weight": array(32)}},
    "project": {
        "operator": "wrappers:Project.backward",
        "args": {
            **{"x": array(16, 16), "matrix": array(16, 16), "weight": array(16, requires_grad=True)},
            "keep": array(16, dtype="int64", fill={"range": [0, 1]}),
        },
        "gradients": [array(16, 16)],
    },
    "heads": {
        "operator": "wrappers:heads",
        "args": {"x": array(3, 64), "queries": 4, "keys": 2, "size": 8},
    },
    "pieces": {"operator": "wrappers:pieces", "args": {"x": array(16), "extras": [array(4)], "gain": 0.1}},
    "counting": {"operator": "wrappers:counting", "args": {"x": array(16, 16)}},
    "configured": {
        "operator": "wrappers:configured",
        "args": {"xs": [array(4, 16), array(4, 16)], "config": {"dict": {"TILE": 16}}},
    },
}


class Operators:
    def __init__(self, loader, tracer):
        self.tools = {"loader": loader, "tracer": tracer}

    def subject(self, name, calls=None):
        facts = self.tools["loader"].operator_facts(KernelRef(CALLS[name]["operator"], str(FOLDER)))
        return facts, [call_from_json(each) for each in ([CALLS[name]] if calls is None else calls)]

    def rust(self, name, *edits):
        """The port, with each old text replaced by the new one after it."""
        rust = (FOLDER / f"{name}.rs").read_text()
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert rust.count(old) == 1, old
            rust = rust.replace(old, new)
        return rust

    def judge(self, name, *edits, calls=None, **more):
        return judge_operator(
            *self.subject(name, calls), self.rust(name, *edits), KERNELS, **self.tools, **more
        )

    def explore(self, name):
        return explore(*self.subject(name), **self.tools)


@pytest.fixture(scope="session")
def operators():
    made = platformdirs.user_cache_path("tileport-test-torch") / "bin/python"
    python = os.getenv("TILEPORT_TEST_TORCH_PYTHON", str(made))
    with KernelLoader(python) as loader, Tracer(python) as tracer:
        yield Operators(loader, tracer)
