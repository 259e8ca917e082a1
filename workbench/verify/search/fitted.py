"""Launches with other constants, to which the solver has fitted the sizes."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.model.launches import ArraySpec, Fill, Launch
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.toolchain.results import Plan
from workbench.verify.cpu.worker_pool import run_proof
from workbench.verify.examination import Trial
from workbench.verify.proof.questions import ConstantsCase, SizesCase
from workbench.verify.search.changes import with_arguments, with_arrays
from workbench.verify.search.domain import Domain, profile_of
from workbench.verify.search.layouts import laid_out, longer, reshaped
from workbench.verify.search.sizes import Site, resized, sizes_of


def with_constants(domain: Domain, like: Trial, wishes: Mapping[str, Sequence[int]]) -> Trial | None:
    """It has a plan and its original, but may make no sense to run."""
    session = domain.session
    # A constant that is a power of two may have to be one, though the launcher does not say so.
    powers = {name: [each for each in values if each.bit_count() == 1] for name, values in wishes.items()}
    given = {name: size for (name, axis), size in sizes_of(like.launch).items() if axis is None}
    careful = {name: powers[name] if given[name].bit_count() == 1 else wishes[name] for name in wishes}
    for wanted in (wishes, careful):
        case = ConstantsCase(session.rust, session.facts.parameters, like.launch, session.archs[0], wanted)
        if (trial := _trial(domain, like, run_proof(case, session.job).fitted)) is None:
            return None
        session.compile_original(trial)
        if trial.original:
            return trial
    return None


def with_sizes(
    domain: Domain, like: Trial, fixed: Trial, keeps_ties: bool, chooser: random.Random
) -> Trial | None:
    """With the constants of `fixed` and the contents of `like`, if the original runs that cleanly."""
    session = domain.session
    assert fixed.original
    ties = _ties([like.launch, *domain.recorded]) if keeps_ties else ()
    asked = (session.rust, session.facts.parameters, fixed.launch, session.archs[0], fixed.original)
    trial = _trial(
        domain, like, run_proof(SizesCase(*asked, ties, chooser.randrange(1 << 30)), session.job).fitted
    )
    # Only the last block was fitted, and others may reach further.
    for roomy in ((), sorted(like.used - profile_of(like).written), sorted(like.used)) if trial else ():
        assert trial
        launch = next(iter(laid_out(longer, roomy, following=False).readings(trial.launch)))
        each = _planned(domain, like, launch)
        if each and domain.is_defined_on(each) and profile_of(each).lively:
            return each
    return None


def _trial(domain: Domain, like: Trial, fitted: Launch | None) -> Trial | None:
    """The arrays keep their contents, and their layouts or else those of a given launch."""
    if fitted is None:
        return None
    launch = replace(resized(like.launch, sizes_of(fitted)), grid=fitted.grid)
    launch = with_arguments(
        launch, {name: value for name, value in fitted.args.items() if type(value) is bool}
    )
    return _planned(domain, like, launch, *(_laid_out_as(each, launch) for each in domain.recorded))


def _laid_out_as(model: Launch, launch: Launch) -> Launch:
    models = named_arrays(model)

    def laid_out_as(name: str, spec: ArraySpec) -> ArraySpec:
        other = models.get(name, spec)
        other = (
            reshaped(replace(other, fill=Fill()), spec.shape) if len(other.shape) == len(spec.shape) else spec
        )
        return replace(spec, strides=other.strides)

    return with_arrays(launch, laid_out_as)


def _planned(domain: Domain, like: Trial, *launches: Launch) -> Trial | None:
    (planned,) = domain.planned([launches])
    return next((domain.trial(like, *each) for each in planned if isinstance(each[1], Plan)), None)


def _ties(launches: Sequence[Launch]) -> tuple[tuple[str, ...], ...]:
    """The sizes that are equal in all of the launches. Two axes of one array are so only by accident."""
    groups: dict[tuple[tuple[int, ...], int], list[Site]] = {}
    known = [sizes_of(each) for each in launches]
    for site in known[0]:
        if any(values := tuple(each.get(site, 0) * (each.get(site, 0) > 1) for each in known)):
            earlier = sum(name == site[0] for key in groups if key[0] == values for name, _ in groups[key])
            groups.setdefault((values, earlier), []).append(site)
    return tuple(
        tuple(name if axis is None else f"{name}.shape[{axis}]" for name, axis in sites)
        for sites in groups.values()
    )
