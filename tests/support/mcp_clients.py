"""A real MCP client on `tileport mcp`."""

import contextlib
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters, types

from tests.support.workspaces import ON_CPU
from workbench.base.settings import load_settings
from workbench.cli.mcp_server import make_server
from workbench.session.visitor import Visitor

NAME = types.Implementation(name="Pair", version="1")


def as_a_command(root):
    command = str(Path(sys.executable).with_name("tileport"))
    started = StdioServerParameters(
        command=command, args=["mcp", str(root), "--device", "cpu"], env=dict(os.environ)
    )
    return Client(started, client_info=NAME, mode="legacy")


@contextlib.asynccontextmanager
async def in_this_process(root):
    with contextlib.closing(Visitor(root, ON_CPU)) as visitor:
        async with Client(make_server(visitor, load_settings()), client_info=NAME) as client:
            yield client


async def call(client, tool, **arguments):
    """The result's text, after a ✗ if it is an error."""
    result = await client.call_tool(tool, arguments)
    return "✗ " * result.is_error + result.content[0].text
