"""Keeps the Python that an approval was about, so that a stale one can show what has changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath

from workbench.model.facts import KernelFacts, PythonFunction
from workbench.model.operators import OperatorFacts
from workbench.workspace.records import Record
from workbench.workspace.status import KernelStatus

_VALUES = "the values that it uses"


@dataclass(frozen=True)
class PythonChange:
    """One function then and now. Each text begins with the lines above it, for their numbers."""

    title: str
    old: str
    new: str


def with_python(record: Record, status: KernelStatus) -> Record:
    """The code as it is now, and that of earlier approvals which the record still has."""
    assert status.facts is not None
    known = {**record.python, status.basis.source: _code_of(status.facts)}
    wanted = {approval.basis.source for approval in record.approvals.values()}
    return replace(record, python={source: code for source, code in known.items() if source in wanted})


def python_changes(status: KernelStatus) -> list[PythonChange] | None:
    """Since the last approval of other Python. None if that Python was not kept, as by version 0.1."""
    record, facts = status.snapshot.record, status.facts
    older = [each for each in record.approvals.values() if each.basis.source != status.basis.source]
    if not (older and facts):
        return []
    if (then := record.python.get(max(older, key=lambda each: each.at).basis.source)) is None:
        return None
    now, functions, changes = _code_of(facts), _named(facts), []
    for name in {**now, **then}:
        old, new = then.get(name, ""), now.get(name, "")
        if old != new and (function := functions.get(name)):
            lines, start = facts.files[function.file].split("\n"), function.first_line - 1
            before = "".join(f"{line}\n" for line in lines[:start])
            title = f"{function.name} in {PurePath(function.file).name}"
            changes.append(PythonChange(title, before + old, before + new))
        elif old != new:
            changes.append(PythonChange(name, old, new))
    return changes


def _code_of(facts: KernelFacts) -> dict[str, str]:
    code = {name: function.source for name, function in _named(facts).items()}
    values = "".join(sorted(set(_values(facts))))
    return code | ({_VALUES: values} if values else {})


def _named(facts: KernelFacts) -> dict[str, PythonFunction]:
    """By names that stay as lines move."""
    named: dict[str, PythonFunction] = {}
    for function in facts.functions.values():
        name = f"{function.module}:{function.name}"
        while name in named:
            name += "'"
        named[name] = function
    return named


def _values(facts: KernelFacts) -> Iterator[str]:
    """The numbers from outside the functions. Text is left out, since it may be a secret."""
    scopes: list[Mapping[str, object]] = [each.names for each in facts.functions.values()]
    if isinstance(facts, OperatorFacts):
        scopes += [scope["names"] for key, scope in facts.scopes.items() if key]
    for names in [*scopes, *facts.hints.values()]:
        yield from (f"{name} = {value!r}\n" for name, value in names.items() if _is_numeric(value))


def _is_numeric(value: object) -> bool:
    return all(map(_is_numeric, value)) if isinstance(value, tuple) else isinstance(value, int | float)
