"""Files of launches and calls as people save them: JSON Lines, pretty-printed records, or one JSON array."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from workbench.base.errors import BadInput, Place
from workbench.base.files import write_atomically
from workbench.base.text import BOM, json_encoding, without_bom
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.source.call_records import call_from_json, call_to_json, is_call
from workbench.source.launch_records import launch_from_json, launch_to_json

MAX_FILE_BYTES = 256 << 20
# No valid record comes near it, so only one that is too deep to decode is refused for this alone.
MAX_NESTING = 16
MAX_ERRORS = 20

# Blank lines, and the marks that joining files with `cat` leaves between records.
_GAP = re.compile(rf"[\s{BOM}]*")
_NEXT_RECORD = re.compile(rf"^{BOM}?\{{", re.MULTILINE)
_SYNTAX_ADVICE = "Write JSON: double quotes, true and false in lower case, no comments, no trailing commas."


def read_launches(path: Path) -> list[Launch]:
    """Raises BadInput at the first fault."""
    return parse_launches(_read_text(path), str(path))


def parse_launches(text: str, name: str) -> list[Launch]:
    return [record for record in _parse(text, name) if isinstance(record, Launch)]


def parse_calls(text: str, name: str) -> list[Call]:
    return [record for record in _parse(text, name) if isinstance(record, Call)]


def _parse(text: str, name: str) -> Iterator[Launch | Call]:
    for item in _Scanner(text, name).items():
        if isinstance(item, BadInput):
            raise item
        yield item


def scan_launches(path: Path) -> tuple[list[Launch], list[BadInput]]:
    launches, _, errors = scan_records(path)
    return launches, errors


def scan_records(path: Path) -> tuple[list[Launch], list[Call], list[BadInput]]:
    """The good records of a file, and an error for each bad one."""
    launches: list[Launch] = []
    calls: list[Call] = []
    errors: list[BadInput] = []
    try:
        text = _read_text(path)
    except BadInput as error:
        return [], [], [error]
    for item in _Scanner(text, str(path)).items():
        if isinstance(item, Launch):
            launches.append(item)
        elif isinstance(item, Call):
            calls.append(item)
        elif len(errors) < MAX_ERRORS:
            errors.append(item)
        else:
            cause = f"The file has more than {MAX_ERRORS} bad records; the rest was not read."
            errors.append(BadInput(cause, "Check that it is a launch file.", item.place))
            break
    return launches, calls, errors


def format_launches(launches: Iterable[Launch]) -> str:
    return "".join(f"{json.dumps(launch_to_json(launch), ensure_ascii=False)}\n" for launch in launches)


def format_calls(calls: Iterable[Call]) -> str:
    # Text among the arguments may hold what no encoding can.
    return "".join(f"{json.dumps(call_to_json(call))}\n" for call in calls)


def append_launches(path: Path, launches: Iterable[Launch], calls: Iterable[Call] = ()) -> None:
    """Every byte that the file holds stays, and the new lines take its encoding and its line ends."""
    old = path.read_bytes() if path.exists() else b""
    encoding = json_encoding(old)
    text = without_bom(old.decode(encoding, errors="replace"))
    lines = (
        ("\n" if text and not text.endswith("\n") else "") + format_launches(launches) + format_calls(calls)
    )
    data = old + lines.replace("\n", "\r\n" if "\r\n" in text else "\n").encode(encoding)
    try:
        write_atomically(path, data, in_place=True)
    except OSError as error:
        cause = f"Cannot write the launch file: {error.strerror}."
        raise BadInput(cause, "Choose a file in a folder that you can write to.", Place(str(path))) from None


def _read_text(path: Path) -> str:
    place = Place(str(path))
    try:
        with path.open("rb") as file:
            # A pipe has no size to ask for.
            data = None if path.stat().st_size > MAX_FILE_BYTES else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the launch file: {error.strerror}.", "Check the path.", place) from None
    if data is None or len(data) > MAX_FILE_BYTES:
        cause = f"The launch file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB."
        raise BadInput(cause, "Split it; `--launches` can be given several times.", place)
    try:
        return data.decode(json_encoding(data))
    except UnicodeDecodeError as error:
        place = Place(str(path), data.count(b"\n", 0, error.start) + 1)
        cause = f"The launch file is not {error.encoding.upper()} text."
        raise BadInput(cause, "Save it as UTF-8.", place) from None


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    result: dict[str, object] = {}
    for key, value in pairs:
        if key in result:
            raise BadInput(f"The key {json.dumps(key[:60])} is given twice.", "Remove one of them.")
        result[key] = value
    return result


class _Scanner:
    """A reader that walks from record to record, and goes on after a bad one."""

    def __init__(self, text: str, name: str) -> None:
        self._text = text.replace("\r\n", "\n").replace("\r", "\n")
        self._name = name
        self._decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
        self._at = 0
        self._counted_to, self._line = 0, 1

    def items(self) -> Iterator[Launch | Call | BadInput]:
        while self._peek():
            try:
                yield from self._array() if self._peek() == "[" else [self._record()]
            except BadInput as error:
                yield error
                following = _NEXT_RECORD.search(self._text, self._at + 1)
                self._at = following.start() if following else len(self._text)

    def _array(self) -> Iterator[Launch | Call | BadInput]:
        self._at += 1
        while self._peek() != "]":
            yield self._record()
            if self._peek() == ",":
                self._at += 1
            elif self._peek() != "]":
                raise BadInput("The list of records lacks a `,` or its `]`.", _SYNTAX_ADVICE, self._place())
        self._at += 1

    def _record(self) -> Launch | Call | BadInput:
        """Raises if the text is not JSON, since the record's end is then unknown."""
        place = self._place()
        try:
            value, self._at = self._decoder.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            raise self._syntax_error(error, place) from None
        except ValueError:
            raise BadInput("A number has too many digits.", "Correct the record.", place) from None
        except RecursionError:
            cause = f"The record nests deeper than the limit of {MAX_NESTING} levels."
            raise BadInput(cause, "Check its brackets; `data` is one flat list.", place) from None
        except BadInput as error:
            raise BadInput(error.cause, error.next_step, place) from None
        try:
            return call_from_json(value, place) if is_call(value) else launch_from_json(value, place)
        except BadInput as error:
            return error

    def _syntax_error(self, error: json.JSONDecodeError, start: Place) -> BadInput:
        ran_into_next = error.pos > self._at and _NEXT_RECORD.match(self._text, error.pos)
        if ran_into_next or error.pos >= len(self._text):
            return BadInput("The record is cut short.", "Close its brackets.", start)
        cause = f"Not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}."
        return BadInput(cause, _SYNTAX_ADVICE, Place(self._name, error.lineno))

    def _peek(self) -> str:
        gap = _GAP.match(self._text, self._at)
        self._at = gap.end() if gap else self._at
        return self._text[self._at : self._at + 1]

    def _place(self) -> Place:
        self._line += self._text.count("\n", self._counted_to, self._at)
        self._counted_to = self._at
        return Place(self._name, self._line)
