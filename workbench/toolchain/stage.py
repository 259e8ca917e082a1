"""The Cargo workspace in the user's cache, in which everything is built, one job at a time."""

import contextlib
import functools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from workbench.base import processes
from workbench.base.content_store import digest, trim
from workbench.base.errors import ToolchainError
from workbench.base.files import write_atomically, write_if_changed
from workbench.base.jobs import Job, Progress
from workbench.base.locking import holding
from workbench.runner import wheels
from workbench.toolchain import cargo
from workbench.toolchain.shipped import Sources

_PROGRAM_BYTES = 256 << 20
# The first would build everything anew. The second could reach a model through `env!` and an error message.
_BUILD_SETTING = re.compile(
    r"TARGET|LLVM_CONFIG_PATH|(CARGO_ENCODED_)?RUSTFLAGS|CARGO_(BUILD_(?!JOBS)|PROFILE_|INCREMENTAL).*"
)
_SECRET = re.compile(r"(?!CARGO_).*(KEY|TOKEN|SECRET|PASSWORD).*")


@functools.cache
def _compiler_headers() -> str:
    if shutil.which("cc") is None:
        raise ToolchainError("No C compiler was found as `cc`.", "Install gcc or clang; Rust links with it.")
    return processes.run(["cc", "-print-file-name=include"]).stdout_text.strip()


class Stage:
    def __init__(self, cache: Path) -> None:
        toolkit = ".".join(wheels.version("nvidia-cuda-runtime").split(".")[:2])
        self.folder = cache / f"cutile-{wheels.CUTILE_VERSION}-cuda-{toolkit}"
        self.workspace = self.folder / "build"
        self.target = self.folder / "target"
        self.programs = self.folder / "programs"

    def build_settings(self) -> dict[str, str]:
        """What building `cutile` takes. The paths are the same for every installation of tileport,
        since cargo would build everything again for each."""
        return {
            "CUDA_TOOLKIT_PATH": str(self.folder / "cuda"),
            "LIBCLANG_PATH": str(self.folder / "libclang"),
            "BINDGEN_EXTRA_CLANG_ARGS": f"-isystem {_compiler_headers()}",
        }

    def environment(self) -> dict[str, str]:
        kept = {
            name: value
            for name, value in wheels.plain_environment().items()
            if not (_BUILD_SETTING.fullmatch(name) or _SECRET.fullmatch(name))
        }
        return kept | self.build_settings() | {"CARGO_TARGET_DIR": str(self.target)}

    def lowerer(self, sources: Sources, job: Job) -> Path:
        """The lowerer for these sources; it is built if need be, with all that it depends on."""
        cargo.find()
        name = f"lowerer-{sources.hash}"
        if found := self.program(name):
            return found
        with self.locked(sources, job):
            return self.program(name) or self.keep(self._build_tools(sources, job), name)

    def program(self, name: str) -> Path | None:
        try:
            os.utime(self.programs / name)
        except OSError:
            return None
        return self.programs / name

    def keep(self, executable: Path, name: str) -> Path:
        """Copies a program out of the target folder, where the next build replaces it."""
        write_atomically(self.programs / name, executable.read_bytes(), mode=0o755)
        trim(self.programs, _PROGRAM_BYTES)
        return self.programs / name

    @contextlib.contextmanager
    def locked(self, sources: Sources, job: Job) -> Iterator[None]:
        """Holds the workspace, with the shipped crates in it as they are in `sources`."""
        try:
            with holding(self.folder / "lock", job, "cargo"):
                self._prepare(sources, job)
                yield
        except OSError as error:
            raise ToolchainError(
                f"Cannot build in {self.folder}: {error.strerror}.",
                "Make room there, or set XDG_CACHE_HOME to a folder with 2 GB free that you can write to.",
            ) from error

    def build_apart(
        self, sources: Sources, files: Mapping[str, str | bytes], package: str, label: str, job: Job
    ) -> Path:
        """Builds the program or C library `package` of a Cargo workspace beside ours, given by its files.

        The result is kept by content. The crates under `kernels/` do not stay in the target folder.
        """
        name = f"{package}-{digest(sources.hash, *(part for item in sorted(files.items()) for part in item))}"
        if known := self.program(name):
            return known
        folder = self.folder / "apart"
        crates = {path.split("/")[1] for path in files if re.fullmatch(r"kernels/.*/Cargo\.toml", path)}
        built: set[str] = set()

        def advance(identity: str) -> None:
            if "/apart/kernels/" in identity:
                built.add(identity)
                job.emit(Progress(label, len(built), len(crates) + 1))

        with self.locked(sources, job):
            job.emit(Progress(label, 0, len(crates) + 1))
            shutil.rmtree(folder, ignore_errors=True)
            for path, content in {**files, "Cargo.lock": self.pinned_lock_file(sources) or ""}.items():
                write_if_changed(folder / path, content)
            arguments = ["build", "--offline", "-p", package]
            outcome = cargo.run(arguments, folder, self.environment(), job, on_package=advance)
            for crate in crates:
                for leftover in self.target.glob(f"debug/deps/lib{crate}-*"):
                    leftover.unlink()
            if not outcome.finished.ok:
                raise ToolchainError(f"{label} failed:\n{outcome.report}", "Run `tileport doctor`.")
            job.emit(Progress(label, 1, 1))
            return self.keep(outcome.executables[package], name)

    def pinned_lock_file(self, sources: Sources) -> str | None:
        """The shipped lock file with its `source` lines, once cargo has told what they are."""
        try:
            source = re.search(r"^source = .*\n", (self.workspace / "Cargo.lock").read_text(), re.MULTILINE)
        except FileNotFoundError:
            return None
        lines = sources.text("crates.lock").splitlines(keepends=True)[1:]
        return source and "".join(source[0] + line if line.startswith("checksum") else line for line in lines)

    def _prepare(self, sources: Sources, job: Job) -> None:
        if not (self.folder / "cuda").exists():
            copy = Path(tempfile.mkdtemp(dir=self.folder))
            for headers in wheels.header_folders():
                shutil.copytree(headers, copy / "include", dirs_exist_ok=True)
            copy.rename(self.folder / "cuda")
        libclang = self.folder / "libclang"
        if not libclang.exists():
            libclang.unlink(missing_ok=True)
            libclang.symlink_to(wheels.libclang_folder())

        for crate in ("support", "harness", "lowerer"):
            sources.copy_crate(crate, self.workspace)
        for name in ("Cargo.toml", "port/Cargo.toml"):
            write_if_changed(self.workspace / name, sources.files[name])
        for name in ("port/src/lib.rs", "port/probe.rs"):
            if not (self.workspace / name).exists():
                write_atomically(self.workspace / name, b"")
        pins = self.workspace / "crates.lock"
        if not (pins.exists() and pins.read_bytes() == sources.files["crates.lock"]):
            self._pin(sources, job)
            pins.write_bytes(sources.files["crates.lock"])

    def _pin(self, sources: Sources, job: Job) -> None:
        if self.pinned_lock_file(sources) is None:
            self._fetch(["generate-lockfile"], job)
        write_if_changed(self.workspace / "Cargo.lock", self.pinned_lock_file(sources) or "")
        self._fetch(["fetch"], job)

    def _fetch(self, arguments: Sequence[str], job: Job) -> None:
        job.emit(Progress("Downloading Rust crates", 0, 1))
        command = [cargo.find(), *arguments]
        finished = processes.run(command, job=job, cwd=self.workspace, env=self.environment())
        if not finished.ok:
            raise ToolchainError(
                f"cargo cannot get the crates that tileport needs:\n{finished.stderr_text.strip()[-1500:]}",
                f"Check the network or cargo's registry settings. {cargo.INSTALL_RUST}",
            )
        job.emit(Progress("Downloading Rust crates", 1, 1))

    def _build_tools(self, sources: Sources, job: Job) -> Path:
        label, total = "Building the Rust toolchain", sources.text("crates.lock").count("[[package]]")
        built: set[str] = set()

        def advance(package: str) -> None:
            built.add(package)
            job.emit(Progress(label, min(len(built), total - 1), total))

        job.emit(Progress(label, 0, total))
        arguments = ["build", "-p", "tileport_lowerer", "-p", "tileport_harness"]
        outcome = cargo.run(arguments, self.workspace, self.environment(), job, on_package=advance)
        if not outcome.finished.ok:
            raise ToolchainError(
                f"tileport's own Rust does not build:\n{outcome.report}",
                f"Run `tileport doctor`. To start afresh, delete {self.folder}.",
            )
        job.emit(Progress(label, total, total))
        return outcome.executables["tileport_lowerer"]
