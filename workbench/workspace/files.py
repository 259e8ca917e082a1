"""Reading and writing a workspace's files: a write happens whole or not at all, and keeps every byte."""

import errno
import hashlib
import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, Place, TileportError
from workbench.base.files import write_atomically
from workbench.base.text import without_bom
from workbench.workspace.layout import HISTORY

FORMAT_VERSION = 1


class StorageError(TileportError):
    """A read or a write that the disk refused."""


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def digest(text: str | None) -> str:
    return "" if text is None else hashlib.sha256(encode(text)).hexdigest()


def read_text(path: Path) -> str | None:
    try:
        return decode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        cause = f"Cannot read it: {error.strerror}."
        raise StorageError(cause, "Check that it is a file that you may read.", Place(str(path))) from error


def write_text(
    path: Path, text: str | None, *, durable: bool = True, before_replacing: Callable[[], None] = lambda: None
) -> None:
    """None removes the file. The options are those of `write_atomically`."""
    try:
        if text is None:
            before_replacing()
            path.unlink(missing_ok=True)
        else:
            write_atomically(
                path, encode(text), in_place=True, durable=durable, before_replacing=before_replacing
            )
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path, error: OSError) -> StorageError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "Free some space" if full else "Check the folder's permissions"
    return StorageError(
        f"Cannot write it: {error.strerror}.",
        f"{remedy} and try again; what was there is unchanged.",
        Place(str(path)),
    )


def dump_versioned(fields: dict[str, Any]) -> str:
    return json.dumps({"version": FORMAT_VERSION, **fields}, indent=1) + "\n"


def parse_versioned(text: str, path: Path) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(without_bom(text))
        newer = fields["version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise damaged(path) from None
    if newer:
        raise BadInput(
            f"A newer tileport wrote this in format {fields['version']}; this one reads {FORMAT_VERSION}.",
            "Upgrade tileport, or choose another folder with --out.",
            Place(str(path)),
        )
    return fields


def damaged(path: Path) -> BadInput:
    return BadInput("This file is damaged.", how_to_restore(path), Place(str(path)))


def how_to_restore(path: Path) -> str:
    for root in path.parents:
        if (history := root / HISTORY).is_dir():
            show = shlex.join(["git", "--git-dir", str(history), "show", f"main:{path.relative_to(root)}"])
            return f"This restores it from the history: {show} > {shlex.quote(str(path))}"
    return "Restore it from a copy."
