"""Pairs kernels with their launches, and operators with their calls: what `port` and the workbench open."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from workbench.base.errors import BadInput, Place
from workbench.base.jobs import Job, Progress
from workbench.intake.operators import FoundOperator, load_operators, named_by
from workbench.intake.patterns import matches
from workbench.model.calls import Call
from workbench.model.facts import KernelFacts, KernelRef
from workbench.model.launches import Launch
from workbench.source.children import UnfitPython
from workbench.source.launch_files import scan_records
from workbench.source.loader import KernelLoader
from workbench.source.module_paths import PythonModule, module_by_name
from workbench.source.problems import MissingValue, OriginalFails
from workbench.source.samples import operator_files, sample_files
from workbench.source.signature import check_launch

LAUNCHES_SUFFIX = ".launches.jsonl"


@dataclass(frozen=True)
class Found:
    ref: KernelRef
    launches: tuple[Launch, ...]


@dataclass(frozen=True)
class Collection:
    """What was found. `unguessed` has, for each kernel with no guess, the one of `warnings` that says why.

    `searched` are the modules in which all operators were sought.
    """

    kernels: tuple[Found, ...]
    problems: tuple[BadInput, ...]
    warnings: tuple[str, ...]
    unguessed: Mapping[str, str] = field(default_factory=dict)
    operators: tuple[FoundOperator, ...] = ()
    searched: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [found.ref.kernel for group in (self.kernels, self.operators) for found in group]


def collect(
    loader: KernelLoader,
    *,
    sources: Sequence[str] = (),
    launch_files: Sequence[Path] = (),
    samples: bool = False,
    patterns: Sequence[str] = (),
    operators: Sequence[str] | None = None,
    known: Sequence[KernelRef] = (),
    has_launches: Callable[[str], bool] = lambda _: False,
    job: Job | None = None,
) -> Collection:
    """`known` are the units of an existing workspace, which records may name without a source.
    Nothing is guessed for a kernel of them that `has_launches`.
    `operators` are the patterns for those, and None leaves them out. With patterns, a kernel is taken only
    if it matches `patterns` or a matching operator names it.

    Raises BadInput only if the interpreter can load nothing; all else is among the problems.
    """
    shipped = [*sample_files(), *(() if operators is None else operator_files())] if samples else []
    sources = [*sources, *map(str, shipped)]
    collector = _Collector(loader, patterns, operators, known, has_launches, job or Job())
    return collector.collect(sources, launch_files)


class _Collector:
    def __init__(
        self,
        loader: KernelLoader,
        patterns: Sequence[str],
        operators: Sequence[str] | None,
        known: Sequence[KernelRef],
        has_launches: Callable[[str], bool],
        job: Job,
    ) -> None:
        self._loader = loader
        self._patterns, self._operator_patterns = patterns, None if operators is None else tuple(operators)
        self._needed: list[str] = []
        self._known = {ref.module: ref.root for ref in known}
        self._known_kernels = {ref.kernel for ref in known}
        self._has_launches = has_launches
        self._has_bad_records = False
        self._unguessed: dict[str, str] = {}
        self._stopped: dict[str, list[tuple[KernelRef, MissingValue]]] = {}
        self._job = job
        self._finder = loader.finder(job)
        self._finder.operators_in = None if operators is None else loader.operators_in
        self._problems = self._finder.problems
        self._warnings = self._finder.warnings

    def collect(self, sources: Sequence[str], launch_files: Sequence[Path]) -> Collection:
        launches, calls = self._read(launch_files)
        homes = [self._home(group[0]) for records in (launches, calls) for group in records.values()]
        self._finder.preferred = {home.file.resolve(): home for home in homes if home.file}
        for source in sources:
            self._finder.search(source)
        more_launches, more_calls = self._read(self._files_beside_sources(), may_be_empty=True)
        launches |= {kernel: group for kernel, group in more_launches.items() if kernel not in launches}
        calls |= {operator: group for operator, group in more_calls.items() if operator not in calls}
        operators = self._operators(calls, only_from_sources=bool(sources))
        refs = self._refs(launches, only_from_sources=bool(sources))
        chosen = [ref for ref in refs if self._is_chosen(ref.kernel)]
        if refs and not any(matches(ref.kernel, self._patterns) for ref in refs):
            cause = f"No kernel matches {' or '.join(self._patterns)}."
            advice = f"--kernel takes a glob over `module:name`, such as {refs[0].kernel}."
            self._problems.append(BadInput(cause, advice))
        kernels = []
        for done, ref in enumerate(chosen):
            self._job.emit(Progress("Loading kernels", done, len(chosen)))
            if found := self._load(ref, launches.get(ref.kernel, [])):
                kernels.append(found)
        self._job.emit(Progress("Loading kernels", len(chosen), len(chosen)))
        self._report_stopped(launches)
        self._report_unmade(launches)
        # A module that fails does so for each of its kernels.
        problems = {str(problem): problem for problem in self._problems}
        searched = self._finder.modules.keys() - self._finder.failed if self._operator_patterns == () else ()
        return Collection(
            tuple(kernels),
            tuple(problems.values()),
            tuple(self._warnings),
            self._unguessed,
            tuple(operators),
            tuple(searched),
        )

    def _read(
        self, files: Iterable[Path], may_be_empty: bool = False
    ) -> tuple[dict[str, list[Launch]], dict[str, list[Call]]]:
        by_kernel: dict[str, list[Launch]] = {}
        by_operator: dict[str, list[Call]] = {}
        for file in files:
            launches, calls, errors = scan_records(file)
            if not (launches or calls or errors or may_be_empty):
                advice = "Add one, or record some with `tileport capture`."
                errors = [BadInput("The launch file holds no record.", advice, Place(str(file)))]
            self._has_bad_records |= bool(errors)
            self._problems += errors
            for launch in launches:
                by_kernel.setdefault(launch.kernel, []).append(launch)
            for call in calls if self._operator_patterns is not None else ():
                by_operator.setdefault(call.operator, []).append(call)
        return by_kernel, by_operator

    def _is_chosen(self, kernel: str) -> bool:
        if not self._operator_patterns:
            return matches(kernel, self._patterns)
        return bool(named_by(self._needed, [kernel]) or (self._patterns and matches(kernel, self._patterns)))

    def _operators(self, calls: dict[str, list[Call]], only_from_sources: bool) -> list[FoundOperator]:
        refs = {ref.kernel: ref for ref in self._finder.operators}
        refs |= self._recorded(calls, refs, only_from_sources, "calls")
        patterns = self._operator_patterns or ()
        found, problems = load_operators(self._loader, list(refs.values()), calls, patterns, self._job)
        self._problems += problems
        self._needed = [kernel for each in found if each.calls or patterns for kernel in each.kernels]
        return found

    def _files_beside_sources(self) -> list[Path]:
        files = [module.file for module in self._finder.modules.values() if module.file]
        return [beside for file in files if (beside := file.with_suffix(LAUNCHES_SUFFIX)).is_file()]

    def _home(self, record: Launch | Call) -> PythonModule:
        name = KernelRef(record.operator if isinstance(record, Call) else record.kernel).module
        folder = Path(record.origin.file).parent if record.origin else Path.cwd()
        folders = [folder, Path.cwd()]
        if record.source:
            source = (folder / record.source).absolute()
            folders = [*source.parents[: name.count(".") + 2], *folders]
        if root := self._known.get(name):
            folders.insert(0, Path(root))
        return module_by_name(name, folders)

    def _recorded(
        self,
        records: Mapping[str, Sequence[Launch | Call]],
        found: Mapping[str, KernelRef],
        only_from_sources: bool,
        noun: Literal["launches", "calls"],
    ) -> dict[str, KernelRef]:
        """The kernels or operators that records name beside those that were `found`."""
        refs, outside = {}, []
        for unit, group in records.items():
            name = KernelRef(unit).module
            if unit in found or name in self._finder.failed:
                continue
            if module := self._finder.modules.get(name):
                refs[unit] = KernelRef(unit, module.root)
            elif name in self._known or not only_from_sources or named_by(self._needed, [unit]):
                refs[unit] = KernelRef(unit, self._home(group[0]).root)
            elif (
                self._is_chosen(unit) if noun == "launches" else matches(unit, self._operator_patterns or ())
            ):
                outside.append(unit)
        if outside:
            first, units = outside[0], "kernels" if noun == "launches" else "operators"
            others = f" and {len(outside) - 1} more {units}" if len(outside) > 1 else ""
            self._warnings.append(
                f"{records[first][0].origin}: The {noun} of {first}{others} are not used: no source is that "
                f"module. The sources are: {', '.join(list(self._finder.modules)[:5]) or 'none'}."
            )
        return refs

    def _refs(self, launches: dict[str, list[Launch]], only_from_sources: bool) -> list[KernelRef]:
        refs = {ref.kernel: ref for ref in self._finder.kernels}
        refs |= self._recorded(launches, refs, only_from_sources, "launches")
        # A kernel that is launched with structured arguments has no launches under its plain name.
        return [
            ref
            for kernel, ref in refs.items()
            if kernel in launches or not any(name.startswith(f"{kernel}(") for name in launches)
        ]

    def _load(self, ref: KernelRef, launches: list[Launch]) -> Found | None:
        try:
            facts = self._loader.facts(ref, self._job)
            is_served = not launches and ref.kernel in self._known_kernels and self._has_launches(ref.kernel)
            for hints in [launch.hints for launch in launches] or [{}] * (not is_served):
                self._loader.require_hints(facts, hints, self._job)
        except UnfitPython:
            raise
        except OriginalFails:
            return Found(ref, tuple(launches))  # its verdict will say so
        except MissingValue as error:
            self._stopped.setdefault(error.root, []).append((ref, error))
            return None
        except BadInput as error:
            # With no line of source to blame, the record that names the kernel is the place to look.
            named_at = next((launch.origin for launch in launches), None)
            place = error.place if error.place and error.place.line else named_at or error.place
            self._problems.append(BadInput(error.cause, error.next_step, place))
            return None
        if facts.missing_hints and launches:
            self._warnings.append(
                f"{facts.place}: {ref.kernel} takes `{'`, `'.join(facts.missing_hints)}` from its launches, "
                "since that cannot be computed here. The Rust has no default for it."
            )
        # A guess must not stand in for records that the user gave and we could not read.
        if not launches and not self._has_bad_records:
            return Found(ref, () if is_served else self._guess(facts))
        checked = []
        for launch in launches:
            try:
                checked.append(check_launch(facts, launch))
            except BadInput as error:
                self._problems.append(error)
        return Found(ref, tuple(checked))

    def _guess(self, facts: KernelFacts) -> tuple[Launch, ...]:
        from workbench.intake.guess.launches import NoGuess, guess_launches  # NumPy is slow to import

        try:
            return tuple(guess_launches(self._loader, facts, self._job))
        except NoGuess as obstacle:
            if facts.kernel not in self._known_kernels:
                self._warnings.append(f"No launch of {facts.kernel} could be guessed: {obstacle}")
                self._unguessed[facts.kernel] = self._warnings[-1]
            return ()

    def _report_stopped(self, launches: dict[str, list[Launch]]) -> None:
        """One problem for each cause, however many kernels it stops."""
        for (first, error), *others in self._stopped.values():
            names = [first.kernel, *(ref.kernel for ref, _ in others)]
            listed = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
            place = error.place or next((each.origin for each in launches.get(first.kernel, ())), None)
            self._problems.append(BadInput(f"{error.cause}\nThis stops {listed}.", error.next_step, place))

    def _report_unmade(self, launches: dict[str, list[Launch]]) -> None:
        for kernel, error in self._finder.unmade.items():
            if self._is_chosen(kernel) and not any(name.startswith(f"{kernel}(") for name in launches):
                self._problems.append(error)
