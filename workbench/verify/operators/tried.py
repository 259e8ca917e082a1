"""A drawn call with its Python's trace."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from workbench.model.calls import Ambient, Foreign
from workbench.model.experiments import Experiment, Trace
from workbench.source.launch_records import MAX_ARRAY_BYTES
from workbench.verify.operators.draws import Draw, bytes_of, elements_of

Tracing = Callable[[Sequence[Experiment]], Sequence[Trace]]
_UNTRACED = ("unfit", "limit", "crashed")


@dataclass(frozen=True)
class Tried:
    """`experiment` has all that the Python got: its defaults, and gradients that fit."""

    draw: Draw
    experiment: Experiment
    trace: Trace

    @property
    def is_traced(self) -> bool:
        return not (self.trace.failure and self.trace.failure.kind in _UNTRACED)

    @property
    def elements(self) -> int:
        return elements_of(self.experiment.call)


def completed(experiment: Experiment, trace: Trace) -> Experiment:
    call = experiment.call
    args = dict(call.args)
    for name, value in trace.defaults.items():
        if not isinstance(value, Foreign | Ambient):
            args.setdefault(name, value)
    return replace(experiment, call=replace(call, args=args, gradients=trace.gradients or call.gradients))


def trace_draws(draws: Iterable[Draw], tracing: Tracing) -> list[Tried]:
    """Without those that no record could hold."""
    pairs = [(draw, each) for draw in draws if bytes_of((each := draw.experiment()).call) <= MAX_ARRAY_BYTES]
    traced = zip(pairs, tracing([experiment for _, experiment in pairs]) if pairs else (), strict=True)
    return [Tried(draw, completed(each, trace), trace) for (draw, each), trace in traced]
