"""Takes the folders of this machine out of the source locations in bytecode."""

import posixpath
from dataclasses import replace

from workbench.model.sections import HEADER_BYTES, STRINGS, join_sections, join_table
from workbench.tileir.bytecode.cursor import Cursor
from workbench.tileir.bytecode.module import read_sections


def without_folders(bytecode: bytes) -> bytes:
    """The same program, in which each source file goes by its bare name."""
    sections = read_sections(bytecode)
    strings = _bare_names(Cursor(sections[STRINGS].data).table(4))
    sections[STRINGS] = replace(sections[STRINGS], data=join_table(strings))
    return join_sections(bytecode[:HEADER_BYTES], sections.values())


def _bare_names(strings: list[bytes]) -> list[bytes]:
    """A source file is in the table three times: as its path, its folder and its name."""
    known = set(strings)
    renamed: dict[bytes, bytes] = {}
    for path in strings:
        folder, name = posixpath.split(path)
        if folder and name and {folder, name} <= known:
            renamed |= {path: name, folder: b""}
    return [renamed.get(string, string) for string in strings]
