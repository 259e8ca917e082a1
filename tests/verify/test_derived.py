from dataclasses import replace

import numpy as np
import pytest

from tests.support.tile_kernels import array, launch
from workbench.base.jobs import Job
from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.model.reports import LaunchReport
from workbench.runner.numbers.bit_formats import decode
from workbench.runner.numbers.bounds import array_bits
from workbench.runner.numbers.seeded_data import buffers
from workbench.verify.array_contents import biting_inputs, poisoned
from workbench.verify.cpu_cases import Budget
from workbench.verify.derived.arguments import (
    met_sentinels,
    other_flag_pairs,
    other_flags,
    other_offsets,
    other_scalars,
    separate_arrays,
)
from workbench.verify.derived.branches import lines_not_run
from workbench.verify.derived.selection import choose_launches
from workbench.verify.derived.sizes import ragged_sizes, scant_indices, unshared_inputs
from workbench.verify.examination import Examination, Trial
from workbench.verify.options import Options

ROWS = Launch(
    "m:k",
    (8, 1, 1),
    {
        "x": ArraySpec("float16", (8, 64), (64, 1), 0),
        "ids": ArraySpec("int32", (8,), (1,), 1, fill=Fill(data=(7, 6, 5, 4, 3, 2, 1, 0))),
        "out": ArraySpec("float16", (8, 64), (1, 8), 2, fill=Fill(constant=0.0)),
        "n": 64,
        "scale": 1.0,
        "TILE": 64,
        "HALVE": False,
    },
)


def first_readings(proposals):
    return {proposal.derivation: proposal.readings[0] for proposal in proposals}


def test_scalars_strides_and_grid_follow_an_extent_and_tile_sizes_stay(twin):
    derived = first_readings(ragged_sizes(twin("difference"), ROWS))
    ragged = derived["the ragged 61 for 64"].args
    assert (ragged["x"].strides, ragged["out"].strides, ragged["n"], ragged["TILE"]) == (
        (61, 1),
        (1, 8),
        61,
        64,
    )
    shorter = derived["the ragged 5 for 8"]
    assert (shorter.grid, shorter.args["ids"].fill.data) == ((5, 1, 1), (7, 6, 5, 4, 3))


def test_indices_for_an_unchecked_access_stay_inside_an_axis_that_shrinks(twin):
    facts = twin("difference")
    entry = facts.functions[facts.entry]
    unchecked = replace(entry, source=entry.source + "    ct.gather(x, 0, check_bounds=False)\n")
    ids = replace(ROWS.args["ids"], fill=Fill(data=(63, 61, 60, -100, 3, 2, 1, 0)))
    base = replace(ROWS, args={**ROWS.args, "ids": ids})
    derived = first_readings(ragged_sizes(replace(facts, functions={facts.entry: unchecked}), base))
    assert derived["the ragged 61 for 64"].args["ids"].fill.data == (2, 0, 60, -100, 3, 2, 1, 0)


def test_flags_of_one_condition_take_the_values_that_were_only_given_apart(twin):
    facts = twin("difference")
    entry = facts.functions[facts.entry]
    joined = replace(entry, source=entry.source + "    if HALVE or not EVEN:\n        pass\n")
    facts = replace(facts, functions={facts.entry: joined})
    flags = [(True, False), (True, True), (False, True)]
    given = [replace(ROWS, args={**ROWS.args, "HALVE": halve, "EVEN": even}) for halve, even in flags]
    assert list(first_readings(other_flag_pairs(facts, given[0], given))) == ["EVEN=False, HALVE=False"]
    assert not list(other_flag_pairs(facts, given[0], given[:2]))


def test_an_integer_of_zero_that_is_no_flag_takes_another_value(twin):
    facts = twin("difference")
    entry = facts.functions[facts.entry]
    base = replace(ROWS, args={**ROWS.args, "start": 0, "mode": 0})

    def proposed(lines):
        function = replace(entry, source=entry.source + lines)
        return list(first_readings(other_offsets(replace(facts, functions={facts.entry: function}), base)))

    assert proposed("    at = start if mode else n\n") == ["start=3"]
    assert proposed("    ct.gather(x, start, check_bounds=False)\n") == []


def test_one_block_gets_too_few_indices_and_an_empty_count():
    base = replace(ROWS, args={**ROWS.args, "count": ArraySpec("int32", (1,), (1,), 3)})
    few, none = first_readings(scant_indices(base, {"x", "ids", "count"})).values()
    assert (few.grid, few.args["ids"].fill.data, none.args["count"].shape) == ((1, 1, 1), (7, 6), (0,))


def test_a_table_that_the_batch_shares_gets_a_row_for_each():
    base = replace(ROWS, args={**ROWS.args, "table": ArraySpec("float32", (1, 64), (64, 1), 3)})
    (grown,) = first_readings(unshared_inputs(base, {"x", "table"})).values()
    assert (grown.args["table"].shape, grown.args["table"].strides) == ((8, 64), (64, 1))
    assert not list(unshared_inputs(base, {"x"}))


def test_arrays_that_always_shared_their_memory_are_tried_apart():
    in_place = replace(ROWS, args={**ROWS.args, "out": ROWS.args["x"]})
    apart = first_readings(separate_arrays(in_place, [in_place]))["a separate out"]
    assert len({apart.args[name].buffer for name in ("x", "ids", "out")}) == 3
    assert not list(separate_arrays(in_place, [in_place, ROWS]))


def test_a_flag_is_flipped_only_if_no_given_launch_has_the_other_value(twin):
    flipped = first_readings(other_flags(twin("difference"), ROWS, [ROWS]))
    assert list(flipped) == ["HALVE=True"]
    assert not list(other_flags(twin("difference"), ROWS, [ROWS, *flipped.values()]))


def test_a_neutral_scalar_is_varied():
    assert list(first_readings(other_scalars(ROWS))) == ["scale=0.625"]


def test_biting_inputs_leave_indices_and_outputs_alone():
    launches = dict(biting_inputs(ROWS, {"x", "ids"}, seed=0))
    assert len({launch.args["x"].fill for launch in launches.values()}) == len(launches) >= 6
    for each in launches.values():
        assert (each.args["ids"], each.args["out"]) == (ROWS.args["ids"], ROWS.args["out"])


@pytest.mark.parametrize("length", [256, 100_000])
def test_the_extremes_tie_across_the_tiles_of_a_row(length):
    row = launch("twins:difference", 1, x=array("float32", length))
    tied = dict(biting_inputs(row, {"x"}, seed=0))["zeros and ties among the inputs"]
    bits = array_bits(np, tied.args["x"], buffers(tied)[0].contents(np, 0))
    first, second = np.split(decode(np, "float32", bits), 2)
    assert (first.min(), first.max()) == (second.min(), second.max())


def test_an_accumulator_is_not_poisoned():
    assert poisoned(ROWS, read={"x"}, written={"out"}) != ROWS
    assert poisoned(ROWS, read={"x", "out"}, written={"out"}) == ROWS


def test_an_arm_that_every_launch_folds_away_was_not_run(twin, twin_line):
    missed = [place.line for place in lines_not_run(twin("difference"), [ROWS], (), ())]
    assert twin_line("result * 0.5") in missed and twin_line("left - right") not in missed


@pytest.fixture
def chosen_for(twin, twin_loader, toolchain):
    def chosen_for(record):
        facts = twin(record.kernel.partition(":")[2])
        session = Examination(facts, "", twin_loader, toolchain, {}, Options(), Job(), ["sm_90"])
        given = Trial(record, LaunchReport(0, "passed"))
        session.compile_original(given)
        given.profile = session.ask_cpu(given, Budget()).profile
        return {each.report.derivation: each.launch for each in choose_launches(session, [given], [record])}

    return chosen_for


def test_a_flag_gets_a_real_array_where_the_record_has_a_placeholder(chosen_for):
    rows = {"x": array("float32", 4, 32), "weight": array("float32", 1, constant=0.0)}
    record = launch("twins:weighted", 4, **rows, out=array("float32", 4, 32), HAS_WEIGHT=False)
    weight = chosen_for(record)["HAS_WEIGHT=True"].args["weight"]
    assert (weight.shape, weight.fill.constant) == ((32,), None)


def test_an_arm_that_needs_two_of_three_flags_flipped_is_reached(twin, chosen_for):
    arrays = {"x": array("float32", 32), "out": array("float32", 32)}
    record = launch("twins:shifted", 1, **arrays, SCALE=False, SHIFT=0, PLAIN=True)
    chosen = chosen_for(record)
    assert "SCALE=True, SHIFT=2" in chosen
    assert not lines_not_run(twin("shifted"), [record, *chosen.values()], (), ())


def test_a_value_to_be_ignored_is_made_to_occur(twin):
    ids, out = array("int32", 3, data=(7, 8, 9)), array("int32", 3)
    record = launch("twins:skipping", 3, ids=ids, out=out, ignored=-100, mode=2)
    [(derivation, derived)] = first_readings(met_sentinels(twin("skipping"), record)).items()
    assert (derivation, derived.args["ignored"]) == ("ignored at a listed value", 7)
