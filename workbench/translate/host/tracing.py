"""Follows host code to each `ct.launch` without running it, as expressions over what it cannot know."""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from workbench.translate import symbols
from workbench.translate.evaluate.expressions import OPERATORS
from workbench.translate.evaluate.liveness import assigned
from workbench.translate.host.sequences import Sequences, Traced, length_of, spread
from workbench.translate.symbols import Sym, known

SM_COUNT = Sym("sm_count", "int")
Scope = dict[str, Traced]

_SAME_SHAPE = ("contiguous", "detach", "clone", "to", "float", "half", "cuda", "astype", "copy")
_LIKE = ("empty_like", "zeros_like", "ones_like", "full_like", "ascontiguousarray")
_ALLOCATORS = ("empty", "zeros", "ones", "full", "new_empty", "new_zeros", "view", "reshape")
_MEASURES = {"size": "shape", "stride": "strides", "numel": "size", "dim": "ndim"}
_FUNCTIONS = {
    **dict.fromkeys(("cdiv", "ceil_div", "ceildiv", "div_up"), "cdiv"),
    **dict.fromkeys(("next_power_of_2", "next_power_of_two", "next_pow2"), "next_power_of_2"),
    **{name: name for name in ("min", "max", "abs", "bit_length", "ceil", "floor", "sqrt", "log2")},
}
_UNARY = ("neg", "abs", "bit_length", "next_power_of_2", "ceil", "floor", "sqrt", "log2", "invert")
_MAX_DEPTH = 4


@dataclass(frozen=True)
class Site:
    """A call of `ct.launch`, and the values of its arguments."""

    call: ast.Call
    kernel: Traced
    grid: Traced
    args: Traced


@dataclass
class Tracer(Sequences):
    """The same text in the same state gives the same unknown."""

    functions: dict[Sym, tuple[ast.FunctionDef | ast.Lambda, Scope]] = field(default_factory=dict)
    globals: Scope = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    # For an array that was made or viewed in a shape: that shape, and the array that it views.
    shapes: dict[Sym, Traced] = field(default_factory=dict)
    bases: dict[Sym, Sym] = field(default_factory=dict)
    # The entries of a dictionary that was written out.
    _entries: dict[tuple[Sym, str], Traced] = field(default_factory=dict)
    _depth: int = 0

    def trace_module(self, module: ast.Module) -> None:
        self._run(module.body, self.globals)
        for node in ast.walk(module):
            if isinstance(node, ast.FunctionDef) and any(map(_is_launch, ast.walk(node))):
                self._run(node.body, self.globals | self._parameters(node))

    def _parameters(self, function: ast.FunctionDef | ast.Lambda) -> Scope:
        return {arg.arg: self.unknown() for arg in ast.walk(function.args) if isinstance(arg, ast.arg)}

    def may_be(self, function: Traced, names: Sequence[str]) -> bool:
        """False only where the value is seen to be a function with none of these names."""
        if isinstance(function, Sym) and function.op == "if":
            return any(self.may_be(arm, names) for arm in function.args[1:])
        return self.name_of(function) in (None, *names)

    def name_of(self, function: Traced) -> str | None:
        found = self.functions.get(function) if isinstance(function, Sym) else None
        return getattr(found[0], "name", "") if found else None

    def _run(self, body: list[ast.stmt], scope: Scope) -> Traced | None:
        """What the statements return, if they always do."""
        for position, node in enumerate(body):
            match node:
                case ast.Assign(targets=targets, value=value):
                    traced = self.value(value, scope)
                    for target in targets:
                        self._assign(target, traced, scope)
                case ast.AnnAssign(target=target, value=ast.expr() as value):
                    self._assign(target, self.value(value, scope), scope)
                case ast.AugAssign(target=ast.Name() as target):
                    self._assign(target, self.value(ast.BinOp(target, node.op, node.value), scope), scope)
                case ast.Expr(
                    ast.Call(ast.Attribute(ast.Name() as items, "append" | "extend" as how), [new])
                ):
                    more = ast.Starred(new) if how == "extend" else new
                    scope[items.id] = self._listed([ast.Starred(items), more], scope)
                case ast.Expr(value=value):
                    self.value(value, scope)
                case ast.FunctionDef():
                    scope[node.name] = self._function(node, scope)
                case ast.Return(value=value):
                    return self.value(value, scope) if value else self.unknown()
                case ast.If():
                    if (returned := self._branch(node, body[position + 1 :], scope)) is not None:
                        return returned
                case ast.With() | ast.Try():
                    self._run(node.body, scope)
                case ast.For() | ast.While():
                    scope.update({name: self.unknown() for name in sorted(assigned([node]))})
                    self._run(node.body, dict(scope))
        return None

    def _function(self, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> Sym:
        self.functions[function := self.unknown()] = node, scope
        return function

    def _branch(self, node: ast.If, rest: list[ast.stmt], scope: Scope) -> Traced | None:
        test = self.value(node.test, scope)
        arms = [(arm, dict(scope)) for arm in (node.body, node.orelse)]
        leaves = [bool(arm) and isinstance(arm[-1], ast.Return | ast.Raise) for arm, _ in arms]
        results = [self._run(arm, inner) for arm, inner in arms]
        if any(leaves):
            scope.update(arms[leaves[0]][1])
            if results == [None, None]:
                return None
            yes, no = (self._run(rest, scope) or self.unknown() if each is None else each for each in results)
            return self._choose(test, yes, no)
        for name in dict.fromkeys([*arms[0][1], *arms[1][1]]):
            values = [inner[name] for _, inner in arms if name in inner]
            scope[name] = self._choose(test, values[0], values[-1])
        return None

    def _choose(self, test: Traced, yes: Traced, no: Traced) -> Traced:
        if yes == no:
            return yes
        if isinstance(yes, tuple) and isinstance(no, tuple) and length_of(yes) == length_of(no) is not None:
            return tuple(self._choose(test, *pair) for pair in zip(yes, no, strict=True))
        if isinstance(test, Sym) and isinstance(yes, Sym) and isinstance(no, Sym):
            return symbols.choose(symbols.truth(test), yes, no)
        return self.unknown()

    def _assign(self, target: ast.expr, value: Traced, scope: Scope) -> None:
        match target:
            case ast.Name():
                scope[target.id] = value
            case ast.Subscript(ast.Name(name)):
                # Whatever was known of its items may have changed.
                owner = scope.get(name)
                if isinstance(owner, tuple) or any(each == owner for each, _ in self._entries):
                    scope[name] = self.unknown()
            case ast.Tuple(elements) | ast.List(elements):
                shift = 0
                for index, element in enumerate(elements):
                    if isinstance(element, ast.Starred):
                        shift = len(elements)
                        self._assign(element.value, self.part(value, index, index + 1 - shift or None), scope)
                    else:
                        self._assign(element, self.item(value, index - shift), scope)

    def _apply(self, op: str, *args: Traced) -> Traced:
        if op == "add" and any(isinstance(arg, tuple) for arg in args):
            return tuple(item for arg in args for item in spread(arg))
        if op in ("min", "max", "mul") and len(args) > 2:
            return functools.reduce(functools.partial(self._apply, op), args)
        numbers = [arg for arg in args if isinstance(arg, Sym)]
        if op == "ceil" and numbers and numbers[0].op == "truediv":
            op, args, numbers = "cdiv", numbers[0].args, list(numbers[0].args)
        is_complete = len(numbers) == len(args) == (1 if op in _UNARY else 2)
        try:
            return symbols.apply(op, *numbers) if is_complete else self.unknown()
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return self.unknown()

    def value(self, node: ast.expr, scope: Scope) -> Traced:
        def of(inner: ast.expr) -> Traced:
            return self.value(inner, scope)

        match node:
            case ast.Constant(value=bool() | int() | float() as number):
                return known(number)
            case ast.Name():
                return scope[node.id] if node.id in scope else scope.setdefault(node.id, self.unknown())
            case ast.Tuple() | ast.List():
                return self._listed(node.elts, scope)
            case ast.Dict():
                keys = [key.value if isinstance(key, ast.Constant) else None for key in node.keys]
                return self._dictionary(list(zip(keys, map(of, node.values), strict=True)))
            case ast.GeneratorExp(generators=[loop]) | ast.ListComp(generators=[loop]) if not loop.ifs:
                return self._comprehension(node.elt, loop, dict(scope))
            case ast.Lambda():
                return self._function(node, scope)
            case ast.Attribute(attr="multi_processor_count"):
                return SM_COUNT
            case ast.Attribute():
                return self._attribute(of(node.value), node.attr)
            case ast.Subscript(slice=ast.Constant(value="MultiProcessorCount" | "multiProcessorCount")):
                return SM_COUNT
            case ast.Subscript(slice=ast.Constant(value=str(key))) if isinstance(
                owner := of(node.value), Sym
            ):
                return self._entries.get((owner, key), self.unknown())
            case ast.Subscript(slice=ast.Slice(lower, upper, None)):
                start, stop = _integer(of(lower)) if lower else 0, _integer(of(upper)) if upper else None
                if start is not None and (stop is None) == (upper is None):
                    return self.part(of(node.value), start, stop)
            case ast.Subscript():
                return self._item(of(node.value), of(node.slice))
            case ast.BinOp() if type(node.op) in OPERATORS:
                return self._apply(OPERATORS[type(node.op)], of(node.left), of(node.right))
            case ast.UnaryOp(op=ast.USub()):
                return self._apply("neg", of(node.operand))
            case ast.UnaryOp(op=ast.Not()) if isinstance(inner := of(node.operand), Sym):
                return symbols.negate(symbols.truth(inner))
            case ast.Compare(ops=[op], comparators=[right]) if type(op) in OPERATORS:
                return self._apply(OPERATORS[type(op)], of(node.left), of(right))
            case ast.BoolOp():
                terms = [each if isinstance(each, Sym) else self.unknown() for each in map(of, node.values)]
                join = symbols.all_of if isinstance(node.op, ast.And) else symbols.any_of
                return join(list(map(symbols.truth, terms)))
            case ast.IfExp():
                return self._choose(of(node.test), of(node.body), of(node.orelse))
            case ast.Call():
                return self._call(node, scope)
        return self.unknown()

    def _listed(self, nodes: Sequence[ast.expr], scope: Scope) -> tuple[Traced, ...]:
        parts = (
            spread(self.value(node.value, scope))
            if isinstance(node, ast.Starred)
            else [self.value(node, scope)]
            for node in nodes
        )
        return tuple(item for part in parts for item in part)

    def _dictionary(self, entries: Sequence[tuple[object, Traced]]) -> Sym:
        made = self.unknown()
        if all(isinstance(key, str) for key, _ in entries):
            self._entries |= {(made, str(key)): value for key, value in entries}
        return made

    def _comprehension(self, element: ast.expr, loop: ast.comprehension, scope: Scope) -> Traced:
        def change(item: Traced) -> Traced:
            self._assign(loop.target, item, scope)
            return self.value(element, scope)

        return self.mapped(change, self.value(loop.iter, scope))

    def _item(self, value: Traced, index: Traced) -> Traced:
        position = _integer(index)
        return self.unknown() if position is None else self.item(value, position)

    def _attribute(self, owner: Traced, name: str) -> Traced:
        return Sym("attribute", "int", (owner,), name) if isinstance(owner, Sym) else self.unknown()

    def _call(self, node: ast.Call, scope: Scope) -> Traced:
        args = self._listed(node.args, scope)
        keywords = {each.arg or "**": self.value(each.value, scope) for each in node.keywords}
        if _is_launch(node) and length_of(args) == 4:
            self.sites.append(Site(node, args[2], args[1], args[3]))
            return self.unknown()
        if _last_name(node.func) == "map" and len(node.args) > 1:
            callee = self._callee(node.args[0], scope)
            return self.mapped(lambda items: callee(spread(items), {}), self.zipped(args[1:]))
        return self._callee(node.func, scope)(args, keywords)

    def _callee(self, node: ast.expr, scope: Scope) -> Callable[[tuple[Traced, ...], Scope], Traced]:
        if isinstance(node, ast.Attribute):
            return functools.partial(self._result, node.attr, self.value(node.value, scope), None)
        return functools.partial(self._result, _last_name(node), None, self.value(node, scope))

    def _result(
        self,
        name: str,
        owner: Traced | None,
        callee: Traced | None,
        args: tuple[Traced, ...],
        keywords: Scope,
    ) -> Traced:
        """Of `owner.name(..)`, or of `name(..)` where that name holds `callee`."""
        if name.lstrip("_") in _FUNCTIONS:
            return self._apply(_FUNCTIONS[name.lstrip("_")], *(args or [owner or ()]))
        if name in _LIKE and args:
            return args[0]
        if owner is not None and name in (*_SAME_SHAPE, "replace_hints"):
            return owner
        if owner is not None and name in _MEASURES:
            measure, axis = self._attribute(owner, _MEASURES[name]), args[0] if args else keywords.get("dim")
            return measure if axis is None else self._item(measure, axis)
        if isinstance(callee, Sym) and callee in self.functions:
            return self._enter(*self.functions[callee], args, keywords)
        if (owner is None or name == "prod") and (result := self._builtin(name, args, keywords)) is not None:
            return result
        result = self.unknown()
        if name in _ALLOCATORS:
            shape = args[0] if args and isinstance(args[0], tuple) else args
            self.shapes[result] = shape or keywords.get("size") or keywords.get("shape", ())
        if name in ("view", "reshape", "flatten", "ravel") and isinstance(owner, Sym):
            self.bases[result] = owner
        return result

    def _builtin(self, name: str, args: tuple[Traced, ...], keywords: Scope) -> Traced | None:
        match name, args:
            case (("int" | "float" | "tuple" | "list"), [value]):
                return value
            case "bool", [Sym() as value]:
                return symbols.truth(value)
            case "len", [value]:
                length = length_of(value)
                return self.item(self._attribute(value, "shape"), 0) if length is None else known(length)
            case "divmod", _:
                return self._apply("floordiv", *args), self._apply("mod", *args)
            case "prod", [tuple() as factors] if length_of(factors):
                return self._apply("mul", *factors, symbols.ONE)
            case "prod", [Sym("attribute", name="shape") as shape]:
                return self._attribute(shape.args[0], "size")
            case "prod", [Sym() as factors]:
                return self._attribute(factors, "prod")
            case "range", [stop] if (length := _integer(stop)) is not None:
                return self.made_by(known, length)
            case "enumerate", [value]:
                return self.zipped([self.made_by(known), value])
            case "zip", _:
                return self.zipped(args)
            case "dict", [] if "**" not in keywords:
                return self._dictionary(list(keywords.items()))
        return None

    def _enter(
        self, function: ast.FunctionDef | ast.Lambda, outer: Scope, args: tuple[Traced, ...], keywords: Scope
    ) -> Traced:
        if self._depth >= _MAX_DEPTH:
            return self.unknown()
        declared = function.args
        names = [arg.arg for arg in (*declared.posonlyargs, *declared.args)]
        defaults = [
            *zip(names[::-1], declared.defaults[::-1], strict=False),
            *zip([arg.arg for arg in declared.kwonlyargs], declared.kw_defaults, strict=True),
        ]
        inner = outer | self._parameters(function)
        inner |= {name: self.value(node, outer) for name, node in defaults if node and "**" not in keywords}
        given = names if length_of(args) is None else names[: len(args)]
        inner |= {name: self.item(args, position) for position, name in enumerate(given)} | keywords
        if declared.vararg and length_of(args[: len(names)]) is not None:
            inner[declared.vararg.arg] = args[len(names) :]
        self._depth += 1
        result = (
            self.value(function.body, inner)
            if isinstance(function, ast.Lambda)
            else self._run(function.body, inner)
        )
        self._depth -= 1
        return self.unknown() if result is None else result


def _integer(value: Traced) -> int | None:
    return value.value if isinstance(value, Sym) and value.known and value.kind == "int" else None


def _last_name(callee: ast.expr) -> str:
    return getattr(callee, "attr", None) or getattr(callee, "id", "")


def _is_launch(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and len(node.args) == 4 and _last_name(node.func) == "launch"
