"""Runs a launcher's Rust on terms, along one path. What is outside the subset ends the proof."""

import functools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from tree_sitter import Node

from workbench.base.rust_syntax import line_of, text_of, tokens
from workbench.verify.proof.launcher import rust_floats
from workbench.verify.proof.launcher import rust_numbers as numbers
from workbench.verify.proof.launcher.arguments import Arguments, SymbolicArray, code_of, paired
from workbench.verify.proof.launcher.builder import PlanBuilder
from workbench.verify.proof.launcher.rust_file import (
    RustFile,
    check_plain,
    generics_of,
    parameters_of,
    part,
    parts,
    path_of,
    unread,
)
from workbench.verify.proof.launcher.rust_numbers import FLOATS, INTEGERS, RustNumber, Unread
from workbench.verify.proof.launcher.support import (
    FUNCTIONS,
    Optional,
    Outcome,
    Slice,
    Support,
    count,
    integer,
    truth,
)
from workbench.verify.proof.symbolic.terms import Formula

Names = dict[str, Any]
_DEEPEST_CALL = 8


@dataclass(frozen=True)
class PathChoice:
    """The side that a path takes at a test. `site` tells the tests of a file apart."""

    site: tuple[int, ...]
    line: int
    test: Formula = field(compare=False)
    taken: bool

    def __str__(self) -> str:
        return f"a test in Rust line {self.line} is {str(self.taken).lower()}"


class _Return(Exception):
    def __init__(self, value: Any) -> None:
        self.value = value


class LauncherRun:
    """One path through `launch`. `choose` is asked at each test that is no constant."""

    def __init__(
        self,
        file: RustFile,
        arguments: Arguments,
        ranks: dict[str, int],
        choose: Callable[[Formula], bool],
        free: Collection[int] = (),
    ) -> None:
        self._file, self._arguments, self._choose, self._terms = file, arguments, choose, arguments.terms
        self._support = Support(self._terms, arguments.arch, ranks, self._decide, free)
        # When no `?` has left the current function so far.
        self._ok = self._terms.true
        self._calls: list[Node] = []
        self._at = file.functions["launch"]
        self.decisions: list[PathChoice] = []

    def launch(self) -> PlanBuilder | None:
        """The launch, whose `ok` says when the path admits it; None if it never does."""
        launcher = self._file.functions["launch"]
        try:
            fits, values = self._parameters()
            result = self._enter(launcher, launcher, values)
        except Unread:
            raise unread(launcher, "the signature") from None
        if not isinstance(result, Outcome):
            raise unread(launcher, "the result")
        return result.value.requiring(result.ok & fits) if isinstance(result.value, PlanBuilder) else None

    def _parameters(self) -> tuple[Formula, list[Any]]:
        arguments, signature, fits = self._arguments, self._file.signature, self._terms.true
        values: list[Any] = [tuple(RustNumber(size, "u32") for size in arguments.grid)]
        parameters = paired(signature, arguments.names)
        types: dict[str, Formula] = {}
        for name in sorted(arguments.arrays, key=lambda name: parameters[name].may_be_placeholder):
            types.setdefault(parameters[name].element, arguments.arrays[name].dtype)
        for name, parameter in parameters.items():
            kind = parameter.element
            if array := arguments.arrays.get(name):
                has_type = array.dtype.equals(types[kind] if kind in signature.generics else code_of(kind))
                if parameter.may_be_placeholder:
                    fits &= has_type | ~array.is_given
                else:
                    fits &= has_type & (array.is_given | self._terms.of(parameter.is_optional))
                values.append(Optional(array.is_given, array) if parameter.is_optional else array)
            elif kind in FLOATS:
                values.append(RustNumber(numbers.rounded(arguments.numbers[name], kind), kind))
            elif (term := arguments.numbers[name]).sort == "Int" and (kind in INTEGERS or kind == "bool"):
                fits &= term.within(*INTEGERS.get(kind, (0, 1)))
                values.append(RustNumber(term.equals(1) if kind == "bool" else term, kind))
            else:
                raise Unread
        return fits, values

    def _decide(self, test: Formula) -> bool:
        if test.is_constant:
            return bool(test.data)
        known = [each.taken for each in self.decisions if each.test is test]
        site = (*(call.start_byte for call in self._calls), self._at.end_byte, test.number)
        self.decisions.append(
            PathChoice(site, line_of(self._at), test, known[0] if known else self._choose(test))
        )
        return self.decisions[-1].taken

    def _enter(self, call: Node, function: Node, values: Sequence[Any]) -> Any:
        if len(self._calls) > _DEEPEST_CALL:
            raise Unread
        check_plain(function, "body")
        names: Names = {}
        nodes, generics = parts(part(function, "parameters")), generics_of(function)
        for node, parameter, value in zip(nodes, parameters_of(function), values, strict=True):
            self._bind(part(node, "pattern"), _typed(value, parameter.element), names)
            array = value.value if isinstance(value, Optional) else value
            if isinstance(array, SymbolicArray) and parameter.element in generics:
                names.setdefault(f"{parameter.element}::DTYPE", RustNumber(array.dtype, "str"))
        outer, self._ok = self._ok, self._terms.true
        self._calls.append(call)
        try:
            result = self._value(part(function, "body"), names)
        except _Return as returned:
            result = returned.value
        self._calls.pop()
        ok, self._ok = self._ok, outer
        if isinstance(result, Outcome):
            return Outcome(ok & result.ok, result.value)
        return _typed(result, text_of(function.child_by_field_name("return_type")))

    def _bind(self, pattern: Node, value: Any, names: Names) -> None:
        inner = [child for child in pattern.children if child.is_named or child.type == "_"]
        if pattern.type in ("tuple_pattern", "slice_pattern") and isinstance(value, tuple) and len(value) > 1:
            for each, item in zip(inner, value, strict=True):
                self._bind(each, item, names)
        elif pattern.type == "identifier" and text_of(pattern).isascii():
            names[text_of(pattern).removeprefix("r#")] = value
        elif text_of(pattern) != "_":
            raise Unread

    def _value(self, node: Node, names: Names) -> Any:
        self._terms.spend(1)
        try:
            return self._expression(node, names)
        except (Unread, AttributeError, IndexError, TypeError, ValueError):
            # rustc has checked the types, so a value of the wrong kind is one that the subset lacks.
            raise unread(node.child_by_field_name("function") or node) from None

    def _expression(self, node: Node, names: Names) -> Any:
        def value(name: str) -> Any:
            return self._value(part(node, name), names)

        inner, text = parts(node), text_of(node)
        match node.type:
            case "block":
                return self._block(inner, dict(names))
            case "unsafe_block" | "parenthesized_expression" | "else_clause" | "expression_statement":
                return self._value(inner[0], names)
            case "reference_expression":
                return value("value")
            case "integer_literal" | "float_literal":
                return numbers.literal(self._terms, text)
            case "boolean_literal":
                return RustNumber(self._terms.of(text == "true"), "bool")
            case "string_literal":
                return self._support.text(text[1:-1]) if re.fullmatch(r'"\w*"', text) else None
            case "identifier" | "scoped_identifier":
                return self._named(path_of(node) if inner else text.removeprefix("r#"), names)
            case "tuple_expression" | "unit_expression" | "array_expression" if ";" not in map(
                text_of, node.children
            ):
                return tuple(self._value(each, names) for each in inner)
            case "field_expression" if isinstance(items := value("value"), tuple):
                return items[int(text_of(part(node, "field")))]
            case "index_expression":
                items, index = (self._value(each, names) for each in inner)
                return (items.items if isinstance(items, Slice) else items)[count(index)]
            case "unary_expression":
                operand = self._value(inner[0], names)
                return operand if text[0] == "*" else numbers.unary(text[0], operand)
            case "type_cast_expression":
                return numbers.cast(value("value"), text_of(part(node, "type")))
            case "binary_expression":
                return self._binary(node, names)
            case "if_expression":
                return self._branch(node, names)
            case "try_expression" if isinstance(outcome := self._value(inner[0], names), Outcome):
                if outcome.ok is self._terms.false and outcome.value is None:
                    raise _Return(outcome)
                self._ok &= outcome.ok
                return outcome.value
            case "return_expression":
                raise _Return(self._value(inner[0], names) if inner else ())
            case "closure_expression" if not _leaves(node, "?"):
                return functools.partial(self._closure, node, dict(names))
            case "call_expression":
                return self._call(node, names)
        raise Unread

    def _closure(self, node: Node, names: Names, value: Any) -> Any:
        (pattern,), names = parts(part(node, "parameters")), dict(names)
        self._bind(pattern, value, names)
        return self._value(part(node, "body"), names)

    def _block(self, statements: list[Node], names: Names) -> Any:
        result: Any = ()
        for node in statements:
            if node.type == "let_declaration" and not node.child_by_field_name("alternative"):
                value = self._value(part(node, "value"), names)
                self._bind(
                    part(node, "pattern"), _typed(value, text_of(node.child_by_field_name("type"))), names
                )
                result = ()
            elif node.type != "empty_statement":
                result = self._value(node, names)
                result = () if node.children[-1:] and node.children[-1].type == ";" else result
        return result

    def _named(self, name: str, names: Names) -> Any:
        if name in names:
            return names[name]
        if item := self._file.constants.get(name):
            check_plain(item, "value")
            return _typed(self._value(part(item, "value"), {}), text_of(part(item, "type")))
        return self._support.constant(name)

    def _binary(self, node: Node, names: Names) -> RustNumber:
        sign = text_of(part(node, "operator"))
        left, right = self._value(part(node, "left"), names), part(node, "right")
        if sign in ("&&", "||"):
            if _leaves(right):
                raise Unread
            # A `?` on the right refuses only where that side is worked out.
            before, self._ok = self._ok, self._terms.true
            try:
                other = self._value(right, names)
            except _Return:
                raise Unread from None
            self._ok = before & (truth(left) if sign == "&&" else ~truth(left)).implies(self._ok)
            return numbers.binary(sign[0], left, other)
        other = self._value(right, names)
        if sign in ("==", "!=") and not isinstance(left, RustNumber):
            same = self._are_equal(left, other)
            return RustNumber(same if sign == "==" else ~same, "bool")
        return numbers.binary(sign, left, other)

    def _are_equal(self, *sides: Slice | tuple[RustNumber, ...]) -> Formula:
        a, b = (Slice(self._terms.of(len(side)), side) if isinstance(side, tuple) else side for side in sides)
        if min(a.length.low, b.length.low) < 0:
            raise Unread
        pairs = enumerate(zip(a.items, b.items, strict=False))
        same = ((a.length > axis).implies(integer(x).equals(integer(y))) for axis, (x, y) in pairs)
        return a.length.equals(b.length) & self._terms.all(same)

    def _branch(self, node: Node, names: Names) -> Any:
        test = truth(self._value(part(node, "condition"), names))
        then, otherwise = part(node, "consequence"), node.child_by_field_name("alternative")
        if otherwise is None and not _leaves(then) and not test.is_constant:
            # With no assignments in the subset, such an arm can only refuse. So it makes no new path.
            before, self._ok = self._ok, self._terms.true
            try:
                self._value(then, names)
            except _Return:
                self._ok = self._terms.false
            self._ok = before & test.implies(self._ok)
            return ()
        self._at = part(node, "condition")
        arm = then if self._decide(test) else otherwise
        return self._value(arm, names) if arm else ()

    def _call(self, node: Node, names: Names) -> Any:
        function, given = part(node, "function"), parts(part(node, "arguments"))
        args: list[Any] = []
        if function.type == "generic_function":
            (kind,), function = parts(part(function, "type_arguments")), part(function, "function")
            if text_of(function.child_by_field_name("field")) != "dtype_of":
                raise Unread
            is_generic = text_of(kind) not in (*INTEGERS, *FLOATS, "bool", "f16", "bf16")
            args = [
                self._named(f"{text_of(kind)}::DTYPE", names)
                if is_generic
                else self._support.text(text_of(kind))
            ]
        is_method = function.type == "field_expression"
        receiver = self._value(part(function, "value"), names) if is_method else None
        name = text_of(part(function, "field")) if is_method else path_of(function).removeprefix("r#")
        if not is_method and name in names:
            raise Unread
        if (name, is_method) == ("Err", False) and not _leaves(node, "?"):
            return Outcome(self._terms.false, None)
        if name == "Launch::new":
            module, _, last = path_of(given.pop(0)).partition("::")
            if module not in self._file.modules or last != "__module_ast_self":
                raise Unread
        args += [self._value(each, names) for each in given]
        self._at = function.child_by_field_name("field") or node
        if is_method:
            return self._support.method(receiver, name, args)
        if name in self._file.functions:
            return self._enter(node, self._file.functions[name], args)
        if name in rust_floats.FUNCTIONS:
            return rust_floats.applied(name, *args)
        if name in FUNCTIONS:
            return getattr(self._support, name)(*args)
        if name == "Launch::new":
            return PlanBuilder(integer(args[0]), tuple(map(integer, args[1])), self._terms.true)
        if name in ("Ok", "Some"):
            return (Outcome if name == "Ok" else Optional)(self._terms.true, args[0])
        kind_name, _, last = name.partition("::")
        if last != "from":
            raise Unread
        return numbers.cast(args[0], kind_name)


def _leaves(node: Node, *also: str) -> bool:
    """Goes by tokens, so that a macro's arguments count."""
    return any(text_of(token) in ("return", *also) for token in tokens(node))


def _typed(value: Any, kind: str) -> Any:
    return value.typed(kind) if isinstance(value, RustNumber) else value
