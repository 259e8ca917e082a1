"""What is exported of one kernel, and of one operator."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from workbench.base.text import without_bom
from workbench.export.cubins import Cubin
from workbench.export.modules import ModulePath
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.model.operators import KernelUse, OperatorFacts, Slots
from workbench.model.reports import Report
from workbench.runner.device.cases import GpuCase
from workbench.toolchain.glue import is_glue

_LEGAL_WORDS = re.compile(r"copyright|licen[sc]e|spdx", re.IGNORECASE)
_NO_PROSE = re.compile(r"#!|#.*coding[:=]")


@dataclass(frozen=True)
class ExportedPort:
    """A port with its evidence. `name` is that of its folder and its C function, and `module` its Rust path.

    `cases` are for its tests, and hold the launches' own contents only `with_data`.
    `untested` has the launches that got no stand-in. An operator's own kernel has no original.
    """

    name: str
    module: ModulePath
    facts: KernelFacts
    rust: str
    launches: tuple[Launch, ...]
    report: Report
    is_approved: bool
    approval_reason: str
    cases: tuple[GpuCase, ...] = ()
    untested: tuple[int, ...] = ()
    with_data: bool = False
    cubins: tuple[Cubin, ...] = ()
    warnings: tuple[str, ...] = ()
    has_original: bool = True

    @property
    def is_for_callers(self) -> bool:
        """The others are there for the operators."""
        return self.has_original and not is_glue(self.facts.kernel)

    @property
    def licensed_rust(self) -> str:
        return _licensed(self.rust, self.facts)


@dataclass(frozen=True)
class ExportedOperator:
    """An operator with its evidence. `name` is that of its folder, and `rust_name` its own under `ops`.

    `calls` are in words, and `launches` are those that they make. `uses` has its kernels and its glue.
    `supplied` says how the Python calls each function that the rules make a parameter. `exact` has the
    kinds of number in each parameter for which the Python tells a narrower class apart.
    """

    name: str
    rust_name: str
    facts: OperatorFacts
    rust: str
    calls: tuple[str, ...]
    launches: tuple[Launch, ...]
    uses: Mapping[str, KernelUse]
    report: Report
    is_approved: bool = False
    approval_reason: str = ""
    supplied: Mapping[str, Slots] = field(default_factory=dict)
    exact: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def licensed_rust(self) -> str:
        return _licensed(self.rust, self.facts)


def _licensed(rust: str, facts: KernelFacts) -> str:
    """The Rust under the licence header of each Python file that it was ported from."""
    headers, rust = dict.fromkeys(filter(None, map(licence_header, facts.files.values()))), without_bom(rust)
    return "".join(f"{header}\n" for header in headers if header not in rust) + rust


def licence_header(python: str) -> str:
    """The file's opening comment as a Rust comment, if it speaks of a licence or a copyright."""
    lines = (line.strip() for line in without_bom(python).splitlines())
    opening = itertools.takewhile(lambda line: not line or line.startswith("#"), lines)
    prose = [line for line in opening if not _NO_PROSE.match(line)]
    text = "\n".join(line.lstrip("#").removeprefix(" ") for line in prose).strip("\n")
    if not _LEGAL_WORDS.search(text):
        return ""
    return "".join(f"// {line}".rstrip() + "\n" for line in text.split("\n"))
