"""From a bundle to accepted Rust. The compilers are real; only the GPU's times come from a formula."""

import zipfile
from dataclasses import replace

import pytest

from tests.support.tuning import ModelTrack
from tests.support.workspaces import KERNEL, copy_of_ported
from workbench.base.content_store import digest
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.gpu.bundle import Tuning, pack
from workbench.model.reports import IrDifference, ProofReport
from workbench.pipeline import tuning
from workbench.pipeline.steps import Run
from workbench.runner import bundle_main
from workbench.runner.device.cases import Device, DeviceTiming, GpuOutcome, GpuWork
from workbench.runner.tuning.candidates import Space
from workbench.runner.tuning.stencil import Hints
from workbench.session import batch
from workbench.workspace.workspace import Workspace

DEVICE = Device("a card", "sm_90", 132, "CUDA 13.0")


@pytest.fixture
def workspace(toolchain, tmp_path_factory, tmp_path):
    with Workspace.open(copy_of_ported(tmp_path_factory, tmp_path).root) as opened:
        opened.analyse(KERNEL)
        yield opened


def results_in_which(hints, workspace, folder, monkeypatch):
    """Those of a bundle that carries one candidate, which is twice as fast."""
    subjects = tuning.subjects_of(workspace, workspace.status(KERNEL), Run(), "sm_90", Job())
    (space,) = tuning.make_spaces(workspace, subjects, Job())
    codes = [sides[space.start.tiling].stencil.fill(hints) for sides in (space.ports, space.originals)]
    cubins = {digest(code): workspace.toolchain.assemble(code) for code in codes}
    space = Space(**vars(space) | {"cubins": cubins})
    monkeypatch.setattr(
        "workbench.runner.tuning.moves.neighbours", lambda _, best: [best.with_hints(**vars(hints))]
    )
    track = ModelTrack(lambda entrant, heat: 0.5 if entrant.cubin in cubins.values() else 1.0)
    monkeypatch.setattr(bundle_main.GpuWorker, "race", lambda _, heat, job: track.race(heat))
    timed = GpuOutcome("passed", timing=DeviceTiming.of([1.0] * 10, [1.0] * 10, 64))
    monkeypatch.setattr(bundle_main.GpuWorker, "run", lambda _, case: timed)

    bundle = folder / "work.pyz"
    work = [GpuWork(KERNEL, "", (space.case,))]
    bundle.write_bytes(pack(work, None, workspace.toolchain, Job(), Tuning([space], 60)))
    with zipfile.ZipFile(bundle) as archive:
        run = bundle_main.BundleRun(archive, DEVICE, folder / "results.json")
        run.compare({})
        run.tune({}, None)
    return run.output


def test_a_winner_is_rebuilt_from_its_diff_offered_and_accepted(workspace, tmp_path, monkeypatch):
    hints = Hints(num_worker_warps=1, latency=4, load_tma=False)
    results, before = results_in_which(hints, workspace, tmp_path, monkeypatch), workspace.status(KERNEL)
    with pytest.raises(BadInput, match="No change of the tuner's"):
        batch.Batch(workspace).accept()

    tuned = batch.Batch(workspace).bench(results=results).tuned[KERNEL]
    assert tuned.confirmed and tuned.offered and tuned.speedups(1.0) == (2, 2)
    assert ".allow_tma(false).latency::<4>()" in tuned.diff and ".num_worker_warps(1)" in tuned.diff
    assert workspace.status(KERNEL).snapshot.rust == before.snapshot.rust

    (accepted,) = batch.Batch(workspace).accept().statuses
    assert (accepted.verdict, accepted.report.safe, accepted.snapshot.proposal) == (
        "passed",
        before.report.safe,
        None,
    )
    assert 'runs_on("sm_90")' in accepted.snapshot.rust and "latency = 4" in accepted.snapshot.plan
    assert batch.Batch(workspace).bench(results=results).statuses[0].report.speedup == 2


def test_an_offer_says_so_if_it_has_no_proof(workspace, tmp_path, monkeypatch):
    results = results_in_which(
        Hints(num_worker_warps=1, latency=4, load_tma=False), workspace, tmp_path, monkeypatch
    )
    unproved, judge = ProofReport(False, "", IrDifference("other blocks\nan example")), tuning.judge_rust
    monkeypatch.setattr(tuning, "judge_rust", lambda *asked: replace(judge(*asked), proof=unproved))
    batch.Batch(workspace).bench(results=results)
    assert workspace.status(KERNEL).snapshot.proposal.message.endswith("tested, not proved: other blocks")


@pytest.mark.gpu
def test_tuning_on_the_gpu_of_this_machine(workspace):
    tuned = batch.Batch(workspace).bench(tune_seconds=10).tuned[KERNEL]
    assert tuned.tried > 0 and (tuned.confirmed or not tuned.winner)
