"""Prints `launch`: a pure function that checks the port's domain, and chooses and binds an entry."""

from collections.abc import Collection, Sequence

from workbench.base.errors import Unsupported
from workbench.model.programs import DEFAULT_OPT_LEVEL
from workbench.translate.entries import Decision, EntryChoice, Role, RustEntry, entries_of, used_when
from workbench.translate.forms import PortForm
from workbench.translate.opcodes import Opcode
from workbench.translate.rust import names
from workbench.translate.rust.generics import is_plain
from workbench.translate.rust.host_spelling import RESERVED
from workbench.translate.rust.launch_arrays import ArraySpeller, needed_when, sizes_of
from workbench.translate.rust.launch_checks import Arm, Statement, check_of, enforced_later, in_order
from workbench.translate.rust.launch_docs import launch_docs, view_comments, wrapped
from workbench.translate.rust.launch_messages import listed
from workbench.translate.rust.launch_values import name_values
from workbench.translate.rust.module import EntrySignature, RustModule
from workbench.translate.rust.safety_docs import list_checks, safety_docs
from workbench.translate.rust.tile_needs import TileNeeds
from workbench.translate.simplifying import Demands
from workbench.translate.spans import steps_of
from workbench.translate.symbols import TRUE, Sym, choose, dtype_of, known, negate
from workbench.translate.tree_walks import ops_under

_ASSUMED_SAFE = (
    "// SAFETY: the checks and the `# Safety` section above rule out races and accesses outside the arrays.",
    "Ok(unsafe { launch.assume_safe() })",
)
# clippy's limit.
_MOST_PARAMETERS = 7


class LauncherPrinter:
    def __init__(self, roles: Sequence[Role], port: PortForm, module: RustModule) -> None:
        self.roles, self.port, self.module = roles, port, module
        self.entries = entries_of(port.decision)
        self.names: dict[str, str] = {}
        for role in roles:
            self.names[role.name] = names.unique(
                names.variable(role.name, RESERVED), list(self.names.values())
            )
        self.element_types = self._element_types()
        self.host = self.speller()
        self.host.modes = {
            test: name for entry in self.entries for test, name in entry.findings.modes.items()
        }

    def speller(self) -> ArraySpeller:
        roles = {role.name: role for role in self.roles}
        return ArraySpeller(roles, self.names, port=self.port, element_types=self.element_types)

    def _element_types(self) -> dict[str, str]:
        shared = {role.name: self._shared_type(role.name) for role in self.roles if not role.rust}
        capitals = names.Capitals(
            dict.fromkeys(sym for sym in shared.values() if not sym.known),
            {},
            names.commonest(shared.values()),
        )
        return {name: sym.value if sym.known else capitals.generic(sym) for name, sym in shared.items()}

    def _shared_type(self, array: str) -> Sym:
        """An array has a fixed or a shared type in the signature if every entry that uses it agrees."""
        own = [entry.variant.dtypes.get(array) for entry in self.entries]
        if not self._is_typed_by_use(array) or not any(own):
            return dtype_of(array)
        only, *others = set(filter(None, own))
        if not others and (only.known or self._is_typed_by_use(only.name)):
            return only
        alike = (
            role.name
            for role in self.roles
            if self._is_typed_by_use(role.name)
            if [entry.variant.dtypes.get(role.name) for entry in self.entries] == own
        )
        return dtype_of(next(alike))

    def _is_typed_by_use(self, array: str) -> bool:
        """A placeholder may have any type, unless `None` replaces it. In place, it has the output's."""
        if output := self.port.in_place.get(array):
            dtypes = (entry.variant.dtypes for entry in self.entries)
            return all(each[array] == each.get(output) for each in dtypes if array in each)
        return array in self.port.optional or self.is_always_used(array)

    def is_always_used(self, array: str) -> bool:
        return all(used_when(entry, array) == TRUE for entry in self.entries)

    def signature(
        self, name: str, roles: Sequence[Role], used: Collection[str], first: str = "", last: str = ""
    ) -> list[str]:
        def parameter(role: Role) -> str:
            type = role.rust or self.host.array_type(role.name)
            return f"{'' if role.name in used else '_'}{self.names[role.name]}: {type}"

        types = dict.fromkeys(
            self.element_types[role.name] for role in roles if role.name in self.element_types
        )
        generics = ["'a", *(f"{each}: DType" for each in types if each[0] == "T")]
        parameters = list(filter(None, [first, *map(parameter, roles), last]))
        keyword = "pub fn" if self.port.is_safe else "pub unsafe fn"
        head = f"{keyword} {name}<{', '.join(generics)}>({', '.join(parameters)})"
        allowed = ["#[allow(clippy::too_many_arguments)]"] * (len(parameters) > _MOST_PARAMETERS)
        return [*allowed, f"{head} -> Result<Launch<'a>, LaunchError> {{"]

    def launch(self) -> list[str]:
        generics = [sym for signature in self.module.signatures for sym in signature.generics]
        layouts = self.module.layouts
        needs = TileNeeds(layouts, self.roles, self.port)
        for entry in self.entries:
            entry.findings.requirements |= needs.checks | entry.findings.requirements
        body = self._decision(self.port.decision, ())
        lists = [role for role in self.roles if role.kind == "list" and role.name in self.host.used]
        empty = [
            f"require(!{self.names[r.name]}.is_empty(), {self.host.quoted(f'{r.name} must not be empty')})?;"
            for r in lists
            if not body.checks_first(self.names[r.name])
        ]
        end = body.end
        if not self.port.is_safe:
            end = [f"let launch = {end[0]}", *end[1:]]
            end = [*end[:-1], f"{end[-1]};", *_ASSUMED_SAFE]
        lines = Arm(body.statements, end).lines
        return [
            *self._in_place(),
            *self.host.constants_in(Statement(tuple(lines)).words),
            *launch_docs(
                layouts, self.roles, self.entries, self.names, generics, self.host.used, needs.in_words()
            ),
            *self._contract(),
            *self.signature("launch", self.roles, self.host.used, first="grid: Grid"),
            *empty,
            *list_checks(self.port, self.names),
            *self.host.preamble(),
            *lines,
            "}",
        ]

    def _in_place(self) -> list[str]:
        pairs = [f'("{self.names[name]}", "{self.names[out]}")' for name, out in self.port.in_place.items()]
        note = "/// Each input that may be left out, and the output that then takes its place."
        declared = f"pub const IN_PLACE: [(&str, &str); {len(pairs)}] = [{', '.join(pairs)}];"
        return [note, declared, ""] if pairs else []

    def _contract(self) -> list[str]:
        lines = [
            f"/// With `None` for `{self.names[name]}`, the kernel updates `{self.names[output]}` in place."
            for name, output in self.port.in_place.items()
        ]
        optional = [name for name in self.names if name in self.port.optional - self.port.in_place.keys()]
        needed = [name for name in optional if all(needed_when(each, name) == TRUE for each in self.entries)]
        if needed:
            lines.append(f"/// {listed([f'`{self.names[name]}`' for name in needed])} must be given.")
        if needed != optional:
            lines.append("/// An array may be `None` where the constants leave it unused.")
        lines += self.host.how_to_leave_out([*self.port.in_place, *(set(optional) - set(needed))])
        lines += wrapped(" ".join(self.host.named_modes()))
        if unused := [f"`_{self.names[r.name]}`" for r in self.roles if r.name not in self.host.used]:
            lines += wrapped(f"{listed(unused)} {'are' if unused[1:] else 'is'} unused.")
        safety = [] if self.port.is_safe else ["///", *safety_docs(self.port, self.names)]
        return [*(["///", *lines] if lines else []), *safety]

    def _decision(self, decision: Decision, path: tuple[Sym, ...]) -> Arm:
        if isinstance(decision, Unsupported):
            where = f"line {decision.place.line}: " if decision.place else ""
            error = f"Err(LaunchError::Unsupported({names.string(where + decision.cause)}.into()))"
            return Arm([], [error if self.port.is_safe else f"return {error};"])
        if isinstance(decision, RustEntry):
            return self._entry(decision, self.module.signatures[self.entries.index(decision)], path)
        test = decision.condition
        yes, no = (
            self._decision(decision.yes, (*path, test)),
            self._decision(decision.no, (*path, negate(test))),
        )
        return Arm.either(self.host.spell(test).text, yes, no, is_chain=isinstance(decision.no, EntryChoice))

    def _entry(self, entry: RustEntry, signature: EntrySignature, path: tuple[Sym, ...]) -> Arm:
        host, owned = self.host, entry.ownership
        generics = {sym: self._generic_value(sym, is_read) for sym, is_read in signature.generics.items()}
        values = list(generics.values())
        if owned:
            values += [size for output in owned.outputs.values() for size in sizes_of(output)]
            values += [*(owned.grid or ()), *owned.measures.values()]
        facts = [*path, *enforced_later(entry, self.port)]
        demands = Demands(dict(entry.findings.requirements), {sym: sym for sym in values}, facts)
        demands.simplify()
        uses = {r.name: needed_when(entry, r.name) for r in self.roles if r.name in entry.findings.uses}
        suggested = {
            used: f"uses_{name}" for name, used in reversed(uses.items()) if used.op in ("and", "or")
        }
        suggested |= {sym: self.module.capitals.generic(sym).removesuffix("_BITS") for sym in generics}
        suggested |= {sym: name for sym, name in entry.findings.names.items() if not name.endswith("_piece")}
        for name, output in owned.outputs.items() if owned else ():
            suggested = {length: f"{name}_run" for _, length in output.splits} | suggested
        # An array's condition is asked by its check, and again when it is passed.
        needed = [*map(demands.values.__getitem__, values), *uses.values(), *set(uses.values())]
        host.simpler = demands.values
        host.to_name = name_values(
            host,
            demands.conditions,
            needed,
            {demands.same_as(sym): name for sym, name in suggested.items() if not sym.name},
            {name: min(entry.variant.given_ranks(name)) for name, used in uses.items() if used == TRUE},
            [demands.values[value] for sym, value in generics.items() if not is_plain(sym, suggested[sym])],
        )
        statements = self._array_checks(entry, uses)
        for condition, reason in in_order(demands.conditions):
            statements += self._after_lets(check_of(host, condition, reason))
        if owned and owned.grid:
            note = "// The same blocks in the same order, with an axis for each part of the block's index."
            sizes = ", ".join(str(host.narrowed(size)) for size in owned.grid)
            statements += self._after_lets(
                Statement((note, f"let grid = regrid({sizes})?;"), is_movable=False)
            )
        binding = self._binding(entry, signature.name, generics, demands)
        statements += self._after_lets()
        host.to_name, host.bound, host.simpler = {}, {}, {}
        return Arm(statements, binding)

    def _after_lets(self, *statements: Statement) -> list[Statement]:
        lets = (Statement((line,), (name,)) for name, line in self.host.take_lets().items())
        return [*lets, *statements]

    def _generic_value(self, sym: Sym, is_read: Sym) -> Sym:
        """It must not refuse a launch whose arm has no use for it."""
        if sym.kind == "dtype" or not any(map(self.host.spans.can_overflow, steps_of(sym))):
            return sym
        return choose(is_read, sym, known({"bool": False, "float": 0.0}.get(sym.kind, 0)))

    def _array_checks(self, entry: RustEntry, uses: dict[str, Sym]) -> list[Statement]:
        groups: dict[Sym, list[Role]] = {TRUE: []}
        for role in (role for role in self.roles if role.name in uses):
            groups.setdefault(uses[role.name], []).append(role)
        statements = []
        for role in groups.pop(TRUE):
            statements += self._after_lets(
                Statement((self._array_check(entry, role),), (self.names[role.name],))
            )
        for used, roles in groups.items():
            lines = (
                f"if {self.host.spell(used)} {{",
                *(self._array_check(entry, role) for role in roles),
                "}",
            )
            statements += self._after_lets(Statement(lines, tuple(self.names[role.name] for role in roles)))
        return statements

    def _array_check(self, entry: RustEntry, role: Role) -> str:
        self.host.used.add(role.name)
        dtype = entry.variant.dtype(role.name)
        shares_type = (
            dtype.op == "dtype_of" and self.element_types[dtype.name] == self.element_types[role.name]
        )
        allowed = "COMMON_FLOATS" if shares_type else f"&[{self.host.spell(dtype)}]"
        if shares_type and dtype in entry.variant.served:
            allowed = f"&[{', '.join(map(names.string, entry.variant.types_for(dtype)))}]"
        function, array = f"require_{role.kind}", self.names[role.name]
        if role.name in self.port.optional:
            function, array = "require_given", self.host.shared(role.name)
        rank = self.host.rank(entry, role.name)
        return f"{function}({self.host.quoted(role.name)}, {array}, {rank}, {allowed})?;"

    def _binding(self, entry: RustEntry, name: str, generics: dict[Sym, Sym], demands: Demands) -> list[str]:
        lines = [f'Launch::new(kernel::__module_ast_self, "{name}", grid)']
        for sym, given in generics.items():
            if sym.op == "dtype_of" and sym.name not in self.port.optional | self.port.in_place.keys():
                lines.append(f".dtype({self.host.array(sym.name)})")
            elif sym.op == "dtype_of" and sym.name not in self.port.in_place:
                lines.append(f".dtype_of::<{self.element_types[sym.name]}>()")
            elif sym.kind == "dtype":
                lines.append(f".dtype_named({self.host.narrowed(given)})")
            elif sym.kind == "float":
                lines.append(f".constant(float_bits({self.host.narrowed(given)}))")
            else:
                lines.append(f".constant({self.host.narrowed(given)})")
        notes = view_comments(self.module.layouts, entry, self.names) | self.host.explanations(entry)
        for var in entry.function.params:
            if measure := entry.ownership and entry.ownership.measures.get(var):
                lines.append(f".scalar({self.host.spell(demands.values[measure])})")
            else:
                lines += notes.get(entry.origins[var], [])
                lines.append(self.host.argument(entry, entry.origins[var]))
        self.host.borrowed.clear()
        operations = {op.code for op in ops_under(entry.function.body)}
        if operations & {Opcode.LOAD, Opcode.STORE} and Opcode.STRIDE not in operations:
            lines.append(".align_unit_axes()")
        if levels := dict(self.module.opt_levels):
            otherwise = levels.pop("default", DEFAULT_OPT_LEVEL)
            arms = "".join(
                f"if runs_on({names.string(arch)}) {{ {level} }} else " for arch, level in levels.items()
            )
            lines.append(f".opt_level({arms}{{ {otherwise} }})" if arms else f".opt_level({otherwise})")
        return [*lines, ".finish()"] if self.port.is_safe else lines
