"""Where things are in a workspace."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Editable = Literal["rust", "plan", "launches"]
Part = Literal["record", "launches", "plan", "rust", "draft", "conversation", "proposal"]

PRIVATE = ".tileport"
HISTORY = f"{PRIVATE}/history"
LOCAL_PATHS = f"{PRIVATE}/paths.json"
INSTRUCTIONS = "instructions.md"
EDITED_FOLDERS = ("kernels", "plans", "launches")

# In the order in which they are written.
_PATHS: Mapping[Part, str] = {
    "record": PRIVATE + "/kernels/{}/record.json",
    "launches": "launches/{}.jsonl",
    "plan": "plans/{}.toml",
    "rust": "kernels/{}/src/lib.rs",
    "draft": PRIVATE + "/kernels/{}/draft.json",
    "conversation": PRIVATE + "/kernels/{}/conversation.json",
    "proposal": PRIVATE + "/kernels/{}/proposal.json",
}
PARTS = tuple(_PATHS)  # the files that the history keeps


@dataclass(frozen=True)
class KernelLayout:
    root: Path
    name: str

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
    def generated(self) -> tuple[Path, ...]:
        """The files that a check makes again."""
        in_crate = ("Cargo.toml", "tests/cases.json", "tests/launcher.rs")
        return (*(self.crate / name for name in in_crate), self.finding, self.speeds, self.log)

    @property
    def reproducers(self) -> Path:
        return self.root / "reproducers" / self.name
