"""`tileport mcp`: the tools for an agent of the engineer's own choice."""

import contextlib

from workbench.cli import flags
from workbench.cli.reporting import reporting
from workbench.workspace.options import RunOptions


def mcp(
    directory: flags.Directory = flags.DEFAULT_DIRECTORY,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
) -> None:
    # Not for --help: the SDK is slow to import.
    from workbench.base.settings import load_settings
    from workbench.cli.mcp_server import make_server, serve_on_standard_streams
    from workbench.session.visitor import Visitor

    with reporting():
        settings = load_settings()
    with contextlib.closing(Visitor(directory, RunOptions(python, device=device, gpu=gpu))) as visitor:
        serve_on_standard_streams(make_server(visitor, settings))
