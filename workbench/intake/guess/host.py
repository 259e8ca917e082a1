"""What a `ct.launch` call in the kernel's own file says about its grid and arguments. Nothing is run."""

from collections.abc import Mapping

from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Grid, Launch, Number
from workbench.translate.host.bindings import Bindings
from workbench.translate.host.formulas import value_for
from workbench.translate.host.launch_sites import grid_of, sites_of
from workbench.translate.host.sequences import spread, terms_in
from workbench.translate.host.tracing import HostTracer, LaunchSite
from workbench.translate.symbols import known


class HostCall:
    """One launch site, whatever the conditions on the way to it."""

    def __init__(self, facts: KernelFacts, tracer: HostTracer, site: LaunchSite) -> None:
        self._kernel, self._tracer, self._site = facts.kernel, tracer, site
        self._passed = dict(zip((each.name for each in facts.parameters), spread(site.args), strict=True))

    def number(self, parameter: str, args: Mapping[str, Argument]) -> Number | None:
        """The value that the call would pass, given the arrays among `args`."""
        sym = self._bindings(args).resolve(self._passed[parameter])
        return value_for(sym, Launch(self._kernel, (1, 1, 1), args)) if sym and sym.kind != "dtype" else None

    def grid(self, args: Mapping[str, Argument]) -> Grid | None:
        sizes = grid_of(self._tracer, self._site, self._bindings(args)) or []
        counts = [value_for(size, Launch(self._kernel, (1, 1, 1), args)) for size in sizes]
        whole = [count for count in counts if isinstance(count, int) and count > 0]
        return (whole[0], whole[1], whole[2]) if len(whole) == 3 else None

    def _bindings(self, args: Mapping[str, Argument]) -> Bindings:
        bindings = Bindings(self._tracer)
        for name, value in args.items():
            if isinstance(value, ArraySpec):
                bindings.bind_array(self._passed[name], name, len(value.shape))
        # What the call's own code leaves open, such as a tile size, has been chosen already.
        for name in sorted(args, key=lambda name: terms_in(self._passed[name])):
            if isinstance(value := args[name], Number) and not bindings.resolve(self._passed[name]):
                bindings.bind(self._passed[name], known(value))
        return bindings


def find_host_call(facts: KernelFacts) -> HostCall | None:
    # The defaults may lead away from the launch.
    for with_defaults in (True, False):
        tracer, sites = sites_of(facts, with_defaults)
        if sites:
            return HostCall(facts, tracer, min(sites, key=lambda site: len(site.route)))
    return None
