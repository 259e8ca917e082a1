"""What the host code calls the extents of the arrays that it passes to a kernel."""

from collections.abc import Mapping, Sequence

from workbench.model.facts import KernelFacts
from workbench.translate.host.launch_sites import sites_of
from workbench.translate.host.sequences import Traced, spread
from workbench.translate.host.tracing import HostTracer
from workbench.translate.symbols import Sym


def extent_names(facts: KernelFacts, array: str, rank: int) -> list[str]:
    """For each axis a name, a number or a product of those. Empty where the launches do not agree on one."""
    tracer, sites = sites_of(facts, HostTracer)
    found: list[set[str]] = [set() for _ in range(rank)]
    # The function that launches speaks of this kernel; its callers may serve several.
    nearest = min((len(site.route) for site in sites), default=0)
    for site in (each for each in sites if len(each.route) == nearest):
        passed = dict(zip((each.name for each in facts.parameters), spread(site.args), strict=True))
        numbers = {
            value: name for name, value in passed.items() if isinstance(value, Sym) and not value.known
        }
        shape = tracer.attribute(passed[array], "shape")
        if isinstance(shape, tuple):
            sizes: Sequence[Traced] = tracer.fitted(shape, rank) or ()
        else:
            sizes = [tracer.item(shape, axis) for axis in range(rank)]
        known_as = {**tracer.names, **numbers}
        for axis, size in enumerate(sizes):
            found[axis].add(_text(size, known_as) or _text(tracer.item(shape, axis - rank), known_as))
    return [each.pop() if len(each) == 1 else "" for each in found]


def _text(size: Traced, known_as: Mapping[Sym, str]) -> str:
    if not isinstance(size, Sym):
        return ""
    if size.known:
        return str(size.value)
    factors = [_text(each, known_as) for each in size.args] if size.op == "mul" else [""]
    return " * ".join(factors) if all(factors) else known_as.get(size, "")
