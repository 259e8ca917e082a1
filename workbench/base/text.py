"""Text as editors save it: the one place that knows about byte order marks."""

import json

BOM = "\ufeff"


def without_bom(text: str) -> str:
    return text.removeprefix(BOM)


def json_encoding(data: bytes) -> str:
    """The codec of a JSON file. It neither drops nor adds a mark, so it also suits text that is appended."""
    codec = json.detect_encoding(data).removesuffix("-sig")
    return f"{codec}-{'le' if data[0] == 0xFF else 'be'}" if codec in ("utf-16", "utf-32") else codec
