"""Where the person was, unsaved edit included, so that the next start resumes there."""

import copy
import json
import threading
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self, TypeVar

from workbench.workspace.files import dump_versioned, parse_versioned, read_text, write_text


@dataclass
class OpenEdit:
    """An edit in progress. `base` is the text that it began from, or was last saved as."""

    kernel: str = ""
    part: str = ""
    base: str = ""
    text: str = ""
    line: int = 1


@dataclass
class Bookmark:
    """All that a restart restores."""

    kernel: str = ""
    step: str = ""
    pane: str = "queue"
    python_line: int = 0
    rust_line: int = 0
    filter: str = "all"
    search: str = ""
    zoom: int = 0
    dark: bool = True
    crate: str = ""
    edit: OpenEdit | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path) or ""
        # A damaged bookmark has nothing to give back, and must not keep the workbench shut.
        stored = parse_versioned(text, path) if _has_version(text) else {}
        bookmark = _filled(cls(), stored)
        bookmark.edit = _filled(OpenEdit(), stored["edit"]) if isinstance(stored.get("edit"), dict) else None
        return bookmark


class Bookmarker:
    """The bookmark's writer. Each thread writes the latest place, so none can put an older one back."""

    def __init__(self, path: Path, stored: Bookmark) -> None:
        self._path = path
        self._latest = self._written = copy.deepcopy(stored)
        self._writing = threading.Lock()

    def note(self, place: Bookmark) -> bool:
        """True if it differs from the last one noted."""
        if place == self._latest:
            return False
        self._latest = copy.deepcopy(place)
        return True

    def write(self) -> None:
        with self._writing:
            if (place := self._latest) is not self._written:
                write_text(self._path, dump_versioned(asdict(place)), durable=place.edit is not None)
                self._written = place


def _has_version(text: str) -> bool:
    try:
        return isinstance(json.loads(text)["version"], int)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


Filled = TypeVar("Filled", bound=Bookmark | OpenEdit)


def _filled(defaults: Filled, stored: dict[str, Any]) -> Filled:
    for each in fields(defaults):
        if type(stored.get(each.name)) is type(getattr(defaults, each.name)):
            setattr(defaults, each.name, stored.get(each.name))
    return defaults
