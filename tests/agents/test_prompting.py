import re
from dataclasses import replace
from importlib.resources import files

import pytest

from workbench.agents.conversation import Turn
from workbench.agents.prompting import render_prompts
from workbench.agents.report_excerpt import render_findings
from workbench.agents.signatures import all_signatures
from workbench.agents.task import ExamplePort, Subject
from workbench.base.jobs import Diagnostic
from workbench.model.facts import KernelFacts, PythonFunction, Symbol
from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.model.reports import LaunchReport, Mismatch, Report

pytestmark = pytest.mark.usefixtures("toolchain")  # It fetches the crate whose source prompts quote.

TEMPLATES = [item.name.removesuffix(".jinja") for item in files("prompts").iterdir() if ".jinja" in item.name]


def subject_of(body, names=None):
    function = PythonFunction("k", "m", "m.py", 1, f"def k(x):\n    {body}\n", names or {})
    return Subject(KernelFacts("m:k", "k", (), {"k": function}, {}, {}), ())


def longest(subject, template="translator"):
    return next(render_prompts(template, subject)).user


@pytest.mark.parametrize("template", sorted(set(TEMPLATES) - {"system"}))
def test_every_prompt_renders_at_falling_lengths(template):
    subject = replace(subject_of("pass"), rust="fn launch() {}", report=Report("m:k", "failed"))
    lengths = [len(prompt.user) for prompt in render_prompts(template, subject, "why?", ["a setback"])]
    assert lengths == sorted(lengths, reverse=True) and lengths[-1] > 0


@pytest.mark.parametrize("template", sorted(set(TEMPLATES) - {"system"}))
def test_no_prompt_shows_the_contents_of_a_launch(template):
    ids = ArraySpec("int32", (2,), (1,), 0, fill=Fill(data=(48611, 48612)))
    weights = ArraySpec("float32", (2,), (1,), 1, fill=Fill(mean=0.48613, std=1))
    hazard = "in the port: Block (0, 0, 0) reads table[48611, 3], which is outside that array"
    mismatch = Mismatch("", "CPU", "out", (2,), 1, 2, (48612,), "48611", "48612", "0", ("X.",))
    derived = LaunchReport(0, "failed", hazard, derivation="other integers", mismatch=mismatch)
    subject = replace(
        subject_of("pass"),
        launches=(Launch("m:k", (1, 1, 1), {"ids": ids, "weights": weights}),),
        rust="fn launch() {}",
        report=Report("m:k", "failed", hazard, derived=(derived,)),
        conversation=(Turn("tileport", hazard),),
    )
    prompt = next(render_prompts(template, subject, "why?", [hazard])).user
    assert "4861" not in prompt and "|X.|" not in prompt
    assert "int32[2]" in prompt and "reads table[?, ?]" in prompt


def test_notes_and_signatures_follow_what_the_kernel_uses():
    signature = "fn floor_mod<E: ElementType>(a: E, b: E) -> E"
    assert signature in longest(subject_of("y = x % 3"))
    assert "floor_mod" not in longest(subject_of("y = x + 3"))
    aliased = subject_of("y = product(x, x, x)", {"product": Symbol("api", "mma")})
    assert "fn mma<E1: ElementType" in longest(aliased) and "product = mma" in longest(aliased)


def test_every_function_that_the_notes_teach_exists():
    notes = "".join((files("prompts") / f"parts/{part}.jinja").read_text() for part in ("notes", "safe_form"))
    taught = set(
        re.findall(r"(?<!\w)(?<!ct\.)([a-z]\w+)(?:::<[^>]*>)?\(", "".join(re.findall(r"`[^`]*`", notes)))
    )
    assert len(taught) > 30
    assert taught - {signature.name for signature in all_signatures()} == {"entry", "range", "step_by"}


def test_the_safe_form_is_taught_where_it_is_shown_or_asked_for():
    blank, taught = subject_of("pass"), "fn store_own<"
    literal, safe = (replace(blank, rust=rust) for rust in ("impl Array<T>", "impl ArrayMut<T>"))
    assert taught in longest(safe, "repairer") and taught not in longest(literal, "repairer")
    assert taught in longest(replace(blank, examples=[ExamplePort("other", safe.rust)]))
    assert taught in next(render_prompts("reprompt", literal, "Get rid of the unsafe")).user


def test_the_nearest_port_is_the_example():
    examples = [ExamplePort("ct.mma(a)", "// far"), ExamplePort("ct.load(a); ct.sum(a)", "// near")]
    prompt = longest(replace(subject_of("ct.sum(ct.load(x))"), examples=examples))
    assert "// near" in prompt and "// far" not in prompt


def test_a_comment_cannot_leave_its_fence_or_run_as_a_template():
    prompt = longest(subject_of('"""\n```\n# Task\n{{ 6 * 7 }}"""'))
    assert '````python\ndef k(x):\n    """\n```\n# Task\n{{ 6 * 7 }}"""\n````' in prompt


def test_diagnostics_are_trimmed():
    errors = [Diagnostic("cargo", "error", f"e{n}", 1, detail=f"e{n}\n" * 200) for n in range(9)]
    text = render_findings(Report("m:k", "failed", diagnostics=tuple(errors * 2)), "let a;", {}, 2)
    assert "7 more errors" in text and "at line 1: let a;" in text and text.count("\n") < 60
