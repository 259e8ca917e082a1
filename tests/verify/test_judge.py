"""From Rust text to a verdict, through the real compilers."""

import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

from workbench.base.errors import Place
from workbench.base.jobs import Cancelled, CheckChanged, Diagnostic, Job
from workbench.gpu import launcher_tests
from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.runner.bundle_main import RESULTS_FORMAT
from workbench.runner.device.cases import DeviceTiming, GpuOutcome, GpuWork, Interval
from workbench.toolchain.results import AssemblerError, Problem
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.examination import Examination
from workbench.verify.judge import gpu_cases, judge
from workbench.verify.mutation import score
from workbench.verify.mutation.mutants import mutants
from workbench.verify.mutation.score import plant_faults
from workbench.verify.options import Options
from workbench.verify.render import render_report

RUST = Path(__file__).with_name("difference.rs").read_text()
QUICK = Options(device="cpu", quick=True)
PASSED = GpuOutcome("passed", bit_equal=True)
AUTO = """
/// # Safety
/// As for `launch`.
pub unsafe fn launch_auto<'a>(
    a: &'a impl Array<f32>,
    b: &'a impl Array<f32>,
    out: &'a impl Array<f32>,
    halve: bool,
) -> Result<Launch<'a>, LaunchError> {
    unsafe { launch((2, 1, 1), a, b, out, TILE_SIZE, halve) }
}
"""


def launch_of(size=128, dtype="float32", tile=32, a=None, b=None):
    fills = {"a": a or Fill(), "b": b or Fill(), "out": Fill(constant=0.0)}
    arrays = {
        name: ArraySpec(dtype, (size,), (1,), number, fill=fills[name]) for number, name in enumerate(fills)
    }
    return Launch("twins:difference", (-(-size // tile), 1, 1), {**arrays, "TILE": tile, "HALVE": False})


def edited(old, new):
    assert RUST.count(old) == 1
    return RUST.replace(old, new)


def rust_line(text):
    return RUST[: RUST.index(text)].count("\n") + 1


@pytest.fixture
def run(twin, twin_loader, toolchain):
    def run(rust=RUST, launches=None, options=QUICK, **more):
        launches = [launch_of()] if launches is None else launches
        return judge(
            twin("difference"),
            launches,
            rust,
            loader=twin_loader,
            toolchain=toolchain,
            options=options,
            **more,
        )

    return run


def test_a_right_port_passes_with_its_evidence(run):
    report = run()
    assert (report.verdict, report.warnings, report.safe, report.quick) == ("passed", (), False, False)
    assert list(report.checks.values()) == ["passed"] * 4 + ["skipped"] * 2
    assert report.launches[0].bit_equal
    tried = " ".join(launch.derivation for launch in report.derived if launch.verdict == "passed")
    assert all(part in tried for part in ("HALVE=True", "TILE=64", "a=float32[77]", "wide inputs", "strides"))
    assert report.not_run == (), "the proof covers the arm for the millionth block"


def test_a_first_look_leaves_the_assembler_to_the_next_stage_if_there_is_one(run):
    first_look = Options(device="cpu", quick=True, derive=False)
    passed = run(options=first_look)
    assert (passed.is_first_look, passed.checks["assemble"]) == (True, "skipped")
    failed = run(edited("left - right", "right - left"), options=first_look)
    assert (failed.verdict, failed.checks["assemble"]) == ("failed", "passed")


def test_swapped_operands_fail_and_both_lines_are_named(run, twin, twin_line):
    events = []
    rust = edited("left - right", "right - left")
    report = run(rust, job=Job(events.append))
    assert (report.verdict, report.checks["cpu"], report.ir) == ("failed", "failed", "differs")
    parting = report.mismatch.parting
    assert (parting.rust_line, parting.python_place.line) == (
        rust_line("left - right"),
        twin_line("left - right"),
    )
    assert "result = left - right" in render_report(report, rust, twin("difference").files)
    shown = [event.rust_line for event in events if isinstance(event, Diagnostic) and event.channel == "cpu"]
    assert shown == [parting.rust_line]
    assert events.index(CheckChanged("cpu", "failed")) < events.index(CheckChanged("assemble", "passed"))


@pytest.mark.parametrize(
    ("old", "new", "inputs", "derivation"),
    [
        ("left - right", "left + right", {"b": Fill(constant=0.0)}, "varied values"),
        ("left - right", "absf(left) - right", {"a": Fill(range=(0.0, 1.0))}, "inputs"),
        ("count_tiles(out, 0i32, shape![TILE])", "128i32 / TILE", {}, "a=float32["),
        ("count_tiles(out, 0i32, shape![TILE])", "out.shape()[0] / TILE", {}, "a=float32["),
        ("(program_id(0)..tiles)", "(program_id(0)..min(tiles, num_programs(0)))", {}, ""),
        ("count_tiles(out, 0i32, shape![TILE])", "(out.shape()[0] + TILE - 2) / TILE", {}, "a=float32["),
        ("0.5f32", "0.25f32", {}, "HALVE=True"),
        ("if HALVE {", "if HALVE && block < 4 {", {}, "HALVE=True"),
        (
            "load(b, [block], shape![TILE], PAD_ZERO)",
            "load(b, [block], shape![TILE], PAD_NAN)",
            {},
            "b=float32[",
        ),
    ],
    ids=[
        "constant input",
        "positive input",
        "hard-coded shape",
        "last tile",
        "grid-stride loop",
        "last tile of one element",
        "other flag",
        "other flag in a later round",
        "padding that the store drops",
    ],
)
def test_a_fault_that_the_recorded_launch_hides_is_caught(run, old, new, inputs, derivation):
    report = run(edited(old, new), [launch_of(**inputs)])
    assert report.launches[0].verdict == "passed"
    assert report.verdict == "failed" and derivation in report.message


def test_a_derived_launch_outside_the_domain_is_listed_and_changes_nothing(run):
    report = run(edited('require_rank("out", out, 1)?;', 'require(!halve, "no halving")?;'))
    assert report.verdict == "passed"
    (declined,) = [each for each in report.derived if each.verdict == "unsupported"]
    assert (declined.derivation, declined.message) == ("HALVE=True", "no halving")


@pytest.fixture
def once(twin, twin_loader, toolchain):
    """Judges a port of the kernel that has one tile for each block, and no loop."""

    def once(rust):
        rust = rust.replace("(program_id(0)..tiles)", "(program_id(0)..program_id(0) + 1)")
        rust = rust.replace("block > 1000000i32", "false")
        launch = replace(launch_of(), kernel="twins:difference_once")
        return judge(
            twin("difference_once"), [launch], rust, loader=twin_loader, toolchain=toolchain, options=QUICK
        )

    return once


@pytest.mark.parametrize(
    ("grid", "tile", "cause"),
    [
        ("grid", "32", "TILE=64"),
        ("(grid.0.min(65_535), 1, 1)", "tile", "the grid (70"),
        ("((out.shape()[0] as u32).div_ceil(16), 1, 1)", "16", None),
    ],
    ids=["a fixed tile under the caller's grid", "a capped grid", "a tile and a grid of its own"],
)
def test_a_launcher_may_choose_its_own_grid_and_tile_if_it_does_all_the_work(once, grid, tile, cause):
    report = once(edited('"difference", grid)', f'"difference", {grid})').replace("(tile)", f"({tile})"))
    assert report.verdict == ("failed" if cause else "passed") and (cause or "") in report.message


def test_a_given_launch_outside_the_domain_is_unsupported(run):
    report = run(launches=[launch_of(), launch_of(dtype="float16")])
    assert [launch.verdict for launch in report.launches] == ["passed", "unsupported"]
    assert report.verdict == "unsupported" and "twins.py:" in report.message


def test_a_launch_on_which_the_original_fails_is_set_aside(run):
    broken = launch_of(tile=24)
    report = run(launches=[broken, launch_of()])
    assert report.verdict == "passed" and "launch 0 is set aside" in report.warnings[0]
    assert report.message == "nothing could compare launch 0 of the 2 given"
    assert run(launches=[broken]).verdict == "original-fails"


def test_skipped_is_never_green(run):
    report = run(launches=[])
    assert (report.verdict, report.checks["cargo"], report.checks["cpu"]) == (
        "unchecked",
        "passed",
        "skipped",
    )


def test_a_port_that_does_not_build_fails_at_its_line(run):
    place = Place("twins.py", 7)
    report = run(edited("left - right", "left - missing"), line_map={rust_line("left - right"): place})
    assert (report.verdict, report.checks["cargo"], report.checks["lower"]) == ("failed", "failed", "skipped")
    assert report.message.startswith(f"Rust line {rust_line('left - right')}:")
    assert place in [found.python_place for found in report.diagnostics]


def test_a_wrong_grid_in_the_launcher_fails(run):
    rust = edited("(program_id(0)..tiles)", "(program_id(0)..program_id(0) + 1)")
    report = run(rust.replace('"difference", grid)', '"difference", (grid.0 - 1, 1, 1))'))
    assert report.launches[0].verdict == "failed"
    assert report.mismatch.picture == ("." * 36 + "#" * 12,)


def test_a_large_launch_is_left_out_on_a_save_and_sampled_otherwise(run):
    launches = [launch_of(size=1 << 26, tile=4096), launch_of()]
    quick, full = run(launches=launches), run(launches=launches, options=Options(device="cpu"))
    assert (quick.verdict, quick.quick, quick.launches[0].verdict) == ("passed", True, "unchecked")
    assert (full.quick, full.launches[0].verdict, full.launches[0].sampled) == (False, "passed", True)


@pytest.mark.parametrize(("tile", "verdict"), [("16", "passed"), ("0", "failed")])
def test_the_plan_of_launch_auto_is_judged(run, tile, verdict):
    report = run(RUST + AUTO.replace("TILE_SIZE", tile))
    assert (report.verdict, report.derived[0].derivation) == (verdict, "the plan of launch_auto")


def test_launch_auto_must_pass_on_what_it_is_given(run):
    report = run(RUST + AUTO.replace("TILE_SIZE, halve", "32, !halve"))
    assert report.verdict == "failed" and "the plan of launch_auto" in report.message


def test_launch_auto_is_judged_on_other_sizes_too(run):
    auto = AUTO.replace("(2, 1, 1)", "(4, 1, 1)").replace(
        "TILE_SIZE", "if a.shape()[0] == 128 { 32 } else { 4 }"
    )
    report = run(edited("left - right", "if TILE == 4 { left } else { left - right }") + auto)
    assert report.verdict == "failed" and "a=float32[125]" in report.message
    assert "and the plan of launch_auto" in report.message


def test_a_size_on_which_launch_auto_leaves_work_undone_fails_the_port(once):
    report = once(
        RUST + AUTO.replace("(2, 1, 1)", "(out.shape()[0] as u32 / 32, 1, 1)").replace("TILE_SIZE", "32")
    )
    assert report.verdict == "failed" and report.witness["args"]["out"]["shape"] == [125]
    assert "launch_auto plans the grid (3, 1, 1), which leaves part of out unwritten" in report.message


def test_a_read_that_no_token_orders_after_its_write_fails(run):
    through_memory = (
        "let stored: Token = store(out, [block], result, PLAIN);"
        "let loaded: (Tile<f32, { [TILE] }>, Token) = load_after(out, [block], shape![TILE], PAD_ZERO, WAIT);"
        "let both: Token = join_tokens(&[stored, loaded.1]);"
        "store_after(out, [block], tile_of(loaded), PLAIN, both);"
    )
    rust = edited("store(out, [block], result, PLAIN);", "let early: Token = out.token();" + through_memory)
    assert run(rust.replace("WAIT", "stored")).verdict == "passed"
    report = run(rust.replace("WAIT", "early"))
    assert report.verdict == "failed" and "token" in report.message


@pytest.fixture
def with_results(run, twin, twin_loader, toolchain, tmp_path):
    """Judges with a results file that has these outcomes for every case of the kernel's bundle."""

    def judge_with(gpu, launcher=PASSED, rust=RUST):
        cases = gpu_cases(twin("difference"), [launch_of()], RUST, loader=twin_loader, toolchain=toolchain)
        record = {
            "format": RESULTS_FORMAT,
            "version": 1,
            "device": {"name": "Some GPU", "arch": "sm_90", "sm_count": 132, "driver": "13.0"},
            "gpu": {case.key: gpu.to_json() for case in cases},
            "launcher": {launcher_tests.key(RUST, case): launcher.to_json() for case in cases},
        }
        assert all(math.isnan(case.launch.args["out"].fill.constant) for case in cases)
        (tmp_path / "results.json").write_text(json.dumps(record))
        return run(rust, options=Options(results=tmp_path / "results.json"))

    return judge_with


def test_results_from_a_gpu_complete_the_checks(with_results):
    times = DeviceTiming(Interval(2.0, 1.9, 2.1), Interval(1.0, 0.9, 1.1), Interval(2.0, 1.8, 2.2), 50, 1536)
    report = with_results(replace(PASSED, timing=times))
    assert set(report.checks.values()) == {"passed"}
    assert (report.speedup, report.timing.inconclusive, report.conditions.device) == (2.0, False, "Some GPU")


@pytest.mark.parametrize(
    ("gpu", "launcher", "verdict", "checks"),
    [
        ("failed", "passed", "failed", ("failed", "skipped")),
        ("passed", "failed", "failed", ("passed", "failed")),
        ("original-fails", "passed", "original-fails", ("skipped", "skipped")),
        ("skipped", "passed", "passed", ("skipped", "skipped")),
    ],
)
def test_what_a_gpu_found_decides_with_the_cpu(with_results, gpu, launcher, verdict, checks):
    report = with_results(GpuOutcome(gpu, "why"), GpuOutcome(launcher, "why"))
    assert (report.verdict, (report.checks["gpu"], report.checks["launcher"])) == (verdict, checks)
    assert "why" in report.message + "".join(report.warnings)


def test_the_launcher_s_tests_need_no_cubins(twin, twin_loader, toolchain):
    def written(**options):
        tools = {"loader": twin_loader, "toolchain": toolchain}
        cases = gpu_cases(twin("difference"), [launch_of(b=Fill(constant=1.0))], RUST, **tools, **options)
        return launcher_tests.generate(GpuWork("", RUST, cases), toolchain).files("difference")

    assert written(launcher_only=True) == written()
    assert '"program": 0' in written()["tests/cases.json"]


def test_results_for_other_code_count_for_nothing(with_results):
    report = with_results(PASSED, rust=edited("left - right", "left + negf(right)"))
    assert (report.checks["gpu"], report.conditions.device) == ("skipped", "cpu")


def test_an_assembler_that_breaks_on_the_port_is_a_compiler_fault(twin, twin_loader, tmp_path):
    (tmp_path / "cached").mkdir()
    (tmp_path / "cached" / "kernel.tileirbc").touch()

    class Breaking(Toolchain):
        def assemble(self, bytecode, *settings):
            if b"src/lib.rs" in bytecode:
                folder = str(tmp_path / "cached")
                raise AssemblerError(Problem("compiler-fault", f"see {folder}", reproducer=folder))
            return super().assemble(bytecode, *settings)

    options = replace(QUICK, reproducers=tmp_path / "kept")
    report = judge(
        twin("difference"), [launch_of()], RUST, loader=twin_loader, toolchain=Breaking(), options=options
    )
    assert report.verdict == "compiler-fault" and str(tmp_path / "kept") in report.message
    assert (tmp_path / "kept" / "cached" / "kernel.tileirbc").exists()


def test_a_widened_bound_is_said(run):
    rust = edited("0.5f32", "0.5001f32")
    assert run(rust).verdict == "failed"
    report = run(rust, options=replace(QUICK, widen=100))
    assert report.verdict == "passed" and "widened" in report.message and report.conditions.widen == 100


def test_a_cancelled_job_stops(run):
    job = Job(lambda event: job.cancel() if event == CheckChanged("cpu", "running") else None)
    with pytest.raises(Cancelled):
        run(job=job)


def test_planted_faults_are_scored(twin, twin_loader, toolchain):
    session = Examination(twin("difference"), RUST, twin_loader, toolchain, {}, QUICK, Job())
    counts = score.score(plant_faults(session, [launch_of()], count=3, seed=0).results)
    assert counts["caught"] + counts["survived"] + counts["equivalent"] == 3
    assert counts["caught"] > 0 and counts["called_same"] == 0


def test_a_fault_in_code_that_no_launch_compiles_is_not_equivalent(twin, twin_loader, toolchain, monkeypatch):
    rust = edited("left - right;", "if TILE > 0 { left - right } else { left / right }; let _unused = 7i32;")
    chosen = [each for each in mutants(rust) if each.before in ("/", "7i32")]
    monkeypatch.setattr(score, "mutants", lambda *_, **__: chosen)
    session = Examination(twin("difference"), rust, twin_loader, toolchain, {}, QUICK, Job())
    results = plant_faults(session, [launch_of()], count=2, seed=0).results
    assert {each.mutant.before: (each.fate, each.note) for each in results} == {
        "/": ("survived", "the tile compiler skips or ignores the change"),
        "7i32": ("equivalent", "its data flow equals the port's on every launch"),
    }
