"""Reads each `ct.launch` of a kernel in terms of its parameters, where the launcher can say all of it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from workbench.model.facts import KernelFacts
from workbench.translate import symbols
from workbench.translate.entries import Role
from workbench.translate.host.bindings import Bindings, equal
from workbench.translate.host.conditions import JUNCTIONS, conjuncts, exclude_each_other, opposite
from workbench.translate.host.sequences import OPAQUE, Traced, spread, terms_in, unknowns_in
from workbench.translate.host.tracing import AnyTracer, HostTracer, LaunchSite, traced
from workbench.translate.symbols import FALSE, ONE, ZERO, Sym


@dataclass(frozen=True)
class Reading:
    """A launch of the host's, over the arrays and those numbers that are not among `sizes`.

    `choices` are those of `requires` that only pick a branch, each with the kernels of the other branch.
    """

    grid: list[Sym]
    sizes: dict[str, Sym]
    requires: list[Sym]
    names: dict[Sym, str]
    choices: dict[Sym, list[str]]


def sites_of(
    facts: KernelFacts, kind: type[AnyTracer], with_defaults: bool = False
) -> tuple[AnyTracer, list[LaunchSite]]:
    """Those in the kernel's own file. The `args` of each are a tuple, with an item for each parameter."""
    function = facts.functions[facts.entry]
    tracer = cast(AnyTracer, traced(facts.files.get(function.file, ""), with_defaults, kind))
    names = (function.name, facts.kernel.partition(":")[2])
    return tracer, [
        replace(
            site, args=args, conditions=(*site.conditions, is_kernel), branches=(*site.branches, is_kernel)
        )
        for site in tracer.sites
        if (is_kernel := tracer.is_kernel(site.kernel, names)) != FALSE
        if (args := tracer.fitted(site.args, len(facts.parameters)))
    ]


def grid_of(tracer: HostTracer, site: LaunchSite, bindings: Bindings) -> list[Sym] | None:
    """All three sizes. A grid that is made from a shape has as many axes as can be followed."""
    whole = spread(site.grid) if isinstance(site.grid, tuple) or tracer.is_made(site.grid) else (site.grid,)
    for given in filter(None, (tracer.fitted(whole, length) for length in (3, 2, 1))):
        sizes = [size for size in map(bindings.resolve, given) if size and size.kind == "int"]
        if len(sizes) == len(given):
            return [*sizes, ONE, ONE][:3]
    return None


def readings(facts: KernelFacts, roles: Sequence[Role], ranks: Mapping[str, int]) -> list[Reading]:
    """Each holds under its own conditions, so a site that cannot be read is left out."""
    tracer, sites = sites_of(facts, HostTracer)
    readers = [_Reader(tracer, site, roles) for site in sites]
    # A caller that makes all the arrays itself is an example, and its sizes bind nobody.
    readers = [each for each in readers if len(each.site.route) == 2 or each.passes_arrays_on()]
    # A function is read as its callers call it, since they may check or pad for it.
    inner = {each.site.route[at:] for each in readers for at in range(1, len(each.site.route))}
    readers = [each for each in readers if each.site.route not in inner]
    for first, second in itertools.combinations((each.site for each in readers), 2):
        is_one_run = first.route[0] is second.route[0] and not exclude_each_other(
            first.conditions, second.conditions
        )
        is_repeated = first.route[:-1] == second.route[:-1]
        if is_one_run and (is_repeated or (first.grid, first.args) != (second.grid, second.args)):
            # Each launch may do only a part of the work.
            return []
    return [reading for each in readers if (reading := each.read(ranks))]


class _Reader:
    def __init__(self, tracer: HostTracer, site: LaunchSite, roles: Sequence[Role]) -> None:
        self.site, self._tracer, self._bindings = site, tracer, Bindings(tracer)
        self._passed = list(zip(roles, spread(site.args), strict=True))
        # The arrays, and all that they were made from.
        self._arrays = [
            each for role, value in self._passed if role.kind == "array" for each in self._lineage(value)
        ]
        shapes = (tracer.attribute(each, "shape") for each in self._arrays)
        self._ingredients = unknowns_in((site.grid, site.args, *self._arrays, *shapes))

    def _lineage(self, array: Traced) -> Iterator[Traced]:
        yield array
        if isinstance(array, Sym):
            base = self._tracer.bases.get(array)
            for each in [base] if base else array.args[1:] if array.op == "if" else array.args:
                yield from self._lineage(each)

    def passes_arrays_on(self) -> bool:
        return bool(self._tracer.reach(tuple(self._arrays)) & self.site.inputs)

    def read(self, ranks: Mapping[str, int]) -> Reading | None:
        if any(map(self._may_be_padded, self._arrays)):
            return None
        bindings, sizes = self._bindings, {}
        ties = [
            tie
            for role, value in self._passed
            if role.name in ranks
            for tie in bindings.bind_array(value, role.name, ranks[role.name])
        ]
        # Simple values first, since the others are computed from them.
        numbers = [(role, value) for role, value in self._passed if role.rust in ("i32", "bool")]
        for role, value in sorted(numbers, key=lambda pair: terms_in(pair[1])):
            if (sym := bindings.resolve(value)) and sym.kind in ("int", "bool"):
                sizes[role.name] = sym
            else:
                bindings.bind(value, role.sym)
        for size, measure in ties:
            # Axes that were merged can have any size.
            is_free = isinstance(size, Sym) and all(each.op in OPAQUE for each in symbols.factors(size))
            if is_free and not bindings.resolve(size):
                bindings.bind(size, measure)
        grid = grid_of(self._tracer, self.site, bindings)
        for role, value in self._passed:
            if role.number == "float" and isinstance(value, Sym):
                bindings.bind(value.args[0] if value.op == "float" else value, role.sym)
        demands = [
            *filter(None, map(self._expressed, self.site.conditions)),
            *(equal(measure, sym) if (sym := bindings.resolve(size)) else FALSE for size, measure in ties),
            *(each for size in grid or () for each in _whole_tiles(size)),
        ]
        requires = conjuncts(demands)
        if not grid or FALSE in requires:
            return None
        named = ((bindings.resolve(value), name) for value, name in reversed(self._tracer.names.items()))
        names = {sym: name for sym, name in named if sym and sym.args}
        return Reading(grid, sizes, requires, names, dict(self._choices()))

    def _choices(self) -> Iterator[tuple[Sym, list[str]]]:
        tracer, branches = self._tracer, conjuncts(self.site.branches)
        for at, condition in enumerate(branches):
            otherwise = [*branches[:at], opposite(condition)]
            sym = self._bindings.resolve(condition)
            if sym and not exclude_each_other(otherwise, self.site.asserted):
                kernels = {
                    name
                    for site in tracer.sites
                    if site.route[0] is self.site.route[0]
                    for name in tracer.kernels_in(site.kernel)
                    if set(conjuncts([opposite(condition)]))
                    <= set(conjuncts([*site.branches, tracer.is_kernel(site.kernel, [name])]))
                }
                yield symbols.truth(sym), sorted(kernels)

    def _may_be_padded(self, array: Traced) -> bool:
        """Whether its shape may obey a rule that cannot be seen here."""
        if isinstance(array, tuple) or array in self._tracer.sources:
            return True
        shapes = {self._tracer.attribute(arm, "shape") for arm in array.args[1:] if array.op == "if"}
        sizes = [size for shape in shapes for size in spread(shape) if isinstance(size, Sym)]
        is_computed = any(part.op not in (*OPAQUE, "value", "mul") for size in sizes for part in size.walk())
        return len(shapes) > 1 and is_computed

    def _expressed(self, condition: Sym) -> Sym | None:
        """A condition that is as strict or stricter. None for one that has no bearing on the launch."""
        if sym := self._bindings.resolve(condition):
            return symbols.truth(sym)
        if condition.op in JUNCTIONS:
            terms = list(filter(None, map(self._expressed, condition.args)))
            return JUNCTIONS[condition.op](terms) if terms else None
        return FALSE if self._tracer.reach(condition) & self._ingredients else None


def _whole_tiles(blocks: Sym) -> Iterator[Sym]:
    """A grid that rounds down is meant only for sizes that it divides."""
    if blocks.op == "floordiv" and blocks.args[0].op not in ("add", "sub", "neg"):
        yield equal(symbols.apply("mod", *blocks.args), ZERO)
    if blocks.op in ("mul", "min", "max"):
        yield from (each for arg in blocks.args for each in _whole_tiles(arg))
