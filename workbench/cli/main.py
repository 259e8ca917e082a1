"""The `tileport` command."""

import difflib
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from types import FrameType
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from workbench.base.errors import BadInput
from workbench.cli import flags
from workbench.cli.json_output import empty_result, write_json
from workbench.cli.reporting import InternalError, internal_error, reporting
from workbench.workspace.layout import MANIFEST
from workbench.workspace.options import Intake, RunOptions

# Each command is the function of that name in this file of `commands/`. The list in --help imports none.
_COMMANDS = {
    "port": ("checking", "Draft and check ports without asking; approve nothing."),
    "check": ("checking", "Judge the Rust as it is on disk."),
    "bench": ("checking", "Check each port, and time it against its original on the GPU."),
    "bundle": ("checking", "Pack the GPU work for a host that has only Python and CuPy."),
    "accept": ("checking", "Take the changes that the tuner has offered, and check them."),
    "approve": ("approving", "Approve the kernels and operators that have passed."),
    "remove": ("approving", "Take ports out of a workspace; their history stays."),
    "export": ("export", "Write the approved ports as a crate that stands alone."),
    "run": ("export", "Run a command with the ports that have passed in place of its kernels."),
    "capture": ("capture", "Run a command, and record the launches that it makes."),
    "doctor": ("doctor", "Try every stage on a known-good kernel, and name the fixes."),
    "mutate": ("mutate", "Plant faults in each port, and report those that the checks miss."),
    "mcp": ("mcp", "Offer the agents' tools to any MCP client, on standard input and output."),
    "measure": ("measure", "Measure a model on the samples: pass rate, attempts, tokens and cost."),
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A script that asks for JSON gets it for a wrong flag too."""
        as_json = "--json" in takewhile(lambda word: word != "--", args)
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            if as_json:
                said = {"problems": [error.format_message()], "warnings": []}
                write_json({**said, **empty_result(self.name or "")})
            raise


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to import

        print(f"tileport {version('tileport')}")
        raise typer.Exit


def open_workbench(
    sources: flags.Sources = None,
    samples: flags.Samples = False,
    launches: flags.Launches = None,
    out: flags.Out = flags.DEFAULT_DIRECTORY,
    form: flags.Form = None,
    drafter: flags.Drafter = "rules",
    model: flags.Model = None,
    api_base: flags.ApiBase = None,
    archs: flags.Archs = None,
    kernels: flags.Kernels = None,
    operators: flags.Operators = None,
    python: flags.Python = None,
    device: flags.Device = "auto",
    gpu: flags.Gpu = None,
    widen: flags.Widen = 1.0,
    no_mouse: Annotated[bool, typer.Option("--no-mouse", help="Leave the mouse to the terminal.")] = False,
    poll: Annotated[bool, typer.Option("--poll", help="Poll for saved files, as NFS needs.")] = False,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Port cuTile Python kernels and their operators to Rust, and check each port.

    With no command, opens the workbench on SOURCE or on a workspace, or starts with the samples.
    """
    with reporting():
        _refuse_misplaced_command(sources or ())
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise BadInput("The workbench needs a terminal.", "Use `ssh -t`, or `tileport port` in a script.")
        from screens.app import run_workbench  # only this needs Textual

        sources, out = _apart_from_a_workspace(sources or [], out)
        intake = Intake(tuple(sources), samples, tuple(launches or ()), tuple(kernels or ()))
        options = RunOptions(
            python,
            drafter,
            tuple(archs or ()),
            device,
            gpu,
            model,
            api_base,
            widen,
            form,
            tuple(operators or ()),
        )
        raise typer.Exit(run_workbench(out, intake, options, mouse=not no_mouse, poll=poll))


def _apart_from_a_workspace(sources: list[str], out: Path) -> tuple[list[str], Path]:
    """A workspace among the sources stands for --out."""
    named = [each for each in sources if os.path.lexists(Path(each, MANIFEST))]
    chosen = [*named, *[str(out)] * (out != flags.DEFAULT_DIRECTORY)]
    if len(set(map(os.path.realpath, chosen))) > 1:
        raise BadInput(f"{chosen[0]} is a workspace, and another is named too.", "Name only one.")
    return [each for each in sources if each not in named], Path(named[0]) if named else out


def _refuse_misplaced_command(sources: Sequence[str]) -> None:
    for word in sources[:1]:
        close = difflib.get_close_matches(word, _COMMANDS, n=1, cutoff=0.75)
        if close and word.isalpha() and not os.path.lexists(word) and not os.path.lexists(f"{word}.py"):
            advice = f"Did you mean `tileport {close[0]}`? A command comes before all options."
            raise BadInput(f"There is no file or folder `{word}`.", advice)


def _command_list() -> str:
    rows = "\n".join(f"  {name:<8} {summary}" for name, (_, summary) in _COMMANDS.items())
    return f"\b\nCommands, each with its own --help:\n{rows}"


def _dispatch(arguments: list[str]) -> None:
    """One application for each command, since a first word that is none is a SOURCE."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    settings = {"help_option_names": ["-h", "--help"]}
    if arguments and arguments[0] in _COMMANDS:
        file, summary = _COMMANDS[arguments[0]]
        command = getattr(import_module(f"workbench.cli.commands.{file}"), arguments[0])
        app.command(cls=_Command, context_settings=settings, help=summary)(command)
        app(arguments[1:], prog_name=f"tileport {arguments[0]}")
    else:
        # Imports make little garbage, and looking for it took a seventh of the time to the first paint.
        gc.set_threshold(200_000)
        epilog = _command_list() if {"-h", "--help"} & set(arguments) else None
        app.command(context_settings=settings, epilog=epilog)(open_workbench)
        app(arguments, prog_name="tileport")


def _leave(number: int, _: FrameType | None) -> None:
    """Unwinds, so that locks are released and children stopped."""
    raise SystemExit(128 + number)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _leave)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _dispatch(sys.argv[1:])
    except Exception as error:
        print(f"error: {internal_error(error)}", file=sys.stderr)
        sys.exit(InternalError.exit_status)
