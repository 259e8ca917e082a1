"""Text as editors save it: the one place that knows about byte order marks."""

import json

BOM = "\ufeff"


def without_bom(text: str) -> str:
    return text.removeprefix(BOM)


def saved_like(other: str, text: str) -> str:
    """`text` with the line ends and byte order mark of `other`: an editor's habits are no change."""
    if (ends := other.count("\n")) and (crlf := other.count("\r\n")) in (0, ends):
        text = text.replace("\r\n", "\n").replace("\n", "\r\n" if crlf else "\n")
    return BOM * other.startswith(BOM) + without_bom(text)


def sendable(text: str) -> str:
    """With a `?` for each byte of a file that is not UTF-8."""
    return text.encode(errors="replace").decode()


def json_encoding(data: bytes) -> str:
    """The codec of a JSON file. It neither drops nor adds a mark, so it also suits text that is appended."""
    codec = json.detect_encoding(data).removesuffix("-sig")
    return f"{codec}-{'le' if data[0] == 0xFF else 'be'}" if codec in ("utf-16", "utf-32") else codec
