"""The one way to write a file: whole or not at all, so that a reader never sees half of it."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path


def write_atomically(
    path: Path,
    data: bytes,
    mode: int | None = None,
    *,
    in_place: bool = False,
    durable: bool = False,
    part: Path | None = None,
    before_replacing: Callable[[], None] = lambda: None,
) -> None:
    """With `in_place` a link is followed and the file's permissions stay. A `durable` file outlasts a crash.

    The data passes through `part`, which a kill leaves behind. `before_replacing` is called at the last
    moment, and stops the write by raising.
    """
    if in_place:
        path = Path(os.path.realpath(path))
        with contextlib.suppress(FileNotFoundError):
            mode = stat.S_IMODE(path.stat().st_mode)
    path.parent.mkdir(parents=True, exist_ok=True)
    part = part or path.with_name(f".part-{os.urandom(8).hex()}")
    part.unlink(missing_ok=True)
    try:
        with part.open("xb") as file:
            if mode is not None:
                part.chmod(mode)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        before_replacing()
        part.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            part.unlink()
        raise


def write_if_changed(path: Path, content: str | bytes, mode: int | None = None) -> None:
    """Leaves an equal file untouched, since cargo goes by modification times."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == data:
            return
    write_atomically(path, data, mode)


@contextlib.contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Keeps two commands from reading and rewriting its files at once, and leaves no file behind."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems lock no folders.
        with contextlib.suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
