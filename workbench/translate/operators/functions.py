"""Calls. A helper becomes a Rust function if its arguments and its result can be Rust values.

Any other, such as a closure or a decorator's wrapper, is written out where it is called.
"""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.base.errors import Place
from workbench.translate.operators import containers, kinds
from workbench.translate.operators.branches import branch, unwrap
from workbench.translate.operators.builder import CACHES, Diverged
from workbench.translate.operators.conversions import loaded, type_of
from workbench.translate.operators.decisions import StartAgain
from workbench.translate.operators.kinds import BOOL, Type
from workbench.translate.operators.library.registry import call_library
from workbench.translate.operators.members import CONTEXT
from workbench.translate.operators.statements import YIELDED, Exit, Statements, own_nodes
from workbench.translate.operators.tidying import summary, tidy
from workbench.translate.operators.tree import Block, Function, Statement, Var, code, statements_under
from workbench.translate.operators.values import (
    MISSING,
    NOTHING,
    Ambient,
    Apply,
    Closure,
    Dyn,
    Either,
    Frame,
    Items,
    Known,
    Library,
    Partial,
    PlainClass,
    Ref,
    Struct,
    Value,
)

Bound = dict[str, Value]


@dataclass(frozen=True)
class _Helper:
    """`fixed` has the arguments that the Rust function does without."""

    function: Function
    parameters: Mapping[str, Var]
    fixed: Bound


class Functions(Statements):
    helpers: dict[str, _Helper]
    active: list[ast.AST]
    # The keys of the operator's own functions, inside and outside their decorators.
    own: set[object]

    def call(self, function: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        return self.invoke(function, args, keywords, None)

    def returned(self, node: ast.expr) -> Value:
        if not isinstance(node, ast.Call):
            return self.evaluate(node)
        function = self.evaluate(node.func)
        return (
            NOTHING
            if self.is_talk(function)
            else self.invoke(function, *self.arguments(node, function), self.exit)
        )

    def invoke(
        self, function: Value, args: Sequence[Value], keywords: Mapping[str, Value], exit: Exit | None
    ) -> Value:
        """With an `exit`, the call is the last thing in a Rust function, so its `return`s are Rust's."""
        match function:
            case Library():
                return call_library(self, function, args, keywords)
            case Closure():
                return self._call_closure(function, self._bind(function, args, keywords), exit)
            case Apply():
                context = [self.context_for(args)] * function.has_context
                with self.without_grad():
                    return self._in_place(
                        function.forward, self._bind(function.forward, [*context, *args], keywords), exit
                    )
            case Partial():
                return self.invoke(
                    function.function, [*function.args, *args], {**function.keywords, **keywords}, exit
                )
            case Either():
                arms = (
                    functools.partial(self.call, each, args, keywords) for each in (function.yes, function.no)
                )
                return branch(self, function.condition, *arms)
            case PlainClass():
                given = {**function.defaults, **dict(zip(function.fields, args, strict=False)), **keywords}
                return self.new("object", {name: given.get(name, MISSING) for name in function.fields})
        return self.refuse("a call of this value", function)

    @contextlib.contextmanager
    def without_grad(self) -> Iterator[None]:
        outer, self.copies_keep_grad = self.copies_keep_grad, False
        try:
            yield
        finally:
            self.copies_keep_grad = outer

    def context_for(self, args: Sequence[Value]) -> Ref:
        def needs_gradient(value: Value) -> Value:
            if isinstance(value, Dyn) and value.type.is_optional:
                return unwrap(self, value, needs_gradient, lambda: Known(False))
            is_array = isinstance(value, Dyn) and value.type.kind == "tensor"
            return (
                Dyn(BOOL, code("{}.requires_grad()", self.tensor(value).code)) if is_array else Known(False)
            )

        return self.new(
            "object", {CONTEXT: Known(True), "needs_input_grad": Items(tuple(map(needs_gradient, args)))}
        )

    def _bind(self, closure: Closure, args: Sequence[Value], keywords: Mapping[str, Value]) -> Bound:
        declared, extra = closure.node.args, dict(keywords)
        positional = [each.arg for each in (*declared.posonlyargs, *declared.args)]
        bound = dict(zip(positional, args, strict=False))
        for name in (*positional[len(args) :], *(each.arg for each in declared.kwonlyargs)):
            default = closure.defaults.get(name)
            given = extra.pop(name, MISSING)
            bound[name] = self.present(given) if default is None else containers.or_else(self, given, default)
        if declared.vararg:
            bound[declared.vararg.arg] = Items(tuple(args[len(positional) :]))
        if declared.kwarg:
            bound[declared.kwarg.arg] = self.new("dict", extra)
        is_over = (len(args) > len(positional) and not declared.vararg) or (
            set(extra) - {"$open"} and not declared.kwarg
        )
        if is_over or MISSING in bound.values():
            self.refuse("this call, whose arguments do not fit the function")
        return bound

    def _call_closure(self, closure: Closure, bound: Bound, exit: Exit | None) -> Value:
        frozen = {name: self.freeze(value) for name, value in bound.items()}
        fixed: Bound = {
            name: each
            for name, each in frozen.items()
            if isinstance(each, Ambient) or each in (Struct({}, "dict"), Items(()))
        }
        types = {name: type_of(each) for name, each in frozen.items() if name not in fixed}
        passed = {
            name: type
            for name, type in types.items()
            if type and not type.has("undecided") and not type.has("never")
        }
        has_keywords = closure.node.args.kwarg and closure.node.args.kwarg.arg in passed
        is_expanded = closure.key in self.decided.expanded | self.own
        if closure.parent or is_expanded or has_keywords or len(passed) < len(types):
            return self._in_place(closure, bound, exit)
        if all(isinstance(frozen[name], Known) for name in passed) and (
            known := self._constant_result(closure, bound)
        ):
            return known
        return self._call_helper(self._helper(closure, frozen, passed, fixed), frozen)

    @contextlib.contextmanager
    def _entered(self, closure: Closure, exit: Exit | None) -> Iterator[None]:
        if closure.node in self.active:
            self.refuse("a function that calls itself")
        outer = getattr(self, "frame", None), self.exit, self.running, self.place
        self.frame, self.exit, self.running = Frame(self.new("frame", {}), closure), exit, None
        self.active.append(closure.node)
        try:
            yield
        finally:
            self.active.pop()
            self.frame, self.exit, self.running, self.place = outer[0] or self.frame, *outer[1:]

    def _in_place(self, closure: Closure, bound: Bound, exit: Exit | None) -> Value:
        node = closure.node
        body = [node.body] if isinstance(node, ast.Lambda) else node.body
        is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own_nodes(body))
        with self._entered(closure, None if is_generator else exit):
            for name, value in bound.items():
                self.assign(ast.Name(name), value)
            if isinstance(node, ast.Lambda):
                return self.evaluate(node.body)
            if is_generator:
                self.slots(self.frame.ref)[YIELDED] = made = self.named(
                    self.new_list(Items(()), node), "items"
                )
                self.run(node.body)
                return made
            return self.run(node.body)

    def _constant_result(self, closure: Closure, bound: Bound) -> Value | None:
        """What the function gives for these constants, if that is one too."""
        trial, heap, result = Block(), self.snapshot(), None
        with self.inside(trial), contextlib.suppress(Diverged):
            result = _plain(self.freeze(self._in_place(closure, bound, None)))
        self.heap = heap
        tidy(trial)
        return None if trial.statements else result

    def function(
        self, var: Var, closure: Closure, parameters: list[Var], body: Callable[[Exit], Value], exit: Exit
    ) -> Function:
        """A Rust function whose statements `body` emits."""
        block, heap, outer, self.heap = Block(), self.heap, self.exit, {CACHES: {}}
        place = Place(self.facts.functions[closure.key].file, closure.node.lineno)
        try:
            with self.inside(block), contextlib.suppress(Diverged):
                self.place = place
                value = body(exit)
                self.exit = exit
                self.finish(value)
        finally:
            self.heap, self.exit = heap, outer
        kept = set(statements_under(block))
        returns = [(statement, value) for statement, value in exit.returns if statement in kept]
        result = self._result_type([value for _, value in returns], place)
        for statement, value in returns:
            padded = _padded(value, result)
            statement.head = code("return {}", self.give(padded, result), tag="return")
        tidy(block)
        doc = ast.get_docstring(closure.node) if isinstance(closure.node, ast.FunctionDef) else ""
        return summary(Function(var, place, doc or "", parameters, block, result), self.gpu)

    def _result_type(self, values: list[Value], place: Place) -> Type:
        self.place, outer = place, self.place
        types = [type_of(value) for value in values]
        type = kinds.join_all(types) or kinds.join_all(type_of(_as_tuple(value)) for value in values)
        is_helper = bool(self.general)
        if type is None or (
            is_helper and (type.has("undecided") or type.has("never") or type.flavour == "dict")
        ):
            self.need_constant("this function's results, which have no one type")
        self.place = outer
        if not is_helper and type.kind == "record" and type.flavour in ("", "dict"):
            type = replace(type, flavour=f"{type.flavour} output".strip())
        return kinds.NONE if type == kinds.NEVER else kinds.stored(type)

    def _helper(self, closure: Closure, frozen: Bound, passed: dict[str, Type], fixed: Bound) -> _Helper:
        key = closure.key
        earlier = self.decided.signatures.setdefault(key, passed)
        wider = {name: kinds.join(earlier.get(name, kinds.NEVER), type) for name, type in passed.items()}
        signature = {name: type for name, type in wider.items() if type}
        if signature.keys() != earlier.keys() or (key in self.helpers and self.helpers[key].fixed != fixed):
            self.expand(key)
        self.decided.signatures[key] = signature
        if key in self.helpers and signature != earlier:
            raise StartAgain
        if key not in self.helpers:
            self.general.append(key)
            try:
                self.helpers[key] = self._new_helper(closure, frozen, signature, fixed)
            finally:
                self.general.pop()
        return self.helpers[key]

    def _new_helper(
        self, closure: Closure, frozen: Bound, signature: dict[str, Type], fixed: Bound
    ) -> _Helper:
        parameters = {
            name: Var(
                type,
                name,
                not type.is_copy,
                origin=getattr(getattr(frozen[name], "code", None), "origin", ""),
            )
            for name, type in signature.items()
        }
        bound = {name: loaded(Dyn(var.type, var, var.is_ref)) for name, var in parameters.items()}

        def body(exit: Exit) -> Value:
            thawed = {
                name: self.new("dict", {}) if isinstance(each, Struct) else each
                for name, each in fixed.items()
            }
            return self._in_place(closure, bound | thawed, exit)

        var = Var(kinds.NONE, closure.alias or getattr(closure.node, "name", ""), is_global=True)
        function = self.function(var, closure, [*parameters.values()], body, Exit())
        used = {name: each for name, each in parameters.items() if each in function.parameters}
        return _Helper(function, used, fixed)

    def _call_helper(self, helper: _Helper, frozen: Bound) -> Value:
        function, type = helper.function, helper.function.result
        device, supplied = (
            function.ambient[: self.gpu in function.ambient],
            function.ambient[self.gpu in function.ambient :],
        )
        args = [
            *device,
            *(self.lent_as(frozen[name], var.type) for name, var in helper.parameters.items()),
            *supplied,
        ]
        template = f"{{}}({', '.join(['{}'] * len(args))}){'?' * function.is_fallible}"
        template, tag = (f"unsafe {{ {template} }}", "unsafe") if function.is_unsafe else (template, "")
        call = replace(
            code(template, function.var, *args, effect=function.effect, tag=tag), fails=function.fails
        )
        if type.kind == "none":
            self.do(call)
            return NOTHING
        if type.kind != "tuple":
            made = self.result(type, call)
            return self.new("list", {"$items": made}, self.place) if type.kind == "list" else loaded(made)
        parts = [Var(part) for part in type.parts]
        pattern = f"({', '.join(['{}'] * len(parts))}{',' * (len(parts) == 1)})"
        self.emit(Statement("let", self.place, call, parts, pattern))
        return Items(tuple(loaded(Dyn(var.type, var)) for var in parts), type.flavour or "tuple")


def _plain(value: Value) -> Value | None:
    """Without the names of a function that is gone; None unless it is a constant throughout."""
    if isinstance(value, Items | Struct):
        parts = [
            _plain(each) for each in (value.values if isinstance(value, Items) else value.fields.values())
        ]
        kept = tuple(each for each in parts if each)
        if len(kept) < len(parts) or (isinstance(value, Struct) and value.flavour == "dict"):
            return None
        return (
            Items(kept, value.flavour)
            if isinstance(value, Items)
            else Struct(dict(zip(value.fields, kept, strict=True)))
        )
    return Known(value.value) if isinstance(value, Known) else None


def _as_tuple(value: Value) -> Value:
    return (
        value
        if isinstance(value, Items) or type_of(value) is None or getattr(type_of(value), "kind", "") == "list"
        else Items((value,))
    )


def _padded(value: Value, type: Type) -> Value:
    """One result in place of several, as the first of them."""
    return _as_tuple(value) if type.kind in ("list", "tuple") else value
