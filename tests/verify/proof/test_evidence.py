"""What the judge makes of proofs, gaps and plans."""

import re
import sys
from dataclasses import replace

import pytest

from workbench.base.jobs import Job
from workbench.base.processes import run
from workbench.base.workers import WorkerEnded
from workbench.model.facts import KernelRef
from workbench.source.launch_files import read_launches
from workbench.source.launch_records import launch_from_json
from workbench.source.samples import FOLDER
from workbench.source.signature import check_launch
from workbench.translate.rust.tuned_launcher import with_branch
from workbench.translate.translator import translate
from workbench.translate.tuned_settings import TunedBranch
from workbench.verify.checks.plans import DrawnPlans
from workbench.verify.checks.searching import Search
from workbench.verify.cpu import worker_pool
from workbench.verify.examination import Examination
from workbench.verify.judge import examine, judge
from workbench.verify.options import Options
from workbench.verify.proof.answering import answer
from workbench.verify.proof.questions import GapCase, PlanCase
from workbench.verify.render import render_report
from workbench.verify.search.changes import setting
from workbench.verify.search.draws import Draws

ON_CPU = Options(device="cpu")


@pytest.fixture(scope="module")
def adding(twin_loader):
    given = read_launches(FOLDER / "vector_add.launches.jsonl")
    facts = twin_loader.facts(KernelRef(given[0].kernel, str(FOLDER)))
    launches = [check_launch(facts, each) for each in given]
    return facts, launches, translate(facts, launches).rust


@pytest.fixture
def judged(adding, twin_loader, toolchain):
    def judged(old="", new="", options=ON_CPU):
        facts, launches, rust = adding
        assert old in rust
        rust = rust.replace(old, new)
        return judge(facts, launches, rust, loader=twin_loader, toolchain=toolchain, options=options)

    return judged


def test_a_draft_is_proved_and_says_for_what(judged):
    report = judged()
    assert report.to_contract(None, "rules")["evidence"] == "proved", render_report(report)
    assert "a, b, out of bfloat16, float16, float32; TILE = " in report.claim
    assert report.claim.endswith("other strides for every array")
    assert render_report(report).endswith("other indices; the proof shows that the results are equal)")


def test_a_declined_draw_that_the_original_cannot_compile_is_not_listed(judged, monkeypatch):
    monkeypatch.setattr(Draws, "negative_constants", lambda _: [setting({"TILE": -128})])
    report = judged()
    assert {each.verdict for each in report.derived} == {"passed"}, render_report(report)


def test_the_first_verdict_waits_for_no_proof(judged):
    report = judged(options=replace(ON_CPU, quick=True, derive=False))
    assert (report.evidence, report.claim) == ("tested", "")


def test_an_honest_rewrite_is_tested_and_names_what_differs(judged, adding):
    report = judged("left + right", "left - neg(right)")
    assert report.evidence == "tested", render_report(report)
    assert "`addf` in Python line" in render_report(report) and "`subf` in Rust line" in render_report(report)
    assert "left + right" in adding[2].split("\n")[report.proof.obstacle.rust_line - 1]
    assert report.claim.endswith(" to 16,777,216 for a, b, out")
    assert re.search(r"doubt is at grid .*a=\w+\[\d+\].*shows no difference", report.proof.obstacle.message)


def test_a_mistake_at_one_block_is_found_by_the_solver_and_confirmed(judged):
    report = judged(
        "let block = program_id(0);",
        "let id = program_id(0); let block = id - (id % 7 + id % 11 + id % 5) / 20;",
    )
    assert (report.verdict, report.evidence) == ("failed", None), render_report(report)
    assert launch_from_json(report.witness).grid[0] >= 5 * 7 * 11


def test_a_prover_that_dies_leaves_the_port_tested(judged, monkeypatch):
    ask = worker_pool._answer

    def dying(case, kind, job):
        if isinstance(case, GapCase):
            raise WorkerEnded(run([sys.executable, "-c", "import os; os.abort()"]))
        return ask(case, kind, job)

    monkeypatch.setattr(worker_pool, "_answer", dying)
    report = judged()
    assert report.evidence == "tested" and "the prover ended with" in report.proof.obstacle.message


def test_a_plan_that_the_model_does_not_make_is_an_obstacle(adding, toolchain):
    _, launches, rust = adding
    plan = toolchain.build(rust, launches).plans[0]
    assert answer(PlanCase(rust, "sm_90", ((launches[0], plan),))).obstacle is None
    other = replace(plan, grid=(plan.grid[0] + 1, 1, 1))
    assert "misreads" in answer(PlanCase(rust, "sm_90", ((launches[0], other),))).obstacle.reason


def test_a_refused_value_is_no_second_value_of_a_constant(adding):
    facts, launches, rust = adding
    first, proved = launches[0], []
    while found := answer(GapCase(rust, facts.parameters, ((first, "sm_90"), *proved), (), 9)).gaps:
        proved += found
    same = tuple(each for each in proved if each[0].args["TILE"] == first.args["TILE"])
    refused = tuple(each for each in proved if each not in same)
    left = answer(GapCase(rust, facts.parameters, ((first, "sm_90"), *same), refused, 9)).gaps
    assert {launch.args["TILE"] for launch, _ in left} - {launch.args["TILE"] for launch, _ in proved}


def test_a_branch_that_is_tuned_for_another_gpu_is_proved_too(adding, judged):
    _, launches, rust = adding
    when = {"arch": "sm_100", "grid": (4, 1, 1), "dtypes": {"a": "float32"}, "shapes": {"a": (4096,)}}
    branch = TunedBranch(when={**when, "values": {"TILE": 1024}}, occupancy=2)
    report = judged(rust, with_branch(rust, list(launches[0].args), branch))
    assert report.evidence == "proved", render_report(report)
    resized = branch.model_copy(update={"grid": (2, 1, 1), "sizes": {"TILE": 2048}})
    assert judged(rust, with_branch(rust, list(launches[0].args), resized)).evidence == "tested"


def test_a_grid_that_stops_growing_shows_among_the_plans(adding, twin_loader, toolchain):
    facts, launches, rust = adding
    rust = rust.replace('_kernel", grid)', '_kernel", (grid.0.min(65_535), grid.1, grid.2))')
    session = Examination(facts, rust, twin_loader, toolchain, {}, replace(ON_CPU, derive=False), Job())
    given = examine(session, launches[:3]).given
    assert not session.has_failed
    DrawnPlans(Search(session, given)).try_suspects()
    assert session.has_failed
