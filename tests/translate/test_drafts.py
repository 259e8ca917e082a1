"""What a draft serves beyond its launches, how it reads, and what the plan can change."""

import re
import tomllib

import pytest

from tests.support.arrays import array, floats, ints
from workbench.base.errors import BadInput, Unsupported
from workbench.base.rustfmt import format_rust
from workbench.translate import isolation


def rows(width, tile, dtype="float32"):
    return (3, -(-width // tile)), array(dtype, 3, width), array(dtype, 3, width), 1.5, tile


def verdicts(report):
    return [launch.verdict for launch in report.launches]


@pytest.fixture
def scale_rows(porting):
    return porting("python_forms:scale_rows", rows(20, 32), rows(200, 64))


def test_one_launch_gives_a_port_for_other_sizes_and_types(porting):
    port = porting("python_forms:scale_rows", rows(20, 32))
    others = [port.launch(*each) for each in (rows(200, 64), rows(7, 4, "bfloat16"), rows(20, 32, "float64"))]
    assert verdicts(port.judge(port.draft(), others)) == ["passed", "passed", "unsupported"]


def test_arms_that_no_launch_takes_are_ported(porting):
    def branches(has_bias, mode, bias):
        return 2, floats(12), bias, floats(12), 8, has_bias, mode, 0.5

    port = porting("python_forms:constant_branches", branches(False, 0, floats(1)))
    others = [port.launch(*branches(True, mode, floats(12))) for mode in (1, 5)]
    assert port.assert_passes(launches=[*port.launches, *others]).not_run == ()


def test_names_comments_and_helpers_survive(scale_rows):
    draft = scale_rows.draft()
    lines = [line.strip() for line in draft.rust.splitlines()]
    assert "// One block for each tile of each row." in lines
    assert "// back to the output's type" in lines
    assert any(line.startswith("fn scaled<") for line in lines)
    assert format_rust(draft.rust) == draft.rust
    assert scale_rows.draft() == draft

    place = draft.line_map[lines.index("let values = load_at(x, [row, column], shape![1, TILE]);") + 1]
    assert "values = fetch(" in scale_rows.facts.files[place.file].split("\n")[place.line - 1]


def test_the_values_of_a_multiple_assignment_are_named_after_their_targets(porting):
    assert "let new_high = low + high;" in porting("python_forms:fibonacci", (1, ints(1), 5)).draft().rust


def test_the_kernel_works_out_the_float_formulas_that_keep_their_bits(porting):
    rust = porting("python_forms:float_formulas", (1, floats(8), 0.5, 4)).draft().rust
    assert re.findall(r"const (\w+)_BITS", rust) == ["P", "THREE_OVER_N"]
    assert "1.0 / (1.0 - p)" in rust and "let three_over_n = 3.0 / f64::from(n);" in rust
    assert "if P_AT_LEAST_ONE" in rust


def test_an_array_with_a_row_for_each_multiprocessor_gives_the_grid(porting):
    draft = porting("python_forms:partial_sums", (132, floats(300, 8), floats(132, 8))).draft()
    assert tomllib.loads(draft.plan)["host"]["grid"] == ["partial.shape[0]"]


def test_the_hosts_arithmetic_gives_a_second_launcher(scale_rows):
    draft = scale_rows.draft()
    host = tomllib.loads(draft.plan)["host"]
    assert host["grid"] == ["x.shape[0]", "cdiv(x.shape[1], TILE)"]
    assert list(host["sizes"]) == ["TILE"]
    assert "pub fn launch_auto" in draft.rust
    assert scale_rows.draft(draft.plan) == draft
    scale_rows.assert_passes(draft)


@pytest.mark.parametrize(
    ("kernel", "grid"),
    [
        ("zipped", ["cdiv(x.shape[0], 4)", "cdiv(x.shape[1], 8)"]),
        ("mapped", ["cdiv(y.shape[0], ROWS)", "cdiv(y.shape[1], COLS)"]),
        ("configured", ["cdiv(x.shape[0], 4)", "cdiv(x.shape[1], COLS)"]),
        ("flattened", ["cdiv(x.shape[0], 4)", "cdiv(x.shape[1], 8)"]),
        ("launched_elsewhere", []),
    ],
)
def test_the_grid_comes_from_the_kernels_own_host_code(porting, kernel, grid):
    draft = porting(f"host_styles:{kernel}", ((2, 3), floats(7, 20), floats(7, 20), 4, 8)).draft()
    assert tomllib.loads(draft.plan)["host"]["grid"] == grid


def test_a_launch_that_contradicts_the_host_leaves_no_second_launcher(porting):
    draft = porting("python_forms:scale_rows", rows(20, 32), rows(200, 16)).draft()
    assert "launch_auto" not in draft.rust and "# Dropped: TILE = " in draft.plan


def test_the_plan_renames_fixes_and_adds_types(scale_rows):
    draft = scale_rows.draft('name = "scale_each"\nadd_dtypes = ["float64"]\n[constants]\nTILE = 32\n')
    assert "pub fn scale_each" in draft.rust
    launches = [*scale_rows.launches, scale_rows.launch(*rows(20, 32, "float64"))]
    assert verdicts(scale_rows.judge(draft, launches)) == ["passed", "unsupported", "passed"]


@pytest.mark.parametrize(
    ("plan", "line", "cause"),
    [
        ("version = 1\nname = ", 2, "not TOML"),
        ("\nnmae = 'a'", 2, "no such key"),
        ("name = 'fn main() {}'", 1, "snake case"),
        ("[constants]\nSIZE = 4", 2, "no constant `SIZE`"),
        ("[arrays]\nx = 'int8'", 2, "can be"),
        ("version = 99", 0, "format version 99"),
    ],
)
def test_a_fault_in_the_plan_is_named(scale_rows, plan, line, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        scale_rows.draft(plan)
    assert (raised.value.place.file, raised.value.place.line) == ("plan.toml", line)


def test_what_cutile_lacks_is_refused_only_where_a_launch_needs_it(porting):
    with pytest.raises(Unsupported, match="multicast") as raised:
        porting("python_forms:broadcasts_to_peers", (1, floats(4), True)).draft()
    draft = porting("python_forms:broadcasts_to_peers", (1, floats(4), False)).draft()
    assert draft.not_ported == (raised.value.place,)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        ("endless_at_compile_time", "steps at compile time"),
        ("exits_at_compile_time", "ended with exit status 7"),
        ("too_many_axes", "rank 7"),
    ],
)
def test_a_refusal_names_the_line(porting, kernel, cause):
    port = porting(f"python_objects:{kernel}", (1, floats(128)))
    with pytest.raises(Unsupported, match=cause) as raised:
        port.draft()
    assert raised.value.place.line == port.facts.place.line + 2


def test_compile_time_python_that_takes_no_steps_is_stopped(porting, monkeypatch):
    monkeypatch.setattr(isolation, "MAX_SECONDS", 0.7)
    port = porting("python_objects:stuck_at_compile_time", (1, floats(128)))
    with pytest.raises(Unsupported, match="ended with its time limit") as raised:
        port.draft()
    assert raised.value.place.line == port.facts.place.line + 2
