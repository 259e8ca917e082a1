"""Tuned settings in hand-written Rust, through the real compilers."""

from dataclasses import replace

import pytest

from tests.support.ports import ADD, add
from workbench.model.launches import map_arrays
from workbench.runner.tuning.candidates import Candidate, Tiling
from workbench.runner.tuning.stencil import Hints
from workbench.tileir.reader import read_entry
from workbench.toolchain.calls import LauncherSignature
from workbench.tune.launcher_edits import with_tuned_branch

LAUNCH = replace(add(), hints={"occupancy": 2})
OWN = Tiling(LAUNCH.grid)


@pytest.fixture
def tuned(toolchain):
    signature = LauncherSignature.from_outline(toolchain.tools().outline(ADD), "launch")
    return lambda rust, winner, arch: with_tuned_branch(
        rust, signature, LAUNCH, ["TILE"], winner, arch, "a card."
    )


def test_each_architecture_gets_its_own_settings_and_other_launches_keep_theirs(toolchain, tuned):
    tile, (length,) = LAUNCH.args["TILE"] // 2, LAUNCH.args["out"].shape
    narrower = Tiling((-(-length // tile), 1, 1), (("TILE", tile),))
    rust = tuned(tuned(ADD, Candidate(narrower, Hints(8)), "sm_90"), Candidate(OWN, Hints(4)), "sm_100")
    other = map_arrays(LAUNCH, lambda spec: replace(spec, shape=(length - 1,)))
    build = toolchain.build(rust, [LAUNCH, other])
    assert build.ok and build.safe and not build.diagnostics

    def planned(arch):
        programs = toolchain.lower(build, arch)
        return [
            (each.grid, read_entry(each.bytecode, each.symbol).hints[arch]["occupancy"]) for each in programs
        ]

    assert planned("sm_90") == [(narrower.grid, 8), (LAUNCH.grid, 2)]
    assert planned("sm_100") == [(LAUNCH.grid, 4)] * 2
    assert planned("sm_80") == [(LAUNCH.grid, 2)] * 2


def test_tuning_again_replaces_the_earlier_branch(tuned):
    second = Candidate(OWN, Hints(num_worker_warps=8))
    assert tuned(tuned(ADD, Candidate(OWN, Hints(4)), "sm_90"), second, "sm_90") == tuned(
        ADD, second, "sm_90"
    )
