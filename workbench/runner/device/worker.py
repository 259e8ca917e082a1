"""The child that holds the CUDA context. It takes cases and heats, and tells how far it has come.

It ends after any CUDA error, since a fault spoils the context for good. The modules that need CuPy are
imported late, so that its lack is an answer like any other fault.
"""

import dataclasses
from collections.abc import Callable

from workbench.base.workers import Parent
from workbench.runner.device.cases import GpuCase, GpuOutcome, Heat, Lap

# CUDA's codes for: out of memory, device busy, no code for this GPU.
_NOBODYS_FAULT = (2, 46, 209)


def main() -> None:
    parent = Parent()
    for request in parent:
        if not _serve(request, lambda **fields: parent.tell(fields)):
            return


def _serve(request: GpuCase | Heat, reply: Callable[..., None]) -> bool:
    try:
        from workbench.runner.device import comparing

        answer = _race(request, reply) if isinstance(request, Heat) else _compare(request, reply)
        comparing.release_memory()
    except Exception as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        blameless = isinstance(error, MemoryError) or getattr(error, "status", None) in _NOBODYS_FAULT
        reply(fault=reason, **({"stage": "set-up"} if blameless else {}))
        return False
    reply(outcome=answer)
    return True


def _compare(case: GpuCase, reply: Callable[..., None]) -> GpuOutcome:
    from workbench.runner.device import comparing, timing

    trial = comparing.DeviceTrial(case, lambda stage: reply(stage=stage))
    outcome = trial.compare()
    if case.timed and outcome.state == "passed":
        reply(stage="timing", so_far=outcome)
        outcome = dataclasses.replace(outcome, timing=timing.time_case(trial))
        reply(device=timing.conditions(case.multiplies))
    return outcome


def _race(heat: Heat, reply: Callable[..., None]) -> list[Lap]:
    from workbench.runner.device.heats import run_heat

    return run_heat(
        heat,
        lambda stage: reply(stage=stage, entrant=None),
        lambda number: reply(stage="port", entrant=number),
    )


def interrupted(stage: str, reason: str, so_far: GpuOutcome | None) -> GpuOutcome:
    """The outcome of a case that came to an end at `stage`."""
    if so_far:
        return dataclasses.replace(so_far, message=so_far.message or f"not timed: {reason}")
    if stage == "original":
        return GpuOutcome("original-fails", f"the original fails on the GPU: {reason}")
    if stage == "port":
        return GpuOutcome("failed", f"the port fails on the GPU: {reason}")
    return GpuOutcome("skipped", f"the GPU could not be used: {reason}")
