"""Prints `launch_auto`, which works out the grid and the sizes as the host code does, and calls `launch`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.translate.conditions import follows
from workbench.translate.contract.duties import Duty, Extent
from workbench.translate.entries import Decision, RustEntry, entries_of
from workbench.translate.forms import PortForm
from workbench.translate.host.expressions import SM_COUNT
from workbench.translate.host.formulas import Formulas
from workbench.translate.ownership.ranges import blocks
from workbench.translate.rust import names
from workbench.translate.rust.auto_shapes import Equalities, documented_sizes, extents_of
from workbench.translate.rust.auto_tiling import Tiling
from workbench.translate.rust.host_spelling import RESERVED, let
from workbench.translate.rust.launch_arrays import needed_when
from workbench.translate.rust.launch_checks import enforced_later, requirement
from workbench.translate.rust.launch_docs import wrapped
from workbench.translate.rust.launch_messages import listed, message, shape_message
from workbench.translate.rust.launch_values import name_values
from workbench.translate.rust.launcher import LauncherPrinter
from workbench.translate.rust.safety_docs import auto_safety_docs
from workbench.translate.simplifying import Demands, computed_by
from workbench.translate.spans import Spans, is_on_integers, rounded_up, steps_of
from workbench.translate.symbols import (
    SM_COUNT_ARGUMENT,
    TRUE,
    ZERO,
    Sym,
    any_of,
    apply,
    dtype_of,
    extent_of,
    holds,
    known,
    negate,
)

_ZEROS = {"int": "0", "float": "0.0", "bool": "false"}


def launch_auto(
    launcher: LauncherPrinter, formulas: Formulas, found: Formulas, plain: Callable[[], Decision]
) -> list[str]:
    """`found` are the host code's own formulas, which know its names and its other kernels.

    `plain` translates the kernel without any pass.
    """
    formulas, needs = _with_tiling(launcher, formulas, plain)
    printer, is_safe = _BodyPrinter(launcher, formulas, found.elsewhere, needs), launcher.port.is_safe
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
        *_docs(
            [name for key, name in launcher.names.items() if key in formulas.sizes],
            [launcher.names[role.name] for role in given if role.rust and role.number != "float"],
        ),
        *([] if is_safe else ["///", *auto_safety_docs(printer.port_left(), launcher.names, derived)]),
        *launcher.signature("launch_auto", given, launcher.names, last=sm_count),
        *body,
        *([call] if is_safe else unsafe_call),
        "}",
    ]


def _docs(derived: Sequence[str], chosen: Sequence[str]) -> list[str]:
    shown = listed(["the grid", *(f"`{name}`" for name in derived)])
    text = f"Calls [`launch`] with {shown} worked out, following the Python host code. "
    if chosen:
        text += f"The caller still chooses {listed([f'`{name}`' for name in chosen])}. "
    return wrapped(f"{text}The needs of [`launch`] still apply.")


def _with_tiling(
    launcher: LauncherPrinter, formulas: Formulas, plain: Callable[[], Decision]
) -> tuple[Formulas, dict[Sym, str]]:
    """Adds the flags that follow from the caller's sizes, and gives the conditions on those sizes."""
    launches = launcher.module.layouts.launches
    used = [r for r in launcher.roles if r.name in launcher.host.used or _mentions(formulas, r.sym)]
    free = {role.name: role for role in used if role.name not in formulas.sizes}
    integers = [role for role in used if role.rust == "i32"]
    # Whoever makes an array chooses the size that is read from it.
    chosen = {r.sym for r in integers if r.name in free or formulas.sizes[r.name].op == "extent_of"}
    if not chosen:
        return formulas, {}
    try:
        tiling = Tiling(entries_of(plain()), launcher.roles)
    except RecursionError:
        return formulas, {}
    flags = {
        name: flag
        for name, flag in tiling.flags(launcher.module.layouts.sites, chosen).items()
        if name in free and free[name].rust == "bool" and not _mentions(formulas, free[name].sym)
        if all(holds(apply("eq", free[name].sym, flag), launch) for launch in launches)
    }
    needs = {apply("ge", *pair): "" for pair in tiling.coverings(chosen, formulas.grid)}
    for need, when in tiling.multiples({role.sym for role in integers if role.name in free}).items():
        needs[any_of([negate(when), need])] = "" if when == TRUE else f"{message(need)} if {when}"
    met = {need: why for need, why in needs.items() if all(holds(need, launch) for launch in launches)}
    return replace(formulas, sizes=formulas.sizes | flags), met


def _mentions(formulas: Formulas, number: Sym) -> bool:
    return any(
        number in each.walk() for each in (*formulas.sizes.values(), *formulas.grid, *formulas.requires)
    )


def _sent_elsewhere(condition: Sym, kernels: Sequence[str]) -> str:
    others = listed([names.snake(name) for name in kernels], "or") if kernels else ""
    return others and f"{message(condition)}; the Python sends other calls to {others}"


def _tile_sizes(formulas: Sequence[Sym]) -> list[Sym]:
    """The `size` of each `(n + size - 1) // size` that is always worked out, which must be positive."""
    steps = (step for sym in formulas for step in steps_of(sym, only_certain=True))
    sizes = (step.args[1] for step in steps if step.op == "floordiv" and rounded_up(*step.args))
    return [size for size in dict.fromkeys(sizes) if not size.known]


class _BodyPrinter:
    def __init__(
        self,
        launcher: LauncherPrinter,
        formulas: Formulas,
        elsewhere: Mapping[Sym, list[str]],
        needs: Mapping[Sym, str],
    ) -> None:
        self._launcher, self._needs = launcher, needs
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
        values = [*self._sizes.values(), *grid]
        documented, words = self._documented(values)
        self._require_more(documented)
        conditions = list(self._reasons)
        shapes = self._take_shapes(conditions)
        conditions = [each for each in conditions if not self._is_left_to_launch(each)]
        optional = dict(self._optional_shapes(documented))
        twins = self._twins(shapes, optional, conditions)
        shapes |= optional
        values += [size for name, sizes in shapes.items() if not twins[name] for size in sizes]
        suggested = words | {self._with_sizes(demands.same_as(sym)): name for sym, name in host_names.items()}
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

    def port_left(self) -> PortForm:
        """Without the duties that the body's checks of shapes see to."""
        equal, contract = self._equalities(list(self._reasons)), self._port.contract
        assert contract is not None

        def is_checked(duty: Duty) -> bool:
            if not isinstance(duty, Extent) or duty.axis is None:
                return False
            return equal.holds(extent_of(duty.array, duty.axis), duty.least.sym)

        duties = {duty: when for duty, when in contract.duties.items() if not is_checked(duty)}
        return replace(self._port, contract=replace(contract, duties=duties))

    def _is_measurable(self, array: str) -> bool:
        return array in self._ranks or self._port.in_place.get(array) in self._ranks

    def _documented(self, values: Sequence[Sym]) -> tuple[dict[Sym, Sym], dict[Sym, str]]:
        layouts, used = self._launcher.module.layouts, self._launcher.host.used | self._sizes.keys()
        numbers = [
            role.sym
            for role in self.host.roles.values()
            if role.rust == "i32" and (role.name in used or _mentions(self._formulas, role.sym))
        ]
        read = [part for sym in values for part in sym.walk() if self._is_measurable(part.name)]
        others = [each for name, rank in self._ranks.items() for each in extents_of(name, rank)]
        tied = {each.args[0] for each in self._reasons if each.op == "eq"}
        return documented_sizes(layouts, numbers, sorted([*read, *others], key=tied.__contains__))

    def _equalities(self, conditions: Sequence[Sym]) -> Equalities:
        ties = (each.args for each in conditions if each.op == "eq" and is_on_integers(each))
        return Equalities([*((formula, size) for size, formula in self._defined.items()), *ties])

    def _require_more(self, documented: Mapping[Sym, Sym]) -> None:
        """The documented shapes and the needs of the tiles, unless the other conditions say as much."""
        equal = self._equalities(list(self._reasons))
        tied = {each.args[0] for each in self._reasons if each.op == "eq"}
        for axis in (each for name, rank in self._ranks.items() for each in extents_of(name, rank)):
            if axis in documented and axis not in tied and not equal.holds(axis, documented[axis]):
                if self._may_be_longer(axis, documented[axis], equal):
                    self._reasons[apply("ge", axis, documented[axis])] = ""
                    continue
                equal.join(axis, documented[axis])
                self._reasons[apply("eq", axis, documented[axis])] = ""
        for need, why in self._needs.items():
            if need.op == "ge":
                length, axis = need.args
                if equal.holds(length, axis) or axis.name not in self._ranks:
                    continue
                need = apply("ge", length, equal.root(axis))
            if follows(need, (*self._reasons, *self._facts)) is not True:
                self._reasons[need] = why

    def _may_be_longer(self, axis: Sym, size: Sym, equal: Equalities) -> bool:
        """A table is often longer than what one call reads of it. An operand of the same rank is no table."""
        rank, is_first = self._ranks[axis.name], axis.args[0] == ZERO
        peers = (extent_of(name, 0) for name, each in self._ranks.items() if each == rank)
        if self._ranks.get(size.name) == rank and axis not in self._launcher.module.layouts.named:
            return False
        is_input = axis.name not in self._port.written
        return rank > 1 and is_first and is_input and not any(equal.holds(each, size) for each in peers)

    def _optional_shapes(self, documented: Mapping[Sym, Sym]) -> Iterator[tuple[str, list[Sym]]]:
        """Of the arrays that may be left out or unused."""
        for name, rank in self._launcher.module.layouts.ranks.items():
            sizes = [documented[each] for each in extents_of(name, rank) if each in documented]
            is_whole = 0 < len(sizes) == rank and all(part.name != name for s in sizes for part in s.walk())
            if name not in self._ranks and is_whole and len(self._uses(name)) == 1:
                yield name, sizes

    def _uses(self, array: str) -> set[Sym]:
        """When each entry needs it. An input that is left out for its output needs no test of its own."""
        needed = (needed_when(entry, array) for entry in self._launcher.entries)
        return {TRUE if negate(each).op == "in_place" else each for each in needed}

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
        """Takes out the conditions that together say all of an array's shape."""
        shapes = {}
        for name, rank in self._ranks.items():
            extents = extents_of(name, rank)
            equalities = (each for each in conditions if each.op == "eq" and is_on_integers(each))
            ties = {each.args[0]: each for each in equalities if each.args[0] in extents}
            sizes = {formula: size for size, formula in self._defined.items() if formula in extents}
            sizes |= {extent: tie.args[1] for extent, tie in ties.items()}
            if len(ties) >= min(max(rank, 1), 2) and len(sizes) == rank:
                shapes[name] = [sizes[extent] for extent in extents]
                conditions[:] = [each for each in conditions if each not in ties.values()]
        return shapes

    def _twins(
        self, shapes: Mapping[str, list[Sym]], optional: Mapping[str, list[Sym]], conditions: Sequence[Sym]
    ) -> dict[str, str | None]:
        """For each array, another that the checks before its own have shown to have that shape."""
        equal, twins = self._equalities(conditions), dict[str, str | None]()
        for name, sizes in {**shapes, **optional}.items():
            others = (other for other, rank in self._ranks.items() if other != name and rank == len(sizes))
            alike = (each for each in others if all(map(equal.holds, sizes, extents_of(each, len(sizes)))))
            twins[name] = next(alike, None)
            for axis, size in zip(extents_of(name, len(sizes)), sizes, strict=True) if name in shapes else ():
                equal.join(axis, size)
        return twins

    def _shape_check(self, array: str, sizes: Sequence[Sym], twin: str | None) -> str:
        if twin:
            shape, reason = f"{self.host.array(twin)}.shape()", f"{array} must have the shape of {twin}"
        else:
            shape = f"[{', '.join(str(self.host.narrowed(size)) for size in sizes)}]"
            reason = shape_message(array, sizes, self.host.bound)
        test = f"{self.host.array(array)}.shape() == {shape}"
        if array in self._port.optional:
            test = f"{self.host.shared(array)}.is_none_or(|{self.host.array(array)}| {test})"
        if array not in self._ranks and (used := self._uses(array).pop()) != TRUE:
            test = f"{self.host.spell(negate(used))} || {test}"
        return f"require({test}, {self.host.quoted(reason)})?;"

    def _sizes_and_conditions(self, conditions: Sequence[Sym]) -> list[str]:
        """Each condition comes as early as it can, since it may guard a step."""
        host, lines, waiting = self.host, list[str](), list(conditions)
        for at, name in enumerate([*self._sizes, ""]):
            later = list(self._sizes)[at:]
            for each in list(waiting):
                if not any(part.op == "param" and part.name in later for part in each.walk()):
                    lines += self._after_lets(requirement(host, each, self._refusal(each)))
                    waiting.remove(each)
            if name:
                role, sym = host.roles[name], self._sizes[name]
                lines += self._after_lets(let(host.names[name], host.typed(sym, role)))
                if role.sym in self._defined:
                    host.bound.setdefault(sym, host.names[name])
        return lines

    def _refusal(self, condition: Sym) -> str:
        """A size that is read from an array goes by that array, since the caller does not pass it."""
        measures = {name: sym for name, sym in self._sizes.items() if sym.op in ("extent_of", "size_of")}
        shown = {part.name: str(measures[part.name]) for part in condition.walk() if part.name in measures}
        sides = tuple(measures.get(side.name, side) for side in condition.args)
        text = message(replace(condition, args=sides), self._reasons[condition])
        return re.sub(r"(?<![.\w])\w+", lambda word: shown.get(word[0], word[0]), text)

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
