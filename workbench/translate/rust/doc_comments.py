"""Turns a docstring into a doc comment, of which rustdoc runs nothing as a test."""

import re
from collections.abc import Sequence
from itertools import groupby

from workbench.translate.rust import names

# Markdown takes a fence for code, and also text that is indented, even inside a list.
_MAY_BE_CODE = re.compile(r"^\s|\s{4}|```|~~~")
_LIST_ITEM = re.compile(r"([-+*]|\d+[.)])\s|>")


def doc_comment(docstring: Sequence[str]) -> list[str]:
    """Paragraphs that are laid out by hand become blocks of plain text."""
    lines = [names.comment_text(line) for line in docstring]
    paragraphs = [list(paragraph) for has_text, paragraph in groupby(lines, bool) if has_text]
    fence = "`" * max([3, *(len(run) + 1 for line in lines for run in re.findall("`+", line))])
    blocks = []
    for is_laid_out, run in groupby(paragraphs, _is_laid_out):
        text = "\n\n".join("\n".join(paragraph) for paragraph in run)
        blocks.append(f"{fence}text\n{text}\n{fence}" if is_laid_out else text)
    return [f"/// {line}".rstrip() for line in "\n\n".join(blocks).splitlines()]


def _is_laid_out(paragraph: Sequence[str]) -> bool:
    """Clippy refuses a list whose item runs on without an indent."""
    is_item = [bool(_LIST_ITEM.match(line)) for line in paragraph]
    return any(map(_MAY_BE_CODE.search, paragraph)) or is_item != sorted(is_item)
