"""What both sides do on one launch or call, in words: a block's values at a line, or an operator's traces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.agents.task import Probe
from workbench.base.errors import BadInput, Place, TileportError, ToolchainError
from workbench.base.jobs import Job
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.source.signature import check_launch
from workbench.tileir.interpreter import Interpreter
from workbench.tileir.outcome import Traced
from workbench.tileir.state import Limits
from workbench.toolchain.operators import building
from workbench.toolchain.operators.entry import Uncallable
from workbench.toolchain.results import RUST_FILE, Problem
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.array_contents import poisoned
from workbench.verify.cpu.seeded_memory import SeededMemory
from workbench.verify.operators.binding import Binding
from workbench.verify.operators.comparing import Parting
from workbench.verify.operators.render import shown
from workbench.verify.operators.study import Study
from workbench.verify.operators.trials import Trials
from workbench.verify.options import Options
from workbench.verify.render import describe_launch, short_place
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

_SECONDS, _TRACED_ELEMENTS = 10.0, 8_000_000
_SHOWN_ELEMENTS, _SHOWN_VALUES = 32, 4
_DOES_NOT_BUILD = "The Rust does not build.", "`check` says why."


def run(workspace: Workspace, status: KernelStatus, rust: str, probe: Probe, job: Job) -> str:
    """Raises BadInput if either side cannot run it."""
    arch = next(iter(workspace.options.archs), DEFAULT_ARCH)
    try:
        if isinstance(probe.example, Launch):
            return _values(workspace, status, rust, probe.example, probe, arch, job)
        assert isinstance(status, OperatorStatus)
        return _traces(workspace, status, rust, probe.example, arch, job)
    except ToolchainError:
        raise
    except TileportError as error:
        raise BadInput(error.cause, error.next_step) from None


def _values(
    workspace: Workspace, status: KernelStatus, rust: str, launch: Launch, probe: Probe, arch: str, job: Job
) -> str:
    assert status.facts is not None
    launch = check_launch(status.facts, launch)
    original = Interpreter(workspace.loader.compile(status.facts, launch, arch, job))
    memory = SeededMemory(poisoned(launch, original.read_arrays, original.written_arrays), Options().seed)
    sides = [(f"Python {short_place(probe.python)}", original, probe.python)] if probe.python else []
    if probe.rust_line:
        port = Interpreter(_lowered(workspace, rust, launch, arch, job))
        sides.append((f"Rust line {probe.rust_line}", port, Place(RUST_FILE, probe.rust_line)))
    lines, last = [f"Block {probe.block} of: {describe_launch(launch)}"], []
    for label, side, place in sides:
        (x, y, z), grid = probe.block, side.program.grid
        if not all(0 <= at < size for at, size in zip(probe.block, grid, strict=True)):
            raise BadInput(f"The grid is {grid}, and has no such block.")
        block, limits = x + grid[0] * (y + grid[1] * z), Limits(_SECONDS)
        steps = side.trace(memory.inputs, block, limits=limits, job=job, max_elements=_TRACED_ELEMENTS)
        results = _results_at(steps, place)
        lines.append(f"{label}:" + " this block computes no value there" * (not results))
        some = results if len(results) <= _SHOWN_VALUES else [*results[: _SHOWN_VALUES - 1], results[-1]]
        lines += [f"  {_described(each, probe.first_element)}" for each in some]
        lines += [f"  (the first and the last of {len(results)} values)"] * (len(results) > len(some))
        last += results[-1:]
    if len({side.program.grid for _, side, _ in sides}) > 1:
        lines.append("The two grids differ, so these blocks may have other work.")
    return "\n".join([*lines, *([_compared(*last)] if len(last) == 2 else [])])


def _lowered(workspace: Workspace, rust: str, launch: Launch, arch: str, job: Job) -> Program:
    build = workspace.toolchain.build(rust, [launch], job)
    if not build.ok:
        raise BadInput(*_DOES_NOT_BUILD)
    (port,) = workspace.toolchain.lower(build, arch, job)
    if isinstance(port, Problem):
        raise BadInput(f"The Rust has no program for this launch: {port.message}")
    return port


def _results_at(steps: Sequence[Traced], place: Place) -> list[Traced]:
    """What the line stores or hands on, without the values that it only uses itself."""
    here = [at for at, step in enumerate(steps) if step.place == place and not step.dtype.startswith("ptr")]
    inside = {operand for step in steps if step.place == place for operand in step.operands}
    outside = {operand for step in steps if step.place != place for operand in step.operands}
    results = [steps[at] for at in here if at in outside or at not in inside]
    # Beside a tile, the scalars are only its indices.
    return [step for step in results if np.ndim(step.value)] or results


def _described(step: Traced, first: int) -> str:
    values = np.ravel(step.value)
    part = slice(first, first + _SHOWN_ELEMENTS)
    text = f"{step.operation} {step.dtype}{list(np.shape(step.value))}: {_numbers(values[part])}"
    if values.size > _SHOWN_ELEMENTS:
        text += (
            f" (from element {first} of {values.size}; all lie in {_numbers([values.min(), values.max()])})"
        )
    if step.elements is not None:
        text += f"\n    at the memory's elements (-1 is masked): {_numbers(np.ravel(step.elements[1])[part])}"
    return text


def _numbers(values: Sequence[np.generic] | np.ndarray) -> str:
    items = (each.item() for each in values)
    return f"[{', '.join(f'{each:.6g}' if isinstance(each, float) else str(each) for each in items)}]"


def _compared(python: Traced, rust: Traced) -> str:
    ours, theirs = np.ravel(python.value), np.ravel(rust.value)
    if ours.size != theirs.size:
        return "The last values of the two sides have other sizes."
    differing = np.flatnonzero((ours != theirs) & ((ours == ours) | (theirs == theirs)))
    if not differing.size:
        return "The last values of the two sides are equal."
    at = int(differing[0])
    both = _numbers([ours[at], theirs[at]])
    return (
        f"The last values differ in {differing.size} of {ours.size} elements, first in element {at}: {both}."
    )


def _traces(workspace: Workspace, status: OperatorStatus, rust: str, call: Call, arch: str, job: Job) -> str:
    facts = status.facts
    assert facts is not None
    study = Study(facts, [call], workspace.tracer, workspace.loader, arch, Options().seed, job)
    build = building.build(rust, status.uses, facts.is_backward, workspace.toolchain.cache, job)
    if not build.program:
        raise BadInput(*_DOES_NOT_BUILD)
    try:
        trials = Trials(study, Binding(facts, [call], study.constants.texts, build), {})
    except Uncallable as error:
        raise BadInput(str(error)) from None
    (outcome,) = trials.outcomes(study.given)
    if outcome.rust is None:
        raise BadInput(outcome.message)
    ends = Parting("", len(outcome.tried.trace.events), len(outcome.rust.events))
    both = shown(replace(outcome, parting=outcome.parting or ends), trials)
    return "\n".join(
        [
            f"{both.call}: {outcome.verdict}" + f" ({outcome.message})" * bool(outcome.message),
            "Python:",
            *(f"  {row.place.line if row.place else '':>4} {row.text}" for row in both.python_rows),
            "Rust:",
            *(f"  {row.rust_line or '':>4} {row.text}" for row in both.rust_rows),
        ]
    )
