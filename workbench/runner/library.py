"""The ports as one built library, and a command's run with it. It needs no cargo, so it can travel."""

import contextlib
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.base.files import write_atomically, write_if_changed
from workbench.runner import wheels
from workbench.runner.hooks import WORKER, run_hooked
from workbench.runner.user_python.ported.library import FOLDER_VARIABLE, NAME

_MOST_REASONS = 20
_NOTHING_LAUNCHED = (
    "No launch was seen. The command must call ct.launch from a Python that heeds PYTHONPATH: "
    "one started without -I, -E or -S."
)


@dataclass(frozen=True)
class Library:
    """The Python module of an exported crate, with its C library built with `jit`, so that any launch runs.

    `settings` tell `user_python/ported/` what each of the `ports` and `operators` stands for.
    """

    files: Mapping[str, bytes]
    settings: Mapping[str, Any]
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Site:
    """Where a library runs. `folder` keeps what it compiles, and `worker` is `user_python/`."""

    folder: Path
    assembler: Path
    worker: Path = WORKER


@dataclass(frozen=True)
class Installed:
    folder: Path
    variables: Mapping[str, str]


@contextlib.contextmanager
def installed(library: Library, site: Site, strict: bool = False) -> Iterator[Installed]:
    # At one place, since cutile's disk cache tells assemblers apart by it.
    write_if_changed(site.folder / "tileiras", wheels.assembler_script(site.assembler), mode=0o755)
    settings = {**library.settings, "strict": strict, "disk_cache": str(site.folder / "cubins")}
    # Not in the system's temporary folder, which may forbid loading a library.
    with tempfile.TemporaryDirectory(prefix="run-", dir=site.folder) as name:
        write_atomically(Path(name, "settings.json"), json.dumps(settings).encode())
        for path, data in library.files.items():
            write_atomically(Path(name, NAME, path), data, mode=0o755, durable=False)
        variables = {FOLDER_VARIABLE: name, "CUTILE_TILEIRAS_PATH": str(site.folder / "tileiras")}
        yield Installed(Path(name), variables)


@dataclass
class Tally:
    """The counts of a run's `calls` of operators and `launches` of kernels, by name and reason.

    What ran in Rust has no reason.
    """

    status: int
    is_strict: bool
    counts: defaultdict[str, Counter[tuple[str, str]]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def exit_status(self) -> int:
        reasons = [reason for counts in self.counts.values() for _, reason in counts]
        return self.status or int(self.is_strict and (any(reasons) or not reasons))

    def lines(self) -> Iterator[str]:
        fate, word = ("were refused", "refused") if self.is_strict else ("fell back to Python", "Python ")
        for what, noun in (("calls", "calls of operators"), ("launches", "launches")):
            counts = self.counts[what]
            in_rust = Counter({name: count for (name, reason), count in counts.items() if not reason})
            others = Counter({key: count for key, count in counts.items() if key[1]})
            if counts or (what == "launches" and not self.counts["calls"]):
                yield f"tileport: {in_rust.total()} {noun} ran in Rust, {others.total()} {fate}."
            yield from (f"  Rust   {count:>6}  {name}" for name, count in sorted(in_rust.items()))
            for (name, reason), count in sorted(others.most_common(_MOST_REASONS)):
                yield f"  {word}{count:>6}  {name}: {reason}"
            if len(others) > _MOST_REASONS:
                yield f"  and {len(others) - _MOST_REASONS} more reasons"
        if not any(self.counts.values()):
            yield _NOTHING_LAUNCHED


def run_with_ports(command: Sequence[str], library: Library, site: Site, *, strict: bool) -> Tally:
    """Runs an unmodified program with the ports in place of their operators and kernels."""
    with installed(library, site, strict) as there:
        tally = Tally(run_hooked(command, "replacer", there.variables, site.worker), strict)
        for counter in there.folder.glob("*.count"):
            if count := counter.stat().st_size:
                what, name, reason = json.loads(counter.with_suffix(".outcome").read_text())
                tally.counts[what][name, reason] = count
    return tally
