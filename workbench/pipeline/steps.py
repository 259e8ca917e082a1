"""Takes one kernel through the steps. Whatever goes wrong becomes that kernel's verdict."""

import contextlib
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from workbench.base.errors import BadInput, Place, TileportError, ToolchainError, Unsupported
from workbench.base.jobs import Cancelled, CheckChanged, Job
from workbench.model.launches import Launch
from workbench.model.reports import Report, Verdict
from workbench.pipeline import model_requests
from workbench.pipeline.checks import Depth, judge_rust, launches_of, renew_crate, reusable, setup_digest
from workbench.pipeline.drafting import (
    chosen_plan,
    form_of,
    has_new_inputs,
    lacking_change,
    redraft,
    run_rules,
    waiting_draft_note,
)
from workbench.pipeline.failures import keep_failure
from workbench.pipeline.originals import rejection
from workbench.source.problems import MissingValue, OriginalFails
from workbench.workspace.files import StorageError, write_text
from workbench.workspace.records import Finding, Step, wording_digest
from workbench.workspace.status import KernelStatus
from workbench.workspace.store import Outdated, Snapshot
from workbench.workspace.workspace import Workspace

OnStatus = Callable[[KernelStatus], object]

_BUILD_CHECKS = ("cargo", "lower", "assemble")
_TRIES_WHILE_FILES_CHANGE = 3


@dataclass(frozen=True)
class Run:
    """How to take a kernel through the steps.

    Without `draft`, no tracked file is written, except to keep a failure.
    An `attended` run has a person to review: it merges new drafts into edited Rust, and leaves a model's
    repair as a proposal.
    `launches` stand in for the stored ones, and the verdict on them is not kept.
    """

    draft: bool = False
    reuse: bool = False
    afresh: bool = False
    attended: bool = False
    depth: Depth = field(default_factory=Depth)
    launches: Sequence[Launch] | None = None


@dataclass(frozen=True)
class Ran:
    """The result of a run. `problem` is a fault of the input or the set-up, not of the port."""

    status: KernelStatus
    problem: TileportError | None = None


def advance(
    workspace: Workspace, kernel: str, run: Run, job: Job, on_status: OnStatus = lambda status: None
) -> Ran:
    """Raises only Cancelled. `on_status` hears of the source and the draft before the verdict is in."""
    for _ in range(_TRIES_WHILE_FILES_CHANGE):
        ran = _Passage(workspace, kernel, run, job, on_status).complete()
        if not isinstance(ran.problem, Outdated):
            break
    return ran


def _as_kept(judged: Snapshot, now: Snapshot) -> Snapshot:
    """What was judged, with the failure that was kept and with nothing that was saved meanwhile."""
    changed = judged.changed({"record": now.texts["record"]})
    is_same = now.given_launches == judged.given_launches
    return changed.changed({"launches": now.texts["launches"]}) if is_same else changed


class _Passage:
    def __init__(self, workspace: Workspace, kernel: str, run: Run, job: Job, on_status: OnStatus) -> None:
        self._workspace, self._kernel, self._run, self._job = workspace, kernel, run, job
        self._on_status = on_status
        self._store = workspace.store(kernel)
        self._step: Step = "analyse"
        self._notes: list[str] = []
        self._status = KernelStatus(kernel, None, self._store.blank(), None)

    def complete(self) -> Ran:
        problem: TileportError | None = None
        try:
            finding = self._take_steps()
        except Cancelled:
            raise
        except Unsupported as error:
            hint = "" if self._workspace.settings.model_for("translator") else " Or set a model to draft it."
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
        launches = self._analyse()
        assert self._status.facts is not None
        if rejected := rejection(self._workspace, self._status.facts, launches, self._job):
            self._check_source_unchanged()
            return Finding(self._status.basis, rejected, self._step)
        if not launches:
            path = self._store.layout.path("launches")
            return self._stop(
                "unchecked",
                "There is no launch to take types and shapes from.\n"
                f"Record some with `tileport capture` and pass them with --launches, or write one in {path}.",
            )
        if all(launch.guessed for launch in launches):
            self._notes.append(
                f"The launches are guessed. Correct them in {self._store.layout.relative('launches')}, "
                "or record real ones with `tileport capture`."
            )
        if self._run.draft:
            self._draft(launches)
        if self._status.snapshot.rust is None:
            self._step = "generate"
            return self._without_rust()
        self._begin("build")
        finding = self._judge(launches)
        untouched = self._status.drafted_by == "rules"
        if self._run.draft and untouched and self._falls_back(finding.report, launches):
            return self._judge(launches)
        if self._run.draft and untouched and finding.report.verdict in ("failed", "unsupported"):
            self._status = replace(self._status, last_finding=finding)
            if self._ask_model("repair", launches):
                return self._judge(launches)
            return replace(finding, notes=tuple(self._notes))
        return finding

    def _falls_back(self, report: Report, launches: Sequence[Launch]) -> bool:
        """Takes the literal form where it passes and the safe one, which nobody insisted on, does not."""
        status = self._status
        is_free = form_of(status.snapshot) == "auto" and status.snapshot.author_of("plan") == "rules"
        if not (is_free and report.safe and report.verdict in ("failed", "unsupported", "compiler-fault")):
            return False
        assert status.facts is not None
        rust = run_rules(status.facts, launches, chosen_plan(status.snapshot, True, "literal")).rust
        silent = Job(stop=self._job.stop)
        literal = judge_rust(self._workspace, status, launches, self._run.depth, silent, rust)
        # A pass on the CPU says nothing of a failure that a GPU saw.
        failed = [check for check, state in report.checks.items() if state == "failed"]
        if literal.verdict != "passed" or any(literal.checks[check] != "passed" for check in failed):
            return False
        redraft(self._store, status, launches, self._job, merging=False, form="literal")
        self._notes.append(
            f"The literal form was taken, since the safe one got `{report.verdict}`: {report.message}"
        )
        self._look()
        return True

    def _analyse(self) -> Sequence[Launch]:
        self._look()
        try:
            self._workspace.analyse(self._kernel, self._job)
            self._store.notice_edits()
            if self._run.draft:
                self._workspace.migrate(self._kernel)
        finally:
            self._look()
        return launches_of(self._status, self._run.launches)

    def _draft(self, launches: Sequence[Launch]) -> None:
        self._begin("generate")
        untouched = self._status.drafted_by == "rules"
        from_scratch = self._workspace.options.drafter == "model" and untouched
        if from_scratch and (self._ask_model("draft", launches) or self._status.snapshot.rust is None):
            return
        try:
            redraft(
                self._store,
                self._status,
                launches,
                self._job,
                merging=self._run.attended,
                form=self._workspace.options.form,
            )
        except Unsupported as refusal:
            if not untouched:
                self._notes += (
                    [f"The rules cannot draft this kernel: {refusal}"] if self._status.snapshot.draft else []
                )
            elif not self._ask_model("draft", launches, refusal):
                raise
        except BadInput as error:
            self._step = "plan"
            place = Place(str(self._store.layout.path("plan")), error.place.line if error.place else 0)
            raise BadInput(error.cause, error.next_step, place) from error
        self._look()

    def _ask_model(
        self, task: model_requests.Unprompted, launches: Sequence[Launch], refusal: Unsupported | None = None
    ) -> bool:
        """Says whether the Rust changed."""
        before = self._status.snapshot.rust
        self._notes += model_requests.unprompted(
            self._workspace, self._status, task, launches, refusal, self._job, attended=self._run.attended
        )
        self._look()
        return self._status.snapshot.rust != before

    def _judge(self, launches: Sequence[Launch]) -> Finding:
        status, depth = self._status, self._run.depth
        self._workspace.write_cargo_files(self._kernel if self._run.draft else None)
        self._notes += waiting_draft_note(status.snapshot)
        notes = tuple(dict.fromkeys(self._notes))
        lack = ""
        # A waiting merge is not kept with the verdict, which outlives its rejection.
        if status.steps["plan"].approval and self._run.launches is None and not status.merge_waits:
            with contextlib.suppress(BadInput):  # a faulty plan has changed, which is stale enough
                lack = lacking_change(status, launches)
        if self._run.reuse and (kept := reusable(self._workspace, status, depth)):
            return replace(kept, notes=notes, lacking_change=lack)
        report = judge_rust(self._workspace, status, launches, depth, self._job)
        self._check_source_unchanged()
        if report.verdict == "unsupported":
            report = replace(report, message=f"{report.message}\n{self._way_into_domain()}")
        if kept_failure := keep_failure(self._store, status, self._run.launches, report):
            notes += (kept_failure,)
        if self._run.launches is None and (kept_failure or status.known_failure):
            self._status = status = replace(status, snapshot=_as_kept(status.snapshot, self._store.read()))
        stopped_at: Step | None = None
        if report.verdict != "passed":
            built = all(report.checks[check] == "passed" for check in _BUILD_CHECKS)
            stopped_at = "verify" if built else "build"
        elif self._run.draft and not depth.quick:
            renew_crate(self._workspace, status, self._job)
        assert status.facts is not None
        setup, wording = setup_digest(self._workspace, status), wording_digest(status.facts)
        return Finding(status.basis, report, stopped_at, setup, wording, notes, lack)

    def _way_into_domain(self) -> str:
        """The next step for a launch that the launcher refuses."""
        if self._run.launches is not None:
            return "Have the port drafted for it with `tileport port --launches FILE`, or widen the launcher."
        if not self._run.draft and has_new_inputs(self._status):
            return "Have the port drafted for it with `tileport port`, or widen the launcher."
        path = self._store.layout.relative("launches")
        return f"Take the launch out of {path}, or widen the launcher by hand."

    def _check_source_unchanged(self) -> None:
        """The original is compiled from the disk, so a save during the check bears on its verdict."""
        judged = self._status.facts
        with contextlib.suppress(BadInput):
            now = self._workspace.analyse(self._kernel, self._job)
            if judged and (now.files, now.fingerprint) == (judged.files, judged.fingerprint):
                return
        raise Outdated("source")

    def _without_rust(self) -> Finding:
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
            f"tileport itself failed in the {self._step} step: {type(error).__name__}: {error}\n"
            f"The kernel is not to blame. Please report this with {path}."
        )
