"""The comments of the Python, by the statement that they stand above or beside."""

import functools
import io
import tokenize
from collections.abc import Mapping

from workbench.base.errors import Place
from workbench.base.text import without_bom
from workbench.translate.rust.names import comment_text

_FOR_TOOLS = ("noqa", "type:", "pylint:", "fmt:", "pragma:")


@functools.lru_cache(16)
def _scanned(source: str) -> tuple[list[str], dict[int, str]]:
    text = without_bom(source)
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return text.split("\n"), {each.start[0]: each.string for each in tokens if each.type == tokenize.COMMENT}


def lines_before(files: Mapping[str, str], place: Place) -> list[str]:
    """As Rust, after an empty line if the Python has one there."""
    lines, comments = _scanned(files[place.file])
    first = place.line
    while first > 1 and first - 1 in comments and lines[first - 2].lstrip().startswith("#"):
        first -= 1
    texts = (
        comments[line].lstrip("#").removeprefix(" ")
        for line in range(first, place.line + 1)
        if line in comments
    )
    kept = [f"// {comment_text(text)}".rstrip() for text in texts if not text.startswith(_FOR_TOOLS)]
    return [*[""] * (first > 1 and not lines[first - 2].strip()), *kept]


def documentation(docstring: str) -> list[str]:
    """Its first paragraph. What is indented further down would become a doctest."""
    paragraph = docstring.strip().partition("\n\n")[0].replace("```", "`")
    return [f"/// {comment_text(line.strip())}" for line in paragraph.splitlines()]
