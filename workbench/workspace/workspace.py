"""An open workspace: its kernels and operators, and the tools that work on them."""

import contextlib
import re
import shlex
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from workbench.base.errors import BadInput, Place, TileportError
from workbench.base.jobs import Job
from workbench.base.settings import Settings, load_settings
from workbench.intake.patterns import matches
from workbench.model.facts import KernelFacts, KernelRef
from workbench.model.operators import OperatorFacts
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.toolchain.project import write_kernel_crate, write_project, write_settings
from workbench.toolchain.toolchain import Toolchain
from workbench.workspace.directory import Directory
from workbench.workspace.files import cannot_write, read_text, write_text
from workbench.workspace.history import RULES, Author, GuestHistory, History, person
from workbench.workspace.launch_lists import Example, add_examples
from workbench.workspace.layout import HISTORY, INSTRUCTIONS
from workbench.workspace.locations import resolve
from workbench.workspace.migration import rebound
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.options import RunOptions
from workbench.workspace.register import Chosen, Register, has_module
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import KernelStore

_DEFAULTS = RunOptions()


class Workspace:
    """An open workspace, for use from any thread. It takes over `directory`, and closes it."""

    def __init__(self, directory: Directory, options: RunOptions = _DEFAULTS) -> None:
        self.root = directory.root
        self.options = replace(options, archs=options.archs or directory.manifest.archs)
        self.history = (GuestHistory if directory.is_guest else History)(self.root / HISTORY)
        self.toolchain = Toolchain()
        self.loader = KernelLoader(options.python or resolve(directory.manifest.python, self.root))
        self.tracer = Tracer(self.loader.python)
        self.register = Register(directory, self.history)
        self._directory = directory
        self._lock = threading.RLock()
        self._stores: dict[str, KernelStore] = {}
        self._facts: dict[str, KernelFacts] = {}
        self._project_written = False

    @classmethod
    def open(
        cls, root: Path, options: RunOptions = _DEFAULTS, *, create: bool = False, guest: bool = False
    ) -> Self:
        directory = Directory(root, create=create, guest=guest)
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
            self.tracer.close()
        finally:
            self._directory.close()

    def reload(self) -> None:
        """Has all Python imported again, since what an import reads may have changed."""
        self.loader.reload()
        self.tracer.close()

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
        return self.register.matching(self.register.manifest.kernels, patterns, "kernel")

    def operators(self, patterns: Sequence[str] = ()) -> list[str]:
        return self.register.matching(self.register.manifest.operators, patterns, "operator")

    def chosen(self, patterns: Sequence[str] = ()) -> Chosen:
        """By these patterns of --kernel, and those of --operator in the options."""
        return self.register.chosen(patterns, self.options.operators)

    def is_operator(self, name: str) -> bool:
        return name in self.register.manifest.operators

    def store(self, name: str) -> KernelStore:
        with self._lock:
            if name not in self._stores:
                self._stores[name] = KernelStore(self.register.layout(name), self.history)
            return self._stores[name]

    def reference(self, name: str) -> KernelRef:
        return self.register.reference(name)

    def analyse(self, name: str, job: Job | None = None) -> KernelFacts:
        """Loads the source as it is now; for an operator, that of its kernels too."""
        load = self.loader.operator_facts if self.is_operator(name) else self.loader.facts
        for kernel in self._kernels_of(name):
            with contextlib.suppress(TileportError):  # which is that kernel's verdict
                self.analyse(kernel, job)
        try:
            facts = self._facts[name] = load(self.reference(name), job)
        except TileportError as error:
            self._facts.pop(name, None)
            if gone := self._gone(name, error):
                raise gone from error
            raise
        return facts

    def recall(self, name: str, job: Job | None = None) -> None:
        """For a first view: takes the source as an earlier run loaded it, until `analyse` is called."""
        for kernel in self._kernels_of(name):
            with contextlib.suppress(TileportError):
                self.recall(kernel, job)
        recall = self.loader.recall_operator if self.is_operator(name) else self.loader.recall
        if name not in self._facts and (facts := recall(self.reference(name))):
            self._facts.setdefault(name, facts)
        elif name not in self._facts:
            self.analyse(name, job)

    def migrate(self, name: str) -> None:
        """Stores what `status` reads differently from an older tileport's files."""
        store = self.store(name)
        with store.changing() as now:
            if changes := rebound(now, self._facts[name]):
                record = now.changed(changes).record
                store.save(
                    now, changes, "Bind the approvals to the code, not its comments", RULES, record=record
                )

    def status(self, name: str) -> KernelStatus:
        """Reads the files, and takes the source as it was when last analysed."""
        if self.is_operator(name):
            return self.operator_status(name)
        store, facts = self.store(name), self._facts.get(name)
        snapshot = store.read()
        snapshot = snapshot.changed(rebound(snapshot, facts)) if facts else snapshot
        was_brought = self.register.manifest.kernels[name].incidental
        return KernelStatus(name, facts, snapshot, store.finding, store.speeds, was_brought)

    def operator_status(self, name: str) -> OperatorStatus:
        store, facts, patterns = self.store(name), self._facts.get(name), self.options.operators
        return OperatorStatus(
            name,
            facts if isinstance(facts, OperatorFacts) else None,
            store.read(),
            store.finding,
            store.speeds,
            kernels={kernel: self.readable_status(kernel) for kernel in self._kernels_of(name)},
            is_named=bool(patterns) and matches(name, patterns),
        )

    def analysed(self, kernel: str, job: Job) -> KernelStatus:
        """The status with the source as it is now. What cannot be read is left to the kernel's own check."""
        with contextlib.suppress(TileportError):
            self.analyse(kernel, job)
        return self.readable_status(kernel)

    def blank_status(self, name: str) -> KernelStatus:
        """Stands in while the files cannot be read."""
        kind = OperatorStatus if self.is_operator(name) else KernelStatus
        return kind(name, None, self.store(name).blank(), None)

    def add_examples(
        self, name: str, examples: Sequence[Example], *, again: bool = False, author: Author | None = None
    ) -> None:
        add_examples(self.store(name), examples, again, author or person())

    def remove(self, name: str) -> None:
        with self._lock:
            self.store(name).remove()
            self.register.drop(name)
            del self._stores[name]
            self._facts.pop(name, None)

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

    def _kernels_of(self, name: str) -> list[str]:
        """An operator's, with any other that its Rust names or last launched. None for a kernel."""
        manifest = self.register.manifest
        if name not in manifest.operators:
            return []
        store = self.store(name)
        words = set(re.findall(r"\w+", read_text(store.layout.path("rust")) or ""))
        launched = (each["kernel"] for each in store.finding.reliance.launches) if store.finding else ()
        named = (kernel for kernel, entry in manifest.kernels.items() if entry.folder.upper() in words)
        kernels = dict.fromkeys([*manifest.operators[name].kernels, *named, *launched])
        return [kernel for kernel in kernels if kernel in manifest.kernels]

    def readable_status(self, kernel: str) -> KernelStatus:
        try:
            return self.status(kernel)
        except TileportError:  # which is that kernel's verdict
            return self.blank_status(kernel)

    def _gone(self, name: str, error: TileportError) -> BadInput | None:
        """The error to give instead if the function or its module is not where it was."""
        reference = self.reference(name)
        remove = self.removal(name)
        ways = f"If it has moved or has a new name, port its file again. To drop this port: {remove}"
        if reference.root and not has_module(Path(reference.root), reference.module):
            return BadInput(f"The module {reference.module} is no longer here.", ways, Place(reference.root))
        if f"has no {self.store(name).layout.noun}" in error.cause:
            return BadInput(error.cause, f"{error.next_step}\n{ways}", error.place)
        return None

    def removal(self, name: str) -> str:
        """The command that takes it out."""
        return shlex.join(["tileport", "remove", str(self.root), f"--{self.store(name).layout.noun}", name])
