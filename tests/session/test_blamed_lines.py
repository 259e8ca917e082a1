import pytest

from tests.support.workspaces import port, replace_in


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("store_piece(out, ", "store_in_piece(out, [1i32], ", "draft has the i32 constant 0 where"),
        (".pieces(out, [16])", ".pieces(out, [32])", "the entry is at line"),
        ("(out, [16])", "(out, [if grid.0 == 2 { 16 } else { 32 }])", "the entry is at line"),
    ],
    ids=["a tile", "a piece", "a piece on other sizes"],
)
def test_a_fault_in_a_safe_port_is_named_at_its_line(project, right, wrong, words):
    replace_in(project.rust, right, wrong)
    lines = project.rust.read_text().splitlines()
    [status] = port(project.root).statuses
    error = next(each for each in status.report.diagnostics if each.severity == "error")
    assert wrong in lines[error.rust_line - 1]
    assert words in repr(status.report)
