"""What the `ct.launch` calls in a kernel's own file say about its grid and its numbers. Nothing is run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch, Number
from workbench.translate.host.bindings import Bindings
from workbench.translate.host.element_types import TypeTracer
from workbench.translate.host.formulas import value_for
from workbench.translate.host.launch_sites import grid_of, sites_of
from workbench.translate.host.sequences import spread, terms_in
from workbench.translate.symbols import SM_COUNT_ARGUMENT, Sym

# The fewest that `launch_auto` knows of, so that a small launch can have more tiles than blocks.
_SM_COUNT = 48


@dataclass
class HostCall:
    """A launch of the host's, in terms of the kernel's parameters.

    `requires` is what holds on the way to it. `literals` are the numbers that any call is seen to pass,
    defaults included, and `kinds` says which are seen to be "int", "float" or "bool".
    """

    numbers: dict[str, Sym] = field(default_factory=dict)
    grid: list[Sym] = field(default_factory=list)
    requires: list[Sym] = field(default_factory=list)
    literals: dict[str, Number] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)


def passed_arrays(facts: KernelFacts) -> set[str]:
    """The parameters for which the host passes what it has made or measured as an array."""
    tracer, sites = sites_of(facts, TypeTracer)
    return {
        parameter.name
        for site in sites
        for parameter, value in zip(facts.parameters, spread(site.args), strict=True)
        if isinstance(value, Sym) and any(each in tracer.bases for each in _arms(value))
    }


def read_host(facts: KernelFacts, ranks: Mapping[str, int]) -> HostCall:
    call, names = HostCall(), [parameter.name for parameter in facts.parameters]
    for with_defaults in (True, False):
        tracer, sites = sites_of(facts, TypeTracer, with_defaults)
        for site in (sites := sorted(sites, key=lambda site: len(site.route))):
            for name, value in zip(names, spread(site.args), strict=True):
                for arm in _arms(value) if isinstance(value, Sym) and name not in ranks else ():
                    if arm.known and arm.kind != "dtype":
                        call.literals.setdefault(name, arm.value)
                    if arm.kind in ("float", "bool") or arm.op not in ("unknown", "attribute", "item"):
                        call.kinds.setdefault(name, arm.kind)
    if not sites:
        return call
    # The call that shows most of how its numbers follow from its arrays.
    options = []
    for site in sites[:8]:
        bindings, passed, numbers = Bindings(tracer), dict(zip(names, spread(site.args), strict=True)), {}
        for name, rank in ranks.items():
            bindings.bind_array(passed[name], name, rank)
        for name in sorted(passed.keys() - ranks.keys(), key=lambda name: (terms_in(passed[name]), name)):
            if (sym := bindings.resolve(passed[name])) and sym.kind != "dtype":
                numbers[name] = sym
            else:
                bindings.bind(passed[name], Sym("param", "int", name=name))
        requires = [sym for each in site.conditions if (sym := bindings.resolve(each)) and not sym.known]
        options.append(
            replace(call, numbers=numbers, grid=grid_of(tracer, site, bindings) or [], requires=requires)
        )
    best = max(options, key=lambda each: sum(not sym.known for sym in (*each.numbers.values(), *each.grid)))
    best.kinds |= {
        name: sym.kind for name, sym in best.numbers.items() if name not in best.kinds and sym.op != "param"
    }
    return best


def worked_out(formula: Sym, launch: Launch) -> Number | None:
    return value_for(formula, replace(launch, args={**launch.args, SM_COUNT_ARGUMENT: _SM_COUNT}))


def _arms(value: Sym) -> Iterator[Sym]:
    if value.op == "if":
        yield from (each for arm in value.args[1:] for each in _arms(arm))
    else:
        yield value
