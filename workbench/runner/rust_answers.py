"""Reads what our Rust programs answer: marked lines of JSON, among whatever a port prints."""

import json
from typing import Any

_MARK = "@tileport "


def read_answers(output: str) -> list[Any]:
    answers = []
    for line in output.split("\n"):
        if line.startswith(_MARK):
            try:
                answers.append(json.loads(line.removeprefix(_MARK)))
            except ValueError:
                break
    return answers
