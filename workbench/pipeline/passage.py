"""One pass of a kernel or an operator through the steps. Whatever goes wrong becomes its verdict."""

import contextlib
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from workbench.base.errors import BadInput, Place, TileportError, ToolchainError, Unsupported
from workbench.base.jobs import Cancelled, CheckChanged, Job
from workbench.model.reports import Report, Verdict
from workbench.pipeline import model_requests
from workbench.pipeline.checks import Depth, examples_of, judge_rust, reusable, setup_digest
from workbench.pipeline.drafting import lacking_change, redraft, waiting_draft_note
from workbench.pipeline.failures import keep_failure
from workbench.source.problems import MissingValue, OriginalFails
from workbench.workspace.files import StorageError, write_text
from workbench.workspace.launch_lists import Example
from workbench.workspace.options import Form
from workbench.workspace.records import Finding, Step, wording_digest
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import Outdated, Snapshot
from workbench.workspace.workspace import Workspace

OnStatus = Callable[[KernelStatus], object]


@dataclass(frozen=True)
class Run:
    """How to take a kernel or an operator through the steps.

    Without `draft`, no tracked file is written, except to keep a failure.
    An `attended` run has a person to review: it merges new drafts into edited Rust, and leaves a model's
    repair as a proposal.
    `launches` stand in for the stored launches or calls, and the verdict on them is not kept.
    """

    draft: bool = False
    reuse: bool = False
    afresh: bool = False
    attended: bool = False
    depth: Depth = field(default_factory=Depth)
    launches: Sequence[Example] | None = None


@dataclass(frozen=True)
class Ran:
    """The result of a run. `problem` is a fault of the input or the set-up, not of the port.

    `waits_for` has the kernels to run before an operator can go on.
    """

    status: KernelStatus
    problem: TileportError | None = None
    waits_for: Sequence[str] = ()


def _as_kept(judged: Snapshot, now: Snapshot) -> Snapshot:
    """What was judged, with the failure that was kept and with nothing that was saved meanwhile."""
    changed = judged.changed({"record": now.texts["record"]})
    is_same = now.given_launches == judged.given_launches
    return changed.changed({"launches": now.texts["launches"]}) if is_same else changed


class Passage(ABC):
    """The steps that all ports share. Kernels and operators each fill in the rest."""

    _build_checks: tuple[str, ...]

    def __init__(self, workspace: Workspace, kernel: str, run: Run, job: Job, on_status: OnStatus) -> None:
        self._workspace, self._kernel, self._run, self._job = workspace, kernel, run, job
        self._on_status = on_status
        self._store = workspace.store(kernel)
        self._step: Step = "analyse"
        self._notes: list[str] = []
        self._status = workspace.blank_status(kernel)

    def complete(self) -> Ran:
        problem: TileportError | None = None
        try:
            finding = self._take_steps()
        except Cancelled:
            raise
        except Unsupported as error:
            hint = "" if self._has_no_use_for_a_hint else " Or set a model to draft it."
            finding = self._stop("unsupported", f"{error}{hint if error.next_step else ''}")
        except OriginalFails as error:
            finding = self._stop("original-fails", str(error))
        except MissingValue as error:
            problem, finding = error, self._stop("unchecked", str(error))
        except TileportError as error:
            problem = error
            broken_source = (
                self._status.facts is None and isinstance(error, BadInput) and self._status.snapshot.exists
            )
            finding = self._stop("original-fails" if broken_source else "unchecked", str(error))
        except Exception as error:
            finding = self._stop("unchecked", self._describe_crash(error))
        self._job.raise_if_cancelled()
        return self._end(finding, problem)

    def _end(self, finding: Finding, problem: TileportError | None) -> Ran:
        if self._run.launches is None and not isinstance(problem, ToolchainError | Outdated):
            try:
                self._keep(finding)
            except StorageError as error:
                problem = problem or error
        return Ran(replace(self._status, last_finding=finding, speeds=self._store.speeds), problem)

    def _keep(self, finding: Finding) -> None:
        store, status = self._store, self._status
        earlier, rust = status.finding, status.snapshot.rust or ""
        store.keep(finding)
        is_reused = earlier is not None and earlier.report is finding.report
        if not is_reused and (speed := status.speed_from(finding.report, rust)):
            store.keep_speed(speed)

    def _take_steps(self) -> Finding:
        self._begin("analyse")
        self._analyse()
        if finding := self._prepare():
            return finding
        examples = examples_of(self._status, self._run.launches)
        if all(each.guessed for each in examples) and not self._status.is_incidental:
            layout = self._store.layout
            self._notes.append(
                f"The {layout.examples} are guessed. Correct them in {layout.relative('launches')}, "
                "or record real ones with `tileport capture`."
            )
        if self._run.draft:
            self._draft(examples)
        if self._status.snapshot.rust is None:
            self._step = "generate"
            return self._without_rust(examples)
        self._begin("build")
        finding = self._judge(examples)
        untouched = self._status.drafted_by == "rules"
        if self._run.draft and untouched and self._falls_back(finding.report, examples):
            return self._judge(examples)
        if self._run.draft and untouched and finding.report.verdict in ("failed", "unsupported"):
            self._status = replace(self._status, last_finding=finding)
            if self._ask_model("repair", examples):
                return self._judge(examples)
            return replace(finding, notes=tuple(self._notes))
        return finding

    @abstractmethod
    def _prepare(self) -> Finding | None:
        """Sees to all that a draft needs. A finding ends the passage."""

    @abstractmethod
    def _conclude(self, finding: Finding) -> Finding:
        """Does what follows a new report, and adds to its finding."""

    @abstractmethod
    def _way_into_domain(self) -> str:
        """The next step for a launch or call that the port refuses."""

    def _falls_back(self, report: Report, examples: Sequence[Example]) -> bool:
        """Whether the rules have drafted in another way, since this draft did not pass."""
        return False

    @property
    def _has_no_use_for_a_hint(self) -> bool:
        return self._status.is_incidental or bool(self._workspace.settings.model_for("translator"))

    @property
    def _form(self) -> Form | None:
        return None

    def _analyse(self) -> None:
        self._look()
        try:
            self._workspace.analyse(self._kernel, self._job)
            self._store.notice_edits()
            if self._run.draft:
                self._workspace.migrate(self._kernel)
        finally:
            self._look()

    def _draft(self, examples: Sequence[Example]) -> None:
        self._begin("generate")
        untouched = self._status.drafted_by == "rules"
        from_scratch = (
            self._workspace.options.drafter == "model" and untouched and not self._status.is_incidental
        )
        if from_scratch and (self._ask_model("draft", examples) or self._status.snapshot.rust is None):
            return
        try:
            redraft(
                self._store,
                self._status,
                examples,
                self._job,
                merging=self._run.attended,
                form=self._form,
            )
        except Unsupported as refusal:
            if not untouched:
                note = f"The rules cannot draft this {self._store.layout.noun}: {refusal}"
                self._notes += [note] if self._status.snapshot.draft else []
            elif not self._ask_model("draft", examples, refusal):
                raise
        except BadInput as error:
            self._step = "plan"
            place = Place(str(self._store.layout.path("plan")), error.place.line if error.place else 0)
            raise BadInput(error.cause, error.next_step, place) from error
        self._look()

    def _ask_model(
        self, task: model_requests.Unprompted, examples: Sequence[Example], refusal: Unsupported | None = None
    ) -> bool:
        """Says whether the Rust changed. Nothing is spent on what nobody asked for."""
        if self._status.is_incidental:
            return False
        before = self._status.snapshot.rust
        self._notes += model_requests.unprompted(
            self._workspace, self._status, task, examples, refusal, self._job, attended=self._run.attended
        )
        self._look()
        return self._status.snapshot.rust != before

    def _judge(self, examples: Sequence[Example]) -> Finding:
        status, depth = self._status, self._run.depth
        self._notes += waiting_draft_note(status.snapshot)
        notes = tuple(dict.fromkeys(self._notes))
        lack = ""
        # A waiting merge is not kept with the verdict, which outlives its rejection.
        if status.steps["plan"].approval and self._run.launches is None and not status.merge_waits:
            with contextlib.suppress(BadInput):  # a faulty plan has changed, which is stale enough
                lack = lacking_change(status, examples)
        if self._run.reuse and (kept := reusable(self._workspace, status, depth)):
            return replace(kept, notes=notes, lacking_change=lack)
        report = judge_rust(self._workspace, status, examples, depth, self._job)
        self._check_source_unchanged()
        if report.verdict == "unsupported":
            report = replace(report, message=f"{report.message}\n{self._way_into_domain()}")
        notes += self._keep_failure(report)
        status = self._status
        built = all(report.checks[check] == "passed" for check in self._build_checks)
        stopped_at: Step | None = None if report.verdict == "passed" else "verify" if built else "build"
        assert status.facts is not None
        setup, wording = setup_digest(self._workspace, status), wording_digest(status.facts)
        return self._conclude(Finding(status.basis, report, stopped_at, setup, wording, notes, lack))

    def _keep_failure(self, report: Report) -> tuple[str, ...]:
        """Returns what to say of it."""
        status = self._status
        kept = "" if status.is_incidental else keep_failure(self._store, status, self._run.launches, report)
        if self._run.launches is None and (kept or status.known_failure):
            self._status = replace(status, snapshot=_as_kept(status.snapshot, self._store.read()))
        return (kept,) * bool(kept)

    def _check_source_unchanged(self) -> None:
        """The original is compiled from the disk, so a save during the check bears on its verdict."""
        judged = self._status.facts
        with contextlib.suppress(BadInput):
            now = self._workspace.analyse(self._kernel, self._job)
            if judged and (now.files, now.fingerprint) == (judged.files, judged.fingerprint):
                return
        raise Outdated("source")

    def _without_rust(self, examples: Sequence[Example]) -> Finding:
        if self._run.draft:
            return self._stop("failed", "\n".join(self._notes) or "The model wrote no Rust.")
        earlier = self._status.finding
        if earlier and earlier.stopped_at in ("plan", "generate"):
            return earlier
        return self._stop("unchecked", "There is no Rust to check.\nDraft it with `tileport port`.")

    def _look(self) -> None:
        self._status = self._workspace.status(self._kernel)
        self._on_status(self._status)

    def _begin(self, step: Step) -> None:
        self._job.raise_if_cancelled()
        self._step = step
        if step != "build":
            self._job.emit(CheckChanged(step, "running"))

    def _stop(self, verdict: Verdict, message: str) -> Finding:
        notes = tuple(note for note in self._notes if note not in message)
        return Finding(self._status.basis, Report(self._kernel, verdict, message), self._step, notes=notes)

    def _describe_crash(self, error: Exception) -> str:
        path = self._store.layout.finding.with_name("crash.txt")
        with contextlib.suppress(StorageError):
            write_text(path, "".join(traceback.format_exception(error)), durable=False)
        return (
            f"tileport itself failed in the {self._step} stage: {type(error).__name__}: {error}\n"
            f"The {self._store.layout.noun} is not to blame. Please report this with {path}."
        )
