"""Tells the user's own files from installed ones."""

import hashlib
import os
import sysconfig
from pathlib import Path

# The package that a file's relative imports start from if its folder is none.
AROUND = "_tileport_around"
# The file name of code that we write at run time.
GENERATED = "<tileport>"

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_OUR_FOLDER = str(Path(__file__).parent) + os.sep


def is_installed(file: str) -> bool:
    return not _INSTALL_FOLDERS.isdisjoint(Path(file).parts)


def is_standard_library(file: str) -> bool:
    return file.startswith((_STANDARD_LIBRARY, "<frozen")) and not is_installed(file)


def is_library(file: str) -> bool:
    return is_installed(file) or is_standard_library(file) or file.startswith(_OUR_FOLDER)


def stamp(path: str) -> str:
    """Changes when the file's content does."""
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return "missing"
