"""The one loop that every agent runs: ask, weigh the reply, and send back what is wrong with it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from workbench.agents.client import CHANNEL, ModelClient, ModelPrompt
from workbench.agents.faults import ModelFault
from workbench.agents.replies import Setback
from workbench.agents.task import TaskResult
from workbench.base.jobs import Job
from workbench.base.settings import Role, Settings


class Goal(Protocol):
    def prompts(self, setbacks: Sequence[str]) -> Iterable[ModelPrompt]:
        """The same request at falling lengths. Each stands alone, so no attempt pays for earlier ones."""

    def take(self, reply: str) -> None:
        """Raises Setback unless this reply finishes the task."""

    def result(self) -> TaskResult:
        """The best that there is so far."""


def pursue(goal: Goal, role: Role, settings: Settings, job: Job) -> TaskResult:
    client = ModelClient(settings, role, job)
    try:
        problem = _attempt(goal, client, settings.max_attempts, job)
    except ModelFault as fault:
        problem = str(fault)
    result = goal.result()
    job.say(CHANNEL, f"The {role} used {client.usage}.")
    return replace(result, problem=problem or result.problem, usage=client.usage)


def _attempt(goal: Goal, client: ModelClient, attempts: int, job: Job) -> str:
    setbacks: list[str] = []
    for number in range(1, attempts + 1):
        answer = client.ask(partial(goal.prompts, setbacks))
        try:
            if answer.truncated:
                raise Setback("The reply ran past the length limit. Say less, and prefer edits to a file.")
            goal.take(answer.text)
        except Setback as setback:
            setbacks.append(str(setback))
            job.say(CHANNEL, f"Attempt {number} of {attempts}: {_headline(setbacks[-1])}")
        else:
            return ""
    return (
        f"the model used all its attempts (max_attempts = {attempts}). The last: {_headline(setbacks[-1])}\n"
        "Give it a hint, edit the file yourself, or choose a stronger model."
    )


def _headline(setback: str) -> str:
    return setback.partition("\n")[0]
