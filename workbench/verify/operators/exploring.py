"""Which kernels an operator can launch, and how. It takes only the Python, so they can be ported first."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.base.errors import TileportError
from workbench.base.jobs import Job
from workbench.model.calls import Call
from workbench.model.element_types import FLOATS
from workbench.model.launches import Launch
from workbench.model.operators import OperatorFacts
from workbench.model.reports import MadeLaunch
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.toolchain.operators.signature import Kind, Type
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.operators.constants import definitions
from workbench.verify.operators.joining import LaunchKind, as_launch, kind_of, launches_of
from workbench.verify.operators.search import Search
from workbench.verify.operators.shrinking import smallest
from workbench.verify.operators.study import Study
from workbench.verify.operators.tried import Tried

_EFFORT = 240
_SMALL, _LEAST_EXTENT = 1 << 16, 16
_DRAWN_FOR_A_KERNEL, _TRIES_FOR_A_KERNEL = 2, 4
_GUESSES: tuple[Kind, ...] = ("tensor", "int")
_TYPE_NAMES: dict[str, Kind] = {
    **{"Tensor": "tensor", "ndarray": "tensor", "int": "int", "float": "float"},
    **{"bool": "bool", "str": "text", "dtype": "dtype"},
}


@dataclass(frozen=True)
class Exploration:
    """`made` has the given calls' distinct launches, and then a few drawn ones of kinds that those lack.

    A drawn one is small and marked as guessed, and its original compiles.
    """

    made: tuple[MadeLaunch, ...]

    @property
    def kernels(self) -> list[str]:
        return list(dict.fromkeys(each.launch.kernel for each in self.made))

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
    search = Search(study.vocabulary(dict(_optional(study))), _EFFORT, natural=True)
    search.run(study.given, study.trace)
    given: dict[str, MadeLaunch] = {}
    for index, tried in enumerate(study.given):
        for launch in _launches(study, tried) if not study.calls[index].witness else ():
            given.setdefault(repr(launch), MadeLaunch(launch, index))
    known = [kind for tried in study.given for kind in _kinds(tried)]
    drawn: list[Launch] = []
    tries: Counter[str] = Counter()
    for tried in sorted(search.tried, key=lambda each: (len(each.draw.changes), each.elements)):
        for kind in _kinds(tried):
            is_full = sum(each.kernel == kind.kernel for each in drawn) >= _DRAWN_FOR_A_KERNEL
            if _is_wanted(kind, known) and not is_full and tries[kind.kernel] < _TRIES_FOR_A_KERNEL:
                tries[kind.kernel] += 1
                if usable := _usable(study, tried, kind, arch):
                    known.append(kind)
                    drawn.append(replace(usable, guessed=True))
    return Exploration((*given.values(), *map(MadeLaunch, drawn)))


def _is_wanted(kind: LaunchKind, known: Sequence[LaunchKind]) -> bool:
    """It must be new. A made-up array may have a type that no user would give, so only floats vary."""
    model = next((each for each in known if each.kernel == kind.kernel), None)
    pairs = zip(kind.arrays, model.arrays, strict=False) if model else ()
    return kind not in known and all(a == b or (a in FLOATS and b in FLOATS) for (a, _), (b, _) in pairs)


def _launches(study: Study, tried: Tried) -> Iterator[Launch]:
    return launches_of(
        tried.experiment.call, () if tried.trace.failure else tried.trace.events, study.kernels
    )


def _kinds(tried: Tried) -> list[LaunchKind]:
    events = () if tried.trace.failure else tried.trace.events
    return [kind_of(as_launch(each, each["parameters"])) for each in events if each["op"] == "launch"]


def _usable(study: Study, tried: Tried, kind: LaunchKind, arch: str) -> Launch | None:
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


def _optional(study: Study) -> Iterator[tuple[str, list[Type]]]:
    """The parameters that may be None, with the types that any of the operator's functions suggests."""
    words: defaultdict[str, list[str]] = defaultdict(list)
    for node in (node for _, tree in definitions(study.facts) for node in ast.walk(tree)):
        if isinstance(node, ast.arg) and node.annotation:
            words[node.arg] += re.findall(r"\w+", ast.unparse(node.annotation))
        elif isinstance(node, ast.Compare) and isinstance(node.left, ast.Name):
            constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
            words[node.left.id] += ["None" if each is None else type(each).__name__ for each in constants]
    for name in (each.name for each in study.facts.parameters):
        values = [
            given.get(name, 0)
            for each in study.given
            for given in (each.experiment.call.args, each.trace.defaults)
        ]
        if None in values or "None" in words[name]:
            kinds = [kind for word, kind in _TYPE_NAMES.items() if word in words[name]]
            yield name, [Type("option", (Type(kind),)) for kind in kinds or _GUESSES]
