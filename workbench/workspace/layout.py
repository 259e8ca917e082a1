"""Where things are in a workspace."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

Editable = Literal["rust", "plan", "launches"]
Part = Literal["record", "launches", "plan", "rust", "draft", "conversation", "proposal", "steps"]

MANIFEST = "tileport.json"
PRIVATE = ".tileport"
HISTORY = f"{PRIVATE}/history"
LOCAL_PATHS = f"{PRIVATE}/paths.json"
INSTRUCTIONS = "instructions.md"
STEP = "step:"  # with the key of a plan's step, it names that step as something to edit
EDITED_FOLDERS = ("kernels", "plans", "launches")
EDITABLE: tuple[Editable, ...] = ("rust", "plan", "launches")

# In the order in which they are written.
_PATHS: Mapping[Part, str] = {
    "record": PRIVATE + "/kernels/{}/record.json",
    "launches": "launches/{}.jsonl",
    "plan": "plans/{}.toml",
    "rust": "kernels/{}/src/lib.rs",
    "draft": PRIVATE + "/kernels/{}/draft.json",
    "conversation": PRIVATE + "/kernels/{}/conversation.json",
    "proposal": PRIVATE + "/kernels/{}/proposal.json",
    "steps": PRIVATE + "/kernels/{}/steps.json",
}
_OPERATOR_PATHS: Mapping[Part, str] = {
    **{part: path.replace("/kernels/", "/operators/") for part, path in _PATHS.items()},
    "launches": "calls/{}.jsonl",
    "plan": "plans/operators/{}.toml",
    "rust": "operators/{}.rs",
}
PARTS = tuple(_PATHS)  # the files that the history keeps


@dataclass(frozen=True)
class KernelLayout:
    """The files of one kernel, and the words for it and for what it is checked on."""

    root: Path
    name: str

    noun: ClassVar[str] = "kernel"
    example: ClassVar[str] = "launch"
    examples: ClassVar[str] = "launches"

    def label(self, part: str) -> str:
        return {"rust": "Rust", "launches": self.examples}.get(part, part.partition(":")[0])

    def relative(self, part: Part) -> str:
        return _PATHS[part].format(self.name)

    def path(self, part: Part) -> Path:
        return self.root / self.relative(part)

    @property
    def crate(self) -> Path:
        return self.root / "kernels" / self.name

    @property
    def finding(self) -> Path:
        return self.root / PRIVATE / "cache" / self.name / "finding.json"

    @property
    def speeds(self) -> Path:
        return self.finding.with_name("speeds.json")

    @property
    def log(self) -> Path:
        return self.finding.with_name("output.log")

    @property
    def journals(self) -> tuple[Path, ...]:
        """The task in hand and what was sent for it: of tileport's own model, then of an outside agent."""
        folder = self.root / PRIVATE / "tasks" / f"{self.noun}s" / self.name
        return tuple(folder / f"{who}{end}" for who in ("model", "outside") for end in (".json", "-sent.txt"))

    @property
    def generated(self) -> tuple[Path, ...]:
        """The files that a check makes again."""
        in_crate = ("Cargo.toml", "tests/cases.json", "tests/launcher.rs")
        return (*(self.crate / name for name in in_crate), self.finding, self.speeds, self.log)

    @property
    def reproducers(self) -> Path:
        return self.root / "reproducers" / self.name


class OperatorLayout(KernelLayout):
    """An operator's files. The part `launches` holds its calls."""

    noun, example, examples = "operator", "call", "calls"

    def relative(self, part: Part) -> str:
        return _OPERATOR_PATHS[part].format(self.name)

    @property
    def finding(self) -> Path:
        return self.root / PRIVATE / "cache" / "operators" / self.name / "finding.json"

    @property
    def generated(self) -> tuple[Path, ...]:
        return self.finding, self.speeds, self.log
