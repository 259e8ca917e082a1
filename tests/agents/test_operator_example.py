from importlib.resources import files

from workbench.agents.prompting import built_in_example
from workbench.model.calls import Call, CallArray
from workbench.model.facts import KernelRef
from workbench.model.operators import KernelUse
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.verify.operators.judge import judge_operator

OPERATOR = "shares_of_rows:shares_of_rows"


def test_the_operator_that_prompts_show_passes_the_checks():
    calls = [Call(OPERATOR, {"x": CallArray("float16", (10, 70), (70, 1), 0)}, "cupy")]
    kernels = {"row_shares:row_shares": KernelUse("ROW_SHARES_ROW_SHARES", True)}
    with KernelLoader() as loader, Tracer(loader.python) as tracer:
        facts = loader.operator_facts(KernelRef(OPERATOR, str(files("prompts") / "example")))
        rust = built_in_example("operator").rust
        report = judge_operator(facts, calls, rust, kernels, tracer=tracer, loader=loader)
    assert (report.verdict, report.message) == ("passed", "")
