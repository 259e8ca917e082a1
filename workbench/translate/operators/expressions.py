"""Evaluates Python's expressions."""

import ast
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence

from workbench.base.errors import Unsupported
from workbench.translate.operators import containers, iteration, kinds, members, messages
from workbench.translate.operators.arithmetic import masked
from workbench.translate.operators.assumptions import Arms
from workbench.translate.operators.branches import (
    Condition,
    Presence,
    Slot,
    as_flag,
    branch,
    is_natural,
    opposite,
)
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.comparisons import combined, truth
from workbench.translate.operators.containers import Slice
from workbench.translate.operators.library import collections
from workbench.translate.operators.library.array_parts import ELLIPSIS
from workbench.translate.operators.outside import Outside
from workbench.translate.operators.tree import Block, Code
from workbench.translate.operators.values import (
    MISSING,
    NOTHING,
    Closure,
    Dyn,
    Frame,
    Items,
    Known,
    Library,
    Message,
    Value,
)

SYMBOLS: dict[type[ast.AST], str] = {
    **{
        ast.Add: "+",
        ast.Sub: "-",
        ast.Mult: "*",
        ast.Div: "/",
        ast.FloorDiv: "//",
        ast.Mod: "%",
        ast.Pow: "**",
    },
    **{
        ast.LShift: "<<",
        ast.RShift: ">>",
        ast.BitAnd: "&",
        ast.BitOr: "|",
        ast.BitXor: "^",
        ast.MatMult: "@",
    },
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in"},
    **{ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"},
}
# What they say goes nowhere in the Rust, so their arguments are not evaluated.
_TALKERS = ("builtins.print", "warnings.warn", "logging")
_MOST_STEPS = 400_000

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Expressions(Builder):
    frame: Frame
    outside: Outside
    arms: Arms
    _steps = 0

    @abstractmethod
    def assign(self, target: ast.expr, value: Value) -> None: ...

    def repeat(self, items: Value, turn: Callable[[Value], object]) -> None:
        iteration.repeat(self, items, turn)

    def evaluate(self, node: ast.expr) -> Value:
        self._steps += 1
        self.arms.reached.add(node)
        if self._steps > _MOST_STEPS:
            self.refuse(f"an operator that takes over {_MOST_STEPS} steps to write out")
        handler: Callable[[ast.expr], Value] | None = getattr(self, f"_{type(node).__name__.lower()}", None)
        return handler(node) if handler else self.refuse(f"`{ast.unparse(node)[:60]}`")

    def condition(self, node: ast.expr) -> Condition:
        """A test of a variable for None lets each arm know the answer."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return opposite(self.condition(node.operand))
        flag = self._both(node.values, node.op, True) if isinstance(node, ast.BoolOp) else self.evaluate(node)
        test = flag.meaning or flag.code if isinstance(flag, Dyn) else None
        if isinstance(test, Code) and test.tag in ("is_some", "is_none"):
            names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
            for slot in filter(None, map(self.slot_of, [*names, *self.slots(self.frame.ref)])):
                held = self.heap[slot[0]][slot[1]]
                if isinstance(held, Dyn) and held.code == test.args[0] and held.type.kind == "option":
                    return Presence(held, slot, test.tag == "is_some")
        return truth(self, flag)

    def branch_condition(self, node: ast.If | ast.IfExp, rest: Sequence[ast.stmt] = ()) -> Condition:
        known = len(self.assumptions)
        test = self.condition(node.test)
        if len(self.assumptions) > known:
            self.arms.doubt(node, rest, self.place.file, self.assumptions[-1])
        return test

    def slot_of(self, name: str) -> Slot | None:
        frame: Frame | None = self.frame
        while frame:
            if name in self.slots(frame.ref):
                return frame.ref.number, name
            frame = frame.closure.parent
        return None

    def closure(self, node: ast.FunctionDef | ast.Lambda) -> Closure:
        positional = [*node.args.posonlyargs, *node.args.args][::-1]
        pairs = [*zip(positional, node.args.defaults[::-1], strict=False)]
        pairs += [
            (each, default)
            for each, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
            if default
        ]
        defaults = {each.arg: self.evaluate(default) for each, default in pairs}
        return Closure(node, self.frame.closure.key, self.frame, defaults)

    def indices(self, node: ast.expr) -> tuple[list[Value | Slice], bool]:
        def index(part: ast.expr) -> Value | Slice:
            if not isinstance(part, ast.Slice):
                return self.evaluate(part)
            return Slice(
                *(self.evaluate(each) if each else NOTHING for each in (part.lower, part.upper, part.step))
            )

        return ([*map(index, node.elts)], True) if isinstance(node, ast.Tuple) else ([index(node)], False)

    def arguments(self, node: ast.Call, function: Value) -> tuple[Sequence[Value], Mapping[str, Value]]:
        args = self._display(node.args)
        if not isinstance(args, Items) and not isinstance(function, Library):
            self.need_constant("`*` on a sequence whose length is known only at run time")
        keywords: dict[str, Value] = {}
        for each in node.keywords:
            value = self.evaluate(each.value)
            keywords |= {each.arg: value} if each.arg else collections.fields(self, value)
        # `x.view(*shape)` is `x.view(shape)`.
        return args.values if isinstance(args, Items) else [args], keywords

    def is_talk(self, function: Value) -> bool:
        return isinstance(function, Library) and function.name.startswith(_TALKERS)

    def _constant(self, node: ast.Constant) -> Value:
        if isinstance(node.value, bytes | complex):
            self.refuse(f"`{ast.unparse(node)}`")
        return Known(node.value) if isinstance(node.value, int | float | str | None) else ELLIPSIS

    def _name(self, node: ast.Name) -> Value:
        if slot := self.slot_of(node.id):
            value = self.heap[slot[0]][slot[1]]
            if isinstance(value, Known) and value.assumption:
                self.assumptions.append(value.assumption)
            return self.present(value) if value != MISSING else self.fail(f"{node.id} is not defined")
        return self.outside.named(self.frame.closure.key, node.id) or self.fail(f"{node.id} is not defined")

    def _attribute(self, node: ast.Attribute) -> Value:
        path = ast.unparse(node) if isinstance(node.value, ast.Name | ast.Attribute) else ""
        if (
            path
            and not self.slot_of(path.partition(".")[0])
            and (found := self.outside.named(self.frame.closure.key, path))
        ):
            return found
        return members.attribute(self, self.evaluate(node.value), node.attr)

    def _subscript(self, node: ast.Subscript) -> Value:
        return members.subscript(self, self.evaluate(node.value), *self.indices(node.slice))

    def _call(self, node: ast.Call) -> Value:
        function = self.evaluate(node.func)
        return NOTHING if self.is_talk(function) else self.call(function, *self.arguments(node, function))

    def _binop(self, node: ast.BinOp) -> Value:
        inner, symbol = node.left, SYMBOLS[type(node.op)]
        if symbol == "&" and isinstance(inner, ast.BinOp) and isinstance(inner.op, ast.Mult):
            x, y, mask = map(self.evaluate, (inner.left, inner.right, node.right))
            are_integers = all(self.type_of(each) == kinds.INT for each in (x, y, mask))
            if are_integers and isinstance(mask, Known) and is_natural(mask) and Dyn in (type(x), type(y)):
                return masked(self, x, y, mask)
            return members.binary_operator(self, members.binary_operator(self, x, "*", y), "&", mask)
        return members.binary_operator(self, self.evaluate(node.left), symbol, self.evaluate(node.right))

    def _unaryop(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return as_flag(self.condition(node))
        return members.unary_operator(self, SYMBOLS[type(node.op)], self.evaluate(node.operand))

    def _compare(self, node: ast.Compare) -> Value:
        values = [self.evaluate(each) for each in (node.left, *node.comparators)]
        steps = zip(values, node.ops, values[1:], strict=False)
        results = [members.comparison(self, left, SYMBOLS[type(op)], right) for left, op, right in steps]
        return (
            results[0]
            if len(results) == 1
            else as_flag(combined("&&", [truth(self, each) for each in results]))
        )

    def _boolop(self, node: ast.BoolOp) -> Value:
        return self._both(node.values, node.op, False)

    def _both(self, operands: list[ast.expr], op: ast.boolop, as_test: bool) -> Value:
        first, *rest = operands
        if not rest:
            return as_flag(self.condition(first)) if as_test else self.evaluate(first)
        is_or = isinstance(op, ast.Or)
        decided: Value = Known(is_or)
        if as_test or isinstance(first, ast.Compare | ast.UnaryOp):
            test = self.condition(first)
        else:
            value = self.named(self.evaluate(first), "")
            test = truth(self, value)
            decided = decided if self.type_of(value) == kinds.BOOL else value
        settled = (lambda: self.given(decided)) if is_or else (lambda: decided)
        arms = settled, lambda: self._both(rest, op, as_test)
        return branch(self, test, *(arms if is_or else arms[::-1]))

    def _ifexp(self, node: ast.IfExp) -> Value:
        test = self.branch_condition(node)
        is_itself = isinstance(node.test, ast.Name) and ast.unparse(node.test) == ast.unparse(node.body)
        yes = (
            (lambda: self.given(self.evaluate(node.body))) if is_itself else lambda: self.evaluate(node.body)
        )
        return branch(self, test, yes, lambda: self.evaluate(node.orelse))

    def _namedexpr(self, node: ast.NamedExpr) -> Value:
        self.assign(node.target, self.evaluate(node.value))
        return self.evaluate(ast.Name(node.target.id))

    def _lambda(self, node: ast.Lambda) -> Value:
        return self.closure(node)

    def _display(self, nodes: Sequence[ast.expr]) -> Value:
        parts = [
            self.evaluate(each.value) if isinstance(each, ast.Starred) else Items((self.evaluate(each),))
            for each in nodes
        ]
        return containers.concatenated(self, parts or [Items(())], "tuple")

    def _tuple(self, node: ast.Tuple | ast.Set) -> Value:
        return self._display(node.elts)

    def _set(self, node: ast.Set) -> Value:
        return collections.to_set(self, self._display(node.elts))

    def _list(self, node: ast.List) -> Value:
        return self.new_list(self._display(node.elts), node)

    def _dict(self, node: ast.Dict) -> Value:
        made = self.new("dict", {})
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                containers.store(self, made, self.evaluate(key), self.evaluate(value))
            else:
                collections.update(self, made, self.evaluate(value))
        return made

    def _comprehension(self, node: Comprehension) -> Value:
        source = self.evaluate(node.generators[0].iter)
        is_known = isinstance(node, ast.DictComp) and iteration.known_items(self, source) is not None
        made = self.new("dict", {}) if is_known else self.new_list(Items(()), node)

        def nested(generators: list[ast.comprehension], tests: list[ast.expr]) -> Value:
            if tests:
                return branch(
                    self, self.condition(tests[0]), lambda: nested(generators, tests[1:]), lambda: NOTHING
                )
            if generators:
                first, *rest = generators
                turn = lambda item: (self.assign(first.target, item), nested(rest, first.ifs))  # noqa: E731
                self.repeat(source if first is node.generators[0] else self.evaluate(first.iter), turn)
            elif isinstance(node, ast.DictComp):
                pair = self.evaluate(node.key), self.evaluate(node.value)
                containers.store(self, made, *pair) if is_known else containers.append(
                    self, made, Items(pair)
                )
            else:
                containers.append(self, made, self.evaluate(node.elt))
            return NOTHING

        outer = self.frame
        self.frame = Frame(self.new("frame", {}), Closure(outer.closure.node, outer.closure.key, outer))
        try:
            nested(node.generators, [])
        finally:
            self.frame = outer
        if isinstance(node, ast.DictComp) and not is_known:
            return Library("pairs", containers.as_run_time(self, made))
        return collections.to_set(self, made) if isinstance(node, ast.SetComp) else made

    _listcomp = _setcomp = _generatorexp = _dictcomp = _comprehension

    def _joinedstr(self, node: ast.JoinedStr) -> Value:
        return messages.joined([self.text(part) for part in node.values])

    def text(self, node: ast.expr) -> Known | Message:
        """As part of a message, which does without what cannot be ported."""
        quoted = isinstance(node, ast.FormattedValue) and node.conversion == ord("r")
        if isinstance(node, ast.FormattedValue) and node.format_spec:
            return messages.OMITTED
        part = Block()
        try:
            with self.inside(part):
                value = self.evaluate(node.value if isinstance(node, ast.FormattedValue) else node)
                text = messages.printed(self, value, quoted)
        except Unsupported:
            return messages.OMITTED
        finally:
            self.block.statements += part.statements
        return text
