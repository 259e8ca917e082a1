"""Lines of a rewritten port, whose data flow differs everywhere."""

from workbench.base.errors import Place
from workbench.model.reports import Mismatch, Parting
from workbench.verify.blame.lines import NO_STORE, SKIPS_A_LOAD, place_blame
from workbench.verify.cpu_cases import CpuAnswer, FlowAnswer

RUST = """fn entry() {
    let own = mapped_tile(&out, 0);
    for step in 0..steps {
        total += load_checked(x, [step]);
    }
    store_mapped(&mut out, 0, total);
}
fn other_entry() {
    store_mapped(&mut out, 0, total);
}
"""
LOAD, STORE = Place("kernel.py", 5), Place("kernel.py", 6)
LINE_MAP = {2: STORE, 4: LOAD, 6: STORE, 9: STORE}


def blamed(parting, port_lines):
    mismatch = Mismatch("", "CPU", "out", (1,), 1, 1, (0,), "1", "2", "0", parting=parting)
    finding = CpuAnswer("failed", "", STORE, mismatch=mismatch, port_lines=frozenset(port_lines))
    return place_blame(finding, FlowAnswer("differs"), RUST, "entry", LINE_MAP).rust_line


def test_a_load_that_is_left_out_names_its_loop():
    assert blamed(Parting(LOAD, 6, SKIPS_A_LOAD), {2, 4, 6}) == 3


def test_a_missing_store_is_named_where_it_belongs_in_the_entry():
    assert blamed(Parting(STORE, None, NO_STORE), {2, 4}) == 6
