"""`tileport mutate`: plants faults in ports, and reports those that the checks miss."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from workbench.base.errors import BadInput, TileportError, ToolchainError
from workbench.base.jobs import Job
from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.cli.terminal import Terminal, indented, labelled, plain
from workbench.pipeline.checks import Depth, check_options, draft_of, launches_of
from workbench.session.rounds import AT_ONCE
from workbench.verify.examination import Examination
from workbench.verify.mutation.score import Mutation, plant_faults, score, score_text
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace


def mutate(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    count: Annotated[int, typer.Option("--count", min=1, help="Mutants that compile, for each kernel.")] = 12,
    seed: Annotated[int, typer.Option("--seed", help="Chooses where the faults are planted.")] = 0,
    kernels: flags.Kernels = None,
    python: flags.Python = None,
    as_json: flags.Json = False,
) -> None:
    options, stop = RunOptions(python, device="cpu"), threading.Event()
    with reporting(as_json) as terminal, Workspace.open(directory, options, guest=True) as workspace:

        def mutate_one(kernel: str) -> Mutation:
            job = Job(lambda event: terminal.event(kernel, event), stop)
            mutation = _mutation(workspace, kernel, count, seed, job)
            _show(terminal, mutation)
            return mutation

        chosen = workspace.kernels(kernels or ())
        workspace.toolchain.ready(Job(lambda event: terminal.event("", event), stop))
        with ThreadPoolExecutor(AT_ONCE) as pool, contextlib.ExitStack() as on_leaving:
            on_leaving.callback(stop.set)
            mutations = list(pool.map(mutate_one, chosen))
        results = [result for mutation in mutations for result in mutation.results]
        terminal.result(plain(f"In all: {score_text(results)}"))
        terminal.json({"kernels": [each.to_json() for each in mutations], "score": score(results)})
        raise typer.Exit(0 if all(mutation.is_clean for mutation in mutations) else 1)


def _mutation(workspace: Workspace, kernel: str, count: int, seed: int, job: Job) -> Mutation:

    try:
        facts = workspace.analyse(kernel, job)
        status = workspace.status(kernel)
        if status.snapshot.rust is None:
            raise BadInput("There is no Rust to plant faults in.", "Draft it with `tileport port`.")
        options, tools = check_options(workspace, status, Depth()), (workspace.loader, workspace.toolchain)
        session = Examination(
            facts, status.snapshot.rust, *tools, status.line_map, options, job, draft=draft_of(status)
        )
        return plant_faults(session, launches_of(status), count, seed)
    except ToolchainError:
        raise
    except TileportError as error:
        return Mutation(kernel, obstacle=str(error))


def _show(terminal: Terminal, mutation: Mutation) -> None:

    terminal.end_progress(mutation.kernel)
    if mutation.obstacle:
        terminal.result(labelled("skipped", mutation.kernel), indented(mutation.obstacle))
        return
    headline = f"{mutation.kernel}: {score_text(mutation.results)}"
    uncaught = [indented(str(each)) for each in mutation.results if each.fate in ("survived", "equivalent")]
    terminal.result(labelled("passed" if mutation.is_clean else "missed", headline), *uncaught)
