import json
import random
from collections import Counter
from pathlib import Path

import pytest

from workbench.agents.replies import DIVIDER, REPLACE, SEARCH, Setback, changed_text, read_reply

pytestmark = pytest.mark.slow

FIXTURES = [
    json.loads(path.read_text()) for path in sorted(Path(__file__).with_name("model_written").glob("*.json"))
]
STRAYS = [
    SEARCH,
    DIVIDER,
    REPLACE,
    "```",
    "```rust",
    "````text",
    "<think>",
    "</think>",
    "",
    "\r",
    "\0",
    "\ud800",
]


def mangled(chance, text):
    lines = text.split("\n")
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(lines) + 1)
        replacement = chance.choice([[], [chance.choice(STRAYS)], lines[at : at + 3] * 2, [text[: at * 7]]])
        lines[at : at + chance.choice([0, 1, 1, len(lines)])] = replacement
    return "\n".join(lines)


def test_mangled_replies_give_a_file_or_a_setback():
    chance, endings = random.Random(0), Counter()
    for _ in range(1500):
        fixture = chance.choice(FIXTURES)
        try:
            changed = changed_text(
                read_reply(mangled(chance, fixture["replies"][0])), fixture["rust"] or "", "rust"
            )
            endings["prose" if changed is None else "file"] += 1
        except Setback as setback:
            assert str(setback)
            endings["setback"] += 1
    assert endings.keys() == {"file", "prose", "setback"}
