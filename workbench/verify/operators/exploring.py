"""Which kernels an operator can launch, and how. It takes only the Python, so they can be ported first."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.base.errors import TileportError
from workbench.base.jobs import Job
from workbench.model.calls import Call
from workbench.model.launches import Launch
from workbench.model.operators import OperatorFacts
from workbench.model.reports import MadeLaunch
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.toolchain.operators.signature import Kind, Type
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.operators.constants import definitions
from workbench.verify.operators.joining import kind_of, launches_of
from workbench.verify.operators.search import Search
from workbench.verify.operators.shrinking import smallest
from workbench.verify.operators.study import Study
from workbench.verify.operators.tried import Tried
from workbench.verify.operators.views import views_in

_EFFORT = 240
_SMALL, _LEAST_EXTENT = 1 << 16, 16
_DRAWN_FOR_A_KERNEL, _TRIES_FOR_A_KERNEL = 2, 4
_ANNOTATIONS: dict[str, Kind] = {
    **{"Tensor": "tensor", "ndarray": "tensor", "int": "int", "float": "float"},
    **{"bool": "bool", "str": "text", "dtype": "dtype"},
}


@dataclass(frozen=True)
class Exploration:
    """`made` has the given calls' distinct launches, and then a few drawn ones of kinds that those lack.

    A drawn one is small and marked as guessed, and its original compiles. `kernels` has all that were seen.
    """

    made: tuple[MadeLaunch, ...]
    kernels: tuple[str, ...]

    @property
    def launches(self) -> list[Launch]:
        return [each.launch for each in self.made]

    @property
    def given_kernels(self) -> list[str]:
        return list(dict.fromkeys(each.launch.kernel for each in self.made if each.call is not None))


def explore(
    facts: OperatorFacts,
    calls: Sequence[Call],
    *,
    tracer: Tracer,
    loader: KernelLoader,
    job: Job | None = None,
    seed: int = 0,
    arch: str = DEFAULT_ARCH,
) -> Exploration:
    study = Study(facts, calls, tracer, loader, arch, seed, job or Job())
    return study.kept("exploration", lambda: _explore(study, arch))


def _explore(study: Study, arch: str) -> Exploration:
    search = Search(study.vocabulary(dict(_annotated(study))), _EFFORT, natural=True)
    search.run(study.given, study.trace)
    given: dict[str, MadeLaunch] = {}
    for index, tried in enumerate(study.given):
        for launch in _launches(study, tried) if not study.calls[index].witness else ():
            given.setdefault(repr(launch), MadeLaunch(launch, index))
    known = {kind for tried in study.given for kind in _kinds(tried)}
    drawn: list[Launch] = []
    tries: Counter[object] = Counter()
    for tried in sorted(search.tried, key=lambda each: (len(each.draw.changes), each.elements)):
        for kind in _kinds(tried):
            is_full = sum(each.kernel == kind[0] for each in drawn) >= _DRAWN_FOR_A_KERNEL
            if kind not in known and not is_full and tries[kind[0]] < _TRIES_FOR_A_KERNEL:
                tries[kind[0]] += 1
                if usable := _usable(study, tried, kind, arch):
                    known.add(kind)
                    drawn.append(replace(usable, guessed=True))
    seen = (
        event["kernel"]
        for each in (*study.given, *search.tried)
        for event in each.trace.events
        if event["op"] == "launch"
    )
    return Exploration((*given.values(), *map(MadeLaunch, drawn)), tuple(dict.fromkeys(seen)))


def _launches(study: Study, tried: Tried) -> Iterator[Launch]:
    return launches_of(
        tried.experiment.call, () if tried.trace.failure else tried.trace.events, study.kernels
    )


def _kinds(tried: Tried) -> list[tuple[object, ...]]:
    """As `kind_of` gives them."""
    return [
        (
            event["kernel"],
            *(
                (view["dtype"], len(view["shape"]))
                for value in event["args"]
                for view in [*views_in(value)][:1]
            ),
        )
        for event in (() if tried.trace.failure else tried.trace.events)
        if event["op"] == "launch"
    ]


def _usable(study: Study, tried: Tried, kind: tuple[object, ...], arch: str) -> Launch | None:
    def keeping(candidates: Sequence[Tried]) -> list[Tried]:
        return [each for each in candidates if kind in _kinds(each)]

    small = smallest(tried, keeping, study.trace, _SMALL, _LEAST_EXTENT)
    launch = next((each for each in _launches(study, small) if kind_of(each) == kind), None)
    if not launch or not (facts := study.kernels.facts(launch.kernel)):
        return None
    try:
        study.kernels.loader.compile(facts, launch, arch, study.job)
    except TileportError:
        return None
    return launch


def _annotated(study: Study) -> Iterator[tuple[str, list[Type]]]:
    """The types of the parameters that may be None, as far as any of the operator's functions says."""
    said: dict[str, list[str]] = {}
    for _, tree in definitions(study.facts):
        for parameter in (*tree.args.posonlyargs, *tree.args.args, *tree.args.kwonlyargs):
            said.setdefault(parameter.arg, []).append(
                ast.unparse(parameter.annotation) if parameter.annotation else ""
            )
    for name in (each.name for each in study.facts.parameters):
        words = re.findall(r"\w+", " ".join(said.get(name, ())))
        kinds = [kind for word, kind in _ANNOTATIONS.items() if word in words]
        guesses: list[Kind] = [] if words else ["tensor", "int", "bool", "text"]
        yield name, [Type("option", (Type(kind),)) for kind in kinds or guesses]
