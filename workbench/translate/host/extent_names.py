"""What the host code passes as a kernel's grid and as the extents of its arrays, and what it calls them."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workbench.model.facts import KernelFacts
from workbench.translate.host.expressions import Scope
from workbench.translate.host.launch_sites import sites_of
from workbench.translate.host.sequences import Traced, spread
from workbench.translate.host.tracing import HostTracer
from workbench.translate.symbols import ONE, Sym


@dataclass(frozen=True)
class HostSizes:
    """The host's values at one launch. An extent may have two: counted from the front, and from the back.

    `numbers` and `sizes` go by parameter. Without `is_nearest`, a caller has filled in some values.
    """

    grid: list[Sym]
    numbers: Mapping[str, Sym]
    extents: Mapping[tuple[str, int], list[Sym]]
    sizes: Mapping[str, Sym]
    names: Mapping[Sym, str]
    is_nearest: bool


class _NameTracer(HostTracer):
    def value(self, node: ast.expr, scope: Scope) -> Traced:
        """`config["TILE"]` is one number wherever it stands."""
        found = super().value(node, scope)
        match node:
            case ast.Subscript(ast.Name(name), ast.Constant(str(key))) if found in self.sources:
                return self.attribute(scope[name], key)
        return found

    def _branch(self, test: Sym, yes: Sequence[ast.stmt], no: Sequence[ast.stmt], scope: Scope) -> None:
        """After `k, m = a.shape` in one arm and `m, k = a.shape` in the other, neither axis has a name."""
        super()._branch(test, yes, no, scope)
        for name, value in ((name, each) for name, each in scope.items() if isinstance(each, Sym)):
            arms = value.args[1:] if value.op == "if" else ()
            if {arm.op for arm in arms} == {"item"} and arms[0].args[0] == arms[1].args[0]:
                self.names |= {arms[0]: "", arms[1]: ""}
                self.names.setdefault(value, name)


def host_sizes(facts: KernelFacts, ranks: Mapping[str, int]) -> list[HostSizes]:
    """The function that launches comes first. It speaks of this kernel; its callers may serve several."""
    tracer, sites = sites_of(facts, _NameTracer)
    sites, found = sorted(sites, key=lambda site: len(site.route)), []
    for site in sites:
        passed = dict(zip((each.name for each in facts.parameters), spread(site.args), strict=True))
        extents, sizes = {}, {}
        for array, rank in ranks.items():
            shape = tracer.attribute(passed[array], "shape")
            shape = (tracer.fitted(shape, rank) or tracer.unknown()) if isinstance(shape, tuple) else shape
            for axis in range(rank):
                extents[array, axis] = _numbers(tracer.item(shape, axis), tracer.item(shape, axis - rank))
            if isinstance(size := tracer.attribute(passed[array], "size"), Sym):
                sizes[array] = size
        grid = _numbers(*site.grid) if isinstance(site.grid, tuple) else []
        grid = [*grid, ONE, ONE][:3] if grid and tuple(grid) == site.grid else []
        numbers = {name: value for name, value in passed.items() if isinstance(value, Sym)}
        is_nearest = len(site.route) == len(sites[0].route)
        found.append(HostSizes(grid, numbers, extents, sizes, tracer.names, is_nearest))
    return found


def _numbers(*values: Traced) -> list[Sym]:
    return [each for each in values if isinstance(each, Sym) and each.op != "spread"]
