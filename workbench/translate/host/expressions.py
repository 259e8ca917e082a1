"""Evaluates expressions of host code without running them, over what cannot be known."""

import ast
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from workbench.translate import symbols
from workbench.translate.dtypes import FROM_RECORD
from workbench.translate.evaluate.expressions import OPERATORS
from workbench.translate.host.conditions import opposite
from workbench.translate.host.sequences import Sequences, Traced, length_of, spread
from workbench.translate.symbols import Sym, known

SM_COUNT = Sym("sm_count", "int")
NONE = Sym("attribute", "int", name="None")
Scope = dict[str, Traced]
Function = ast.FunctionDef | ast.Lambda

_SHAPE = ("shape", "size", "ndim")
# The measures that a method's result shares with its array.
_KEPT_BY_METHOD = {
    **dict.fromkeys(("contiguous", "detach", "clone", "cuda", "copy"), (*_SHAPE, "dtype")),
    **dict.fromkeys(("to", "float", "half", "astype"), _SHAPE),
    **dict.fromkeys(("view", "reshape", "flatten", "ravel", "squeeze", "unsqueeze"), ("size", "dtype")),
    **dict.fromkeys(("transpose", "permute", "t"), ("size", "ndim", "dtype")),
}
_LIKE = ("empty_like", "zeros_like", "ones_like", "full_like", "randn_like", "ascontiguousarray")
_ALLOCATORS = ("empty", "zeros", "ones", "full", "new_empty", "new_zeros", "rand", "randn")
# A kernel indexes an array alike wherever and however it is stored.
_BESIDE_THE_POINT = ("device", "is_cuda", "is_contiguous", "requires_grad", "isinstance", "print")
_MEASURES = {"size": "shape", "stride": "strides", "numel": "size", "dim": "ndim"}
_FUNCTIONS = {
    **dict.fromkeys(("cdiv", "ceil_div", "ceildiv", "div_up"), "cdiv"),
    **dict.fromkeys(("next_power_of_2", "next_power_of_two", "next_pow2"), "next_power_of_2"),
    **{name: name for name in ("min", "max", "abs", "neg", "bit_length", "ceil", "floor", "sqrt", "log2")},
}
_BINARY = (*symbols.INFIX, "min", "max", "cdiv")
_POSITIVE: dict[type, type[ast.cmpop]] = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is}
_MAX_TERMS = 200
STEEP, MAX_BITS = ("pow", "shl"), 64


@dataclass
class Expressions(Sequences, ABC):
    """The values of host code: numbers, tuples, dictionaries, functions and the shapes of arrays."""

    functions: dict[Sym, tuple[Function, Scope]] = field(default_factory=dict)
    # For each array that the host makes, the one that it views or copies; () for a new one.
    bases: dict[Sym, Traced] = field(default_factory=dict)
    # The first variable that held each number.
    names: dict[Sym, str] = field(default_factory=dict)
    _attributes: dict[tuple[Sym, str], Traced] = field(default_factory=dict)
    # The dictionaries that were written out, and their entries.
    _dictionaries: set[Sym] = field(default_factory=set)
    _entries: dict[tuple[Sym, str], Traced] = field(default_factory=dict)

    @abstractmethod
    def _enter(self, function: Sym, args: tuple[Traced, ...], keywords: Scope) -> Traced:
        """What one of `functions` returns."""

    def _function(self, node: Function, scope: Scope) -> Sym:
        self.functions[function := self.unknown()] = node, scope
        return function

    def _assign(self, target: ast.expr, value: Traced, scope: Scope) -> None:
        match target:
            case ast.Name():
                scope[target.id] = value
                if isinstance(value, Sym) and target.id.strip("_"):
                    self.names.setdefault(value, target.id)
            case ast.Subscript(ast.Name(name)):
                self._change(name, value, scope)
            case ast.Attribute() if isinstance(owner := self.value(target.value, scope), Sym):
                self._attributes[owner, target.attr] = self.unknown(value)
            case ast.Tuple(elements) | ast.List(elements):
                shift = 0
                for index, element in enumerate(elements):
                    if isinstance(element, ast.Starred):
                        shift = len(elements)
                        self._assign(element.value, self.part(value, index, index + 1 - shift or None), scope)
                    else:
                        self._assign(element, self.item(value, index - shift), scope)

    def _change(self, name: str, value: Traced, scope: Scope) -> None:
        """Whatever was known of a list's or a dictionary's items may have changed."""
        owner = scope.get(name, ())
        if isinstance(owner, tuple) or owner in self._dictionaries:
            scope[name] = self.unknown(owner, value)

    def _apply(self, op: str, *args: Traced) -> Traced:
        if op == "add" and any(isinstance(arg, tuple) for arg in args):
            return tuple(item for arg in args for item in spread(arg))
        if op in ("min", "max", "mul") and len(args) > 2:
            return functools.reduce(functools.partial(self._apply, op), args)
        numbers = [arg for arg in args if isinstance(arg, Sym)]
        if op == "ceil" and numbers and numbers[0].op == "truediv":
            op, args, numbers = "cdiv", numbers[0].args, list(numbers[0].args)
        if op == "neg" and numbers and numbers[0].op == "floordiv" and (parts := _negated(numbers[0])):
            op, args, numbers = "cdiv", parts, list(parts)
        is_complete = op in symbols.FUNCTIONS and len(numbers) == len(args) == (2 if op in _BINARY else 1)
        try:
            return self._bounded(applied(op, *numbers)) if is_complete else self.unknown(*args)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return self.unknown(*args)

    def _bounded(self, sym: Sym) -> Sym:
        return self.unknown(sym) if next(itertools.islice(sym.walk(), _MAX_TERMS, None), None) else sym

    def choose(self, test: Sym, yes: Traced, no: Traced) -> Traced:
        if test.known or yes == no:
            return no if test == symbols.FALSE else yes
        if isinstance(yes, tuple) and isinstance(no, tuple) and length_of(yes) == length_of(no) is not None:
            return tuple(self.choose(test, *pair) for pair in zip(yes, no, strict=True))
        if isinstance(yes, tuple) or isinstance(no, tuple):
            return self.unknown(test, yes, no)
        # Named, so that two variables which take the same values stay two.
        kind = yes.kind if yes.kind == no.kind else "float" if "float" in (yes.kind, no.kind) else "int"
        return self._bounded(Sym("if", kind, (test, yes, no), self.unknown().name))

    def test(self, node: ast.expr, scope: Scope) -> Sym:
        match node:
            case ast.BoolOp():
                join = symbols.all_of if isinstance(node.op, ast.And) else symbols.any_of
                return join([self.test(term, scope) for term in node.values])
            case ast.UnaryOp(op=ast.Not()):
                return opposite(self.test(node.operand, scope))
        return self._truth(self.value(node, scope))

    def _truth(self, value: Traced) -> Sym:
        if value == NONE:
            return symbols.FALSE
        return symbols.truth(value if isinstance(value, Sym) else self.unknown(value))

    def _compare(self, op: ast.cmpop, left: Traced, right: Traced) -> Sym:
        match op:
            case ast.NotEq() | ast.NotIn() | ast.IsNot():
                return opposite(self._compare(_POSITIVE[type(op)](), left, right))
            case ast.Is() if right == NONE and (left == NONE or isinstance(left, tuple) or left.known):
                return known(left == NONE)
            case ast.Is() if right == NONE:
                # Whether a value is given says nothing of its size.
                return self._truth(self.unknown())
            case ast.In() if isinstance(right, tuple) and length_of(right):
                return symbols.any_of([self._compare(ast.Eq(), left, each) for each in right])
            case ast.Eq() if pairs := length_of(self.zipped([left, right])):
                items = [(self.item(left, at), self.item(right, at)) for at in range(pairs)]
                return symbols.all_of([self._compare(op, *pair) for pair in items])
        return self._truth(self._apply(OPERATORS.get(type(op), ""), left, right))

    def unfollowed(self, node: ast.AST, scope: Scope) -> Sym:
        names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        return self.unknown(*(scope[name] for name in names if name in scope))

    def value(self, node: ast.expr, scope: Scope) -> Traced:
        def of(inner: ast.expr) -> Traced:
            return self.value(inner, scope)

        match node:
            case ast.Constant(value=bool() | int() | float() as number):
                return known(number)
            case ast.Constant(value=None):
                return NONE
            case ast.NamedExpr():
                scope[node.target.id] = of(node.value)
                return scope[node.target.id]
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
            case ast.Attribute(attr=name) if name in FROM_RECORD:
                return known(FROM_RECORD[name])
            case ast.Attribute():
                return self.attribute(of(node.value), node.attr)
            case ast.Subscript(slice=ast.Constant(value="MultiProcessorCount" | "multiProcessorCount")):
                return SM_COUNT
            case ast.Subscript(slice=ast.Constant(value=str(key))) if isinstance(
                owner := of(node.value), Sym
            ):
                return self._entries.get((owner, key)) or self.unknown(owner)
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
            case ast.UnaryOp(op=ast.Not()):
                return self.test(node, scope)
            case ast.Compare():
                sides = [of(node.left), *map(of, node.comparators)]
                return symbols.all_of(list(map(self._compare, node.ops, sides, sides[1:])))
            case ast.BoolOp():
                return functools.reduce(functools.partial(self._either, node.op), map(of, node.values))
            case ast.IfExp():
                return self.choose(self.test(node.test, scope), of(node.body), of(node.orelse))
            case ast.Call():
                return self._call(node, scope)
        return self.unfollowed(node, scope)

    def _either(self, op: ast.boolop, first: Traced, second: Traced) -> Traced:
        is_and = isinstance(op, ast.And)
        if isinstance(first, Sym) and isinstance(second, Sym) and first.kind == second.kind == "bool":
            join = symbols.all_of if is_and else symbols.any_of
            return join([*(first.args if first.op == ("and" if is_and else "or") else [first]), second])
        return self.choose(self._truth(first), *((second, first) if is_and else (first, second)))

    def _listed(self, nodes: Sequence[ast.expr], scope: Scope) -> tuple[Traced, ...]:
        parts = (
            spread(self.value(node.value, scope))
            if isinstance(node, ast.Starred)
            else [self.value(node, scope)]
            for node in nodes
        )
        return tuple(item for part in parts for item in part)

    def _dictionary(self, entries: Sequence[tuple[object, Traced]]) -> Sym:
        self._dictionaries.add(made := self.unknown(*(value for _, value in entries)))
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
        return self.unknown(value, index) if position is None else self.item(value, position)

    def attribute(self, owner: Traced, name: str) -> Traced:
        if name in _BESIDE_THE_POINT:
            return self.unknown()
        if isinstance(owner, tuple):
            return self.unknown(owner)
        if owner.op == "if" and len(either := {self.attribute(arm, name) for arm in owner.args[1:]}) == 1:
            return either.pop()
        return self._attributes.get((owner, name), Sym("attribute", "int", (owner,), name))

    def _call(self, node: ast.Call, scope: Scope) -> Traced:
        args = self._listed(node.args, scope)
        keywords = {each.arg or "**": self.value(each.value, scope) for each in node.keywords}
        if last_name(node.func) == "map" and len(node.args) > 1:
            callee = self._callee(node.args[0], scope)
            return self.mapped(lambda items: callee(spread(items), {}), self.zipped(args[1:]))
        return self._callee(node.func, scope)(args, keywords)

    def _callee(self, node: ast.expr, scope: Scope) -> Callable[[tuple[Traced, ...], Scope], Traced]:
        if isinstance(node, ast.Attribute):
            return functools.partial(self._result, node.attr, self.value(node.value, scope), None)
        return functools.partial(self._result, last_name(node), None, self.value(node, scope))

    def _result(
        self,
        name: str,
        owner: Traced | None,
        callee: Traced | None,
        args: tuple[Traced, ...],
        keywords: Scope,
    ) -> Traced:
        """Of `owner.name(..)`, or of `name(..)` where that name holds `callee`."""
        function = self.attribute(owner, name) if owner is not None else callee
        if isinstance(function, Sym) and function in self.functions:
            return self._enter(function, args, keywords)
        if name.lstrip("_") in _FUNCTIONS:
            return self._apply(_FUNCTIONS[name.lstrip("_")], *(args or [owner or ()]))
        if name in _BESIDE_THE_POINT:
            return self.unknown()
        if owner is not None and name == "replace_hints":
            return owner
        if owner is not None and name in _MEASURES:
            measure, axis = self.attribute(owner, _MEASURES[name]), args[0] if args else keywords.get("dim")
            return measure if axis is None else self._item(measure, axis)
        if (owner is None or name == "prod") and (result := self._builtin(name, args, keywords)) is not None:
            return result
        if name in _LIKE and args:
            return self._array(args[0], _SHAPE)
        if owner is not None and name in _KEPT_BY_METHOD:
            made = self._array(owner, _KEPT_BY_METHOD[name])
            return self._shaped(made, args, keywords) if name in ("view", "reshape") else made
        if name in _ALLOCATORS:
            return self._shaped(self._array((), ()), args[:1] if name == "full" else args, keywords)
        return self.unknown(function or (), *args, *keywords.values())

    def _array(self, base: Traced, kept: Sequence[str]) -> Sym:
        self.bases[made := self.unknown()] = base
        self._attributes |= {(made, name): self.attribute(base, name) for name in kept}
        return made

    def _shaped(self, array: Sym, args: tuple[Traced, ...], keywords: Scope) -> Sym:
        first = args[0] if args else keywords.get("size") or keywords.get("shape", ())
        is_whole = isinstance(first, tuple) or first.name == "shape" or self.is_made(first) or not args
        sizes = spread(first) if is_whole else args
        self._attributes[array, "shape"] = tuple(
            self.unknown() if size == known(-1) else size
            for size in sizes
            if isinstance(size, Sym) and size.kind != "dtype"
        )
        return array

    def _builtin(self, name: str, args: tuple[Traced, ...], keywords: Scope) -> Traced | None:
        match name, args:
            case (("int" | "float"), [Sym() as value]) if value.kind != name:
                return self._apply(name, value)
            case (("int" | "float" | "tuple" | "list"), [value]):
                return value
            case "bool", [Sym() as value]:
                return symbols.truth(value)
            case "len", [value]:
                length = length_of(value)
                return self.item(self.attribute(value, "shape"), 0) if length is None else known(length)
            case "divmod", _:
                return self._apply("floordiv", *args), self._apply("mod", *args)
            case "prod", [tuple() as factors] if length_of(factors):
                return self._apply("mul", *factors, symbols.ONE)
            case "prod", [Sym("attribute", name="shape") as shape]:
                return self.attribute(shape.args[0], "size")
            case "prod", [Sym() as factors]:
                return self.attribute(factors, "prod")
            case "range", [stop] if (length := _integer(stop)) is not None:
                return self.made_by(known, length)
            case "enumerate", [value]:
                return self.zipped([self.made_by(known, None), value])
            case "zip", _:
                return self.zipped(args)
            case "dict", [] if "**" not in keywords:
                return self._dictionary(list(keywords.items()))
        return None


def applied(op: str, *args: Sym) -> Sym:
    """As `symbols.apply`, but raises OverflowError for a number that might take long to work out."""
    is_steep = op in STEEP and args[1].known and args[1].value > MAX_BITS
    if is_steep or any(abs(_integer(arg) or 0) > 2**MAX_BITS for arg in args):
        raise OverflowError
    return symbols.apply(op, *args)


def _negated(quotient: Sym) -> tuple[Sym, Sym] | None:
    """The `a` and `b` of `-a // b` or `a // -b`."""
    top, bottom = quotient.args
    if top.op == "neg":
        return top.args[0], bottom
    is_negative = bottom.op == "neg" or (_integer(bottom) or 0) < 0
    return (top, bottom.args[0] if bottom.args else known(-bottom.value)) if is_negative else None


def _integer(value: Traced) -> int | None:
    return value.value if isinstance(value, Sym) and value.known and value.kind == "int" else None


def last_name(callee: ast.expr) -> str:
    return getattr(callee, "attr", None) or getattr(callee, "id", "")
