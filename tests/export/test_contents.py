"""An export holds nothing of the launches' contents or this machine's paths, and no chance padding."""

import json
from pathlib import Path

import pytest

import sample_kernels
from workbench.base.jobs import Job
from workbench.export.cubins import wanted_for
from workbench.source.launch_files import parse_launches
from workbench.tileir.bytecode.module import BytecodeModule

KERNELS = """\
import cuda.tile as ct


@ct.kernel
def spread(ids, places, table, out, TILE: ct.Constant[int]):
    row, place = ct.gather(ids, ct.bid(0)), ct.gather(places, ct.bid(0))
    tile = ct.load(table, (row, 0), (1, TILE))
    ct.store(out, (place, 0), tile)


@ct.kernel
def picky(ids, out):
    row = ct.gather(ids, ct.bid(0))
    ct.store(out, (row - 48610,), ct.full((1,), 1.0, ct.float32))
"""
IDS = {"dtype": "int32", "shape": [3], "fill": {"data": [48611, 48610, 48612]}}
SPREAD = {
    "ids": IDS,
    "places": {"dtype": "int32", "shape": [3], "fill": {"data": [2, 0, 1]}},
    "table": {"dtype": "float32", "shape": [50000, 2], "fill": {"mean": 0.48613, "std": 1.48614}},
    "out": {"dtype": "float32", "shape": [3, 2], "fill": {"constant": 0}},
    "TILE": 2,
}
PICKY = {"ids": IDS, "out": {"dtype": "float32", "shape": [3]}}


@pytest.fixture(scope="module")
def export(toolchain, tileport, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private_project")
    (folder / "tokens.py").write_text(KERNELS)
    # A person may put real contents into a guess, and leave its mark.
    launches = [
        {"kernel": f"tokens:{name}", "grid": [3], "args": args, "guessed": name == "spread"}
        for name, args in (("spread", SPREAD), ("picky", PICKY))
    ]
    (folder / "tokens.launches.jsonl").write_text(json.dumps(launches))
    ported = tileport("port", folder / "tokens.py", "--out", folder / "ports", "--device", "cpu")
    assert ported.returncode == 0, ported.stdout + ported.stderr

    def run(*flags):
        crate = tmp_path_factory.mktemp("exports") / "crate"
        done = tileport("export", folder / "ports", "-o", crate, "--unapproved", *flags)
        assert done.returncode == 0, done.stdout + done.stderr
        return crate, done.stderr

    return run


def cases_of(crate, kernel):
    return json.loads((crate / f"kernels/tokens_{kernel}/cases.json").read_text())


def fills_of(crate, kernel):
    [test] = cases_of(crate, kernel)["tests"]
    return {array["name"]: array["fill"] for buffer in test["buffers"] for array in buffer["arrays"]}


def test_contents_are_made_up_or_the_test_is_left_out(export, toolchain):
    crate, said = export()
    for path in crate.rglob("*"):
        if path.is_file():
            text = path.read_text(errors="replace")
            assert not any(
                word in text for word in ("48611", "48612", "48613", "48614", "private_project")
            ), path
    # Three blocks that pick among two places would race.
    assert fills_of(crate, "spread")["places"] == {"data": [0, 1, 2]}

    assert not (crate / "kernels/tokens_picky/cases.json").exists()
    assert "tokens:picky has no test of launch 0" in " ".join(said.split())
    assert "Launches without a test" in (crate / "kernels/tokens_picky/REPORT.md").read_text()

    [program] = map(bytes.fromhex, cases_of(crate, "spread")["programs"])
    assert "tokens.py" in BytecodeModule(program).strings and b"private_project" not in program
    assert toolchain.assemble(program, "sm_90")


def test_contents_are_exported_on_request(export):
    crate, _ = export("--with-data")
    assert fills_of(crate, "spread")["ids"] == fills_of(crate, "picky")["ids"] == IDS["fill"]


def test_only_the_cubin_that_python_would_make_leaves_padding_undetermined(toolchain):
    vector = {"dtype": "float32", "shape": [100]}
    record = {"kernel": "add:add", "grid": [2], "args": {"a": vector, "b": vector, "out": vector, "TILE": 64}}
    rust = (Path(sample_kernels.__path__[0]) / "rust/vector_add.rs").read_text()
    build = toolchain.build(rust, parse_launches(json.dumps(record), "launches"))
    found = {}
    for wanted in wanted_for(build, [0], "sm_90", toolchain, Job()):
        loads = [
            line
            for line in toolchain.disassemble(wanted.program.bytecode).splitlines()
            if "load_view" in line
        ]
        is_padded = ["padding_value = zero" in line for line in loads]
        found[wanted.promises] = (is_padded, "has_open_padding: true" in wanted.instance)
    assert found == {"all": ([False] * 2, True)} | dict.fromkeys(
        ["aligned_rows", "nothing"], ([True] * 2, False)
    )
