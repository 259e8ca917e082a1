"""What the prover answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from workbench.base.errors import Place
from workbench.model.facts import Parameter
from workbench.model.launches import Grid, Launch

# What the launch of a gap changes besides: types, strides and constants; types and strides; or nothing.
Packing = Literal["all", "arrays", ""]

UNDEFINED = "the original is not defined on this launch, so a proof would say nothing"


@dataclass(frozen=True)
class FreeConstants:
    """Constants that both programs take at run time: their names, and the positions of their generics."""

    names: tuple[str, ...] = ()
    generics: tuple[int, ...] = ()

    def among(self, parameters: Sequence[Parameter]) -> tuple[Parameter, ...]:
        return tuple(
            replace(each, constant=False) if each.name in self.names else each for each in parameters
        )


NONE_FREE = FreeConstants()


@dataclass(frozen=True)
class Proved:
    """Both sides leave equal memory in this instance. `steps` is what the solver spent."""

    steps: int


@dataclass(frozen=True)
class Site:
    """An operation of Tile IR and the line that it comes from."""

    operation: str
    place: Place | None


@dataclass(frozen=True)
class Suspect:
    """A launch on which the sides may differ; only running it shows whether they do.

    The blocks are those to look at. `element` is an array and an offset from its first element.
    """

    launch: Launch
    original_block: Grid
    port_block: Grid
    element: tuple[str, int] | None = None


@dataclass(frozen=True)
class NotProved:
    """Why there is no proof. It does not say that the port is wrong. The smaller candidate is first."""

    reason: str
    original: Site | None = None
    port: Site | None = None
    candidates: tuple[Suspect, ...] = ()

    def __str__(self) -> str:
        sites = (("Python", self.original), ("Rust", self.port))
        where = [
            f"`{site.operation}` in {side} line {site.place.line}"
            for side, site in sites
            if site and site.place
        ]
        return f"{self.reason} ({', '.join(where)})" if where else self.reason


@dataclass(frozen=True)
class Gap:
    """Something that the launcher admits and no instance covers, with a launch for it if one was found."""

    reason: str
    rust_line: int | None = None
    launch: Launch | None = None
    arch: str | None = None


class NoProof(Exception):
    """Ends a proof at something that is not understood, or too large."""

    def __init__(self, reason: str, original: Site | None = None, port: Site | None = None) -> None:
        super().__init__(reason)
        self.reason, self.original, self.port = reason, original, port
