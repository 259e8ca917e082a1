"""Builds an operator's file with plain rustc, against a library of the runtime and the recorder."""

import contextlib
import dataclasses
import functools
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.base import processes, rust_syntax
from workbench.base.content_store import Store, digest, trim
from workbench.base.errors import ToolchainError
from workbench.base.files import write_atomically
from workbench.base.jobs import Diagnostic, Job
from workbench.base.locking import holding
from workbench.base.time_limits import run_limited
from workbench.model.operators import KernelUse
from workbench.toolchain import cargo
from workbench.toolchain.operators import guard, own_kernels
from workbench.toolchain.operators.entry import Entry, Uncallable
from workbench.toolchain.operators.own_kernels import OwnKernel
from workbench.toolchain.operators.watching import Watch, watched
from workbench.toolchain.results import RUST_FILE

_SOURCES = Path(__file__).parents[1] / "operator_rust"
_LIBRARY_ROOT = "#![allow(warnings)]\npub mod glue;\npub mod ops;\npub mod recorder;\n"
_FLAGS = (
    *("--edition=2021", "--error-format=json", "-Cdebuginfo=0", "-Ccodegen-units=1"),
    *("-Cdebug-assertions=off", "-Coverflow-checks=on", "-Cstrip=symbols"),
)
_SECONDS = 120.0
_KEPT_BYTES = 256 << 20


@dataclass(frozen=True)
class OperatorBuild:
    """`program` is None if a diagnostic is an error. `kernels` has each kernel's name by its constant.

    `own` has the operator's own kernels by name. They are no part of the program.
    `watches` are the places that a sketch tells of.
    """

    diagnostics: tuple[Diagnostic, ...]
    entry: Entry | None = None
    program: Path | None = None
    kernels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    own: Mapping[str, OwnKernel] = dataclasses.field(default_factory=dict)
    watches: tuple[Watch, ...] = ()


def runtime_hash() -> str:
    return digest(*(part for item in _runtime_files().items() for part in item))[:16]


def build(
    rust: str, kernels: Mapping[str, KernelUse], is_backward: bool, cache: Path, job: Job
) -> OperatorBuild:
    """Safe across threads and processes. What was built before is not built again."""
    rust, own = own_kernels.split(rust)
    kernels = {**kernels, **{each.kernel: each.use for each in own}}
    # A doc comment is never run here.
    if refused := guard.refusals(rust, before=rust):
        return OperatorBuild(tuple(error_at(each.text, each.line) for each in refused))
    try:
        entry = Entry.of(rust, is_backward)
    except Uncallable as error:
        return OperatorBuild((error_at(str(error), error.line),))
    named = {name: kernels[name] for name in sorted(kernels) if kernels[name].constant in rust}
    folder, main = cache / "operators", entry.main(named)
    runtime = digest(_rustc_version(), runtime_hash(), _LIBRARY_ROOT, *_FLAGS)[:32]
    telling, watches = watched(rust)
    key, store = digest(runtime, rust, telling, main)[:32], Store(folder / "messages", _KEPT_BYTES)
    program, kept = folder / "programs" / key, store.get_json(key)
    if kept is None or (kept["ok"] and not _touched(program)):
        job.say("cargo", f"Compiling {RUST_FILE}")
        with _writing_in(folder):
            arguments = ["main.rs", f"--extern=tileport_runtime={_library(folder, runtime, job)}"]
            ok = False
            # Whatever rustc has to say, it says again of the file as it is written. The first program stays.
            for text in dict.fromkeys([_with_noted_errors(telling), _with_noted_errors(rust), rust]):
                if ok and text != rust:
                    continue
                files = {"main.rs": main.encode(), RUST_FILE: text.encode(errors="replace")}
                ok, said = _rustc(files, arguments, None if ok else program, job)
                if ok and not _diagnostics(said, rust, entry):
                    break
            kept = {"ok": ok, "messages": [dataclasses.asdict(message) for message in said]}
            store.put_json(key, kept)
    found = _diagnostics([cargo.Message(**message) for message in kept["messages"]], rust, entry)
    names = {use.constant: name for name, use in named.items()}
    return OperatorBuild(
        found, entry, program if kept["ok"] else None, names, {each.kernel: each for each in own}, watches
    )


def _with_noted_errors(rust: str) -> str:
    """Each `?` then tells the recorder its line, which the runtime's errors do not know."""
    data = bytearray(rust.encode(errors="replace"))
    marks = (each for each in rust_syntax.tokens(rust_syntax.parse(rust)) if each.type == "?")
    for mark in reversed([each for each in marks if each.parent and each.parent.type == "try_expression"]):
        data[mark.start_byte : mark.start_byte] = b".noted_by_tileport()"
    return data.decode()


def _runtime_files() -> dict[str, bytes]:
    return {
        path.relative_to(_SOURCES).as_posix(): path.read_bytes() for path in sorted(_SOURCES.rglob("*.rs"))
    }


@functools.cache
def _rustc_version() -> str:
    return processes.run([cargo.find("rustc"), "-vV"], cwd=Path("/")).stdout_text


def _touched(path: Path) -> bool:
    with contextlib.suppress(OSError):
        os.utime(path)
        return True
    return False


@contextlib.contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Make room there, or set XDG_CACHE_HOME to a folder that you can write to."
        raise ToolchainError(f"Cannot build in {folder}: {error.strerror}.", advice) from error


def _library(folder: Path, key: str, job: Job) -> Path:
    library = folder / "programs" / f"libtileport_runtime-{key}.rlib"
    if not _touched(library):
        with holding(folder / "lock", job, "cargo"):
            if not _touched(library):
                files = {**_runtime_files(), "lib.rs": _LIBRARY_ROOT.encode()}
                arguments = ["lib.rs", "--crate-type=rlib", "--crate-name=tileport_runtime"]
                ok, messages = _rustc(files, arguments, library, job)
                if not ok:
                    report = "".join(message.rendered for message in messages[:5])
                    raise ToolchainError(f"tileport's own Rust does not build:\n{report}", cargo.INSTALL_RUST)
    return library


def _rustc(
    files: Mapping[str, bytes], arguments: Sequence[str], output: Path | None, job: Job
) -> tuple[bool, list[cargo.Message]]:
    """Without an `output`, it only checks."""
    with tempfile.TemporaryDirectory(prefix="tileport-") as name:
        scratch = Path(name)
        for path, data in files.items():
            write_atomically(scratch / path, data)
        command = [
            cargo.find("rustc"),
            *arguments,
            *_FLAGS,
            *(("-o", output.name) if output else ["--emit=metadata"]),
        ]
        finished = run_limited(command, _SECONDS, job, scratch, os.environ)
        if finished.ok and output:
            write_atomically(output, (scratch / output.name).read_bytes(), mode=0o755)
            trim(output.parent, _KEPT_BYTES)
    records = [json.loads(line) for line in finished.stderr_text.split("\n") if line.startswith("{")]
    messages = [cargo.read_message(record) for record in records if record.get("spans")]
    if finished.timed_out:
        text = f"rustc did not finish in {_SECONDS:.0f} s"
        messages.append(cargo.Message("error", text, f"error: {text}", RUST_FILE, None))
    if not finished.ok and not any(message.level == "error" for message in messages):
        said = "".join(record["rendered"] for record in records) or finished.stderr_text
        raise ToolchainError(f"rustc failed:\n{said[-1500:]}", "Run `tileport doctor`.")
    return finished.ok, messages


def error_at(text: str, line: int | None) -> Diagnostic:
    where = f"\n --> {RUST_FILE}:{line}" if line else ""
    return Diagnostic("cargo", "error", text, line, detail=f"error: {text}{where}")


def _diagnostics(messages: Sequence[cargo.Message], rust: str, entry: Entry) -> tuple[Diagnostic, ...]:
    lines, found = rust.split("\n"), []
    for message in (each for each in messages if each.file == RUST_FILE):
        # In a program, though not in the crate that it is exported to, a public item can go unused.
        is_public = lines[(message.line or 1) - 1].lstrip().startswith("pub ")
        if message.level == "error":
            found.append(
                Diagnostic("cargo", "error", message.text, message.line, detail=message.rendered.rstrip())
            )
        elif not (is_public and " never " in message.text):
            found.append(
                Diagnostic("cargo", "warning", message.text, message.line, detail=message.rendered.rstrip())
            )
    if not any(each.severity == "error" for each in found):
        others = (each.text for each in messages if each.level == "error")
        found += [
            error_at(f"The checks cannot call it: {text}", entry.first.line) for text in dict.fromkeys(others)
        ]
    return tuple(found)
