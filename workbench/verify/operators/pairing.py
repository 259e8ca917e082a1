"""Which step of the Rust stands for which of the Python, where its own kernels replace some launches."""

from collections.abc import Sequence

from workbench.model.experiments import Event
from workbench.model.operators import is_own_kernel

STEPS = ("launch", "read", "supplied")


def is_own(event: Event) -> bool:
    return event["op"] == "launch" and is_own_kernel(event["kernel"])


def paired_steps(python: Sequence[Event], rust: Sequence[Event]) -> list[tuple[int | None, int | None]]:
    """Positions among each side's steps. None stands for a step that one side lacks and should have.

    The launches of the Rust's own kernels are left out, and so are the Python's launches in their place.
    """
    wanted = [_name(event) for event in python if event["op"] in STEPS]
    runs: list[dict[int, tuple[str, str]]] = [{}]
    for position, event in enumerate(event for event in rust if event["op"] in STEPS):
        if is_own(event):
            runs.append({})
        else:
            runs[-1][position] = _name(event)
    pairs: list[tuple[int | None, int | None]] = []
    at = 0
    for run in runs:
        if run is not runs[0]:
            end = next((n for n in range(at, len(wanted)) if wanted[n][0] != "launch"), max(len(wanted), at))
            fitting = (n for n in range(at, end) if wanted[n : n + len(run)] == [*run.values()])
            at = max(at, min(len(wanted) - len(run), end)) if run is runs[-1] else next(fitting, end)
        pairs += [(n if n < len(wanted) else None, position) for n, position in enumerate(run, at)]
        at += len(run)
    return pairs + [(n, None) for n in range(at, len(wanted))]


def _name(event: Event) -> tuple[str, str]:
    return event["op"], event.get("kernel") or event.get("name", "")
