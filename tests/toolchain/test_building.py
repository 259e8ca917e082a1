import uuid
from dataclasses import replace

import pytest

from tests.support import ports
from tests.support.ports import ADD, VARIETY, add, line_of, matrix, variety
from workbench.base.errors import ToolchainError
from workbench.base.jobs import Cancelled, Diagnostic, Job, Output
from workbench.model.launches import ArraySpec
from workbench.model.programs import Pointer, Scalar, Table
from workbench.toolchain import building
from workbench.toolchain.toolchain import Toolchain


def plan(toolchain, launch, rust=VARIETY):
    build = toolchain.build(rust, [launch])
    assert build.ok, build.diagnostics
    return build.plans[0]


def ints(*values):
    return [Scalar("int32", value) for value in values]


def test_a_plan_binds_arrays_as_the_launcher_reshaped_them(toolchain):
    found = plan(toolchain, variety(ports.FLAT, hints={"occupancy": 2}))
    assert (found.entry, found.grid, found.generics) == ("flat", (6, 1, 1), ("f32", "16"))
    assert list(found.arguments) == [Pointer("x"), *ints(96, 1), Pointer("out"), *ints(96, 1, 16, 1)]
    assert found.hints == {"occupancy": 2}


def test_a_plan_binds_placeholders_lists_and_scalars(toolchain):
    found = plan(toolchain, variety(ports.SCALARS))
    assert list(found.arguments[:12]) == [
        Pointer("x"),
        *ints(0, 0, 0, 0, 0, 1),
        Table("items"),
        *ints(2, 5, 5, 1),
    ]
    assert found.arguments[-3:] == (Scalar("float32", 0.5), Scalar("int64", -3), Scalar("bool", True))
    assert found.named == {"T": "f32", "N": "16", "factor": "0.5", "wide": "-3", "negate": "True"}


def test_the_largest_grid_of_tile_ir_is_served(toolchain):
    assert plan(toolchain, variety(ports.MAPPED, blocks=2**24 - 1)).grid == (2**24 - 1, 1, 1)


def test_launch_auto_gets_its_arguments_by_name(toolchain):
    build = toolchain.build(VARIETY, [launch := variety(ports.FLAT)])
    assert (build.auto_plans[0].grid, build.auto_plans[0].generics) == (
        (min(building.DEFAULT_SM_COUNT, launch.args["x"].shape[0]), 1, 1),
        ("f32", "32"),
    )
    assert toolchain.build(ADD, [add()]).auto_plans is None


@pytest.mark.parametrize(
    ("launch", "verdict", "words"),
    [
        (variety(ports.FLAT, x=ArraySpec("float32", (96,), (1,), 0)), "unsupported", "x must have rank 2"),
        (variety(ports.FLAT, x=matrix(0, strides=(20, 1))), "unsupported", "cannot be seen as [96]"),
        (variety(ports.FLAT, out=matrix(1, dtype="float16")), "unsupported", "must hold f32, like x"),
        (variety(ports.FLAT, out=matrix(0, offset=95)), "unsupported", "x shares memory with out"),
        (variety(ports.FLAT, TILE=2**31), "unsupported", "does not fit the launcher's `i32`"),
        (variety(ports.FLAT, TILE=16.0), "unsupported", "does not fit"),
        (variety(ports.FLAT, x=1), "unsupported", "x is a number"),
        (variety(ports.FLAT, more=1), "unsupported", "takes 6 arguments"),
        (variety(ports.FLAT, blocks=5), "unsupported", "does not fit out"),
        (variety(ports.PREFIX, blocks=7), "unsupported", "does not fit out"),
        (replace(variety(ports.MAPPED), grid=(2, 2, 1)), "unsupported", "does not fit out"),
        (variety(ports.MAPPED, x=matrix(0, (5, 16))), "unsupported", "axis 0 of x must be as long as"),
        (variety(ports.MAPPED, x=matrix(0, (6, 15))), "unsupported", "must be a multiple of 4"),
        (variety(ports.CHECKED, out=matrix(1, strides=(0, 1))), "unsupported", "keep its elements apart"),
        (variety(ports.MAPPED, blocks=1 << 24), "unsupported", "(16777216, 1, 1) is too large"),
        (variety(ports.SCALARS, blocks=1 << 24), "unsupported", "is too large"),
        (replace(variety(ports.SCALARS), grid=(1, 65536, 1)), "unsupported", "is too large"),
        (replace(variety(ports.CHECKED), grid=(1, 1, 65536)), "unsupported", "is too large"),
        (variety(ports.OWN_GRID), "failed", "the grid (7, 1, 1) does not fit out"),
        (variety(ports.EXTRA_ARGUMENT), "failed", "takes 2 arguments, but the launcher passes 3"),
        (variety(ports.WRONG_MAP), "failed", "the map that it declares"),
        (variety(ports.UNSAFE_FINISH), "failed", "needs `assume_safe()`"),
    ],
)
def test_a_launch_without_a_plan_says_why(toolchain, launch, verdict, words):
    problem = toolchain.build(VARIETY, [variety(ports.FLAT), launch]).plans[1]
    assert problem.verdict == verdict
    assert words in problem.message


def test_fewer_blocks_suit_a_prefix_or_a_map_and_interleaved_views_do_not_overlap(toolchain):
    halves = {"x": matrix(0, strides=(32, 1)), "out": matrix(0, strides=(32, 1), offset=16)}
    launches = [variety(ports.PREFIX, 5), variety(ports.MAPPED, 2), variety(ports.CHECKED, **halves)]
    assert [plan.grid[0] for plan in toolchain.build(VARIETY, launches).plans] == [5, 2, 6]


def test_a_panic_fails_its_own_launch_at_its_line(toolchain):
    panicked, after = toolchain.build(VARIETY, [variety(ports.PANIC), variety(ports.FLAT)]).plans
    assert (panicked.verdict, panicked.rust_line) == ("failed", line_of("LINE panic"))
    assert "no such mode" in panicked.message
    assert after.entry == "flat"


def test_a_launcher_that_never_returns_fails(toolchain, monkeypatch):
    monkeypatch.setattr(building, "LAUNCHER_SECONDS", 0.1)
    problem = plan(toolchain, variety(ports.HANG))
    assert (problem.verdict, problem.message) == ("failed", "the launcher did not return")


def test_each_dtype_gets_its_own_call_and_an_optional_alias_is_absent(toolchain):
    rust = ADD.replace("b: &'a impl Array<T>", "b: Option<&'a impl Array<T>>").replace(
        '    require_rank("out"',
        '    let b = b.ok_or(LaunchError::Unsupported("absent".into()))?;\n    require_rank("out"',
    )
    halves = {
        name: ArraySpec("bfloat16", (1000,), (1,), number) for number, name in enumerate(("a", "b", "out"))
    }
    plans = toolchain.build(rust, [add(), add(**halves), add(b=add().args["out"])]).plans
    assert [plans[0].generics[0], plans[1].generics[0], plans[2].message] == ["f32", "bf16", "absent"]


def test_rustc_reports_errors_and_warnings_at_their_lines_also_from_the_cache(toolchain):
    rust = ADD.replace("left + right", "left + missing")
    for _ in range(2):
        events = []
        build = toolchain.build(rust, [add()], Job(events.append))
        (error,) = build.diagnostics
        assert (build.ok, error.severity, error.rust_line) == (False, "error", line_of("missing", rust))
        assert "E0425" in error.message
        assert " --> src/lib.rs:" in error.detail
        assert [event for event in events if isinstance(event, Diagnostic)] == [error]
    rust = ADD.replace("left + right", "left")
    (warning,) = toolchain.build(rust, [add()]).diagnostics
    assert (warning.severity, warning.rust_line) == ("warning", line_of("let right", rust))


@pytest.mark.parametrize(
    ("rust", "words"),
    [
        ("", "no `pub fn launch"),
        ("pub fn launch( {", "unclosed delimiter"),
        (ADD.replace("pub fn launch", "fn launch"), "The checks cannot call the launcher"),
    ],
    ids=["empty", "syntax", "private"],
)
def test_a_file_without_a_usable_launcher_does_not_build(toolchain, rust, words):
    build = toolchain.build(rust, [add()])
    assert not build.ok
    assert any(words in diagnostic.message for diagnostic in build.diagnostics)


@pytest.mark.parametrize(
    ("addition", "safe"),
    [
        ('// unsafe\nconst WORD: &str = "unsafe";', True),
        ("unsafe fn other() {}", False),
        ("macro_rules! hidden { () => { unsafe { } } }", False),
        ('include!("other.rs");', False),
        ('#[path = "/other.rs"] mod other;', False),
    ],
)
def test_safety_goes_by_tokens(toolchain, addition, safe):
    assert toolchain.tools().outline(ADD + addition)["safe"] is safe


def test_only_new_text_or_new_types_run_cargo_and_the_target_folder_does_not_grow(toolchain):
    def compiles(rust, launch):
        events = []
        toolchain.build(rust, [launch], Job(events.append))
        return Output("cargo", "Compiling src/lib.rs") in events

    def built_files():
        return {path.name for path in toolchain.stage.target.glob("debug/deps/*probe-*") if not path.suffix}

    rust = f"{ADD}// {uuid.uuid4()}\n"
    assert compiles(rust, add())
    before = built_files()
    assert not compiles(rust, add())
    assert not compiles(rust, add(TILE=128))
    assert compiles(f"{rust}//", add())
    assert built_files() == before


def test_a_cancelled_build_stops(toolchain):
    job = Job(lambda event: job.cancel())
    with pytest.raises(Cancelled):
        toolchain.build(f"{ADD}// {uuid.uuid4()}\n", [add()], job)


def test_a_missing_cargo_names_the_fix(toolchain, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolchainError, match=r"cargo was not found\.\nInstall Rust"):
        toolchain.ready()


def test_a_cache_that_cannot_be_written_names_the_fix(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ToolchainError, match="XDG_CACHE_HOME"):
        Toolchain(tmp_path / "file").ready()
