"""Follows host code to each `ct.launch` without running it, and notes the conditions on the way."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar

from workbench.base.python_syntax import parse_module
from workbench.translate.evaluate.liveness import assigned
from workbench.translate.evaluate.source import defaults_of
from workbench.translate.host.conditions import conjuncts, opposite
from workbench.translate.host.expressions import NONE, Expressions, Function, Scope, last_name
from workbench.translate.host.sequences import Traced, length_of
from workbench.translate.symbols import FALSE, Sym, all_of, any_of, known, truth

AnyTracer = TypeVar("AnyTracer", bound="HostTracer")
_MAX_DEPTH = 5
# Beside torch's methods that work in place, whose names end in an underscore.
_NO_CHECKS = ("save_for_backward", "mark_dirty", "fill", "synchronize", "debug", "info", "warning", "warn")


@dataclass(frozen=True)
class LaunchSite:
    """A call of `ct.launch`: its arguments' values, and all that holds when it is reached.

    `route` is the code that tracing started in, the functions entered since, and the call.
    `inputs` are the parameters of the first. `branches` are the conditions that come from an `if`, and
    `asserted` is what the first demands on any of its ways.
    """

    route: tuple[ast.AST, ...]
    inputs: frozenset[Traced]
    conditions: tuple[Sym, ...]
    kernel: Traced
    grid: Traced
    args: Traced
    branches: tuple[Sym, ...] = ()
    asserted: tuple[Sym, ...] = ()


@lru_cache(maxsize=16)
def traced(text: str, with_defaults: bool, kind: type[AnyTracer]) -> AnyTracer:
    """`with_defaults` takes each parameter that has a default to be left out."""
    tracer = kind()
    try:
        tracer.trace_module(parse_module(text), with_defaults)
    except (SyntaxError, RecursionError):
        return kind()
    return tracer


@dataclass
class HostTracer(Expressions):
    """A walk through the statements of host code, which takes both arms of each branch."""

    sites: list[LaunchSite] = field(default_factory=list)
    _route: tuple[ast.AST, ...] = ()
    _inputs: frozenset[Traced] = frozenset()
    # What leads to the present statement; it has FALSE after a `return` or a `raise`.
    _path: list[Sym] = field(default_factory=list)
    # What holds because nothing has been raised so far.
    _asserted: list[Sym] = field(default_factory=list)
    _returns: list[tuple[list[Sym], Traced]] = field(default_factory=list)

    def trace_module(self, module: ast.Module, with_defaults: bool) -> None:
        names: Scope = {}
        self._route = (module,)
        self._run(module.body, names)
        for node in ast.walk(module):
            names |= {name: self.unknown() for name in node.names} if isinstance(node, ast.Global) else {}
        for function in _launching(module):
            parameters = self._parameters(function)
            self._route, self._inputs = (function,), frozenset(parameters.values())
            self._path, self._asserted = [], []
            if with_defaults:
                parameters |= {name: self.value(value, names) for name, value in defaults_of(function.args)}
            earlier = len(self.sites)
            self._run_function(function, names | parameters)
            self.sites[earlier:] = [
                replace(each, asserted=tuple(self._asserted)) for each in self.sites[earlier:]
            ]

    def _run_function(self, node: Function, scope: Scope) -> None:
        """A decorator of this file may check or change any argument, and is not followed."""
        if isinstance(node, ast.Lambda):
            return self._run([ast.Return(node.body)], scope)
        marks = (self.value(getattr(mark, "func", mark), scope) for mark in node.decorator_list)
        if any(isinstance(mark, Sym) and mark in self.functions for mark in marks):
            self._assert(truth(self.unknown(*(scope[name] for name in self._parameters(node)))))
        return self._run([*node.body, ast.Return(None)], scope)

    def _parameters(self, function: Function) -> Scope:
        return {arg.arg: self.unknown() for arg in ast.walk(function.args) if isinstance(arg, ast.arg)}

    def is_kernel(self, value: Traced, names: Sequence[str]) -> Sym:
        """The condition under which the value is seen to be the function of one of these names."""
        if isinstance(value, Sym) and value.op == "if":
            test, yes, no = value.args[0], *(self.is_kernel(arm, names) for arm in value.args[1:])
            return yes if yes == no else any_of([all_of([test, yes]), all_of([opposite(test), no])])
        return known({name in names for name in self.kernels_in(value, names)} == {True})

    def kernels_in(self, value: Traced, names: Sequence[str] = ()) -> set[str]:
        """The kernels that a value may be. A function with one of `names` counts as one."""
        functions = [self.functions[each][0] for each in self.reach(value) if each in self.functions]
        return {
            each.name
            for each in functions
            if isinstance(each, ast.FunctionDef)
            if each.name in names or any("kernel" in ast.unparse(mark) for mark in each.decorator_list)
        }

    def _run(self, body: Sequence[ast.stmt], scope: Scope) -> None:
        for node in body:
            if FALSE not in self._path:
                self._statement(node, scope)

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Assign(targets=targets, value=value):
                result = self.value(value, scope)
                for target in targets:
                    self._assign(target, result, scope)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, self.value(value, scope), scope)
            case ast.AugAssign():
                self._assign(
                    node.target, self.value(ast.BinOp(node.target, node.op, node.value), scope), scope
                )
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as items, "append" | "extend" as how), [new])):
                more = ast.Starred(new) if how == "extend" else new
                scope[items.id] = self._listed([ast.Starred(items), more], scope)
            case ast.Expr(ast.Call() as call):
                self._call_for_effect(call, scope)
            case ast.Expr():
                self.value(node.value, scope)
            case ast.FunctionDef():
                scope[node.name] = self._function(node, scope)
            case ast.ClassDef():
                scope[node.name] = owner = self.unknown()
                for method in node.body:
                    if isinstance(method, ast.FunctionDef) and method.name == "forward":
                        self._attributes[owner, "apply"] = self._function(method, scope)
            case ast.Assert():
                self._assert(self.test(node.test, scope))
            case ast.Raise():
                self._assert(FALSE)
                self._path.append(FALSE)
            case ast.Return():
                result = self.value(node.value, scope) if node.value else NONE
                self._returns.append((list(self._path), result))
                self._path.append(FALSE)
            case ast.If():
                self._branch(self.test(node.test, scope), node.body, node.orelse, scope)
            case ast.With():
                scope |= {name: self.unknown() for name in sorted(assigned(node.items))}
                self._run(node.body, scope)
            case ast.Try():
                handlers = [each for handler in node.handlers for each in handler.body]
                self._branch(truth(self.unknown()), [*node.body, *node.orelse], handlers, scope)
                self._run(node.finalbody, scope)
            case ast.For() | ast.While() | ast.Match():
                self._maybe(node, scope)

    def _call_for_effect(self, call: ast.Call, scope: Scope) -> None:
        """A function that is called for no result, and cannot be followed, may be a check."""
        result, name = self.value(call, scope), last_name(call.func)
        if isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Name):
            self._change(call.func.value.id, result, scope)
        is_no_check = isinstance(call.func, ast.Attribute) and (name.endswith("_") or name in _NO_CHECKS)
        if isinstance(result, Sym) and result in self.sources and not is_no_check:
            self._assert(truth(result))

    def _assert(self, condition: Sym) -> None:
        self._asserted.append(any_of([*map(opposite, self._path), condition]))

    def _branch(self, test: Sym, yes: Sequence[ast.stmt], no: Sequence[ast.stmt], scope: Scope) -> None:
        before, scopes, ends = self._path, [dict(scope), dict(scope)], []
        for condition, arm, inner in zip((test, opposite(test)), (yes, no), scopes, strict=True):
            self._path = [*before, condition]
            self._run(arm, inner)
            ends.append(all_of(self._path[len(before) :]))
        self._path = before if ends == [test, opposite(test)] else [*before, any_of(ends)]
        scopes = [inner for inner, end in zip(scopes, ends, strict=True) if end != FALSE]
        for name in dict.fromkeys(name for inner in scopes for name in inner):
            values = [inner[name] for inner in scopes if name in inner]
            scope[name] = self.choose(test, values[0], values[-1])

    def _maybe(self, node: ast.For | ast.While | ast.Match, scope: Scope) -> None:
        """A block that runs any number of times. What it assigns or changes is unknown in it and after it."""
        if isinstance(node, ast.Match):
            head, body = node.subject, [each for case in node.cases for each in case.body]
        else:
            head, body = node.iter if isinstance(node, ast.For) else node.test, [*node.body, *node.orelse]
        runs, inputs = truth(self.unfollowed(head, scope)), self.unfollowed(node, scope)
        scope |= {name: self.unknown(inputs) for name in sorted(assigned([node]))}
        inner, earlier = dict(scope), len(self.sites)
        self._branch(runs, body, [], inner)
        # One launch cannot stand for several. A loop in a caller repeats the whole operation instead.
        for at, site in enumerate(self.sites[earlier:], earlier):
            if site.route[:-1] == self._route and not isinstance(node, ast.Match):
                self.sites[at] = replace(site, conditions=(*site.conditions, FALSE))
        scope |= {name: self.unknown(inputs) for name in scope if inner[name] != scope[name]}

    def _call(self, node: ast.Call, scope: Scope) -> Traced:
        if last_name(node.func) != "launch" or len(node.args) != 4:
            return super()._call(node, scope)
        grid, kernel, args = (self.value(each, scope) for each in node.args[1:])
        conditions = tuple(conjuncts([*self._path, *self._asserted]))
        route, branches = (*self._route, node), tuple(conjuncts(self._path))
        self.sites.append(LaunchSite(route, self._inputs, conditions, kernel, grid, args, branches))
        return NONE

    def _enter(self, function: Sym, args: tuple[Traced, ...], keywords: Scope) -> Traced:
        node, outer = self.functions[function]
        if len(self._route) > _MAX_DEPTH:
            return self.unknown(*args, *keywords.values())
        names = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)]
        # `apply` gives `forward` a context first.
        if names[:1] == ["ctx"] and getattr(node, "name", "") == "forward":
            args = (self.unknown(), *args)
        inner = outer | self._parameters(node)
        if "**" not in keywords:
            inner |= {name: self.value(value, outer) for name, value in defaults_of(node.args)}
        given = names if length_of(args) is None else names[: len(args)]
        inner |= {name: self.item(args, position) for position, name in enumerate(given)} | keywords
        if node.args.vararg and length_of(args[: len(names)]) is not None:
            inner[node.args.vararg.arg] = args[len(names) :]
        route, path, returns = self._route, self._path, self._returns
        self._route, self._path, self._returns = (*route, node), list(path), []
        self._run_function(node, inner)
        result = self._returns[-1][1] if self._returns else NONE
        for taken, value in self._returns[-2::-1]:
            result = self.choose(all_of(taken[len(path) :]), value, result)
        self._route, self._path, self._returns = route, path, returns
        return result


def _launching(module: ast.Module) -> list[ast.FunctionDef]:
    """The functions that launch a kernel, or call one that does."""
    calls = {
        node: {last_name(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef)
    }
    names = {"launch", "apply"}
    while more := {node.name for node, called in calls.items() if called & names} - names:
        names |= more
    return [node for node, called in calls.items() if called & names]
