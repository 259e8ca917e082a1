"""Compiles both sides with the constants that shape nothing as run-time values.

One proof then takes all their values at once. These are not the programs that will run, so what it finds only
says which values to compile.
"""

import contextlib
import re
from collections.abc import Collection
from dataclasses import replace

from workbench.base.errors import BadInput
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.source.problems import OriginalFails
from workbench.toolchain import lowering
from workbench.toolchain.generics import ConstGenerics
from workbench.toolchain.results import Plan
from workbench.verify.examination import Trial
from workbench.verify.proof.launcher.plans import SymbolicPlan, symbolic_plan
from workbench.verify.proof.questions import InstanceCase
from workbench.verify.proof.results import NONE_FREE, FreeConstants, NoProof
from workbench.verify.search.domain import Domain


class Freeing:
    def __init__(self, domain: Domain) -> None:
        self._session, self._flags, self._arch = domain.session, domain.flags, domain.session.archs[0]
        self._generics, self._constants = ConstGenerics(domain.session.rust), domain.constants
        # Those that must stay constants, and those that cuda.tile has done without.
        self._needed: set[str] = set()
        self._spared: set[str] = set()
        self._plans: dict[Trial, SymbolicPlan | None] = {}

    def names(self, trial: Trial) -> tuple[str, ...]:
        """The constants of this launch that both compilers should take at run time."""
        names = self._by_the_rust(trial).names
        if self._spared.issuperset(names) or self._original(trial.launch, names):
            self._spared.update(names)
            return names
        for name in (name for name in names if name not in self._spared):
            together = [each for each in names if each in self._spared or each == name]
            (self._spared if self._original(trial.launch, together) else self._needed).add(name)
        return self._by_the_rust(trial).names

    def give_up(self, names: Collection[str]) -> None:
        """On the flags among them first, since the compilers may arrange a loop by a flag's value."""
        self._needed.update([name for name in names if name in self._flags] or names)

    def case(self, trial: Trial) -> InstanceCase | None:
        session, free = self._session, self._by_the_rust(trial)
        plan = lowering.plan_on(self._arch, trial.plan) if trial.plan else None
        if not (
            free.names and isinstance(plan, Plan) and (original := self._original(trial.launch, free.names))
        ):
            return None
        rust, plan = self._generics.moved(plan, free.generics)
        (port,) = lowering.lower(session.tools, rust, [plan], self._arch)
        if not isinstance(port, Program):
            return None
        launch = replace(trial.launch, origin=None)
        return InstanceCase(session.rust, session.facts.parameters, launch, self._arch, original, port, free)

    def _original(self, launch: Launch, names: Collection[str]) -> Program | None:
        session = self._session
        facts = replace(session.facts, parameters=FreeConstants(tuple(names)).among(session.facts.parameters))
        try:
            return session.loader.compile(facts, launch, self._arch, session.job)
        except (OriginalFails, BadInput):
            return None

    def _by_the_rust(self, trial: Trial) -> FreeConstants:
        """Not those that give a type, a float or a view of an array, nor flags that the launcher tests."""
        real = lowering.plan_on(self._arch, trial.plan) if trial.plan else None
        movable = self._generics.movable(real.entry) if isinstance(real, Plan) else []
        if trial not in self._plans:
            self._plans[trial] = None
            with contextlib.suppress(NoProof, RecursionError):
                self._plans[trial] = symbolic_plan(self._session.rust, trial.launch, self._arch, movable)
        if (plan := self._plans[trial]) is None or plan.builder is None:
            return NONE_FREE
        generics, opaque = [each.term.symbols for each in plan.builder.generics], plan.arguments.terms.local
        movable = [at for at, symbols in enumerate(generics) if at in movable and not symbols & opaque]
        fixed = [symbols for at, symbols in enumerate(generics) if at not in movable]
        fixed += [
            n.symbols for each in plan.builder.tensors for n in (*each.shape, *each.strides, *each.tile)
        ]
        tested = [each.test.symbols for each in plan.decisions]
        python = self._session.facts.functions[self._session.facts.entry].source
        free = {}
        for name in (name for name in self._constants if isinstance(trial.launch.args[name], int)):
            symbol = plan.arguments.numbers[name].symbols
            is_used = len(re.findall(rf"\b{re.escape(name)}\b", python)) > 1
            is_fixed = any(symbol & each for each in fixed + tested * (name in self._flags))
            if is_used and not is_fixed and name not in self._needed:
                free[name] = symbol
        return FreeConstants(tuple(free), tuple(at for at in movable if generics[at] & sum(free.values())))
