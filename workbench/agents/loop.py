"""The one loop that every role runs: ask, carry out the calls, weigh the last reply, and say what is wrong.

For a model that calls no tool, each attempt is a prompt that stands alone.
"""

import json
from collections.abc import Iterator
from dataclasses import replace

from workbench.agents.client import CHANNEL, Answer, ModelClient, ModelPrompt
from workbench.agents.conversation import Turn
from workbench.agents.faults import ModelFault
from workbench.agents.goal import Goal
from workbench.agents.notebook import Notebook
from workbench.agents.prompting import discretion
from workbench.agents.provider import Message
from workbench.agents.replies import Setback, prose_of, without_thinking
from workbench.agents.secrets import redact
from workbench.agents.task import TaskResult
from workbench.agents.tools.toolbox import CORRECTION, ToolResult, arguments_of, call_tool, describe_call
from workbench.agents.usage import Usage
from workbench.base.jobs import Speaker, TurnTaken
from workbench.base.settings import Role, Settings

_ADVICE = "Give it a hint, edit the file yourself, or choose a stronger model."
_NO_STEPS = "Not run: you have used all your steps. Reply now, with no call."
_LEFT_OUT = "(Left out, to fit the window. Call again if you need it.)"
# Results that stay whole when the window is short.
_RECENT = (6, 2)


class Loop:
    def __init__(self, goal: Goal, role: Role, settings: Settings, notebook: Notebook) -> None:
        self._goal, self._role, self._settings, self._notebook = goal, role, settings, notebook
        self._desk, self._job, self._state = goal.desk, goal.desk.job, notebook.state
        self._client = ModelClient(settings, role, self._job, self._on_request)
        self._client.usage = self._state.usage
        self._tools = [tool for tool in goal.tools if tool.is_offered(self._desk)]
        self._results_seen: set[tuple[str, ...]] = set()

    def pursue(self) -> TaskResult:
        """The turns of the result are those between the request and the last reply."""
        if self._state.passed:
            self._desk.recheck(*self._state.passed)
        self._desk.restore(self._state.rust, self._state.plan)
        try:
            problem = self._work()
        except ModelFault as fault:
            problem = str(fault)
        finally:
            self._save()
        result, usage = self._goal.result(), self._client.usage
        self._job.say(
            CHANNEL, f"The {self._role} used {usage}" + f", in {usage.steps} steps" * bool(usage.steps) + "."
        )
        return replace(result, problem=problem or result.problem, usage=usage, turns=tuple(self._state.turns))

    def _work(self) -> str:
        """Empty once the goal is reached, else why it was given up."""
        most, fruitless = self._settings.max_attempts, 0
        while True:
            if calls := self._unanswered():
                was_told = any(message.get("content") == _NO_STEPS for message in self._state.messages)
                are_new = [self._carry_out(call) for call in calls]
                fruitless = 0 if any(are_new) or self._job.steering.has_words else fruitless + 1
                if was_told:
                    return f"the model used all its steps (max_steps = {self._settings.max_steps})\n{_ADVICE}"
                if fruitless >= most:
                    return f"the model's calls failed or repeated themselves {most} times in a row\n{_ADVICE}"
            self._take_corrections()
            answer = self._client.ask(self._prompts)
            if answer.message:
                self._take_calls(answer, answer.message)
            elif self._job.steering.has_words:
                self._keep_reply(answer.text)
            elif not (setback := self._weigh(answer)):
                if not self._job.steering.has_words:
                    return ""
                self._keep_reply(answer.text)
            elif len(self._state.setbacks) >= most:
                return (
                    f"the model used all its attempts (max_attempts = {most}). The last: {setback}\n{_ADVICE}"
                )

    def _prompts(self) -> Iterator[ModelPrompt]:
        state = self._state
        tools = self._tools if self._client.has_tools or state.messages else []
        functions = (
            {"name": t.name, "description": t.description(), "parameters": t.parameters()} for t in tools
        )
        definitions = [{"type": "function", "function": each} for each in functions]
        if not state.messages:
            for prompt in self._goal.prompts(state.setbacks, [tool.name for tool in tools]):
                user = "\n\n".join([prompt.user, *state.corrections])
                yield ModelPrompt(prompt.system, user, tools=definitions)
            return
        yield ModelPrompt(*state.openings[0], state.messages, definitions)
        for recent in _RECENT:
            for opening in state.openings:
                yield ModelPrompt(*opening, _shortened(state.messages, recent), definitions)

    def _take_calls(self, answer: Answer, message: Message) -> None:
        state = self._state
        state.openings = state.openings or [(each.system, each.user) for each in self._prompts()]
        taken = {call["id"] for each in state.messages for call in each.get("tool_calls", ())}
        for number, call in enumerate(message["tool_calls"]):
            if not call.get("id") or call["id"] in taken:  # as some local servers send them
                call["id"] = f"c{len(state.messages):04}{number:04}"
            taken.add(call["id"])
        state.messages.append(message)
        self._say("model", without_thinking(answer.text))
        self._save()

    def _unanswered(self) -> list[Message]:
        messages = self._state.messages
        answered = {each.get("tool_call_id") for each in messages}
        return [
            call for each in messages for call in each.get("tool_calls", ()) if call["id"] not in answered
        ]

    def _carry_out(self, call: Message) -> bool:
        """Says whether the model has learnt anything new by it."""
        function, job = call["function"], self._job
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        described = describe_call(name, arguments)
        if self._client.usage.steps >= self._settings.max_steps:
            result = ToolResult(_NO_STEPS, is_error=True)
        else:
            job.steering.wait_before(described, job.raise_if_cancelled)
            job.emit(TurnTaken("call", described))
            if job.steering.has_words:
                result = ToolResult("Not run, since the engineer has something to say.", is_error=True)
            else:
                result = call_tool(self._tools, self._desk, name, arguments)
            self._client.usage += Usage(steps=1)
            self._state.turns.append(Turn("call", described))
            self._say("result", result.brief)
        # Servers refuse a conversation in which a call has no name, or arguments that are no JSON object.
        function.update(name=name or "unnamed", arguments=arguments if arguments_of(arguments) else "{}")
        self._state.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result.text})
        self._save()
        seen = len(self._results_seen)
        self._results_seen.add(
            (name, json.dumps(arguments_of(arguments), sort_keys=True), self._desk.rust, result.text)
        )
        return len(self._results_seen) > seen and not result.is_error

    def _weigh(self, answer: Answer) -> str:
        """The headline of the setback; empty if the goal is reached."""
        state = self._state
        try:
            if answer.truncated:
                raise Setback("The reply ran past the length limit. Say less, and prefer edits to a file.")
            self._goal.take(answer.text, after_tools=bool(state.messages))
        except Setback as setback:
            state.setbacks.append(str(setback))
            headline = str(setback).partition("\n")[0]
            self._keep_reply(answer.text)
            if state.messages:
                state.messages.append(
                    {"role": "user", "content": discretion(self._desk.subject)(str(setback))}
                )
            self._say("tileport", headline)
            self._job.say(
                CHANNEL, f"Attempt {len(state.setbacks)} of {self._settings.max_attempts}: {headline}"
            )
            self._save()
            return headline
        return ""

    def _keep_reply(self, text: str) -> None:
        """For one that is not the last."""
        if self._state.messages:
            self._state.messages.append({"role": "assistant", "content": text or "(nothing)"})
        self._say("model", prose_of(text))

    def _take_corrections(self) -> None:
        if self._state.news and self._state.messages:  # a first prompt has the file as it is
            self._state.messages.append({"role": "user", "content": self._state.news})
        self._state.news = ""
        if words := self._job.steering.take_words():
            if self._state.messages:
                self._state.messages.append({"role": "user", "content": f"{CORRECTION} {words}"})
            else:
                self._state.corrections.append(f"{CORRECTION} {words}")
            self._say("engineer", words)
            self._save()

    def _say(self, speaker: Speaker, text: str) -> None:
        self._state.turns += [Turn(speaker, redact(text))] * bool(text)
        self._job.emit(TurnTaken(speaker, redact(text)))

    def _on_request(self, prompt: ModelPrompt, spent: Usage) -> None:
        self._save(spent)
        for message in prompt.messages:
            if message["role"] != "assistant":
                self._notebook.log_sent(message["role"], message["content"])

    def _save(self, spent: Usage | None = None) -> None:
        state, desk = self._state, self._desk
        state.usage = spent or self._client.usage
        state.rust = None if desk.rust == desk.start else desk.rust
        state.plan = None if desk.plan == desk.subject.plan else desk.plan
        state.passed = (desk.last_passed.rust, desk.last_passed.plan) if desk.last_passed else None
        self._notebook.save()


def _shortened(messages: list[Message], recent: int) -> list[Message]:
    """Without the text of the older results."""
    older = [at for at, each in enumerate(messages) if each["role"] == "tool"][:-recent]
    return [
        {**each, "content": _LEFT_OUT} if at in older and len(each["content"]) > len(_LEFT_OUT) else each
        for at, each in enumerate(messages)
    ]
