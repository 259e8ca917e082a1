"""Found through PYTHONPATH by every Python of a hooked command. It waits for the imports to hook."""

import importlib.util
import os
import runpy
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_HERE = Path(__file__).parent
_HOOK = os.getenv("TILEPORT_HOOK", "")
_WITHOUT_GPU = _HOOK.startswith("without_gpu.")
# By the module to wait for, ours whose `install` is then called.
_HOOKS = {"cuda.tile": _HOOK, **({"torch": "without_gpu.for_torch.hooks"} if _WITHOUT_GPU else {})}


def _load(name: str) -> Any:
    boot = runpy.run_path(str(_HERE.parent / "boot.py"))
    return boot["load"](name)


class _ImportHook:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if _WITHOUT_GPU and name.partition(".")[0] in ("cupy", "cupyx"):
            stand_in: ModuleSpec | None = _load("without_gpu.for_cupy.modules").find_spec(name)
            return stand_in
        if name not in _HOOKS:
            return None
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            # This may be only a look for the module, with the import still to come.
            sys.meta_path.insert(0, self)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then_hook(module: ModuleType) -> None:
                execute(module)
                _install_hook(module)

            spec.loader.exec_module = execute_then_hook  # type: ignore[method-assign]
        return spec


def _install_hook(module: ModuleType) -> None:
    if module.__name__ == "cuda.tile":
        # The import system would set this only after we return.
        vars(sys.modules["cuda"])["tile"] = module
    try:
        _load(_HOOKS[module.__name__]).install()
    except Exception as error:
        print(f"tileport cannot follow launches under {sys.executable}: {error!r}", file=sys.stderr)


def _run_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own."""
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if Path(entry) != _HERE])
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if _HOOK:
    sys.meta_path.insert(0, _ImportHook())
    _run_the_hidden_one()
