"""An open workspace: its kernels, and the tools that work on them."""

import shlex
import shutil
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from workbench.base.errors import BadInput, Place, TileportError
from workbench.base.jobs import Job
from workbench.base.settings import Settings, load_settings
from workbench.intake.collect import Collection, collect, matches
from workbench.model.facts import KernelFacts, KernelRef
from workbench.model.launches import Launch
from workbench.source.loader import KernelLoader
from workbench.toolchain.project import write_kernel_crate, write_project, write_settings
from workbench.toolchain.toolchain import Toolchain
from workbench.workspace.directory import Directory
from workbench.workspace.files import cannot_write, read_text, write_text
from workbench.workspace.history import RULES, Author, History, person
from workbench.workspace.launch_lists import add_launches
from workbench.workspace.layout import HISTORY, INSTRUCTIONS, KernelLayout
from workbench.workspace.locations import Location, locate, resolve
from workbench.workspace.manifest import MANIFEST, Manifest, ManifestEntry, folder_name
from workbench.workspace.migration import rebound
from workbench.workspace.options import Intake, RunOptions
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import KernelStore

_DEFAULTS = RunOptions()


class Workspace:
    """An open workspace, for use from any thread. It takes over `directory`, and closes it."""

    def __init__(self, directory: Directory, options: RunOptions = _DEFAULTS) -> None:
        self.root = directory.root
        self.options = replace(options, archs=options.archs or directory.manifest.archs)
        self.history = History(self.root / HISTORY)
        self.toolchain = Toolchain()
        self.loader = KernelLoader(options.python or resolve(directory.manifest.python, self.root))
        self._directory = directory
        self._lock = threading.RLock()
        self._stores: dict[str, KernelStore] = {}
        self._facts: dict[str, KernelFacts] = {}
        self._roots: dict[Location, str | None] = {}
        self._project_written = False

    @classmethod
    def open(cls, root: Path, options: RunOptions = _DEFAULTS, *, create: bool = False) -> Self:
        directory = Directory(root, create=create)
        try:
            return cls(directory, options)
        except BaseException:
            directory.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.loader.close()
        finally:
            self._directory.close()

    @cached_property
    def settings(self) -> Settings:

        return load_settings(self.options.model, self.options.api_base)

    @property
    def instructions(self) -> str:
        return read_text(self.root / INSTRUCTIONS) or ""

    def use_gpu(self, index: int | None) -> None:
        """For the checks from now on. None is the CPU alone."""
        asked = self.options
        device = "cpu" if index is None else "auto" if asked.device == "cpu" else asked.device
        self.options = replace(asked, device=device, gpu=index)

    def kernels(self, patterns: Sequence[str] = ()) -> list[str]:
        """In the order in which they were added."""
        known = list(self._directory.manifest.kernels)
        for pattern in patterns:
            if not any(matches(kernel, [pattern]) for kernel in known):
                example = f", such as {known[0]}" if known else ""
                raise BadInput(
                    f"No kernel in this workspace matches {pattern}.",
                    f"A pattern is matched against module:name{example}.",
                    Place(str(self.root)),
                )
        return [kernel for kernel in known if not patterns or matches(kernel, patterns)]

    def store(self, kernel: str) -> KernelStore:
        with self._lock:
            if kernel not in self._stores:
                layout = KernelLayout(self.root, self._directory.manifest.kernels[kernel].folder)
                self._stores[kernel] = KernelStore(layout, self.history)
            return self._stores[kernel]

    def reference(self, kernel: str) -> KernelRef:
        """Kernels from one folder keep to one copy of it, so a deleted file is not read from the other."""
        entries = self._directory.manifest.kernels
        source = entries[kernel].source
        if source in self._roots:
            return KernelRef(kernel, self._roots[source])
        modules = {KernelRef(name).module for name, entry in entries.items() if entry.source == source}

        def fits(folder: Path) -> bool:
            return any(_has_module(folder, module) for module in modules)

        root = resolve(source, self.root, fits)
        if root is None or fits(Path(root)):
            self._roots[source] = root
        return KernelRef(kernel, root)

    def analyse(self, kernel: str, job: Job | None = None) -> KernelFacts:
        """Loads the kernel's source as it is now."""
        try:
            facts = self._facts[kernel] = self.loader.facts(self.reference(kernel), job)
        except TileportError as error:
            self._facts.pop(kernel, None)
            if gone := self._gone(kernel, error):
                raise gone from error
            raise
        return facts

    def recall(self, kernel: str, job: Job | None = None) -> None:
        """For a first view: takes the source as an earlier run loaded it, until `analyse` is called."""
        if kernel not in self._facts and (facts := self.loader.recall(self.reference(kernel))):
            self._facts.setdefault(kernel, facts)
        elif kernel not in self._facts:
            self.analyse(kernel, job)

    def migrate(self, kernel: str) -> None:
        """Stores what `status` reads differently from an older tileport's files."""
        store = self.store(kernel)
        with store.changing() as now:
            if changes := rebound(now, self._facts[kernel]):
                record = now.changed(changes).record
                store.save(
                    now, changes, "Bind the approvals to the code, not its comments", RULES, record=record
                )

    def status(self, kernel: str) -> KernelStatus:
        """Reads the kernel's files, and takes its source as it was when last analysed."""
        store, facts = self.store(kernel), self._facts.get(kernel)
        snapshot = store.read()
        snapshot = snapshot.changed(rebound(snapshot, facts)) if facts else snapshot
        return KernelStatus(kernel, facts, snapshot, store.finding, store.speeds)

    def add(self, intake: Intake, job: Job | None = None) -> Collection:
        collection = collect(
            self.loader,
            sources=intake.sources,
            launch_files=intake.launch_files,
            samples=intake.samples,
            patterns=intake.patterns,
            known=[self.reference(kernel) for kernel in self.kernels()],
            has_launches=lambda kernel: bool(self.store(kernel).read().launches.strip()),
            job=job,
        )
        moved = self._enter([found.ref for found in collection.kernels])
        for found in collection.kernels:
            self.add_launches(found.ref.kernel, found.launches, again=bool(intake.launch_files))
        return replace(collection, warnings=(*collection.warnings, *moved))

    def add_launches(
        self, kernel: str, launches: Sequence[Launch], *, again: bool = False, author: Author | None = None
    ) -> None:
        add_launches(self.store(kernel), launches, again, author or person())

    def remove(self, kernel: str) -> None:
        with self._lock:
            self.store(kernel).remove()
            old = self._directory.manifest
            others = {name: entry for name, entry in old.kernels.items() if name != kernel}
            self._save_manifest(replace(old, kernels=others))
            del self._stores[kernel]

    def write_cargo_files(self, kernel: str | None) -> None:
        """Makes the kernel's Rust a crate that cargo and an editor can open. None writes nothing tracked."""
        try:
            with self._lock:
                if kernel is None:
                    return write_settings(self.root, self.toolchain)
                if not self._project_written:
                    write_project(self.root, self.toolchain)
                    if not (self.root / ".gitignore").exists():
                        write_text(self.root / ".gitignore", "/.cargo/\n/target/\n/reproducers/\n")
                    self._project_written = True
            write_kernel_crate(self.store(kernel).layout.crate)
        except OSError as error:
            raise cannot_write(Path(error.filename or self.root), error) from error

    def _gone(self, kernel: str, error: TileportError) -> BadInput | None:
        """The error to give instead if the kernel or its module is not where it was."""
        reference = self.reference(kernel)
        remove = shlex.join(["tileport", "remove", str(self.root), "--kernel", kernel])
        ways = f"If it has moved or has a new name, port its file again. To drop this port: {remove}"
        if reference.root and not _has_module(Path(reference.root), reference.module):
            return BadInput(f"The module {reference.module} is no longer here.", ways, Place(reference.root))
        if "has no kernel" in error.cause:
            return BadInput(error.cause, f"{error.next_step}\n{ways}", error.place)
        return None

    def _enter(self, references: Sequence[KernelRef]) -> list[str]:
        """Puts kernels and the options to remember in the manifest; returns a warning for each that moved."""
        with self._lock:
            old = self._directory.manifest
            python = shutil.which(self.loader.python) or self.loader.python
            new = Manifest(
                dict(old.kernels),
                locate(None if python == sys.executable else python, self.root),
                self.options.archs,
            )
            warnings = []
            for reference in references:
                entry = new.kernels.get(reference.kernel)
                if entry and (before := self.reference(reference.kernel).root) != reference.root:
                    where = f"{reference.root or 'its installed package'}, not {before or 'its package'}"
                    warnings.append(f"{reference.kernel} is now read from {where}.")
                folder = entry.folder if entry else self._new_folder(reference.kernel, new)
                new.kernels[reference.kernel] = ManifestEntry(folder, locate(reference.root, self.root))
            if new.kernels and (new != old or new.dump() != read_text(self.root / MANIFEST)):
                self._save_manifest(new)
            return warnings

    def _save_manifest(self, manifest: Manifest) -> None:
        self._directory.save(manifest)
        self.history.commit({MANIFEST: manifest.dump()}, "List the kernels and their sources", person())

    def _new_folder(self, kernel: str, manifest: Manifest) -> str:
        taken = {entry.folder for entry in manifest.kernels.values()}
        return folder_name(kernel, lambda name: name in taken or KernelLayout(self.root, name).crate.exists())


def _has_module(folder: Path, module: str) -> bool:
    path = folder.joinpath(*module.split("."))
    return path.with_suffix(".py").exists() or path.is_dir()
