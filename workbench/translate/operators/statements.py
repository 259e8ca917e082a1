"""Runs Python's statements.

Rust has no jump out of a function that is written out in place, or out of one turn of a loop that is. So
where a branch holds such a jump, the statements behind the branch go into each of its arms. They also do
where the arms leave values that no one Rust type can hold.
"""

import ast
import contextlib
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NoReturn

from workbench.base.errors import Place
from workbench.translate.operators import containers, iteration, matching, members, messages
from workbench.translate.operators.branches import branch
from workbench.translate.operators.builder import Diverged
from workbench.translate.operators.containers import Slice
from workbench.translate.operators.expressions import SYMBOLS, Expressions
from workbench.translate.operators.library import collections, elementwise, launching
from workbench.translate.operators.loops import Loop, loop
from workbench.translate.operators.spelling import constant
from workbench.translate.operators.tree import Block, Statement, code, literal
from workbench.translate.operators.values import (
    MISSING,
    NOTHING,
    Ambient,
    Items,
    Known,
    Ref,
    Value,
    is_tensor,
)

YIELDED = "$yielded"


@dataclass
class Exit:
    """The `return`s of a Rust function. Each gets its expression once their common type is known."""

    shape: Callable[[Value], Value] = lambda value: value
    returns: list[tuple[Statement, Value]] = field(default_factory=list)


@dataclass(frozen=True)
class _Turns:
    """What is left of a loop that is written out."""

    node: ast.For
    items: tuple[Value, ...]
    is_broken: bool = False


Step = ast.stmt | _Turns


def own_nodes(nodes: Iterable[ast.AST], *fences: type[ast.AST]) -> Iterator[ast.AST]:
    """Without what is inside nested functions, or inside nodes of these kinds."""
    for node in nodes:
        yield node
        if not isinstance(node, (ast.FunctionDef, ast.Lambda, *fences)):
            yield from own_nodes(ast.iter_child_nodes(node), *fences)


def _jumps(steps: Iterable[ast.stmt]) -> bool:
    """Whether they can leave a turn of the loop around them."""
    return any(isinstance(each, ast.Break | ast.Continue) for each in own_nodes(steps, ast.For, ast.While))


class Statements(Expressions):
    # None in a function that is written out in place, and in a loop that is.
    exit: Exit | None = None
    running: Loop | None = None

    @abstractmethod
    def returned(self, node: ast.expr) -> Value: ...

    def run(self, steps: Iterable[Step]) -> Value:
        """What a function that is written out in place returns."""
        waiting = deque(steps)
        while waiting:
            step = waiting.popleft()
            node = step.node if isinstance(step, _Turns) else step
            self.place = Place(self.facts.functions[self.frame.closure.key].file, node.lineno)
            self.arms.reached.add(node)
            match step:
                case _Turns(node=each, items=(item, *items)):
                    self.assign(each.target, item)
                    waiting.extendleft([_Turns(each, tuple(items)), *each.body[::-1]])
                case _Turns(node=each, is_broken=False):
                    waiting.extendleft(each.orelse[::-1])
                case ast.Match() if (branches := matching.as_branches(step)) is not None:
                    waiting.extendleft(branches)
                case ast.Try(handlers=[]) if self._is_idle(step.finalbody):
                    waiting.extendleft(step.body[::-1])
                case ast.Return():
                    value = self.returned(step.value) if step.value else NOTHING
                    return self.finish(value) if self.exit else value
                case ast.Break() | ast.Continue():
                    self._jump(step, waiting)
                case ast.If():
                    if (ending := self._if(step, waiting)) is not None:
                        return ending
                case ast.For():
                    waiting.extendleft(self._for(step))
                case ast.With():
                    self._enter(step)
                    waiting.extendleft(step.body[::-1])
                case ast.stmt():
                    self._simple(step)
        return NOTHING

    def finish(self, value: Value) -> NoReturn:
        assert self.exit
        frozen = self.freeze(self.usable(self.exit.shape(value)))
        self.exit.returns.append((self.emit(Statement("exit", self.place, literal("return"))), frozen))
        raise Diverged

    def _jump(self, step: ast.Break | ast.Continue, waiting: deque[Step]) -> None:
        while any(isinstance(each, _Turns) for each in waiting) and not isinstance(waiting[0], _Turns):
            waiting.popleft()
        if waiting and isinstance(waiting[0], _Turns):
            if isinstance(step, ast.Break):
                waiting[0] = replace(waiting[0], items=(), is_broken=True)
        else:
            assert self.running
            self.running.jump("break" if isinstance(step, ast.Break) else "continue")

    def _if(self, step: ast.If, waiting: deque[Step]) -> Value | None:
        """A value if the branch has taken in all that follows it."""
        test = self.branch_condition(step, [each for each in waiting if isinstance(each, ast.stmt)])
        if isinstance(test, bool):
            waiting.extendleft((step.body if test else step.orelse)[::-1])
            return None
        returns = not self.exit and any(isinstance(each, ast.Return) for each in own_nodes([step]))
        forks = any(
            replace(self.place, line=each.lineno) in self.decided.forked
            for each in own_nodes([step])
            if isinstance(each, ast.If)
        )
        is_in_a_turn = any(isinstance(each, _Turns) for each in waiting)
        rest = list(waiting) if returns or forks or (_jumps([step]) and is_in_a_turn) else []
        value = branch(
            self, test, lambda: self.run([*step.body, *rest]), lambda: self.run([*step.orelse, *rest])
        )
        return value if rest or returns or forks else None

    def _for(self, step: ast.For) -> list[Step]:
        source = self.evaluate(step.iter)
        items = iteration.known_items(self, source)
        if step.orelse and (items is None or _jumps(step.orelse)):
            self.need_constant("the `else` of this loop")
        returns = not self.exit and any(isinstance(each, ast.Return) for each in own_nodes(step.body))
        if items is not None:
            is_plain = iteration.is_plain_data(self.freeze(Items(items)))
            if len(items) < 2 or returns or step.orelse or not is_plain or step in self.decided.expanded:
                return [_Turns(step, items)]
        self.general += [step] * (items is not None)
        try:
            iteration.run_time_loop(self, source, lambda item, this: self._turn(step, this, item))
        finally:
            del self.general[len(self.general) - (items is not None) :]
        return []

    def _turn(self, step: ast.For | ast.While, this: Loop, item: Value = NOTHING) -> None:
        if not self.exit and any(isinstance(each, ast.Return) for each in own_nodes(step.body)):
            self.refuse("a `return` inside a loop of a function that has to be written out in place")
        outer, self.running = self.running, this
        try:
            if isinstance(step, ast.For):
                self.assign(step.target, item)
            else:
                branch(self, self.condition(step.test), lambda: NOTHING, lambda: this.jump("break"))
            self.run(step.body)
        finally:
            self.running = outer

    def _is_idle(self, steps: list[ast.stmt]) -> bool:
        """Whether they are calls that the Rust leaves out, such as of `synchronize`."""
        trial, heap = Block(), self.snapshot()
        if not all(isinstance(each, ast.Expr) for each in steps):
            return False
        with self.inside(trial), contextlib.suppress(Diverged):
            self.run(steps)
        return not trial.statements and all(self.heap[number] == slots for number, slots in heap.items())

    def _enter(self, step: ast.With) -> None:
        for item in step.items:
            context = self.evaluate(item.context_expr)
            if not (context == launching.IDLE_CONTEXT or isinstance(context, Ambient)):
                self.refuse(f"`with {ast.unparse(item.context_expr)[:60]}`", context)
            if item.optional_vars:
                self.assign(item.optional_vars, context)

    def _simple(self, step: ast.stmt) -> None:
        match step:
            case ast.Assign():
                value = self.evaluate(step.value)
                for target in step.targets:
                    self.assign(target, value, declares=True)
            case ast.AnnAssign(value=ast.expr() as given):
                self.assign(step.target, self.evaluate(given), declares=True)
            case ast.AugAssign():
                self._update(step)
            case ast.Expr(value=ast.Yield(value=ast.expr() as given)):
                containers.append(self, self.slots(self.frame.ref)[YIELDED], self.evaluate(given))
            case ast.Expr(value=ast.YieldFrom(value=given)):
                collections.extend(self, self.slots(self.frame.ref)[YIELDED], self.evaluate(given))
            case ast.Expr():
                self.evaluate(step.value)
            case ast.Assert():
                failing = lambda: self._raise("AssertionError", [step.msg] if step.msg else [])  # noqa: E731
                branch(self, self.condition(step.test), lambda: NOTHING, failing)
            case ast.Raise(exc=ast.expr() as error):
                named = error.func if isinstance(error, ast.Call) else error
                self._raise(ast.unparse(named).rpartition(".")[2], getattr(error, "args", []))
            case ast.While(orelse=[]):
                loop(self, None, None, lambda this: self._turn(step, this))
            case ast.FunctionDef(decorator_list=[]):
                self.slots(self.frame.ref)[step.name] = self.closure(step)
            case ast.FunctionDef() if any("kernel" in ast.unparse(each) for each in step.decorator_list):
                self.refuse("a kernel that a function defines when it is called")
            case ast.Nonlocal():
                self.frame = replace(self.frame, nonlocals=self.frame.nonlocals | set(step.names))
            case ast.Delete() if all(isinstance(each, ast.Name) for each in step.targets):
                self.slots(self.frame.ref).update(dict.fromkeys(map(ast.unparse, step.targets), MISSING))
            case ast.Pass() | ast.Import() | ast.ImportFrom() | ast.AnnAssign():
                pass
            case _:
                self.refuse(f"`{ast.unparse(step).splitlines()[0][:60]}`")

    def _raise(self, kind: str, args: list[ast.expr]) -> NoReturn:
        message = self.text(args[0]) if len(args) == 1 else messages.OMITTED if args else Known("")
        self.leave(
            code("return Err(raise({}, {}))", constant(kind), messages.as_argument(message), tag="raise")
        )

    def _update(self, step: ast.AugAssign) -> None:
        target, symbol = step.target, SYMBOLS[type(step.op)]
        part = None
        if isinstance(target, ast.Subscript):
            part = self.evaluate(target.value), *self.indices(target.slice)
        current = members.subscript(self, *part) if part else self.evaluate(target)
        value = self.evaluate(step.value)
        if is_tensor(current := self.given(current)):
            elementwise.in_place(self, current, symbol, value)
            # Indexing by arrays gave a copy.
            if part and members.arrays_among(self, part[1]):
                members.set_subscript(self, *part, current)
        elif isinstance(current, Ref) and current.kind == "list" and symbol == "+":
            collections.extend(self, current, value)
        else:
            self.assign(step.target, members.binary_operator(self, current, symbol, value))

    def assign(self, target: ast.expr, value: Value, declares: bool = False) -> None:
        """A constant gets a `let` only where the Python `declares` it, and not as a loop's item."""
        match target:
            case ast.Name(id=name):
                slot = self.slot_of(name) if name in self.frame.nonlocals else None
                if declares or not isinstance(value, Known):
                    value = self.named(value, "" if name == "_" else name)
                self.heap[slot[0] if slot else self.frame.ref.number][name] = value
            case ast.Tuple() | ast.List():
                self._unpack(target.elts, value, declares)
            case ast.Attribute():
                containers.store(self, self.evaluate(target.value), Known(target.attr), value)
            case ast.Subscript():
                members.set_subscript(self, self.evaluate(target.value), *self.indices(target.slice), value)

    def _unpack(self, targets: list[ast.expr], value: Value, declares: bool) -> None:
        star = next((at for at, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
        if star is None:
            items = list(containers.unpacked(self, value, len(targets)))
        else:
            after = len(targets) - star - 1
            middle = containers.sliced(self, value, Slice(Known(star or None), Known(-after or None)))
            items = [containers.item_at(self, value, Known(at)) for at in (*range(star), *range(-after, 0))]
            items.insert(star, collections.to_list(self, middle))
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item, declares)
