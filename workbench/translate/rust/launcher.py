"""Prints the launchers: pure functions that check the port's domain and choose and bind an entry."""

from collections.abc import Mapping, Sequence

from workbench.errors import Unsupported
from workbench.translate.entries import Choice, Decision, Entry, Role, entries_of, used_when
from workbench.translate.rust import names
from workbench.translate.rust.host import HOST_FUNCTIONS, HostSpeller
from workbench.translate.rust.module import Module, Signature
from workbench.translate.symbols import TRUE, Sym, dtype_of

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
)


class LauncherPrinter:
    def __init__(self, roles: Sequence[Role], decision: Decision, module: Module) -> None:
        self.roles, self.decision, self.module = roles, decision, module
        self.entries = entries_of(decision)
        self.names: dict[str, str] = {}
        for role in roles:
            self.names[role.name] = names.unique(
                names.variable(role.name, _RESERVED), list(self.names.values())
            )
        self.host = HostSpeller({role.name: role for role in roles}, self.names)
        self.element_types = self._element_types()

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

    def _is_always_used(self, entry: Entry, array: str) -> bool:
        return used_when(entry, array) == TRUE

    def _signature(self, name: str, first: list[str], roles: Sequence[Role], used: set[str]) -> str:
        def parameter(role: Role) -> str:
            array = f"&'a impl Array<{self.element_types.get(role.name)}>"
            type = role.rust or (array if role.kind == "array" else f"&'a [{array}]")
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
        lists = [role for role in self.roles if role.kind == "list" and role.name in self.host.used]
        empty = [
            f"require(!{self.names[r.name]}.is_empty(), {names.string(f'{r.name} must not be empty')})?;"
            for r in lists
        ]
        if isinstance(self.decision, Choice):
            body[0], body[-1] = f"let launch = {body[0]}", "};"
        else:
            body[-1] = f"let launch = {body[-1]};"
        return [
            "/// Plans a launch of the kernel; the parameters are those of `ct.launch`.",
            "/// Nothing runs until the result does. Outside the port's domain, this is an `Err`.",
            "///",
            *_SAFETY.splitlines(),
            "#[allow(clippy::too_many_arguments)]",
            self._signature("launch", ["grid: Grid"], self.roles, self.host.used),
            *empty,
            *body,
            "// SAFETY: the caller upholds the entry's contract.",
            "Ok(unsafe { launch.assume_safe() })",
            "}",
        ]

    def _decision(self, decision: Decision) -> list[str]:
        if isinstance(decision, Unsupported):
            where = f"line {decision.place.line}: " if decision.place else ""
            return [f"return Err(LaunchError::Unsupported({names.string(where + decision.cause)}.into()));"]
        if isinstance(decision, Entry):
            signature = self.module.signatures[self.entries.index(decision)]
            return [*self._domain(decision), *self._binding(decision, signature)]
        condition = f"if {self.host.spell(decision.condition)} {{"
        otherwise = self._decision(decision.no)
        rest = (
            [f"}} else {otherwise[0]}", *otherwise[1:]]
            if isinstance(decision.no, Choice)
            else ["} else {", *otherwise, "}"]
        )
        return [condition, *self._decision(decision.yes), *rest]

    def _domain(self, entry: Entry) -> list[str]:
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

    def _array_check(self, entry: Entry, role: Role) -> str:
        self.host.used.add(role.name)
        dtype = entry.variant.dtype(role.name)
        shares_type = (
            dtype.op == "dtype_of" and self.element_types[dtype.name] == self.element_types[role.name]
        )
        allowed = "COMMON_FLOATS" if shares_type else f"&[{self.host.spell(dtype)}]"
        function = "require_array" if role.kind == "array" else "require_list"
        rank = entry.variant.rank(role.name)
        return f"{function}({names.string(role.name)}, {self.names[role.name]}, {rank}, {allowed})?;"

    def _binding(self, entry: Entry, signature: Signature) -> list[str]:
        lines = [f'Launch::new(kernel::__module_ast_self, "{signature.name}", grid)']
        for sym in signature.generics:
            value = self.host.spell(sym)
            if sym.op == "dtype_of":
                lines.append(f".dtype({self.host.array(sym.name)})")
            elif sym.kind == "dtype":
                lines.append(f".dtype_named({value})")
            else:
                lines.append(
                    f".constant({f'float_bits({value})' if sym.kind == 'float' else self.host.narrowed(sym)})"
                )
        for name in signature.parameters:
            self.host.used.add(name)
            kind, used = self.host.roles[name].kind, used_when(entry, name)
            if kind == "array" and used != TRUE and entry.variant.rank(name):
                layout = f"{entry.variant.rank(name)}, {self.host.spell(entry.variant.dtype(name))}"
                lines.append(f".array_if({self.host.spell(used)}, {self.names[name]}, {layout})")
            else:
                lines.append(f".{kind}({self.names[name]})")
                if kind == "array" and not entry.variant.rank(name):
                    lines.append(".reshaped([1])")
        return ["".join(lines)]

    def launch_auto(self, grid: Sequence[Sym], derived: Mapping[str, Sym]) -> list[str]:
        """`derived` is in an order in which each value needs only earlier ones."""
        host = HostSpeller(self.host.roles, self.names)
        ranks: dict[str, int] = {}
        for part in (part for sym in [*grid, *derived.values()] for part in sym.walk()):
            if part.op in ("extent_of", "stride_of"):
                ranks[part.name] = max(ranks.get(part.name, 0), part.args[0].value + 1)
        lines = []
        for name, rank in ranks.items():
            reason = names.string(f"{name} must have rank {rank} or more")
            lines.append(f"require({self.names[name]}.shape().get({rank - 1}).is_some(), {reason})?;")
        lines += [
            f"let {self.names[name]} = {host.typed(sym, self.host.roles[name])};"
            for name, sym in derived.items()
        ]
        blocks = [*(str(host.narrowed(size)) for size in grid), "1", "1"][:3]
        given = [role for role in self.roles if role.name not in derived]
        signature = self._signature("launch_auto", [], given, set(self.names))
        if "sm_count" in host.used:
            signature = signature.replace(") -> Result", ", sm_count: i32) -> Result")
        return [
            "/// [`launch`] with the grid and the sizes worked out as the Python host code does.",
            "///",
            "/// # Safety",
            "/// As for [`launch`].",
            "#[allow(clippy::too_many_arguments)]",
            signature,
            *lines,
            f"let grid = grid_of({', '.join(blocks)})?;",
            "// SAFETY: the caller upholds the same contract.",
            f"unsafe {{ launch(grid, {', '.join(self.names.values())}) }}",
            "}",
        ]
