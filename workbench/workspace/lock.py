"""One tileport at a time in a workspace. The system drops the lock when its holder dies."""

import contextlib
import getpass
import os
import socket
import time
from pathlib import Path

import filelock

from workbench.base.errors import BadInput, Place
from workbench.workspace.files import cannot_write, read_text


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


class Lock:
    """The hold on a workspace. Its file names the holder."""

    def __init__(self, path: Path, workspace: Path) -> None:
        # A soft lock would outlive a killed holder.
        self._lock = filelock.FileLock(path, thread_local=False, fallback_to_soft=False, on_acquired=_sign)
        place = Place(str(workspace))
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            holder = (read_text(path) or "").strip() or "another tileport"
            advice = "Quit that tileport, or choose another folder with --out."
            raise BadInput(f"This workspace is held by {holder}.", advice, place) from None
        except OSError as error:
            if error.filename:
                raise cannot_write(workspace, error) from error
            cause = f"Cannot lock this workspace: {error.strerror}."
            raise BadInput(cause, "Put it on a file system with locks.", place) from error

    def release(self) -> None:
        with contextlib.suppress(OSError):
            os.truncate(self._lock.lock_file, 0)
        self._lock.release()


def _sign(descriptor: int) -> None:
    holder = f"{user_name()} on {socket.gethostname()} (process {os.getpid()}, since {time.ctime()})"
    # A full disk must not keep the workspace shut.
    with contextlib.suppress(OSError):
        os.ftruncate(descriptor, 0)
        os.write(descriptor, f"{holder}\n".encode())
