"""The process that runs the interpreter and the prover: it answers each case that it is sent."""

import gc
import mmap
import traceback
from pathlib import Path, PurePath

from workbench.base.workers import Parent
from workbench.model.reports import IrDifference
from workbench.verify.cpu.comparison import check_case
from workbench.verify.cpu.first_difference import rust_line
from workbench.verify.cpu_cases import Case, CpuAnswer, FlowAnswer, FlowCase
from workbench.verify.proof.questions import ProofAnswer, ProofCase
from workbench.verify.proof.results import NotProved

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_BYTES_BETWEEN_COLLECTIONS = 48 << 20


def main() -> None:
    # Programs are many small objects that stay, and the collector would go through them again and again.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    least = _resident_bytes()
    parent = Parent()
    for case in parent:
        parent.tell(_answer(case))
        # A launch's data lies in a cycle of few objects, which no threshold would notice.
        if _resident_bytes() > least + _BYTES_BETWEEN_COLLECTIONS:
            gc.collect()
            least = _resident_bytes()
        least = min(least, _resident_bytes())


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def _answer(case: Case | FlowCase | ProofCase) -> CpuAnswer | FlowAnswer | ProofAnswer:
    """A fault of our own, or a lack of memory, says nothing about the port."""
    try:
        if isinstance(case, Case):
            return check_case(case)
        return _compare_flow(case) if isinstance(case, FlowCase) else _prove(case)
    except Exception as error:
        if isinstance(case, FlowCase):
            return FlowAnswer("unknown", repeatable=False)
        where = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({PurePath(where.filename).name}:{where.lineno})"
        if not isinstance(case, Case):
            return ProofAnswer(NotProved(f"the prover failed with {cause}"), repeatable=False)
        return CpuAnswer("unchecked", f"the interpreter failed with {cause}", repeatable=False)


def _prove(case: ProofCase) -> ProofAnswer:
    from workbench.verify.proof.answering import answer  # not needed for the first verdict after a save

    return answer(case)


def _compare_flow(case: FlowCase) -> FlowAnswer:
    from workbench.tileir.dataflow.compare import compare  # not needed for the first verdict after a save

    comparison = compare(case.original, case.port, case.launch.args)
    found = [
        IrDifference(each.message, each.original, rust_line(each.port), each.kind)
        for each in comparison.differences
    ]
    return FlowAnswer(comparison.result, tuple(found))
