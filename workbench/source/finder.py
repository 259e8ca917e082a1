"""Finds the kernels and operators in files, folders and modules."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from workbench.base.errors import BadInput, Place, TileportError
from workbench.base.jobs import Job
from workbench.model.facts import KernelRef
from workbench.source.children import UnfitPython
from workbench.source.module_paths import (
    PythonModule,
    files_that_launch,
    files_with_kernels,
    module_by_name,
    module_of_file,
)
from workbench.source.worker_client import WorkerClient


@dataclass
class Finder:
    """A search for kernels. `modules` has all that were tried, `failed` those that did not load.

    `preferred` gives a file the module name that launch records use for it.
    `operators_in` lists a module's operators by its root and name. Without it, none are sought.
    """

    worker: WorkerClient
    job: Job
    kernels: list[KernelRef] = field(default_factory=list)
    problems: list[BadInput] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    modules: dict[str, PythonModule] = field(default_factory=dict)
    preferred: dict[Path, PythonModule] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)
    unmade: dict[str, BadInput] = field(default_factory=dict)
    operators: list[KernelRef] = field(default_factory=list)
    operators_in: Callable[[str | None, str, Job], list[str]] | None = None

    def search(self, source: str) -> None:
        path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path.expanduser raises for an unknown user
        before = self._findings()
        try:
            if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
                modules = [module_of_file(file) for file in files_with_kernels(path)]
            else:
                modules = [_named_module(source, path)]
        except BadInput as error:
            self.problems.append(error)
            return
        modules = [self.preferred.get(m.file.resolve(), m) if m.file else m for m in modules]
        seen_before = any(module.name in self.modules for module in modules)
        for module in modules:
            self._search_module(module, whole_package=not path.exists())
        for file in files_that_launch(path) if self.operators_in and path.is_dir() else ():
            self._search_host_code(self.preferred.get(file.resolve()) or module_of_file(file))
        if self._findings() == before and not seen_before:
            advice = "A kernel is a function decorated with @ct.kernel; give the file that defines it."
            self.problems.append(BadInput("No kernel is defined here.", advice, Place(source)))

    def _findings(self) -> int:
        return len(self.kernels) + len(self.operators) + len(self.problems) + len(self.unmade)

    def _search_host_code(self, module: PythonModule) -> None:
        """A file without kernels counts as a source only if it has operators."""
        if module.name not in self.modules and self._search_operators(module):
            self.modules[module.name] = module

    def _search_operators(self, module: PythonModule) -> bool:
        names = []
        # Nobody has asked for them yet, so they must not stop the kernels.
        with contextlib.suppress(TileportError):
            names = self.operators_in(module.root, module.name, self.job) if self.operators_in else []
        self.operators += [KernelRef(name, module.root) for name in names]
        return bool(names)

    def _search_module(self, module: PythonModule, whole_package: bool = False) -> None:
        if known := self.modules.get(module.name):
            if known.file and module.file and not known.file.samefile(module.file):
                cause = f"Its module name, {module.name}, is also that of {known.file}."
                advice = "Rename one, make their folders packages, or port it with another --out."
                self.problems.append(BadInput(cause, advice, Place(str(module.file))))
            return
        self.modules[module.name] = module
        try:
            listing = self.worker.ask(
                {"action": "list", "root": module.root, "module": module.name}, self.job
            )
        except UnfitPython:
            raise
        except BadInput as error:
            self.failed.add(module.name)
            self.problems.append(error)
            return
        if lines := listing["undecorated"]:
            self.warnings.append(
                f"{Place(listing['file'], lines[0])}: A decorator cannot be run here, so the kernel is taken "
                "as `ct.kernel` makes it." + f" The same goes for {len(lines) - 1} more." * (len(lines) > 1)
            )
        self.kernels += [KernelRef(f"{module.name}:{name}", module.root) for name in listing["kernels"]]
        self._search_operators(module)
        for kernel in listing["unmade"]:
            example = (
                f"{module.name}:{kernel['name']}({', '.join(f'{name}=...' for name in kernel['needs'])})"
            )
            self.unmade[f"{module.name}:{kernel['name']}"] = BadInput(
                f"The kernel {kernel['name']} exists only once the function around it is called.",
                f"Record it with `tileport capture`, or name it in a launch record as `{example}`.",
                Place(listing["file"], kernel["line"]),
            )
        for folder in map(Path, listing["folders"] if whole_package else ()):
            for file in files_with_kernels(folder):
                self._search_module(_inside(module, folder, file))
            for file in files_that_launch(folder) if self.operators_in else ():
                self._search_host_code(_inside(module, folder, file))


def _inside(package: PythonModule, folder: Path, file: Path) -> PythonModule:
    parts = file.relative_to(folder).with_suffix("").parts
    name = ".".join((package.name, *parts)).removesuffix(".__init__")
    return PythonModule(name, package.root, file if package.root else None)


def _named_module(source: str, path: Path) -> PythonModule:
    if os.path.isfile(path) and path.suffix == ".py":  # noqa: PTH113
        return module_of_file(path)
    if os.path.lexists(path):
        advice = "Give a .py file, a folder or a module name; a launch file goes after --launches."
        raise BadInput("This is not a Python source file.", advice, Place(source))
    if source.endswith((".py", ".jsonl")) or not all(part.isidentifier() for part in source.split(".")):
        advice = "Give a .py file, a folder or a module name; pick kernels with --kernel."
        raise BadInput("There is no such file or folder.", advice, Place(source))
    return module_by_name(source, [Path.cwd()])
