"""An outside agent's way to a workspace: through the workbench if that is open, or else by itself."""

import contextlib
import threading
from dataclasses import asdict
from pathlib import Path

from workbench.agents.tools.toolbox import ToolResult
from workbench.base.errors import TileportError
from workbench.base.jobs import Job
from workbench.pipeline.outside_agents import OutsideCall, serve
from workbench.session import agent_link
from workbench.workspace.directory import Directory
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace


class Visitor:
    """It holds the workspace only during a call, so that the engineer can open it between two."""

    def __init__(self, root: Path, options: RunOptions) -> None:
        self._root, self._options = root.expanduser().resolve(), options
        self._last: Workspace | None = None
        self._lock = threading.Lock()

    def call(self, call: OutsideCall, job: Job) -> ToolResult:
        """Raises only Cancelled."""
        try:
            if link := agent_link.connect(self._root):
                with link:
                    agent_link.send(link, asdict(call))
                    return ToolResult(**agent_link.receive(link, job.raise_if_cancelled))
            with self._lock, contextlib.closing(Directory(self._root)) as directory:
                return serve(self._opened(directory), call, job)
        except ConnectionError:
            return ToolResult("The workbench was closed during this call. Call again.", is_error=True)
        except TileportError as error:
            return ToolResult(str(error), is_error=True)

    def close(self) -> None:
        if self._last:
            self._last.loader.close()
            self._last.tracer.close()

    def _opened(self, directory: Directory) -> Workspace:
        """All files are read anew. The user's Python keeps running, since it takes seconds to start."""
        workspace = Workspace(directory, self._options)
        if self._last and self._last.loader.python == workspace.loader.python:
            workspace.loader, workspace.tracer = self._last.loader, self._last.tracer
        else:
            self.close()
        self._last = workspace
        return workspace
