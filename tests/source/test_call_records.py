"""Calls of operators in launch files."""

import json
import math

import pytest

from workbench.model.calls import Ambient, Call, CallArray, DtypeValue, Fields, Foreign, Items, Search
from workbench.model.launches import Fill
from workbench.source.launch_files import (
    append_launches,
    format_calls,
    parse_calls,
    parse_launches,
    scan_launches,
    scan_records,
)

LAUNCH = '{"version": 1, "kernel": "m:k", "grid": [1], "args": {"n": 1}}'
X = {"dtype": "float16", "shape": [2, 3]}
EVERYTHING = Call(
    "m:Norm.backward",
    {
        "x": CallArray("float16", (2, 3), (1, 2), 0, 4, Fill(constant=math.inf), requires_grad=True),
        "layers": Items(
            "list", (Fields("", {"a b": CallArray("int32", (1,), (1,), 0, 0, Fill(data=(7,)))}),)
        ),
        "config": Fields("m:Config", {"eps": -math.inf, "shape": Items("size", (2, 3)), "on": False}),
        "rest": Items("tuple", (None, "sum \udc80", 0, 1.0, DtypeValue("bfloat16"), Items("list", ()))),
        "stream": Ambient("stream"),
        "hook": Foreign("a function"),
    },
    "cupy",
    (None, CallArray("float16", (), (), 1)),
    (Search("m:k", "sm_100", (2, 3), 1, 4),),
    guessed=True,
)


def test_calls_and_launches_share_a_file(tmp_path):
    path = tmp_path / "launches.jsonl"
    path.write_text(LAUNCH)
    append_launches(path, parse_launches(LAUNCH, ""), [EVERYTHING])
    launches, calls, errors = scan_records(path)
    assert (len(launches), calls, errors, calls[0].origin.line) == (2, [EVERYTHING], [], 3)
    assert scan_launches(path) == (launches, [])
    assert [json.loads(line)["version"] for line in path.read_text().splitlines()] == [1, 1, 2]
    assert format_calls(calls) == format_calls([EVERYTHING])


def test_a_typed_call_needs_few_keys():
    text = json.dumps({"operator": "m:f", "args": {"x": X, "ys": [X | {"buffer": 0}, X], "dims": [0, 1]}})
    [call] = parse_calls(f"{LAUNCH}\n{text}", "")
    assert call.args["x"] == CallArray("float16", (2, 3), (3, 1), 1)
    assert [each.buffer for each in call.args["ys"].values] == [0, 2]
    assert call.args["dims"] == Items("list", (0, 1))


SEARCH = {"kernel": "m:k", "arch": "sm_90", "shape": [1], "choice": 2, "count": 2}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"operator": "f"}, "a module and a name"),
        ({"grid": [1]}, "unknown key `grid`"),
        ({"version": 3}, "Upgrade tileport"),
        ({"library": "jax"}, '"torch" or "cupy"'),
        ({"args": {"x": {"dtype": "float16"}}}, '{"element_type": "float16"}'),
        ({"args": {"x": X | {"strdes": [1]}}}, "Did you mean `strides`?"),
        ({"args": {"x": [X | {"dtype": "int8", "requires_grad": True}]}}, "`x[0].requires_grad`"),
        ({"args": {"options": {"eps": 1}}}, '"dict"'),
        ({"args": {"c": {"object": "m:C"}}}, "`c` lacks `fields`"),
        ({"args": {"s": {"size": [1.5]}}}, "whole numbers"),
        ({"args": {"n": 2**64}}, "64 bits"),
        ({"args": {"n": [[[[[[[[1]]]]]]]]}}, "limit of 6 levels"),
        ({"gradients": [X]}, "Only a backward pass"),
        ({"operator": "m:C.backward", "gradients": [1]}, "an array or null"),
        ({"searches": [SEARCH]}, "from 0 to 1"),
    ],
)
def test_a_bad_call_is_named_and_the_others_are_kept(tmp_path, change, words):
    path, good = tmp_path / "launches.jsonl", {"operator": "m:f", "args": {}}
    path.write_text("\n".join([LAUNCH, json.dumps(good | change), json.dumps(good)]))
    launches, calls, [error] = scan_records(path)
    assert (len(launches), len(calls), error.place.line) == (1, 1, 2)
    assert words in f"{error.cause} {error.next_step}"
