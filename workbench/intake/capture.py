"""Runs a command unchanged, and adds the launches that it makes to a launch file."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, Place
from workbench.base.files import locked_folder
from workbench.model.launches import Launch, without_contents
from workbench.runner.user_python.origins import is_installed
from workbench.source.hooks import run_hooked
from workbench.source.launch_files import MAX_FILE_BYTES, append_launches, format_launches, scan_launches
from workbench.source.launch_records import launch_from_json
from workbench.source.module_paths import module_of_file


@dataclass
class Captured:
    """A capture's outcome: the command's `status` as a shell gives it, and how many launches were `added`."""

    status: int
    added: int = 0
    launches: list[Launch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def capture(command: Sequence[str], output: Path) -> Captured:
    """The command shares our terminal. However it ends, what it launched is added to `output`."""
    _refuse_unfit_output(output)
    with tempfile.TemporaryDirectory(prefix="tileport-capture-", ignore_cleanup_errors=True) as folder:
        captured = Captured(run_hooked(command, "recorder", {"TILEPORT_CAPTURE_FOLDER": folder}))
        seen = set()
        for entry in _entries(Path(folder)):
            if warning := entry.get("warning"):
                captured.warnings.append(warning)
            elif (kind := (entry["file"], entry["name"], entry["kind"])) not in seen:
                seen.add(kind)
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
        captured.warnings.append(
            f"No launch was recorded, so {output} was not written. The command must call ct.launch "
            "from a Python that heeds PYTHONPATH: one started without -I, -E or -S."
        )
    return captured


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


def _entries(folder: Path) -> Iterator[dict[str, Any]]:
    for file in sorted(folder.iterdir(), key=lambda file: int(file.stem)):
        with file.open() as lines:
            # A process that was killed may have left half a line.
            yield from (json.loads(line) for line in lines if line.endswith("\n"))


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
