import json
import math
import random

import pytest

from workbench.base.errors import BadInput, Place
from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.source import launch_files
from workbench.source.launch_files import append_launches, parse_launches, read_launches, scan_launches

RECORD = {
    "version": 1,
    "kernel": "pkg.größe:scale",
    "grid": [8],
    "hints": {"occupancy": 4},
    "args": {
        "x": {"dtype": "float16", "shape": [8, 100], "fill": {"mean": 0, "std": 1, "range": [-4, 4]}},
        "ids": {"dtype": "int64", "shape": [2], "buffer": 0, "offset": 3, "fill": {"data": [5, -1]}},
        "outs": [{"dtype": "float16", "shape": [4], "strides": [2], "fill": {"constant": "-inf"}}],
        "limit": {"float": "inf"},
        "eps": 1.0,
        "TILE": 128,
        "CAUSAL": True,
    },
}
LAUNCH = Launch(
    "pkg.größe:scale",
    (8, 1, 1),
    {
        "x": ArraySpec("float16", (8, 100), (100, 1), 1, 0, Fill(range=(-4, 4), mean=0, std=1)),
        "ids": ArraySpec("int64", (2,), (1,), 0, 3, Fill(data=(5, -1))),
        "outs": (ArraySpec("float16", (4,), (2,), 2, 0, Fill(constant=-math.inf)),),
        "limit": math.inf,
        "eps": 1.0,
        "TILE": 128,
        "CAUSAL": True,
    },
    {"occupancy": 4},
)
LINE = json.dumps(RECORD, ensure_ascii=False)
CLEAN = f"{LINE}\n{LINE}\n"
SAVED_FORMS = {
    "clean": CLEAN.encode(),
    "no last newline": CLEAN.strip().encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "joined files with boms": f"{LINE}\n".encode("utf-8-sig") * 2,
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big end first": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "blank lines": f"\n\n{LINE}\n \t\n{LINE}\n\n".encode(),
    "pretty with tabs": (json.dumps(RECORD, indent="\t") + "\n").encode() * 2,
    "whole numbers with a point": CLEAN.replace("[8", "[8.0").encode(),
    "array": json.dumps([RECORD, RECORD], indent=2).encode(),
    **{name: CLEAN.replace("float16", name).encode() for name in ("torch.float16", "fp16", "f16", "FP16")},
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_each_saved_form_gives_the_same_launches(tmp_path, form):
    path = tmp_path / "my läunches.jsonl"
    path.write_bytes(SAVED_FORMS[form])
    assert read_launches(path) == [LAUNCH, LAUNCH]
    launch_files.append_launches(path, [LAUNCH])
    assert path.read_bytes().startswith(SAVED_FORMS[form]) and read_launches(path) == [LAUNCH] * 3


def test_writing_keeps_everything_and_is_strict_json(tmp_path):
    guessed = Launch("m:k", (1, 2, 3), {"pad": math.nan, "n": 1, "x": 1.0}, guessed=True, source="../m.py")
    path = tmp_path / "out.jsonl"
    append_launches(path, [LAUNCH, guessed])
    first, second = read_launches(path)
    assert (first, second, second.source) == (LAUNCH, guessed, "../m.py")
    assert [type(value) for value in second.args.values()] == [float, int, float]
    assert second.origin == Place(str(path), 2)
    for line in path.read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"hints"', '"hint"', "Did you mean `hints`"),
        ('"strides"', '"stride"', "Did you mean `strides`"),
        ('"occupancy"', '"ocupancy"', "Did you mean `occupancy`"),
        ('"std"', '"sd"', "unknown key `sd`"),
        ('"std": 1, ', "", "mean, std and range"),
        ('"grid": [8], ', "", "lacks `grid`"),
        ('"TILE": 128', '"TILE": 128, "TILE": 64', '"TILE" is given twice'),
        ('"version": 1', '"version": 3', "Upgrade tileport"),
        ("pkg.größe:scale", "scale", "a module and a name"),
        ('"grid": [8]', '"grid": [0]', r"grid\[0\]` is 0"),
        ('"grid": [8]', '"grid": [true]', r"grid\[0\]` is true"),
        ('"grid": [8]', '"grid": [1, 70000]', "from 1 to 65535"),
        ('"occupancy": 4', '"occupancy": 33', "from 1 to 32"),
        ('"int64"', '"int"', "no element type of a known width"),
        ('"int64"', '"uint8"', "to fit uint8"),
        ("[5, -1]", "[5]", "a flat list of 2 values"),
        ("[5, -1]", "[5, 0.5]", "a whole number"),
        ("[-4, 4]", "[4, -4]", "the lower one first"),
        ('"strides": [2]', '"strides": [2, 1]', "one for each axis"),
        ('"strides": [2]', '"strides": [-2]', "from 0 up"),
        ("[8, 100]", "[1000000, 1000000]", "limit of 256 GiB"),
        ("128", '"128"', "must be a number"),
        ("128", "9" * 5000, "too many digits"),
        ("128", "[" * 100_000, "limit of 16 levels"),
        ("128", "[" * 800 + "]" * 800, "must be a number"),
        ("true", "True", "Not valid JSON at column"),
        ("true}}", "true}", "cut short"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_record_is_named_with_its_line_and_the_others_are_kept(tmp_path, old, new, expected):
    path = tmp_path / "launches.jsonl"
    path.write_text(f"{LINE}\n{LINE.replace(old, new)}\n{LINE}\n")
    with pytest.raises(BadInput, match=expected) as caught:
        read_launches(path)
    assert caught.value.place == Place(str(path), 2) and caught.value.next_step
    launches, errors = scan_launches(path)
    assert (launches, len(errors)) == ([LAUNCH, LAUNCH], 1)


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "latin").write_bytes(CLEAN.encode("latin-1"))
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(launch_files.MAX_FILE_BYTES + 1)
    causes = {"latin": "not UTF-8", "huge": "limit of 256 MiB", "none": "No such file", ".": "Is a directory"}
    for name, cause in causes.items():
        with pytest.raises(BadInput, match=cause):
            read_launches(tmp_path / name)


def test_a_file_of_another_kind_is_given_up(tmp_path):
    (tmp_path / "log").write_text('{"step": 1}\n' * 1000)
    errors = scan_launches(tmp_path / "log")[1]
    assert len(errors) == launch_files.MAX_ERRORS + 1 and "the rest was not read" in errors[-1].cause


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1.5,
    1e308,
    2**64,
    10**400,
    math.nan,
    "",
    "inf",
    "\ud800",
    [],
    [[]],
    {},
    [{}],
]


def with_a_value_changed(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        changed = value.copy()
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        changed[key] = with_a_value_changed(value[key], chance)
        return changed
    return chance.choice(ODD_VALUES)


def test_fuzzed_files_end_in_a_launch_that_can_be_stored_or_in_a_clear_error():
    chance, accepted = random.Random(1), 0
    for _ in range(2500):
        start = chance.randrange(len(CLEAN))
        spliced = CLEAN[:start] + chance.choice(['"', "\\", "[", "}", ",", "\n", "-", "e9", "\0", ""])
        for text in (
            spliced + CLEAN[start + chance.randrange(9) :],
            json.dumps(with_a_value_changed(RECORD, chance)),
        ):
            try:
                launches = parse_launches(text, "fuzz")
            except BadInput as error:
                assert error.place.line > 0 and error.cause and error.next_step, text
            else:
                accepted += 1
                stored = launch_files.format_launches(launches).encode()
                assert parse_launches(stored.decode(), "again") == launches, text
    assert accepted > 100
