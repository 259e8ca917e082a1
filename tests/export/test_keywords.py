"""The keywords for which a call under `tileport run` must fall back, if the port has no parameter."""

from types import SimpleNamespace

import pytest

from workbench.export.keywords import minded_keywords

NAMES = {
    "plain": {"form": "function", "key": "plain"},
    "helper": {"form": "function", "key": "helper"},
    "torch": {"form": "library", "name": "torch"},
}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('"""colour"""; size = x.colour  # colour', []),
        ('raise ValueError("colour")', []),
        ("del rest", []),
        ('return rest["a"], "b" not in rest, rest.get("c", "colour"), rest.pop("d")', ["a", "b", "c", "d"]),
        ("return helper(x)", []),
        ("return helper(x, **rest)", None),
        ("return plain(x, **rest)", ["tile", "x"]),
        ("return torch.empty(4, **rest)", None),
        ('return rest[f"tile_{x}"]', None),
        ("assert not rest", None),
        ("return helper(rest)", None),
    ],
)
def test_only_a_key_that_the_code_can_read_counts(body, words):
    sources = {
        "own": f"def own(x, **rest):\n    {body}\n",
        "plain": "def plain(x, tile=8, **more): pass\n",
        "helper": "def helper(x, tile=8, **more): return len(more) if x else 0\n",
    }
    own = {"form": "function", "key": "own"}
    facts = SimpleNamespace(
        functions={key: SimpleNamespace(source=text, first_line=1) for key, text in sources.items()},
        scopes={key: {"names": NAMES} for key in sources} | {"": {"operator": own}},
    )
    assert minded_keywords(facts) == words
