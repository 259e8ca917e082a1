"""The line from `tileport mcp` to an open workbench: a connection for each call, with JSON each way.

Its socket has a name but no file, so a kill leaves nothing behind. Each end talks only to its own user.
"""

import json
import os
import select
import socket
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.workspace.files import digest

_POLL_SECONDS = 0.05


def listen(root: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(_address(root))
        listener.listen()
    except OSError:
        listener.close()
        raise
    return listener


def connect(root: Path) -> socket.socket | None:
    """None unless this user has the workspace open in the workbench."""
    link = socket.socket(socket.AF_UNIX)
    if link.connect_ex(_address(root)) == 0 and is_our_user(link):
        return link
    link.close()
    return None


def is_our_user(link: socket.socket) -> bool:
    credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    return bool(struct.unpack("iII", credentials)[1] == os.getuid())


def send(link: socket.socket, message: dict[str, Any]) -> None:
    link.sendall(json.dumps(message).encode() + b"\n")


def receive(link: socket.socket, raise_if_cancelled: Callable[[], None]) -> dict[str, Any]:
    """Raises ConnectionError if the other end has gone."""
    line = bytearray()
    while not line.endswith(b"\n"):
        raise_if_cancelled()
        if select.select([link], [], [], _POLL_SECONDS)[0]:
            if not (chunk := link.recv(1 << 16)):
                raise ConnectionError
            line += chunk
    message: dict[str, Any] = json.loads(line)
    return message


def _address(root: Path) -> str:
    return f"\0tileport-{os.getuid()}-{digest(str(root))}"
