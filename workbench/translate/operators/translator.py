"""Translates an operator: its Python into one Rust file, with the remarks that explain it."""

import ast
import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from workbench.base.errors import Place, Unsupported
from workbench.model.calls import Call
from workbench.model.operators import KernelUse, OperatorFacts
from workbench.translate.draft import Draft
from workbench.translate.operators.decisions import Decisions, StartAgain
from workbench.translate.operators.entries import Attempt
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.parameters import RESERVED
from workbench.translate.operators.printing import FunctionPrinter
from workbench.translate.operators.remarks import remarks_on
from workbench.translate.operators.spelling import field_names
from workbench.translate.operators.tidying import gaps_in
from workbench.translate.operators.tree import Code, Function, Var, expressions_under, variables
from workbench.translate.rust import names
from workbench.translate.rust.formatting import format_lines
from workbench.translate.rust.functions import Line

_MOST_ATTEMPTS = 400
_SETTINGS = "# An operator has no settings. To change its port, edit the Rust or the calls.\n"


def translate_operator(
    facts: OperatorFacts, calls: Sequence[Call], kernels: Mapping[str, KernelUse], plan: str | None = None
) -> Draft:
    """A kernel that `kernels` lacks makes its branch a gap. The plan has no choices. Raises Unsupported."""
    if not calls:
        advice = "Record one with `tileport capture`, and pass it with --launches."
        raise Unsupported("There is no call to take the parameters' types from.", advice, facts.place)
    decided, definitions = Decisions(), dict[str, ast.FunctionDef]()
    for _ in range(_MOST_ATTEMPTS):
        with contextlib.suppress(StartAgain):
            attempt = Attempt(facts, calls, kernels, decided, definitions)
            try:
                return _File(attempt, attempt.public_functions()).draft()
            except RecursionError:
                raise attempt.error("branches or calls that nest so deeply") from None
    raise attempt.error("this operator, whose types do not settle")


class _File:
    def __init__(self, attempt: Attempt, public: list[Function]) -> None:
        self._attempt, self._functions = attempt, list(public)
        self._used: dict[Var, None] = {}
        helpers = {each.function.var: each.function for each in attempt.helpers.values()}
        for function in self._functions:
            for var in (var for each in expressions_under(function.body) for var in variables(each)):
                if var.is_global and var not in self._used:
                    self._used[var] = None
                    self._functions += filter(None, [helpers.get(var)])
        self._constants = {key: each for key, each in attempt.constants.items() if each[0] in self._used}
        self._kernels = {
            str(key): var for key, (var, _) in self._constants.items() if var.type.kind == "kernel"
        }
        self._name_items(public)
        lacking: dict[str, list[str]] = {}
        for place, assumption in sorted(attempt.arms.lacking().items()):
            lacking.setdefault(assumption, []).append(f"{Path(place.file).name}:{place.line}")
        for assumption, places in lacking.items():
            attempt.notes[f"The Rust {assumption}. It lacks the other case at {', '.join(places)}."] = None

    def _name_items(self, public: list[Function]) -> None:
        taken = {"ALL"}
        for function in self._functions:
            taken |= (
                {var.rust for each in public for var in each.parameters} if not function.is_public else set()
            )
            function.var.rust = names.unique(names.variable(function.var.name, RESERVED), taken)
            taken.add(function.var.rust)
        for var, value in self._constants.values():
            is_supplied = value is None and var.type.kind == "function"
            word = names.snake(var.name) if is_supplied else names.snake(var.name).upper()
            var.rust = names.unique(word, taken)
            taken.add(var.rust)

    def draft(self) -> Draft:
        attempt, facts = self._attempt, self._attempt.facts
        printed = [FunctionPrinter(each, attempt.types, facts.files).lines() for each in self._functions]
        body = [line for lines in printed for line in [("", None), *lines]]
        imports = (
            " as ".join(dict.fromkeys((attempt.kernels[name].constant, var.rust)))
            for name, var in self._kernels.items()
        )
        head = [
            f"//! Port of the cuTile Python operator `{names.comment_text(facts.kernel)}`.",
            *(f"//!\n//! {names.comment_text(note)}" for note in self._notes()),
            "",
            *sorted(f"use tileport_support::kernels::{each};" for each in imports),
            "use tileport_support::ops::*;",
            *self._constant_lines(),
            *self._struct_lines("\n".join(text for text, _ in body)),
        ]
        lines: list[Line] = [(line, None) for text in head for line in text.split("\n")]
        rust, line_map = format_lines([*lines, *body])
        gaps = self._gaps()
        remarks = tuple(remarks_on(attempt, self._functions, gaps))
        supplied = {var.rust: slots for var, slots in attempt.supplied_slots.items() if var in self._used}
        lacking = tuple(gaps | attempt.arms.lacking())
        return Draft(rust, line_map, _SETTINGS, lacking, remarks, supplied)

    def _gaps(self) -> dict[Place, str]:
        found = (gap for each in self._functions for gap in gaps_in(each.body))
        return {
            gap.place: gap.head.args[0].texts[0]
            for gap in found
            if isinstance(gap.head, Code) and isinstance(gap.head.args[0], Code)
        }

    def _notes(self) -> list[str]:
        omitted = [f"`{name}`" for name in self._attempt.omitted]
        return [
            *[f"It has no parameter for {', '.join(omitted)}, and does what the Python does without."]
            * bool(omitted),
            *self._attempt.notes,
        ]

    def _constant_lines(self) -> list[str]:
        types = self._attempt.types
        lines = []
        for var, value in self._constants.values():
            type = "&[Tuned]" if var.type.kind == "function" and value else value and types.owned(var.type)
            lines += [f"const {var.rust}: {type} = {value.texts[0]};"] if value else []
        return [*[""] * bool(lines), *lines]

    def _struct_lines(self, text: str) -> list[str]:
        """Of those that the text names, and of their fields."""
        types, lines, done = self._attempt.types, list[str](), set[str]()
        while name := next(
            (n for n in list(types.structs) if n not in done and re.search(rf"\b{n}\b", text)), None
        ):
            record = types.structs[name]
            fields = [
                f"pub {each}: {types.owned(part)},"
                for each, part in zip(field_names(record), record.parts, strict=True)
            ]
            lines += [
                "",
                f"#[derive({'Debug, ' * _is_printable(record)}Clone{', Copy' * record.is_copy})]",
                f"pub struct {name} {{",
                *fields,
                "}",
            ]
            text += " ".join(fields)
            done.add(name)
        return lines


def _is_printable(type: Type) -> bool:
    """Rust's tuples are up to a length of 12."""
    return (type.kind != "tuple" or len(type.parts) <= 12) and all(map(_is_printable, type.parts))
