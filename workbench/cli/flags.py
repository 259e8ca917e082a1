"""The arguments and options that the commands share."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.workspace.options import TUNE_SECONDS


def _architectures(values: list[str] | None) -> list[str] | None:
    for value in values or ():
        if not re.fullmatch(r"sm_[0-9]{2,3}", value):
            raise typer.BadParameter(f"{value!r} is not of the form sm_90.")
    return values


def _factor(value: float) -> float:
    if not 1 <= value < math.inf:
        raise typer.BadParameter(f"{value} is not a finite number of at least 1.")
    return value


def _seconds(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter(f"{value} is not a positive number of seconds.")
    return value


DEFAULT_DIRECTORY = Path("ports")

Sources = Annotated[
    list[str] | None,
    typer.Argument(metavar="SOURCE", help="A Python file, a folder or a module name."),
]
Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The workspace.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The workspace to make or resume.")]
Samples = Annotated[bool, typer.Option("--samples", help="Add the sample kernels.")]
Launches = Annotated[
    list[Path] | None, typer.Option("--launches", metavar="FILE", help="Launch records to add. Repeatable.")
]
StandInLaunches = Annotated[
    list[Path] | None,
    typer.Option("--launches", metavar="FILE", help="Use these in place of the stored launches. Repeatable."),
]
Kernels = Annotated[
    list[str] | None,
    typer.Option("--kernel", metavar="GLOB", help="Only kernels whose module:name matches. Repeatable."),
]
Operators = Annotated[
    list[str] | None,
    typer.Option(
        "--operator", metavar="GLOB", help="Only matching operators, with their kernels. Repeatable."
    ),
]
Python = Annotated[
    str | None, typer.Option("--python", metavar="EXE", help="The interpreter that can import the kernels.")
]
Form = Annotated[
    Literal["auto", "safe", "literal"] | None,
    typer.Option(
        "--form", help="auto, which a new port gets, is safe where that can be proved. The plan keeps it."
    ),
]
Drafter = Annotated[Literal["rules", "model"], typer.Option("--drafter", help="Who writes the first draft.")]
Model = Annotated[str | None, typer.Option("--model", metavar="NAME", help="A model, as litellm names it.")]
ApiBase = Annotated[str | None, typer.Option("--api-base", metavar="URL", help="The model's server.")]
Archs = Annotated[
    list[str] | None,
    typer.Option("--arch", metavar="sm_90", callback=_architectures, help="GPU to assemble for. Repeatable."),
]
PretendedArch = Annotated[
    str | None,
    typer.Option(
        "--arch",
        metavar="sm_90",
        callback=lambda value: value and _architectures([value]) and value,
        help="The GPU that the command is told of. With another or none here, it runs on the CPU.",
    ),
]
Effort = Annotated[
    float,
    typer.Option(
        "--effort",
        metavar="FACTOR",
        callback=_factor,
        help="On the CPU, run launches this many times larger.",
    ),
]
Device = Annotated[
    Literal["auto", "cpu", "gpu"],
    typer.Option("--device", help="cpu leaves the GPU alone; gpu makes a missing one an error."),
]
Gpu = Annotated[int | None, typer.Option("--gpu", metavar="N", min=0, help="Which visible GPU to use.")]
Results = Annotated[
    Path | None, typer.Option("--results", metavar="FILE", help="Take the GPU's results from a bundle's run.")
]
Widen = Annotated[
    float,
    typer.Option("--widen", metavar="FACTOR", callback=_factor, help="Multiply the floating-point bounds."),
]
Tune = Annotated[bool, typer.Option("--tune", help="Search for faster settings, and offer them as a diff.")]
TuneSeconds = Annotated[
    float | None,
    typer.Option(
        "--tune-seconds",
        metavar="S",
        callback=_seconds,
        help=f"The search's budget for each kernel, by default {TUNE_SECONDS:g}. Implies --tune.",
    ),
]
HostAssembles = Annotated[
    bool,
    typer.Option("--host-assembles", help="The GPU host has the assembler: carry no candidates' cubins."),
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
Json = Annotated[bool, typer.Option("--json", help="Write one JSON object to standard output.")]
