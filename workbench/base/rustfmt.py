"""Runs rustfmt with the settings that workspaces and exported crates get."""

from pathlib import Path

from workbench.base import processes
from workbench.base.errors import TileportError, ToolchainError

INSTALL_RUSTFMT = "Run `rustup component add rustfmt`."
_COMMAND = ("rustfmt", "--config-path", Path(__file__).parents[1] / "toolchain/rust/rustfmt.toml")


class Unformattable(TileportError):
    """A text that a working rustfmt has refused."""


def format_rust(text: str) -> str:
    """For Rust that tileport wrote. Raises ToolchainError if rustfmt fails on any text."""
    done = processes.run(_COMMAND, timeout=60, input=text.encode(errors="replace"))
    if done.ok:
        return done.stdout_text
    why = f"{done.ending}: {done.stderr_text.strip()[:500]}"
    if not processes.run(_COMMAND, timeout=60).ok:
        raise ToolchainError(f"rustfmt does not run; it ended with {why}", INSTALL_RUSTFMT)
    cause = f"tileport wrote Rust on which rustfmt ended with {why}"
    raise Unformattable(cause, "The kernel is not to blame. Please report this.")
