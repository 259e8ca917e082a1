"""Keeps what a check has shown to be wrong, so that a later check which sees less cannot undo that."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.model.reports import Report
from workbench.workspace.history import RULES
from workbench.workspace.launch_lists import (
    Example,
    appended,
    example_from_json,
    example_key,
    stored_examples,
    with_witness,
)
from workbench.workspace.records import KnownFailure
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import KernelStore

_CHECKS_OF_NUMBERS = ("cpu", "gpu", "launcher")


def keep_failure(
    store: KernelStore, status: KernelStatus, stand_ins: Sequence[Example] | None, report: Report
) -> str:
    """Adds failing stand-ins and a new witness to the launches or calls, and returns what to say."""
    own = stored_examples(status.snapshot)
    launches = own if stand_ins is None else stand_ins
    check = next((check for check in _CHECKS_OF_NUMBERS if report.checks[check] == "failed"), None)
    is_only_derived = all(each.verdict != "failed" for each in report.launches)
    witness = (
        example_from_json(report.witness) if report.witness and is_only_derived and check == "cpu" else None
    )
    failing = [each.index for each in (*report.launches, *report.derived) if each.verdict == "failed"]
    kept = [launches[index] for index in dict.fromkeys(failing)] if report.checks["cargo"] == "passed" else []
    known = status.known_failure
    if known and _overturns(report, launches, known):
        known = None
    # The CPU meets a stored launch again, but a later check may have no GPU.
    if kept and check and check != "cpu":
        message = status.without_paths(report.message)
        keys = tuple(sorted({*_keys(kept), *(known.launches if known else ())}))
        known = KnownFailure(status.code_basis, check, message, keys, _keys(launches))
    # Real launches replace a guess, so one that fails is kept as a launch in its own right.
    lasting = _keys([each for each in own if not each.guessed or stand_ins is None])
    new = {
        example_key(each): replace(each, guessed=False) for each in kept if example_key(each) not in lasting
    }
    witness = None if witness is None or example_key(witness) in (*_keys(own), *new) else witness
    if new or witness or known != status.known_failure:
        with store.changing() as now:
            text = appended(now.launches, new.values()) if new else now.launches
            record = replace(now.record, failure=known)
            if witness:
                text, line = with_witness(text, witness)
                record = replace(record, witnesses=(*record.witnesses, line))
            subject = (
                f"Keep a failing {store.layout.example}"
                if new or witness or known
                else "Drop a failure that a repeat has overturned"
            )
            store.save(now, {"launches": text} if new or witness else {}, subject, RULES, record=record)
    if kept and stand_ins is not None:
        store.forget_finding()
    elif not witness:
        return ""
    path = store.layout.relative("launches")
    return f"What failed is kept in {path}, and counts in every check until its line is deleted there."


def _overturns(report: Report, launches: Sequence[Example], known: KnownFailure) -> bool:
    if report.verdict != "passed" or report.quick or report.checks[known.check] != "passed":
        return False
    given = _keys(launches)
    return given == known.among if known.check == "cpu" else set(known.launches) <= set(given)


def _keys(launches: Sequence[Example]) -> tuple[str, ...]:
    return tuple(sorted(map(example_key, launches)))
