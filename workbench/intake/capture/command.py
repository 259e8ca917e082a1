"""Runs a command unchanged, and adds the launches that it makes to a launch file."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, Place
from workbench.base.files import locked_folder
from workbench.intake.capture import without_gpu
from workbench.intake.capture.progress import read_progress, showing_progress
from workbench.model.launches import Launch, without_contents
from workbench.runner.user_python.journal import FOLDER_VARIABLE
from workbench.runner.user_python.origins import is_installed
from workbench.source.hooks import run_hooked
from workbench.source.launch_files import MAX_FILE_BYTES, append_launches, format_launches, scan_launches
from workbench.source.launch_records import launch_from_json
from workbench.source.module_paths import module_of_file


@dataclass
class Captured:
    """A capture's outcome: the command's `status` as a shell gives it, and how many launches were `added`.

    `interpreted` counts the launches that were carried out on the CPU, repeats included.
    """

    status: int
    added: int = 0
    interpreted: int = 0
    launches: list[Launch] = field(default_factory=list)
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
    entries = _one_of_each_kind(told["launch"])
    captured.warnings += without_gpu.unreal_warnings(each["name"] for each in entries if not each["is_real"])
    for entry in entries:
        try:
            captured.launches.append(_launch(entry, output))
        except BadInput as error:
            captured.warnings.append(f"A launch of {entry['name']} was left out: {error.cause}")
    if captured.launches:
        try:
            with locked_folder(output.resolve().parent):
                _add_new_launches(captured, output)
        except (BadInput, OSError) as error:
            raise _kept_elsewhere(captured.launches, output, error) from error
    else:
        advice = _advice(captured.status, bool(told["hooked"]))
        captured.warnings.append(f"No launch was recorded, so {output} was not written. {advice}")
    return captured


def _one_of_each_kind(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first with real contents, or else the first."""
    best: dict[tuple[str, str, str], dict[str, Any]] = {}
    for entry in entries:
        kind = entry["file"], entry["name"], entry["kind"]
        if kind not in best or entry["is_real"] > best[kind]["is_real"]:
            best[kind] = entry
    return list(best.values())


def _advice(status: int, is_hooked: bool) -> str:
    if status:
        return f"The command failed with status {status}; see its own messages."
    if is_hooked:
        return "The command imported cuda.tile, but made no launch that a record can hold."
    return "The command must call ct.launch from a Python that heeds PYTHONPATH: without -I, -E or -S."


def _add_new_launches(captured: Captured, output: Path) -> None:
    # Read only now, since a person or another capture may have added to it while the command ran.
    earlier, faults = scan_launches(output) if output.exists() else ([], [])
    known = set(map(_kind, earlier))
    if new := [launch for launch in captured.launches if _kind(launch) not in known]:
        append_launches(output, sorted(new, key=lambda launch: launch.kernel))
    captured.added = len(new)
    captured.warnings += [f"{fault.place}: {fault.cause} It stays in the file." for fault in faults]
    if output.stat().st_size > MAX_FILE_BYTES:
        captured.warnings.append(f"{output} is too large to be read whole; split it with `split -l`.")


def _kind(launch: Launch) -> tuple[str, bool]:
    """Repeats differ only in their contents. A launch that gives none is no match for one that does."""
    bare = without_contents(launch)
    return format_launches([bare]), bare == launch


def _kept_elsewhere(launches: Sequence[Launch], output: Path, error: BadInput | OSError) -> BadInput:
    """The command may have run for hours."""
    with tempfile.NamedTemporaryFile(prefix="tileport-", suffix=".jsonl", delete=False) as spare:
        spare.write(format_launches(launches).encode())
    cause = error.cause if isinstance(error, BadInput) else f"Cannot write the launch file: {error.strerror}."
    return BadInput(cause, f"The new launches are in {spare.name}; add its lines to it.", Place(str(output)))


def _refuse_unfit_output(output: Path) -> None:
    """Before the command runs, since that may take hours."""
    place = Place(str(output))
    if output.is_dir() or not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise BadInput("No file can be written here.", "Give -o a file in a folder that exists.", place)
    launches, faults = scan_launches(output) if output.is_file() else ([], [])
    if output.exists() and (not output.is_file() or (faults and not launches)):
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


def _launch(entry: dict[str, Any], output: Path) -> Launch:
    module, file = entry["module"], Path(entry["file"])
    record = dict(entry["record"])
    # `__main__`, and names that a test runner made up, would not import.
    parts = tuple(module.split("."))
    if parts != tuple(part for part in file.with_suffix("").parts if part != "__init__")[-len(parts) :]:
        module = module_of_file(file).name
    if not is_installed(str(file)):
        record["source"] = os.path.relpath(file.resolve(), output.absolute().parent.resolve())
    return launch_from_json({"kernel": f"{module}:{entry['name']}", **record})
