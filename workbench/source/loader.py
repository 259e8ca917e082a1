"""Loads kernels in a child under the user's Python: their facts, and the original's Tile IR."""

import base64
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, cast

from workbench.base import processes
from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.model.facts import (
    BoundMethod,
    Class,
    Instance,
    KernelFacts,
    KernelRef,
    Member,
    Parameter,
    PythonFunction,
    Resolved,
    Symbol,
    TypedNumber,
)
from workbench.model.launches import Launch
from workbench.model.operators import OperatorFacts
from workbench.model.programs import DEFAULT_OPT_LEVEL, Program
from workbench.source.finder import Finder
from workbench.source.module_paths import module_known_as
from workbench.source.signature import check_launch, specialise
from workbench.source.worker_client import WorkerClient

_FORMS: dict[str, Callable[..., Resolved]] = {
    **{"symbol": Symbol, "member": Member, "number": TypedNumber},
    **{"class": Class, "instance": Instance, "method": BoundMethod},
}
_HAS_CUDA_TILE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('cuda.tile'))"


def default_python() -> str:
    """The active environment's interpreter if it has cuda.tile, else ours."""
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        prefix = os.getenv(variable)
        if prefix and Path(prefix) == Path(sys.prefix):
            break
        python = prefix and shutil.which(f"{prefix}/bin/python")
        if python and processes.run([python, "-c", _HAS_CUDA_TILE], timeout=30).ok:
            return python
    return sys.executable


class KernelLoader:
    """The loader of kernels in the user's Python, for any thread. Its worker starts at the first question."""

    def __init__(self, python: str | None = None) -> None:
        found = shutil.which(os.path.expanduser(python)) if python else default_python()  # noqa: PTH111
        if found is None:
            advice = "Give --python the interpreter of the environment in which your kernels run."
            raise BadInput(f"There is no Python interpreter at `{python}`.", advice)
        # Not resolved: a virtual environment's interpreter is a link that must keep its place.
        self.python = str(Path(found).absolute())
        self._worker = WorkerClient(self.python)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._worker.close()

    def reload(self) -> None:
        """Has all Python imported again, since what an import reads may have changed."""
        self._worker.close()

    def finder(self, job: Job | None = None) -> Finder:
        return Finder(self._worker, job or Job())

    def facts(self, kernel: KernelRef, job: Job | None = None) -> KernelFacts:
        return _facts(kernel, self._worker.ask(_request("describe", kernel), job or Job()))

    def recall(self, kernel: KernelRef) -> KernelFacts | None:
        """The facts as they were last loaded, if no source has changed. Only for showing."""
        answer = self._worker.recall(_request("describe", kernel))
        return _facts(kernel, answer) if answer else None

    def operators_in(self, root: str | None, module: str, job: Job | None = None) -> list[str]:
        """As `module:name`."""
        answer = self._worker.ask({"action": "list operators", "root": root, "module": module}, job or Job())
        return [f"{module}:{name}" for name in answer["operators"]]

    def operator_facts(self, operator: KernelRef, job: Job | None = None) -> OperatorFacts:
        return _operator(operator, self._worker.ask(_request("describe operator", operator), job or Job()))

    def recall_operator(self, operator: KernelRef) -> OperatorFacts | None:
        """As `recall`."""
        answer = self._worker.recall(_request("describe operator", operator))
        return _operator(operator, answer) if answer else None

    def require_hints(self, facts: KernelFacts, hints: Mapping[str, int], job: Job) -> None:
        """Raises MissingValue unless a launch with these hints has all that could not be computed."""
        if not hints.keys() >= set(facts.missing_hints):
            request = _request("hints", KernelRef(facts.kernel, facts.root))
            self._worker.ask(request | {"hints": dict(hints)}, job)

    def compile(
        self, facts: KernelFacts, launch: Launch, arch: str = "sm_90", job: Job | None = None
    ) -> Program:
        """The original as `ct.launch` would compile and bind it. Raises OriginalFails if that would fail."""
        constraints, bindings = specialise(facts, check_launch(facts, launch))
        request = _request("compile", KernelRef(facts.kernel, facts.root))
        request |= {"constraints": constraints, "hints": dict(launch.hints), "arch": arch}
        answer = self._worker.ask(request, job or Job())
        hints = {**facts.hints.get("default", {}), **facts.hints.get(arch, {}), **launch.hints}
        bytecode, opt_level = base64.b64decode(answer["bytecode"]), hints.get("opt_level", DEFAULT_OPT_LEVEL)
        return Program(bytecode, answer["symbol"], launch.grid, bindings, opt_level)


def _request(action: str, kernel: KernelRef) -> dict[str, Any]:
    return {"action": action, "root": kernel.root, "module": kernel.module, "name": kernel.name}


def _facts(kernel: KernelRef, answer: dict[str, Any]) -> KernelFacts:
    return KernelFacts(
        kernel=kernel.kernel,
        entry=answer["entry"],
        parameters=tuple(Parameter(**_resolve_all(item)) for item in answer["parameters"]),
        functions={key: _function(item) for key, item in answer["functions"].items()},
        hints=answer["hints"],
        files=answer["files"],
        root=kernel.root,
        structure=_resolve_all(answer["structure"]),
        fingerprint=answer["fingerprint"],
        reads_unknown_objects=answer["reads_unknown_objects"],
        missing_hints=tuple(answer["missing_hints"]),
    )


def _operator(operator: KernelRef, answer: dict[str, Any]) -> OperatorFacts:
    homes = [
        (module_known_as(each["module"], Path(each["file"])), each["name"]) for each in answer["kernels"]
    ]
    return OperatorFacts(
        kernel=operator.kernel,
        entry=answer["entry"],
        parameters=tuple(map(Parameter, answer["parameters"])),
        functions={key: PythonFunction(**item, names={}) for key, item in answer["functions"].items()},
        hints={},
        files=answer["files"],
        root=operator.root,
        fingerprint=answer["fingerprint"],
        gradients=tuple(answer["gradients"]),
        kernels={f"{home.name}:{name}": home.root for home, name in homes},
        scopes=answer["scopes"],
    )


def _function(item: dict[str, Any]) -> PythonFunction:
    resolved: dict[str, Any] = {key: _resolve_all(item[key]) for key in ("names", "defaults")}
    return PythonFunction(**item | resolved)


def _resolve_all(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _resolve(value) for name, value in values.items()}


def _resolve(value: Any) -> Resolved:
    if isinstance(value, list):
        return tuple(map(_resolve, value))
    if not isinstance(value, dict):
        return cast(Resolved, value)
    parts: dict[str, Any] = {
        key: _resolve_all(part) if key in ("defaults", "members", "properties") else _resolve(part)
        for key, part in value.items()
    }
    return _FORMS[parts.pop("form", "symbol")](**parts)
