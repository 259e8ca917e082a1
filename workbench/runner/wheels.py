"""The headers, libclang and the assembler, as their wheels installed them."""

import functools
import os
import shlex
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from workbench.base.errors import ToolchainError

CUTILE_VERSION = "0.5.0"
# Safe ports rest on this assembler. The other two wheels have the `ptxas` and the `libnvvm` that it loads.
ASSEMBLER_VERSION = "13.5.37"
ASSEMBLER_WHEELS = ("nvidia-cuda-tileiras", "nvidia-cuda-nvcc", "nvidia-nvvm")
INSTALL_ASSEMBLER = "pip install " + " ".join(f"{name}=={ASSEMBLER_VERSION}" for name in ASSEMBLER_WHEELS)

# With an older toolkit in the first two, the assembler fails with nothing but exit status 5.
_TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_TOOLKIT_", "CUDA_RUST_", "CUTILE_")


@functools.cache
def _distribution(name: str) -> metadata.Distribution:
    try:
        return metadata.distribution(name)
    except metadata.PackageNotFoundError:
        raise ToolchainError(
            f"The Python package {name} is not installed.",
            "Install tileport again with its dependencies: `make setup`, or `pip install --force-reinstall`.",
        ) from None


@functools.cache
def version(name: str) -> str:
    return _distribution(name).version


def _file(name: str, relative: str) -> Path:
    path = Path(str(_distribution(name).locate_file(relative)))
    if not path.exists():
        again = f"Run `pip install --force-reinstall --no-deps {name}=={version(name)}`."
        raise ToolchainError(f"{path} is missing.", again)
    return path


def assembler() -> Path:
    for name in ASSEMBLER_WHEELS:
        if version(name) != ASSEMBLER_VERSION:
            cause = f"{name} is {version(name)}, but safe ports rest on {ASSEMBLER_VERSION}."
            raise ToolchainError(cause, f"Run `{INSTALL_ASSEMBLER}`.")
    return _file("nvidia-cuda-tileiras", "nvidia/cu13/bin/tileiras")


def assembler_script(tileiras: Path | None = None) -> str:
    """Runs the assembler for a program whose environment is not ours to clean."""
    return f'#!/bin/sh\nunset CUDA_HOME CUDA_PATH\nexec {shlex.quote(str(tileiras or assembler()))} "$@"\n'


def disassembler() -> Path:
    return _file("nvidia-cuda-tileiras", "nvidia/cu13/bin/tileirdisasm")


def header_folders() -> set[Path]:
    needed = {"nvidia-cuda-runtime": "cuda.h", "nvidia-curand": "curand.h", "nvidia-cuda-crt": "crt"}
    return {_file(name, f"nvidia/cu13/include/{header}").parent for name, header in needed.items()}


def libclang_folder() -> Path:
    return _file("libclang", "clang/native/libclang.so").parent


def plain_environment(base: Mapping[str, str] = os.environ) -> dict[str, str]:
    """`base` without what would lead NVIDIA's tools to another toolkit or change what they emit."""
    return {name: value for name, value in base.items() if not name.startswith(_TOOLKIT_VARIABLES)}


def assembler_environment(
    tileiras: Path | None = None, base: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """For an assembler, by default the wheel's, and for Rust programs that call it."""
    tileiras = tileiras or assembler()
    environment = plain_environment(base)
    for name, folder in (("PATH", tileiras.parent), ("LD_LIBRARY_PATH", tileiras.parents[1] / "lib")):
        environment[name] = os.pathsep.join(filter(None, [str(folder), environment.get(name)]))
    return environment | {"CUTILE_TILEIRAS_PATH": str(tileiras)}
