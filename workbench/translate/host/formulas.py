"""The grid and the sizes as formulas over the other arguments, kept if they reproduce every record."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from workbench.kernels.facts import KernelFacts
from workbench.kernels.records import Launch
from workbench.python_syntax import parse_expression, parse_module
from workbench.translate import symbols
from workbench.translate.entries import Role
from workbench.translate.host.sequences import Traced, spread
from workbench.translate.host.tracing import SM_COUNT, Tracer
from workbench.translate.symbols import ONE, SM_COUNT_ARGUMENT, Sym, evaluate, known, rank_of

# A record does not say which GPU it came from: H100 and H200 first, then other data-centre and desktop cards.
_SM_COUNTS = (132, 108, 148, 114, 142, 128, 170, 188, 84, 82, 58, 48)


@dataclass
class Formulas:
    """Each of `sizes` needs only earlier ones. `dropped` says why a formula of the plan was not kept."""

    grid: list[Sym] = field(default_factory=list)
    sizes: dict[str, Sym] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)


class _Unresolved(Exception):
    pass


@lru_cache(maxsize=16)
def _traced(text: str) -> Tracer:
    tracer = Tracer()
    try:
        tracer.trace_module(parse_module(text))
    except (SyntaxError, RecursionError):
        return Tracer()
    return tracer


def find_formulas(facts: KernelFacts, roles: Sequence[Role], launches: Sequence[Launch]) -> Formulas:
    function = facts.functions[facts.entry]
    tracer = _traced(facts.files.get(function.file, ""))
    names = (function.name, facts.kernel.partition(":")[2])
    # Where the file launches only other kernels, their formulas would fit by chance.
    if not any(tracer.may_be(site.kernel, names) for site in tracer.sites):
        return Formulas()
    # Arguments that a function makes mostly hold a tuner's choices, which have no formula.
    sites = sorted(
        tracer.sites,
        key=lambda site: (
            isinstance(site.call.args[3], ast.Call),
            not {ast.unparse(site.call.args[2]), tracer.name_of(site.kernel)} & set(names),
        ),
    )
    found = (
        _Solver(tracer, roles, launches).solve(site.grid, args)
        for site in sites
        if (args := tracer.fitted(site.args, len(roles)))
    )
    return next((formulas for formulas in found if formulas.grid), Formulas())


def read_formulas(
    texts: Mapping[str, str], grid: Sequence[str], roles: Sequence[Role], launches: Sequence[Launch]
) -> Formulas:
    """From the plan, where they are Python expressions over the parameters."""
    tracer, formulas = Tracer(), Formulas()
    scope: dict[str, Traced] = {role.name: Sym("unknown", "int", name=f"${role.name}") for role in roles}
    scope["sm_count"] = scope.get("sm_count", SM_COUNT)
    solver = _Solver(tracer, roles, launches)
    for role in roles:
        solver.anchor(role, scope[role.name], is_given=role.name not in texts)

    def read(name: str, text: str, expected: list[object]) -> Sym | None:
        try:
            sym = solver.resolve(tracer.value(parse_expression(text.strip()), dict(scope)))
            problem = "" if solver.reproduces(sym, expected) else "it does not reproduce every launch"
        except (SyntaxError, ValueError, RecursionError, _Unresolved):
            problem = "it is not arithmetic on the parameters, their shapes, earlier formulas and sm_count"
        if problem:
            formulas.dropped.append(f"{name} = {text}: {problem}")
        return None if problem else sym

    for role in (role for name in texts for role in roles if role.name == name):
        if sym := read(role.name, texts[role.name], [launch.args[role.name] for launch in launches]):
            formulas.sizes[role.name] = sym
        solver.anchor(role, scope[role.name], is_given=True)
    padded = [*grid, "1", "1"][:3] if grid else []
    sizes = [
        read(f"grid[{axis}]", text, [each.grid[axis] for each in launches])
        for axis, text in enumerate(padded)
    ]
    formulas.grid = [size for size in sizes if size][: len(grid)] if all(sizes) else []
    return formulas


class _Solver:
    """Rewrites the host's expressions in terms of what the launcher is given."""

    def __init__(self, tracer: Tracer, roles: Sequence[Role], launches: Sequence[Launch]) -> None:
        self.tracer, self.roles, self.launches = tracer, roles, launches
        self.arrays: dict[Sym, str] = {}
        self.equal: dict[Sym, Sym] = {}
        self.sm_counts = list(_SM_COUNTS)

    def anchor(self, role: Role, value: Traced, is_given: bool) -> None:
        """Notes that the host's `value` is this parameter."""
        if not isinstance(value, Sym) or value.known:
            return
        if role.kind == "array" and (rank := self._rank(role.name)) is not None:
            self.arrays.setdefault(value, role.name)
            for axis, size in enumerate(self.tracer.fitted(self.tracer.shapes.get(value, ()), rank) or ()):
                if isinstance(size, Sym) and not size.known:
                    self.equal.setdefault(size, _extent(role.name, axis))
            while base := self.tracer.bases.get(value):
                self.equal.setdefault(
                    Sym("attribute", "int", (base,), "size"), Sym("size_of", "int", name=role.name)
                )
                value = base
        elif role.rust in ("i32", "bool") and is_given:
            self.equal[value] = role.sym

    def _rank(self, array: str) -> int | None:
        ranks = {evaluate(rank_of(array), launch) for launch in self.launches}
        return ranks.pop() if len(ranks) == 1 else None

    def resolve(self, value: Traced) -> Sym:
        if not isinstance(value, Sym):
            raise _Unresolved
        # An array that was made with a row for each multiprocessor decides, so that the two cannot disagree.
        if value in self.equal:
            return self.equal[value]
        if value.known or value == SM_COUNT:
            return value
        if value.op in ("unknown", "attribute", "item", "spread"):
            return self._measure(value)
        args = [self.resolve(arg) for arg in value.args]
        if value.op == "if":
            return symbols.choose(symbols.truth(args[0]), *args[1:])
        if value.op in ("and", "or"):
            return (symbols.all_of if value.op == "and" else symbols.any_of)(list(map(symbols.truth, args)))
        if value.op in ("eq", "ne") and args[0].kind == "bool" and args[1] == symbols.ZERO:
            return args[0] if value.op == "ne" else symbols.negate(args[0])
        try:
            return symbols.apply(value.op, *args)
        except (ArithmeticError, TypeError, ValueError):
            raise _Unresolved from None

    def _measure(self, value: Sym) -> Sym:
        attribute = value.args[0] if value.op == "item" else value
        array = self.arrays.get(attribute.args[0]) if attribute.op == "attribute" else None
        rank = self._rank(array) if array else None
        if array is None or rank is None:
            raise _Unresolved
        if value.op == "attribute" and value.name in ("size", "ndim"):
            return known(rank) if value.name == "ndim" else Sym("size_of", "int", name=array)
        axis = value.args[1].value if value.op == "item" else None
        if (
            not isinstance(axis, int)
            or not -rank <= axis < rank
            or attribute.name not in ("shape", "strides")
        ):
            raise _Unresolved
        return (
            _extent(array, axis % rank)
            if attribute.name == "shape"
            else Sym("stride_of", "int", (known(axis % rank),), array)
        )

    def reproduces(self, sym: Sym, expected: Sequence[object]) -> bool:
        """Also narrows down which GPU the records came from."""

        def matches(sm_count: int) -> bool:
            launches = (
                replace(each, args={**each.args, SM_COUNT_ARGUMENT: sm_count}) for each in self.launches
            )
            try:
                return [evaluate(sym, launch) for launch in launches] == list(expected)
            except (ArithmeticError, LookupError, TypeError, ValueError):
                return False

        possible = list(filter(matches, self.sm_counts))
        self.sm_counts = possible or self.sm_counts
        return bool(possible)

    def _formula(self, value: Traced, expected: Sequence[object]) -> Sym | None:
        try:
            sym = self.resolve(value)
        except _Unresolved:
            return None
        return sym if sym.kind != "float" and self.reproduces(sym, expected) else None

    def solve(self, grid: Traced, args: Sequence[Traced]) -> Formulas:
        formulas = Formulas()
        pairs = list(zip(self.roles, args, strict=True))
        for role, value in pairs:
            self.anchor(role, value, is_given=False)
        # Simple values first, since the others are computed from them.
        numbers = [
            (role, value) for role, value in pairs if role.rust in ("i32", "bool") and isinstance(value, Sym)
        ]
        for role, value in sorted(numbers, key=lambda pair: len(list(pair[1].walk()))):
            sym = self._formula(value, [launch.args[role.name] for launch in self.launches])
            # A literal flag or offset at one call is the caller's choice, but a literal tile size is not.
            is_choice = (
                sym and sym.known and (role.kind != "constant" or sym.kind == "bool" or sym.value <= 1)
            )
            if sym and not is_choice:
                formulas.sizes[role.name] = sym
            self.anchor(role, value, is_given=True)
        formulas.grid = self._grid(grid)
        while formulas.grid[1:] and formulas.grid[-1] == ONE:
            formulas.grid.pop()
        return formulas

    def _grid(self, grid: Traced) -> list[Sym]:
        """One that is made from a shape has as many axes as can be followed."""
        whole = spread(grid) if isinstance(grid, tuple) or self.tracer.is_made(grid) else (grid,)
        for given in filter(None, (self.tracer.fitted(whole, length) for length in (3, 2, 1))):
            sizes = [
                self._formula(size, [each.grid[axis] for each in self.launches])
                for axis, size in enumerate([*given, ONE, ONE][:3])
            ]
            if all(sizes):
                return [size for size in sizes if size]
        return []


def _extent(array: str, axis: int) -> Sym:
    return Sym("extent_of", "int", (known(axis),), array)
