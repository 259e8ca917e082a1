from dataclasses import replace

import pytest

from tests.support.tuning import sample
from workbench.runner.tuning.stencil import Hints
from workbench.tileir.census import take_census
from workbench.translate.host.formulas import Formulas
from workbench.tune.stencils import cut_stencil
from workbench.tune.tilings import Resizer, host_formulas
from workbench.verify.cpu.seeded_memory import SeededMemory


def tilings(loader, name, formulas=None):
    facts, launch = sample(loader, name)
    formulas = formulas or host_formulas(facts, launch, None)
    return launch, list(Resizer(facts, launch, formulas, lambda each: loader.compile(facts, each)).tilings())


def test_the_census_counts_the_operations_of_a_matrix_product(loader):
    facts, launch = sample(loader, "matmul")
    census = take_census(loader.compile(facts, launch), SeededMemory(launch, 0).inputs)
    (rows, depth), (_, columns) = launch.args["a"].shape, launch.args["b"].shape
    assert (census.flops, census.stored) == (2 * rows * columns * depth, rows * columns)


def test_the_grid_follows_the_tiles_of_a_product(loader):
    launch, found = tilings(loader, "matmul")
    rows, columns = launch.args["c"].shape
    assert found[0].grid == launch.grid and not found[0].sizes and len(found) > 4
    for tiling in found:
        sizes = {**launch.args, **dict(tiling.sizes)}
        assert tiling.grid == (rows // sizes["TILE_M"] * (columns // sizes["TILE_N"]), 1, 1)


@pytest.mark.parametrize("formulas", [None, Formulas()], ids=["by its formula", "without one"])
def test_a_flat_kernel_gets_other_tiles_and_the_grid_for_them(loader, formulas):
    launch, (_, *others) = tilings(loader, "vector_add", formulas)
    (length,) = launch.args["a"].shape
    assert others and all(each.grid[0] == -(-length // dict(each.sizes)["TILE"]) for each in others)


def test_a_tile_that_covers_a_row_stays_but_a_persistent_grid_grows(loader):
    launch, found = tilings(loader, "softmax")
    assert [(each.grid[0] // launch.grid[0], each.sizes) for each in found] == [(1, ()), (2, ()), (4, ())]


def test_a_filled_stencil_is_the_code_that_python_compiles_with_those_hints(loader, toolchain):
    facts, launch = sample(loader, "softmax")
    stencil = cut_stencil(loader.compile(facts, launch), "sm_90")
    hinted = loader.compile(facts, replace(launch, hints={"occupancy": 2, "num_worker_warps": 8}))
    filled = toolchain.assemble(stencil.fill(Hints(occupancy=2, num_worker_warps=8)))
    assert filled == toolchain.assemble(hinted.bytecode) != toolchain.assemble(stencil.fill(Hints()))
