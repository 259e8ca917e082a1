"""What is learnt from an operator's Python alone. It is kept on disk, under all that it depends on."""

import contextlib
import functools
import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_path

from workbench.base.content_store import Store, digest
from workbench.base.jobs import Job
from workbench.model.calls import Call, CallValue
from workbench.model.experiments import Experiment, Trace
from workbench.model.operators import OperatorFacts, library_of
from workbench.source.loader import KernelLoader
from workbench.source.tracer import Tracer
from workbench.toolchain.operators.signature import Type
from workbench.verify.operators import paths
from workbench.verify.operators.constants import python_constants
from workbench.verify.operators.draws import Draw
from workbench.verify.operators.kernels import Kernels
from workbench.verify.operators.tried import Tried, completed
from workbench.verify.operators.values import Vocabulary

_Kept = TypeVar("_Kept")
_PACKAGE = Path(__file__).parents[2]
_KEPT_BYTES = 300 << 20
_GIVEN_VALUES = 6
_GROWTH, _SPARE_EVENTS = 2, 200


@functools.cache
def _engine_hash() -> str:
    """Changes with the code that traces, draws and compares."""
    parts = ("verify/operators", "toolchain/operators", "runner/user_python/tracing", "model")
    files = sorted(file for part in parts for file in (_PACKAGE / part).rglob("*.py"))
    files += [_PACKAGE / "source/tracer.py", _PACKAGE / "translate/operators/parameters.py"]
    return digest(*(file.read_bytes() for file in files))


class Study:
    def __init__(
        self,
        facts: OperatorFacts,
        calls: Sequence[Call],
        tracer: Tracer,
        loader: KernelLoader,
        arch: str,
        seed: int,
        job: Job,
    ) -> None:
        self.facts, self.tracer, self.job, self.seed = facts, tracer, job, seed
        self.calls = [
            replace(call, origin=None, source=None, library=library_of(facts, call)) for call in calls
        ]
        self.kernels = Kernels(facts, loader, job)
        self.constants = python_constants(facts)
        self._arch, self._is_repeatable = arch, True
        self._shared: dict[object, Any] = {}
        variables = {name: os.environ[name] for name in self.constants.texts if name in os.environ}
        lines = [(each.file, each.first_line, each.source) for each in facts.functions.values()]
        kernels = [(each.fingerprint, each.hints) for each in map(self.kernels.facts, facts.kernels) if each]
        code = facts.kernel, facts.fingerprint, lines, kernels, variables, loader.python
        self._key = digest(_engine_hash(), repr((code, self.calls, arch, seed)))

    def kept(self, purpose: object, make: Callable[[], _Kept]) -> _Kept:
        store = Store(user_cache_path("tileport") / "operator-findings", _KEPT_BYTES)
        key = digest(self._key, repr(purpose))
        # A damaged entry can fail in any way, and is simply made again.
        with contextlib.suppress(Exception):
            known: _Kept = pickle.loads(store.get(key) or b"")
            return known
        made = make()
        if self._is_repeatable:
            with contextlib.suppress(OSError):
                store.put(key, pickle.dumps(made))
        return made

    def trace(self, experiments: Sequence[Experiment]) -> list[Trace]:
        """Of drawn calls. Hundreds of turns of a loop over chunks cost minutes, and show what ten do."""
        longest = max((len(each.trace.events) for each in self.given), default=0)
        most = min(_SPARE_EVENTS + _GROWTH * longest, Experiment.most_events)
        return self.trace_whole([replace(each, most_events=most) for each in experiments])

    def trace_whole(self, experiments: Sequence[Experiment]) -> list[Trace]:
        """Without the tighter limit on events that most drawn calls have."""
        traces = self.tracer.trace(self.facts, experiments, self.job)
        # A run that crashed, or that the clock ended, brings no arcs.
        if any(
            each.failure and each.failure.kind in ("crashed", "limit") and not each.arcs for each in traces
        ):
            self._is_repeatable = False
        # Most calls take one of a few paths, which are then held, and stored, once.
        share = self._shared.setdefault
        return [
            replace(each, arcs=share(each.arcs, each.arcs), turns=share(each.turns, each.turns))
            for each in traces
        ]

    @functools.cached_property
    def given(self) -> list[Tried]:
        return self.kept("given", lambda: list(self._trace_given()))

    def _trace_given(self) -> Iterator[Tried]:
        experiments = [
            Experiment(
                call, self._arch, choices=tuple(each.choice for each in call.searches[:1]), repeat=True
            )
            for call in self.calls
        ]
        for index, (asked, trace) in enumerate(zip(experiments, self.trace_whole(experiments), strict=True)):
            whole = completed(asked, trace)
            # The tracer takes several runs to find answers that get past tests of the data. Draws reuse them.
            reads = tuple(event["value"] for event in trace.events if event["op"] == "read")
            base = replace(whole, reads=reads) if any(value is True for value in reads) else whole
            yield Tried(Draw(index, base), whole, trace)

    def vocabulary(self, kinds: Mapping[str, Sequence[Type]]) -> Vocabulary:
        seen: dict[paths.Path, dict[str, CallValue]] = {}
        for tried in self.given:
            for path, value in paths.values_of(tried.experiment.call).items():
                seen.setdefault(path, {}).setdefault(repr(value), value)
        given = {path: [*values.values()][:_GIVEN_VALUES] for path, values in seen.items()}
        declared = [each.name for each in self.facts.parameters]
        return Vocabulary(self.constants, declared, kinds, given, self.seed, self.facts.defaults)
