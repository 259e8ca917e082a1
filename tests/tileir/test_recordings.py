"""The interpreter against results recorded on a GPU by record.py."""

import numpy as np
import pytest

from tests.support.tile_kernels import compiled
from tests.tileir import kernel_cases, operation_cases
from tests.tileir.record import recordings
from workbench.tileir.bytecode.layouts import LAYOUTS
from workbench.tileir.dtypes import element_of, from_bits, is_float, numpy_dtype
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.reader import read_entry
from workbench.verify.cpu.seeded_memory import SeededMemory

RECORDED = recordings()
LIBRARY = {"cos", "cosh", "sin", "sinh", "tan", "log", "log2", "atan2", "fpowf", "fpowi", "exp", "exp2"}
LIBRARY |= {"tanh", "rsqrt"}
LONE_ELEMENTS = [name for name in kernel_cases.CASES if "1x1" in name.split("-")]


def allowed_units(name):
    """Units in the last place. Only what IEEE 754 leaves open gets any, and only at 32 bits or more."""
    operation, element, *modes = [*name.split("-"), ""]
    if "approx" in modes:
        return {"tanh": 128, "exp": 16}.get(operation, 2)
    return 3 if element in ("f32", "f64") and (operation in LIBRARY or "full" in modes) else 0


def results(name, launch, program):
    """The hazards and, for each written buffer, its dtype with our bits and the GPU's."""
    memory = SeededMemory(launch, 0)
    outcome = Interpreter(program).run(memory.inputs)
    assert set(outcome.writes) <= set(RECORDED[name])
    found = []
    for number, data in RECORDED[name].items():
        dtype = memory.dtypes[number]
        theirs = np.frombuffer(data, f"u{numpy_dtype(dtype).itemsize}")
        found.append((dtype, memory.after(outcome, number, np.arange(theirs.size)), theirs))
    return outcome.hazards, found


def both_nan(ours, theirs, element):
    with np.errstate(all="ignore"):
        return np.isnan(from_bits(ours, element)) & np.isnan(from_bits(theirs, element))


@pytest.mark.parametrize("name", operation_cases.CASES)
def test_an_operation_gives_the_bits_that_the_gpu_gave(name):
    make, element = operation_cases.CASES[name]
    hazards, [(_, ours, theirs)] = results(name, *make())
    distance = np.maximum(ours, theirs) - np.minimum(ours, theirs)
    assert not hazards
    assert theirs.any()
    assert distance[~both_nan(ours, theirs, element)].max() <= allowed_units(name)


@pytest.mark.parametrize("name", [name for name in kernel_cases.CASES if name not in LONE_ELEMENTS])
def test_a_kernel_gives_the_results_that_the_gpu_gave(name, tile_loader):
    launch, allowed = kernel_cases.CASES[name]
    hazards, found = results(name, launch, compiled(tile_loader, launch))
    assert not hazards
    assert found
    for dtype, ours, theirs in found:
        element = element_of(dtype)
        if allowed and is_float(element):
            ours, theirs = from_bits(ours, element), from_bits(theirs, element)
            assert np.abs(ours - theirs).max() <= allowed * np.abs(theirs).max()
        else:
            assert ((ours == theirs) | both_nan(ours, theirs, element)).all()


@pytest.mark.parametrize("name", LONE_ELEMENTS)
def test_a_lone_element_outside_its_view_is_a_hazard_since_the_gpu_does_not_check_it(name, tile_loader):
    launch, _ = kernel_cases.CASES[name]
    hazards, [(_, as_if_checked, theirs)] = results(name, launch, compiled(tile_loader, launch))
    assert (as_if_checked != theirs).sum() == 1
    assert [hazard.kind for hazard in hazards] == ["outside"]


def test_every_operation_is_recorded_or_known_not_to_be(tile_loader):
    programs = [make()[1] for make, _ in operation_cases.CASES.values()]
    programs += [compiled(tile_loader, launch) for launch, _ in kernel_cases.CASES.values()]
    seen = {op.name for each in programs for op in read_entry(each.bytecode, each.symbol).body.walk()}
    # The first needs a newer GPU than sm_90; the others leave nothing in memory.
    assert {name for name, _ in LAYOUTS.values()} - seen == {"mmaf_scaled", "assert", "print_tko"}
