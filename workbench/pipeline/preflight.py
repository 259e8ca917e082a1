"""Finds what would stop every kernel alike, so that it is said once and replaces no kernel's verdict."""

from collections.abc import Mapping

from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.gpu.local import find_gpu, gpu_prefix
from workbench.gpu.results import read_results
from workbench.pipeline.steps import Run
from workbench.source.children import UnfitPython
from workbench.verify.checks.on_gpu import no_gpu
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace


def preflight(workspace: Workspace, runs: Mapping[str, Run], job: Job) -> list[str]:
    """Raises for a fault of the options or the toolchain, and returns warnings."""
    kernel, run = next(iter(runs.items()))
    if workspace.options.python:
        _try_python(workspace, kernel, job)
    if results := run.depth.results:
        read_results(results)
    warnings = [] if results else _try_gpu(workspace.options)
    workspace.toolchain.ready(job)
    return warnings


def _try_python(workspace: Workspace, kernel: str, job: Job) -> None:
    try:
        workspace.analyse(kernel, job)
    except BadInput as error:
        if isinstance(error, UnfitPython):  # any other is that kernel's verdict
            raise


def _try_gpu(asked: RunOptions) -> list[str]:
    """Whoever chose a GPU or set a prefix expects one, so the checks must not go on without it in silence."""
    if asked.device == "cpu":
        return []

    has_prefix = bool(gpu_prefix()[0])
    is_expected = has_prefix or asked.device == "gpu" or asked.gpu is not None
    if not (is_expected and isinstance(lack := find_gpu(asked.gpu), str)):
        return []
    if asked.device == "gpu":
        raise no_gpu(lack)
    return [f"No GPU was used: {lack}." + " See the setting gpu_prefix." * has_prefix]
