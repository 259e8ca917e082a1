"""The clues to element types that the host code gives, by allocating, converting or asserting."""

from collections import defaultdict

from workbench.intake.guess.notes import Certainty, Notebook
from workbench.model.facts import KernelFacts
from workbench.translate.host.element_types import TypeTracer, is_dtype
from workbench.translate.host.launch_sites import sites_of
from workbench.translate.host.sequences import spread
from workbench.translate.symbols import Sym


def note_host_types(facts: KernelFacts, notes: Notebook) -> None:
    tracer, sites = sites_of(facts, TypeTracer, with_defaults=True)
    if not sites:
        tracer, sites = sites_of(facts, TypeTracer)
    for site in sorted(sites, key=lambda site: len(site.route)):
        sharing = defaultdict(set)
        for parameter, value in zip(facts.parameters, spread(site.args), strict=True):
            types = list(dict.fromkeys(tracer.types_of(value))) if isinstance(value, Sym) else []
            names = [each for each in types if isinstance(each, str)]
            if len(types) == 1 and not names:
                sharing[types[0]].add(parameter.name)
            elif names:
                # The array in the other arm may be the real one, and this a placeholder.
                certainty = Certainty.HOST if len(names) == len(types) else Certainty.USUAL
                notes.clue(certainty, [parameter.name], *names)
        notes.ties += map(frozenset, sharing.values())
        for condition in site.conditions:
            terms = condition.args if condition.op == "or" else [condition]
            sides = [[*tracer.meanings(side)] for term in terms if term.op == "eq" for side in term.args]
            if len(sides) == 2 * len(terms) and all(is_dtype(term.args[0]) for term in terms):
                arrays = {name for side in sides for each in side for name in sharing.get(each, ())}
                notes.ties.append(frozenset(arrays if len(terms) == 1 else ()))
                notes.clue(
                    Certainty.HOST,
                    arrays,
                    *(each for side in sides for each in side if isinstance(each, str)),
                )
