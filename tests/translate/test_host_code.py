"""`launch_auto` launches what the host code would, or nothing."""

import textwrap
import tomllib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.arrays import floats
from workbench.translate.entries import roles_of
from workbench.translate.host.formulas import find_formulas
from workbench.translate.symbols import evaluate, holds

WIDTHS = (1, 7, 16, 20, 32, 33, 48, 64, 100, 5000)
LAUNCH = "ct.launch(None, (x.shape[0], ct.cdiv(n, tile)), scale_rows, (x, out, 1.5, tile))"
HELPERS = """
def check(n):
    if n > 64:
        raise ValueError
def tile_for(n):
    if n > 16:
        if n % 2:
            return 8
        return 16
    return 4
"""
FOLLOWED = {
    "two sites": f"if n <= 32:\n    {LAUNCH}\nelse:\n    tile = 64\n    {LAUNCH}",
    "assertion": f"assert 16 <= n < 64 and n != 20\n{LAUNCH}",
    "nested return": f"if n > 16:\n    if n % 16:\n        return\n{LAUNCH}",
    "raise in a helper": f"check(n)\n{LAUNCH}",
    "returns of a helper": f"tile = tile_for(n)\n{LAUNCH}",
    "or of numbers": f"tile = n // 32 * 16 or 16\n{LAUNCH}",
    "truncation": f"tile = 16 * int(n / 33) + 16\n{LAUNCH}",
    "other kernel": "kernel = scale_rows if n in (32, 64) else ct.other\n"
    + LAUNCH.replace("scale_rows", "kernel"),
    "checking caller": f"def inner(x, out, n, tile):\n    {LAUNCH}\nassert n % 16 == 0\ninner(x, out, n, 16)",
}
NOT_FOLLOWED = {
    "padding": f"x = pad(x, (0, -n % tile))\nn = x.shape[1]\n{LAUNCH}",
    "padding if needed": f"if n % tile:\n    x = zeros((4, n + 1))\nn = x.shape[1]\n{LAUNCH}",
    "slice": f"x = x[:, :32]\nn = x.shape[1]\n{LAUNCH}",
    "foreign condition": f"if fits(n):\n    {LAUNCH}",
    "foreign check": f"validate(x)\n{LAUNCH}",
    "library's check": f"torch._check(n <= 64)\n{LAUNCH}",
    "decorator": f"@check\ndef inner(x, out):\n    {LAUNCH}\ninner(x, out)",
    "loop": f"for _ in range(3):\n    {LAUNCH}",
    "same launch twice": f"{LAUNCH}\n{LAUNCH}",
    "loop over the size": f"for _ in range(n // 32):\n    {LAUNCH}",
    "two launches": f"{LAUNCH}\nif n > 64:\n    tile = 8\n    {LAUNCH}",
    "foreign choice of site": f"if fast():\n    {LAUNCH}\nelse:\n    tile = 8\n    {LAUNCH}",
    "unknown kernel": LAUNCH.replace("scale_rows", "lookup()"),
    "endless power": LAUNCH.replace("x.shape[0]", "n ** (n ** 9) + 9 ** 9 ** 9 ** 9"),
    "only literals": "ct.launch(None, (3, 2), scale_rows, (x, out, 1.5, 16))",
}


def row_launch(width, tile):
    return (3, -(-width // tile)), floats(3, width), floats(3, width), 1.5, tile


def host_file(body):
    function = "def run(x, out):\n    n, tile = x.shape[1], 16\n" + textwrap.indent(body, "    ")
    return f"def scale_rows(): ...\n{HELPERS}\n{function}\n"


def with_host(port, text):
    return replace(port.facts, files={**port.facts.files, port.facts.place.file: text})


def formulas_of(port, text):
    return find_formulas(with_host(port, text), roles_of(port.facts, port.launches), port.launches)


def really_launched(text, width):
    """The grid and the tile size with which Python launches the kernel, if it does."""
    calls = []
    ct = SimpleNamespace(launch=lambda *args: calls.append(args), cdiv=lambda a, b: -(-a // b), other=None)
    exec(text, names := {"ct": ct})
    try:
        names["run"](np.empty((3, width)), np.empty((3, width)))
    except (AssertionError, ValueError):
        return None
    return next(((grid, args[3]) for _, grid, kernel, args in calls if kernel), None)


@pytest.fixture
def port(porting):
    return porting("python_forms:scale_rows", row_launch(32, 16))


@pytest.mark.parametrize("body", FOLLOWED.values(), ids=FOLLOWED)
def test_the_formulas_do_what_the_host_does_on_every_size(port, body):
    formulas = formulas_of(port, text := host_file(body))
    for width in WIDTHS:
        launch = port.launch(*row_launch(width, 1))
        launch = port.launch(*row_launch(width, evaluate(formulas.sizes["TILE"], launch)))
        planned = tuple(evaluate(size, launch) for size in formulas.grid), launch.args["TILE"]
        is_served = all(holds(condition, launch) for condition in formulas.requires)
        assert (planned if is_served else None) == really_launched(text, width)


@pytest.mark.parametrize("body", NOT_FOLLOWED.values(), ids=NOT_FOLLOWED)
def test_host_code_that_cannot_be_followed_gives_no_formulas(port, body):
    assert formulas_of(port, host_file(body)).grid == []


@pytest.mark.parametrize(
    ("body", "requires"),
    [
        (LAUNCH.replace("ct.cdiv(n, tile)", "n // tile"), ["(x.shape[1] % 16) == 0"]),
        (
            f"out = empty((3, 2 * (n // 2)))\n{LAUNCH}",
            ["out.shape[0] == 3", "out.shape[1] == (2 * (x.shape[1] // 2))"],
        ),
        (
            f"assert x.shape == out.shape\n{LAUNCH}",
            ["x.shape[0] == out.shape[0]", "x.shape[1] == out.shape[1]"],
        ),
        (f"assert x.is_cuda and x.dtype == torch.float32\n{LAUNCH}", ["x.dtype == f32"]),
    ],
    ids=["rounding down", "allocation", "shapes", "types"],
)
def test_what_the_host_takes_for_granted_is_required(port, body, requires):
    formulas = formulas_of(port, host_file(body))
    assert formulas.grid and list(map(str, formulas.requires)) == requires


def test_two_sizes_that_take_the_same_values_stay_two(porting):
    port = porting("host_styles:zipped", ((2, 3), floats(7, 20), floats(7, 20), 4, 8))
    text = """
        def zipped(): ...
        def run(x, y):
            rows, cols = (4, 4) if small(x) else (8, 8)
            grid = ct.cdiv(x.shape[0], rows), ct.cdiv(x.shape[1], cols)
            ct.launch(None, grid, zipped, (x, y, rows, cols))
        """
    formulas = formulas_of(port, textwrap.dedent(text))
    assert formulas.sizes == {}
    assert list(map(str, formulas.grid)) == ["cdiv(x.shape[0], ROWS)", "cdiv(x.shape[1], COLS)"]


def row_total(width, tile):
    return 2, floats(2, width), floats(2), tile


def test_branches_and_assertions_reach_the_launcher_and_the_plan(porting):
    port = porting("host_styles:row_total", row_total(20, 32))
    draft = port.draft()
    assert tomllib.loads(draft.plan)["host"]["sizes"] == {"TILE": "32 if (x.shape[1] <= 32) else 128"}
    assert "x.shape[1] must be at most 128" in draft.rust
    assert port.draft(draft.plan) == draft
    assert port.judge(draft, [port.launch(*row_total(100, 128))]).verdict == "passed"


def test_a_launcher_that_sums_part_of_a_given_row_fails(porting):
    port = porting("host_styles:row_total", row_total(20, 32))
    draft = port.draft('version = 1\n[host]\ngrid = ["x.shape[0]"]\n[host.sizes]\nTILE = "32"\n')
    report = port.judge(draft, [port.launch(*row_total(100, 128))])
    assert report.verdict == "failed" and "the plan of launch_auto" in report.message


def test_a_caller_that_makes_its_own_arrays_binds_no_size(port):
    formulas = formulas_of(port, host_file(LAUNCH) + "def test(n):\n    run(randn(3, n), randn(3, n))")
    assert formulas.grid and not formulas.requires


TWINS = """
import cuda.tile as ct

@ct.kernel
def aligned(x, out, n, rounds, flag: ct.Constant[bool]):
    for i in range(rounds):
        ct.store(out, (i,), ct.load(x, (i,), (16,)))

@ct.kernel
def ragged(x, out, n, rounds, flag: ct.Constant[bool]):
    for i in range({end}):
        ct.store(out, (i,), ct.load(x, (i,), (16,)) * (2 if flag else 1))

def run(x, out, flag):
    n = x.shape[0]
    {first}
    ct.launch(None, (1,), {kernel}, (x, out, n, {rounds}, flag))
"""
EITHER, WHOLE, RAGGED = "aligned if n % 16 == 0 else ragged", "(n % 16) == 0", "(n % 16) != 0"
CHOICES = {
    "the masked twin": ("ragged", {"kernel": EITHER}, []),
    "the aligned twin": ("aligned", {"kernel": EITHER}, [WHOLE]),
    "a twin that counts on a rest": ("ragged", {"kernel": EITHER, "end": "n // 16 + 1"}, [RAGGED]),
    "a size that counts on a rest": ("ragged", {"kernel": EITHER, "rounds": "n // 16 + 1"}, [RAGGED]),
    "an asserted rest": ("ragged", {"first": "assert n % 16 != 0"}, [RAGGED]),
    "a flag that is read": ("ragged", {"first": "if not flag: return"}, []),
    "a flag that is ignored": ("aligned", {"first": "if not flag: return", "kernel": "aligned"}, ["flag"]),
    "a flag that is refused": ("ragged", {"first": "if not flag: raise ValueError"}, ["flag"]),
    "rounds that leave a rest": ("aligned", {"kernel": "aligned", "rounds": "n // 16"}, [WHOLE]),
    "a round for the rest": ("ragged", {"end": "rounds + 1", "rounds": "n // 16"}, []),
}


@pytest.mark.parametrize(("kernel", "parts", "requires"), CHOICES.values(), ids=CHOICES)
def test_a_condition_stays_only_if_the_kernel_may_need_it(
    porting, tmp_path, request, kernel, parts, requires
):
    parts = {"end": "rounds", "first": "", "kernel": "ragged", "rounds": "-(n // -16)"} | parts
    module = f"twins_{list(CHOICES).index(request.node.callspec.id)}"
    (tmp_path / f"{module}.py").write_text(TWINS.format(**parts))
    n = 32 if kernel == "aligned" else 40
    launch = 1, floats(n), floats(n), n, eval(parts["rounds"], {"n": n}), True
    port = porting(f"{module}:{kernel}", launch, root=tmp_path)
    formulas = find_formulas(port.facts, roles_of(port.facts, port.launches), port.launches)
    assert formulas.grid and list(map(str, formulas.requires)) == requires
    if parts["kernel"] == EITHER:
        assert list(formulas.elsewhere.values()) == [sorted({"aligned", "ragged"} - {kernel})]
