"""The Rust sources that come with tileport."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from workbench.base.content_store import digest
from workbench.base.files import write_if_changed

FOLDER = Path(__file__).with_name("rust")
_LOWERER_SETTINGS = "# The lowerer and its allocator"


@dataclass(frozen=True)
class Sources:
    """All files as they were at one moment, by their paths under the folder."""

    files: Mapping[str, bytes]

    @classmethod
    def read(cls) -> "Sources":
        paths = sorted(path for path in FOLDER.rglob("*") if path.suffix in (".rs", ".toml", ".lock"))
        return cls({path.relative_to(FOLDER).as_posix(): path.read_bytes() for path in paths})

    @functools.cached_property
    def hash(self) -> str:
        return digest(*(part for item in self.files.items() for part in item))[:16]

    def text(self, name: str) -> str:
        return self.files[name].decode()

    def crate(self, crate: str) -> dict[str, bytes]:
        return {name: data for name, data in self.files.items() if name.startswith(f"{crate}/")}

    def copy_crate(self, crate: str, parent: Path) -> None:
        """Makes `parent / crate` hold that crate's sources and no others."""
        wanted = {parent / name: data for name, data in self.crate(crate).items()}
        for path, data in wanted.items():
            write_if_changed(path, data)
        for path in (parent / crate).rglob("*.rs"):
            if path not in wanted:
                path.unlink()

    def workspace_manifest(self, members: list[str]) -> str:
        """The shipped root manifest with other members. Equal profiles let all builds share dependencies."""
        # cargo warns of a setting for a crate that is absent.
        lines = self.text("Cargo.toml").partition(_LOWERER_SETTINGS)[0].splitlines(keepends=True)
        listed = ", ".join(f'"{member}"' for member in members)
        lines = [f"members = [{listed}]\n" if line.startswith("members") else line for line in lines]
        # Tests make their data and time the launcher. The checks' own workspace need not wait for this.
        return "".join([*lines, "tileport_harness.opt-level = 2\n", "tileport_support.opt-level = 2\n"])
