"""Which kernels and operators a workspace has: choosing among them, entering them and taking them out."""

import contextlib
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.base.errors import BadInput, Place
from workbench.intake.patterns import matches
from workbench.model.facts import KernelRef
from workbench.workspace.directory import Directory
from workbench.workspace.files import read_text
from workbench.workspace.history import History, person
from workbench.workspace.layout import EDITABLE, MANIFEST, KernelLayout, OperatorLayout
from workbench.workspace.locations import Location, locate, resolve
from workbench.workspace.manifest import Manifest, ManifestEntry, folder_name


@dataclass(frozen=True)
class Chosen:
    """What a command is about. `kernels` has those that the `operators` need."""

    kernels: list[str]
    operators: list[str]


class Register:
    """The manifest of an open workspace, for use from any thread."""

    def __init__(self, directory: Directory, history: History) -> None:
        self._directory, self._history, self._root = directory, history, directory.root
        self._roots: dict[Location, str | None] = {}
        self._lock = threading.RLock()

    @property
    def manifest(self) -> Manifest:
        return self._directory.manifest

    def layout(self, name: str) -> KernelLayout:
        manifest = self.manifest
        kind = OperatorLayout if name in manifest.operators else KernelLayout
        return kind(self._root, manifest.units[name].folder)

    def matching(self, known: Collection[str], patterns: Sequence[str], noun: str) -> list[str]:
        """In the order in which they were added."""
        for pattern in patterns:
            if not any(matches(name, [pattern]) for name in known):
                example = f", such as {next(iter(known))}" if known else ""
                raise BadInput(
                    f"No {noun} in this workspace matches {pattern}.",
                    f"A pattern is matched against module:name{example}.",
                    Place(str(self._root)),
                )
        return [name for name in known if matches(name, patterns)]

    def chosen(self, kernel_patterns: Sequence[str], operator_patterns: Sequence[str]) -> Chosen:
        manifest = self.manifest
        kernels = self.matching(manifest.kernels, kernel_patterns, "kernel")
        operators = self.matching(manifest.operators, operator_patterns, "operator")
        if not operator_patterns:
            return Chosen(kernels, [] if kernel_patterns else operators)
        wanted = {kernel for operator in operators for kernel in manifest.operators[operator].kernels}
        wanted.update(kernels if kernel_patterns else ())
        return Chosen([kernel for kernel in manifest.kernels if kernel in wanted], operators)

    def reference(self, name: str) -> KernelRef:
        """Units from one folder keep to one copy of it, so a deleted file is not read from the other."""
        entries = self.manifest.units
        source = entries[name].source
        if source in self._roots:
            return KernelRef(name, self._roots[source])
        modules = {KernelRef(each).module for each, entry in entries.items() if entry.source == source}

        def fits(folder: Path) -> bool:
            return any(has_module(folder, module) for module in modules)

        root = resolve(source, self._root, fits)
        if root is None or fits(Path(root)):
            self._roots[source] = root
        return KernelRef(name, root)

    def enter(
        self,
        kernels: Sequence[KernelRef],
        operators: Sequence[KernelRef],
        python: str | None,
        archs: tuple[str, ...],
    ) -> list[str]:
        """Also takes the options to remember. Returns a warning for each unit that has moved."""
        with self._changing() as new:
            warnings = []
            new.python, new.archs = locate(python, self._root), archs
            for entries, references in ((new.kernels, kernels), (new.operators, operators)):
                for reference in references:
                    name = reference.kernel
                    if name in entries and (before := self.reference(name).root) != reference.root:
                        where = f"{reference.root or 'its installed package'}, not {before or 'its package'}"
                        warnings.append(f"{name} is now read from {where}.")
                    entry = entries.get(name) or self._new_entry(name, entries, entries is new.operators)
                    entries[name] = replace(
                        entry, source=locate(reference.root, self._root), incidental=False
                    )
            return warnings

    def rely(
        self,
        operator: str,
        kernels: Sequence[str],
        new_ones: Sequence[KernelRef] = (),
        asked_for: Collection[str] = (),
    ) -> None:
        """Makes `kernels` the operator's, and enters `new_ones` for it: as incidental, unless `asked_for`."""
        with self._changing() as new:
            for reference in (each for each in new_ones if each.kernel not in new.units):
                entry = self._new_entry(reference.kernel, new.kernels, False)
                new.kernels[reference.kernel] = replace(
                    entry, source=locate(reference.root, self._root), incidental=True
                )
            for kernel in new.kernels.keys() & asked_for:
                new.kernels[kernel] = replace(new.kernels[kernel], incidental=False)
            new.operators[operator] = replace(new.operators[operator], kernels=tuple(kernels))

    def drop(self, name: str) -> None:
        with self._changing(may_be_empty=True) as new:
            del (new.operators if name in new.operators else new.kernels)[name]

    @contextlib.contextmanager
    def _changing(self, may_be_empty: bool = False) -> Iterator[Manifest]:
        """Other threads go on reading the old manifest until the new one is whole."""
        with self._lock:
            old = self.manifest
            new = replace(old, kernels=dict(old.kernels), operators=dict(old.operators))
            yield new
            is_changed = new != old or new.dump() != read_text(self._root / MANIFEST)
            if is_changed and (new.units or may_be_empty):
                self._directory.save(new)
                self._history.commit({MANIFEST: new.dump()}, "List the kernels and their sources", person())

    def _new_entry(self, name: str, others: dict[str, ManifestEntry], is_operator: bool) -> ManifestEntry:
        taken = {entry.folder for entry in others.values()}

        def is_taken(folder: str) -> bool:
            operator = OperatorLayout(self._root, folder)
            paths = map(operator.path, EDITABLE) if is_operator else [KernelLayout(self._root, folder).crate]
            return folder in taken or any(path.exists() for path in paths)

        return ManifestEntry(folder_name(name, is_taken))


def has_module(folder: Path, module: str) -> bool:
    path = folder.joinpath(*module.split("."))
    return path.with_suffix(".py").exists() or path.is_dir()
