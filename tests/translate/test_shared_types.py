"""Which arrays of a draft share an element type."""

import re

import pytest

from tests.support.arrays import array
from workbench.export.c_functions import c_function
from workbench.pipeline.drafting import run_rules
from workbench.toolchain import glue
from workbench.toolchain.calls import LauncherSignature

TYPES = {"h": "float16", "b": "bfloat16", "f": "float32"}


def launch(letters):
    x, weight, out, sums = map(TYPES.get, letters)
    return 4, array(x, 4, 8), array(weight, 8), array(out, 4, 8), array(sums, 4)


def launcher_types(draft):
    signature = draft.rust.partition("fn launch<")[2].partition("->")[0]
    return " ".join(re.findall(r"Array(?:Mut)?<(\w+)>", signature))


@pytest.mark.parametrize(
    ("kernel", "launches", "types"),
    [
        ("passed_on", "hhhh", "T T T T"),
        ("passed_on", "ffff bbbf", "T T T TSums"),
        ("passed_on", "hhhh hfhh", "T TWeight T T"),
        ("passed_on", "ffff", "T TWeight T TSums"),
        ("allocated", "ffff", "T T T f32"),
        ("allocated", "hhhf hhhh", "T T T TSums"),
        ("chosen", "hhhh", "T T TOut T"),
        ("chosen", "ffff", "T T TOut TSums"),
        ("ranked", "ffff", "TX TWeight TOut TSums"),
        ("saved", "hhhf", "T T T f32"),
    ],
)
def test_types_are_tied_as_the_launches_and_the_wrapper_tie_them(porting, kernel, launches, types):
    port = porting(f"typed_wrappers:{kernel}", *map(launch, launches.split()))
    assert launcher_types(port.draft()) == types


def test_the_plan_shows_the_choices_and_undoes_each(porting):
    port = porting("typed_wrappers:allocated", launch("hhhf"))
    draft = port.draft()
    choices = {each.text for each in draft.remarks if each.setting == "arrays"}
    assert {"Give `x`, `weight` and `out` one element type.", "Take `sums` only as f32."} <= choices
    assert port.draft(draft.plan) == draft
    for name, types in (("weight", "T TWeight T f32"), ("sums", "T T T TSums")):
        plan = draft.plan.replace(f'{name} = "auto"', f'{name} = "generic"')
        assert launcher_types(port.draft(plan)) == types
    # Version 0.1 wrote this for every array.
    stored = "[arrays]\n" + "".join(f'{name} = "generic"\n' for name in ("x", "weight", "out", "sums"))
    assert launcher_types(port.draft(stored)) == "TX TWeight TOut TSums"


def test_a_launch_that_breaks_a_tie_is_refused_until_the_port_is_drafted_for_it(porting):
    port = porting("typed_wrappers:allocated", launch("hhhf"))
    first = port.draft()
    port.launches.append(port.launch(*launch("hfhf")))
    passed, refused = port.judge(first).launches
    assert (passed.verdict, refused.verdict) == ("passed", "unsupported")
    assert "weight must hold f16, like x, not f32" in refused.message
    assert launcher_types(port.draft(first.plan)) == "T TWeight T f32"


def test_an_optional_array_has_the_type_of_its_use_and_another_placeholder_is_left_out(porting, toolchain):
    x, out = array("float16", 4, 8), array("float16", 4, 8)
    used, unused = (4, array("float16", 8), x, out, True), (4, array("int64", 1), x, out, False)
    port = porting("typed_wrappers:biased", used, unused)
    draft = port.draft()
    assert launcher_types(draft) == "T T T"
    port.assert_passes(draft)
    signature = LauncherSignature.from_outline(toolchain.tools().outline(draft.rust), "launch")
    function = c_function(signature, port.launches)
    assert (function.types[1], function.taken[1]) == (("i64", "f16", "f16", "bool"), function.types[0])
    (refused,) = toolchain.build(draft.rust, [port.launch(4, array("int64", 8), x, out, True)]).plans
    assert "bias got `None`, since it holds i64 and not f16" in refused.message


def test_the_glue_keeps_its_types_apart(porting):
    facts = porting(glue.KERNELS["copy"], root=glue.FOLDER).facts
    launches = list(glue.launches_for(facts.kernel, ("float16", "float16")))
    assert launcher_types(run_rules(facts, launches, None)) == "TSource TOut"
