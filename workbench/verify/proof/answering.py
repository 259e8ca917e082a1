"""Answers the questions that the checks send to a worker process."""

import random

from workbench.base.errors import Place
from workbench.toolchain.results import RUST_FILE
from workbench.verify.proof.fitting import with_constants, with_sizes
from workbench.verify.proof.launcher.coverage import gaps
from workbench.verify.proof.launcher.plans import SymbolicPlan, symbolic_plan
from workbench.verify.proof.prover import prove
from workbench.verify.proof.questions import (
    ConstantsCase,
    GapCase,
    InstanceCase,
    PlanCase,
    ProofAnswer,
    ProofCase,
)
from workbench.verify.proof.results import NoProof, NotProved, Site


def answer(case: ProofCase) -> ProofAnswer:
    if isinstance(case, InstanceCase):
        asked = case.original, case.port, case.rust, case.launch, case.parameters, case.arch
        result = prove(*asked, free=case.free, wants_examples=case.wants_examples)
        return ProofAnswer(result if isinstance(result, NotProved) else None)
    try:
        if isinstance(case, GapCase | PlanCase):
            return _gaps(case) if isinstance(case, GapCase) else _plans(case)
        like = case.rust, case.parameters, case.launch, case.arch
        if isinstance(case, ConstantsCase):
            return ProofAnswer(fitted=with_constants(*like, case.wishes))
        return ProofAnswer(fitted=with_sizes(*like, case.original, case.ties, random.Random(case.seed)))
    except NoProof as failure:
        return ProofAnswer(NotProved(failure.reason, failure.original, failure.port))


def _gaps(case: GapCase) -> ProofAnswer:
    found = gaps(case.rust, case.parameters, case.proved, case.excused, case.most, case.packs)
    if left := next((gap for gap in found if gap.launch is None), None):
        raise NoProof(
            left.reason,
            port=Site("the launcher", Place(RUST_FILE, left.rust_line)) if left.rust_line else None,
        )
    return ProofAnswer(gaps=tuple((gap.launch, gap.arch) for gap in found if gap.launch and gap.arch))


def _plans(case: PlanCase) -> ProofAnswer:
    paths: list[SymbolicPlan] = []
    for launch, real in case.plans:
        modelled = next(filter(None, (path.on(launch, case.arch) for path in paths)), None)
        if modelled is None:
            paths.append(symbolic_plan(case.rust, launch, case.arch))
            modelled = paths[-1].on(launch, case.arch)
        if not (
            modelled
            and modelled.agrees_with(real.entry, real.grid, real.arguments)
            and modelled.generics == real.generics
        ):
            raise NoProof(f"the proof misreads the launcher, as a launch with the grid {launch.grid} shows")
    return ProofAnswer()
