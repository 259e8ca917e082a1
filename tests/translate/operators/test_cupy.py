"""The rules' drafts of CuPy operators, held against NumPy's types by the real check."""

import sys
from pathlib import Path

import pytest

from workbench.model.facts import KernelRef
from workbench.model.operators import KernelUse
from workbench.source.call_records import call_from_json
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.translate.operators.translator import translate_operator
from workbench.verify.operators.judge import judge_operator
from workbench.verify.options import Options

pytestmark = pytest.mark.slow

KERNELS = {"cupy_wrappers:scale_kernel": KernelUse("SCALE", True)}


def array(dtype, *shape, **more):
    return {"dtype": dtype, "shape": list(shape or (4, 6)), **more}


CALLS = {
    "into_a_part": {"x": array("float32"), "counts": array("int16")},
    "converting": {"x": array("float16")},
    "following": {"x": array("float16", 2, 3, 4)},
    "indexing": {"x": array("float16"), "ids": array("int32", 3, fill={"range": [0, 3]})},
}


@pytest.fixture(scope="module")
def judge():
    with KernelLoader(sys.executable) as loader, Tracer(sys.executable) as tracer:

        def judged(name, **args):
            operator = f"cupy_wrappers:{name}"
            facts = loader.operator_facts(KernelRef(operator, str(Path(__file__).parent)))
            calls = [call_from_json({"operator": operator, "args": CALLS[name] | args})]
            rust = translate_operator(facts, calls, KERNELS).rust
            tools = {"loader": loader, "tracer": tracer, "options": Options(quick=True)}
            return judge_operator(facts, calls, rust, KERNELS, **tools)

        yield judged


@pytest.mark.parametrize("name", CALLS)
def test_a_draft_from_one_call_does_what_the_python_does(judge, name):
    report = judge(name)
    assert report.verdict == "passed", (report.message, report.difference and report.difference.call)
    assert not (report.diagnostics or report.not_ported)


def test_a_chain_that_is_written_into_a_part_declines_types_that_cupy_widens(judge):
    report = judge("into_a_part", counts=array("int32"))
    assert report.verdict == "unsupported"
    assert "CuPy widens further" in report.message
