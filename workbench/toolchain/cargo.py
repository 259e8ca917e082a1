"""Runs cargo, and reads its JSON messages."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.base import processes
from workbench.base.errors import ToolchainError
from workbench.base.jobs import Job

INSTALL_RUST = "Install Rust 1.89 or later with rustup, and put `~/.cargo/bin` on PATH."


@dataclass(frozen=True)
class Message:
    """A diagnostic from rustc. `file` is relative to the Cargo workspace."""

    level: str
    text: str
    rendered: str
    file: str | None
    line: int | None


@dataclass
class CargoOutcome:
    finished: processes.Finished
    messages: list[Message] = field(default_factory=list)
    executables: dict[str, Path] = field(default_factory=dict)

    @property
    def report(self) -> str:
        """The errors in full, then the end of what cargo itself said."""
        errors = [message.rendered for message in self.messages if message.level == "error"]
        return "".join(errors[:5]) + "\n".join(self.finished.stderr_text.splitlines()[-15:])


def find(tool: str = "cargo") -> str:
    program = shutil.which(tool)
    if program is None:
        raise ToolchainError(f"{tool} was not found.", INSTALL_RUST)
    return program


def run(
    arguments: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    job: Job,
    timeout: float | None = None,
    on_package: Callable[[str], None] | None = None,
) -> CargoOutcome:
    """`on_package` hears of each package as it is built or found fresh."""
    messages: list[Message] = []
    executables: dict[str, Path] = {}

    def read(line: str) -> None:
        try:
            record = json.loads(line)
        except ValueError:
            return
        if record["reason"] == "compiler-message":
            messages.append(read_message(record["message"]))
        elif record["reason"] == "compiler-artifact":
            if record["executable"] or record["target"]["kind"] == ["cdylib"]:
                executables[record["target"]["name"]] = Path(record["filenames"][0])
            if on_package:
                on_package(record["package_id"])

    command = [find(), *arguments, "--message-format=json", "--color=never"]
    finished = processes.run(command, job=job, cwd=folder, env=environment, timeout=timeout, on_stdout=read)
    return CargoOutcome(finished, messages, executables)


def read_message(record: dict[str, Any]) -> Message:
    span = next((span for span in record["spans"] if span["is_primary"]), None)
    label = span and span["label"]
    # What a library's macro wrote is shown at its call.
    while span and span["expansion"] and Path(span["file_name"]).is_absolute():
        span = span["expansion"]["span"]
    code = record["code"] and record["code"]["code"]
    text = f"{record['message']}: {label}" if label and record["level"] == "error" else record["message"]
    return Message(
        level="error" if record["level"].startswith("error") else record["level"],
        text=f"[{code}] {text}" if code and code.startswith("E") else text,
        rendered=record["rendered"] or "",
        file=span["file_name"] if span else None,
        line=span["line_start"] if span else None,
    )
