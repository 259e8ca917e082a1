"""Keeps Escape a key of its own when a letter follows at once, as it does over a slow connection."""

from collections.abc import Iterable

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver

_ESCAPE = "\x1b"
_BEGIN_SEQUENCES = "[O"


class EscapeFirstParser(XTermParser):
    """Textual reads the two as Alt and the letter, which an editor then types. No key of ours has Alt."""

    def _sequence_to_key_events(self, sequence: str, alt: bool = False) -> Iterable[events.Key]:
        key = sequence.removeprefix(_ESCAPE)
        is_pair = key != sequence and len(key) == 1 and key not in _BEGIN_SEQUENCES
        if alt or (is_pair and (key.isprintable() or key in "\r\t")):
            yield events.Key("escape", _ESCAPE)
            sequence = key
        yield from super()._sequence_to_key_events(sequence)


def install() -> None:
    """Textual has no setting for its parser."""
    vars(linux_driver)["XTermParser"] = EscapeFirstParser
