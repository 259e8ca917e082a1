"""Prints the launchers: pure functions that check the port's domain and choose and bind an entry."""

from collections import Counter
from collections.abc import Sequence

from workbench.base.errors import Unsupported
from workbench.model.programs import DEFAULT_OPT_LEVEL
from workbench.translate.entries import Decision, EntryChoice, Role, RustEntry, entries_of, used_when
from workbench.translate.forms import PortForm
from workbench.translate.host.formulas import Formulas
from workbench.translate.opcodes import Opcode
from workbench.translate.rust import names
from workbench.translate.rust.host_spelling import HOST_FUNCTIONS
from workbench.translate.rust.launch_arrays import ArraySpeller
from workbench.translate.rust.module import EntrySignature, RustModule
from workbench.translate.symbols import SM_COUNT_ARGUMENT, TRUE, Sym, choose, dtype_of, known
from workbench.translate.tree_walks import ops_under

_SAFETY = """\
/// # Safety
/// As with the Python kernel: no two blocks may write one element, nor read what another writes (atomics
/// apart), and every access without a bounds check must stay inside its array. Nothing else may use the
/// written arrays until the launch has ended."""
_ASSUMED_SAFE = ("// SAFETY: the caller upholds the entry's contract.", "Ok(unsafe { launch.assume_safe() })")
_RESERVED = (
    *HOST_FUNCTIONS,
    "grid",
    "launch",
    "kernel",
    "sm_count",
    "require",
    "require_array",
    "require_list",
    "require_given",
    "blocks",
    "blocks_of",
    "regrid",
    "shape_of",
    "strides_of",
    "runs_on",
    "launch_untuned",
)


class LauncherPrinter:
    def __init__(self, roles: Sequence[Role], port: PortForm, module: RustModule) -> None:
        self.roles, self.port, self.module = roles, port, module
        self.entries = entries_of(port.decision)
        self.names: dict[str, str] = {}
        for role in roles:
            self.names[role.name] = names.unique(
                names.variable(role.name, _RESERVED), list(self.names.values())
            )
        self.element_types = self._element_types()
        self.host = self._speller()

    def _speller(self) -> ArraySpeller:
        roles = {role.name: role for role in self.roles}
        return ArraySpeller(roles, self.names, port=self.port, element_types=self.element_types)

    def _element_types(self) -> dict[str, str]:
        shared = {role.name: self._shared_type(role.name) for role in self.roles if not role.rust}
        capitals = names.Capitals(dict.fromkeys(sym for sym in shared.values() if not sym.known), {})
        return {name: sym.value if sym.known else capitals.generic(sym) for name, sym in shared.items()}

    def _shared_type(self, array: str) -> Sym:
        """An array has a fixed or a shared type in the signature only if every entry always uses it so."""
        only, *others = {entry.variant.dtypes.get(array) for entry in self.entries}
        is_same = not others and self._is_always_used(array)
        if only and is_same and (only.known or self._is_always_used(only.name)):
            return only
        alike = (
            role.name
            for role in self.roles
            if self._is_always_used(array) and self._is_always_used(role.name)
            if all(
                each.variant.dtypes.get(role.name) == each.variant.dtypes.get(array, TRUE)
                for each in self.entries
            )
        )
        return dtype_of(next(alike, array))

    def _is_always_used(self, array: str) -> bool:
        return all(used_when(entry, array) == TRUE for entry in self.entries)

    def _signature(self, name: str, first: list[str], roles: Sequence[Role], used: set[str]) -> str:
        def parameter(role: Role) -> str:
            type = role.rust or self.host.array_type(role.name)
            return f"{'' if role.name in used else '_'}{self.names[role.name]}: {type}"

        types = dict.fromkeys(
            self.element_types[role.name] for role in roles if role.name in self.element_types
        )
        generics = ["'a", *(f"{each}: DType" for each in types if each[0] == "T")]
        parameters = [*first, *map(parameter, roles)]
        keyword = "pub fn" if self.port.is_safe else "pub unsafe fn"
        head = f"{keyword} {name}<{', '.join(generics)}>({', '.join(parameters)})"
        return f"{head} -> Result<Launch<'a>, LaunchError> {{"

    def launch(self) -> list[str]:
        body = self._decision(self.port.decision)
        preamble = self.host.preamble()
        lists = [role for role in self.roles if role.kind == "list" and role.name in self.host.used]
        empty = [
            f"require(!{self.names[r.name]}.is_empty(), {names.string(f'{r.name} must not be empty')})?;"
            for r in lists
        ]
        if isinstance(self.port.decision, EntryChoice):
            body[0], body[-1] = f"let launch = {body[0]}", "};"
        else:
            body[-1] = f"let launch = {body[-1]};"
        return [
            *self._in_place(),
            "/// Plans a launch of the kernel; the parameters are those of `ct.launch`.",
            "/// Nothing runs until the result does. Outside the port's domain, this is an `Err`.",
            *self._contract(),
            "#[allow(clippy::too_many_arguments)]",
            self._signature("launch", ["grid: Grid"], self.roles, self.host.used),
            *empty,
            *preamble,
            *body,
            *(["launch.finish()"] if self.port.is_safe else _ASSUMED_SAFE),
            "}",
        ]

    def _in_place(self) -> list[str]:
        pairs = [f'("{self.names[name]}", "{self.names[out]}")' for name, out in self.port.in_place.items()]
        note = "/// Each input that may be left out, and the output that then takes its place."
        declared = f"pub const IN_PLACE: [(&str, &str); {len(pairs)}] = [{', '.join(pairs)}];"
        return [note, declared, ""] if pairs else []

    def _contract(self) -> list[str]:
        lines = [] if self.port.is_safe else _SAFETY.splitlines()
        lines += [
            f"/// With `None` for `{self.names[name]}`, the kernel updates `{self.names[output]}` in place."
            for name, output in self.port.in_place.items()
        ]
        if self.port.optional - self.port.in_place.keys():
            lines.append("/// An array may be `None` where the constants leave it unused.")
        return ["///", *lines] if lines else []

    def _decision(self, decision: Decision) -> list[str]:
        if isinstance(decision, Unsupported):
            where = f"line {decision.place.line}: " if decision.place else ""
            return [f"return Err(LaunchError::Unsupported({names.string(where + decision.cause)}.into()));"]
        if isinstance(decision, RustEntry):
            signature = self.module.signatures[self.entries.index(decision)]
            lines = [*self._shared_values(decision, signature, is_checked=False), *self._domain(decision)]
            lines += self._shared_values(decision, signature, is_checked=True)
            lines += self._binding(decision, signature)
            self.host.bound.clear()
            return lines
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
        if shares_type and dtype in entry.variant.served:
            allowed = f"&[{', '.join(map(names.string, entry.variant.types_for(dtype)))}]"
        function, array = f"require_{role.kind}", self.names[role.name]
        if role.name in self.port.optional:
            function, array = "require_given", self.host.shared(role.name)
        rank = entry.variant.rank(role.name)
        return f"{function}({names.string(role.name)}, {array}, {rank}, {allowed})?;"

    def _shared_values(self, entry: RustEntry, signature: EntrySignature, is_checked: bool) -> list[str]:
        """Where arms share an entry, a `let` for each named integer that is needed more than once."""
        outputs = entry.ownership.outputs.values() if entry.ownership else ()
        needed = [*entry.findings.requirements, *signature.generics]
        needed += [size for output in outputs for size in output.piece]
        counts = Counter(
            part for sym in needed for part in sym.walk() if part.kind == "int" and not part.name
        )
        repeated = [sym for sym in entry.findings.names if counts[sym] > 1 and sym not in self.host.bound]
        lines = []
        for sym in sorted(repeated, key=lambda sym: len(str(sym))) if entry.variant.joined else ():
            value = self.host.spell(sym)
            may_fail = "?" in value.text or any(part.op in ("extent_of", "stride_of") for part in sym.walk())
            if not may_fail or (is_checked and sym.op == "if" and signature.generics.get(sym) == TRUE):
                name = names.variable(entry.findings.names[sym], _RESERVED)
                self.host.bound[sym] = names.unique(name, [*self.names.values(), *self.host.bound.values()])
                lines.append(f"let {self.host.bound[sym]} = {value};")
        return lines

    def _binding(self, entry: RustEntry, signature: EntrySignature) -> list[str]:
        sizes = entry.ownership and entry.ownership.grid
        grid = f"regrid({', '.join(str(self.host.narrowed(size)) for size in sizes)})?" if sizes else "grid"
        lines = [f'Launch::new(kernel::__module_ast_self, "{signature.name}", {grid})']
        for sym, is_read in signature.generics.items():
            value = self.host.spell(sym)
            if "?" in value.text:
                # It must not refuse a launch whose arm has no use for it.
                unused = known({"bool": False, "float": 0.0}.get(sym.kind, 0)) if sym.kind != "dtype" else sym
                value = self.host.spell(choose(is_read, sym, unused))
            if sym.op == "dtype_of" and sym.name in self.port.in_place:
                lines.append(f".dtype_named({value})")
            elif sym.op == "dtype_of" and sym.name in self.port.optional:
                lines.append(f".dtype_of::<{self.element_types[sym.name]}>()")
            elif sym.op == "dtype_of":
                lines.append(f".dtype({self.host.array(sym.name)})")
            elif sym.kind == "dtype":
                lines.append(f".dtype_named({value})")
            else:
                lines.append(
                    f".constant({f'float_bits({value})' if sym.kind == 'float' else value.unsuffixed()})"
                )
        for var in entry.function.params:
            if measure := entry.ownership and entry.ownership.measures.get(var):
                lines.append(f".scalar({self.host.spell(measure)})")
            else:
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
        return ["".join(lines)]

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
        call = f"launch(grid, {', '.join(self.names.values())})"
        unsafe_call = ["// SAFETY: the caller upholds the same contract.", f"unsafe {{ {call} }}"]
        return [
            "/// [`launch`] with the grid and the sizes worked out as the Python host code does.",
            *([] if self.port.is_safe else ["///", "/// # Safety", "/// As for [`launch`]."]),
            "#[allow(clippy::too_many_arguments)]",
            signature,
            *checks,
            *host.preamble(),
            *lines,
            f"let grid = grid_of({', '.join(blocks)})?;",
            *([call] if self.port.is_safe else unsafe_call),
            "}",
        ]

    def _rank_check(self, name: str, rank: int) -> list[str]:
        if name in self.port.in_place and name in self.port.optional:
            return []
        if name in self.port.optional:
            return [f"require({self.names[name]}.is_some(), {names.string(f'{name} must be given')})?;"]
        reason = names.string(f"{name} must have rank {rank} or more")
        return [f"require({self.names[name]}.shape().get({rank - 1}).is_some(), {reason})?;"]
