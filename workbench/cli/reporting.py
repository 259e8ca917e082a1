"""How a command fails: with one message, an exit status, and a JSON object of its usual shape."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

import platformdirs
import typer

from workbench.base.errors import BadInput, Place, TileportError
from workbench.cli.json_output import empty_result

if TYPE_CHECKING:
    from workbench.cli.terminal import Terminal


class InternalError(TileportError):
    exit_status = 70


@contextlib.contextmanager
def reporting(as_json: bool = False, command: str = "") -> Iterator["Terminal"]:
    from workbench.cli.terminal import Terminal  # it brings Rich, which --help does without

    with Terminal(as_json) as terminal:
        try:
            yield terminal
        except (typer.Exit, BrokenPipeError):
            raise
        except Exception as fault:
            error = _explained(fault)
            terminal.problem(error)
            terminal.json(empty_result(command))
            raise typer.Exit(error.exit_status) from None


def _explained(fault: Exception) -> TileportError:
    if isinstance(fault, TileportError):
        return fault
    if isinstance(fault, OSError):
        place = Place(str(fault.filename)) if fault.filename else None
        advice = "Check the path, its permissions and the free space."
        return BadInput(f"{fault.strerror or fault}.", advice, place)
    return internal_error(fault)


def internal_error(fault: Exception) -> InternalError:

    advice = "Your files are kept."
    with contextlib.suppress(OSError):
        log = platformdirs.user_cache_path("tileport", ensure_exists=True) / "last-error.txt"
        log.write_text("".join(traceback.format_exception(fault)), "utf-8", "backslashreplace")
        advice += f" Please report this with {log}."
    return InternalError(f"tileport itself failed: {type(fault).__name__}: {fault}", advice)
