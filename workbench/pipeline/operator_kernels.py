"""What an operator asks of its kernels: that they are in the workspace, and that they serve its launches.

A kernel's verdict covers all that its launcher accepts, so a launch joins its file only if it is not served.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from workbench.base.errors import BadInput, Unsupported
from workbench.base.jobs import Job
from workbench.intake.guess.launches import NoGuess, guess_launches
from workbench.intake.operators import named_by
from workbench.model.facts import KernelRef
from workbench.model.launches import Launch, without_contents
from workbench.model.reports import Verdict
from workbench.model.sharing import arrays_in
from workbench.pipeline.checks import Depth, judge_rust, launches_of
from workbench.pipeline.drafting import chosen_plan, draft_by_rules, is_rules_plan
from workbench.source.problems import OriginalFails
from workbench.toolchain import glue
from workbench.toolchain.results import Problem
from workbench.verify.operators.joining import kind_of, lacking
from workbench.verify.render import describe_launch
from workbench.workspace.launch_lists import join_launches, never_had
from workbench.workspace.operator_status import OperatorStatus
from workbench.workspace.status import KernelStatus
from workbench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from workbench.verify.operators.exploring import Exploration


@dataclass(frozen=True)
class Unserved:
    """Launches that a kernel's port refuses or gets wrong."""

    verdict: Verdict
    message: str
    launches: Sequence[Launch] = ()


@dataclass
class OperatorKernels:
    """One operator's dealings with its kernels. `waits_for` gathers those that must be run first."""

    workspace: Workspace
    operator: OperatorStatus
    job: Job
    waits_for: list[str] = field(default_factory=list)

    def strangers(self, kernels: Sequence[str]) -> list[str]:
        """Those to bring. One that a person has removed comes back only if the operator is named."""
        manifest = self.workspace.register.manifest
        removed = () if self.operator.is_named else manifest.operators[self.operator.kernel].kernels
        return [kernel for kernel in kernels if kernel not in manifest.units and kernel not in removed]

    def launches_to_go_by(self) -> dict[str, list[Launch]]:
        """For guessing calls. A kernel that the workspace lacks gets guessed ones, which are not kept."""
        facts, loader = self.operator.facts, self.workspace.loader
        assert facts is not None
        launches = {}
        for kernel in self._statuses(named_by(facts.kernels, self.workspace.kernels())):
            with contextlib.suppress(BadInput):  # which is that kernel's verdict
                launches[kernel.kernel] = launches_of(kernel) if kernel.facts else []
        for name in self.strangers(list(facts.kernels)):
            with contextlib.suppress(BadInput, OriginalFails, NoGuess):
                own = loader.facts(KernelRef(name, facts.kernels[name]), self.job)
                launches[name] = list(guess_launches(loader, own, self.job))
        return launches

    def bring(self, explored: "Exploration") -> None:
        """Enters the kernels of which there is a usable launch, and gives launches to each that has none."""
        assert self.operator.facts is not None
        named = named_by(self.operator.facts.kernels, self.workspace.kernels())
        launched = [launch.kernel for launch in explored.launches]
        kernels = [*explored.given_kernels, *named, *launched, *filter(glue.is_glue, self._listed)]
        self._rely_on(kernels, explored.given_kernels)
        for kernel in self._statuses(kernels):
            made = [each for each in explored.made if each.launch.kernel == kernel.kernel]
            if not kernel.snapshot.launches.strip():
                given = [each.launch for each in made if each.call is not None]
                self._join(kernel, lacking(given, []) or [each.launch for each in made[:1]])
            if kernel.snapshot.rust is None and kernel.finding is None:
                self.waits_for.append(kernel.kernel)

    def bring_glue(self, launches: Sequence[Launch]) -> None:
        """A crate has cubins for the element types of the glue's own launches, so all of them join."""
        made = [launch for launch in launches if glue.is_glue(launch.kernel)]
        own = [kernel for kernel in self._listed if not glue.is_glue(kernel)]
        needed = list(dict.fromkeys(launch.kernel for launch in launches))
        self._rely_on([*own, *filter(glue.is_glue, needed)], needed)
        usual = glue.usual_launches(made)
        for kernel in self._statuses([launch.kernel for launch in made]):
            own_launches = [launch for launch in usual if launch.kernel == kernel.kernel]
            if join_launches(self.workspace.store(kernel.kernel), own_launches, self.operator.kernel):
                self.waits_for.append(kernel.kernel)

    def serve(self, launches: Sequence[Launch], joining: bool) -> Unserved | None:
        """Holds the launches of the given calls against the kernels that have passed."""
        names, first = list(dict.fromkeys(launch.kernel for launch in launches)), None
        if absent := [name for name in names if name not in self.workspace.kernels()]:
            advice = f"Add it with `tileport port --operator {self.operator.kernel}`."
            return Unserved("unsupported", f"It launches {absent[0]}, which this workspace lacks.\n{advice}")
        for kernel in self._statuses(names):
            if kernel.finding is None:
                self.waits_for.append(kernel.kernel)
            elif kernel.verdict == "passed":
                unserved = self._unserved(kernel, [each for each in launches if each.kernel == kernel.kernel])
                if unserved and not (joining and self._widen(kernel, unserved)):
                    first = first or unserved
        return first

    def open_branches(self, explored: "Exploration") -> None:
        """Has the kernels drafted for the branches that no given call takes, where that disturbs nobody."""
        drawn = [each.launch for each in explored.made if each.call is None]
        for kernel in self._statuses([launch.kernel for launch in drawn]):
            is_free = kernel.is_untouched and (kernel.is_incidental or not self.operator.is_incidental)
            if is_free and kernel.verdict == "passed" and kernel.kernel not in self.waits_for:
                have = launches_of(kernel)
                known = {dtype for launch in have for dtype in _dtypes(launch)}
                new = [each for each in drawn if each.kernel == kernel.kernel and _dtypes(each) <= known]
                refused = [launch for launch, _ in self._refused(kernel, lacking(new, have))]
                if self._would_pass(kernel, refused, keeps_form=True):
                    self._join(kernel, refused)

    @property
    def _listed(self) -> tuple[str, ...]:
        return self.workspace.register.manifest.operators[self.operator.kernel].kernels

    def _rely_on(self, kernels: Sequence[str], needed: Sequence[str]) -> None:
        facts = self.operator.facts
        assert facts is not None
        roots = {KernelRef(name).module: root for name, root in facts.kernels.items()}
        roots[glue.MODULE] = str(glue.FOLDER)
        new = [
            KernelRef(name, roots.get(KernelRef(name).module, facts.root)) for name in self.strangers(kernels)
        ]
        asked_for = () if self.operator.is_incidental else needed
        self.workspace.register.rely(self.operator.kernel, list(dict.fromkeys(kernels)), new, asked_for)

    def _statuses(self, kernels: Sequence[str]) -> list[KernelStatus]:
        present = self.workspace.kernels()
        return [self.workspace.analysed(name, self.job) for name in dict.fromkeys(kernels) if name in present]

    def _unserved(self, kernel: KernelStatus, launches: Sequence[Launch]) -> Unserved | None:
        if refused := self._refused(kernel, launches):
            launch, problem = refused[0]
            cause = f"The launcher of {kernel.kernel} refuses its launch ({describe_launch(launch)})"
            return Unserved(problem.verdict, f"{cause}: {problem.message}", [each for each, _ in refused])
        if glue.is_glue(kernel.kernel) or not (new := lacking(launches, launches_of(kernel))):
            return None
        depth = Depth(quick=True, derive=False)
        report = judge_rust(self.workspace, kernel, new, depth, Job(stop=self.job.stop))
        wrong = [new[each.index] for each in report.launches if each.verdict == report.verdict]
        if report.verdict not in ("failed", "compiler-fault"):
            return None
        cause = f"The port of {kernel.kernel} fails on its launch ({describe_launch((wrong or new)[0])})"
        return Unserved(report.verdict, f"{cause}: {report.message}", wrong)

    def _refused(self, kernel: KernelStatus, launches: Sequence[Launch]) -> list[tuple[Launch, Problem]]:
        passed = [
            without_contents(replace(each, guessed=False)) for each in launches_of(kernel) if not each.witness
        ]
        ordered = [
            each
            for each in launches_of(kernel, launches)
            if without_contents(replace(each, guessed=False)) not in passed
        ]
        if not ordered:
            return []
        quiet = Job(stop=self.job.stop)
        plans = self.workspace.toolchain.build(kernel.snapshot.rust or "", ordered, quiet).plans
        return [(each, plan) for each, plan in zip(ordered, plans, strict=False) if isinstance(plan, Problem)]

    def _widen(self, kernel: KernelStatus, unserved: Unserved) -> bool:
        """Only an operator that was asked for may disturb a kernel that a person has taken up."""
        assert kernel.facts is not None
        constants = [each.name for each in kernel.facts.parameters if each.constant]
        alike = {
            (kind_of(each), *map(each.args.get, constants)): each for each in reversed(unserved.launches)
        }
        few = list(alike.values())[::-1]
        if self.operator.is_incidental and not kernel.is_untouched:
            return False
        is_owed = unserved.verdict != "unsupported" or kernel.drafted_by != "rules"
        if (is_owed and not self.operator.is_incidental) or self._would_pass(kernel, few):
            return self._join(kernel, few)
        return False

    def _would_pass(self, kernel: KernelStatus, more: Sequence[Launch], keeps_form: bool = False) -> bool:
        """Whether the rules' draft for these launches too passes, so that joining them spoils nothing."""
        if not (more := never_had(more, kernel.snapshot)):
            return False
        launches, files = [*launches_of(kernel), *more], kernel.snapshot
        try:
            rust = draft_by_rules(kernel, launches, chosen_plan(files, is_rules_plan(files))).rust
        except (Unsupported, BadInput):
            return False
        self.job.say("generate", f"Trying {kernel.kernel} on {len(more)} more launches.")
        report = judge_rust(self.workspace, kernel, launches, Depth(), Job(stop=self.job.stop), rust)
        added = report.launches[-len(more) :]
        is_served = report.verdict == "passed" and all(each.verdict == "passed" for each in added)
        return is_served and (report.safe or not (keeps_form and kernel.report.safe))

    def _join(self, kernel: KernelStatus, launches: Sequence[Launch]) -> bool:
        store = self.workspace.store(kernel.kernel)
        if joined := join_launches(store, launches, self.operator.kernel):
            self.waits_for.append(kernel.kernel)
        return joined


def _dtypes(launch: Launch) -> set[str]:
    return {array.dtype for value in launch.args.values() for array in arrays_in(value)}
