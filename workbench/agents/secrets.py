"""Keeps keys out of whatever is sent, shown or stored."""

import os
import re
from typing import Any

MASK = "[hidden]"

_SECRET_NAME = re.compile(r"(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD)(_|$)")
_ADDRESS_PASSWORD = re.compile(r"(?<=://)[^/\s@]+(?=@)")
# Shorter values are placeholders such as "none", and masking them would garble ordinary text.
_SHORTEST_KEY = 12


def redact(text: str) -> str:
    """Masks the value of each secret-looking environment variable, and passwords in addresses."""
    for key in _keys():
        text = text.replace(key, MASK)
    return _ADDRESS_PASSWORD.sub(MASK, text)


def redact_within(value: Any) -> Any:
    """In each text of a JSON value."""
    if isinstance(value, dict):
        return {key: redact_within(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(redact_within, value))
    return redact(value) if isinstance(value, str) else value


class StreamRedactor:
    """A filter for text that arrives in pieces. It holds back what could be the start of a key."""

    def __init__(self) -> None:
        self._starts = {key[:length] for key in _keys() for length in range(1, len(key))}
        self._held = ""

    def feed(self, piece: str) -> str:
        text = redact(self._held + piece)
        cut = next((at for at in range(len(text)) if text[at:] in self._starts), len(text))
        self._held = text[cut:]
        return text[:cut]

    def finish(self) -> str:
        return self._held


def _keys() -> list[str]:
    values = {value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name.upper())}
    return sorted((value for value in values if len(value) >= _SHORTEST_KEY), key=len, reverse=True)
