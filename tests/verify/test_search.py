"""The search: plausible mistakes fail with a witness, and honest rewrites pass."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.tile_kernels import array, launch
from tests.verify import rows
from workbench.base.jobs import Job
from workbench.model.facts import KernelRef
from workbench.source.launch_records import launch_from_json
from workbench.translate.translator import translate
from workbench.verify.array_contents import poisoned
from workbench.verify.blame.against_draft import ReferenceDraft
from workbench.verify.branches import lines_not_run
from workbench.verify.checks.searching import Search
from workbench.verify.cpu_cases import Aim
from workbench.verify.examination import Examination
from workbench.verify.judge import examine, judge
from workbench.verify.options import Options
from workbench.verify.render import render_report
from workbench.verify.search.sites import search_sites
from workbench.verify.thresholds import integers_in

ON_CPU = Options(device="cpu")


def square(pick, size=32):
    """Its rows equal its columns, and `alpha` equals `beta`."""
    arrays = {name: array("float32", size, size) for name in ("x", "normed", "soft", "clipped")}
    numbers = {"alpha": 0.5, "beta": 0.5, "eps": 1e-12, "TILE": 16}
    return launch("rows:rows", size, **arrays, pick=array("int32", 1, strides=(pick,)), **numbers)


@pytest.fixture(scope="module")
def facts_of(twin_loader):
    return lambda name: twin_loader.facts(KernelRef(f"rows:{name}", str(Path(__file__).parent)))


@pytest.fixture(scope="module")
def ports(facts_of):
    names = ("mistaken", "rewritten")
    return {name: translate(facts_of(name), [square(3)], 'form = "literal"').rust for name in names}


@pytest.fixture
def run(facts_of, ports, twin_loader, toolchain):
    def run(port, record, options=ON_CPU):
        return judge(
            facts_of("rows"), [record], ports[port], loader=twin_loader, toolchain=toolchain, options=options
        )

    return run


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("FIXED_SCALAR", "alpha="),
        ("SWAPPED_SCALARS", "a="),
        ("UNIT_STRIDE", "other strides"),
        ("NARROW_OFFSET", ""),
        ("NARROW_SUM", "float16"),
        ("NO_EPSILON", ""),
        ("NO_MAXIMUM", "inputs"),
        ("NO_NAN", "NaN"),
        ("WRONG_BLOCKS", "the grid"),
        ("ROWS_FOR_COLUMNS", "x=float32"),
        ("ONE_PASS", "a large mean"),
    ],
)
def test_a_mistake_that_the_record_hides_has_a_witness_that_fails_again(run, mistake, cause):
    report = run("mistaken", square(getattr(rows, mistake)))
    assert (report.launches[0].verdict, report.verdict) == ("passed", "failed")
    assert cause in report.derived[-1].derivation, report.message
    witness = launch_from_json(json.loads(json.dumps(report.witness, allow_nan=False)))
    again = run("mistaken", witness, replace(ON_CPU, derive=False))
    assert (again.launches[0].verdict, again.witness) == ("failed", report.witness)


@pytest.mark.parametrize(
    "rewrite",
    [
        *("BACKWARD_SUM", "SCALAR_SUM", "WIDER_TILE", "RECIPROCAL", "INVERSE_ROOT"),
        *("BASE_TWO", "LOG_SUM_EXP", "SCALED_TERMS", "BACKWARD_BLOCKS", "SCALE_FIRST"),
    ],
)
def test_an_honest_rewrite_passes(run, rewrite):
    report = run("rewritten", square(getattr(rows, rewrite)))
    assert (report.verdict, report.witness) == ("passed", None), render_report(report)
    assert sum(each.verdict == "passed" for each in report.derived) > 30


def test_a_witness_is_small_and_has_only_the_changes_that_it_needs(run):
    report = run("mistaken", square(rows.NO_NAN))
    witness = launch_from_json(report.witness)
    assert max(witness.args["x"].shape) <= 32 and (witness.args["alpha"], witness.args["TILE"]) == (0.5, 16)
    assert "witness: grid" in render_report(report)


@pytest.fixture
def search(facts_of, ports, twin_loader, toolchain):
    def search(pick):
        options = replace(ON_CPU, derive=False)
        session = Examination(facts_of("rows"), ports["mistaken"], twin_loader, toolchain, {}, options, Job())
        return Search(session, examine(session, [square(pick)]).given)

    return search


def test_the_instances_have_each_type_other_strides_and_another_tile(search):
    found = search(25)
    assert list(found.compile_instances())
    launches = [each.launch for each in found.instances]
    assert len(launches) <= 8 and len(found.domain.tried) < 2 * len(launches)
    for name in ("x", "normed"):
        assert {each.args[name].dtype for each in launches} == {"float16", "bfloat16", "float32"}
    assert {each.args["TILE"] for each in launches} == {8, 16, 32}
    layouts = [each.args["x"] for each in launches]
    assert any(x.strides[0] == 1 for x in layouts) and any(min(x.strides) > 1 and x.offset for x in layouts)


def test_a_candidate_is_run_at_the_element_that_it_names(search):
    tall = {
        name: array("float32", 1 << 17, 32, buffer=n)
        for n, name in enumerate(("x", "normed", "soft", "clipped"))
    }
    record = square(rows.WRONG_BLOCKS)
    candidate = replace(record, grid=(1 << 17, 1, 1), args={**record.args, **tall})
    trial = search(rows.WRONG_BLOCKS).try_launch(candidate, aim=Aim(element=("clipped", 40_017 * 32)))
    assert trial.report.verdict == "failed" and trial.report.mismatch.array == "clipped"


@pytest.mark.parametrize("with_draft", [True, False])
def test_a_lost_factor_is_blamed_on_its_line(facts_of, twin_loader, toolchain, with_draft):
    record = launch("rows:gelu", 2, x=array("float16", 256), out=array("float16", 256), TILE=128)
    draft = translate(facts_of("gelu"), [record])
    rust, reference = draft.rust.replace("v * v * v", "v * v"), ReferenceDraft(draft.rust, draft.line_map)
    tools = {"loader": twin_loader, "toolchain": toolchain, "draft": reference if with_draft else None}
    report = judge(facts_of("gelu"), [record], rust, **tools, line_map=draft.line_map, options=ON_CPU)
    assert "v * v" in rust.split("\n")[report.mismatch.parting.rust_line - 1], render_report(report, rust)
    assert launch_from_json(report.witness).args["x"].shape == (16,)


@pytest.fixture
def ported(twin, twin_loader, toolchain):
    def ported(record, *edit):
        facts = twin(record.kernel.partition(":")[2])
        rust = translate(facts, [record]).rust
        assert not edit or rust.count(edit[0]) == 1, rust
        rust = rust.replace(*edit) if edit else rust
        return judge(facts, [record], rust, loader=twin_loader, toolchain=toolchain, options=ON_CPU)

    return ported


def test_a_flag_gets_a_real_array_where_the_record_has_a_placeholder(ported):
    arrays = {"x": array("float32", 4, 32), "weight": array("float32", 1, constant=0.0)}
    report = ported(launch("twins:weighted", 4, **arrays, out=array("float32", 4, 32), HAS_WEIGHT=False))
    assert (report.verdict, report.not_run) == ("passed", ())


def test_an_arm_that_needs_two_of_three_flags_flipped_is_reached(ported):
    arrays = {"x": array("float32", 32), "out": array("float32", 32)}
    report = ported(launch("twins:shifted", 1, **arrays, SCALE=False, SHIFT=0, PLAIN=True))
    assert (report.verdict, report.not_run) == ("passed", ())


def test_a_value_to_be_ignored_is_made_to_occur(ported):
    ids, out = array("int32", 9, data=tuple(range(7, 16))), array("int32", 9, constant=0)
    report = ported(
        launch("twins:skipping", 9, ids=ids, out=out, ignored=-100, mode=2), "!= ignored", "!= 1234"
    )
    assert report.verdict == "failed" and "the scalars' values among the integers" in report.message


def test_the_numbers_of_a_launcher_are_read_without_its_comments_and_texts():
    rust = (
        'let cap = min(n, 65_535u32); // 77\nrequire(n < 1 << 24 && x.dtype() == "f 16" && y > 0x40, 1.5f32)'
    )
    assert integers_in(rust) == [65_535, 1 << 24, 64]


def test_an_accumulator_is_not_poisoned():
    record = square(1)
    assert poisoned(record, read={"x"}, written={"soft"}) != record
    assert poisoned(record, read={"x", "soft"}, written={"soft"}) == record


def test_an_arm_that_every_launch_folds_away_was_not_run(twin, twin_line):
    record = launch("twins:difference", 1, HALVE=False)
    missed = [place.line for place in lines_not_run(twin("difference"), [record], (), ())]
    assert twin_line("result * 0.5") in missed and twin_line("left - right") not in missed


def test_a_port_with_no_proof_meets_arrays_that_are_strided_without_their_neighbours(search):
    found = search(25)
    sites = search_sites(found.domain, found.instances, found.lead, ())
    launches = (site.trial.launch for site in sites)
    assert any(each.args["x"].strides[-1] == 1 < each.args["normed"].strides[-1] for each in launches)
