"""The agents' tools as an MCP server."""

import uuid
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from workbench.agents.prompting import render_text
from workbench.agents.tools.tool import Tool
from workbench.agents.tools.toolbox import CORRECTION, LOOKING
from workbench.base.jobs import Job
from workbench.base.settings import Settings
from workbench.pipeline.outside_agents import OFFERED, ListUnits, OutsideCall
from workbench.session.visitor import Visitor

_UNIT = {"type": "string", "description": "The kernel or operator, as `list_units` names it."}
# Clients give up on a call that is silent for long, and a check or the engineer can take minutes.
_SECONDS_BETWEEN_SIGNS = 5.0


def make_server(visitor: Visitor, settings: Settings) -> Server[Any]:
    session, one_at_a_time = uuid.uuid4().hex, anyio.Lock()

    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_definition(tool) for tool in OFFERED])

    async def call_tool(
        context: ServerRequestContext[Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        client, arguments = context.session.client_params, dict(asked.arguments or {})
        unit, job = str(arguments.pop("unit", "")), Job()
        call = OutsideCall(client.client_info.name if client else "", session, asked.name, unit, arguments)
        async with anyio.create_task_group() as beside:
            beside.start_soon(_show_signs_of_life, context)
            try:
                # An edit and its check often come together, and must run in that order.
                async with one_at_a_time:
                    result = await anyio.to_thread.run_sync(visitor.call, call, job, abandon_on_cancel=True)
            finally:
                job.cancel()
                beside.cancel_scope.cancel()
        return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=result.is_error)

    return Server(
        "tileport",
        version=version("tileport"),
        instructions=render_text("tools/instructions", steps=settings.max_steps, correction=CORRECTION),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_on_standard_streams(server: Server[Any]) -> None:
    async def run() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)


def _definition(tool: type[Tool]) -> types.Tool:
    schema = tool.parameters()
    if tool is not ListUnits:
        schema |= {
            "properties": {"unit": _UNIT, **schema["properties"]},
            "required": ["unit", *schema["required"]],
        }
    hints = types.ToolAnnotations(
        read_only_hint=tool in (ListUnits, *LOOKING), destructive_hint=False, open_world_hint=False
    )
    return types.Tool(name=tool.name, description=tool.description(), input_schema=schema, annotations=hints)


async def _show_signs_of_life(context: ServerRequestContext[Any]) -> None:
    seconds = 0.0
    while True:
        await anyio.sleep(_SECONDS_BETWEEN_SIGNS)
        seconds += _SECONDS_BETWEEN_SIGNS
        await context.session.report_progress(seconds)
