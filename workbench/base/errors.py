"""Errors that are shown to the user as a message, never as a traceback."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Place:
    """A line of a file; line 0 means the file as a whole."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class TileportError(Exception):
    """An error for the user. Says where, why and what to do next."""

    exit_status = 2

    def __init__(self, cause: str, next_step: str = "", place: Place | None = None) -> None:
        super().__init__(cause, next_step, place)
        self.cause = cause
        self.next_step = next_step
        self.place = place

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text}\n{self.next_step}" if self.next_step else text


class BadInput(TileportError):
    """Something that the user gave and that cannot be used."""


class ToolchainError(TileportError):
    """A missing or broken tool, for which no port is to blame."""

    exit_status = 3


class Unsupported(TileportError):
    """A valid kernel or launch that the rules cannot port."""

    exit_status = 1
