"""Follows host code to each `ct.launch` without running it, as expressions over what it cannot know."""

import ast
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from workbench.translate import symbols
from workbench.translate.evaluate.expressions import OPERATORS
from workbench.translate.evaluate.liveness import assigned
from workbench.translate.symbols import Sym, known

SM_COUNT = Sym("sm_count", "int")
Traced = Sym | tuple["Traced", ...]
Scope = dict[str, Traced]

_SAME_SHAPE = ("contiguous", "detach", "clone", "to", "float", "half", "cuda", "astype", "copy")
_LIKE = ("empty_like", "zeros_like", "ones_like", "full_like", "ascontiguousarray")
_ALLOCATORS = ("empty", "zeros", "ones", "full", "new_empty", "new_zeros", "view", "reshape")
_FUNCTIONS = {
    **dict.fromkeys(("cdiv", "ceil_div", "ceildiv", "div_up"), "cdiv"),
    **dict.fromkeys(("next_power_of_2", "next_power_of_two", "next_pow2"), "next_power_of_2"),
    **{name: name for name in ("min", "max", "abs", "bit_length", "ceil", "floor", "sqrt", "log2")},
}
_MAX_DEPTH = 4


@dataclass(frozen=True)
class Site:
    kernel: ast.expr
    grid: Traced
    args: Traced


@dataclass
class Tracer:
    """An unknown is a Sym of op "unknown"; the same text in the same state gives the same one."""

    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)
    globals: Scope = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    # For an array that was made or viewed in a shape: that shape, and the array that it views.
    shapes: dict[Sym, tuple[Traced, ...]] = field(default_factory=dict)
    bases: dict[Sym, Sym] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _depth: int = 0

    def trace_module(self, module: ast.Module) -> None:
        self.functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
        self._run(module.body, self.globals)
        for node in ast.walk(module):
            if isinstance(node, ast.FunctionDef) and any(map(_is_launch, ast.walk(node))):
                scope: Scope = {
                    arg.arg: self._unknown() for arg in ast.walk(node.args) if isinstance(arg, ast.arg)
                }
                self._run(node.body, {**self.globals, **scope})

    def _unknown(self) -> Sym:
        return Sym("unknown", "int", name=str(next(self._numbers)))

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
                case ast.Expr(value=value):
                    self.value(value, scope)
                case ast.Return(value=value):
                    return self.value(value, scope) if value else self._unknown()
                case ast.If():
                    if (returned := self._branch(node, body[position + 1 :], scope)) is not None:
                        return returned
                case ast.With() | ast.Try():
                    self._run(node.body, scope)
                case ast.For() | ast.While():
                    scope.update({name: self._unknown() for name in sorted(assigned([node]))})
                    self._run(node.body, dict(scope))
        return None

    def _branch(self, node: ast.If, rest: list[ast.stmt], scope: Scope) -> Traced | None:
        test = self.value(node.test, scope)
        arms = [(arm, dict(scope)) for arm in (node.body, node.orelse)]
        leaves = [bool(arm) and isinstance(arm[-1], ast.Return | ast.Raise) for arm, _ in arms]
        results = [self._run(arm, inner) for arm, inner in arms]
        if any(leaves):
            scope.update(arms[leaves[0]][1])
            if results == [None, None]:
                return None
            yes, no = (
                self._run(rest, scope) or self._unknown() if each is None else each for each in results
            )
            return self._choose(test, yes, no)
        for name in dict.fromkeys([*arms[0][1], *arms[1][1]]):
            values = [inner[name] for _, inner in arms if name in inner]
            scope[name] = self._choose(test, values[0], values[-1])
        return None

    def _choose(self, test: Traced, yes: Traced, no: Traced) -> Traced:
        if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
            return tuple(self._choose(test, *pair) for pair in zip(yes, no, strict=True))
        if isinstance(test, Sym) and isinstance(yes, Sym) and isinstance(no, Sym):
            return symbols.choose(symbols.truth(test), yes, no)
        return self._unknown()

    def _assign(self, target: ast.expr, value: Traced, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif isinstance(target, ast.Tuple):
            is_plain = not any(isinstance(element, ast.Starred) for element in target.elts)
            for index, element in enumerate(target.elts):
                self._assign(element, self._item(value, known(index)) if is_plain else self._unknown(), scope)

    def _item(self, value: Traced, index: Traced) -> Traced:
        if not isinstance(index, Sym) or not index.known:
            return self._unknown()
        if isinstance(value, Sym):
            return Sym("item", "int", (value, index))
        return (
            value[index.value]
            if index.kind == "int" and -len(value) <= index.value < len(value)
            else self._unknown()
        )

    def _apply(self, op: str, *args: Traced) -> Traced:
        numbers = [arg for arg in args if isinstance(arg, Sym)]
        if op == "ceil" and numbers and numbers[0].op == "truediv":
            op, args, numbers = "cdiv", numbers[0].args, list(numbers[0].args)
        arity = (
            1
            if op
            in ("neg", "abs", "bit_length", "next_power_of_2", "ceil", "floor", "sqrt", "log2", "invert")
            else 2
        )
        try:
            return symbols.apply(op, *numbers) if len(numbers) == len(args) == arity else self._unknown()
        except (ArithmeticError, TypeError, ValueError):
            return self._unknown()

    def value(self, node: ast.expr, scope: Scope) -> Traced:
        def of(inner: ast.expr) -> Traced:
            return self.value(inner, scope)

        match node:
            case ast.Constant(value=bool() | int() | float() as number):
                return known(number)
            case ast.Name():
                return scope[node.id] if node.id in scope else scope.setdefault(node.id, self._unknown())
            case ast.Tuple() | ast.List() if not any(isinstance(each, ast.Starred) for each in node.elts):
                return tuple(map(of, node.elts))
            case ast.Attribute(attr="multi_processor_count"):
                return SM_COUNT
            case ast.Attribute():
                return self._attribute(of(node.value), node.attr)
            case ast.Subscript(slice=ast.Constant(value="MultiProcessorCount" | "multiProcessorCount")):
                return SM_COUNT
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
                terms = [each if isinstance(each, Sym) else self._unknown() for each in map(of, node.values)]
                join = symbols.all_of if isinstance(node.op, ast.And) else symbols.any_of
                return join(list(map(symbols.truth, terms)))
            case ast.IfExp():
                return self._choose(of(node.test), of(node.body), of(node.orelse))
            case ast.Call():
                return self._call(node, scope)
        return self._unknown()

    def _attribute(self, owner: Traced, name: str) -> Traced:
        return Sym("attribute", "int", (owner,), name) if isinstance(owner, Sym) else self._unknown()

    def _call(self, node: ast.Call, scope: Scope) -> Traced:
        args = [self.value(arg, scope) for arg in node.args]
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        owner = self.value(node.func.value, scope) if isinstance(node.func, ast.Attribute) else None
        if _is_launch(node):
            self.sites.append(Site(node.args[2], args[1], args[3]))
        elif name.lstrip("_") in _FUNCTIONS:
            return self._apply(_FUNCTIONS[name.lstrip("_")], *(args or [owner or ()]))
        elif owner is None and name in ("int", "tuple", "bool") and len(args) == 1:
            return args[0] if name != "bool" or not isinstance(args[0], Sym) else symbols.truth(args[0])
        elif name in _LIKE and args:
            return args[0]
        elif owner is not None and name in _SAME_SHAPE:
            return owner
        elif owner is not None and name in ("size", "stride", "numel", "dim"):
            measure = self._attribute(
                owner, {"size": "shape", "stride": "strides", "numel": "size", "dim": "ndim"}[name]
            )
            return self._item(measure, args[0]) if args else measure
        elif owner is None and name in self.functions and self._depth < _MAX_DEPTH:
            return self._enter(self.functions[name], args, node.keywords, scope)
        result = self._unknown()
        if name in _ALLOCATORS and args:
            self.shapes[result] = args[0] if isinstance(args[0], tuple) else tuple(args)
        if name in ("view", "reshape", "flatten", "ravel") and isinstance(owner, Sym):
            self.bases[result] = owner
        return result

    def _enter(
        self, function: ast.FunctionDef, args: list[Traced], keywords: list[ast.keyword], scope: Scope
    ) -> Traced:
        names = [arg.arg for arg in function.args.args]
        inner: Scope = {**self.globals, **{name: self._unknown() for name in names}}
        inner |= {
            name: self.value(node, inner)
            for name, node in zip(names[::-1], function.args.defaults[::-1], strict=False)
        }
        inner |= dict(zip(names, args, strict=False))
        inner |= {keyword.arg: self.value(keyword.value, scope) for keyword in keywords if keyword.arg}
        self._depth += 1
        result = self._run(function.body, inner)
        self._depth -= 1
        return self._unknown() if result is None else result


def _is_launch(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or len(node.args) != 4:
        return False
    return "launch" in (getattr(node.func, "attr", None), getattr(node.func, "id", None))
