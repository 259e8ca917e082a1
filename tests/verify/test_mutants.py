from pathlib import Path

from workbench.verify.mutation.mutants import mutants

RUST = Path(__file__).with_name("difference.rs").read_text()


def test_every_kind_of_fault_is_planted():
    planted = {(each.operator, each.before, each.after) for each in mutants(RUST)}
    assert {
        ("operator", "-", "+"),
        ("operand order", "left - right", "(right) - (left)"),
        ("constant", "0.5f32", "1.0f32"),
        ("mask", ">", ">="),
        ("padding", "PAD_ZERO", "PAD_NAN"),
        ("loop bound", "tiles", "(tiles - 1)"),
        ("dropped store", "store(out, [block], result, PLAIN);", ""),
        ("grid", "grid", "(grid.0 + 1, grid.1, grid.2)"),
    } <= planted


def test_a_mutant_changes_one_line_and_moves_none():
    for mutant in mutants(RUST):
        pairs = zip(RUST.split("\n"), mutant.rust.split("\n"), strict=True)
        assert [number for number, (old, new) in enumerate(pairs, 1) if old != new] == [mutant.line]
        assert len(mutant.lines) == 1 or mutant.operator == "grid"


def test_sites_follow_the_seed_and_operators_take_turns():
    assert mutants(RUST, 8, seed=1) == mutants(RUST, 8, seed=1) != mutants(RUST, 8, seed=2)
    assert len({mutant.operator for mutant in mutants(RUST, 8)}) == 8


def test_faults_are_planted_in_the_spellings_of_a_safe_port():
    rust = """
    mod kernel {
        fn entry() {
            let row = gather_checked(at1(x, lanes), 0.0, PLAIN);
            scatter_own(only_own(own_row(out, lanes), inside), row, PLAIN);
        }
    }
    fn launch() { Launch::new(module, "entry", grid).pieces(out, [rows, WHOLE]).finish() }
    """
    planted = {(each.operator, each.after) for each in mutants(rust) if each.operator != "grid"}
    assert planted == {
        ("padding", "1.0"),
        ("mask", "own_row(out, lanes)"),
        ("dropped store", ""),
        ("piece", "2 * (rows)"),
    }


def test_faults_are_planted_in_the_sizes_that_a_launcher_computes():
    rust = """
    fn launch_auto() {
        require(int_mul(rows, rows).is_ok(), "too many rows")?;
        let last = int_sub(int_mul(rows, tile)?, 1)?;
        let grid = grid_of(int_add(last, tile)?, 1, 1)?;
    }
    """
    assert {(each.operator, each.line, each.before, each.after) for each in mutants(rust)} == {
        ("size", 4, "int_sub", "int_add"),
        ("size", 4, "int_mul", "int_add"),
        ("size", 5, "int_add", "int_sub"),
    }
