"""The grid, the sizes and the conditions of `launch_auto`, from the host's source or from the plan."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from workbench.base.python_syntax import parse_expression
from workbench.model.facts import KernelFacts
from workbench.model.launches import Launch
from workbench.translate import symbols
from workbench.translate.choices import Host
from workbench.translate.dtypes import FROM_RECORD
from workbench.translate.entries import Role
from workbench.translate.host.bindings import Bindings, equal
from workbench.translate.host.conditions import conjuncts, exclude_each_other
from workbench.translate.host.expressions import MAX_BITS, SM_COUNT, STEEP, Scope
from workbench.translate.host.kernel_uses import KernelUses
from workbench.translate.host.launch_sites import Reading, readings
from workbench.translate.host.sequences import terms_in
from workbench.translate.host.tracing import HostTracer
from workbench.translate.spans import rounded_up
from workbench.translate.symbols import (
    ONE,
    SM_COUNT_ARGUMENT,
    ZERO,
    Sym,
    all_of,
    evaluate,
    factors,
    holds,
    known,
    rank_of,
)

# A record does not say which GPU it came from: H100 and H200 first, then other data-centre and desktop cards.
_SM_COUNTS = (132, 108, 148, 114, 142, 128, 170, 188, 84, 82, 58, 48)
_ROUNDING = ("floordiv", "mod", "bitand", "shr", "floor", "int")
_NOT_ARITHMETIC = (
    "it is not integer arithmetic on the parameters, their shapes, earlier formulas and sm_count"
)


@dataclass
class Formulas:
    """What `launch_auto` works out, and `requires` of its arguments. There is none without a `grid`.

    Each of `sizes` needs only earlier ones. `dropped` says why there is no grid. `names` has what the host
    code calls other values, and `elsewhere` the kernels that it launches where a condition fails.
    """

    grid: list[Sym] = field(default_factory=list)
    sizes: dict[str, Sym] = field(default_factory=dict)
    requires: list[Sym] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    names: dict[Sym, str] = field(default_factory=dict)
    elsewhere: dict[Sym, list[str]] = field(default_factory=dict)


def find_formulas(facts: KernelFacts, roles: Sequence[Role], launches: Sequence[Launch]) -> Formulas:
    """Only the source gives a formula. A launch that contradicts it shows that there is other host code."""
    whole = _joined(readings(facts, roles, _ranks(roles, launches)))
    # Literals alone do not say which sizes they are meant for.
    if whole is None or all(sym.known for sym in (*whole.grid, *whole.sizes.values())):
        return Formulas()
    names: dict[Sym, Sym] = {}
    formulas = Formulas()
    for role in sorted(roles, key=lambda role: terms_in(whole.sizes.get(role.name, ONE))):
        if sym := whole.sizes.get(role.name):
            formulas.sizes[role.name] = _parts_named(sym, names)
            if not sym.known and sym.kind == role.number:
                names.setdefault(sym, role.sym)
    formulas.grid = [_named(size, names) for size in whole.grid]
    while formulas.grid[1:] and formulas.grid[-1] == ONE:
        formulas.grid.pop()
    formulas.requires = [_named(condition, names) for condition in whole.requires]
    formulas.names = {_named(sym, names): name for sym, name in whole.names.items()}
    if dropped := _contradicted(formulas, launches):
        return Formulas(dropped=dropped)
    choices = {_named(condition, names): kernels for condition, kernels in whole.choices.items()}
    formulas.elsewhere = {condition: kernels for condition, kernels in choices.items() if kernels}
    kernel = KernelUses(facts)
    needed = [
        each for each in formulas.requires if not (each in choices and _serves_both(each, formulas, kernel))
    ]
    for requires in (needed, conjuncts([*needed, *_exact_divisions(formulas, kernel, launches)])):
        if not _contradicted(replace(formulas, requires=requires), launches):
            formulas.requires = requires
    return formulas


def _serves_both(choice: Sym, formulas: Formulas, kernel: KernelUses) -> bool:
    """Whether the kernel is right also for the calls that the host sends down the other branch.

    It is if it reads the flag that decides, and that branch launches nothing. It is also if those calls have
    whole tiles and go to a twin, unless the kernel or a size works with the remainder.
    """
    flag = choice.args[0] if choice.op == "not" else choice
    if flag.op == "param":
        return kernel.reads(flag.name) and choice not in formulas.elsewhere
    is_ragged = choice.op == "ne" and choice.args[0].op == "mod" and choice.args[1] == ZERO
    parts = (part for sym in (*formulas.grid, *formulas.sizes.values()) for part in sym.walk())
    rounds_down = kernel.rounds_down() or any(part.op in _ROUNDING and not _rounds_up(part) for part in parts)
    return is_ragged and choice in formulas.elsewhere and not rounds_down


def _rounds_up(sym: Sym) -> bool:
    return sym.op == "floordiv" and bool(rounded_up(*sym.args))


def _exact_divisions(formulas: Formulas, kernel: KernelUses, launches: Sequence[Launch]) -> Iterator[Sym]:
    """A count of rounds that is rounded down would leave elements out."""

    def holders(value: Sym) -> list[str]:
        same = [name for name, sym in formulas.sizes.items() if sym == value]
        return [value.name, *same] if value.op == "param" else same

    for name, sym in formulas.sizes.items():
        if sym.op == "floordiv" and sym.args[0].op not in ("add", "sub", "neg"):
            is_exact = equal(symbols.apply("mod", *sym.args), ZERO)
            is_usual = all(holds(is_exact, each) for each in launches)
            if is_usual and kernel.stops_after(name, *map(holders, sym.args)):
                yield is_exact


def constant_extents(formulas: Formulas, roles: Sequence[Role]) -> dict[Sym, Sym]:
    """The extents that the host code always makes equal to a constant of the kernel."""
    constants = {role.name: role.sym for role in roles if role.kind == "constant" and role.rust == "i32"}
    pairs = [(sym, constants.get(name)) for name, sym in formulas.sizes.items()]
    pairs += [(each.args[0], each.args[1]) for each in formulas.requires if each.op == "eq"]
    return {sym: size for sym, size in pairs if sym.op == "extent_of" and size and size in constants.values()}


def read_formulas(host: Host, roles: Sequence[Role], launches: Sequence[Launch]) -> Formulas:
    """From the plan, where they are Python expressions over the parameters."""
    tracer, formulas = HostTracer(), Formulas()
    bindings = Bindings(tracer)
    scope: Scope = {"sm_count": SM_COUNT, **{name: known(name) for name in FROM_RECORD.values()}}
    scope |= {role.name: Sym("unknown", role.number, name=f"${role.name}") for role in roles}
    for name, rank in _ranks(roles, launches).items():
        bindings.bind_array(scope[name], name, rank)
    numbers = {role.name: role.sym for role in roles if role.rust not in ("", "i64")}
    for name in numbers.keys() - host.sizes.keys():
        bindings.bind(scope[name], numbers[name])

    def read(name: str, text: str) -> Sym:
        try:
            follow = tracer.test if name == "requires" else tracer.value
            sym = bindings.resolve(follow(parse_expression(text.strip()), dict(scope)))
        except (SyntaxError, ValueError, RecursionError):
            sym = None
        if sym is None or (sym.kind != "int" and name.startswith("grid[")):
            formulas.dropped.append(f"{name} = {text}: {_NOT_ARITHMETIC}")
        return sym or ONE

    for name, text in host.sizes.items():
        formulas.sizes[name] = read(name, text)
        if name in numbers:
            bindings.bind(scope[name], numbers[name])
    formulas.grid = [read(f"grid[{axis}]", text) for axis, text in enumerate(host.grid)]
    formulas.requires = [read("requires", text) for text in host.requires]
    # The others may rest on a formula that is dropped, as a grid does on the value of a tile size.
    dropped = formulas.dropped or _contradicted(formulas, launches)
    return Formulas(dropped=dropped) if dropped else formulas


def _ranks(roles: Sequence[Role], launches: Sequence[Launch]) -> dict[str, int]:
    """Of the arrays that have one rank in all launches, which the port is then held to."""
    arrays = [role.name for role in roles if role.kind == "array"]
    ranks = {name: {evaluate(rank_of(name), launch) for launch in launches} for name in arrays}
    return {name: min(found) for name, found in ranks.items() if len(found) == 1}


def _joined(sites: Sequence[Reading]) -> Reading | None:
    """One reading for all the sites, if their conditions tell apart any two that differ."""
    for first, second in itertools.combinations(sites, 2):
        is_same = (first.grid, first.sizes) == (second.grid, second.sizes)
        is_other_case = exclude_each_other(first.requires, second.requires)
        if not (is_same or (is_other_case and first.sizes.keys() == second.sizes.keys())):
            return None
    if not sites:
        return None
    shared = [each for each in sites[0].requires if all(each in site.requires for site in sites)]
    cases = [all_of([each for each in site.requires if each not in shared]) for site in sites]
    grid, sizes = sites[-1].grid, sites[-1].sizes
    for case, site in zip(cases[-2::-1], sites[-2::-1], strict=True):
        grid = [symbols.choose(case, *pair) for pair in zip(site.grid, grid, strict=True)]
        sizes = {name: symbols.choose(case, site.sizes[name], sym) for name, sym in sizes.items()}
    choices = {
        each: kernels for each, kernels in sites[0].choices.items() if all(each in s.choices for s in sites)
    }
    return Reading(grid, sizes, conjuncts([*shared, symbols.any_of(cases)]), sites[0].names, choices)


def _named(sym: Sym, names: Mapping[Sym, Sym]) -> Sym:
    return names.get(sym) or _parts_named(sym, names)


def _parts_named(sym: Sym, names: Mapping[Sym, Sym]) -> Sym:
    for whole in (each for each in names if each.op == sym.op == "mul" and sym.kind == "int"):
        if Counter(factors(whole)) < Counter(factors(sym)):
            return symbols.product([names[whole], _named(symbols.quotient(sym, whole), names)])
    args = tuple(_named(arg, names) for arg in sym.args)
    return symbols.apply("mul", *args) if sym.op == "mul" else replace(sym, args=args)


def _contradicted(formulas: Formulas, launches: Sequence[Launch]) -> list[str]:
    """The formulas that miss a launch which meets the conditions, on the GPU that leaves the fewest."""
    grid = [*formulas.grid, ONE, ONE][:3] if formulas.grid else []

    def missed(sm_count: int) -> list[str]:
        on_gpu = [replace(each, args={**each.args, SM_COUNT_ARGUMENT: sm_count}) for each in launches]
        served = [each for each in on_gpu if all(value_for(need, each) for need in formulas.requires)]
        if not served:
            return [f"requires = {all_of(formulas.requires)}: no launch meets it"]
        claims = [(name, sym, [each.args[name] for each in served]) for name, sym in formulas.sizes.items()]
        claims += [(f"grid[{at}]", sym, [each.grid[at] for each in served]) for at, sym in enumerate(grid)]
        return [
            f"{name} = {sym}: it gives {found} where the launches have {expected}"
            for name, sym, expected in claims
            if (found := [value_for(sym, each) for each in served]) != expected
        ]

    return min(map(missed, _SM_COUNTS), key=len)


def value_for(formula: Sym, launch: Launch) -> int | float | None:
    """None where it cannot be worked out, as when it divides by zero."""
    # Innermost first, so that no exponent is itself too steep to work out.
    exponents = [part.args[1] for part in formula.walk() if part.op in STEEP][::-1]
    if any(holds(symbols.apply("gt", exponent, known(MAX_BITS)), launch) for exponent in exponents):
        return None
    try:
        value: int | float = evaluate(formula, launch)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None
    return value
