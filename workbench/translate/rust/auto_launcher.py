"""Prints `launch_auto`, which works out the grid and the sizes as the host code does, and calls `launch`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.translate.conditions import follows
from workbench.translate.entries import RustEntry
from workbench.translate.host.expressions import SM_COUNT
from workbench.translate.host.formulas import Formulas
from workbench.translate.ownership.ranges import blocks
from workbench.translate.rust import names
from workbench.translate.rust.host_spelling import RESERVED, let
from workbench.translate.rust.launch_checks import enforced_later, requirement
from workbench.translate.rust.launch_messages import listed, message, shape_message
from workbench.translate.rust.launch_values import name_values
from workbench.translate.rust.launcher import LauncherPrinter
from workbench.translate.rust.safety_docs import auto_safety_docs
from workbench.translate.simplifying import Demands, computed_by
from workbench.translate.spans import Spans, is_on_integers, rounded_up, steps_of
from workbench.translate.symbols import SM_COUNT_ARGUMENT, ZERO, Sym, apply, dtype_of, known

_NARROWER = (
    "/// It checks what that code asserts or takes for granted, and the shapes of the arrays that it makes.",
    "/// For other arguments, call [`launch`].",
)
_ZEROS = {"int": "0", "float": "0.0", "bool": "false"}


def launch_auto(launcher: LauncherPrinter, formulas: Formulas, found: Formulas) -> list[str]:
    """`found` are the host code's own formulas, which know its names and its other kernels."""
    printer, is_safe = _BodyPrinter(launcher, formulas, found.elsewhere), launcher.port.is_safe
    body = printer.body(found.names)
    free = [role for role in launcher.roles if role.name not in formulas.sizes]
    used = launcher.host.used | printer.host.used
    ignored = [role for role in free if role.rust and role.name not in used]
    given = [role for role in free if role not in ignored]
    if ignored:
        body += [f"// The kernel does not use {'these' if ignored[1:] else 'this'}."]
        body += [f"let {launcher.names[role.name]} = {_ZEROS[role.number]};" for role in ignored]
    sm_count = "sm_count: i32" if SM_COUNT_ARGUMENT in printer.host.used else ""
    call = f"launch(grid, {', '.join(launcher.names.values())})"
    derived = {role.sym: formulas.sizes[role.name] for role in launcher.roles if role not in free}
    derived |= {blocks(axis).sym: size for axis, size in enumerate([*formulas.grid, known(1), known(1)][:3])}
    unsafe_call = ["// SAFETY: the caller upholds the same contract.", f"unsafe {{ {call} }}"]
    return [
        "/// [`launch`] with the grid and the sizes worked out as the Python host code does.",
        *_NARROWER * bool(formulas.requires),
        *([] if is_safe else ["///", *auto_safety_docs(launcher.port, launcher.names, derived)]),
        *launcher.signature("launch_auto", given, launcher.names, last=sm_count),
        *body,
        *([call] if is_safe else unsafe_call),
        "}",
    ]


def _sent_elsewhere(condition: Sym, kernels: Sequence[str]) -> str:
    others = listed([names.snake(name) for name in kernels], "or") if kernels else ""
    return others and f"{message(condition)}; the Python sends other calls to {others}"


def _tile_sizes(formulas: Sequence[Sym]) -> list[Sym]:
    """The `size` of each `(n + size - 1) // size` that is always worked out, which must be positive."""
    steps = (step for sym in formulas for step in steps_of(sym, only_certain=True))
    sizes = (step.args[1] for step in steps if step.op == "floordiv" and rounded_up(*step.args))
    return [size for size in dict.fromkeys(sizes) if not size.known]


def _extent(array: str, axis: int) -> Sym:
    return Sym("extent_of", "int", (known(axis),), array)


class _BodyPrinter:
    def __init__(
        self, launcher: LauncherPrinter, formulas: Formulas, elsewhere: Mapping[Sym, list[str]]
    ) -> None:
        self.host, self._port, self._formulas = launcher.speller(), launcher.port, formulas
        roles, entries = self.host.roles, launcher.entries
        # The arrays of which `launch` takes only one rank.
        self._ranks = {
            name: min(ranks)
            for name, role in roles.items()
            if role.kind == "array" and name not in self._port.optional and launcher.is_always_used(name)
            if len(ranks := {rank for entry in entries for rank in entry.variant.given_ranks(name)}) == 1
        }
        first, *others = map(self._required_by, entries)
        self._facts = tuple(fact for fact in first if all(fact in each for each in others))
        # A float parameter's sums and products are formed from floats.
        sizes = {
            name: apply("float", sym) if roles[name].number == "float" else sym
            for name, sym in formulas.sizes.items()
        }
        values = {sym: sym for sym in (*sizes.values(), *formulas.grid)}
        conditions = {each: _sent_elsewhere(each, elsewhere.get(each, [])) for each in formulas.requires}
        # `grid_of` refuses a grid without blocks.
        facts = [*self._facts, *(apply("gt", size, ZERO) for size in (*formulas.grid, SM_COUNT))]
        spans = Spans(facts, self._definitions(sizes))
        for size in _tile_sizes([*values, *conditions]):
            if spans.of(size)[0] <= 0:
                conditions = {apply("gt", size, ZERO): ""} | conditions
        self._demands = Demands(conditions, values, facts, spans.definitions, is_host_code=True)
        self._demands.simplify()
        self._sizes: dict[str, Sym] = {}
        self._defined: dict[Sym, Sym] = {}
        for name, sym in sizes.items():
            self._sizes[name] = self._with_sizes(self._demands.values[sym])
            self._defined = self._definitions(self._sizes)
        self._reasons = {self._with_sizes(each): why for each, why in self._demands.conditions.items()}
        self.host.spans = Spans((), self._defined)

    def _definitions(self, sizes: Mapping[str, Sym]) -> dict[Sym, Sym]:
        """The formulas of the parameters that are plain integers."""
        rows = ((self.host.roles[name], sym) for name, sym in sizes.items())
        return {role.sym: sym for role, sym in rows if role.rust == "i32" and sym.kind == "int"}

    def _required_by(self, entry: RustEntry) -> list[Sym]:
        dtypes = entry.variant.dtypes.items()
        fixed = [
            apply("eq", dtype_of(name), sym) for name, sym in dtypes if sym.known and name in self._ranks
        ]
        return [*entry.findings.requirements, *enforced_later(entry, self._port), *fixed]

    def body(self, host_names: Mapping[Sym, str]) -> list[str]:
        host, demands = self.host, self._demands
        grid = [self._with_sizes(demands.values[size]) for size in self._formulas.grid]
        conditions = list(self._reasons)
        shapes = self._take_shapes(conditions)
        conditions = [each for each in conditions if not self._is_left_to_launch(each)]
        values = [*self._sizes.values(), *grid]
        twins: dict[str, str | None] = {}
        for name, sizes in shapes.items():
            checked = (other for other in twins if shapes[other] == sizes)
            twins[name] = self._twin(name, sizes, conditions) or next(checked, None)
        values += [size for name, sizes in shapes.items() if not twins[name] for size in sizes]
        suggested = {self._with_sizes(demands.same_as(sym)): name for sym, name in host_names.items()}
        taken = {*host.names.values(), *RESERVED}
        suggested = {
            sym: f"{sym.name}_{name}" if names.snake(name) in taken else name
            for sym, name in suggested.items()
            if names.snake(name) not in taken or sym.op == "extent_of"
        }
        chosen = name_values(host, conditions, values, suggested, self._ranks)
        host.to_name = {sym: name for sym, name in chosen.items() if sym not in self._sizes.values()}
        lines = self._sizes_and_conditions(conditions)
        for name, sizes in shapes.items():
            lines += self._after_lets(self._shape_check(name, sizes, twins[name]))
        counts = [*(str(host.narrowed(size)) for size in grid), "1", "1"][:3]
        lines += self._after_lets(f"let grid = grid_of({', '.join(counts)})?;")
        return [*self._rank_checks([*conditions, *values]), *host.preamble(), *lines]

    def _after_lets(self, line: str) -> list[str]:
        return [*self.host.take_lets().values(), line]

    def _with_sizes(self, sym: Sym) -> Sym:
        """A divisor that is the value of one tile size gets that name."""
        args = [arg if sym.name else self._with_sizes(arg) for arg in sym.args]
        if sym.op in ("cdiv", "mod") and args[1].known and args[1].kind == "int":
            sizes = [size for size, formula in self._defined.items() if formula == args[1]]
            args[1] = sizes[0] if len(sizes) == 1 else args[1]
        return replace(sym, args=tuple(args))

    def _is_left_to_launch(self, condition: Sym) -> bool:
        risks = {step for step in steps_of(condition) if self.host.spans.can_overflow(step)}
        return risks <= computed_by(self._facts) and follows(condition, self._facts) is True

    def _take_shapes(self, conditions: list[Sym]) -> dict[str, list[Sym]]:
        """Takes out the conditions that together say all of an array's shape, or all but one axis."""
        shapes = {}
        for name, rank in self._ranks.items():
            extents = [_extent(name, axis) for axis in range(rank)]
            equalities = (each for each in conditions if each.op == "eq" and is_on_integers(each))
            ties = {each.args[0]: each for each in equalities if each.args[0] in extents}
            sizes = {formula: size for size, formula in self._defined.items() if formula in extents}
            sizes |= {extent: tie.args[1] for extent, tie in ties.items()}
            if len(ties) >= min(max(rank, 1), 2) and len(sizes) >= rank - 1:
                shapes[name] = [sizes.get(extent, extent) for extent in extents]
                conditions[:] = [each for each in conditions if each not in ties.values()]
        return shapes

    def _twin(self, array: str, sizes: Sequence[Sym], conditions: Sequence[Sym]) -> str | None:
        """The other array that has just these extents, where the conditions hold."""

        def is_same(size: Sym, extent: Sym) -> bool:
            return self._defined.get(size, size) == extent or apply("eq", extent, size) in conditions

        others = (name for name, rank in self._ranks.items() if name != array and rank == len(sizes))
        alike = (
            name for name in others if all(is_same(size, _extent(name, at)) for at, size in enumerate(sizes))
        )
        return next(alike, None)

    def _shape_check(self, array: str, sizes: Sequence[Sym], twin: str | None) -> str:
        if twin:
            shape, reason = f"{self.host.array(twin)}.shape()", f"{array} must have the shape of {twin}"
        else:
            shape = f"[{', '.join(str(self.host.narrowed(size)) for size in sizes)}]"
            reason = shape_message(array, sizes, self.host.bound)
        return f"require({self.host.array(array)}.shape() == {shape}, {self.host.quoted(reason)})?;"

    def _sizes_and_conditions(self, conditions: Sequence[Sym]) -> list[str]:
        """Each condition comes as early as it can, since it may guard a step."""
        host, lines, waiting = self.host, list[str](), list(conditions)
        for at, name in enumerate([*self._sizes, ""]):
            later = list(self._sizes)[at:]
            for each in list(waiting):
                if not any(part.op == "param" and part.name in later for part in each.walk()):
                    lines += self._after_lets(requirement(host, each, self._reasons[each]))
                    waiting.remove(each)
            if name:
                role, sym = host.roles[name], self._sizes[name]
                lines += self._after_lets(let(host.names[name], host.typed(sym, role)))
                if role.sym in self._defined:
                    host.bound.setdefault(sym, host.names[name])
        return lines

    def _rank_checks(self, used: Sequence[Sym]) -> list[str]:
        """For the arrays that are indexed, and those that must be given."""
        needed: dict[str, int] = {}
        for part in (part for sym in used for part in sym.walk() if part.op in ("extent_of", "stride_of")):
            needed[part.name] = max(needed.get(part.name, 0), part.args[0].value + 1)
        return [
            line
            for name in self.host.names
            if name in needed
            for line in self._rank_check(name, needed[name])
        ]

    def _rank_check(self, name: str, least: int) -> list[str]:
        array = self.host.names[name]
        if name in self._port.optional:
            given = f"require({array}.is_some(), {self.host.quoted(f'{name} must be given')})?;"
            return [] if name in self._port.in_place else [given]
        if self._ranks.get(name, 0) >= least:
            return [f"require_rank({self.host.quoted(name)}, {array}, {self._ranks[name]})?;"]
        test = f"{array}.shape().len() >= {least}" if least > 1 else f"!{array}.shape().is_empty()"
        return [f"require({test}, {self.host.quoted(f'{name} must have rank {least} or more')})?;"]
