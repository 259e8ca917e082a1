"""Finds the fewest Rust entries that cover a kernel, and takes each through evaluation and the passes."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.base.errors import Place, Unsupported
from workbench.model.facts import KernelFacts, Parameter
from workbench.model.launches import ArraySpec, Launch
from workbench.translate import columns, symbols
from workbench.translate.builder import Builder, Findings, Rejected
from workbench.translate.conditions import follows
from workbench.translate.evaluate import calls, statements
from workbench.translate.evaluate.frames import CallFrame
from workbench.translate.evaluate.source import parse_function
from workbench.translate.folding import require_no_overflow
from workbench.translate.generic_entries import make_generic
from workbench.translate.in_place import read_in_place
from workbench.translate.ownership.constant_pieces import size_by_constants
from workbench.translate.ownership.proof import Fork, Ownership, make_safe
from workbench.translate.ownership.scopes import Unproved
from workbench.translate.passes.casts import simplify_casts
from workbench.translate.passes.dead_code import remove_dead_code
from workbench.translate.passes.divisions import require_divisors, round_up
from workbench.translate.passes.early_exits import name_exits
from workbench.translate.passes.equal_arms import join_equal_arms
from workbench.translate.passes.float_formulas import spell_out_floats
from workbench.translate.passes.fusion import fuse_products
from workbench.translate.passes.implied_order import imply_order
from workbench.translate.passes.invariant_loads import hoist_loads
from workbench.translate.passes.loop_bounds import hide_bounds
from workbench.translate.passes.loop_splitting import split_loops
from workbench.translate.passes.scalar_choices import separate_choices
from workbench.translate.passes.shared_tails import share_tails
from workbench.translate.passes.skipped_rounds import skip_rounds
from workbench.translate.passes.split_statements import join_split_statements
from workbench.translate.passes.temporaries import fold_temporaries
from workbench.translate.passes.token_copies import shorten_token_chains
from workbench.translate.passes.tokens import thread_tokens
from workbench.translate.shared_types import SharedTypes
from workbench.translate.symbols import TRUE, Kind, Sym, dtype_of, known, negate
from workbench.translate.tree import Function, Type, Var, read
from workbench.translate.tree_verifier import run_pass, verify_after
from workbench.translate.values import Array, ArrayList, Const, Value
from workbench.translate.variants import Restart, Split, Variant

MAX_ENTRIES = 32
MAX_FORKS = 3
_SCALAR_TYPES = {"bool": "bool", "int": "i32", "float": "f32"}


@dataclass(frozen=True)
class Role:
    """How a kernel takes one parameter. `rust` is the launcher's type for a number."""

    name: str
    kind: str  # array, list, scalar or constant
    number: Kind = "int"
    rust: str = ""

    @property
    def sym(self) -> Sym:
        return Sym("param", self.number, name=self.name)


@dataclass(frozen=True, eq=False)
class RustEntry:
    """One translated entry. `origins` names each parameter's Python one. A safe one has an `ownership`."""

    function: Function
    origins: dict[Var, str]
    variant: Variant
    findings: Findings
    ownership: Ownership | None = None


@dataclass(frozen=True)
class EntryChoice:
    condition: Sym
    reason: str
    yes: "Decision"
    no: "Decision"


Decision = RustEntry | EntryChoice | Unsupported


def entries_of(decision: Decision) -> list[RustEntry]:
    return [leaf for leaf in leaves(decision) if isinstance(leaf, RustEntry)]


def leaves(decision: Decision) -> Iterator[RustEntry | Unsupported]:
    if isinstance(decision, EntryChoice):
        yield from leaves(decision.yes)
        yield from leaves(decision.no)
    else:
        yield decision


def used_when(entry: RustEntry, array: str) -> Sym:
    """The condition on constants under which the entry looks at the array."""
    return _any_path(entry.findings.uses.get(array, []))


def _any_path(paths: Sequence[Sym]) -> Sym:
    terms = [set(path.args) if path.op == "and" else {path} - {TRUE} for path in paths]
    used = symbols.any_of(
        [path for path, own in zip(paths, terms, strict=True) if not any(each < own for each in terms)]
    )
    return TRUE if follows(used, ()) else used


def roles_of(facts: KernelFacts, launches: Sequence[Launch]) -> list[Role]:
    function = facts.functions[facts.entry]
    arguments = parse_function(function.source, function.first_line).arguments
    annotations = {
        arg.arg: ast.unparse(arg.annotation or ast.Constant(""))
        for arg in ast.walk(arguments)
        if isinstance(arg, ast.arg)
    }
    return [
        _role(parameter, annotations.get(parameter.name, ""), launches, facts.place)
        for parameter in facts.parameters
    ]


def _role(parameter: Parameter, annotation: str, launches: Sequence[Launch], place: Place) -> Role:
    values = [launch.args[parameter.name] for launch in launches]
    kinds = {
        "array" if isinstance(v, ArraySpec) else "list" if isinstance(v, tuple) else "number" for v in values
    }
    if len(kinds) > 1:
        ways = " and as ".join(sorted(kinds))
        cause = f"the launches pass `{parameter.name}` as {ways}, but Rust gives it one type"
        raise Unsupported(cause, "Port these launches in separate workspaces.", place)
    if kinds != {"number"}:
        return Role(parameter.name, kinds.pop())
    types = {type(value) for value in values}
    is_float = float in types or (parameter.constant and "float" in annotation.lower())
    number: Kind = "float" if is_float else "int" if int in types else "bool"
    rust = _SCALAR_TYPES[number]
    if number == "int" and (
        parameter.int64 or any(isinstance(v, int) and not -(2**31) <= v < 2**31 for v in values)
    ):
        rust = "i64"
    elif number == "float" and parameter.constant:
        rust = "f64"
    return Role(parameter.name, "constant" if parameter.constant else "scalar", number, rust)


@dataclass
class EntrySearch:
    """The search for a kernel's entries. With `is_safe`, it raises Unproved unless all have a safe form."""

    facts: KernelFacts
    roles: Sequence[Role]
    fixed_dtypes: Mapping[str, Sym]
    shared_types: SharedTypes
    is_safe: bool
    # The output that each of these inputs may be.
    in_place: Mapping[str, str]
    # The constant that the wrapper makes each of these extents.
    equal_sizes: Mapping[Sym, Sym]
    # The entries stay as they were evaluated, without any pass.
    is_plain: bool = False
    splits: int = 0
    forks: int = 0

    def decide(self, variant: Variant) -> Decision:
        variant.ties.update(self.fixed_dtypes)
        variant.chosen.update(self.shared_types.chosen(self.shared_types.free))
        variant.not_widened = set() if self.is_safe else None
        while True:
            variant.ranks, variant.dtypes, variant.narrow, variant.joined = {}, {}, {}, []
            try:
                return self._translate(variant)
            except Restart:
                continue
            except Unsupported as error:
                apart = self._split(variant, variant.joined[0]) if variant.joined else error
                return apart if any(entry.variant.launches for entry in entries_of(apart)) else error
            except Split as split:
                return self._split(variant, split)

    def _split(self, variant: Variant, split: Split) -> Decision:
        self.splits += 1
        if (
            # Arms that no launch takes must not use up the entries that launches need.
            self.splits >= MAX_ENTRIES * (4 if variant.launches else 1)
            or split.condition in variant.assumed
            or negate(split.condition) in variant.assumed
        ):
            cause = f"this kernel would need more than {MAX_ENTRIES} Rust entries ({split.reason})"
            return Unsupported(cause, "Fix some constants in the plan.", self.facts.place)
        sides = [variant.assuming(split.condition), variant.assuming(negate(split.condition))]
        # The side that launches take is translated first, while entries remain.
        decisions = {
            id(side): self.decide(side) for side in sorted(sides, key=lambda side: not side.launches)
        }
        yes, no = (decisions[id(side)] for side in sides)
        return _as_one(split.condition, yes, no) or EntryChoice(split.condition, split.reason, yes, no)

    def _translate(self, variant: Variant) -> RustEntry:
        frame = CallFrame.of(self.facts.functions[self.facts.entry])
        function = frame.new_function()
        b = Builder(self.facts, variant, function.place, calls.inline, statements.run, function.body)
        origins: dict[Var, str] = {}
        for role in self.roles:
            frame.env[role.name] = _parameter(b, frame, role, origins)
        frame.assemble(self.facts.structure)
        for (path, condition), reason in variant.certain.items():
            b.findings.requirements[symbols.any_of([*map(negate, path), condition])] = reason
        statements.run(b, frame, frame.source.body)
        _require_powers_of_two(b)
        columns.settle_ranks(b, self.in_place)
        function.params = list(origins)
        evaluated = RustEntry(function, origins, variant, b.findings)
        used = {name: used_when(evaluated, name) for name in variant.dtypes}
        self.shared_types.tie(variant, used, self.is_safe)
        verify_after("evaluation", function)
        run_pass(join_split_statements, function)
        if self.is_plain:
            return evaluated
        run_pass(round_up, function, b)
        run_pass(read_in_place, function, b, self.in_place)
        ownership = self._make_safe(function, origins, b) if self.is_safe else None
        always_used = [name for name in variant.narrow if used_when(evaluated, name) == TRUE]
        columns.check_pieces(b, ownership, always_used)
        run_pass(thread_tokens, function)
        run_pass(remove_dead_code, function)
        run_pass(fuse_products, function, variant.launches)
        run_pass(remove_dead_code, function)
        run_pass(hoist_loads, function, b.findings)
        if not self.is_safe:
            run_pass(hide_bounds, function)
        run_pass(split_loops, function, b.findings)
        run_pass(remove_dead_code, function)
        require_divisors(function, b)
        require_no_overflow(b, function)
        run_pass(fold_temporaries, function)
        run_pass(share_tails, function)
        run_pass(simplify_casts, function)
        run_pass(spell_out_floats, function)
        run_pass(separate_choices, function)
        run_pass(join_equal_arms, function)
        run_pass(shorten_token_chains, function)
        run_pass(imply_order, function)
        run_pass(fold_temporaries, function)
        run_pass(name_exits, function)
        return RustEntry(function, origins, variant, b.findings, ownership)

    def _make_safe(self, function: Function, origins: Mapping[Var, str], b: Builder) -> Ownership:
        integers = {role.name: role for role in self.roles if role.rust == "i32"}
        scalars = {var: integers[name].sym for var, name in origins.items() if name in integers}
        constants = {role.name for role in self.roles if role.kind == "constant"}
        occupancies = {hints["occupancy"] for hints in self.facts.hints.values() if "occupancy" in hints}
        variant = b.variant
        try:
            ownership = make_safe(
                function, scalars, constants, variant.launches, occupancies, bool(variant.has_lone_blocks)
            )
        except Unproved as obstacle:
            if variant.has_lone_blocks or (variant.has_lone_blocks is None and isinstance(obstacle, Fork)):
                variant.has_lone_blocks = not variant.has_lone_blocks
                raise Restart from None
            for name in variant.widened:
                variant.keep_rank(name)
            self.forks += isinstance(obstacle, Fork)
            if (
                isinstance(obstacle, Fork)
                and self.forks <= MAX_FORKS
                and b.decide(obstacle.condition) is None
            ):
                raise Split(obstacle.condition, "which elements a block writes depends on it") from None
            if b.variant.joined:
                raise b.variant.joined[0] from None
            raise
        function.params += ownership.measures
        verify_after("make_safe", function)
        run_pass(skip_rounds, function)
        b.findings.requirements |= ownership.needs
        size_by_constants(function, ownership, b, self.equal_sizes)
        b.findings.differences |= ownership.differences
        for name, output in ownership.outputs.items():
            b.findings.names = dict.fromkeys(output.piece, f"{name}_piece") | b.findings.names
        return ownership


def _require_powers_of_two(b: Builder) -> None:
    """One check for each tile size that only branches use."""
    for size, paths in b.findings.branch_sizes.items():
        is_power = symbols.apply("is_power_of_2", size)
        if is_power not in b.findings.requirements:
            needed = symbols.any_of([negate(_any_path(list(dict.fromkeys(paths)))), is_power])
            b.require(needed, f"{size} is a tile's size, so it must be a power of two")


def _as_one(condition: Sym, yes: Decision, no: Decision) -> RustEntry | None:
    """One generic entry for two that differ only in an array's element type."""
    if not (isinstance(yes, RustEntry) and isinstance(no, RustEntry)):
        return None
    if condition.op != "eq" or condition.args[0].op != "dtype_of" or _demands(yes) != _demands(no):
        return None
    variant = make_generic(condition.args[0], (yes.function, no.function), (yes.variant, no.variant))
    return replace(no, variant=variant) if variant else None


def _demands(entry: RustEntry) -> object:
    """What the entry asks of its launcher."""
    owned = entry.ownership
    pieces = owned and (owned.outputs, owned.grid, list(owned.measures.values()))
    return entry.findings.uses, entry.findings.requirements.keys(), pieces


def _parameter(b: Builder, frame: CallFrame, role: Role, origins: dict[Var, str]) -> Value:
    if role.kind == "constant":
        sym = b.variant.pinned(role.sym)
        value = Const(
            b.concrete(sym, f"{role.name}, being wider than 32 bits,") if role.rust == "i64" else sym
        )
        if value.sym.kind != role.number:
            value = Const(known({"bool": bool, "int": int, "float": float}[role.number](value.sym.value)))
        # These have no const generic of their own type, so a variable carries their name.
        return frame.hold(b, role.name, value) if value.sym.known or role.number == "float" else value
    var = Var(role.name, Type(known(role.rust)) if role.rust else Type(dtype_of(role.name), form=role.kind))
    origins[var] = role.name
    if role.kind == "scalar":
        return read(var)
    return Array(role.name, var) if role.kind == "array" else ArrayList(role.name, var)


def not_ported(decision: Decision) -> tuple[Place, ...]:
    entries = entries_of(decision)
    missing = {place for entry in entries for place in entry.findings.left_out}
    if any(isinstance(leaf, Unsupported) and not isinstance(leaf, Rejected) for leaf in leaves(decision)):
        missing |= {place for entry in entries for place in entry.findings.elsewhere}
    return tuple(sorted(missing - {place for entry in entries for place in entry.findings.translated}))
