"""The glue's launches, run in the interpreter, give what torch gives on the CPU."""

import subprocess
from pathlib import Path

import pytest

from workbench.model.facts import KernelRef
from workbench.source.call_records import call_from_json
from workbench.toolchain import glue
from workbench.translate.operators.translator import translate_operator
from workbench.verify.operators.judge import judge_operator

HERE = Path(__file__).parent


def array(dtype, *shape, **more):
    return {"dtype": dtype, "shape": list(shape), **more}


COUNTS = array("int32", 5, 70, fill={"range": [-100, 100]})
CALLS = {
    "rounding": {"x": array("bfloat16", 5, 70), "y": array("bfloat16", 70)},
    "long_chain": {"x": array("float32", 5, 70, strides=[1, 5]), "y": array("float32", 5, 1)},
    "pairs": {"counts": COUNTS, "x": array("float32", 5, 70), "y": array("float32", 70)},
    "longest_program": {"x": array("bfloat16", 5, 70)},
    "mixed_types": {"counts": COUNTS, "x": array("float32", 5, 70)},
    "overlaps": {"x": array("float32", 40, 9)},
    "layouts": {"x": array("float32", 2, 2, 3, 5, 2)},
    "reductions": {"x": array("float32", 7, 3, 60, fill={"range": [0, 1]}), "counts": COUNTS},
}


@pytest.mark.parametrize("name", CALLS)
def test_it_gives_torch_s_numbers(operators, name):
    facts = operators.tools["loader"].operator_facts(KernelRef(f"glue_cases:{name}", str(HERE)))
    calls = [call_from_json({"operator": facts.kernel, "args": CALLS[name]})]
    rust = translate_operator(facts, calls, {}).rust
    report = judge_operator(facts, calls, rust, {}, **operators.tools)
    assert report.verdict == "passed", report.message
    assert "run to the end on numbers" in report.proof.scope
    if name == "pairs":
        assert {each.launch.kernel for each in report.made} - {glue.KERNELS["copy"]} == {
            glue.KERNELS["combine"]
        }
    if name == "longest_program":
        assert 26 in {each.launch.args.get("steps") for each in report.made}


@pytest.mark.slow
def test_any_layout_is_covered_once_and_the_usual_ones_by_one_launch(tmp_path):
    program = (
        f'include!("{HERE}/walks.rs");\n#[path = "{glue.RUST}"]\nmod runtime {{ pub mod glue; pub mod ops; }}'
    )
    (tmp_path / "main.rs").write_text(program)
    flags = ["--edition", "2021", "-C", "opt-level=1", "-C", "overflow-checks", "-A", "warnings"]
    subprocess.run(["rustc", *flags, "main.rs"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "main"], text=True).splitlines()
    assert printed == ["heads 1", "ragged 2", "pairs 1", "planes 2", "far apart 3"]
