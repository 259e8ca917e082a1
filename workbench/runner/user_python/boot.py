"""Run as a script: loads this folder as a package under a private name, and runs one of its servers."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

PACKAGE = "_tileport_worker"


def load(name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(PACKAGE, Path(__file__).with_name("__init__.py"))
    assert spec is not None
    sys.modules.setdefault(PACKAGE, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{PACKAGE}.{name}")


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    load(sys.argv.pop() if sys.argv[1:] else "serve").main()
