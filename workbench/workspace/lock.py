"""One tileport at a time in a workspace. The system drops the lock when its holder dies."""

import contextlib
import fcntl
import getpass
import os
import socket
import time
from pathlib import Path

from workbench.base.errors import BadInput, Place
from workbench.workspace.files import cannot_write, read_text


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


class Lock:
    def __init__(self, path: Path, workspace: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise cannot_write(workspace, error) from error
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._descriptor)
            holder = (read_text(path) or "").strip() or "another tileport"
            raise BadInput(
                f"This workspace is held by {holder}.",
                "Quit that tileport, or choose another folder with --out.",
                Place(str(workspace)),
            ) from None
        except OSError as error:
            os.close(self._descriptor)
            cause = f"Cannot lock this workspace: {error.strerror}."
            raise BadInput(cause, "Put it on a file system with locks.", Place(str(workspace))) from error
        holder = f"{user_name()} on {socket.gethostname()} (process {os.getpid()}, since {time.ctime()})"
        # A full disk must not keep the workspace shut.
        with contextlib.suppress(OSError):
            os.ftruncate(self._descriptor, 0)
            os.write(self._descriptor, f"{holder}\n".encode())

    def release(self) -> None:
        with contextlib.suppress(OSError):
            os.ftruncate(self._descriptor, 0)
        os.close(self._descriptor)
