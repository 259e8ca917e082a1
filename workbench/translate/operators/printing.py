"""Prints one function. It names the variables, and moves a value where nothing uses it afterwards."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from workbench.base.errors import Place
from workbench.translate.operators import comments
from workbench.translate.operators.parameters import RESERVED
from workbench.translate.operators.spelling import TypeSpeller
from workbench.translate.operators.tree import (
    Binding,
    Block,
    Code,
    Expression,
    Function,
    Statement,
    Var,
    code,
    expressions_under,
    is_loose,
    negated,
    presence_of,
    statements_under,
    tuple_of,
    variables,
    walk,
)
from workbench.translate.rust import names
from workbench.translate.rust.functions import Line

_UNNAMED = {
    "tensor": "tensor",
    "list": "items",
    "kernel": "kernel",
    "shape": "shape",
    "record": "config",
    "bool": "holds",
}
_CONTRACT = "/// The contract of each unsafe kernel's `launch` must hold for the arguments that it gets here."


def _with_bases(found: Iterable[Var]) -> set[Var]:
    return {each for var in found for each in (var, *_with_bases(var.bases))}


def _uses(block: Block) -> set[Var]:
    return {var for each in expressions_under(block) for var in variables(each)}


class FunctionPrinter:
    def __init__(self, function: Function, types: TypeSpeller, files: Mapping[str, str]) -> None:
        self._function, self._types, self._files = function, types, files
        self._lines: list[Line] = []
        self._told: set[Place] = {function.place}
        self._used = {var for each in expressions_under(function.body) for var in variables(each)}
        self._altered = {var for each in statements_under(function.body) for var in each.alters}

    def lines(self) -> list[Line]:
        function = self._function
        device = [var for var in function.ambient if var.type.kind != "function"]
        taken: set[Var] = _uses(function.body)
        for var in function.parameters:
            self._name(var, taken | set(function.parameters))
        typed = [(var, "&dyn Device") for var in device]
        typed += [
            (var, self._types.borrowed(var.type))
            for var in (*function.parameters, *function.ambient[len(device) :])
        ]
        declared = [f"{'_' * (var not in self._used)}{var.rust}: {type}" for var, type in typed]
        result = self._types.owned(function.result)
        result = f" -> Result<{result}>" if function.is_fallible else f" -> {result}" * (result != "()")
        doc = comments.documentation(function.doc)
        doc += [*["///"] * bool(doc), "/// # Safety", _CONTRACT] * function.is_unsafe
        doc += ["#[allow(clippy::too_many_arguments)]"] * (len(declared) > 7)
        keywords = f"{'pub ' * function.is_public}{'unsafe ' * function.is_unsafe}fn"
        head = f"{keywords} {function.var.rust}({', '.join(declared)}){result} {{"
        self._lines += [(line, function.place) for line in (*doc, head)]
        self._block(function.body, set(), is_last=True)
        return [*self._lines, ("}", None)]

    def _name(self, var: Var, in_scope: set[Var]) -> None:
        """It may hide an earlier variable of its name, unless that is still needed."""
        wanted = names.variable(var.name or _UNNAMED.get(var.type.kind, "value"), RESERVED)
        var.rust = var.rust or names.unique(wanted, {each.rust for each in in_scope if each is not var})

    def _pattern(self, var: Var, later: set[Var]) -> str:
        if var.type.kind == "tuple" and not var.type.parts:
            return f"({', '.join(self._pattern(each, later | set(var.bases)) for each in var.bases)})"
        if var not in self._used:
            return "_"
        self._name(var, later)
        return f"{'mut ' * (var in self._altered)}{var.rust}"

    def _text(self, node: Expression, later: set[Var]) -> str:
        later = _with_bases(later)
        counts = Counter(each for var in variables(node) for each in _with_bases([var]))

        def spelled(part: Expression, needs: Binding) -> str:
            if isinstance(part, Var):
                return part.rust
            if part.tag in ("own", "operand") and part.texts == ("", ""):
                [inner] = part.args
                is_needed = (
                    part.tag == "own" and isinstance(inner, Var) and (inner in later or counts[inner] > 1)
                )
                return spelled(inner, needs) + ".clone()" * is_needed
            args = [spelled(arg, need) for arg, need in zip(part.args, part.needs, strict=True)]
            text = "".join(piece for pair in zip(part.texts, [*args, ""], strict=True) for piece in pair)
            if part.tag == "struct":
                pieces = [
                    re.sub(rf"\b{re.escape(a)}: $", "", t) for t, a in zip(part.texts, args, strict=False)
                ]
                text = "".join(t + a for t, a in zip(pieces, args, strict=True)) + part.texts[-1]
            return f"({text})" if part.binding < needs else text

        return spelled(node, Binding.OPEN)

    def _add(self, text: str, place: Place | None) -> None:
        self._lines.append((text, place))

    def _block(self, block: Block, after: set[Var], is_last: bool = False) -> None:
        """`after` has the variables that are used once it has ended. `is_last` if that ends the function."""
        later = [after | _uses(Block([], block.results))]
        for statement in reversed(block.statements):
            later.append(later[-1] | _uses(Block([statement])))
        for at, statement in enumerate(block.statements):
            if statement.place not in self._told:
                self._told.add(statement.place)
                said = comments.lines_before(self._files, statement.place)
                self._lines += [(line, statement.place) for line in said if line or at]
            if any(isinstance(each, Code) and each.tag == "unsafe" for each in walk(statement.head)):
                self._add("// SAFETY: the caller upholds the same contract.", statement.place)
            self._statement(statement, later[-2 - at], is_last and at == len(block.statements) - 1)
        if block.results:
            results = block.results[0] if len(block.results) == 1 else tuple_of(block.results)
            self._add(self._text(results, after), self._lines[-1][1])

    def _statement(self, statement: Statement, later: set[Var], is_last: bool) -> None:
        head, place, inside = (
            statement.head,
            statement.place,
            _uses(Block([], [])).union(*map(_uses, statement.blocks)),
        )
        if statement.kind == "exit":
            self._exit(head, later, is_last, place)
        elif statement.kind == "if":
            self._if(statement, later, is_last)
        elif statement.kind == "let_else":
            assert statement.binder
            text, at = self._text(head, later | inside), len(self._lines)
            self._add("", place)
            self._block(statement.blocks[0], set())
            self._lines[at] = f"let Some({self._pattern(statement.binder, later)}) = {text} else {{", place
            self._add("};", None)
        elif statement.kind in ("for", "loop"):
            self._loop(statement, later, inside)
        else:
            text = self._text(head, later)
            is_unread = self._used.isdisjoint(statement.defines) and not statement.pattern.startswith("[")
            is_call = isinstance(head, Code) and head.texts[-1].rstrip(" }").endswith((")", "?"))
            is_bare = is_unread and (is_call or not statement.defines)
            self._add(f"{'' if is_bare else self._let(statement, later, [head])}{text};", place)

    def _let(self, statement: Statement, later: set[Var], values: list[Expression]) -> str:
        defines = statement.defines
        parts = [self._pattern(var, later | set(defines)) for var in defines]
        pattern = statement.pattern or ("{}" if len(parts) == 1 else f"({', '.join(['{}'] * len(parts))})")
        types = [(self._types.borrowed if var.is_ref else self._types.owned)(var.type) for var in defines]
        declared = f": {pattern.format(*types)}" if all(map(is_loose, values)) else ""
        return f"let {pattern.format(*parts)}{declared} = "

    def _exit(self, head: Expression, later: set[Var], is_last: bool, place: Place) -> None:
        assert isinstance(head, Code)
        if head.tag == "return" and self._function.is_fallible:
            value = head.args[0]
            while isinstance(value, Code) and value.tag == "own" and isinstance(value.args[0], Code):
                value = value.args[0]
            is_result = (
                isinstance(value, Code)
                and value.binding == Binding.POSTFIX
                and value.texts[-1].endswith(")?")
            )
            if isinstance(value, Code) and is_result:
                head = code("return {}", replace(value, texts=(*value.texts[:-1], value.texts[-1][:-1])))
            else:
                head = code("return Ok({})", value)
        text = self._text(head, later if head.tag in ("break", "continue") else set())
        if not (is_last and text == "return ()"):
            self._add(text.removeprefix("return ") if is_last else f"{text.removesuffix(' ()')};", place)

    def _if(self, statement: Statement, later: set[Var], is_last: bool) -> None:
        yes, no = statement.blocks
        if self._is_assertion(statement, later):
            return
        start = len(self._lines)
        self._arms(statement, "", later, is_last and not statement.defines)
        self._add("};" if statement.defines else "}", None)
        if statement.defines:
            columns = [
                tuple_of([]) if not all(map(is_loose, pair)) else pair[0]
                for pair in zip(yes.results, no.results, strict=True)
            ]
            is_open = any(isinstance(each, Code) and each.loose for each in columns)
            text, place = self._lines[start]
            self._lines[start] = (
                self._let(statement, later, [] if is_open else [statement.head]) + text,
                place,
            )

    def _arms(self, statement: Statement, opening: str, later: set[Var], is_last: bool) -> None:
        (yes, no), head, binder = statement.blocks, statement.head, statement.binder
        if binder and binder not in self._used:
            head, binder = presence_of(head), None
        if not (yes.statements or yes.results or binder):
            yes, no, head = no, yes, negated(head)
        test = self._text(head, later | _uses(yes) | _uses(no))
        if binder:
            test = f"let Some({self._pattern(binder, _uses(yes))}) = {test}"
        self._add(f"{opening}if {test} {{", statement.place)
        self._block(yes, later, is_last)
        chained = no.statements[0] if len(no.statements) == 1 and no.statements[0].kind == "if" else None
        passed_on = [
            each.args[0] if isinstance(each, Code) and each.tag == "own" else each for each in no.results
        ]
        if chained and passed_on == chained.defines and not self._only_raises(chained):
            self._arms(chained, "} else ", later, is_last)
        elif no.statements or no.results:
            self._add("} else {", statement.place)
            self._block(no, later, is_last)

    def _only_raises(self, statement: Statement) -> Code | None:
        """The `raise` of an assertion whose message is a literal."""
        yes, no = statement.blocks
        head = (
            yes.statements[0].head
            if len(yes.statements) == 1 and not no.statements and not statement.binder
            else None
        )
        is_plain = (
            isinstance(head, Code)
            and head.tag == "raise"
            and len(head.args) == 2
            and not list(walk(head.args[1]))[1:]
        )
        return (
            head
            if isinstance(head, Code)
            and is_plain
            and getattr(head.args[0], "texts", ()) == ('"AssertionError"',)
            else None
        )

    def _is_assertion(self, statement: Statement, later: set[Var]) -> bool:
        if raised := self._only_raises(statement):
            self._add(
                self._text(code("ensure({}, {})?;", negated(statement.head), raised.args[1]), later),
                statement.place,
            )
        return bool(raised)

    def _loop(self, statement: Statement, later: set[Var], inside: set[Var]) -> None:
        [body] = statement.blocks
        own = {var for each in statements_under(body) for var in (*each.defines, each.binder)} | {
            statement.binder
        }
        own |= set(
            statement.binder.bases if statement.binder and statement.binder.type.kind == "tuple" else ()
        )
        again = later | (_with_bases(inside) - own) | set(variables(statement.head))
        first = body.statements[0] if body.statements else None
        if statement.binder:
            head = self._text(statement.head, again)
            opening = f"for {self._pattern(statement.binder, inside)} in {head} {{"
        elif first and first.kind == "if" and not first.binder and _is_break(first):
            opening, body = f"while {self._text(negated(first.head), again)} {{", Block(body.statements[1:])
        else:
            opening = "loop {"
        self._add(opening, statement.place)
        self._block(body, again)
        self._add("}", None)


def _is_break(statement: Statement) -> bool:
    yes, no = statement.blocks
    return not no.statements and [getattr(each.head, "tag", "") for each in yes.statements] == ["break"]
