"""Both sides' Tile IR for one launch, as text, and its lines side by side."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.pipeline.checks import launches_of
from workbench.toolchain.results import Problem
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.render import describe_launch
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

Pair = tuple[str, str, bool]
"""A line of each side, and whether they are the same operation on the same types."""

# A safe port computes other indices than the Python, which would bury the rest.
IR_DETAILS = ("floats, accesses and control flow", "also integers and addresses", "everything")

_LONG_LISTING = 2000
_PARAMETERS = re.compile(r"(entry @\S+?)\([^()]*\)")
_OPERATION = re.compile(r"\s*%[^=]* = (\w+)")
_BOOKKEEPING = re.compile(r"constant|assume|make_token|join_tokens|reshape|broadcast|make_\w+_view")
_STRUCTURE = re.compile(r"for$|if$|loop|load|store|atomic|reduce|scan")
_FLOAT_TILE = re.compile(r"tile<(\d+x)*[bt]?f\d")


@dataclass(frozen=True)
class Listings:
    """Both sides' Tile IR for launch `index` of `count`. If the port does not compile, `rust` says why."""

    index: int
    count: int
    launch: str
    python: str
    rust: str


def ir_listings(workspace: Workspace, status: KernelStatus, index: int, job: Job) -> Listings:
    launches = launches_of(status) if status.facts else []
    if not status.facts or not launches or status.snapshot.rust is None:
        raise BadInput("There is no Tile IR to show until this kernel has a launch and a port.")
    index %= len(launches)
    toolchain, arch = workspace.toolchain, next(iter(workspace.options.archs), DEFAULT_ARCH)
    original = workspace.loader.compile(status.facts, launches[index], arch, job)
    build = toolchain.build(status.snapshot.rust, launches, job)
    port = toolchain.lower(build, arch, job)[index] if build.ok else None
    if port is None or isinstance(port, Problem):
        rust = port.message if port else "The Rust does not build."
    else:
        rust = toolchain.disassemble(port.bytecode, job, locations=False)
    python = toolchain.disassemble(original.bytecode, job, locations=False)
    return Listings(index, len(launches), describe_launch(launches[index]), python, rust)


def align(python: str, rust: str, detail: str) -> list[Pair]:
    """`detail` is one of IR_DETAILS."""
    if detail != IR_DETAILS[2]:
        python, rust = (_PARAMETERS.sub(r"\1(…)", text) for text in (python, rust))
    sides = (text.rstrip().split("\n") for text in (python, rust))
    left, right = ([line for line in side if _is_shown(line, detail)] for side in sides)
    shapes = [[re.sub(r"[%@][\w.#$-]+", "%", line).strip() for line in side] for side in (left, right)]
    pairs: list[Pair] = []
    matcher = SequenceMatcher(None, shapes[0], shapes[1], autojunk=len(right) > _LONG_LISTING)
    for kind, start, stop, other_start, other_stop in matcher.get_opcodes():
        both = zip_longest(left[start:stop], right[other_start:other_stop], fillvalue="")
        pairs += [(ours, theirs, kind == "equal") for ours, theirs in both]
    return pairs


def _is_shown(line: str, detail: str) -> bool:
    if detail == IR_DETAILS[2] or not (operation := _OPERATION.match(line)):
        return True
    if _BOOKKEEPING.fullmatch(operation[1]):
        return False
    return detail == IR_DETAILS[1] or bool(_STRUCTURE.match(operation[1]) or _FLOAT_TILE.search(line))
