"""The search's decisions. A cubin here only names its candidate, and the times come from a formula."""

import itertools
import pickle
from dataclasses import replace

import pytest

from tests.support.ports import ADD, add, gpu_cases
from tests.support.tuning import ModelTrack
from workbench.base.content_store import digest
from workbench.base.jobs import Job
from workbench.runner.tuning.candidates import Searched, Space, Tiling, TunedSide
from workbench.runner.tuning.search import search
from workbench.runner.tuning.stencil import Hints
from workbench.tune.stencils import cut_stencil

WIDER = Tiling((2, 1, 1), (("TILE", 512),))


@pytest.fixture(scope="module")
def space(toolchain):
    (case,) = gpu_cases(toolchain, ADD, ADD, [add()])
    stencil = cut_stencil(case.port, "sm_90")
    sides = {
        each: TunedSide(replace(case.port, grid=each.grid), stencil)
        for each in (Tiling(case.port.grid), WIDER)
    }
    every = [Hints(o, None, w) for o, w in itertools.product((None, 1, 2, 4, 8, 16), (None, 2, 4, 8))]
    cubins = {digest(stencil.fill(hints)): pickle.dumps(hints) for hints in every}
    case = replace(case, original_cubin=pickle.dumps(Hints()), port_cubin=pickle.dumps(Hints()))
    return Space("m:add", case, add(TILE=1), sides, sides, cubins)


def is_wider(entrant):
    return entrant.program.grid == WIDER.grid


def valley(entrant, heat):
    hints = pickle.loads(entrant.cubin)
    gains = (hints.occupancy == 8, hints.num_worker_warps == 2, is_wider(entrant))
    return 0.5 ** sum(gains)


def run(space, track, seconds=60):
    (searched,) = search([space], seconds, track, None, Job())
    return searched


def test_gains_are_combined_and_the_winner_is_timed_again_in_a_new_process(space):
    track = ModelTrack(valley)
    searched = run(space, track)
    winner = searched.winner
    assert (winner.candidate.tiling, winner.candidate.hints) == (WIDER, Hints(8, None, 2))
    assert (winner.gain.median, winner.python_gain.median, winner.timing.speedup.median) == (8, 8, 8)
    fresh = track.heats[track.heats.index("restart") + 1 :]
    assert [(heat.final, heat.case.launch) for heat in fresh] == [(True, add()), (True, space.varied)]
    assert Searched.from_json(searched.to_json()) == searched


def test_a_wrong_result_never_wins(space):
    winner = run(space, ModelTrack(valley, lambda entrant, heat: not is_wider(entrant))).winner
    assert winner.candidate.tiling != WIDER and winner.gain.median == 4


def test_sizes_that_are_right_only_on_constant_inputs_do_not_win(space):
    track = ModelTrack(
        valley, lambda entrant, heat: not is_wider(entrant) or heat.case.launch != space.varied
    )
    searched = run(space, track)
    assert searched.winner is None and "varied inputs" in searched.message


def test_a_gain_that_the_fresh_run_does_not_show_is_dropped(space):
    searched = run(space, ModelTrack(lambda entrant, heat: 1.0 if heat.final else valley(entrant, heat)))
    assert searched.winner is None and searched.tried > 10


def test_a_pair_of_hints_is_tried_when_neither_gains_alone(space):
    track = ModelTrack(lambda entrant, heat: 0.5 if pickle.loads(entrant.cubin) == Hints(4, None, 8) else 1.0)
    assert run(space, track).winner.candidate.hints == Hints(4, None, 8)


def test_a_gpu_that_fails_ends_the_search_with_its_reason(space):
    track = ModelTrack(valley)
    track.race = lambda heat, job: "out of memory"
    assert run(space, track) == Searched(0, None, "out of memory")


def test_results_can_put_nothing_but_numbers_into_the_rust(space):
    record = run(space, ModelTrack(valley)).to_json()
    record["winner"]["candidate"]["hints"]["occupancy"] = "1); panic!("
    with pytest.raises(ValueError):
        Searched.from_json(record)
