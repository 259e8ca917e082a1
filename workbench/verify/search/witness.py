"""Makes a failing launch small and plain, within a bounded effort."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.model.launches import ArraySpec, Launch
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.verify.cpu_cases import Aim, CpuAnswer
from workbench.verify.examination import Trial
from workbench.verify.search import layouts
from workbench.verify.search.changes import Change, setting, with_arrays
from workbench.verify.search.domain import Domain
from workbench.verify.search.sizes import dimensions, sizes_of

_MOST_RUNS, _MOST_LOWERINGS = 24, 3


class Shrinking:
    """`trial` and `finding` are the simplest failure so far. Only a `plainer` one may take compilations."""

    def __init__(
        self, domain: Domain, trial: Trial, finding: CpuAnswer, aim: Aim | None, plainer: bool
    ) -> None:
        self._domain, self._aim = domain, aim
        self.trial, self.finding = trial, finding
        self._runs, self._lowerings = _MOST_RUNS, _MOST_LOWERINGS * plainer
        listed = len(domain.tried)
        for change in self._towards_the_given() if plainer else ():
            self._try(change)
        for each in dimensions(self.trial.launch, domain.recorded, domain.chooser("witness"))[::-1]:
            if not self._try(each.near(2)):
                while self._try(each.near(sizes_of(self.trial.launch)[each.site] // 3)):
                    pass
        # What the launcher refused on the way says nothing new.
        del domain.tried[listed:]

    def _towards_the_given(self) -> Iterator[Change]:
        """Takes back what the failure does not need, so that what is left names its cause."""
        base, start = self._domain.base_of(self.trial).launch, self.trial.launch
        given, constants = (
            named_arrays(base),
            {each.name for each in self._domain.session.facts.parameters if each.constant},
        )
        yield Change(lambda launch: [_on_the_given_arguments(base, launch)])
        extents = {size for (_, axis), size in sizes_of(start).items() if axis is not None}
        numbers = [
            name
            for name, value in start.args.items()
            if isinstance(value, int | float) and value not in extents
        ]
        yield from (setting({name: base.args[name]}) for name in numbers if name not in constants)
        yield layouts.laid_out(layouts.dense, list(base.args))
        yield setting({name: base.args[name] for name in numbers})
        yield Change(
            lambda launch: [
                with_arrays(launch, lambda name, spec: replace(spec, dtype=given.get(name, spec).dtype))
            ]
        )

    def _try(self, change: Change) -> bool:
        domain, now = self._domain, self.trial
        readings = [
            each
            for each in domain.readings(now, [change])
            if self._lowerings or domain.key(each) == domain.key(now.launch)
        ]
        if not (self._runs and readings):
            return False
        trial = next(domain.sound(now, domain.planned([readings])[0], may_leave=now.partial), None)
        if trial is None or trial.plan is None:
            return False
        if not domain.is_lowered(trial.launch, trial.plan):
            if not self._lowerings:
                return False
            self._lowerings -= 1
        self._runs -= 1
        if (finding := domain.answer(trial, self._aim)) and finding.verdict == "failed":
            self.trial, self.finding = trial, finding
        return self.trial is trial


def _on_the_given_arguments(base: Launch, launch: Launch) -> Launch:
    """The given launch with only the contents of this one."""
    arrays = named_arrays(launch)

    def filled(name: str, spec: ArraySpec) -> ArraySpec:
        other = arrays.get(name, spec)
        return (
            replace(spec, fill=layouts.reshaped(other, spec.shape).fill)
            if len(other.shape) == len(spec.shape)
            else spec
        )

    return with_arrays(base, filled)
