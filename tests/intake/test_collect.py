import json

import pytest

from workbench.intake.collect import collect, matches
from workbench.model.facts import KernelRef


def record(kernel, **changes):
    array = {"dtype": "float32", "shape": [32]}
    return json.dumps(
        {"kernel": kernel, "grid": [2], "args": {"x": array, "out": array, "TILE": 16}, **changes}
    )


def summary(collection):
    return {found.ref.kernel: [launch.grid[0] for launch in found.launches] for found in collection.kernels}


def test_a_folder_is_searched_without_importing_files_that_have_no_kernel(loader, write, tmp_path):
    write("ops/__init__.py", "")
    write("ops/first.py")
    write("ops/again.py", "import cuda.tile as ct\nfrom .first import copy\nother = ct.kernel(copy._pyfunc)")
    write(
        "second.py", "from cuda.tile import kernel as k\nclass Layer:\n    @k\n    def run(x):\n        pass"
    )
    write("train.py", "import cuda.tile as ct  # no @ct.kernel here\nraise SystemExit('kernel')")
    write("env/pyvenv.cfg", "")
    for name in ("env/lib/installed.py", ".hidden/old.py"):
        write(name)
    broken = write("broken.py", "{copy}\n)")
    finder = loader.finder()
    finder.search(str(tmp_path))
    refs, [problem] = finder.kernels, finder.problems
    assert {ref.kernel for ref in refs} == {"ops.first:copy", "ops.again:other", "second:Layer.run"}
    assert (problem.place.file, problem.place.line) == (str(broken), 6)


def test_a_script_without_a_main_guard_is_not_run(loader, write, tmp_path):
    path = write(
        "script.py",
        f"""
        import math
        import cuda.tile as ct
        SIZES = {{}}
        SIZES.update(tile=int(math.sqrt(256)))
        SIZE = SIZES["tile"]

        @ct.kernel
        def fill(x):
            ct.store(x, (0,), ct.zeros((SIZE,), x.dtype))

        def main():
            ct.launch(None, (1,), fill, (x,))

        x = open({str(tmp_path / "ran")!r}, "w")
        main()
        """,
    )
    [found] = collect(loader, sources=[str(path)]).kernels
    assert loader.facts(found.ref).functions["script:fill"].names["SIZE"] == 16
    assert not (tmp_path / "ran").exists()


def test_given_launches_go_before_those_beside_the_source(loader, write):
    sources = [str(write("a.py")), str(write("b.py"))]
    write("a.launches.jsonl", record("a:copy", grid=[1]))
    write("b.launches.jsonl", record("b:copy", grid=[1]))
    given = write("elsewhere/given.jsonl", f"{record('b:copy')}\n{record('c:copy')}")
    collection = collect(loader, sources=sources, launch_files=[given])
    assert summary(collection) == {"a:copy": [1], "b:copy": [2]}
    assert collection.warnings[0].startswith(f"{given}:2: The launches of c:copy are not used")


def test_launches_alone_lead_to_their_kernels(loader, write, tmp_path, monkeypatch):
    for name in ("records/beside.py", "here/src/lib/ops.py", "far/away.py", "kept/known.py"):
        write(name)
    monkeypatch.chdir(tmp_path / "here")
    lines = [record(f"{module}:copy") for module in ("beside", "lib.ops", "known")]
    given = write("records/all.jsonl", "\n".join([*lines, record("away:copy", source="../far/away.py")]))
    collection = collect(
        loader, launch_files=[given], known=[KernelRef("known:copy", str(tmp_path / "kept"))]
    )
    assert list(summary(collection)) == ["beside:copy", "lib.ops:copy", "known:copy", "away:copy"]
    monkeypatch.chdir("/")
    assert all(loader.facts(found.ref).entry.endswith(":copy") for found in collection.kernels)


def test_each_bad_input_is_one_problem_and_the_rest_goes_on(loader, write, tmp_path):
    bad_parameter = record("good:copy").replace("TILE", "TIEL")
    given = write("l.jsonl", "\n".join([record("good:copy"), record("good:cpy"), bad_parameter, "{"]))
    sources = [
        write("good.py"),
        write("twin/good.py"),
        write("empty.py", "x = 1"),
        given,
        tmp_path / "no.py",
        "no_module",
    ]
    collection = collect(loader, sources=list(map(str, sources)), launch_files=[given])
    assert summary(collection) == {"good:copy": [2]}
    expected = [
        "l.jsonl:4: The record is cut short",
        "twin/good.py: Its module name, good, is also that of",
        "empty.py: No kernel is defined here",
        "l.jsonl: This is not a Python source file",
        "no.py: There is no such file",
        "has no module `no_module`",
        "l.jsonl:3: good:copy has no parameter `TIEL`.\nDid you mean `TILE`?",
        "l.jsonl:2: good has no kernel `cpy`.\nDid you mean `copy`?",
    ]
    for problem, text in zip(collection.problems, expected, strict=True):
        assert text in str(problem) and problem.next_step


def test_a_pattern_that_matches_nothing_is_a_problem(loader, write):
    [problem] = collect(loader, sources=[str(write("a.py"))], patterns=["b*"]).problems
    assert problem.cause == "No kernel matches b*."


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*", True),
        ("ops.*:K*", True),
        ("ops.relu", True),
        ("ops.relu:K[0]", True),
        ("relu", False),
        ("*:k*", False),
    ],
)
def test_patterns(pattern, expected):
    assert matches("ops.relu:K[0]", [pattern]) is expected


def test_one_cause_is_one_problem(loader, write, tmp_path):
    needy = "import absent\nimport cuda.tile as ct\nN = absent.size()\n"
    kernels = "@ct.kernel\ndef a(x): N\n@ct.kernel\ndef b(x): N\n@ct.kernel\ndef free(x): pass"
    sources = [str(write(name, needy + kernels)) for name in ("one.py", "two.py")]
    collection = collect(loader, sources=sources)
    [problem] = collection.problems
    assert str(problem.place) == f"{sources[0]}:3" and "stops one:a, one:b, two:a and 1 more" in problem.cause
    assert list(summary(collection)) == ["one:free", "two:free"]
