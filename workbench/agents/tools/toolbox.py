"""Which tools there are, and how a call is carried out. None approves, runs a shell or writes a file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from workbench.agents.desk import Desk
from workbench.agents.replies import Setback
from workbench.agents.secrets import redact
from workbench.agents.tools.editing import EditFile, WriteFile
from workbench.agents.tools.reading import Guide, ListFiles, LookUp, ReadFile, ReadPort, Search, Show
from workbench.agents.tools.steps import EditStep
from workbench.agents.tools.tool import Tool
from workbench.agents.tools.trying import Ask, Check, Run, Time, Witness
from workbench.base.errors import BadInput
from workbench.base.text import sendable

Tools = Sequence[type[Tool]]

LOOKING: Tools = (Show, Guide, ListFiles, ReadFile, Search, LookUp, ReadPort, Check, Witness, Run, Time, Ask)
ALL: Tools = (*LOOKING, EditFile, WriteFile, EditStep)

CORRECTION = "The engineer says:"

_LONGEST_RESULT = 40_000
_BRIEF_VALUE, _BRIEF_LINE, _BRIEF_LINES = 60, 160, 6


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False

    @property
    def brief(self) -> str:
        """For the pane and the stored conversation."""
        lines = [line for line in self.text.split("\n") if line.strip()]
        more = [f"… {len(lines) - _BRIEF_LINES} more lines"] * (len(lines) > _BRIEF_LINES)
        return "✗ " * self.is_error + "\n".join(
            [*(line[:_BRIEF_LINE] for line in lines[:_BRIEF_LINES]), *more]
        )


def call_tool(tools: Tools, desk: Desk, name: str, arguments: str) -> ToolResult:
    """`arguments` is JSON. A wrong call gives an error for the agent. A fault of the set-up is raised."""
    try:
        text, is_error = read_call(tools, name, arguments).run(desk), False
    except (Setback, BadInput) as refusal:
        text, is_error = str(refusal), True
    if len(text) > _LONGEST_RESULT:
        text = f"{text[:_LONGEST_RESULT]}\n(The rest is cut off.)"
    return ToolResult(redact(sendable(text)), is_error)


def read_call(tools: Tools, name: str, arguments: str) -> Tool:
    tool = next((each for each in tools if each.name == name), None)
    if tool is None:
        raise Setback(f"There is no tool {name!r} here. There are: {', '.join(each.name for each in tools)}.")
    try:
        return tool.model_validate_json(arguments.strip() or "{}")
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors()[:5]
        )
        takes = ", ".join(tool.model_fields) or "no arguments"
        raise Setback(f"`{name}` was not run. It takes {takes}.\n" + "\n".join(faults)) from None


def describe_call(name: str, arguments: str) -> str:
    """In one line, but for a question, which is meant for the engineer."""
    fields = arguments_of(arguments)
    if name == Ask.name and isinstance(question := fields.get("question"), str):
        return redact(f"{name}: {question}")
    values = {key: redact(json.dumps(value, ensure_ascii=False)) for key, value in fields.items()}
    shown = (f"{key}={text[:_BRIEF_VALUE]}{'…' * (len(text) > _BRIEF_VALUE)}" for key, text in values.items())
    return " ".join([name, *shown])[: 2 * _BRIEF_LINE]


def arguments_of(text: str) -> dict[str, object]:
    """Empty unless the text is a JSON object."""
    try:
        fields = json.loads(text)
        json.dumps(fields, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
