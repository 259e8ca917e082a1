"""Tells Escape and a letter from Alt with that letter, for which many terminals send the same two bytes."""

import re
from collections.abc import Iterable

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

ALT = "alt+"

_ESCAPE = "\x1b"
_BEGIN_SEQUENCES = "[O"
_PAIRS_ALONE = re.compile("(\x1b[^\x1b])+")
_KNOWN_PAIRS = "bf\t"  # a word back, a word on, and Shift+Tab


class EscapeFirstParser(XTermParser):
    """A pair that comes by itself is Alt. One that comes in two parts, or among other keys, was typed."""

    _is_alt = False

    def feed(self, data: str) -> Iterable[Message]:
        self._is_alt = bool(_PAIRS_ALONE.fullmatch(data))
        return super().feed(data)

    def _sequence_to_key_events(self, sequence: str, alt: bool = False) -> Iterable[events.Key]:
        key = sequence.removeprefix(_ESCAPE)
        is_two_bytes = key != sequence and len(key) == 1 and key not in _BEGIN_SEQUENCES
        is_pair = alt or (is_two_bytes and (key.isprintable() or key in "\r\t"))
        if not is_pair or (self._is_alt and key in _KNOWN_PAIRS):
            return super()._sequence_to_key_events(sequence)
        keys = super()._sequence_to_key_events(key)
        if self._is_alt:
            return [events.Key(ALT + each.key, None) for each in keys]  # with no character to type
        return [events.Key("escape", _ESCAPE), *keys]


def install() -> None:
    """Textual has no setting for its parser."""
    vars(linux_driver)["XTermParser"] = EscapeFirstParser
