"""The tools that try the working copy out, and the one that asks the engineer."""

import json
from collections.abc import Mapping
from pathlib import PurePath

from pydantic import Field

from workbench.agents.desk import Desk
from workbench.agents.prompting import discretion
from workbench.agents.replies import Setback
from workbench.agents.report_excerpt import render_findings
from workbench.agents.task import Probe
from workbench.agents.tools.tool import Tool
from workbench.base.errors import Place
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.model.reports import Report
from workbench.source.call_records import call_from_json
from workbench.source.launch_records import launch_from_json
from workbench.verify.operators.wording import call_text
from workbench.verify.render import describe_witness
from workbench.verify.withholding import lists_contents

_ERRORS = 6
_RECORD_LENGTH = 3000


class Check(Tool):
    """Builds your working copy, and holds it against the Python on the given and on drawn inputs."""

    name = "check"

    @classmethod
    def is_offered(cls, desk: Desk) -> bool:
        return desk.checks is not None

    def run(self, desk: Desk) -> str:
        return findings(desk, desk.check())


class Witness(Check):
    """Gives the small launch or call on which your working copy and the Python differ."""

    name = "witness"

    def run(self, desk: Desk) -> str:
        record = _witness(desk)
        described = (
            call_text(call_from_json(dict(record))) if "operator" in record else describe_witness(record)
        )
        shown = {key: value for key, value in record.items() if key != "source"}
        return (
            described
            if _has_recorded_contents(desk)
            else f"{described}\n{json.dumps(shown)[:_RECORD_LENGTH]}"
        )


class Run(Tool):
    """Runs one launch of a kernel on the CPU, and gives one block's values at a line of the Python and
    at a line of your Rust. For a call of an operator, gives all that each side copies and launches."""

    name = "run"
    launch: int = Field(0, ge=-1)
    """The number of a given launch or call, or -1 for the witness."""
    python: str = ""
    """A line's number, or text that only that line has."""
    rust: str = ""
    """The same, for the Rust."""
    block: list[int] = Field([0], min_length=1, max_length=3)
    first_element: int = Field(0, ge=0)
    """Of each tile, 32 elements are shown."""

    model_config = Tool.model_config | {"coerce_numbers_to_str": True}

    @classmethod
    def is_offered(cls, desk: Desk) -> bool:
        return bool(desk.checks and desk.checks.run)

    def run(self, desk: Desk) -> str:
        if _has_recorded_contents(desk):
            raise Setback(
                "The launches list the contents of arrays, which stay on this machine. So do values."
            )
        if desk.subject.is_operator:
            return desk.run(Probe(self._example(desk)))
        if not (self.python or self.rust):
            raise Setback("Name a line in `python`, in `rust`, or in both.")
        x, y, z, *_ = *self.block, 0, 0
        python = _line(self.python, _python_lines(desk), "Python") if self.python else None
        rust_lines = {Place("", number): line for number, line in enumerate(desk.rust.split("\n"), 1)}
        rust = _line(self.rust, rust_lines, "Rust").line if self.rust else None
        return desk.run(Probe(self._example(desk), python, rust, (x, y, z), self.first_element))

    def _example(self, desk: Desk) -> Launch | Call:
        if self.launch < 0:
            record = _witness(desk)
            return call_from_json(dict(record)) if "operator" in record else launch_from_json(record)
        given: list[Launch | Call] = [*desk.subject.launches, *desk.subject.calls]
        if self.launch >= len(given):
            raise Setback(f"There are {len(given)}, numbered from 0.")
        return given[self.launch]


class Time(Tool):
    """Checks your working copy, and times it and the Python on the GPU."""

    name = "time"

    @classmethod
    def is_offered(cls, desk: Desk) -> bool:
        return bool(desk.checks and desk.checks.time)

    def run(self, desk: Desk) -> str:
        report = desk.time()
        if report.verdict == "passed" and not report.timing:
            raise Setback("It passes, but nothing was timed, since no GPU ran it.")
        return findings(desk, report)


class Ask(Tool):
    """Asks the engineer, and waits for the answer. It is for a choice that only they can make."""

    name = "ask"
    question: str = Field(min_length=1, max_length=2000)

    @classmethod
    def is_offered(cls, desk: Desk) -> bool:
        return desk.job.steering.is_attended

    def run(self, desk: Desk) -> str:
        return f"The engineer answers: {desk.job.steering.ask(self.question, desk.job.raise_if_cancelled)}"


def findings(desk: Desk, report: Report) -> str:
    subject = desk.subject
    text = render_findings(report, desk.rust, subject.facts.files, _ERRORS, subject.is_operator)
    form = "\nThe port is safe." if report.safe else "\nThe port has unsafe code."
    return discretion(subject)(text) + form * (report.verdict == "passed")


def _has_recorded_contents(desk: Desk) -> bool:
    return lists_contents(desk.subject.launches, desk.subject.calls)


def _witness(desk: Desk) -> Mapping[str, object]:
    report = desk.check()
    if not report.witness:
        raise Setback(f"There is no witness. The verdict is {report.verdict}.")
    return report.witness


def _python_lines(desk: Desk) -> dict[Place, str]:
    return {
        Place(function.file, number): line
        for function in desk.subject.facts.functions.values()
        for number, line in enumerate(function.source.split("\n"), function.first_line)
    }


def _line(asked: str, lines: Mapping[Place, str], side: str) -> Place:
    asked = asked.strip()
    found = [
        at for at, line in lines.items() if (str(at.line) == asked if asked.isdigit() else asked in line)
    ]
    if len(found) != 1:
        listed = "".join(f"\n{PurePath(at.file).name} {at.line}: {lines[at].strip()}" for at in found[:8])
        raise Setback(f"{len(found)} lines of the {side} match `{asked}`, and one must.{listed}")
    return found[0]
