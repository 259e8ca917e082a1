"""Runs a command unchanged, and adds its launches and its calls of operators to a launch file."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, Place
from workbench.base.files import locked_folder
from workbench.intake.capture import without_gpu
from workbench.intake.capture.progress import read_progress, showing_progress
from workbench.intake.capture.records import call_in, kind_of, launch_in, one_of_each_kind
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.runner.hooks import run_hooked
from workbench.runner.user_python.journal import FOLDER_VARIABLE
from workbench.source.launch_files import (
    MAX_FILE_BYTES,
    append_launches,
    format_calls,
    format_launches,
    scan_records,
)


@dataclass
class Captured:
    """A capture's outcome: the command's `status` as a shell gives it, and how many records were `added`.

    `interpreted` counts the launches that were carried out on the CPU, repeats included.
    """

    status: int
    added: int = 0
    interpreted: int = 0
    launches: list[Launch] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def capture(
    command: Sequence[str],
    output: Path,
    device: str = "auto",
    arch: str | None = None,
    effort: float = 1,
    say: Callable[[str], None] = lambda line: None,
) -> Captured:
    """The command shares our terminal. However it ends, what it launched is added to `output`."""
    _refuse_unfit_output(output)
    on_cpu, why = without_gpu.choose_device(device, arch, effort)
    with tempfile.TemporaryDirectory(prefix="tileport-capture-", ignore_cleanup_errors=True) as name:
        folder, hook, variables = Path(name), "recorder", {FOLDER_VARIABLE: name}
        if on_cpu:
            say(f"{why}Launches run on the CPU, and the program is told of one {on_cpu.arch} GPU.")
            hook, variables = "without_gpu.tile", variables | without_gpu.prepare(on_cpu, folder)
        with showing_progress(folder, say):
            captured = Captured(run_hooked(command, hook, variables))
        captured.interpreted, told = read_progress(folder)[0], _read_journals(folder)
    captured.warnings += [
        *dict.fromkeys(told["warning"]),
        *without_gpu.search_warnings(told["search"]),
        *without_gpu.hazard_warnings(told["hazard"]),
        *without_gpu.skip_warnings(told["skipped"]),
    ]
    entries = one_of_each_kind(told["launch"])
    captured.warnings += without_gpu.unreal_warnings(each["name"] for each in entries if not each["is_real"])
    for entry in entries:
        try:
            captured.launches.append(launch_in(entry, output))
        except BadInput as error:
            captured.warnings.append(f"A launch of {entry['name']} was left out: {error.cause}")
    for entry in one_of_each_kind(told["call"]):
        try:
            captured.calls.append(call_in(entry, output))
        except BadInput as error:
            captured.warnings.append(f"A call of {entry['name']} was left out: {error.cause}")
    if captured.launches:
        try:
            with locked_folder(output.resolve().parent):
                _add_new_launches(captured, output)
        except (BadInput, OSError) as error:
            raise _kept_elsewhere(captured, output, error) from error
    else:
        advice = _advice(captured.status, bool(told["hooked"]))
        captured.warnings.append(f"No launch was recorded, so {output} was not written. {advice}")
    return captured


def _advice(status: int, is_hooked: bool) -> str:
    if status:
        return f"The command failed with status {status}; see its own messages."
    if is_hooked:
        return "The command imported cuda.tile, but made no launch that a record can hold."
    return "The command must call ct.launch from a Python that heeds PYTHONPATH: without -I, -E or -S."


def _add_new_launches(captured: Captured, output: Path) -> None:
    # Read only now, since a person or another capture may have added to it while the command ran.
    launches, calls, faults = scan_records(output) if output.exists() else ([], [], [])
    known = {*map(kind_of, launches), *map(kind_of, calls)}
    launches = sorted(
        (each for each in captured.launches if kind_of(each) not in known), key=attrgetter("kernel")
    )
    calls = sorted(
        (each for each in captured.calls if kind_of(each) not in known), key=attrgetter("operator")
    )
    captured.added = len(launches) + len(calls)
    if captured.added:
        append_launches(output, launches, calls)
    captured.warnings += [f"{fault.place}: {fault.cause} It stays in the file." for fault in faults]
    if output.stat().st_size > MAX_FILE_BYTES:
        captured.warnings.append(f"{output} is too large to be read whole; split it with `split -l`.")


def _kept_elsewhere(captured: Captured, output: Path, error: BadInput | OSError) -> BadInput:
    """The command may have run for hours."""
    with tempfile.NamedTemporaryFile(prefix="tileport-", suffix=".jsonl", delete=False) as spare:
        spare.write((format_launches(captured.launches) + format_calls(captured.calls)).encode())
    cause = error.cause if isinstance(error, BadInput) else f"Cannot write the launch file: {error.strerror}."
    return BadInput(cause, f"The new launches are in {spare.name}; add its lines to it.", Place(str(output)))


def _refuse_unfit_output(output: Path) -> None:
    """Before the command runs, since that may take hours."""
    place = Place(str(output))
    if output.is_dir() or not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise BadInput("No file can be written here.", "Give -o a file in a folder that exists.", place)
    launches, calls, faults = scan_records(output) if output.is_file() else ([], [], [])
    if output.exists() and (not output.is_file() or (faults and not launches and not calls)):
        raise BadInput("This file exists and holds no launches.", "Give -o another name.", place)


def _read_journals(folder: Path) -> dict[str, list[Any]]:
    """What the processes have told, by topic."""
    told = defaultdict(list)
    for file in sorted(folder.glob("*.jsonl"), key=lambda file: int(file.stem)):
        with file.open() as lines:
            # A process that was killed may have left half a line.
            for topic, content in (json.loads(line) for line in lines if line.endswith("\n")):
                told[topic].append(content)
    return told
