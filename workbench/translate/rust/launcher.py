"""Prints the launchers: pure functions that check the port's domain and choose and bind an entry."""

from collections.abc import Sequence

from workbench.base.errors import Unsupported
from workbench.model.programs import DEFAULT_OPT_LEVEL
from workbench.translate.entries import Decision, EntryChoice, Role, RustEntry, entries_of, used_when
from workbench.translate.host.formulas import Formulas
from workbench.translate.opcodes import Opcode
from workbench.translate.rust import names
from workbench.translate.rust.host_spelling import HOST_FUNCTIONS, HostSpeller
from workbench.translate.rust.module import EntrySignature, RustModule
from workbench.translate.symbols import SM_COUNT_ARGUMENT, TRUE, Sym, choose, dtype_of, known
from workbench.translate.tree_walks import functions_under, ops_in

_SAFETY = """\
/// # Safety
/// As with the Python kernel: no two blocks may write one element, nor read what another writes (atomics
/// apart), and every access without a bounds check must stay inside its array. Nothing else may use the
/// written arrays until the launch has ended."""
_RESERVED = (
    *HOST_FUNCTIONS,
    "grid",
    "launch",
    "kernel",
    "sm_count",
    "require",
    "require_array",
    "require_list",
    *(
        "require_given",
        "blocks",
        "blocks_of",
        "regrid",
        "shape_of",
        "strides_of",
        "runs_on",
        "launch_untuned",
    ),
)


class LauncherPrinter:
    def __init__(self, roles: Sequence[Role], decision: Decision, module: RustModule) -> None:
        self.roles, self.decision, self.module = roles, decision, module
        self.entries = entries_of(decision)
        self.names: dict[str, str] = {}
        for role in roles:
            self.names[role.name] = names.unique(
                names.variable(role.name, _RESERVED), list(self.names.values())
            )
        self.element_types = self._element_types()
        self.host = self._speller()

    def _speller(self) -> HostSpeller:
        return HostSpeller({role.name: role for role in self.roles}, self.names)

    def _element_types(self) -> dict[str, str]:
        """An array has a fixed or a shared type in the signature only if every entry always uses it so."""
        shared: dict[str, Sym] = {}
        for role in self.roles:
            if role.kind in ("array", "list"):
                kinds = {
                    e.variant.dtypes.get(role.name) if self._is_always_used(e, role.name) else None
                    for e in self.entries
                }
                only = kinds.pop() if len(kinds) == 1 else None
                is_sure = only and (
                    only.known or all(self._is_always_used(e, only.name) for e in self.entries)
                )
                shared[role.name] = only if only and is_sure else dtype_of(role.name)
        generics = list(dict.fromkeys(sym for sym in shared.values() if not sym.known))
        capitals = names.Capitals(generics, {})
        return {name: sym.value if sym.known else capitals.generic(sym) for name, sym in shared.items()}

    def _is_always_used(self, entry: RustEntry, array: str) -> bool:
        return used_when(entry, array) == TRUE

    def _array_type(self, name: str) -> str:
        array = f"&'a impl Array<{self.element_types[name]}>"
        return array if self.host.roles[name].kind == "array" else f"&'a [{array}]"

    def _signature(self, name: str, first: list[str], roles: Sequence[Role], used: set[str]) -> str:
        def parameter(role: Role) -> str:
            type = role.rust or self._array_type(role.name)
            return f"{'' if role.name in used else '_'}{self.names[role.name]}: {type}"

        types = dict.fromkeys(
            self.element_types[role.name] for role in roles if role.name in self.element_types
        )
        generics = ["'a", *(f"{each}: DType" for each in types if each[0] == "T")]
        parameters = [*first, *map(parameter, roles)]
        head = f"pub unsafe fn {name}<{', '.join(generics)}>({', '.join(parameters)})"
        return f"{head} -> Result<Launch<'a>, LaunchError> {{"

    def launch(self) -> list[str]:
        body = self._decision(self.decision)
        preamble = self.host.preamble()
        lists = [role for role in self.roles if role.kind == "list" and role.name in self.host.used]
        empty = [
            f"require(!{self.names[r.name]}.is_empty(), {names.string(f'{r.name} must not be empty')})?;"
            for r in lists
        ]
        if isinstance(self.decision, EntryChoice):
            body[0], body[-1] = f"let launch = {body[0]}", "};"
        else:
            body[-1] = f"let launch = {body[-1]};"
        return [
            "/// Plans a launch of the kernel; the parameters are those of `ct.launch`.",
            "/// Nothing runs until the result does. Outside the port's domain, this is an `Err`.",
            *self._contract(),
            "#[allow(clippy::too_many_arguments)]",
            self._signature("launch", ["grid: Grid"], self.roles, self.host.used),
            *empty,
            *preamble,
            *body,
            *self._ending(),
            "}",
        ]

    def _contract(self) -> list[str]:
        return ["///", *_SAFETY.splitlines()]

    def _ending(self) -> list[str]:
        return ["// SAFETY: the caller upholds the entry's contract.", "Ok(unsafe { launch.assume_safe() })"]

    def _decision(self, decision: Decision) -> list[str]:
        if isinstance(decision, Unsupported):
            where = f"line {decision.place.line}: " if decision.place else ""
            return [f"return Err(LaunchError::Unsupported({names.string(where + decision.cause)}.into()));"]
        if isinstance(decision, RustEntry):
            signature = self.module.signatures[self.entries.index(decision)]
            return [*self._domain(decision), *self._binding(decision, signature)]
        condition = f"if {self.host.spell(decision.condition)} {{"
        otherwise = self._decision(decision.no)
        rest = (
            [f"}} else {otherwise[0]}", *otherwise[1:]]
            if isinstance(decision.no, EntryChoice)
            else ["} else {", *otherwise, "}"]
        )
        return [condition, *self._decision(decision.yes), *rest]

    def _domain(self, entry: RustEntry) -> list[str]:
        checks: dict[Sym, list[str]] = {TRUE: []}
        for role in self.roles:
            if role.name in entry.findings.uses:
                checks.setdefault(used_when(entry, role.name), []).append(self._array_check(entry, role))
        lines = checks.pop(TRUE)
        for condition, group in checks.items():
            lines += [f"if {self.host.spell(condition)} {{", *group, "}"]
        needs = entry.findings.requirements.items()
        return lines + [
            f"require({self.host.spell(need)}, {names.string(reason)})?;" for need, reason in needs
        ]

    def _array_check(self, entry: RustEntry, role: Role) -> str:
        self.host.used.add(role.name)
        dtype = entry.variant.dtype(role.name)
        shares_type = (
            dtype.op == "dtype_of" and self.element_types[dtype.name] == self.element_types[role.name]
        )
        allowed = "COMMON_FLOATS" if shares_type else f"&[{self.host.spell(dtype)}]"
        function, array = self._checker(role)
        rank = entry.variant.rank(role.name)
        return f"{function}({names.string(role.name)}, {array}, {rank}, {allowed})?;"

    def _checker(self, role: Role) -> tuple[str, str]:
        """The function that checks a parameter's rank and type, and what it is given."""
        return "require_array" if role.kind == "array" else "require_list", self.names[role.name]

    def _binding(self, entry: RustEntry, signature: EntrySignature) -> list[str]:
        lines = [f'Launch::new(kernel::__module_ast_self, "{signature.name}", {self._grid(entry)})']
        for sym, is_read in signature.generics.items():
            value = self.host.spell(sym)
            if "?" in value.text:
                # It must not refuse a launch whose arm has no use for it.
                unused = known({"bool": False, "float": 0.0}.get(sym.kind, 0)) if sym.kind != "dtype" else sym
                value = self.host.spell(choose(is_read, sym, unused))
            if sym.op == "dtype_of":
                lines.append(self._element_generic(sym.name))
            elif sym.kind == "dtype":
                lines.append(f".dtype_named({value})")
            else:
                lines.append(
                    f".constant({f'float_bits({value})' if sym.kind == 'float' else value.unsuffixed()})"
                )
        measures = entry.ownership.measures if entry.ownership else {}
        lines += self._arguments(
            entry, [measures.get(var) or entry.origins[var] for var in signature.parameters]
        )
        operations = {op.code for each in functions_under(entry.function) for op in ops_in(each.body)}
        if operations & {Opcode.LOAD, Opcode.STORE} and Opcode.STRIDE not in operations:
            lines.append(".align_unit_axes()")
        if levels := dict(self.module.opt_levels):
            otherwise = levels.pop("default", DEFAULT_OPT_LEVEL)
            arms = "".join(
                f"if runs_on({names.string(arch)}) {{ {level} }} else " for arch, level in levels.items()
            )
            lines.append(f".opt_level({arms}{{ {otherwise} }})" if arms else f".opt_level({otherwise})")
        return ["".join(lines)]

    def _grid(self, entry: RustEntry) -> str:
        return "grid"

    def _element_generic(self, name: str) -> str:
        return f".dtype({self.host.array(name)})"

    def _arguments(self, entry: RustEntry, parameters: Sequence[str | Sym]) -> list[str]:
        """Each is one of Python's by name, or a value that the launcher works out."""
        return [
            self._argument(entry, each) if isinstance(each, str) else f".scalar({self.host.spell(each)})"
            for each in parameters
        ]

    def _argument(self, entry: RustEntry, name: str) -> str:
        self.host.used.add(name)
        kind, used = self.host.roles[name].kind, used_when(entry, name)
        if kind == "array" and used != TRUE and entry.variant.rank(name):
            layout = f"{entry.variant.rank(name)}, {self.host.spell(entry.variant.dtype(name))}"
            return f".array_if({self.host.spell(used)}, {self.names[name]}, {layout})"
        is_single = kind == "array" and not entry.variant.rank(name)
        return f".{kind}({self.names[name]})" + (".reshaped([1])" if is_single else "")

    def launch_auto(self, formulas: Formulas) -> list[str]:
        host, grid, derived = self._speller(), formulas.grid, formulas.sizes
        ranks: dict[str, int] = {}
        for part in (part for sym in [*grid, *derived.values(), *formulas.requires] for part in sym.walk()):
            if part.op in ("extent_of", "stride_of"):
                ranks[part.name] = max(ranks.get(part.name, 0), part.args[0].value + 1)
        checks = [line for name, rank in ranks.items() for line in self._rank_check(name, rank)]
        # Each condition comes as early as it can, since it may guard a division.
        steps = [
            (at, f"let {self.names[name]} = {host.typed(sym, self.host.roles[name])};")
            for at, (name, sym) in enumerate(derived.items())
        ]
        for need in formulas.requires:
            needed = {part.name for part in need.walk() if part.op == "param"}
            after = max((at for at, name in enumerate(derived) if name in needed), default=-1)
            steps.append(
                (after, f"require({host.spell(need)}, {names.string(f'launch_auto needs {need}')})?;")
            )
        lines = [line for _, line in sorted(steps, key=lambda step: step[0])]
        blocks = [*(str(host.narrowed(size)) for size in grid), "1", "1"][:3]
        given = [role for role in self.roles if role.name not in derived]
        signature = self._signature("launch_auto", [], given, set(self.names))
        if SM_COUNT_ARGUMENT in host.used:
            signature = signature.replace(") -> Result", ", sm_count: i32) -> Result")
        return [
            "/// [`launch`] with the grid and the sizes worked out as the Python host code does.",
            *self._auto_contract(),
            "#[allow(clippy::too_many_arguments)]",
            signature,
            *checks,
            *host.preamble(),
            *lines,
            f"let grid = grid_of({', '.join(blocks)})?;",
            *self._auto_ending(f"launch(grid, {', '.join(self.names.values())})"),
            "}",
        ]

    def _rank_check(self, name: str, rank: int) -> list[str]:
        reason = names.string(f"{name} must have rank {rank} or more")
        return [f"require({self.names[name]}.shape().get({rank - 1}).is_some(), {reason})?;"]

    def _auto_contract(self) -> list[str]:
        return ["///", "/// # Safety", "/// As for [`launch`]."]

    def _auto_ending(self, call: str) -> list[str]:
        return ["// SAFETY: the caller upholds the same contract.", f"unsafe {{ {call} }}"]
