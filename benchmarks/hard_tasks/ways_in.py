"""The ways in which a task that is set up gets to an agent."""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.hard_tasks.tasks import ON_CPU, Task
from workbench.base.jobs import Job
from workbench.pipeline.model_requests import Request, consult
from workbench.pipeline.outside_agents import OutsideCall, serve
from workbench.workspace.workspace import Workspace


def run_loop(task: Task, root: Path, model: str, api_base: str | None) -> str:
    """Why the model gave up, if it did. A draft and a repair are asked for by a key, with no words."""
    by_key: dict[str, Request] = {"refused": "draft", "repair": "repair"}
    request = by_key.get(task.kind, "reprompt")
    with Workspace.open(root, replace(ON_CPU, model=model, api_base=api_base)) as workspace:
        text = "" if task.kind in by_key else task.request
        return consult(workspace, task.unit, request, text, "generate", Job()).problem


def for_a_client(task: Task, root: Path) -> dict[str, object]:
    command = str(Path(sys.executable).with_name("tileport"))
    server = {"command": command, "args": ["mcp", str(root.resolve()), "--device", "cpu"]}
    request = f"The unit is `{task.unit}`. {task.request} Propose the result."
    return {"mcpServers": {"tileport": server}, "request": request}


def solve(task: Task, root: Path) -> str:
    """The tools' refusal, if there is one."""
    with Workspace.open(root, ON_CPU) as workspace:
        for tool, arguments in (("write", {"text": task.solution}), ("propose", {"summary": "The solution"})):
            result = serve(workspace, OutsideCall("solution", "one", tool, task.unit, {**arguments}), Job())
            if result.is_error:
                return result.text
    return ""
