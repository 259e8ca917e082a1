"""Drafts do not show how the translator works."""

import re
from dataclasses import replace

from tests.support.arrays import array, floats, ints
from workbench.base.rustfmt import format_rust
from workbench.model.programs import Program
from workbench.toolchain.results import Plan


def kernel_of(draft):
    return draft.rust[: draft.rust.index("\n}\n")]


def test_scalars_broadcasts_and_default_options_need_no_words(porting):
    arrays = floats(7, 8), floats(8), ints(2, 6), floats(7, 8), ints(2, 8)
    port = porting("plainly:mixed_operands", (2, *arrays, -0.25, 3, 4, 8))
    draft = port.draft()
    port.assert_passes(draft)
    noise = ("splat(", "broadcast(", "reshape(", "_tile(", "to_scalar", "ftz::", "PLAIN")
    assert [word for word in noise if word in kernel_of(draft)] == []


def test_stores_that_wait_for_nothing_have_no_token(porting):
    rust = kernel_of(porting("plainly:copy_steps", (2, floats(2, 16), floats(2, 16), 8)).draft())
    assert "token" not in rust and "_after" not in rust


def test_one_token_orders_an_array_that_each_round_reads_and_then_writes(porting):
    port = porting("plainly:swap_often", (2, floats(2, 16), 3, 8))
    draft = port.draft('form = "literal"')
    assert port.assert_passes(draft).ir == "same"
    rust = kernel_of(draft)
    assert rust.count("new_token_unordered") == 1
    assert rust.count("join_tokens") == 1 and "join_tokens(&[low_read.1, high_read.1])" in rust


def test_an_update_in_place_keeps_its_order_without_tokens_in_the_text(porting):
    port = porting("plainly:swap_halves", (2, floats(2, 16), 8))
    draft = port.draft()
    port.assert_passes(draft)
    assert "token" not in kernel_of(draft) and kernel_of(draft).count("load_for_update") == 2
    careless = replace(draft, rust=draft.rust.replace("load_for_update", "load_own"))
    [launch] = port.judge(careless).launches
    assert launch.verdict == "failed" and "token" in launch.message


def test_a_tile_that_comes_with_a_token_can_be_used_like_any_other(porting):
    counts = ints(2, 4)
    port = porting("plainly:loaded_tiles_everywhere", (2, floats(8, 12), counts, 2, 4, 1))
    draft = port.draft()
    build = port.toolchain.build(draft.rust, port.launches)
    assert not build.diagnostics and all(isinstance(each, Program) for each in port.toolchain.lower(build))
    assert "let (narrow, narrow_read) =" in draft.rust and "atomic_add(" in draft.rust


def test_loads_and_stores_that_exclude_each_other_share_no_token(porting):
    launches = [(2, floats(2, 16), floats(2, 16), 2, saves, 8) for saves in (True, False)]
    port = porting("plainly:saves_or_restores", *launches)
    draft = port.draft()
    port.assert_passes(draft)
    assert "join_tokens" not in kernel_of(draft) and "load_own_after" not in kernel_of(draft)


def test_a_loop_over_chunks_may_be_empty_and_shows_no_workaround(porting):
    launches = [(2, floats(2, 16), floats(2, 3, 16), columns, 8) for columns in (16, 0)]
    port = porting("plainly:in_chunks", *launches)
    draft = port.draft()
    port.assert_passes(draft)
    assert [word for word in ("loop_end", "check_bounds", "splat(") if word in kernel_of(draft)] == []


def test_comments_stay_beside_their_lines_and_the_docstring_is_no_doctest(porting):
    port = porting("plainly:commented", (2, floats(16), floats(16), 8, 0))
    draft = port.draft()
    assert format_rust(draft.rust) == draft.rust
    lines = [line.strip() for line in draft.rust.splitlines()]
    text = "\n".join(lines)
    assert "/// For example:\n///\n/// ```text\n///     commented(x, out, 8, 0)\n/// ```\n#[cutile" in text
    assert "{\n// plain\n// `tile`: first\ntile = tile + tile;\n// second\n" in text
    assert "} else if MODE == 1 {\n// squared\n" in text
    assert "The type" not in text and "leaves no Rust" not in text

    python = port.facts.files[port.facts.place.file].split("\n")
    for in_rust, in_python in (("; // [TILE]", "ct.load("), ("tile = tile * tile;", "tile * tile")):
        [number] = [number for number, line in enumerate(lines, 1) if line.endswith(in_rust)]
        assert in_python in python[draft.line_map[number].line - 1]


def test_helpers_and_variables_need_no_numbers_and_no_aliases(porting):
    launch = 6, floats(2, 3, 16, 32), array("float16", 2, 3, 16, 32), 3, 16, 32
    port = porting("plainly:with_helpers", launch)
    draft = port.draft()
    assert port.assert_passes(draft).safe
    rust = kernel_of(draft)
    assert re.findall(r"fn (\w+)", rust) == [
        "product",
        "scaled_power_1",
        "scaled_power_2",
        "advance",
        "advance_for_total",
        "with_helpers",
    ]
    assert "let x_tile =" in rust and "mut total: Tile" in rust and "let (new_total, new_count) =" in rust
    assert not re.search(r"let \w+_\d\b|let (mut )?\w+ = [a-z_]+;", rust)
    assert "reshape(shape![1, 1, M, N])" not in rust


def test_a_chosen_type_is_named_after_its_use_and_keeps_its_comment(porting):
    rust = porting("plainly:squared", (1, floats(16, 16), floats(16, 16))).draft().rust
    assert re.search(r"// Tensor cores want tfloat32\.\n *let tile = .*cast::<TMma>", rust)
    assert "let total_tile =" in rust and "let total =" in rust


def test_a_conversion_that_python_makes_only_if_needed_is_one_cast(porting):
    port = porting(
        "plainly:widened", *[(1, array(each, 16), array(each, 16)) for each in ("float16", "float32")]
    )
    draft = port.draft()
    port.assert_passes(draft)
    rust = kernel_of(draft)
    assert "if " not in rust and "F32" not in rust and rust.count("cast::") == 2


def test_a_split_grid_gives_the_parts_of_a_block_id_directly(porting):
    turned = floats(2, 3, 8, strides=(8, 16, 1))
    rust = kernel_of(porting("plainly:by_position", (6, floats(2, 3, 8), turned, 3)).draft())
    assert "let batch = program_id(1);" in rust and "let position = program_id(0);" in rust
    assert "num_programs" not in rust


def test_the_launcher_works_out_a_size_that_only_a_helper_uses(porting):
    rust = porting("plainly:sums_in_helper", (1, floats(32), floats(1), 8)).draft().rust
    assert "int_mul(4, n)" in rust and ".constant(0)" not in rust


def test_constants_that_leave_a_variable_unset_are_refused(porting):
    port = porting("plainly:some_modes", (2, floats(16), floats(16), 8, 0))
    launches = [port.launch(2, floats(16), floats(16), 8, mode) for mode in (0, 1, 2)]
    first, second, unset = port.toolchain.build(port.draft().rust, launches).plans
    assert isinstance(first, Plan) and isinstance(second, Plan)
    assert "no branch sets `result`" in unset.message
