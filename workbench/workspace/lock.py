"""One tileport at a time changes a workspace. The system drops the lock when its holder dies."""

import contextlib
import getpass
import os
import socket
import time
from pathlib import Path

import filelock

from workbench.base.errors import BadInput, Place
from workbench.workspace.files import cannot_write, read_text

_ADMITTING = "guests are admitted\n"


class Held(BadInput):
    """A workspace that another tileport has. With `admits_guests`, that one is the workbench."""

    admits_guests = False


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
            holder, _, rest = (read_text(path) or "").partition("\n")
            advice = "Quit that tileport, or choose another folder with --out."
            held = Held(f"This workspace is held by {holder or 'another tileport'}.", advice, place)
            held.admits_guests = rest == _ADMITTING
            raise held from None
        except OSError as error:
            if error.filename:
                raise cannot_write(workspace, error) from error
            cause = f"Cannot lock this workspace: {error.strerror}."
            raise BadInput(cause, "Put it on a file system with locks.", place) from error

    def admit_guests(self) -> None:
        with contextlib.suppress(OSError), Path(self._lock.lock_file).open("a", encoding="utf-8") as file:
            file.write(_ADMITTING)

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
