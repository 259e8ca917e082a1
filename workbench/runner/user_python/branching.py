"""A module's own `if` and `try` statements, which often stand between a kernel and a machine with no GPU."""

import ast
import builtins
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any, Protocol

from .statements import TEST, Statement, dotted
from .type_names import ARRAY_LIBRARIES
from .unknowns import Gap, Unknown, gap_of

_EXITS = {"exit", "quit", "_exit", "skip"}

_Block = list[Statement]


class _Run(Protocol):
    """The running of a module, as `execution.py` does it."""

    values: dict[str, Any]

    def run(self, statement: Statement) -> Gap | None: ...
    def run_block(self, statements: Iterable[Statement]) -> None: ...
    def give_up(self, statement: Statement, gap: Gap, binds: Iterable[str] | None = None) -> None: ...
    def leave_out(self, statement: Statement, gap: Gap) -> None: ...
    def is_wanted(self, statement: Statement) -> bool: ...


def run_if(run: _Run, statement: Statement) -> None:
    body, orelse = statement.blocks["body"], statement.blocks["orelse"]
    gap = run.run(statement.blocks["test"][0])
    truth = run.values.pop(TEST)
    if gap and gap.pending:
        run.leave_out(statement, gap)
    elif gap:
        _run_both(run, statement, gap)
    else:
        taken, other = (body, orelse) if truth else (orelse, body)
        run.run_block(taken)
        _run_untaken(run, statement, taken, other)


def _run_both(run: _Run, statement: Statement, gap: Gap) -> None:
    """A name that only one branch binds has that value if it has any. A kernel goes before its stub."""
    body, orelse = statement.blocks["body"], statement.blocks["orelse"]
    sole_kernels = _kernels(body) ^ _kernels(orelse)
    disputed = (_rebound(run, body + orelse) | (_binds(body) & _binds(orelse))) - sole_kernels
    found: dict[str, object] = {}
    for block in (body, orelse):
        run.give_up(statement, gap, disputed)
        run.run_block(block)
        found |= {name: run.values[name] for name in _kernels(block) & run.values.keys()}
    run.values.update(found)
    run.give_up(statement, gap, disputed)


def _run_untaken(run: _Run, statement: Statement, taken: _Block, other: _Block) -> None:
    """A kernel that exists only with a GPU, or only in the script, is a kernel all the same."""
    assert isinstance(statement.node, ast.If)
    is_switched_off = isinstance(statement.node.test, ast.Constant)
    has_kernels = bool(_kernels(other)) and not _kernels(taken) and not is_switched_off
    if statement.is_main_guard and has_kernels:
        run.run_block(other)
    elif (has_kernels or statement.is_main_guard) and not _would_change_something(run, other):
        if has_kernels or run.is_wanted(statement):
            run.run_block(other)
        else:
            # A kernel outside the guard may read what only the script defines.
            fresh = _binds(other) - {*run.values, *vars(builtins), "*"}
            run.values.update(dict.fromkeys(fresh, Unknown(Gap({statement}))))


def _would_change_something(run: _Run, block: _Block) -> bool:
    owners = [run.values.get(path[0]) for each in block for path in each.use.stores if path]
    return bool(_rebound(run, block)) or any(owner is not None and owner is not sys for owner in owners)


def _rebound(run: _Run, block: _Block) -> set[str]:
    """The names that have a value, to which the block would give another."""
    rebound = set()
    for each in block:
        for name in each.use.binds & run.values.keys():
            kind = type(run.values[name])
            is_same_import = each.use.imports and issubclass(kind, ModuleType | Unknown | type(None))
            is_stub = name in each.kernels and kind is not sys.modules["cuda.tile"].kernel
            if not (is_same_import or is_stub):
                rebound.add(name)
    return rebound


def _binds(block: _Block) -> set[str]:
    return {name for each in block for name in each.use.binds}


def _kernels(block: _Block) -> set[str]:
    """With the name of cuda.tile, on which the later ones hang."""
    imported = [each for each in block if each.use.imports == [each.node] and _imports(each, ["cuda.tile"])]
    return {name for each in block for name in each.kernels} | _binds(imported)


def run_try(run: _Run, statement: Statement) -> None:
    blocks = statement.blocks
    if _has_no_alternative(statement):
        run.run_block([*blocks["body"], *blocks["orelse"], *blocks["finalbody"]])
        # A handler may import the same from elsewhere.
        for each in (each for each in blocks["handlers"] if each.use.imports):
            gaps = [gap_of(run.values.get(name)) for name in each.use.binds]
            if any(gap and gap.failure for gap in gaps):
                run.run(each)
    elif not run.run(statement):
        # Running an import again gives the reason why its name is unbound, or a library's types.
        for each in statement.inner_imports:
            [name] = each.use.binds
            is_blank = run.values.get(name, 0) is None and _imports(each, ARRAY_LIBRARIES)
            if is_blank or name not in {*run.values, "*"}:
                run.run(each)


def _has_no_alternative(statement: Statement) -> bool:
    """Whether a `try` leaves the module without kernels if it fails."""
    assert isinstance(statement.node, ast.Try)
    if any(each.kernels or _imports(each, ["cuda.tile"]) for each in statement.blocks["body"]):
        return not any(each.kernels for each in statement.blocks["handlers"])
    ends = [handler.body[-1] for handler in statement.node.handlers]
    return all(
        isinstance(end, ast.Raise) or (isinstance(end, ast.Expr) and not _EXITS.isdisjoint(dotted(end.value)))
        for end in ends
    )


def _imports(statement: Statement, modules: Iterable[str]) -> bool:
    """Whether it binds one of the modules themselves."""
    return any(
        (f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name) in modules
        for node in statement.use.imports
        for alias in node.names
    )
