"""Found through PYTHONPATH by every Python under `tileport capture`. It waits for cuda.tile's import."""

import importlib.util
import os
import runpy
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_HERE = Path(__file__).parent


class _Watcher:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "cuda.tile":
            return None
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            # This may be only a look for the module, with the import still to come.
            sys.meta_path.insert(0, self)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then_record(module: ModuleType) -> None:
                execute(module)
                _start_recording(module)

            spec.loader.exec_module = execute_then_record  # type: ignore[method-assign]
        return spec


def _start_recording(module: ModuleType) -> None:
    # The import system would set this only after we return.
    vars(sys.modules["cuda"])["tile"] = module
    try:
        runpy.run_path(str(_HERE.parent / "boot.py"))["load"]("recorder").install()
    except Exception as error:
        print(f"tileport capture cannot record under {sys.executable}: {error!r}", file=sys.stderr)


def _run_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own."""
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if Path(entry) != _HERE])
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if os.getenv("TILEPORT_CAPTURE_FOLDER"):
    sys.meta_path.insert(0, _Watcher())
    _run_the_hidden_one()
