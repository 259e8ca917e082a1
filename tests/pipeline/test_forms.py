"""`auto` goes by measured times. The ports are real and the times are given, so that no GPU is needed."""

from dataclasses import replace

from tests.support.workspaces import KERNEL
from workbench.base.jobs import Job
from workbench.model.reports import Timing
from workbench.pipeline import forms, review
from workbench.pipeline.checks import launches_of
from workbench.pipeline.drafting import has_new_inputs, redraft


def benched(workspace, monkeypatch, **milliseconds):
    """What `bench` advises, and the status after the next draft."""

    def timed(safe):
        timing = Timing(0, 1.0, milliseconds["safe" if safe else "literal"])
        return replace(status.report, verdict="passed", safe=safe, timing=timing)

    monkeypatch.setattr(forms, "judge_rust", lambda *arguments: timed("unsafe" not in arguments[-1]))
    store, status = workspace.store(KERNEL), workspace.status(KERNEL)
    store.keep_speed(status.speed_from(timed("unsafe" not in status.snapshot.rust), status.snapshot.rust))
    advice = forms.time_other_form(workspace, workspace.status(KERNEL), Job())
    redraft(store, workspace.status(KERNEL), launches_of(status), Job(), merging=False)
    return advice, workspace.status(KERNEL)


def test_auto_takes_the_faster_form_keeps_it_in_the_plan_and_changes_back(workspace, monkeypatch):
    advice, status = benched(workspace, monkeypatch, safe=1.06, literal=1.04)
    assert not advice and "unsafe" not in status.snapshot.rust

    advice, status = benched(workspace, monkeypatch, safe=1.25, literal=1.0)
    assert "the literal form" in advice[0] and "unsafe fn" in status.snapshot.rust
    assert 'form = "auto"' in status.snapshot.plan and "a GPU has timed both forms" in status.snapshot.plan
    # As in a clone, which has no times.
    status.snapshot.layout.speeds.unlink()
    assert not has_new_inputs(workspace.status(KERNEL))

    advice, status = benched(workspace, monkeypatch, safe=1.01, literal=1.0)
    assert "the safe form" in advice[0] and "unsafe" not in status.snapshot.rust


def test_an_approved_port_keeps_its_form(workspace, monkeypatch):
    review.approve(workspace, workspace.status(KERNEL))
    advice, status = benched(workspace, monkeypatch, safe=1.25, literal=1.0)
    assert not advice and status.approved and "unsafe" not in status.snapshot.rust
