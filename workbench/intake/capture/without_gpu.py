"""The choice of a capture's device, and what a program is given and its user told when that is the CPU."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.base.errors import BadInput, ToolchainError
from workbench.base.workers import module_command
from workbench.runner.device.driver import find_device
from workbench.toolchain.toolchain import DEFAULT_ARCH

# For one launch, at an effort of 1. Work is in the interpreter's steps, so every machine skips the same ones.
_MOST_WORK = 30_000_000_000
_MOST_BYTES = 1 << 30
_PLACES_NAMED = 10


@dataclass(frozen=True)
class CpuSettings:
    """The architecture that the program is told of, and a factor on the largest launch that is run."""

    arch: str = DEFAULT_ARCH
    effort: float = 1


def choose_device(device: str, arch: str | None, effort: float) -> tuple[CpuSettings | None, str]:
    """None for the GPU. Else the settings, and why the GPU is not used."""
    settings = CpuSettings(arch or DEFAULT_ARCH, effort)
    if device == "cpu":
        return settings, ""
    found = find_device(os.environ)
    if not isinstance(found, str) and arch in (None, found[0].arch):
        return None, ""
    lack = found if isinstance(found, str) else f"this machine's is {found[0].arch}, not {arch}"
    if device == "auto":
        return settings, f"No GPU is used: {lack}. "
    if isinstance(found, str):
        raise ToolchainError(f"No GPU can be used: {lack}.", "Leave out --device gpu, to capture on the CPU.")
    raise BadInput(f"No GPU can be used: {lack}.", "Leave out --arch, or --device gpu.")


def prepare(settings: CpuSettings, folder: Path) -> dict[str, str]:
    """Leaves the settings where the program's processes find them, and gives their variables."""
    # The interpreter is started by the program, whose environment may be made for another Python.
    ours = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "HOME"))}
    content = {
        **vars(settings),
        "most_work": int(_MOST_WORK * settings.effort),
        "most_bytes": int(_MOST_BYTES * settings.effort),
        "interpreter": module_command("workbench.intake.capture.interpreting", str(folder)),
        "environment": {**ours, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
    }
    (folder / "settings.json").write_text(json.dumps(content))
    # What the stand-ins miss must not reach a GPU, and torch.compile would generate code for one.
    return {"CUDA_VISIBLE_DEVICES": "-1", "TORCHDYNAMO_DISABLE": "1"}


def search_warnings(kernels: Iterable[str]) -> Iterator[str]:
    if names := ", ".join(dict.fromkeys(kernels)):
        yield (
            f"With no GPU to time on, each search took its first configuration that ran: {names}.\n"
            "Those may not be the fastest. If the program stores them, clear its cache before you use a GPU."
        )


def hazard_warnings(hazards: Iterable[list[str]]) -> Iterator[str]:
    first: dict[str, str] = {}
    for place, message in hazards:
        first.setdefault(place, message)
    for place, message in first.items():
        yield f"{place}: {message} That is undefined, so a GPU may give other results."


def unreal_warnings(kernels: Iterable[str]) -> Iterator[str]:
    if listed := ", ".join(f"{count} of {kernel}" for kernel, count in Counter(kernels).items()):
        yield (
            f"These records hold no contents, since they follow a launch that did not run: {listed}.\n"
            "A size or number in them is not real either, if the program computed it from that launch."
        )


def skip_warnings(skips: Iterable[dict[str, Any]]) -> Iterator[str]:
    """One for each kernel and reason, however many launches it met."""
    groups = defaultdict(list)
    for skip in skips:
        groups[skip["kernel"], skip["reason"]].append(skip)
    for (kernel, reason), group in groups.items():
        arrays = ", ".join(sorted({f"`{name}`" for skip in group for name in skip["arrays"]}))
        places = [place for place in dict.fromkeys(skip["place"] for skip in group) if place]
        more = len(places) - _PLACES_NAMED
        lines = [
            f"{len(group)} launch{'es' * (len(group) > 1)} of {kernel} did not run: {reason}.",
            f"So these are not real: {arrays or 'its outputs'}, and whatever was computed from there.",
            *(f"  In {place}" for place in places[:_PLACES_NAMED]),
            *[f"  And in {more} more places"] * (more > 0),
        ]
        if effort := max(skip["effort"] or 0 for skip in group):
            lines.append(
                f"The records are kept. For real results, use smaller sizes or try --effort {effort}."
            )
        yield "\n".join(lines)
