"""Runs a kernel's source roughly, for all blocks at once: its integers are worked out, and its data not."""

import ast
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.base.errors import Place
from workbench.base.python_syntax import parse_excerpt
from workbench.intake.guess.accesses import ArrayRehearsal
from workbench.intake.guess.arithmetic import highest, note_unit
from workbench.intake.guess.calls import Turns, items_of
from workbench.intake.guess.expressions import MISREAD, Activation, ExpressionWalk, sketched
from workbench.intake.guess.notes import Flaw, Notebook, TooMuch, Weight
from workbench.intake.guess.sketches import (
    Knob,
    Knobs,
    Sketch,
    blend,
    either,
    literal,
)
from workbench.model.facts import KernelFacts, PythonFunction
from workbench.model.launches import Number

_MAX_DEPTH, _MAX_BLOCKS, _USUAL_TURNS = 24, 512, 8


@functools.lru_cache(maxsize=256)
def definition_of(source: str, first_line: int) -> ast.FunctionDef:
    return next(node for node in parse_excerpt(source, first_line).body if isinstance(node, ast.FunctionDef))


def rehearse(
    facts: KernelFacts,
    choose: Callable[[Knob], Number],
    earlier: Notebook,
    shapes: Mapping[str, Mapping[int, int]],
    all_arms: bool = False,
) -> Notebook:
    """With `all_arms`, each branch that a knob decides is taken both ways and each loop once."""
    notes = Notebook(facts.place, tile_sizes=set(earlier.tile_sizes))

    def turn(knob: Knob) -> Number:
        return notes.turned.setdefault(knob, choose(knob))

    grid = frozenset(knob for knob in earlier.turned if knob.kind == "blocks")
    if (blocks := math.prod(int(turn(knob)) for knob in sorted(grid))) > _MAX_BLOCKS:
        notes.flaw("Its grid is too large.", 100 * Weight.INVALID, grid)
        return notes
    walk = _Walk(facts, ArrayRehearsal(notes, earlier, turn, shapes, np.ones(blocks, bool)), all_arms)
    args = []
    for parameter in facts.parameters:
        name, knob = parameter.name, Knob("number", parameter.name)
        number = literal(0 if name in earlier.ranks else turn(knob), frozenset([knob]))
        is_typed = not parameter.constant and bool(earlier.steps)
        if is_typed and not number.dtype:
            number.dtype = "float32" if number.is_fractional else "int32"
        args.append(replace(number, origins=frozenset([name]), raw=name, knob=knob))
    try:
        with np.errstate(all="ignore"):
            walk.call(facts.functions[facts.entry], args, {})
    except TooMuch:
        notes.flaw("It does too much.", 100 * Weight.INVALID, grid | notes.gates | notes.tile_sizes)
    for flaw in walk.unexercised.values():
        if flaw:
            notes.add(flaw)
    return notes


class _Walk(ExpressionWalk):
    """A walk through statements, in which each block takes its own branches and turns."""

    def __init__(self, facts: KernelFacts, arrays: ArrayRehearsal, all_arms: bool) -> None:
        super().__init__(facts, arrays, all_arms)
        # For each loop and branch, its flaw; None once any run of it has been without.
        self.unexercised: dict[ast.AST, Flaw | None] = {}

    def call(
        self,
        function: PythonFunction,
        args: Sequence[Any],
        keywords: Mapping[str, Any],
        inner: ast.FunctionDef | ast.Lambda | None = None,
    ) -> Any:
        if len(self._stack) > _MAX_DEPTH:
            return Sketch(None)
        node = inner or definition_of(function.source, function.first_line)
        names = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)]
        outer = self._stack[-1].names if inner else {n: sketched(v) for n, v in function.defaults.items()}
        rest = {node.args.vararg.arg: tuple(args[len(names) :])} if node.args.vararg else {}
        self._stack.append(
            Activation(function, {**outer, **dict(zip(names, args, strict=False)), **rest, **keywords})
        )
        active, place = self._arrays.active, self._notes.place
        self._block(
            [ast.copy_location(ast.Return(node.body), node)] if isinstance(node, ast.Lambda) else node.body
        )
        self._arrays.active, self._notes.place = active, place
        return self._stack.pop().result

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        frame = self._stack[-1]
        for node in statements:
            if not self._arrays.active.any():
                return
            self._notes.place = Place(frame.function.file, node.lineno)
            self._notes.lines.setdefault(self._notes.place)
            try:
                self._statement(node, frame)
            except MISREAD:
                continue

    def _statement(self, node: ast.stmt, frame: Activation) -> None:
        arrays = self._arrays
        match node:
            case ast.Assign(targets, value):
                result = self._value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target, op, value):
                self._assign(target, self._value(ast.BinOp(target, op, value)))
            case ast.Expr(value):
                self._value(value)
            case ast.If():
                self._if(node, frame)
            case ast.For(target, items):
                self._for(node, target, self._value(items))
            case ast.While(test):
                self._loop(node, lambda _: self._test(test))
            case ast.FunctionDef(name):
                frame.names[name] = node
            case ast.Return() | ast.Break() | ast.Continue():
                if isinstance(node, ast.Return) and node.value:
                    frame.result = either(Sketch((), ~arrays.active), frame.result, self._value(node.value))
                frame.left[type(node)] = frame.left.get(type(node), False) | arrays.active
                arrays.active = np.zeros_like(arrays.active)

    def _if(self, node: ast.If, frame: Activation) -> None:
        test = self._test(node.test)
        is_exit = isinstance(node.body[0], ast.Return | ast.Break | ast.Continue)
        if test.lanes is not None and (test.moves or not test.knobs <= self._constants) and not is_exit:
            is_taken = (test.lanes & self._arrays.active).any()
            self._exercise(
                node, None if is_taken else "No block takes this branch.", Weight.UNTESTED, test.knobs
            )
        self._arms(test, lambda: self._block(node.body), lambda: self._block(node.orelse))

    def _exercise(self, node: ast.stmt, fault: str | None, weight: Weight, knobs: Knobs) -> None:
        """Keeps the least of the flaws of all the runs of a statement."""
        flaw = (
            Flaw(fault, Place(self._stack[-1].function.file, node.lineno), weight, knobs) if fault else None
        )
        earlier = self.unexercised.get(node, flaw)
        self.unexercised[node] = flaw and earlier and min(flaw, earlier, key=lambda each: each.weight)

    def _for(self, node: ast.For, target: ast.expr, items: Any) -> None:
        notes, arrays = self._notes, self._arrays
        if isinstance(items, Turns):
            start, stop, step = items.start, items.stop, items.step
            for bound in (start, stop, step):
                notes.use_as_integer(bound, "bound")
            notes.use(start.origins, "offsets")
            note_unit(notes, stop, step)
            if step.knob and start.moves and start.lanes is not None and step.knob not in notes.tile_sizes:
                notes.fit(step.knob, highest(start, arrays.active) + 1)
            counter = Sketch((), None, blend([start, stop, step]).knobs, True, "int32")
            notes.gates |= counter.knobs

        def begin(turn: int) -> Sketch:
            if not isinstance(items, Turns):
                values = items_of(arrays, items)
                self._assign(target, values[min(turn, len(values) - 1)])
                return literal(turn < len(values))
            if start.lanes is None or stop.lanes is None or step.lanes is None:
                self._assign(target, replace(counter, lanes=np.array([turn])))
                return Sketch((), np.array([turn < 2]))
            lanes = start.lanes.reshape(-1) + turn * step.lanes.reshape(-1)
            runs = (lanes < stop.lanes.reshape(-1)) if not self._all_arms else np.array([turn == 0])
            if (runs & arrays.active).any():
                self._assign(target, replace(counter, lanes=lanes))
            return Sketch((), runs, counter.knobs)

        self._loop(
            node, begin, isinstance(items, Turns) and start.moves and bool(step.knobs - notes.tile_sizes)
        )

    def _loop(
        self, node: ast.For | ast.While, begin: Callable[[int], Sketch], strides_grid: bool = False
    ) -> None:
        """`begin` says which blocks take a turn. One that cannot say gives one turn, as for a lock."""
        arrays, frame, turn = self._arrays, self._stack[-1], 0
        active, outer = arrays.active, frame.left
        frame.left = {ast.Return: outer.get(ast.Return, np.zeros_like(active))}
        while True:
            self._notes.spend(0)
            test, names, touches = begin(turn), dict(frame.names), len(self._notes.touches)
            arrays.active = running = arrays.active if test.lanes is None else arrays.active & test.lanes
            if not running.any():
                break
            self._block(node.body)
            turn += 1
            arrays.active = arrays.active | frame.left.pop(ast.Continue, False)
            if (running != active).any():
                frame.names = self._merged(Sketch((), running), frame.names, names)
            if test.lanes is None or (turn >= _USUAL_TURNS and touches == len(self._notes.touches)):
                break
        arrays.active = active & ~frame.left[ast.Return]
        frame.left = {**outer, ast.Return: frame.left[ast.Return]}
        if test.lanes is not None:
            # The checks make a loop over the grid turn, with fewer blocks than the host gives it.
            once = Weight.ONE_STRIDE if strides_grid else Weight.ONE_TURN
            fault = {0: "This loop never runs.", 1: "This loop runs only once."}.get(turn)
            self._exercise(node, fault, once if turn else Weight.IDLE, test.knobs)
