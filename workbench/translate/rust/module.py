"""Prints the kernel module: the entries, and the helpers and constants that they share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from workbench.model.facts import KernelFacts
from workbench.translate.entries import Role, RustEntry
from workbench.translate.passes.aliases import remove_aliases, return_directly, reuse_outer_variables
from workbench.translate.passes.chunk_counts import hide_chunk_counts
from workbench.translate.passes.comments import place_comments
from workbench.translate.passes.declarations import declare, hoist
from workbench.translate.passes.explanations import explain
from workbench.translate.passes.late_starts import start_late
from workbench.translate.passes.loaded_pairs import unpack_loads
from workbench.translate.passes.loop_helpers import give_guarded_runs
from workbench.translate.passes.loop_splitting import explain_lone_parts
from workbench.translate.passes.reshapes import join_reshapes
from workbench.translate.passes.workarounds import explain_workarounds
from workbench.translate.rust import names
from workbench.translate.rust.case_names import case_name, entry_cases
from workbench.translate.rust.doc_comments import doc_comment
from workbench.translate.rust.functions import MARK, Callee, FileNames, FunctionPrinter, Line
from workbench.translate.rust.generics import type_names
from workbench.translate.rust.helper_copies import Copy, copy_name, generalised, reprint
from workbench.translate.rust.launch_docs import entry_docs, entry_notes, generic_docs, wrapped
from workbench.translate.rust.launch_messages import listed
from workbench.translate.rust.layouts import Layouts, is_named
from workbench.translate.rust.spelling import needs_annotation
from workbench.translate.rust.stale_words import mend_words
from workbench.translate.symbols import Sym, any_of
from workbench.translate.tree import Function
from workbench.translate.tree_verifier import run_pass
from workbench.translate.tree_walks import accesses_in, is_unsafe, mentioned_in, ops_under
from workbench.translate.variants import Variant

# An axis such as `t` says too little without its array.
_SHORTEST_NAME = 3
_HINTS = {
    "occupancy": "occupancy",
    "num_ctas": "num_cta_in_cga",
    "num_worker_warps": "num_worker_warps_per_cta",
}


@dataclass(frozen=True)
class EntrySignature:
    """An entry as the launcher must call it: its name, and its generics, each with when it is read."""

    name: str
    generics: dict[Sym, Sym]


@dataclass(frozen=True)
class RustModule:
    # What the entries' names start with.
    name: str
    lines: list[Line]
    signatures: list[EntrySignature]
    capitals: names.Capitals
    # By target. cutile takes a level with each launch, and none in an entry's attribute.
    opt_levels: Mapping[str, int]
    layouts: Layouts


def print_module(
    facts: KernelFacts, roles: Sequence[Role], entries: Sequence[RustEntry], name: str | None
) -> RustModule:
    name = name or facts.functions[facts.entry].name
    suggested: dict[Sym, str] = {}
    layouts = Layouts(facts, entries)
    for entry in entries:
        entry.function.notes = entry_notes(layouts, entry)
        suggested = entry.findings.names | type_names(entry) | _piece_names(layouts, entry) | suggested
        run_pass(remove_aliases, entry.function)
        run_pass(join_reshapes, entry.function)
        run_pass(return_directly, entry.function, needs_annotation)
        run_pass(hide_chunk_counts, entry.function)
        run_pass(unpack_loads, entry.function)
        run_pass(start_late, entry.function)
        mend_words(entry)
        run_pass(explain_lone_parts, entry.function)
        run_pass(place_comments, entry.function, entry.variant.assumed)
        run_pass(explain, entry.function, _in_prose)
        run_pass(explain_workarounds, entry.function)
        run_pass(hoist, entry.function, needs_annotation)
        run_pass(declare, entry.function)
        run_pass(reuse_outer_variables, entry.function, needs_annotation)
        run_pass(give_guarded_runs, entry.function)
        used = set().union(*map(mentioned_in, entry.function.body))
        entry.function.params = [param for param in entry.function.params if param in used]
    # Names depend on all that the file uses, which a first printing finds out.
    survey = FileNames(names.Capitals([], {}), reserved=())
    first = _ModulePrinter(facts, layouts, roles, survey, name, [])
    first.print(entries)
    main_type = names.commonest(dtype for entry in entries for dtype in entry.variant.dtypes.values())
    file = FileNames(names.Capitals(survey.generics, suggested, main_type), survey.called, hidden=survey.own)
    return _ModulePrinter(facts, layouts, roles, file, name, first.copies).print(entries)


def _in_prose(arrays: list[str]) -> str:
    return listed([f"`{names.variable(each)}`" for each in arrays])


def _pieces(layouts: Layouts, entry: RustEntry) -> dict[Sym, tuple[str, str]]:
    """For each size of a piece, the first output and axis that have it."""
    found: dict[Sym, tuple[str, str]] = {}
    for name, output in entry.ownership.outputs.items() if entry.ownership else ():
        axes = layouts.view(name, entry.variant.rank(name), output)
        found = {size: (name, axis) for size, axis in zip(output.piece, axes, strict=False)} | found
    return found


def _piece_names(layouts: Layouts, entry: RustEntry) -> dict[Sym, str]:
    """A size that the Python does not name is named after its axis."""
    found, pieces = {}, _pieces(layouts, entry)
    extents = {
        size: layouts.shape(size.name, entry.variant.rank(size.name))[size.args[0].value]
        for size in pieces
        if size.op == "extent_of"
    }
    taken = [*extents.values(), *(names.snake(each) for each in entry.variant.examples[0].args)]
    for size, (_, axis) in pieces.items():
        name = extents.get(size, f"{axis}_per_block")
        if size in extents and (taken.count(name) > 1 or len(name) < _SHORTEST_NAME):
            name = f"{size.name}_{name}"
        if entry.findings.names.get(size, "").endswith("_piece") and is_named(name) and name.isidentifier():
            found[size] = name
    return found


class _ModulePrinter:
    def __init__(
        self,
        facts: KernelFacts,
        layouts: Layouts,
        roles: Sequence[Role],
        file: FileNames,
        name: str,
        surveyed: Sequence[Copy],
    ) -> None:
        self.facts, self.file, self.name, self.surveyed = facts, file, name, surveyed
        self.layouts = layouts
        self.copies: list[Copy] = []
        self.entry_case = ""
        self.positions = {role.name: position for position, role in enumerate(roles)}
        self.lines: list[Line] = []
        # The copies that were printed, with their names and generics.
        self.helpers: dict[Copy, tuple[str, list[Sym]]] = {}
        self.defined: dict[Function, Callee] = {}

    def print(self, entries: Sequence[RustEntry]) -> RustModule:
        stem, cases = names.entry(self.name), entry_cases([entry.variant for entry in entries])
        entry_names = [self._claim(f"{stem}_{case}") for case in cases]
        signatures = [self._entry(*each) for each in zip(entries, entry_names, cases, strict=True)]
        uses = ["use cutile::core::*;", "use tileport_support::device::*;"]
        if self.file.called & {"make_strided_view", "make_gather_scatter_view"}:
            uses.insert(1, "use cutile::tileir::*;")
        top = ["#[cutile::module]", "mod kernel {", *uses, "", *self.file.constants.values()]
        body = [(text.replace(MARK, ""), place) for text, place in self.lines]
        lines: list[Line] = [*((text, None) for text in top), *body, ("}", None)]
        levels = {
            target: hints["opt_level"] for target, hints in self.facts.hints.items() if "opt_level" in hints
        }
        return RustModule(
            stem if entries[1:] else entry_names[0],
            lines,
            signatures,
            self.file.capitals,
            levels,
            self.layouts,
        )

    def _claim(self, python_name: str) -> str:
        name = names.unique(
            names.variable(python_name, {*self.file.reserved, *names.MACRO_FUNCTIONS}), self.file.own
        )
        self.file.own.add(name)
        return name

    def _sorted(self, generics: Iterable[Sym]) -> list[Sym]:
        def position(sym: Sym) -> int:
            return self.positions[sym.name] if sym.op in ("param", "dtype_of") else len(self.positions)

        return sorted(generics, key=lambda sym: (sym.kind != "dtype", position(sym)))

    def _printed(self, function: Function, variant: Variant, path: list[Sym]) -> tuple[FunctionPrinter, str]:
        printer = FunctionPrinter(self.file, variant, function, partial(self._helper, variant), path=path)
        params, result = printer.print()
        return printer, f"({', '.join(params)}){f' -> {result}' if result else ''} {{"

    def _add(self, printer: FunctionPrinter, heading: list[str], start: str, signature: str) -> None:
        function = printer.function
        declared = [
            f"{self.file.capitals.generic(sym)}: ElementType"
            if sym.kind == "dtype"
            else f"const {self.file.capitals.generic(sym)}: {'bool' if sym.kind == 'bool' else 'i32'}"
            for sym in self._sorted(printer.generics)
        ]
        notes = doc_comment(function.notes)
        top = [*notes, *(["///"] if notes and heading[:1] and heading[0].startswith("///") else [])]
        top += heading + ([f"#[allow({', '.join(sorted(printer.allowed))})]"] if printer.allowed else [])
        top.append(start + (f"<{', '.join(declared)}>" if declared else "") + signature)
        self.lines += [("", None), *((text, function.place) for text in top), *printer.lines, ("}", None)]

    def _helper(self, variant: Variant, function: Function, path: list[Sym]) -> Callee:
        if function in self.defined:
            return self.defined[function]
        printer, signature = self._printed(function, variant, path)
        case = "_".join(filter(None, [self.entry_case, case_name(function.cases, variant)]))
        copy = Copy.of(printer, signature, case)
        self.copies.append(copy)
        # When this call needs each of its generics, whatever the helper calls them.
        needs = printer.generics
        if all(each.arguments_for(copy) is None for each in self.helpers):
            name = self._claim(copy_name(copy, self.surveyed))
            surveyed = next((each for each in self.surveyed if each.function is function), None)
            general = copy
            if surveyed and (mentions := generalised(surveyed, self.surveyed)):
                general, signature = replace(copy, mentions=mentions), reprint(printer, signature, mentions)
            self.helpers[general] = name, self._sorted(printer.generics)
            keyword = "unsafe fn" if any(map(is_unsafe, ops_under(function.body))) else "fn"
            self._add(printer, [], f"{keyword} {name}", signature)
        for each, (name, generics) in self.helpers.items():
            if (arguments := each.arguments_for(copy)) is not None:
                passed = [(arguments[sym], needs[arguments[sym]]) for sym in generics]
                self.defined.setdefault(function, (name, passed))
        return self.defined[function]

    def _entry(self, entry: RustEntry, name: str, case: str) -> EntrySignature:
        self.entry_case = case
        printer, signature = self._printed(entry.function, entry.variant, [])
        when = " and ".join(f"`{each}`" for each in entry.variant.assumed)
        heading, settings = [f"/// For launches where {when}."] if when else [], self._hints()
        differences = entry_docs(self.facts, self.layouts, entry)
        heading += ["///"] * bool(heading and differences) + differences
        pieces = {size: array for size, (array, _) in _pieces(self.layouts, entry).items()}
        declared = {sym: self.file.capitals.generic(sym) for sym in self._sorted(printer.generics)}
        generic_lines = generic_docs(declared, pieces)
        heading += ["///"] * bool(heading and generic_lines) + generic_lines
        if not entry.ownership:
            heading += ["///"] if heading else []
            written = {access.array for access in accesses_in(entry.function.body) if access.writes}
            if arrays := [each for each in self.positions if each in written]:
                note = f"Writes {_in_prose(arrays)}: an unsafe entry takes an output as a shared reference."
                heading += [*wrapped(note), "///"]
            heading += ["/// # Safety", "/// As for [`launch`](super::launch)."]
            settings.insert(0, "unchecked_accesses = true")
        heading.append(f"#[cutile::entry({', '.join(settings)})]")
        self._add(printer, heading, f"pub {'' if entry.ownership else 'unsafe '}fn {name}", signature)
        generics = {sym: any_of(printer.generics[sym]) for sym in self._sorted(printer.generics)}
        return EntrySignature(name, generics)

    def _hints(self) -> list[str]:
        """Each tuple keeps a trailing comma, without which cutile ignores a lone hint."""

        def settings(hints: Mapping[str, int]) -> str:
            return " ".join(f"{_HINTS[key]} = {value}," for key, value in hints.items() if key in _HINTS)

        targets = [
            f"{target} = ({settings(merged)}),"
            for target, hints in self.facts.hints.items()
            if (merged := {**self.facts.hints.get("default", {}), **hints}).keys() & _HINTS.keys()
        ]
        return [f"optimization_hints = ({' '.join(targets)})"] if targets else []
