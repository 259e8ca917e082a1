"""The checks of a launcher: their order, those that two arms share, and those that `finish` makes."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from workbench.translate.builder import NotPorted
from workbench.translate.entries import RustEntry, used_when
from workbench.translate.forms import PortForm
from workbench.translate.rust import names
from workbench.translate.rust.host_spelling import HostSpeller
from workbench.translate.rust.launch_messages import message
from workbench.translate.spans import MOST
from workbench.translate.symbols import ONE, TRUE, Sym, all_of, apply, extent_of, known

# The support crate's `finish` keeps this far from the limit of 32 bits.
_LONGEST_AXIS = known(MOST - 2**25)
_COMMENT_WIDTH = 105
_FLAT_GRID = [apply("eq", Sym("blocks", "int", (known(axis),), "grid"), ONE) for axis in (1, 2)]


@dataclass(frozen=True)
class Statement:
    """`provides` has the variables that it declares, and the arrays whose rank it checks."""

    lines: tuple[str, ...]
    provides: tuple[str, ...] = ()
    is_movable: bool = True

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", re.sub(r'"(\\.|[^"\\])*"', "", " ".join(self.lines))))


@dataclass(frozen=True)
class Arm:
    """Statements, and the expression that ends them."""

    statements: list[Statement]
    end: list[str]

    @property
    def lines(self) -> list[str]:
        lines = [line for statement in self.statements for line in statement.lines]
        return [*lines, *[""] * bool(lines), *self.end]

    @classmethod
    def either(cls, test: str, yes: "Arm", no: "Arm", is_chain: bool) -> "Arm":
        """An `if`, after the statements that both arms have. With `is_chain`, `no` ends in an `if` too."""
        shared = [each for each in yes._movable(no.statements) if each in no._movable(yes.statements)]
        while (fewer := [each for each in yes._movable(shared) if each in no._movable(shared)]) != shared:
            shared = fewer
        yes, no = (cls([each for each in arm.statements if each not in shared], arm.end) for arm in (yes, no))
        rest = ["} else {", *no.lines, "}"]
        if is_chain and not no.statements:
            rest = [f"}} else {no.end[0]}", *no.end[1:]]
        return cls(shared, [f"if {test} {{", *yes.lines, *rest])

    def _movable(self, wanted: list[Statement]) -> list[Statement]:
        """Those of them that need nothing from the statements that would stay."""
        movable, staying = [], set[str]()
        for statement in self.statements:
            if statement in wanted and statement.is_movable and not staying & statement.words:
                movable.append(statement)
            else:
                staying.update(statement.provides)
        return movable

    def checks_first(self, array: str) -> bool:
        """Whether nothing looks at a list before the check that refuses an empty one."""
        first = next((each for each in self.statements if array in each.words), None)
        return bool(first and first.provides == (array,) and first.lines[0].startswith("require_list"))


def requirement(host: HostSpeller, condition: Sym, reason: str = "") -> str:
    return f"require({host.spell(condition)}, {host.quoted(message(condition, reason))})?;"


def check_of(host: HostSpeller, condition: Sym, reason: str) -> Statement:
    why = names.comment_text(reason).partition(" needs it: ")[2] or names.comment_text(reason)
    cause = f"The Python's branch for the other case is not ported: {why}." * isinstance(reason, NotPorted)
    comment = (f"// {line}" for line in textwrap.wrap(cause, _COMMENT_WIDTH))
    return Statement((*comment, requirement(host, condition, reason)))


def in_order(conditions: Mapping[Sym, str]) -> list[tuple[Sym, str]]:
    """Tile sizes come first, since the other conditions are brief only where those are sound."""
    rows = dict(conditions)
    if all(each in rows for each in _FLAT_GRID):
        rows = {all_of(_FLAT_GRID): "the grid must be one-dimensional"} | rows
        rows = {each: why for each, why in rows.items() if each not in _FLAT_GRID}
    return sorted(rows.items(), key=lambda row: (row[0].op != "is_power_of_2", row[0].op == "fits"))


def enforced_later(entry: RustEntry, port: PortForm) -> Iterator[Sym]:
    """What `finish` asks of the extents of the arrays that a safe entry is given."""
    outputs = entry.ownership.outputs if entry.ownership else {}
    passed = (entry.origins[var] for var in entry.function.params if var in entry.origins)
    for name in passed if entry.ownership else ():
        output = outputs.get(name)
        if used_when(entry, name) != TRUE or name in port.optional:
            continue
        if output and (output.splits or any(len(group) > 1 for group in output.groups or ())):
            continue
        extents = [extent_of(name, axis) for axis in range(entry.variant.rank(name))]
        sizes = [*extents, Sym("size_of", "int", name=name)] if len(extents) == 1 else extents
        yield from (apply("le", size, _LONGEST_AXIS) for size in sizes)
        yield from (apply("ge", extent, ONE) for extent in extents if output and output.band)
