"""Reports as text that can be kept in a workspace."""

import json
from functools import cache

from pydantic import TypeAdapter, ValidationError

from workbench.errors import BadInput, Place
from workbench.verify.report import CHECKS, Report

VERSION = 1


@cache
def _adapter() -> TypeAdapter[Report]:
    return TypeAdapter(Report)


def dump_report(report: Report) -> str:
    stored = {"version": VERSION, "report": _adapter().dump_python(report, mode="json")}
    return json.dumps(stored, indent=1) + "\n"


def load_report(text: str, place: Place | None = None) -> Report:
    damaged = BadInput("the stored verdict is damaged", "Run `tileport check` to make a new one.", place)
    try:
        stored = json.loads(text)
        if stored["version"] > VERSION:
            raise BadInput(
                f"the stored verdict has format {stored['version']}, and this tileport reads up to {VERSION}",
                "Upgrade tileport.",
                place,
            )
        report = _adapter().validate_python(stored["report"])
    except (ValueError, KeyError, TypeError, RecursionError, ValidationError):
        raise damaged from None
    if not set(CHECKS) <= set(report.checks):
        raise damaged
    return report
