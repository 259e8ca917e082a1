"""The files of one kernel or operator.

Each says by digest what it is about, so a kill between two writes spoils nothing.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from workbench.agents.conversation import Turn
from workbench.base.errors import TileportError
from workbench.workspace import records
from workbench.workspace.files import digest, read_text, write_text
from workbench.workspace.history import RULES, Author, AuthorKind, History, person
from workbench.workspace.layout import EDITABLE, PARTS, KernelLayout, Part
from workbench.workspace.records import Conversation, Finding, Proposal, Record, RulesDraft, Speed, Speeds
from workbench.workspace.step_notes import StepNotes

Changes = Mapping[Part, str | None]
_NOTHING: Changes = dict.fromkeys(PARTS)
_CREDITED: tuple[Literal["rust", "plan"], ...] = ("rust", "plan")


class Outdated(TileportError):
    """A write that was refused, since a file changed after it was read."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The {what} changed meanwhile, so nothing was done.", "Look again, then repeat it.")


@dataclass(frozen=True)
class Snapshot:
    layout: KernelLayout
    texts: Changes

    @property
    def rust(self) -> str | None:
        return self.texts["rust"]

    @property
    def plan(self) -> str | None:
        return self.texts["plan"]

    @property
    def launches(self) -> str:
        return self.texts["launches"] or ""

    @cached_property
    def witness_lines(self) -> frozenset[int]:
        """The lines of the launch file that the checks added, and that nobody has edited since."""
        kept = self.record.witnesses
        lines = enumerate(self.launches.split("\n") if kept else (), 1)
        return frozenset(number for number, line in lines if digest(line.strip()) in kept)

    @cached_property
    def given_launches(self) -> str:
        """The launch file as it would be with no witness kept. Drafts and approvals are about this."""
        lines = enumerate(self.launches.split("\n"), 1)
        return "\n".join(line for number, line in lines if number not in self.witness_lines)

    @cached_property
    def record(self) -> Record:
        return self._load(Record, "record") or Record()

    @cached_property
    def draft(self) -> RulesDraft | None:
        return self._load(RulesDraft, "draft")

    @cached_property
    def proposal(self) -> Proposal | None:
        return self._load(Proposal, "proposal")

    @cached_property
    def conversation(self) -> tuple[Turn, ...]:
        return (self._load(Conversation, "conversation") or Conversation(())).turns

    @cached_property
    def step_notes(self) -> StepNotes:
        return self._load(StepNotes, "steps") or StepNotes()

    @property
    def exists(self) -> bool:
        return self.texts is not _NOTHING

    def changed(self, changes: Changes) -> "Snapshot":
        return Snapshot(self.layout, {**self.texts, **changes}) if changes else self

    def check_readable(self) -> None:
        """Raises BadInput if a stored file is damaged or from a newer tileport."""
        _ = self.record, self.draft, self.proposal, self.conversation, self.step_notes

    def author_of(self, part: Part) -> AuthorKind | None:
        text = self.texts[part]
        return None if text is None else self.record.authors.get(digest(text), "person")

    def with_turns(self, *turns: Turn) -> str:
        """The conversation's stored text once these are added."""
        return records.dump(Conversation((*self.conversation, *turns)))

    def _load(self, kind: type[records.Stored], part: Part) -> records.Stored | None:
        text = self.texts[part]
        return None if text is None else records.load(kind, text, self.layout.path(part))


class KernelStore:
    def __init__(self, layout: KernelLayout, history: History) -> None:
        self.layout = layout
        self.on_hand_edit: Callable[[], None] = lambda: None
        self._history = history
        self.lock = threading.RLock()  # holds off our other threads
        self._last: Snapshot | None = None

    def blank(self) -> Snapshot:
        """Stands in for files that cannot be read."""
        return Snapshot(self.layout, _NOTHING)

    def read(self) -> Snapshot:
        with self.lock:
            texts = {part: read_text(self.layout.path(part)) for part in PARTS}
            if self._last is None or self._last.texts != texts:
                snapshot = Snapshot(self.layout, texts)
                snapshot.check_readable()
                self._last = snapshot
            return self._last

    @contextlib.contextmanager
    def changing(self) -> Iterator[Snapshot]:
        """Holds off our other threads, and first commits what was saved by hand."""
        with self.lock:
            snapshot = self.read()
            self._commit_strays(snapshot)
            yield snapshot

    def notice_edits(self) -> Snapshot:
        with self.changing() as snapshot:
            return snapshot

    def save(
        self,
        before: Snapshot,
        changes: Changes,
        message: str,
        author: Author,
        *,
        record: Record | None = None,
        credit: AuthorKind | None = None,
        plan_credit: AuthorKind | None = None,
        rewound_to: str | None = None,
    ) -> None:
        """Call it inside `changing`. The new Rust and plan are the author's work, or else their credit's."""
        authors = {digest(before.texts[part]): before.author_of(part) for part in _CREDITED}
        if rewound_to and record:
            authors.update(record.authors)
        else:
            for credited, kind in zip(_CREDITED, (credit, plan_credit), strict=True):
                if changes.get(credited) not in (None, before.texts[credited]):
                    authors[digest(changes[credited])] = kind or author.kind
        if before.draft and before.draft.rust:
            authors[digest(before.draft.rust)] = "rules"
        known = {text: kind for text, kind in authors.items() if kind and kind != "person"}
        texts = {**changes, "record": records.dump(replace(record or before.record, authors=known))}
        with self.lock:
            # The record vouches for the old texts and the new, so it goes first. The draft goes after the
            # Rust, or a kill between them would leave old Rust that passes for current.
            for part in PARTS:
                if part in texts and texts[part] != before.texts[part]:
                    self._write(part, before.texts[part], texts[part])
            self._commit(texts, message, author, rewound_to)

    def remove(self) -> None:
        """Deletes what tileport keeps or made for this kernel; the history still has the former."""
        layout = self.layout
        with self.lock:
            # Not through `read`, which a damaged file would stop.
            texts = {part: read_text(layout.path(part)) for part in PARTS}
            self._commit(texts, "Record the files as they were left", person())
            self._commit(_NOTHING, f"Remove the {layout.noun}", person())
            for path in (*map(layout.path, PARTS), *layout.generated, *layout.journals):
                write_text(path, None)
                with contextlib.suppress(OSError):
                    os.removedirs(path.parent)

    @cached_property
    def finding(self) -> Finding | None:
        return _cached(Finding, self.layout.finding)

    def keep(self, finding: Finding) -> None:
        if finding != self.finding:
            self.finding = finding
            write_text(self.layout.finding, records.dump(finding), durable=False)

    def forget_finding(self) -> None:
        self.finding = None
        write_text(self.layout.finding, None)

    @cached_property
    def speeds(self) -> Speeds:
        return _cached(Speeds, self.layout.speeds) or Speeds()

    def keep_speed(self, speed: Speed) -> None:
        with self.lock:
            self.speeds = (
                replace(self.speeds, safe=speed) if speed.safe else replace(self.speeds, literal=speed)
            )
            write_text(self.layout.speeds, records.dump(self.speeds), durable=False)

    def _write(self, part: Part, old: str | None, new: str | None) -> None:
        path = self.layout.path(part)

        def check_unchanged() -> None:
            if read_text(path) != old:
                raise Outdated(part)

        write_text(path, new, before_replacing=check_unchanged)

    def _commit(self, texts: Changes, message: str, author: Author, rewound_to: str | None = None) -> None:
        files = {self.layout.relative(part): text for part, text in texts.items()}
        subject, _, body = message.partition("\n")
        self._history.commit(files, f"{self.layout.name}: {subject}\n{body}".rstrip(), author, rewound_to)

    def _commit_strays(self, snapshot: Snapshot) -> None:
        texts = snapshot.texts
        strays = {
            p: text for p, text in texts.items() if self._history.differs(self.layout.relative(p), text)
        }
        by_hand = {
            part: self.layout.label(part)
            for part in EDITABLE
            if part in strays and snapshot.author_of(part) in ("person", None)
        }
        if by_hand:
            verb = "Delete" if all(texts[part] is None for part in by_hand) else "Edit"
            self._commit(strays, f"{verb} the {' and '.join(by_hand.values())}", person())
        elif strays:
            self._commit(strays, "Record files that the history lacked", RULES)
        # An editor's undo gives text that the rules wrote, which needs its verdict back.
        if strays.keys() & set(EDITABLE):
            self.on_hand_edit()


def _cached(kind: type[records.Stored], path: Path) -> records.Stored | None:
    """A check makes these files again, so a damaged one counts as missing."""
    try:
        return records.load(kind, read_text(path) or "", path)
    except TileportError:
        return None
