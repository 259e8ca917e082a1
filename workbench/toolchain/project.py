"""The Cargo project of a workspace, for use by hand. The checks build in the cache and never read it."""

from pathlib import Path

from workbench.base.files import write_if_changed
from workbench.runner import wheels
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain

SHIPPED_FOLDER = "tileport"

_GENERATED = "# Written by tileport, which replaces any change.\n"
_LAUNCHER_TEST = '\n[[test]]\nname = "launcher"\nharness = false\n'


def write_project(root: Path, toolchain: Toolchain) -> None:
    """Only `.cargo` holds paths of this machine; on another, the next call renews it."""
    sources = Sources.read()
    # Not `kernels/*`: one folder without Rust would keep cargo from loading any.
    manifest = sources.workspace_manifest(["kernels/*/src/..", f"{SHIPPED_FOLDER}/*"])
    write_if_changed(root / "Cargo.toml", _GENERATED + manifest)
    write_if_changed(root / "rustfmt.toml", sources.files["rustfmt.toml"])
    for crate in ("support", "harness"):
        sources.copy_crate(crate, root / SHIPPED_FOLDER)
    for source_folder in root.glob("kernels/*/src"):
        write_kernel_crate(source_folder.parent)
    if not (root / "Cargo.lock").exists() and (pinned := toolchain.stage.pinned_lock_file(sources)):
        write_if_changed(root / "Cargo.lock", pinned)
    write_settings(root, toolchain)


def write_settings(root: Path, toolchain: Toolchain) -> None:
    folder = root / ".cargo"
    write_if_changed(folder / "tileiras", wheels.assembler_script(), mode=0o755)
    settings = toolchain.stage.build_settings().items()
    lines = [f"{name} = {{ value = {_quoted(value)}, force = true }}\n" for name, value in settings]
    lines.append('CUTILE_TILEIRAS_PATH = { value = ".cargo/tileiras", relative = true }\n')
    write_if_changed(folder / "config.toml", "".join([_GENERATED, "[env]\n", *lines]))


def write_kernel_crate(folder: Path) -> None:
    tested = (folder / "tests/launcher.rs").exists()
    manifest = kernel_manifest(crate_name(folder), f"../../{SHIPPED_FOLDER}", tested)
    write_if_changed(folder / "Cargo.toml", _GENERATED + manifest)


def crate_name(folder: Path) -> str:
    return folder.name if folder.name[0].isalpha() else f"kernel_{folder.name}"


def kernel_manifest(name: str, shipped_folder: str, tested: bool) -> str:
    return f"""[package]
name = {_quoted(name)}
version = "0.1.0"
edition = "2021"
publish = false

[lib]
path = "src/lib.rs"
doctest = false
{_LAUNCHER_TEST if tested else ""}
[dependencies]
cutile = "={wheels.CUTILE_VERSION}"
tileport_support = {{ path = {_quoted(f"{shipped_folder}/support")} }}

[dev-dependencies]
tileport_harness = {{ path = {_quoted(f"{shipped_folder}/harness")}, features = ["gpu"] }}
"""


def _quoted(text: str) -> str:
    """As a TOML string."""
    escaped = (f"\\u{ord(c):04x}" if c in '"\\\x7f' or c < " " else c for c in text)
    return f'"{"".join(escaped)}"'
